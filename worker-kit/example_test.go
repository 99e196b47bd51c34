package worker_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/belfry/belfry/schemas"
	worker "github.com/belfry/belfry/worker-kit"
)

func Example() {
	type CloseArgs struct {
		Ledger string `json:"ledger"`
	}
	w, err := worker.New(worker.Config{URL: os.Getenv("BELFRY_AMQP")})
	if err != nil {
		log.Fatal(err)
	}
	worker.Handle(w, "billing.close-books", func(_ context.Context, t *worker.Task[CloseArgs]) error {
		log.Printf("closing %s up to %s", t.Args.Ledger, t.ScheduledAt)
		return nil
	}, worker.Concurrency(4))

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	if err := w.Run(ctx); err != nil {
		log.Print(err)
	}
}

func ExampleMiddleware() {
	announce := func(next worker.Handler) worker.Handler {
		return func(ctx context.Context, t *worker.Task[json.RawMessage]) error {
			fmt.Println("starting", t.Job)
			return next(ctx, t)
		}
	}
	greet := worker.Typed(func(_ context.Context, t *worker.Task[string]) error {
		return t.SetOutput("hello, " + t.Args)
	})

	// In a service, w.Use(announce) wraps every handler.
	output, err := greet.With(announce).Serve(context.Background(), &schemas.Task{Job: "greet", Payload: []byte(`"world"`)})
	fmt.Println(string(output), err)
	// Output:
	// starting greet
	// "hello, world" <nil>
}

func ExampleSnooze() {
	errClosed, errBusy := errors.New("the account is closed"), errors.New("too many requests")
	outcome := func(err error) error {
		switch {
		case errors.Is(err, errClosed):
			return worker.Permanent(err) // Dead-lettered now.
		case errors.Is(err, errBusy):
			return worker.Snooze(time.Minute) // Back in a minute, as the same attempt.
		}
		return err // Done if nil, and otherwise retried.
	}
	fmt.Println(outcome(errBusy))
	// Output: snoozed for 1m0s
}
