package testenv

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/Shopify/toxiproxy/v2"
	"github.com/rs/zerolog"
	"github.com/stretchr/testify/require"

	"github.com/belfry/belfry/internal/launcher"
)

// Link is a network path to a server that a test can damage.
type Link struct {
	// URL reaches the server through the link.
	URL string

	t     testing.TB
	proxy *toxiproxy.Proxy
}

// Proxy puts a link in front of the server at rawURL until the test ends.
func Proxy(t testing.TB, rawURL string) *Link {
	t.Helper()
	address, release, err := launcher.ReserveAddress()
	require.NoError(t, err)
	t.Cleanup(release)

	u := parseURL(t, rawURL)
	server := toxiproxy.NewServer(toxiproxy.NewMetricsContainer(nil), zerolog.Nop())
	proxy := toxiproxy.NewProxy(server, t.Name(), address, u.Host)
	require.NoError(t, proxy.Start())
	t.Cleanup(proxy.Stop)
	u.Host = address
	return &Link{URL: u.String(), t: t, proxy: proxy}
}

// Cut closes every connection and refuses new ones.
func (l *Link) Cut() {
	l.proxy.Stop()
}

// BlackHole keeps connections open, and accepts new ones, but drops all that they send.
func (l *Link) BlackHole() {
	l.t.Helper()
	l.addToxic("timeout", `{"timeout": 0}`)
}

// Slow delays the data by the given time in each direction.
func (l *Link) Slow(delay time.Duration) {
	l.t.Helper()
	l.addToxic("latency", fmt.Sprintf(`{"latency": %d}`, delay.Milliseconds()))
}

// Restore undoes Cut, BlackHole and Slow. It closes the connections that were
// in a black hole, because they have lost data.
func (l *Link) Restore() {
	l.t.Helper()
	l.proxy.Toxics.ResetToxics(context.Background())
	if !l.proxy.Enabled {
		require.NoError(l.t, l.proxy.Start())
	}
}

func (l *Link) addToxic(kind, attributes string) {
	l.t.Helper()
	for _, stream := range []string{"upstream", "downstream"} {
		toxic := fmt.Sprintf(`{"type": %q, "stream": %q, "attributes": %s}`, kind, stream, attributes)
		_, err := l.proxy.Toxics.AddToxicJson(strings.NewReader(toxic))
		require.NoError(l.t, err)
	}
}
