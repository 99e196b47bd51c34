package broker

import (
	"context"
	"crypto/rand"
	"sync"

	amqp "github.com/rabbitmq/amqp091-go"
)

// Delivery is a message that a consumer holds until it acks it or its channel closes.
type Delivery struct {
	ID          string
	Body        []byte
	Redelivered bool

	channel *Channel
	tag     uint64
}

// Ack removes the message from its queue.
func (d Delivery) Ack() error { return d.channel.amqp.Ack(d.tag, false) }

// AckThrough acks this delivery and every earlier one of its channel.
func (d Delivery) AckThrough() error { return d.channel.amqp.Ack(d.tag, true) }

// Channel receives deliveries. When it closes, the broker takes back those not acked.
type Channel struct {
	amqp    *amqp.Channel
	life    context.Context
	readers sync.WaitGroup
	// calls takes turns, because the library can hand one call the reply to another.
	calls sync.Mutex
}

// Channel opens a channel to consume on.
func (c *Conn) Channel() (*Channel, error) {
	ch, err := c.amqp.Channel()
	if err != nil {
		return nil, err
	}
	closed := ch.NotifyClose(make(chan *amqp.Error, 1))
	life, end := context.WithCancelCause(context.Background())
	channel := &Channel{amqp: ch, life: life}
	channel.readers.Go(func() { end(closedBy(<-closed)) })
	return channel, nil
}

// Life ends when the channel does, with the reason as its cause.
func (ch *Channel) Life() context.Context { return ch.life }

// Close gives back every delivery that was not acked.
func (ch *Channel) Close() {
	ch.calls.Lock()
	ch.amqp.Close()
	ch.calls.Unlock()
	ch.readers.Wait()
}

// Sync returns once the broker has read every ack sent so far.
func (ch *Channel) Sync() error {
	ch.calls.Lock()
	defer ch.calls.Unlock()
	// Any round trip would do. This one affects only later consumers, which set their own.
	return ch.amqp.Qos(1, 0, false)
}

// Consumer is a subscription to one queue.
type Consumer struct {
	// Deliveries closes after Cancel, with the channel, or when the queue is deleted.
	Deliveries <-chan Delivery

	channel *Channel
	tag     string
}

// Consume subscribes to a queue and holds at most prefetch deliveries at a time.
func (ch *Channel) Consume(queue string, prefetch int) (*Consumer, error) {
	ch.calls.Lock()
	defer ch.calls.Unlock()
	if err := ch.amqp.Qos(prefetch, 0, false); err != nil {
		return nil, err
	}
	tag := "belfry-" + rand.Text()[:8]
	source, err := ch.amqp.Consume(queue, tag, false, false, false, false, nil)
	if err != nil {
		return nil, err
	}
	// With room for the whole prefetch, this never blocks on a reader that has left.
	deliveries := make(chan Delivery, prefetch)
	ch.readers.Go(func() {
		defer close(deliveries)
		for d := range source {
			deliveries <- Delivery{ID: d.MessageId, Body: d.Body, Redelivered: d.Redelivered, channel: ch, tag: d.DeliveryTag}
		}
	})
	return &Consumer{Deliveries: deliveries, channel: ch, tag: tag}, nil
}

// Cancel stops new deliveries. Those already sent still arrive, and can be acked.
// One that the queue had assigned but not yet sent goes back to it, marked as redelivered.
func (c *Consumer) Cancel() error {
	c.channel.calls.Lock()
	defer c.channel.calls.Unlock()
	return c.channel.amqp.Cancel(c.tag, false)
}
