// Package workfile is the shape of the file that "belfry work -f" serves, and
// the checks on it that need nothing but its text and the environment.
package workfile

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/belfry/belfry/schemas"
	"github.com/belfry/belfry/schemas/definition"
)

// MaxConcurrency is the most tasks of one queue that a worker runs at once.
const MaxConcurrency = 10_000

// File is one document of a worker file. Its queue and concurrency are the defaults of its jobs.
type File struct {
	Queue       string `json:"queue,omitempty"`
	Concurrency *int   `json:"concurrency,omitempty"`
	Jobs        []Job  `json:"jobs,omitempty"`
}

// Job says what to do for each task of a job: run a command, or make an HTTP call.
type Job struct {
	Name        string `json:"name,omitempty"`
	Queue       string `json:"queue,omitempty"`
	Concurrency *int   `json:"concurrency,omitempty"`

	Command []string          `json:"command,omitempty"`
	Stdin   *string           `json:"stdin,omitempty"`
	User    string            `json:"user,omitempty"`
	Dir     string            `json:"dir,omitempty"`
	Env     map[string]string `json:"env,omitempty"`

	HTTP *HTTP `json:"http,omitempty"`
}

// HTTP is a request to make.
type HTTP struct {
	URL     string            `json:"url,omitempty"`
	Method  string            `json:"method,omitempty"`
	Headers map[string]string `json:"headers,omitempty"`
}

// Entry is a job with its defaults and variables filled in.
type Entry struct {
	Job
	// Path is where the job is, for deffile to locate.
	Path string
	// Secrets are the values that came from the environment.
	Secrets []string
}

// Resolve checks the documents of a file, and lists their jobs.
func Resolve(documents []File, getenv func(string) string) (entries []Entry, problems definition.Problems) {
	named, limited := map[string]string{}, map[string]Entry{}
	for d, document := range documents {
		top := fmt.Sprintf("documents[%d]", d)
		problems.Nest(top, CheckQueue(document.Queue, document.Concurrency))
		for j, job := range document.Jobs {
			e := Entry{Job: job, Path: fmt.Sprintf("%s.jobs[%d]", top, j)}
			problems.Nest(e.Path, job.check())
			problems.Nest(e.Path, e.expand(getenv))
			e.Queue, e.Concurrency = cmp.Or(job.Queue, document.Queue, job.Name), cmp.Or(job.Concurrency, document.Concurrency)

			if first, repeated := named[e.Name]; repeated && e.Name != "" {
				problems.Addf(e.Path+".name", "the job %q is also at %s", e.Name, first)
			}
			named[e.Name] = e.Path
			switch first, known := limited[e.Queue]; {
			case e.Concurrency == nil:
			case !known:
				limited[e.Queue] = e
			case *first.Concurrency != *e.Concurrency:
				problems.Addf(e.Path+".concurrency", "jobs on the queue %q share one concurrency; it is %d here and %d at %s",
					e.Queue, *e.Concurrency, *first.Concurrency, first.Path)
			}
			entries = append(entries, e)
		}
	}
	if len(entries) == 0 {
		problems.Addf("", "the file lists no jobs")
	}
	return entries, problems
}

// CheckQueue checks a queue and its concurrency, either of which may be unset.
func CheckQueue(queue string, concurrency *int) (problems definition.Problems) {
	if err := schemas.CheckName(queue); err != nil && queue != "" {
		problems.Addf("queue", "%v", err)
	}
	if concurrency != nil && (*concurrency < 1 || *concurrency > MaxConcurrency) {
		problems.Addf("concurrency", "%d is out of range: use 1 to %d", *concurrency, MaxConcurrency)
	}
	return problems
}

func (j Job) check() definition.Problems {
	problems := CheckQueue(j.Queue, j.Concurrency)
	if err := schemas.CheckName(j.Name); err != nil {
		problems.Addf("name", "%v", err)
	}
	switch {
	case j.HTTP == nil && len(j.Command) == 0:
		problems.Addf("", "needs a command or http")
	case j.HTTP != nil && (j.Command != nil || j.Stdin != nil || j.User != "" || j.Dir != "" || j.Env != nil):
		problems.Addf("http", "cannot be combined with command, stdin, user, dir or env")
	}
	for name := range j.Env {
		if name == "" || strings.ContainsAny(name, "=\x00") {
			problems.Addf("env", "%.40q is not the name of a variable", name)
		}
	}
	return problems
}
