//go:build faults

package faults_test

import (
	"cmp"
	"flag"
	"math/rand/v2"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/belfry/belfry/internal/faults/stage"
	"github.com/belfry/belfry/internal/faults/worker"
	"github.com/belfry/belfry/internal/launcher"
	"github.com/belfry/belfry/internal/testenv"
	"github.com/belfry/belfry/schemas"
)

var (
	stormSlots  = flag.Int("slots", 0, "the least slots in the storm (default 100000, or 5000 with -short)")
	stormFaults = flag.Int("faults", 0, "the faults in the storm (default 120, or one of each kind with -short)")
	stormSeed   = flag.Uint64("seed", 1, "decides the order, targets and lengths of the storm's faults")
)

// stormPace is the mean time between the starts of faults. They last longer, so they overlap.
const stormPace = 3 * time.Second

// storm is a stage on servers of its own, with a link that can be damaged on every path.
type storm struct {
	*stage.Stage
	t       *testing.T
	servers *launcher.Servers
	nodes   []*stage.Node
	workers []*stage.Worker

	databaseLinks, nodeLinks, workerLinks []*testenv.Link
	// busy holds a lock for each thing that faults strike, so that they take turns at it.
	busy sync.Map
}

// stormJobs have about rate slots a second.
func stormJobs(rate int) []stage.Job {
	share := func(percent int) int { return rate*percent/100 + 1 }
	return append(bigJobs(), []stage.Job{
		{Name: "plain", Triggers: share(91)},
		{Name: "in-turn", Triggers: share(4 * 5), Every: 5 * time.Second, InTurn: true},
		{Name: "effect", Triggers: share(3), Script: worker.Script{Effect: true}},
		{Name: "retried", Triggers: share(2), Script: worker.Script{Effect: true, Failures: 1}},
		{Name: "long", Triggers: 2, Script: worker.Script{Sleep: 4 * time.Second, Effect: true}},
		{Name: "doomed", Attempts: 3, Script: worker.Script{Failures: 3}},
		{Name: "paused", Triggers: 10},
	}...)
}

func TestAStormOfFaults(t *testing.T) {
	t.Parallel()
	slots, faults := cmp.Or(*stormSlots, sized(5_000, 100_000)), cmp.Or(*stormFaults, sized(len(faultKinds), 120))
	length := time.Duration(faults) * stormPace
	s := newStorm(t, stormJobs(slots/int(length.Seconds())+1))
	began := time.Now()
	s.Retry("find the last queue to be made", func() error { return findQueue(s.AMQP, schemas.DeadQueue("doomed")) })
	time.Sleep(queueAge)

	var striking, pausing sync.WaitGroup
	calm := make(chan struct{})
	pausing.Go(func() { s.pauseAndResume("paused", calm) })
	for i, f := range planFaults(*stormSeed, faults) {
		striking.Go(func() { s.strike(i+1, f) })
		time.Sleep(f.gap)
	}
	striking.Wait()
	close(calm)
	pausing.Wait()
	time.Sleep(length - time.Since(began))

	verdict, _ := s.Verify()
	assert.GreaterOrEqual(t, verdict.Slots-verdict.Skipped, slots)
	t.Logf("seed %d: %d faults in %s", *stormSeed, faults, time.Since(began).Round(time.Second))
}

func newStorm(t *testing.T, jobs []stage.Job) *storm {
	// The broker replays this log at every start, and by default lets it grow to 512 MiB.
	servers := testenv.Private(t, func(o *launcher.Options) { o.RabbitMQConfig = []string{"raft.wal_max_size_bytes = 32000000"} })
	s := &storm{Stage: stage.New(t, servers.MySQL.URL, servers.RabbitMQ.URL, jobs...), t: t, servers: servers}
	s.Worker.Lease, s.Worker.TakeOverAfter = 10*time.Second, 2*time.Second
	link := func(links *[]*testenv.Link, url string) string {
		l := testenv.Proxy(t, url)
		*links = append(*links, l)
		return l.URL
	}
	for range 3 {
		s.nodes = append(s.nodes, s.AddNode(link(&s.databaseLinks, s.DB), link(&s.nodeLinks, s.AMQP)))
		s.workers = append(s.workers, s.AddWorker(link(&s.workerLinks, s.AMQP)))
	}
	s.Begin()
	return s
}

func (s *storm) pauseAndResume(job string, calm <-chan struct{}) {
	for {
		select {
		case <-calm:
			return
		case <-time.After(4 * time.Second):
		}
		s.Pause(job)
		time.Sleep(3 * time.Second)
		s.Resume(job)
	}
}

// planFaults deals from shuffled decks, so that every kind has its turn.
func planFaults(seed uint64, n int) (plan []fault) {
	random := rand.New(rand.NewPCG(seed, 0))
	between := func(least, most time.Duration) time.Duration {
		return (least + time.Duration(random.Int64N(int64(most-least)))).Round(time.Millisecond)
	}
	for len(plan) < n {
		for _, i := range random.Perm(len(faultKinds)) {
			plan = append(plan, fault{
				faultKind: faultKinds[i], which: random.IntN(1 << 20),
				length: between(time.Second, 12*time.Second), gap: between(0, 2*stormPace),
			})
		}
	}
	return plan[:n]
}
