// Package metrics exports a worker's metrics to Prometheus. A worker that does
// not import it compiles none of the Prometheus client.
package metrics

import (
	"context"
	"encoding/json"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	worker "github.com/belfry/belfry/worker-kit"
	"github.com/belfry/belfry/worker-kit/internal/attempt"
)

// Middleware registers the metrics, and measures the handlers that it wraps:
//
//	w.Use(metrics.Middleware(prometheus.DefaultRegisterer))
//
// Their one open label is the name of a job that the worker handles. It panics
// if called twice with one registry, so let workers share the result.
func Middleware(registry prometheus.Registerer) worker.Middleware {
	// Prometheus keeps the label "job" for the target that it scraped.
	byJob := []string{"job_name"}
	buckets := []float64{.005, .025, .1, .5, 1, 5, 15, 60, 300, 900, 3600}
	register := promauto.With(registry)
	attempts := register.NewCounterVec(prometheus.CounterOpts{
		Name: "belfry_worker_attempts_total", Help: "Calls of a handler, by how they ended: succeeded, error, permanent or snoozed.",
	}, []string{"job_name", "outcome"})
	running := register.NewGaugeVec(prometheus.GaugeOpts{Name: "belfry_worker_running", Help: "Handlers at work."}, byJob)
	duration := register.NewHistogramVec(prometheus.HistogramOpts{
		Name: "belfry_worker_attempt_duration_seconds", Help: "How long a call of a handler took.", Buckets: buckets,
	}, byJob)
	delay := register.NewHistogramVec(prometheus.HistogramOpts{
		Name: "belfry_worker_start_delay_seconds", Help: "From a run's scheduled time until its first attempt started.", Buckets: buckets,
	}, byJob)

	return func(next worker.Handler) worker.Handler {
		return func(ctx context.Context, t *worker.Task[json.RawMessage]) error {
			started, busy := time.Now(), running.WithLabelValues(t.Job)
			if t.Attempt == 1 && !t.ScheduledAt.IsZero() {
				delay.WithLabelValues(t.Job).Observe(max(started.Sub(t.ScheduledAt), 0).Seconds())
			}
			busy.Inc()
			return attempt.Watch(func() error { return next(ctx, t) }, func(out attempt.Outcome) {
				busy.Dec()
				duration.WithLabelValues(t.Job).Observe(time.Since(started).Seconds())
				attempts.WithLabelValues(t.Job, out.Kind.String()).Inc()
			})
		}
	}
}
