package testenv

import (
	"bytes"
	"io"
	"net"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"
)

// Tripwire is a link that breaks one connection at an exact point in what the
// client says, such as the COMMIT after a certain INSERT.
type Tripwire struct {
	// URL reaches the server through the wire.
	URL string

	mu    sync.Mutex
	armed *trap
}

type trap struct {
	signs []string
	// deliver says whether the server gets the last sign.
	deliver bool
	sprung  chan struct{}
}

// Wire puts a tripwire in front of the server at rawURL until the test ends.
func Wire(t testing.TB, rawURL string) *Tripwire {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	t.Cleanup(func() { listener.Close() })
	u := parseURL(t, rawURL)
	server := u.Host
	u.Host = listener.Addr().String()
	w := &Tripwire{URL: u.String()}
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			go w.relay(client, server)
		}
	}()
	return w
}

// Hold waits for a connection to send the signs, in order. The server gets neither
// the last one nor anything after it, and the connection stays open. The channel closes then.
func (w *Tripwire) Hold(signs ...string) <-chan struct{} { return w.arm(signs, false) }

// LoseAnswer is like Hold, but the server gets the last sign, and the client
// loses its connection in place of the answer.
func (w *Tripwire) LoseAnswer(signs ...string) <-chan struct{} { return w.arm(signs, true) }

func (w *Tripwire) arm(signs []string, deliver bool) <-chan struct{} {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.armed = &trap{signs: signs, deliver: deliver, sprung: make(chan struct{})}
	return w.armed.sprung
}

// trips returns the trap that data springs, if any. Seen is the connection's progress through the signs.
func (w *Tripwire) trips(data []byte, seen map[*trap]int) *trap {
	w.mu.Lock()
	defer w.mu.Unlock()
	t := w.armed
	if t == nil || !bytes.Contains(data, []byte(t.signs[seen[t]])) {
		return nil
	}
	if seen[t]++; seen[t] < len(t.signs) {
		return nil
	}
	w.armed = nil
	return t
}

func (w *Tripwire) relay(client net.Conn, address string) {
	defer client.Close()
	server, err := net.Dial("tcp", address)
	if err != nil {
		return
	}
	defer server.Close()
	answered := make(chan struct{})
	go func() {
		defer close(answered)
		defer client.Close()
		_, _ = io.Copy(client, server) // Either end may be killed.
	}()

	buffer, seen := make([]byte, 1<<20), map[*trap]int{}
	for {
		n, err := client.Read(buffer)
		if err != nil {
			return
		}
		t := w.trips(buffer[:n], seen)
		switch {
		case t == nil:
			if _, err := server.Write(buffer[:n]); err != nil {
				return
			}
			continue
		case t.deliver:
			client.Close()
			_, _ = server.Write(buffer[:n])
			<-answered
			close(t.sprung)
		default:
			close(t.sprung)
			_, _ = io.Copy(io.Discard, client)
		}
		return
	}
}
