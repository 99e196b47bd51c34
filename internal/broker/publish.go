package broker

import (
	"context"
	"errors"
	"slices"

	amqp "github.com/rabbitmq/amqp091-go"
)

// window is how many messages await their confirms on one channel.
const window = 1024

var (
	// ErrUnroutable means that the exchange exists but led to no queue.
	ErrUnroutable = errors.New("no queue is bound to receive the message")
	// ErrNacked means that at least one queue refused the message. Another may hold it.
	ErrNacked = errors.New("a queue refused the message")
)

// Message is a JSON message and its destination.
type Message struct {
	Exchange, Key string
	// ID becomes the message_id.
	ID      string
	Headers map[string]any
	Body    []byte
	// Notice marks a message that is not stored and need not reach any queue.
	Notice bool
}

// Publish sends the messages and waits for the broker to confirm them. It
// returns each one's error, in order; after any error the message may or may
// not have arrived. Concurrent calls use separate channels, so a missing
// exchange fails only the call that names it.
//
// Under a broker alarm a large batch blocks until the connection closes.
func (c *Conn) Publish(ctx context.Context, messages ...Message) []error {
	errs := make([]error, 0, len(messages))
	for batch := range slices.Chunk(messages, window) {
		errs = append(errs, c.publish(ctx, batch)...)
	}
	return errs
}

func (c *Conn) publish(ctx context.Context, batch []Message) []error {
	ch, err := c.takeChannel()
	if err != nil {
		return slices.Repeat([]error{orClosed(err)}, len(batch))
	}
	errs := ch.publish(ctx, batch)
	if ctx.Err() != nil {
		// Late returns would be blamed on the channel's next batch.
		go ch.Close()
	} else if !ch.IsClosed() {
		c.mu.Lock()
		c.idle = append(c.idle, ch)
		c.mu.Unlock()
	}
	return errs
}

func (c *Conn) takeChannel() (*confirmChannel, error) {
	c.mu.Lock()
	if last := len(c.idle) - 1; last >= 0 {
		ch := c.idle[last]
		c.idle = c.idle[:last]
		c.mu.Unlock()
		return ch, nil
	}
	c.mu.Unlock()
	ch, err := c.amqp.Channel()
	if err != nil {
		return nil, err
	}
	return &confirmChannel{
		Channel: ch,
		closed:  ch.NotifyClose(make(chan *amqp.Error, 1)),
		// With room for a whole window, the library never drops a return.
		returns: ch.NotifyReturn(make(chan amqp.Return, window)),
	}, ch.Confirm(false)
}

type confirmChannel struct {
	*amqp.Channel
	closed  chan *amqp.Error
	returns chan amqp.Return
}

func (ch *confirmChannel) publish(ctx context.Context, batch []Message) []error {
	errs := make([]error, len(batch))
	confirms := make([]*amqp.DeferredConfirmation, len(batch))
	for i, m := range batch {
		mode := amqp.Persistent
		if m.Notice {
			mode = amqp.Transient
		}
		confirms[i], errs[i] = ch.PublishWithDeferredConfirmWithContext(ctx, m.Exchange, m.Key, !m.Notice, false, amqp.Publishing{
			MessageId: m.ID, Headers: m.Headers, Body: m.Body, ContentType: "application/json", DeliveryMode: mode,
		})
	}
	for i, confirm := range confirms {
		if errs[i] != nil {
			errs[i] = orClosed(errs[i])
			continue
		}
		if acked, err := confirm.WaitContext(ctx); err != nil {
			errs[i] = context.Cause(ctx)
		} else if !acked {
			errs[i] = ErrNacked
		}
	}
	ch.markReturned(batch, errs)
	if ch.IsClosed() {
		cause := closedBy(<-ch.closed)
		for i := range errs {
			if errs[i] != nil {
				errs[i] = cause
			}
		}
	}
	return errs
}

// markReturned fails the messages that reached no queue. The broker confirms
// those too, but returns them first.
func (ch *confirmChannel) markReturned(batch []Message, errs []error) {
	type destination struct{ exchange, key, id string }
	returned := map[destination]bool{}
	for len(ch.returns) > 0 {
		r := <-ch.returns
		returned[destination{r.Exchange, r.RoutingKey, r.MessageId}] = true
	}
	if len(returned) == 0 {
		return
	}
	for i, m := range batch {
		if returned[destination{m.Exchange, m.Key, m.ID}] {
			errs[i] = ErrUnroutable
		}
	}
}
