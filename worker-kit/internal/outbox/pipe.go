package outbox

import (
	"context"
	"errors"
	"log/slog"
	"runtime"
	"slices"
	"sync"

	"github.com/belfry/belfry/internal/broker"
	"github.com/belfry/belfry/internal/pause"
)

// pipe is a group commit. A message that finds it idle leaves at once; those
// that arrive while it awaits a confirm leave together afterwards.
type pipe[T any] struct {
	exchange string
	publish  func(context.Context, *broker.Conn, []T) []error
	declare  func(*broker.Conn) error

	mu      sync.Mutex
	waiting []letter[T]
	wake    pause.Signal

	// These belong to serve.
	missing bool
	logged  string
}

type letter[T any] struct {
	content T
	// gone closes when the sender stops waiting.
	gone   <-chan struct{}
	result chan error
}

func newPipe[T any](exchange string, publish func(context.Context, *broker.Conn, []T) []error, declare func(*broker.Conn) error) *pipe[T] {
	return &pipe[T]{exchange: exchange, publish: publish, declare: declare, wake: pause.NewSignal()}
}

// send returns nil once the broker has confirmed the message, or the reason that ctx ended.
func (p *pipe[T]) send(ctx context.Context, content T) error {
	l := letter[T]{content: content, gone: ctx.Done(), result: make(chan error, 1)}
	var backoff pause.Backoff
	for {
		p.mu.Lock()
		p.waiting = append(p.waiting, l)
		p.mu.Unlock()
		p.wake.Raise()
		select {
		case err := <-l.result:
			if err == nil {
				return nil
			}
		case <-l.gone:
		}
		if !backoff.Wait(ctx) {
			return context.Cause(ctx)
		}
	}
}

func (p *pipe[T]) serve(ctx context.Context, conn *broker.Conn, log *slog.Logger) {
	var batch []letter[T]
	for {
		select {
		case <-p.wake:
		case <-ctx.Done():
			return
		}
		// Let tasks that are about to finish join in.
		runtime.Gosched()
		p.mu.Lock()
		batch, p.waiting = p.waiting, batch[:0]
		p.mu.Unlock()
		if batch = slices.DeleteFunc(batch, letter[T].abandoned); len(batch) > 0 {
			p.flush(ctx, conn, batch, log)
			clear(batch)
		}
	}
}

func (l letter[T]) abandoned() bool {
	select {
	case <-l.gone:
		return true
	default:
		return false
	}
}

func (p *pipe[T]) flush(ctx context.Context, conn *broker.Conn, batch []letter[T], log *slog.Logger) {
	var undeclared, failure error
	if p.missing {
		// If this is refused, a node will declare it, and publishing is how to find out.
		undeclared, p.missing = p.declare(conn), false
	}
	contents := make([]T, len(batch))
	for i, l := range batch {
		contents[i] = l.content
	}
	for i, err := range p.publish(ctx, conn, contents) {
		batch[i].result <- err
		if err != nil {
			failure = err
			p.missing = p.missing || broker.IsNotFound(err) || errors.Is(err, broker.ErrUnroutable)
		}
	}
	if failure == nil {
		p.logged = ""
	} else if text := errors.Join(failure, undeclared).Error(); text != p.logged && ctx.Err() == nil {
		p.logged = text
		log.Warn("publishing failed and will be tried again", "exchange", p.exchange, "error", text)
	}
}
