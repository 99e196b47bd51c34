// Cmd runs package worker with the settings in its one argument.
package main

import (
	"context"
	"encoding/json"
	"log"
	"os"
	"os/signal"
	"syscall"

	"github.com/belfry/belfry/internal/faults/worker"
)

func main() {
	if err := run(); err != nil {
		log.Fatal(err)
	}
}

func run() error {
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM)
	defer stop()
	var settings worker.Settings
	if err := json.Unmarshal([]byte(os.Args[len(os.Args)-1]), &settings); err != nil {
		return err
	}
	return worker.Run(ctx, settings)
}
