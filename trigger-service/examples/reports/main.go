// Reports is a small product whose customers choose when they get a report. It
// is the web site and the worker in one process. docs/end-users.md shows how to run it.
package main

import (
	"context"
	"errors"
	"flag"
	"log"
	"net/http"
	"os"
	"os/signal"
	"syscall"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/belfry/belfry/trigger-service/client"
	worker "github.com/belfry/belfry/worker-kit"
)

func main() {
	listen := flag.String("listen", "127.0.0.1:8480", "where to serve the site")
	flag.Parse()
	if err := run(*listen); err != nil {
		log.Fatal(err)
	}
}

func run(listen string) error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	node := os.Getenv("BELFRY_SERVER")
	belfry, err := client.New(node, os.Getenv("BELFRY_TOKEN"))
	if err != nil {
		return err
	}
	w, err := worker.New(worker.Config{URL: os.Getenv("BELFRY_AMQP")})
	if err != nil {
		return err
	}
	worker.Handle(w, job, mailer{os.Stdout}.sendReport)
	server := &http.Server{Addr: listen, Handler: site{belfry, node}.routes(), ReadHeaderTimeout: 10 * time.Second}

	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error {
		defer server.Close()
		return w.Run(ctx)
	})
	group.Go(func() error {
		log.Printf("open http://%s", listen)
		if err := server.ListenAndServe(); !errors.Is(err, http.ErrServerClosed) {
			return err
		}
		return nil
	})
	return group.Wait()
}
