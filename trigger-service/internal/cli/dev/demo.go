package dev

import (
	"context"
	_ "embed"
	"errors"
	"log/slog"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/belfry/belfry/internal/pause"
	"github.com/belfry/belfry/schemas"
	"github.com/belfry/belfry/schemas/definition"
	"github.com/belfry/belfry/schemas/resource"
	"github.com/belfry/belfry/trigger-service/client"
	"github.com/belfry/belfry/trigger-service/internal/cli/output"
	"github.com/belfry/belfry/trigger-service/internal/deffile"
	worker "github.com/belfry/belfry/worker-kit"
)

//go:embed demo.yaml
var demoFile string

// demo defines a few jobs, works on them, and prints their runs until ctx ends.
func demo(ctx context.Context, env Env, p *output.Printer) error {
	api, err := client.New(env.Server, env.Token)
	if err != nil {
		return err
	}
	w, err := demoWorker(env.AMQP)
	if err != nil {
		return err
	}
	file, err := deffile.Read[definition.File]("demo.yaml", strings.NewReader(demoFile))
	if err != nil {
		return err
	}
	started := time.Now()
	if _, err := api.Apply(ctx, resource.Apply{Documents: file.Documents, Adopt: true}); err != nil {
		return err
	}
	jobs := file.Documents[0].Jobs
	defer pauseJobs(api, jobs)
	// Nobody should have to wait for a slot to see what each job does.
	for _, job := range jobs {
		if _, err := api.StartRun(ctx, job.Name, resource.Start{}); err != nil {
			return err
		}
	}
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { return w.Run(ctx) })
	follow(ctx, api, started, p)
	return group.Wait()
}

// pauseJobs keeps the jobs from piling up runs in a later start that has no demo worker.
func pauseJobs(api *client.Client, jobs []definition.Job) {
	ctx, cancel := context.WithTimeout(context.Background(), 3*time.Second)
	defer cancel()
	for _, job := range jobs {
		_, _ = api.PauseJob(ctx, job.Name, resource.Pause{Reason: "the demo is not running"}) // MySQL may be what died.
	}
}

func demoWorker(url string) (*worker.Worker, error) {
	w, err := worker.New(worker.Config{URL: url, Logger: slog.New(slog.DiscardHandler)})
	if err != nil {
		return nil, err
	}
	worker.Handle(w, "demo.greet", func(_ context.Context, t *worker.Task[struct{ Name string }]) error {
		return t.SetOutput("Hello, " + t.Args.Name)
	})
	worker.Handle(w, "demo.flaky", func(_ context.Context, t *worker.Task[any]) error {
		if t.Attempt == 1 {
			return errors.New("the supplier's API timed out")
		}
		return nil
	})
	worker.Handle(w, "demo.broken", func(context.Context, *worker.Task[any]) error {
		return errors.New("the report's template is missing")
	})
	return w, nil
}

// follow prints each run when it is put off for a retry, and when it ends.
func follow(ctx context.Context, api *client.Client, since time.Time, p *output.Printer) {
	shown := map[string]string{}
	for pause.For(ctx, 250*time.Millisecond) {
		page, err := api.Runs(ctx, resource.RunQuery{Since: since.UTC().Truncate(time.Second).Format(time.RFC3339)})
		if err != nil {
			continue // The node logs what is wrong, and a dead server ends ctx.
		}
		latest := map[string]string{}
		for _, run := range slices.Backward(page.Items) {
			if latest[run.ID] = news(run); latest[run.ID] != "" && latest[run.ID] != shown[run.ID] {
				p.Linef("%s  %-12s %s", time.Now().Format(time.TimeOnly), run.Job, latest[run.ID])
			}
		}
		shown = latest
	}
}

func news(run resource.Run) string {
	switch attempts := output.Count(run.Attempt, "attempt"); {
	case run.State == schemas.Retrying:
		return "retrying: " + run.Reason
	case run.State == schemas.Failed:
		return "failed after " + attempts + " and is now a dead letter: " + run.Reason
	case run.State == schemas.Succeeded && run.Attempt > 1:
		return "succeeded after " + attempts
	case run.State.Final():
		return output.Because(string(run.State), run.Reason)
	}
	return ""
}
