package worker_test

import (
	"context"
	"fmt"
	"log/slog"
	"slices"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/belfry/belfry/internal/broker"
	"github.com/belfry/belfry/internal/testenv"
	"github.com/belfry/belfry/internal/wire"
	worker "github.com/belfry/belfry/worker-kit"
)

// BenchmarkBacklog drains a full queue with a handler that does nothing. Every report is confirmed.
func BenchmarkBacklog(b *testing.B) {
	for _, concurrency := range []int{1, 32, 2000} {
		b.Run(fmt.Sprint("concurrency=", concurrency), func(b *testing.B) {
			url := testenv.New(b).AMQP
			rabbit, err := broker.New(url)
			require.NoError(b, err)
			conn, err := rabbit.Dial(b.Context(), broker.Role{})
			require.NoError(b, err)
			defer conn.Close()
			require.NoError(b, conn.DeclareShared())
			require.NoError(b, conn.DeclareRoute(broker.Route{Job: job, Queue: job}))
			backlog := make([]broker.Message, b.N)
			for i := range backlog {
				t := task(fmt.Sprintf("%036d", i))
				t.TimeoutMS, t.Payload = 3_600_000, []byte(`{"Ledger":"main"}`)
				body, _ := wire.Marshal(t)
				backlog[i] = taskMessage(job, job, t.RunID, body)
			}
			require.Equal(b, []error{nil}, slices.Compact(conn.Publish(b.Context(), backlog...)))

			w, err := worker.New(worker.Config{URL: url, Logger: slog.New(slog.DiscardHandler)})
			require.NoError(b, err)
			ctx, stop := context.WithCancel(b.Context())
			defer stop()
			var handled atomic.Int64
			worker.Handle(w, job, func(context.Context, *worker.Task[struct{ Ledger string }]) error {
				if handled.Add(1) == int64(b.N) {
					stop()
				}
				return nil
			}, worker.Concurrency(concurrency))
			b.ReportAllocs()
			before := cpuTime(b)
			b.ResetTimer()
			require.NoError(b, w.Run(ctx))
			b.StopTimer()
			b.ReportMetric(float64(b.N)/b.Elapsed().Seconds(), "tasks/s")
			b.ReportMetric(float64(cpuTime(b)-before)/float64(b.N), "cpu-ns/op")
		})
	}
}

func cpuTime(b *testing.B) (nanoseconds int64) {
	var usage syscall.Rusage
	require.NoError(b, syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
	return usage.Utime.Nano() + usage.Stime.Nano()
}
