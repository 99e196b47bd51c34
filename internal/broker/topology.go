package broker

import (
	"crypto/rand"
	"errors"
	"fmt"
	"strings"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/belfry/belfry/schemas"
)

// workerPrefix starts the name of every queue that a worker keeps for itself.
const workerPrefix = "belfry.worker."

// declarer runs declarations in order and keeps the first error, with the name it was about.
type declarer struct {
	ch  *amqp.Channel
	err error
}

func (c *Conn) declare(steps func(*declarer)) error {
	return c.withChannel(func(ch *amqp.Channel) error {
		d := &declarer{ch: ch}
		steps(d)
		return d.err
	})
}

func (d *declarer) step(name string, do func() error) {
	if d.err != nil {
		return
	}
	if err := do(); err != nil {
		d.err = fmt.Errorf("declaring %s: %w", name, err)
	}
}

func (d *declarer) exchange(name, kind string, args amqp.Table) {
	d.step(name, func() error { return d.ch.ExchangeDeclare(name, kind, true, false, false, false, args) })
}

// queue declares a quorum queue. Its arguments hold nothing that a user can
// tune, so no change of policy makes a redeclare fail.
func (d *declarer) queue(name string, args amqp.Table) {
	args["x-queue-type"] = "quorum"
	// RabbitMQ 4 drops a message after 20 redeliveries by default, and 3.10 takes -1 literally.
	args["x-delivery-limit"] = int64(2_000_000_000)
	d.step(name, func() error {
		_, err := d.ch.QueueDeclare(name, true, false, false, false, args)
		return err
	})
}

func (d *declarer) bind(queue, key, exchange string, args amqp.Table) {
	d.step(queue, func() error { return d.ch.QueueBind(queue, key, exchange, false, args) })
}

// DeclareShared declares what all jobs use.
func (c *Conn) DeclareShared() error {
	return errors.Join(c.DeclareResults(), c.declare(logs), c.DeclareEvents(), c.declare(retryTiers))
}

// logs is read by one node at a time, which keeps lines in order. When no node
// keeps up, the oldest lines are dropped and not the broker.
func logs(d *declarer) {
	d.exchange(schemas.LogsExchange, amqp.ExchangeFanout, nil)
	d.queue(schemas.LogsQueue, amqp.Table{"x-single-active-consumer": true, "x-max-length-bytes": int64(128 << 20)})
	d.bind(schemas.LogsQueue, "", schemas.LogsExchange, nil)
}

// DeclareResults declares the two ways between workers and nodes.
func (c *Conn) DeclareResults() error {
	return c.declare(func(d *declarer) {
		d.exchange(schemas.ControlExchange, amqp.ExchangeTopic, nil)
		d.exchange(schemas.ResultsExchange, amqp.ExchangeFanout, nil)
		d.queue(schemas.ResultsQueue, amqp.Table{})
		d.bind(schemas.ResultsQueue, "", schemas.ResultsExchange, nil)
	})
}

// retryTiers chains the tiers, from the last to the first so that the entrance
// opens only once the way is whole. Each tier's exchange reads one digit of the
// routing key: 1 waits in its queue, 0 goes straight on.
//
// The queues use plain dead-lettering, whose rare loss recovery covers. The
// at-least-once kind lets tasks for one deleted queue stall every job's retries.
func retryTiers(d *declarer) {
	next := schemas.ReturnExchange
	d.exchange(next, amqp.ExchangeTopic, nil)
	for tier := schemas.DelayTiers - 1; tier >= 0; tier-- {
		queue, earlier := schemas.RetryQueue(tier), strings.Repeat("*.", tier)
		exchange := queue
		if tier == 0 {
			exchange = schemas.RetryExchange
		}
		d.queue(queue, amqp.Table{"x-message-ttl": schemas.TierDelay(tier).Milliseconds(), "x-dead-letter-exchange": next})
		d.exchange(exchange, amqp.ExchangeTopic, nil)
		d.bind(queue, earlier+"1.#", exchange, nil)
		d.step(exchange, func() error { return d.ch.ExchangeBind(next, earlier+"0.#", exchange, false, nil) })
		next = exchange
	}
}

