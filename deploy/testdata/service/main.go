// Service is built as a module of its own, against a released worker kit.
package main

import (
	"context"
	"log"
	"os"

	worker "github.com/belfry/belfry/worker-kit"
)

func main() {
	w, err := worker.New(worker.Config{URL: os.Getenv("BELFRY_AMQP")})
	if err != nil {
		log.Fatal(err)
	}
	worker.Handle(w, "greet", func(_ context.Context, t *worker.Task[struct{}]) error {
		return t.SetOutput("hello from " + t.Job)
	})
	log.Fatal(w.Run(context.Background()))
}
