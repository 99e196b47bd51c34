// Package tracing starts a trace when a run fires, and hands it on in the task.
package tracing

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"os"
	"strings"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracehttp"
	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/sdk/resource"
	sdk "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/trace"

	"github.com/belfry/belfry/schemas"
	"github.com/belfry/belfry/trigger-service/internal/job"
)

// Tracer exports a span for each task that a node publishes.
type Tracer struct {
	provider *sdk.TracerProvider
	tracer   trace.Tracer
}

// FromEnvironment follows the standard OTEL_ variables. It is nil unless they ask for traces.
func FromEnvironment(ctx context.Context, version string) (*Tracer, error) {
	setting := func(name string) string {
		return cmp.Or(os.Getenv("OTEL_EXPORTER_OTLP_TRACES_"+name), os.Getenv("OTEL_EXPORTER_OTLP_"+name))
	}
	switch kind, protocol := os.Getenv("OTEL_TRACES_EXPORTER"), setting("PROTOCOL"); {
	case strings.EqualFold(os.Getenv("OTEL_SDK_DISABLED"), "true") || kind == "none" || kind == "" && setting("ENDPOINT") == "":
		return nil, nil
	case kind != "" && kind != "otlp":
		return nil, fmt.Errorf("OTEL_TRACES_EXPORTER is %.40q; use otlp or none", kind)
	case protocol != "" && protocol != "http/protobuf":
		return nil, fmt.Errorf("OTEL_EXPORTER_OTLP_PROTOCOL is %.40q; use http/protobuf, which collectors take on port 4318", protocol)
	}
	self, err := resource.New(ctx,
		resource.WithAttributes(attribute.String("service.name", "belfry"), attribute.String("service.version", version)),
		resource.WithHost(), resource.WithTelemetrySDK(), resource.WithFromEnv())
	if err != nil {
		return nil, err
	}
	exporter, err := otlptracehttp.New(ctx)
	if err != nil {
		return nil, err
	}
	provider := sdk.NewTracerProvider(sdk.WithBatcher(exporter), sdk.WithResource(self), sdk.WithIDGenerator(runIDs{}))
	return &Tracer{provider: provider, tracer: provider.Tracer("github.com/belfry/belfry/trigger-service")}, nil
}

// Fire starts the span of a task and writes it into the task. The span ends with the broker's answer.
func (t *Tracer) Fire(r *job.Run, task *schemas.Task) (answered func(error)) {
	options := []trace.SpanStartOption{trace.WithSpanKind(trace.SpanKindProducer), trace.WithAttributes(
		attribute.String("messaging.system", "rabbitmq"), attribute.String("messaging.destination.name", schemas.JobExchange(task.Job)),
		attribute.String("belfry.job", task.Job), attribute.String("belfry.run_id", task.RunID), attribute.Int("belfry.part", task.Part),
		attribute.String("belfry.trigger", task.Trigger), attribute.String("belfry.cause", string(r.Cause)),
		attribute.String("belfry.scheduled_at", task.ScheduledAt.Format(time.RFC3339Nano)),
	)}
	ctx, span := t.tracer.Start(context.WithValue(context.Background(), runIDs{}, task.RunID), "fire "+task.Job, options...)
	carrier := propagation.MapCarrier{}
	propagation.TraceContext{}.Inject(ctx, carrier)
	task.TraceParent = carrier.Get("traceparent")
	return func(err error) {
		if err != nil {
			span.SetStatus(codes.Error, err.Error())
		}
		span.End()
	}
}

// Close sends the last spans, or gives up on them soon.
func (t *Tracer) Close() error {
	ctx, cancel := context.WithTimeout(context.Background(), 2*time.Second)
	defer cancel()
	return t.provider.Shutdown(ctx)
}

// runIDs derives a trace's id from its run's. So every dispatch and part of a run,
// from any node, joins one trace and is sampled alike, with nothing stored.
type runIDs struct{}

func (ids runIDs) NewIDs(ctx context.Context) (trace.TraceID, trace.SpanID) {
	runID, _ := ctx.Value(ids).(string)
	sum := sha256.Sum256([]byte(runID))
	return trace.TraceID(sum[:16]), ids.NewSpanID(ctx, trace.TraceID{})
}

func (runIDs) NewSpanID(context.Context, trace.TraceID) (id trace.SpanID) {
	rand.Read(id[:])
	return id
}
