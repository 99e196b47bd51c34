// Package events lets a service react to the finished runs of jobs with events: true.
package events

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync/atomic"
	"time"

	"github.com/belfry/belfry/internal/broker"
	"github.com/belfry/belfry/schemas"
)

// Config sets up a subscription. URL and Name are required.
type Config struct {
	// URL is RabbitMQ's address. Separate the addresses of a cluster with commas.
	URL string
	// Name identifies the subscription. From its first use on, it keeps events while
	// nobody listens. Processes that use one name share its events.
	Name string
	// Jobs and States narrow the events. Empty means all.
	Jobs   []string
	States []schemas.State
	// Logger defaults to slog.Default().
	Logger *slog.Logger
}

// Event is a finished run, with its output decoded into Result. A run with no output leaves that zero.
type Event[T any] struct {
	schemas.Event
	Result T
}

// Subscribe calls fn with one event at a time until ctx ends, and connects again whenever it must.
//
// An event is acked once fn has returned nil, so it may come more than once.
// After an error or a panic, or if the output does not decode, it is tried again
// with a growing delay while other events go on. worker.Permanent drops it.
//
// Subscribe returns an error only at the start: for a bad Config, or a refused login or queue.
func Subscribe[T any](ctx context.Context, config Config, fn func(context.Context, *Event[T]) error) error {
	b, err := broker.New(config.URL)
	if err = errors.Join(err, config.check()); err != nil {
		return fmt.Errorf("events: %w", err)
	}
	s := &subscriber{Config: config, call: typed(fn)}
	s.Logger = cmp.Or(s.Logger, slog.Default())
	var started atomic.Bool
	hopeless := func(err error) bool { return !started.Load() && (broker.IsRefused(err) || broker.IsMismatch(err)) }
	// The connection outlives ctx by the last call, whose ack would otherwise be lost.
	life, die := context.WithCancel(context.WithoutCancel(ctx))
	defer die()
	defer context.AfterFunc(ctx, func() { time.AfterFunc(lastAcks, die) })()
	role := broker.Role{Name: "belfry subscription " + config.Name, GiveUp: hopeless}
	err = b.Keep(life, role, s.Logger, func(session context.Context, conn *broker.Conn) error {
		if err := conn.DeclareSubscription(config.Name, config.keys()); hopeless(err) {
			return broker.AsFatal(err)
		} else if err != nil {
			return err
		}
		started.Store(true)
		err := s.consume(ctx, session, conn)
		if ctx.Err() != nil {
			die()
		}
		return err
	})
	if err != nil {
		return fmt.Errorf("events: %w", err)
	}
	return nil
}

func typed[T any](fn func(context.Context, *Event[T]) error) func(context.Context, schemas.Event) error {
	return func(ctx context.Context, raw schemas.Event) error {
		event := &Event[T]{Event: raw}
		if len(raw.Output) > 0 {
			decoder := json.NewDecoder(bytes.NewReader(raw.Output))
			decoder.UseNumber()
			if err := decoder.Decode(&event.Result); err != nil {
				return fmt.Errorf("the output does not decode: %w", err)
			}
		}
		return fn(ctx, event)
	}
}

func (c Config) check() error {
	var problems []error
	if err := schemas.CheckName(c.Name); err != nil {
		problems = append(problems, fmt.Errorf("Config.Name: %w", err))
	}
	for _, job := range c.Jobs {
		if err := schemas.CheckName(job); err != nil {
			problems = append(problems, fmt.Errorf("Config.Jobs: %w", err))
		}
	}
	for _, state := range c.States {
		if !state.Final() {
			problems = append(problems, fmt.Errorf("Config.States: %.40q is not one of %v", state, schemas.FinalStates))
		}
	}
	return errors.Join(problems...)
}

func (c Config) keys() (keys []string) {
	for _, state := range orOnly(c.States, "*") {
		for _, job := range orOnly(c.Jobs, "#") {
			keys = append(keys, schemas.EventKey(state, job))
		}
	}
	return keys
}

// wants is false for an event that came through a binding left by an earlier, wider Config.
func (c Config) wants(e schemas.Event) bool {
	return slices.Contains(orOnly(c.States, e.State), e.State) && slices.Contains(orOnly(c.Jobs, e.Job), e.Job)
}

func orOnly[T any](values []T, fallback T) []T {
	if len(values) == 0 {
		return []T{fallback}
	}
	return values
}
