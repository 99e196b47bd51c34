// Package broker is Belfry's only contact with RabbitMQ: connections that heal,
// confirmed publishing, consuming, and the one declaration of the topology.
package broker

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/url"
	"sync/atomic"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/belfry/belfry/internal/address"
	"github.com/belfry/belfry/internal/pause"
)

// Broker is a RabbitMQ node or cluster that can be dialled.
type Broker struct {
	urls []*url.URL
	// preferred is the address that answered last.
	preferred atomic.Int32
}

// New reads one or more amqp:// or amqps:// URLs, separated by commas.
func New(list string) (*Broker, error) {
	urls, err := address.ParseList(list, "amqp", "amqps")
	if err != nil {
		return nil, fmt.Errorf("RabbitMQ: %w", err)
	}
	for _, u := range urls {
		if _, err := amqp.ParseURI(u.String()); err != nil {
			return nil, fmt.Errorf("RabbitMQ at %s: %w", u.Host, err)
		}
	}
	return &Broker{urls: urls}, nil
}

// VirtualHost is the one that the first address names.
func (b *Broker) VirtualHost() string {
	uri, _ := amqp.ParseURI(b.urls[0].String()) // New has checked it.
	return uri.Vhost
}

// Role describes a connection.
type Role struct {
	// Name labels the connection in the management UI and in logs.
	Name string
	// Heartbeat sets how soon each end notices that the other has gone silent:
	// within two or three of them. Zero means five seconds.
	Heartbeat time.Duration
	// GiveUp, if set, says whether a failure to connect should end Keep.
	GiveUp func(error) bool
}

// Dial connects to the first address that answers.
func (b *Broker) Dial(ctx context.Context, role Role) (*Conn, error) {
	var err error
	first := int(b.preferred.Load())
	for i := range b.urls {
		n := (first + i) % len(b.urls)
		var conn *Conn
		if conn, err = dial(ctx, b.urls[n], role); err == nil {
			b.preferred.Store(int32(n))
			return conn, nil
		}
	}
	return nil, fmt.Errorf("cannot connect to RabbitMQ at %s: %w", address.Hosts(b.urls), err)
}

// Fatal marks an error that connecting again cannot cure.
type Fatal struct{ error }

// AsFatal makes Keep give up with err.
func AsFatal(err error) error { return Fatal{err} }

func (f Fatal) Unwrap() error { return f.error }

// Keep runs session on one fresh connection after another until ctx ends or
// session returns a Fatal error. A session's context ends when its connection
// does. Its connection is closed when it returns or ctx ends, which also frees
// any call that a broker alarm has blocked.
func (b *Broker) Keep(ctx context.Context, role Role, log *slog.Logger, session func(context.Context, *Conn) error) error {
	var backoff pause.Backoff
	var logged string
	for {
		began := time.Now()
		conn, err := b.Dial(ctx, role)
		if err == nil {
			if logged != "" {
				log.Debug("connected to RabbitMQ again", "connection", role.Name)
			}
			err = conn.run(ctx, session)
		} else if role.GiveUp != nil && role.GiveUp(err) {
			err = AsFatal(err)
		}
		if ctx.Err() != nil {
			return nil
		}
		if fatal, ok := errors.AsType[Fatal](err); ok {
			return fatal.error
		}
		if conn != nil && time.Since(began) > 5*time.Second {
			backoff.Reset()
			logged = ""
		}
		// An outage is one line, not one for each try.
		if text := fmt.Sprint(err); text != logged {
			logged = text
			log.Warn("reconnecting to RabbitMQ", "connection", role.Name, "error", text)
		}
		if !backoff.Wait(ctx) {
			return nil
		}
	}
}
