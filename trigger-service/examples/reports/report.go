package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	worker "github.com/belfry/belfry/worker-kit"
)

const job = "reports.send"

// mailer prints what a real product would send by e-mail.
type mailer struct{ out io.Writer }

// sendReport takes the customer from Owner, which Belfry sets. A customer can put anything in a payload.
func (m mailer) sendReport(_ context.Context, task *worker.Task[struct{}]) error {
	if task.Owner == "" {
		return worker.Permanent(errors.New("a report needs an owner"))
	}
	_, err := fmt.Fprintf(m.out, "To %q: your report as of %s\n", task.Owner, task.ScheduledAt.Format(time.RFC1123))
	return err
}
