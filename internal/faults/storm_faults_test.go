//go:build faults

package faults_test

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/belfry/belfry/internal/testenv"
	"github.com/belfry/belfry/schemas"
)

// fault is one blow of the storm.
type fault struct {
	faultKind
	// which picks one of several targets.
	which int
	// length is how long it lasts, and gap how soon the next one starts.
	length, gap time.Duration
}

// faultKind strikes a target, and has undone what it can when it returns.
type faultKind struct {
	name string
	do   func(*storm, fault)
}

var faultKinds = []faultKind{
	{"kill a node", func(s *storm, f fault) { n := pick(f, s.nodes); s.outage(f, n, n.Kill, n.Start) }},
	{"freeze a node", func(s *storm, f fault) { n := pick(f, s.nodes); s.outage(f, n, n.Freeze, n.Thaw) }},
	{"kill a worker", func(s *storm, f fault) { w := pick(f, s.workers); s.outage(f, w, w.Kill, w.Start) }},
	{"freeze a worker", func(s *storm, f fault) { w := pick(f, s.workers); s.outage(f, w, w.Freeze, w.Thaw) }},

	{"kill MySQL", func(s *storm, _ fault) { s.restart(s.servers.MySQL, kill) }},
	{"restart MySQL", func(s *storm, _ fault) { s.restart(s.servers.MySQL, server.Stop) }},
	{"kill RabbitMQ", func(s *storm, _ fault) { s.restart(s.servers.RabbitMQ, kill) }},
	{"restart RabbitMQ", func(s *storm, _ fault) { s.restart(s.servers.RabbitMQ, server.Stop) }},
	{"kill MySQL's connections", (*storm).killConnections},

	{"cut a node from MySQL", func(s *storm, f fault) { s.damage(f, s.databaseLinks, (*testenv.Link).Cut) }},
	{"cut a node from RabbitMQ", func(s *storm, f fault) { s.damage(f, s.nodeLinks, (*testenv.Link).Cut) }},
	{"cut a worker from RabbitMQ", func(s *storm, f fault) { s.damage(f, s.workerLinks, (*testenv.Link).Cut) }},
	{"black-hole a node's MySQL", func(s *storm, f fault) { s.damage(f, s.databaseLinks, (*testenv.Link).BlackHole) }},
	{"black-hole a node's RabbitMQ", func(s *storm, f fault) { s.damage(f, s.nodeLinks, (*testenv.Link).BlackHole) }},
	{"black-hole a worker's RabbitMQ", func(s *storm, f fault) { s.damage(f, s.workerLinks, (*testenv.Link).BlackHole) }},
	{"slow a node's MySQL", func(s *storm, f fault) { s.damage(f, s.databaseLinks, slow) }},
	{"slow a node's RabbitMQ", func(s *storm, f fault) { s.damage(f, s.nodeLinks, slow) }},
	{"slow a worker's RabbitMQ", func(s *storm, f fault) { s.damage(f, s.workerLinks, slow) }},

	{"purge the queues", (*storm).purge},
	{"delete a queue", (*storm).deleteQueue},
	{"delete an exchange", (*storm).deleteExchange},
}

var (
	stormQueues    = []string{schemas.WorkQueue("plain"), schemas.WorkQueue("in-turn"), schemas.WorkQueue("long"), schemas.ResultsQueue}
	stormExchanges = []string{
		schemas.JobExchange("plain"), schemas.ResultsExchange, schemas.ControlExchange, schemas.RetryExchange, schemas.ReturnExchange,
	}
	// retryQueue is where the workload's first retries wait.
	retryQueue = schemas.RetryQueue(schemas.DelayTiers - 3)
)

func pick[T any](f fault, targets []T) T { return targets[f.which%len(targets)] }

func (s *storm) strike(number int, f fault) {
	began := time.Now()
	f.do(s, f)
	s.t.Logf("fault %d, %s to %s: %s", number, began.Format(time.TimeOnly), time.Now().Format(time.TimeOnly), f.name)
}

// take waits until no other fault has the target.
func (s *storm) take(target any) (release func()) {
	lock, _ := s.busy.LoadOrStore(target, &sync.Mutex{})
	lock.(*sync.Mutex).Lock()
	return lock.(*sync.Mutex).Unlock
}

func (s *storm) outage(f fault, target any, begin, end func()) {
	defer s.take(target)()
	begin()
	time.Sleep(f.length)
	end()
}

func (s *storm) damage(f fault, links []*testenv.Link, how func(*testenv.Link)) {
	link := pick(f, links)
	s.outage(f, link, func() { how(link) }, link.Restore)
}

func slow(link *testenv.Link) { link.Slow(200 * time.Millisecond) }

type server interface {
	Start(context.Context) error
	Stop() error
	Kill()
}

func kill(s server) error {
	s.Kill()
	return nil
}

func (s *storm) restart(target server, end func(server) error) {
	defer s.take(target)()
	assert.NoError(s.t, end(target))
	assert.NoError(s.t, target.Start(s.t.Context()))
}

func (s *storm) killConnections(fault) {
	defer s.take(s.servers.MySQL)()
	admin := openSQL(s.t, s.servers.MySQL.AdminURL)
	s.Await("a connection to kill", func() bool { return killConnections(s.t.Context(), admin) > 0 })
}

func (s *storm) purge(fault) {
	defer s.take(s.servers.RabbitMQ)()
	for _, queue := range append([]string{retryQueue}, stormQueues...) {
		s.Retry("purge "+queue, func() error { _, err := purge(s.AMQP, queue); return err })
	}
}

func (s *storm) deleteQueue(f fault) {
	defer s.take(s.servers.RabbitMQ)()
	queue := pick(f, stormQueues)
	s.Retry("delete "+queue, func() error { return deleteQueue(s.AMQP, queue) })
	s.Retry(fmt.Sprintf("find %s made again", queue), func() error { return findQueue(s.AMQP, queue) })
	time.Sleep(queueAge)
}

func (s *storm) deleteExchange(f fault) {
	defer s.take(s.servers.RabbitMQ)()
	exchange := pick(f, stormExchanges)
	s.Retry("delete "+exchange, func() error { return deleteExchange(s.AMQP, exchange) })
}
