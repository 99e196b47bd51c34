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
	ch.amqp.Close()
	ch.readers.Wait()
}

// Consumer is a subscription to one queue.
type Consumer struct {
	// Deliveries closes after Cancel, with the channel, or when the queue is deleted.
	Deliveries <-chan Delivery

	channel *Channel
	tag     string
}

// Consume subscribes to a queue and holds at most prefetch deliveries at a time.
// Calls on one channel must not overlap with each other or with Cancel.
func (ch *Channel) Consume(queue string, prefetch int) (*Consumer, error) {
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
func (c *Consumer) Cancel() error { return c.channel.amqp.Cancel(c.tag, false) }
