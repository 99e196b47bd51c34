// Package importer turns the schedules of other schedulers into definitions
// that behave alike. It does no I/O and reads no clock: package tables reads
// the databases.
//
// Every policy is written out, since Belfry's defaults are not the sources'.
// Every job starts paused, so that nothing fires twice during a move. A trigger
// is paused as well if it was not firing, or needs attention before it may.
package importer

import (
	"fmt"
	"time"
	"unicode/utf8"

	"github.com/belfry/belfry/schemas/definition"
	"github.com/belfry/belfry/trigger-service/internal/job"
	"github.com/belfry/belfry/trigger-service/internal/schedule"
	"github.com/belfry/belfry/trigger-service/internal/workfile"
)

// Options are what a source does not say about itself.
type Options struct {
	// Source is the source of the definitions.
	Source string
	// Zone is for the schedules that name none.
	Zone string
	// Now tells which triggers have no slot left.
	Now time.Time
}

// Result is an import.
type Result struct {
	Definitions definition.File
	// Worker is the worker's side of a crontab.
	Worker  workfile.File
	Remarks []Remark
}

// Remark is something about the source that the definitions do not say.
type Remark struct {
	Place, Text string
	// Lost says that something which runs is missing, or runs differently.
	Lost bool
}

func (r Remark) String() string {
	if r.Lost {
		return r.Place + ": not carried over: " + r.Text
	}
	return r.Place + ": note: " + r.Text
}

// Losses counts what was not carried over.
func (r *Result) Losses() (n int) {
	for _, remark := range r.Remarks {
		if remark.Lost {
			n++
		}
	}
	return n
}

// builder gathers a result. It lets through only what apply accepts.
type builder struct {
	Options
	Result
	names   names
	timings job.Timings
}

func newBuilder(o Options) *builder {
	return &builder{Options: o, Result: Result{Definitions: definition.File{Source: o.Source}}, names: names{}, timings: job.Timings{}}
}

func (b *builder) lose(place, format string, args ...any) {
	b.Remarks = append(b.Remarks, Remark{Place: place, Text: fmt.Sprintf(format, args...), Lost: true})
}

func (b *builder) note(place, format string, args ...any) {
	b.Remarks = append(b.Remarks, Remark{Place: place, Text: fmt.Sprintf(format, args...)})
}

// newJob is a job that does what plain cron does: one attempt with no time limit, whatever else is running.
func newJob(name, description string) definition.Job {
	return definition.Job{
		Name: name, Description: description, Paused: new(true),
		Timeout: "none", Retry: &definition.Retry{Attempts: new(1)}, Overlap: "allow", Routing: "any",
	}
}

// addTrigger gives a job a trigger, or says why it cannot.
func (b *builder) addTrigger(place string, j *definition.Job, def definition.Trigger) bool {
	t, problems := job.CompileTrigger(&job.Job{Definition: *j}, def, nil, b.timings)
	if len(problems) > 0 {
		b.lose(place, "%s", problems[0])
		return false
	}
	if _, ahead := t.Schedule.Next(b.Now); !ahead {
		b.lose(place, "the schedule has no fire time left")
		return false
	}
	j.Triggers = append(j.Triggers, def)
	return true
}

// addJob adds a finished job, or says why it cannot.
func (b *builder) addJob(place string, j definition.Job) bool {
	if utf8.RuneCountInString(j.Description) > job.MaxDescription {
		j.Description = string([]rune(j.Description)[:job.MaxDescription])
		b.note(place, "the description was cut to %d characters", job.MaxDescription)
	}
	if _, problems := job.Compile(j); len(problems) > 0 {
		b.lose(place, "the whole job: %s", problems[0])
		return false
	}
	b.Definitions.Jobs = append(b.Definitions.Jobs, j)
	return true
}

// hold keeps a job's triggers from firing when the job is resumed.
func hold(j *definition.Job) {
	for i := range j.Triggers {
		j.Triggers[i].Paused = new(true)
	}
}

func seconds(n int64) string {
	if n > int64(time.Duration(1<<63-1)/time.Second) || n < 0 {
		return fmt.Sprint(n, "s") // Left for the checks to refuse.
	}
	return schedule.FormatDuration(time.Duration(n) * time.Second)
}

func timestamp(t time.Time) string { return t.UTC().Format(time.RFC3339Nano) }
