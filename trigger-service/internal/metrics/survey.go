package metrics

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/belfry/belfry/trigger-service/internal/engine"
)

// surveyTimeout is half of Prometheus's default scrape timeout.
const surveyTimeout = 5 * time.Second

// survey is the metrics that are read when they are scraped.
type survey struct {
	engine *engine.Engine
	runs   *runs
}

// Describe leaves the metrics unchecked, since which there are depends on the database answering.
func (*survey) Describe(chan<- *prometheus.Desc) {}

func (s *survey) Collect(out chan<- prometheus.Metric) {
	ctx, cancel := context.WithTimeout(context.Background(), surveyTimeout)
	defer cancel()
	g := gauges(out)
	g.set("belfry_build_info", "The node's version.", 1, "version", s.engine.Version)
	ready := 1.0
	if err := errors.Join(s.engine.Ready(ctx), s.installation(ctx, g)); err != nil {
		ready = 0
	}
	g.set("belfry_ready", "1 if the node can use both MySQL and RabbitMQ.", ready)
	g.set("belfry_clock_skew_seconds", "The node's clock less the database's.", s.engine.Store.Skew().Seconds())
	for _, total := range s.runs.totals() {
		out <- total
	}
}

// installation is what every node reads alike from the database.
func (s *survey) installation(ctx context.Context, g gauges) error {
	tx, heard := s.engine.Store.Read(ctx), s.engine.Heard()
	jobs, err := tx.AllJobs()
	if err != nil {
		return err
	}
	s.runs.name(jobs)
	due, dueErr := tx.NextDue()
	now := tx.Now()
	nodes, nodesErr := tx.Nodes()
	census, err := tx.Census(cmp.Or(heard, now))
	if err := errors.Join(dueErr, nodesErr, err); err != nil {
		return err
	}
	g.set("belfry_trigger_lag_seconds", "How long the most overdue trigger has been due.", age(due, now))
	g.set("belfry_results_lag_seconds", "How far the recording of workers' reports is behind.", age(heard, now))
	g.set("belfry_nodes", "Live nodes.", float64(len(nodes)))
	g.set("belfry_workers", "Live workers that send heartbeats.", float64(census.Workers))
	g.set("belfry_dead_letters", "Failed runs that nobody has replayed or discarded.", float64(census.DeadLetters))
	g.set("belfry_parked_triggers", "Triggers that cannot fire until they are edited.", float64(census.ParkedTriggers))
	g.set("belfry_unsent_events", "Events that RabbitMQ has yet to confirm.", float64(census.UnsentEvents))
	g.set("belfry_failing_channels", "Channels that did not take their last alert.", float64(census.RefusedAlerts))
	for state, n := range census.Live {
		g.set("belfry_live_runs", "Runs in each live state.", float64(n), "state", string(state))
	}
	return nil
}

// age is zero for no time, or for one still to come.
func age(since, now time.Time) float64 {
	if since.IsZero() {
		return 0
	}
	return max(now.Sub(since).Seconds(), 0)
}

type gauges chan<- prometheus.Metric

// set takes no label, or the name and value of one.
func (g gauges) set(name, help string, value float64, label ...string) {
	names, values := label[:len(label)/2], label[len(label)/2:]
	g <- prometheus.MustNewConstMetric(prometheus.NewDesc(name, help, names, nil), prometheus.GaugeValue, value, values...)
}
