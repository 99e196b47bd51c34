package importer

import (
	"cmp"
	"fmt"
	"maps"
	"path"
	"regexp"
	"strconv"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/belfry/belfry/schemas/definition"
	"github.com/belfry/belfry/trigger-service/internal/workfile"
)

// A crontab's jobs share one queue. Each may fill only so many of the worker's
// places, so that a command that hangs cannot starve the rest.
const (
	placesPerCommand = 10
	mostPlaces       = 2000
	// cronPatience keeps a worker that was away from making up for its missed runs, as cron never does.
	cronPatience = "10m"
)

var assignment = regexp.MustCompile(`^["']?([\pL_][^\s="']*)["']?\s*=\s*(.*)$`)

type crontab struct {
	*builder
	system bool
	// env is what the lines so far have set.
	env map[string]string
}

// Crontab imports a crontab called name. A system crontab has a user before each command.
func Crontab(name string, data []byte, system bool, o Options) (*Result, error) {
	text, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	if err != nil {
		return nil, err
	}
	c := crontab{builder: newBuilder(o), system: system, env: map[string]string{}}
	for i, line := range strings.Split(string(text), "\n") {
		line, place := strings.TrimSpace(line), fmt.Sprint(name, ":", i+1)
		switch setting := assignment.FindStringSubmatch(line); {
		case strings.ContainsAny(line, "\x00\r"):
			c.lose(place, "the line holds a NUL or a lone carriage return; save the file as UTF-8, with LF or CRLF line ends")
		case line == "" || line[0] == '#':
		case !utf8.ValidString(line):
			c.lose(place, "the line is not UTF-8 text; save the file as UTF-8")
		case setting != nil:
			c.set(place, setting[1], unquote(setting[2]))
		default:
			c.add(place, line)
		}
	}
	c.Worker.Queue = o.Source
	c.Worker.Concurrency = new(min(placesPerCommand*max(len(c.Worker.Jobs), 1), mostPlaces))
	return &c.Result, nil
}

func unquote(value string) string {
	if last := len(value) - 1; last > 0 && value[0] == value[last] && strings.ContainsAny(value[:1], `"'`) {
		return value[1:last]
	}
	return value
}

func (c *crontab) set(place, name, value string) {
	c.env[name] = value
	switch {
	case value == "":
	case name == "MAILTO":
		c.note(place, "output is not mailed; it goes to the worker's output and the run's log")
	case name == "CRON_TZ":
		c.note(place, "CRON_TZ is the zone of the entries below; if this cron ignores it, as Debian's does, remove the line and import again")
	}
}

func (c *crontab) add(place, line string) {
	e, err := readEntry(line, c.system)
	if err != nil {
		c.lose(place, "%v", err)
		return
	}
	// The command itself stays out of the definition, since it may hold a password.
	program := programOf(e.command)
	stem := strings.TrimSuffix(path.Base(program), path.Ext(program))
	j := newJob(c.names.unique(slug(c.Source+"."+stem+"-"+hash(e.user+" "+e.command), "")), program)
	j.Queue, j.MaxRunning, j.ExpireAfter = c.Source, placesPerCommand, cronPatience

	t := definition.Trigger{Name: "cron", Misfire: "skip", MisfireAfter: "1m"}
	t.Cron, t.Dialect, t.Timezone = e.cron, "unix", cmp.Or(c.env["CRON_TZ"], c.Zone)
	if minutes, _ := strconv.Atoi(c.env["RANDOM_DELAY"]); minutes > 0 {
		t.Jitter = fmt.Sprint(minutes, "m")
	}
	if !c.addTrigger(place, &j, t) {
		return
	}
	switch detaches, silences := ampersands(e.command); {
	case detaches:
		hold(&j)
		c.lose(place, "the command leaves a process in the background with &, and the worker ends such processes with the run; drop the & or use setsid")
	case silences && !strings.HasSuffix(c.env["SHELL"], "bash"):
		e.command += "\ncode=$?; wait; exit $code"
		c.note(place, "some shells read &> as a background job, which the run now waits for; write >FILE 2>&1, or its failures may go unseen")
	}
	if c.addJob(place, j) {
		c.Worker.Jobs = append(c.Worker.Jobs, c.work(j.Name, e))
	}
}

func (c *crontab) work(name string, e entry) workfile.Job {
	env := maps.Clone(c.env)
	for key, value := range env {
		env[key] = workfile.Literal(value)
	}
	// Cron starts a command in its user's home, as the worker does when it is told the user.
	dir := env["HOME"]
	if dir == "" && e.user == "" {
		dir = "${HOME}"
	}
	return workfile.Job{
		Name: name, Command: []string{cmp.Or(c.env["SHELL"], "/bin/sh"), "-c", e.command},
		Stdin: &e.stdin, User: e.user, Dir: dir, Env: env,
	}
}
