package broker

import (
	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/belfry/belfry/schemas"
)

func events(d *declarer) { d.exchange(schemas.EventsExchange, amqp.ExchangeTopic, nil) }

// DeclareEvents declares the exchange of finished runs.
func (c *Conn) DeclareEvents() error { return c.declare(events) }

// DeclareSubscription declares a subscription's queue, and binds it to the events with these keys.
func (c *Conn) DeclareSubscription(name string, keys []string) error {
	// Where the exchange exists, a subscriber needs no right to configure it.
	missing := IsNotFound(c.InspectExchange(schemas.EventsExchange))
	queue := schemas.SubscriptionQueue(name)
	return c.declare(func(d *declarer) {
		if missing {
			events(d)
		}
		d.queue(queue, amqp.Table{})
		for _, key := range keys {
			d.bind(queue, key, schemas.EventsExchange, nil)
		}
	})
}