// DeclareQueue declares a work queue without binding it, which only nodes do.
func (c *Conn) DeclareQueue(queue string) error {
	return c.declare(func(d *declarer) { d.workQueue(queue) })
}

// ownQueueLife is how long a worker's own queue outlasts it.
const ownQueueLife = time.Hour

// workQueue makes a worker's own queue a classic one that expires, since workers
// come and go more often than quorum queues should. Recovery covers its loss.
func (d *declarer) workQueue(queue string) {
	name := schemas.WorkQueue(queue)
	if _, worker := schemas.SplitQueue(queue); worker == "" {
		d.queue(name, amqp.Table{})
		return
	}
	d.step(name, func() error {
		_, err := d.ch.QueueDeclare(name, true, false, false, false, amqp.Table{"x-queue-type": "classic", "x-expires": ownQueueLife.Milliseconds()})
		return err
	})
}

// Route is a job and the queue that its tasks go to.
type Route struct{ Job, Queue string }

// DeclareRoute declares a job's exchange, its queue and the ways into that queue.
//
// The exchange matches on headers: a tap bound with no arguments gets every
// task, while a queue that the job used to have gets none.
func (c *Conn) DeclareRoute(r Route) error {
	exchange, queue := schemas.JobExchange(r.Job), schemas.WorkQueue(r.Queue)
	return c.declare(func(d *declarer) {
		d.workQueue(r.Queue)
		d.exchange(schemas.ReturnExchange, amqp.ExchangeTopic, nil)
		d.bind(queue, strings.Repeat("*.", schemas.DelayTiers)+r.Queue, schemas.ReturnExchange, nil)
		d.exchange(exchange, amqp.ExchangeHeaders, nil)
		d.bind(queue, "", exchange, amqp.Table{schemas.QueueHeader: r.Queue})
	})
}

// DeclareDead declares a queue's dead-letter queue.
func (c *Conn) DeclareDead(queue string) error {
	name := schemas.DeadQueue(queue)
	return c.declare(func(d *declarer) {
		d.queue(name, amqp.Table{})
		d.exchange(name, amqp.ExchangeFanout, nil)
		d.bind(name, "", name, nil)
	})
}

// DeclareInbox declares a queue, gone with this connection, that receives the
// control messages for a worker and for the queues it serves.
func (c *Conn) DeclareInbox(worker string, queues []string) (string, error) {
	// The broker may still hold the last connection's inbox, so each has its own name.
	name := workerPrefix + worker + "." + rand.Text()[:6]
	return name, c.declare(func(d *declarer) {
		d.step(name, func() error {
			_, err := d.ch.QueueDeclare(name, false, false, true, false, amqp.Table{"x-queue-type": "classic"})
			return err
		})
		d.bindInbox(name, worker, queues)
	})
}

// BindInbox restores the bindings of an inbox, which vanish if the control exchange is deleted.
func (c *Conn) BindInbox(name, worker string, queues []string) error {
	return c.declare(func(d *declarer) { d.bindInbox(name, worker, queues) })
}

func (d *declarer) bindInbox(name, worker string, queues []string) {
	d.bind(name, schemas.WorkerKey(worker), schemas.ControlExchange, nil)
	for _, queue := range queues {
		d.bind(name, schemas.QueueKey(queue), schemas.ControlExchange, nil)
	}
}

// Reserve marks the virtual host as serving one database, and refuses if it
// already serves another: the nodes of each would swallow the other's results.
func (c *Conn) Reserve(database string) error {
	// The alternate exchange is the one argument that a redeclare must match.
	err := c.declare(func(d *declarer) {
		d.exchange(schemas.DatabaseExchange, amqp.ExchangeFanout, amqp.Table{"alternate-exchange": database})
	})
	if IsMismatch(err) {
		return AsFatal(fmt.Errorf("this RabbitMQ virtual host serves another Belfry database: use a virtual host of its own, "+
			"or, if that database is gone, delete the exchange %s", schemas.DatabaseExchange))
	}
	return err
}
