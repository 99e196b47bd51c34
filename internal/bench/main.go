// Bench measures Belfry on private servers, beside Quartz, River and RabbitMQ
// alone. The machines it runs on differ, so the ratios are what counts.
// docs/performance.md gives the method of each section.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/belfry/belfry/internal/launcher"
	"github.com/belfry/belfry/internal/rig"
	"github.com/belfry/belfry/internal/testenv"
)

// bench is one run of the benchmark.
type bench struct {
	// root is the folder of the source tree.
	root    string
	dir     string
	program string
	servers *launcher.Servers

	// offered is the load of a throughput test, in runs a second. It is meant to be more than can be carried.
	offered int
	window  time.Duration
	bursts  int
	// scale multiplies every size.
	scale             float64
	triggers, history int
	peers             bool
	chart             string

	sites   int
	rates   map[load]sustained
	spreads map[surge]spread
	panels  []panel
}

func (b *bench) size(full int) int { return max(1, int(float64(full)*b.scale)) }

func (b *bench) machine() string {
	text := fmt.Sprintf("%d cores, %s servers, %s", runtime.NumCPU(), b.servers.Flavor, runtime.Version())
	if b.scale != 1 {
		text += fmt.Sprintf("; sizes at %g times those that the targets are for", b.scale)
	}
	return text
}

// section is a part of the benchmark that can be run by itself.
type section struct {
	name string
	run  func(*bench, context.Context) error
}

var sections = []section{
	{"throughput", (*bench).throughput},
	{"lateness", (*bench).lateness},
	{"kit", (*bench).kit},
	{"parts", (*bench).parts},
	{"midnight", (*bench).midnight},
	{"backlog", (*bench).backlog},
	{"scale", (*bench).atScale},
	{"breadth", (*bench).breadth},
	{"pages", (*bench).pages},
}

func main() {
	if len(os.Args) > 1 && os.Args[1] == consumerCommand {
		exit(consume(os.Args[2:]))
	}
	b := &bench{rates: map[load]sustained{}, spreads: map[surge]spread{}}
	only := flag.String("only", "throughput,lateness", "the sections to run, separated by commas, or all")
	flag.IntVar(&b.offered, "offered", 40_000, "every-second triggers in a throughput test")
	flag.DurationVar(&b.window, "window", 10*time.Second, "how long a throughput test is measured for")
	flag.IntVar(&b.bursts, "bursts", 5, "bursts in a lateness test")
	flag.Float64Var(&b.scale, "scale", 1, "a factor for every size, such as 0.01 for a trial")
	flag.IntVar(&b.triggers, "triggers", 1_000_000, "triggers in a large database")
	flag.IntVar(&b.history, "history", 10_000_000, "finished runs in a large database")
	flag.BoolVar(&b.peers, "peers", true, "measure Quartz and River too, and install what they need")
	flag.StringVar(&b.chart, "chart", "", "an SVG `file` to draw throughput and lateness in")
	flag.Parse()
	if b.scale <= 0 || b.window < time.Second || min(b.offered, b.bursts, b.triggers, b.history) < 1 {
		exit(errors.New("-window must be at least 1s, and every number above zero"))
	}
	b.offered = max(20, b.size(b.offered))
	exit(b.run(strings.Split(*only, ",")))
}

func exit(err error) {
	if err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
	os.Exit(0)
}

func (b *bench) run(only []string) (err error) {
	chosen := slices.DeleteFunc(slices.Clone(sections), func(s section) bool { return only[0] != "all" && !slices.Contains(only, s.name) })
	if only[0] != "all" && len(chosen) != len(only) {
		return fmt.Errorf("-only names a section that is not one of %v", sectionNames())
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	if b.dir, err = os.MkdirTemp("", "belfry-bench-"); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(b.dir)) }()
	b.program = filepath.Join(b.dir, "belfry")
	if err := complete(exec.CommandContext(ctx, "go", "build", "-o", b.program, rig.Belfry)); err != nil {
		return err
	}
	module, err := exec.CommandContext(ctx, "go", "env", "GOMOD").Output()
	if err != nil {
		return err
	}
	b.root = filepath.Dir(string(module))
	if b.servers, err = launcher.Start(ctx, launcher.Options{Dir: filepath.Join(b.dir, "servers"), Flavor: testenv.Flavor(), Log: os.Stderr}); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, b.servers.Kill()) }()

	fmt.Println(b.machine())
	// A section that fails costs the others nothing.
	for _, s := range chosen {
		began := time.Now()
		if failure := s.run(b, ctx); failure != nil {
			row("FAILED", "%v", failure)
			err = errors.Join(err, fmt.Errorf("%s: %w", s.name, failure))
		}
		if ctx.Err() != nil {
			return ctx.Err()
		}
		fmt.Printf("  (%s took %s)\n", s.name, time.Since(began).Round(time.Second))
	}
	if b.chart != "" {
		err = errors.Join(err, b.writeChart(b.chart))
	}
	return err
}

func sectionNames() (names []string) {
	for _, s := range sections {
		names = append(names, s.name)
	}
	return names
}
