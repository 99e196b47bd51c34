// Package testenv gives tests real MySQL and RabbitMQ servers.
//
// Under "make test" all packages share one pair. Under a plain "go test" each
// package starts its own when a test first asks for it.
package testenv

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/belfry/belfry/internal/launcher"
)

const (
	// ServersVariable names the folder of servers that are already running.
	ServersVariable = "BELFRY_TEST_SERVERS"
	// FlavorVariable names the flavor of the servers that tests start.
	FlavorVariable = "BELFRY_TEST_FLAVOR"
)

var (
	inMain atomic.Bool

	// scratch is this process's folder, and ownServers the pair that it started there, if any.
	scratch    string
	ownServers *launcher.Servers
)

// Main runs a package's tests and stops the servers that they started. If they
// pass, it then runs the checks:
//
//	func TestMain(m *testing.M) { testenv.Main(m, func() error { return goleak.Find() }) }
func Main(m *testing.M, checks ...func() error) {
	code, err := run(m)
	if code == 0 {
		for _, check := range checks {
			err = errors.Join(err, check())
		}
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		code = 1
	}
	os.Exit(code)
}

func run(m *testing.M) (code int, err error) {
	if scratch, err = os.MkdirTemp("", "belfry-test-"); err != nil {
		return 1, err
	}
	inMain.Store(true)
	code = m.Run()
	if ownServers != nil {
		err = ownServers.Kill()
	}
	return code, errors.Join(err, os.RemoveAll(scratch))
}

func requireMain(t testing.TB) {
	t.Helper()
	require.True(t, inMain.Load(), "this package needs: func TestMain(m *testing.M) { testenv.Main(m) }")
}

// sharedServers returns the folder of the pair that tests share.
var sharedServers = sync.OnceValues(func() (dir string, err error) {
	if dir := os.Getenv(ServersVariable); dir != "" {
		return dir, nil
	}
	dir = filepath.Join(scratch, "servers")
	ownServers, err = launcher.Start(context.Background(), launcher.Options{Dir: dir, Flavor: Flavor(), Log: os.Stderr})
	return dir, err
})

// Flavor is the flavor that this run of the tests asks for. Empty means any.
func Flavor() launcher.Flavor {
	return launcher.Flavor(os.Getenv(FlavorVariable))
}

// Private starts a pair for one test alone, which may stop, kill or reconfigure
// it. That takes several seconds, so prefer New.
func Private(t testing.TB, adjust ...func(*launcher.Options)) *launcher.Servers {
	t.Helper()
	servers, err := launcher.Start(t.Context(), options(t, adjust...))
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, servers.Kill()) })
	return servers
}

// PrivateMySQL is Private for a test that can share the broker.
func PrivateMySQL(t testing.TB, adjust ...func(*launcher.Options)) *launcher.MySQL {
	t.Helper()
	alone, err := launcher.StartMySQL(t.Context(), options(t, adjust...))
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, alone.Kill()) })
	return alone.Members[0]
}

// RabbitMQCluster starts three RabbitMQ nodes for one test alone.
func RabbitMQCluster(t testing.TB) []*launcher.RabbitMQ {
	t.Helper()
	cluster, err := launcher.StartRabbitMQCluster(t.Context(), options(t))
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, cluster.Kill()) })
	return cluster.Members
}

// Galera starts three MariaDB nodes for one test alone. They are Debian's,
// whichever flavor the other tests use.
func Galera(t testing.TB) []*launcher.MySQL {
	t.Helper()
	opts := options(t)
	opts.Flavor = launcher.Debian
	cluster, err := launcher.StartGalera(t.Context(), opts)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, cluster.Kill()) })
	return cluster.Members
}

func options(t testing.TB, adjust ...func(*launcher.Options)) launcher.Options {
	t.Helper()
	dir, err := os.MkdirTemp("", "belfry-test-") // Galera's user could not enter t.TempDir.
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, os.RemoveAll(dir)) })
	opts := launcher.Options{Dir: dir, Flavor: Flavor(), Log: t.Output()}
	for _, f := range adjust {
		f(&opts)
	}
	return opts
}
