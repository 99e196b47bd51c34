package broker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/url"
	"sync"
	"sync/atomic"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
)

const (
	dialTimeout  = 3 * time.Second
	openTimeout  = 10 * time.Second
	closeTimeout = time.Second
)

// ErrClosed is the cause of whatever a lost connection or channel cut short.
var ErrClosed = errors.New("the connection to RabbitMQ closed")

// Conn is one connection. It is never reopened, because a delivery tag from an
// old channel would ack the wrong message on a new one.
type Conn struct {
	amqp    *amqp.Connection
	socket  *socket
	life    context.Context
	blocked atomic.Pointer[string]
	watcher sync.WaitGroup
	closing sync.Once

	mu   sync.Mutex
	idle []*confirmChannel
}

func dial(ctx context.Context, u *url.URL, role Role) (*Conn, error) {
	c := &Conn{}
	properties := amqp.NewConnectionProperties()
	properties.SetClientConnectionName(role.Name)
	release := func() bool { return false }
	conn, err := amqp.DialConfig(u.String(), amqp.Config{
		Heartbeat:  cmp.Or(role.Heartbeat, 5*time.Second),
		Properties: properties,
		Dial: func(network, addr string) (net.Conn, error) {
			raw, err := (&net.Dialer{Timeout: dialTimeout}).DialContext(ctx, network, addr)
			if err != nil {
				return nil, err
			}
			c.socket = newSocket(raw)
			release = context.AfterFunc(ctx, func() { c.socket.Close() })
			// The library clears this deadline once the handshake is done.
			return c.socket, raw.SetDeadline(time.Now().Add(openTimeout))
		},
	})
	release()
	if err != nil {
		if c.socket != nil {
			c.socket.Close()
		}
		return nil, err
	}
	c.amqp = conn
	c.watch()
	return c, nil
}

// watch reads every notification until it closes; an unread one stalls the library.
func (c *Conn) watch() {
	closed := c.amqp.NotifyClose(make(chan *amqp.Error, 1))
	blockings := c.amqp.NotifyBlocked(make(chan amqp.Blocking, 4))
	life, end := context.WithCancelCause(context.Background())
	c.life = life
	c.watcher.Go(func() {
		for blocking := range blockings {
			if blocking.Active {
				c.blocked.Store(&blocking.Reason)
			} else {
				c.blocked.Store(nil)
			}
		}
	})
	c.watcher.Go(func() { end(closedBy(<-closed)) })
}

func closedBy(err *amqp.Error) error {
	if err == nil {
		return ErrClosed
	}
	return fmt.Errorf("%w: %w", ErrClosed, err)
}

// orClosed gives ErrClosed for the library's ways of saying it.
func orClosed(err error) error {
	if errors.Is(err, amqp.ErrClosed) || errors.Is(err, net.ErrClosed) || hasCode(err, amqp.FrameError) {
		return fmt.Errorf("%w: %w", ErrClosed, err)
	}
	return err
}

// Blocked is the alarm that keeps this connection from publishing, if any.
func (c *Conn) Blocked() string {
	if reason := c.blocked.Load(); reason != nil {
		return *reason
	}
	return ""
}

// Close returns within a second, whatever the broker is doing.
func (c *Conn) Close() {
	// A second caller waits, or it would cut off the acks that the first is still sending.
	c.closing.Do(func() {
		force := time.AfterFunc(closeTimeout, func() { c.socket.Close() })
		defer force.Stop()
		c.amqp.Close()
		c.socket.Close()
		c.watcher.Wait()
	})
}

func (c *Conn) run(ctx context.Context, session func(context.Context, *Conn) error) error {
	defer c.Close()
	defer context.AfterFunc(ctx, c.Close)()
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	defer context.AfterFunc(c.life, func() { cancel(context.Cause(c.life)) })()
	err := session(ctx, c)
	return cmp.Or(context.Cause(c.life), err, ErrClosed)
}

// withChannel lends fn a channel of its own, since any refusal closes a channel.
func (c *Conn) withChannel(fn func(*amqp.Channel) error) error {
	ch, err := c.amqp.Channel()
	if err != nil {
		return err
	}
	defer ch.Close()
	return fn(ch)
}

func hasCode(err error, code int) bool {
	refusal, ok := errors.AsType[*amqp.Error](err)
	return ok && refusal.Code == code
}

// IsNotFound reports whether the broker said that a queue or exchange is missing.
func IsNotFound(err error) bool { return hasCode(err, amqp.NotFound) }

// IsRefused reports whether the broker refused a login or a permission.
func IsRefused(err error) bool { return hasCode(err, amqp.AccessRefused) }

// IsMismatch reports whether a queue or exchange exists with other settings.
func IsMismatch(err error) bool { return hasCode(err, amqp.PreconditionFailed) }
