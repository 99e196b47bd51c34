package broker

import (
	"bufio"
	"net"
	"runtime"
	"sync"
)

const (
	readBuffer  = 64 << 10
	writeBuffer = 256 << 10
)

// socket gathers small writes into large ones. The library flushes after every
// publish and ack, and those system calls would cost more than all the rest.
type socket struct {
	net.Conn
	reader *bufio.Reader

	mu      sync.Mutex
	changed sync.Cond
	unsent  []byte
	closed  bool
}

func newSocket(conn net.Conn) *socket {
	s := &socket{Conn: conn, reader: bufio.NewReaderSize(conn, readBuffer)}
	s.changed.L = &s.mu
	go s.send()
	return s
}

// Read closes the socket when it fails. A blocked writer holds a lock that the
// library's own shutdown needs, so nothing else would free it.
func (s *socket) Read(p []byte) (int, error) {
	n, err := s.reader.Read(p)
	if err != nil {
		s.Close()
	}
	return n, err
}

func (s *socket) Write(p []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for len(s.unsent) >= writeBuffer && !s.closed {
		s.changed.Wait()
	}
	if s.closed {
		return 0, net.ErrClosed
	}
	s.unsent = append(s.unsent, p...)
	s.changed.Broadcast()
	return len(p), nil
}

func (s *socket) Close() error {
	s.mu.Lock()
	s.closed = true
	s.changed.Broadcast()
	s.mu.Unlock()
	return s.Conn.Close()
}

func (s *socket) send() {
	defer s.Close()
	var batch []byte
	for s.await() {
		// Let goroutines that are about to write do so first.
		runtime.Gosched()
		s.mu.Lock()
		batch, s.unsent = s.unsent, batch[:0]
		s.changed.Broadcast()
		s.mu.Unlock()
		if _, err := s.Conn.Write(batch); err != nil {
			return
		}
	}
}

// await reports whether there is something to send, once there is or never will be.
func (s *socket) await() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	for len(s.unsent) == 0 && !s.closed {
		s.changed.Wait()
	}
	return !s.closed
}
