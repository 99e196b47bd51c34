package node_test

import (
	"context"
	"encoding/hex"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"regexp"
	"testing"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/otel/codes"
	sdk "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"
	"go.opentelemetry.io/otel/trace"
	collector "go.opentelemetry.io/proto/otlp/collector/trace/v1"
	"google.golang.org/protobuf/proto"

	"github.com/belfry/belfry/internal/testenv"
	"github.com/belfry/belfry/schemas"
	"github.com/belfry/belfry/schemas/definition"
	"github.com/belfry/belfry/schemas/resource"
	"github.com/belfry/belfry/trigger-service/internal/node"
	"github.com/belfry/belfry/trigger-service/internal/nodetest"
	worker "github.com/belfry/belfry/worker-kit"
	"github.com/belfry/belfry/worker-kit/metrics"
	"github.com/belfry/belfry/worker-kit/tracing"
)

var twoQuickAttempts = &definition.Retry{Attempts: new(2), Backoff: "0s"}

func TestMetricsCountRunsAndHoldAllThatTheRulesAndDashboardUse(t *testing.T) {
	t.Parallel()
	s := nodetest.New(t)
	s.Define(definition.Job{Name: "close", Retry: twoQuickAttempts}, definition.Job{Name: "idle"})
	registry := prometheus.NewRegistry()
	s.Worker(worker.Config{}, func(w *worker.Worker) {
		w.Use(metrics.Middleware(registry))
		worker.Handle(w, "close", func(_ context.Context, task *nodetest.Task) error {
			if task.Owner != "" {
				panic("no ledger")
			}
			return nil
		})
	})
	s.Await(s.Start("close", byHand), schemas.Succeeded)
	s.Await(s.Start("close", resource.Start{Owner: "alice"}), schemas.Failed)
	s.Await(s.Start("idle", byHand), schemas.Queued)

	_, exported := status(t, s, s.Token, "GET", "/metrics", "")
	ofWorker := httptest.NewRecorder()
	promhttp.HandlerFor(registry, promhttp.HandlerOpts{}).ServeHTTP(ofWorker, httptest.NewRequest("GET", "/", nil))
	exported += ofWorker.Body.String()
	for _, line := range []string{
		`belfry_runs_total{job_name="close",state="succeeded"} 1`, `belfry_runs_total{job_name="close",state="failed"} 1`,
		`belfry_runs_total{job_name="idle",state="failed"} 0`, `belfry_live_runs{state="queued"} 1`,
		"belfry_run_retries_total 1", "belfry_run_start_delay_seconds_count 1", "belfry_run_duration_seconds_count 2",
		"belfry_dead_letters 1", "belfry_ready 1",
		`belfry_worker_attempts_total{job_name="close",outcome="error"} 2`, `belfry_worker_attempts_total{job_name="close",outcome="succeeded"} 1`,
		`belfry_worker_running{job_name="close"} 0`,
	} {
		assert.Contains(t, exported, "\n"+line+"\n")
	}
	assert.NotContains(t, exported, "alice")

	name := regexp.MustCompile(`\b(belfry|process)_[a-z_]+`)
	for _, path := range []string{"deploy/monitoring/rules.yml", "deploy/monitoring/dashboard.json", "docs/monitoring.md"} {
		text, err := os.ReadFile("../../../" + path)
		require.NoError(t, err)
		used := name.FindAllString(string(text), -1)
		require.NotEmpty(t, used)
		assert.Subset(t, name.FindAllString(exported, -1), used, path)
	}
}

func TestMetricsTakeAViewerOfEverything(t *testing.T) {
	t.Parallel()
	var link *testenv.Link
	s := nodetest.New(t, func(c *node.Config) {
		link = testenv.Proxy(t, c.AMQP)
		c.AMQP = link.URL
	})
	code, _ := status(t, s, "", "GET", "/metrics", "")
	assert.Equal(t, http.StatusUnauthorized, code)
	for token, want := range map[resource.NewToken]int{
		{Name: "prometheus", Role: "viewer"}: 200, {Name: "team", Role: "admin", Jobs: "billing.*"}: 403, {Name: "alice", Role: "viewer", Owner: "alice"}: 403,
	} {
		made, err := s.CreateToken(t.Context(), token)
		require.NoError(t, err)
		code, _ := status(t, s, made.Secret, "GET", "/metrics", "")
		assert.Equal(t, want, code, token.Name)
	}
	link.Cut()
	s.Until(func(c *assert.CollectT) {
		_, exported := status(t, s, s.Token, "GET", "/metrics", "")
		assert.Contains(c, exported, "\nbelfry_ready 0\n")
		assert.Contains(c, exported, "\ngo_goroutines ")
	})
}

func TestATraceRunsFromTheFireThroughARetryIntoTheHandler(t *testing.T) {
	exports := make(chan *collector.ExportTraceServiceRequest, 10)
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		var export collector.ExportTraceServiceRequest
		assert.NoError(t, proto.Unmarshal(body, &export))
		exports <- &export
	}))
	t.Cleanup(server.Close)
	t.Setenv("OTEL_EXPORTER_OTLP_ENDPOINT", server.URL)
	t.Setenv("OTEL_SERVICE_NAME", "scheduler")
	s := nodetest.New(t)
	s.Define(definition.Job{Name: "close", Retry: twoQuickAttempts})
	recorder, inHandler := tracetest.NewSpanRecorder(), make(chan trace.SpanContext, 2)
	s.Worker(worker.Config{}, func(w *worker.Worker) {
		w.Use(tracing.Middleware(sdk.NewTracerProvider(sdk.WithSpanProcessor(recorder))))
		worker.Handle(w, "close", func(ctx context.Context, task *nodetest.Task) error {
			if inHandler <- trace.SpanContextFromContext(ctx); task.Attempt == 1 {
				return assert.AnError
			}
			return nil
		})
	})
	run := s.Start("close", byHand)
	s.Await(run, schemas.Succeeded)
	s.Stop()

	exported := nodetest.Receive(t, exports).ResourceSpans[0]
	assert.Contains(t, exported.Resource.String(), "scheduler")
	fire := exported.ScopeSpans[0].Spans[0]
	assert.Equal(t, "fire close", fire.Name)
	assert.Contains(t, fire.String(), run)
	attempts := recorder.Ended()
	require.Len(t, attempts, 2)
	for i, want := range []codes.Code{codes.Error, codes.Unset} {
		assert.Equal(t, hex.EncodeToString(fire.TraceId), attempts[i].SpanContext().TraceID().String())
		assert.Equal(t, hex.EncodeToString(fire.SpanId), attempts[i].Parent().SpanID().String())
		assert.Equal(t, attempts[i].SpanContext(), <-inHandler)
		assert.Equal(t, want, attempts[i].Status().Code)
	}
}
