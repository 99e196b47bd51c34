package broker

import (
	"context"
	"crypto/rand"
	"strings"
	"sync"
	"sync/atomic"
	"time"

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
func (d Delivery) Ack() error { return d.channel.ack(d.tag, false) }

// AckThrough acks this delivery and every earlier one of its channel.
func (d Delivery) AckThrough() error { return d.channel.ack(d.tag, true) }

// Channel receives deliveries. When it closes, the broker takes back those not acked.
type Channel struct {
	amqp    *amqp.Channel
	life    context.Context
	readers sync.WaitGroup
	// calls takes turns, because the library can hand one call the reply to another.
	calls sync.Mutex
	// acks counts those since the last Sync.
	acks atomic.Int64
}

func (ch *Channel) ack(tag uint64, multiple bool) error {
	ch.acks.Add(1)
	return ch.amqp.Ack(tag, multiple)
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

// A channel on the broker has at most 32 acks on their way to a quorum queue. It
// keeps the rest back, drops them if it closes, and never says when they have gone.
const (
	ackBurst     = 16
	ackBurstWait = 250 * time.Millisecond
)

// Sync lets the acks sent so far take effect, so that the channel may end.
func (ch *Channel) Sync() error {
	burst := ch.acks.Swap(0) > ackBurst
	ch.calls.Lock()
	// Any round trip would do. This one affects only later consumers, which set their own.
	err := ch.amqp.Qos(1, 0, false)
	ch.calls.Unlock()
	if err == nil && burst {
		time.Sleep(ackBurstWait)
	}
	return err
}

// StrandsConsumers reports whether a consumer can go deaf without notice. If its
// queue is deleted and declared again at once, RabbitMQ 3.10 moves it to the new
// queue and then passes nothing on. The only cure is a new channel.
func (c *Conn) StrandsConsumers() bool {
	version, _ := c.amqp.Properties["version"].(string)
	return strings.HasPrefix(version, "3.")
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
