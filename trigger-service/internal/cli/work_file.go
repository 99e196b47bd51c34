package cli

import (
	"context"
	"encoding/json"
	"errors"
	"os/exec"
	"strings"

	"github.com/belfry/belfry/schemas/definition"
	"github.com/belfry/belfry/trigger-service/internal/deffile"
	"github.com/belfry/belfry/trigger-service/internal/workfile"
	worker "github.com/belfry/belfry/worker-kit"
	"github.com/belfry/belfry/worker-kit/command"
	"github.com/belfry/belfry/worker-kit/httpcall"
)

// readWorkFile makes a handler for each job of a worker file.
func (a *app) readWorkFile(ctx context.Context, path string) (jobs []servedJob, _ error) {
	file, err := readInput(ctx, a.Stdin, path, deffile.Read[workfile.File])
	if err != nil {
		return nil, err
	}
	entries, problems := workfile.Resolve(file.Documents, a.Getenv)
	if len(problems) > 0 {
		return nil, file.Locate(problems)
	}
	for _, e := range entries {
		handler, wrong := a.handlerOf(e)
		problems.Nest(e.Path, wrong)
		options := []worker.Option{worker.Queue(e.Queue)}
		if e.Concurrency != nil {
			options = append(options, worker.Concurrency(*e.Concurrency))
		}
		jobs = append(jobs, servedJob{e.Name, handler, options})
	}
	if len(problems) > 0 {
		return nil, file.Locate(problems)
	}
	return jobs, nil
}

func (a *app) handlerOf(e workfile.Entry) (_ worker.Handler, problems definition.Problems) {
	if call := e.HTTP; call != nil {
		handler, err := httpcall.New(httpcall.Config{URL: call.URL, Method: call.Method, Headers: call.Headers, Secrets: e.Secrets})
		if err != nil {
			problems.Addf("http", "%v", err)
		}
		return handler, problems
	}
	run, err := command.New(command.Config{Args: e.Command, Dir: e.Dir, Env: e.Env, User: e.User, Stdout: a.Stdout, Stderr: a.Stderr})
	switch _, noProgram := errors.AsType[*exec.Error](err); {
	case noProgram && strings.Contains(e.Command[0], " "):
		problems.Addf("command", `there is no such program; list the program and each argument apart, or write [sh, -c, "the whole line"]`)
	case noProgram:
		problems.Addf("command", "%v", err)
	case err != nil:
		problems.Addf("", "%v", err)
	}
	return func(ctx context.Context, task *worker.Task[json.RawMessage]) error {
		if e.Stdin != nil {
			task.Args = []byte(*e.Stdin)
		}
		return run(ctx, task)
	}, problems
}
