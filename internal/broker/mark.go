package broker

import (
	"crypto/sha256"
	"fmt"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/belfry/belfry/schemas"
)

const markLife = 24 * time.Hour

// Mark is one bit about a copy of a task, kept by the broker so that it outlives
// the worker that set it. It is an empty queue, which expires if nobody clears it.
type Mark struct{ queue string }

// MarkOf names the mark of a copy in a queue.
func MarkOf(queue string, c schemas.Copy) Mark {
	sum := sha256.Sum256(fmt.Append(nil, queue, c))
	return Mark{fmt.Sprintf("%smark.%x", workerPrefix, sum[:12])}
}

// Set sets the mark.
func (m Mark) Set(c *Conn) error {
	return c.withChannel(func(ch *amqp.Channel) error {
		_, err := ch.QueueDeclare(m.queue, true, false, false, false, amqp.Table{"x-queue-type": "classic", "x-expires": markLife.Milliseconds()})
		return err
	})
}

// IsSet reports whether the mark is set.
func (m Mark) IsSet(c *Conn) (bool, error) {
	_, err := c.Inspect(m.queue)
	if IsNotFound(err) {
		return false, nil
	}
	return err == nil, err
}

// Clear removes the mark, if it is set.
func (m Mark) Clear(c *Conn) error {
	return c.withChannel(func(ch *amqp.Channel) error {
		_, err := ch.QueueDelete(m.queue, false, false, false)
		return err
	})
}
