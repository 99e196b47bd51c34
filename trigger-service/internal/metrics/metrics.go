// Package metrics is what a node exports to Prometheus. No label grows with the
// number of triggers or owners, and the one that names jobs has a ceiling.
package metrics

import (
	"net/http"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/belfry/belfry/trigger-service/internal/engine"
)

// Handler serves the metrics of an engine that has not started yet.
func Handler(e *engine.Engine) http.Handler {
	runs := newRuns()
	e.OnEnded(runs.count)
	registry := prometheus.NewRegistry()
	registry.MustRegister(
		collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}),
		runs.delay, runs.duration, runs.retries, &survey{engine: e, runs: runs},
	)
	return promhttp.HandlerFor(registry, promhttp.HandlerOpts{MaxRequestsInFlight: 4})
}
