package tracing_test

import (
	"crypto/sha256"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/belfry/belfry/schemas"
	"github.com/belfry/belfry/trigger-service/internal/job"
	"github.com/belfry/belfry/trigger-service/internal/tracing"
)

func collector(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	t.Cleanup(server.Close)
	t.Setenv("OTEL_EXPORTER_OTLP_ENDPOINT", server.URL)
}

func TestWhatTurnsTracingOff(t *testing.T) {
	for setting, complaint := range map[string]string{
		"OTEL_EXPORTER_OTLP_ENDPOINT=": "", "OTEL_SDK_DISABLED=TRUE": "", "OTEL_TRACES_EXPORTER=none": "",
		"OTEL_TRACES_EXPORTER=zipkin": "use otlp or none", "OTEL_EXPORTER_OTLP_PROTOCOL=grpc": "use http/protobuf",
	} {
		t.Run(setting, func(t *testing.T) {
			collector(t)
			name, value, _ := strings.Cut(setting, "=")
			t.Setenv(name, value)
			tracer, err := tracing.FromEnvironment(t.Context(), "test")
			assert.Nil(t, tracer)
			if complaint == "" {
				assert.NoError(t, err)
			} else {
				assert.ErrorContains(t, err, complaint)
			}
		})
	}
}

func TestARunHasOneTraceAndWorkersLearnWhetherItIsSampled(t *testing.T) {
	for sampler, flags := range map[string]string{"always_on": "01", "always_off": "00"} {
		collector(t)
		t.Setenv("OTEL_TRACES_SAMPLER", sampler)
		tracer, err := tracing.FromEnvironment(t.Context(), "test")
		require.NoError(t, err)
		task := schemas.Task{Copy: schemas.Copy{RunID: "r1", Part: 2}}
		tracer.Fire(&job.Run{}, &task)(nil)
		assert.Regexp(t, fmt.Sprintf("^00-%.16x-[0-9a-f]{16}-%s$", sha256.Sum256([]byte("r1")), flags), task.TraceParent)
		assert.NoError(t, tracer.Close())
	}
}
