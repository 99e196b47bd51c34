package launcher

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net"
	"strconv"
)

const (
	loopback = "127.0.0.1"

	// These lie below the ports that systems give to outgoing connections, so
	// none is taken from a server while it is down.
	firstPort, lastPort = 10000, 32000
)

// reservations keeps other launchers off the ports of servers that are not
// listening yet, or are down for a moment. It holds the UDP port of the same
// number, which the system frees however this process ends.
type reservations struct {
	held []net.PacketConn
	err  error // set once a take has failed
}

// take reserves the preferred port or, if that is zero or busy, any other.
func (r *reservations) take(preferred int) int {
	if preferred != 0 && r.hold(preferred) == nil {
		return preferred
	}
	var err error
	for range 100 {
		port := firstPort + rand.IntN(lastPort-firstPort)
		if err = r.hold(port); err == nil {
			return port
		}
	}
	r.err = fmt.Errorf("find a free port: %w", err)
	return 0
}

func (r *reservations) hold(port int) error {
	marker, err := net.ListenPacket("udp", hostPort(port))
	if err != nil {
		return err
	}
	probe, err := net.Listen("tcp", hostPort(port))
	if err != nil {
		marker.Close()
		return err
	}
	probe.Close()
	r.held = append(r.held, marker)
	return nil
}

func (r *reservations) release() {
	for _, marker := range r.held {
		marker.Close()
	}
	r.held = nil
}

func hostPort(port int) string {
	return net.JoinHostPort(loopback, strconv.Itoa(port))
}

// accepts reports why a loopback port takes no connection.
func accepts(ctx context.Context, port int) error {
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", hostPort(port))
	if err != nil {
		return err
	}
	return conn.Close()
}

// ReserveAddress finds a loopback address for a listener that closes and opens
// again. No launcher takes it until release is called.
func ReserveAddress() (address string, release func(), err error) {
	var r reservations
	port := r.take(0)
	return hostPort(port), r.release, r.err
}
