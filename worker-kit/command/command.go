//go:build unix

// Package command is a handler that runs a program for each task.
//
// The program gets the payload on its standard input and the task's facts in its
// environment, and what it prints goes to the run's log. Exit code 0 succeeds,
// [ExitPermanent] dead-letters the task at once, and any other is retried.
package command

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	worker "github.com/belfry/belfry/worker-kit"
	"github.com/belfry/belfry/worker-kit/internal/attempt"
	"github.com/belfry/belfry/worker-kit/internal/journal"
)

// ExitPermanent says that another attempt would not help. It is EX_DATAERR in sysexits.h.
const ExitPermanent = 65

// secrets are Belfry's own, and no business of a job's.
var secrets = []string{"BELFRY_AMQP", "BELFRY_DB", "BELFRY_TOKEN"}

// Config says what to run.
type Config struct {
	// Args is the program and its arguments. No shell reads them, and no task can change them.
	Args []string
	// Dir is the folder to run in. The default is the worker's, or the home of User.
	Dir string
	// Env adds variables to the program's environment.
	Env map[string]string
	// User runs the program as that user, which takes root unless it is the worker's
	// own. Of the worker's environment it then gets only PATH.
	User string
	// Stdout and Stderr receive the program's output, one write at a time however
	// many tasks are running. Nil discards it.
	Stdout, Stderr io.Writer
}

// New makes a handler to give to [worker.Handle]. It fails if there is no such program.
func New(config Config) (worker.Handler, error) {
	if len(config.Args) == 0 {
		return nil, errors.New("a command is required")
	}
	setting, err := newSetting(config)
	if err != nil {
		return nil, err
	}
	var turns sync.Mutex
	stdout, stderr := shared{&turns, config.Stdout}, shared{&turns, config.Stderr}
	return func(ctx context.Context, task *worker.Task[json.RawMessage]) error {
		inputs, err := writeInputs(task.Inputs)
		if err != nil {
			return fmt.Errorf("writing the parents' outputs to a file: %w", err)
		} else if inputs != "" {
			defer os.Remove(inputs) //nolint:errcheck // The command may have moved it.
			if err := setting.share(inputs); err != nil {
				return err
			}
		}
		var last tail
		cmd := setting.command()
		cmd.Env = environment(cmd.Env, &task.Meta, inputs)
		cmd.Stdin, cmd.Stdout, cmd.Stderr = bytes.NewReader(task.Args), stdout, io.MultiWriter(&last, stderr)
		if call := attempt.CallOf(ctx); call != nil {
			outLog, errLog := &journal.Stream{Journal: &call.Journal, Level: "STDOUT"}, &journal.Stream{Journal: &call.Journal, Level: "STDERR"}
			defer outLog.Flush()
			defer errLog.Flush()
			cmd.Stdout, cmd.Stderr = io.MultiWriter(outLog, cmd.Stdout), io.MultiWriter(errLog, cmd.Stderr)
		}
		return explain(runGroup(ctx, cmd), last.String())
	}, nil
}

// writeInputs names a private file that holds the inputs, if there are any. They
// may be larger than the environment allows.
func writeInputs(inputs map[string]json.RawMessage) (string, error) {
	if len(inputs) == 0 {
		return "", nil
	}
	file, err := os.CreateTemp("", "belfry-inputs-*.json")
	if err != nil {
		return "", err
	}
	encoder := json.NewEncoder(file)
	encoder.SetEscapeHTML(false)
	if err := errors.Join(encoder.Encode(inputs), file.Close()); err != nil {
		return "", errors.Join(err, os.Remove(file.Name()))
	}
	return file.Name(), nil
}

func withoutSecrets(inherited []string) []string {
	return slices.DeleteFunc(inherited, func(entry string) bool {
		name, _, _ := strings.Cut(entry, "=")
		return slices.Contains(secrets, name)
	})
}

func environment(env []string, task *worker.Meta, inputs string) []string {
	return append(env,
		"BELFRY_RUN_ID="+task.RunID,
		"BELFRY_JOB="+task.Job,
		"BELFRY_TRIGGER="+task.Trigger,
		"BELFRY_OWNER="+task.Owner,
		"BELFRY_SCHEDULED_AT="+task.ScheduledAt.UTC().Format(time.RFC3339Nano),
		"BELFRY_ATTEMPT="+strconv.Itoa(task.Attempt),
		"BELFRY_SHARD="+strconv.Itoa(task.Shard),
		"BELFRY_SHARDS="+strconv.Itoa(task.Shards),
		"BELFRY_INPUTS="+inputs,
	)
}

func explain(err error, stderr string) error {
	if err == nil {
		return nil
	}
	if stderr != "" {
		err = fmt.Errorf("%w: %s", err, stderr)
	}
	if exit, ok := errors.AsType[*exec.ExitError](err); ok && exit.ExitCode() == ExitPermanent {
		return worker.Permanent(err)
	}
	return err
}
