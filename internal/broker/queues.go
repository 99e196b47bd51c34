package broker

import (
	"context"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/belfry/belfry/schemas"
)

// QueueInfo is a queue's state at one moment.
type QueueInfo struct {
	// Ready leaves out the messages that consumers hold.
	Ready int
	// Consumers may include cancelled ones that still hold messages.
	Consumers int
}

// Inspect looks at the queue with this full name. A missing one gives an error that IsNotFound.
func (c *Conn) Inspect(queue string) (info QueueInfo, err error) {
	err = c.withChannel(func(ch *amqp.Channel) error {
		q, err := ch.QueueDeclarePassive(queue, true, false, false, false, nil)
		info = QueueInfo{Ready: q.Messages, Consumers: q.Consumers}
		return err
	})
	return info, err
}

// InspectExchange gives an error that IsNotFound if the exchange is missing.
func (c *Conn) InspectExchange(name string) error {
	return c.withChannel(func(ch *amqp.Channel) error {
		return ch.ExchangeDeclarePassive(name, amqp.ExchangeFanout, true, false, false, false, nil)
	})
}

// DeleteJobExchange removes a job's exchange and its bindings.
func (c *Conn) DeleteJobExchange(job string) error {
	return c.withChannel(func(ch *amqp.Channel) error { return ch.ExchangeDelete(schemas.JobExchange(job), false, false) })
}

// DeleteQueue removes a work queue with whatever is in it.
func (c *Conn) DeleteQueue(queue string) error {
	return c.withChannel(func(ch *amqp.Channel) error {
		_, err := ch.QueueDelete(schemas.WorkQueue(queue), false, false, false)
		return err
	})
}

// RemoveDead takes the messages that match out of a dead-letter queue, in one
// pass. The others are held until the end and then given back unchanged.
func (c *Conn) RemoveDead(ctx context.Context, queue string, match func(Delivery) bool) error {
	name := schemas.DeadQueue(queue)
	info, err := c.Inspect(name)
	if IsNotFound(err) {
		return nil
	} else if err != nil {
		return err
	}
	ch, err := c.Channel()
	if err != nil {
		return err
	}
	defer ch.Close()
	// A consumer that holds its whole prefetch gets no more, so each page has its own.
	for left := info.Ready; left > 0; {
		seen, err := sift(ctx, ch, name, min(left, 2000), match)
		if err != nil || seen == 0 {
			return err
		}
		left -= seen
	}
	return nil
}

// sift acks the matching messages among the queue's next page, and counts those it saw.
func sift(ctx context.Context, ch *Channel, queue string, page int, match func(Delivery) bool) (int, error) {
	consumer, err := ch.Consume(queue, page)
	if err != nil {
		return 0, err
	}
	var matched []Delivery
	seen := 0
collect:
	for seen < page {
		select {
		case d, open := <-consumer.Deliveries:
			if !open {
				return seen, ErrClosed
			}
			seen++
			if match(d) {
				d.Body = nil
				matched = append(matched, d)
			}
		case <-time.After(2 * time.Second):
			// Someone else took the rest.
			break collect
		case <-ctx.Done():
			return seen, ctx.Err()
		}
	}
	if err := consumer.Cancel(); err != nil {
		return seen, err
	}
	for _, d := range matched {
		if err := d.Ack(); err != nil {
			return seen, err
		}
	}
	return seen, ch.Sync()
}
