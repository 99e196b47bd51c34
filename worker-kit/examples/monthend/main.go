// Monthend closes a month's books in shards, then reports on them and announces
// the result. Its jobs are defined in jobs.yaml. Start several to share the shards.
//
//	belfry apply -f worker-kit/examples/monthend/jobs.yaml
//	BELFRY_AMQP=amqp://… go run ./worker-kit/examples/monthend
//	belfry job run books.close
//	belfry run show RUN_ID
package main

import (
	"context"
	"log"
	"os"
	"os/signal"
	"syscall"

	worker "github.com/belfry/belfry/worker-kit"
)

func main() {
	if err := run(); err != nil {
		log.Fatal(err)
	}
}

func run() error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	w, err := worker.New(worker.Config{URL: os.Getenv("BELFRY_AMQP")})
	if err != nil {
		return err
	}
	worker.Handle(w, "books.close", closeShard, worker.Concurrency(2))
	worker.Handle(w, "books.report", report)
	worker.Handle(w, "books.announce", announce)
	return w.Run(ctx)
}
