package node

import (
	"context"

	"github.com/belfry/belfry/trigger-service/internal/engine"
	"github.com/belfry/belfry/trigger-service/internal/tracing"
)

// startTracing never keeps a node from running: OTEL_ variables are often set for a whole cluster.
func startTracing(ctx context.Context, e *engine.Engine) (stop func()) {
	tracer, err := tracing.FromEnvironment(ctx, e.Version)
	if err != nil {
		e.Log.Warn("tracing is off", "error", err)
	}
	if tracer == nil {
		return func() {}
	}
	e.Trace = tracer.Fire
	return func() {
		if err := tracer.Close(); err != nil {
			e.Log.Warn("the last spans were not exported", "error", err)
		}
	}
}
