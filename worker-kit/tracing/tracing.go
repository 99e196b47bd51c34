// Package tracing continues a run's OpenTelemetry trace in its handler. A worker
// that does not import it compiles none of OpenTelemetry.
package tracing

import (
	"context"
	"encoding/json"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/trace"

	worker "github.com/belfry/belfry/worker-kit"
	"github.com/belfry/belfry/worker-kit/internal/attempt"
)

// Middleware gives each attempt a span, which the handler finds in its context:
//
//	w.Use(tracing.Middleware(otel.GetTracerProvider()))
//
// The span is a child of the node's, or starts a trace if the nodes do not trace.
func Middleware(provider trace.TracerProvider) worker.Middleware {
	tracer := provider.Tracer("github.com/belfry/belfry/worker-kit")
	return func(next worker.Handler) worker.Handler {
		return func(ctx context.Context, t *worker.Task[json.RawMessage]) error {
			// A span around Worker.Run must not become the parent of every task.
			ctx = trace.ContextWithSpanContext(ctx, trace.SpanContext{})
			ctx = propagation.TraceContext{}.Extract(ctx, propagation.MapCarrier{"traceparent": t.TraceParent})
			ctx, span := tracer.Start(ctx, "process "+t.Job, trace.WithSpanKind(trace.SpanKindConsumer), trace.WithAttributes(
				attribute.String("messaging.system", "rabbitmq"), attribute.String("belfry.job", t.Job),
				attribute.String("belfry.run_id", t.RunID), attribute.Int("belfry.part", t.Part), attribute.Int("belfry.attempt", t.Attempt),
			))
			return attempt.Watch(func() error { return next(ctx, t) }, func(out attempt.Outcome) {
				span.SetAttributes(attribute.Stringer("belfry.outcome", out.Kind))
				if out.Text != "" {
					span.SetStatus(codes.Error, out.Text)
				}
				span.End()
			})
		}
	}
}
