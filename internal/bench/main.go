// Bench measures Belfry on private servers, beside RabbitMQ alone on the same
// broker. The machines it runs on differ, so the ratios are what counts.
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
	dir     string
	program string
	servers *launcher.Servers

	// offered is the load of a throughput test, in runs a second. It is meant to be more than can be carried.
	offered int
	window  time.Duration
	bursts  int
	sites   int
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
}

func main() {
	if len(os.Args) > 1 && os.Args[1] == consumerCommand {
		exit(consume(os.Args[2:]))
	}
	b := &bench{}
	only := flag.String("only", "throughput,lateness", "the sections to run, separated by commas, or all")
	flag.IntVar(&b.offered, "offered", 40_000, "every-second triggers in a throughput test")
	flag.DurationVar(&b.window, "window", 10*time.Second, "how long a throughput test is measured for")
	flag.IntVar(&b.bursts, "bursts", 5, "bursts in a lateness test")
	flag.Parse()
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
	if output, err := exec.CommandContext(ctx, "go", "build", "-o", b.program, rig.Belfry).CombinedOutput(); err != nil {
		return fmt.Errorf("building belfry: %w\n%s", err, output)
	}
	if b.servers, err = launcher.Start(ctx, launcher.Options{Dir: filepath.Join(b.dir, "servers"), Flavor: testenv.Flavor(), Log: os.Stderr}); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, b.servers.Kill()) }()

	fmt.Printf("%d cores, %s servers, %s\n", runtime.NumCPU(), b.servers.Flavor, runtime.Version())
	for _, s := range chosen {
		if err := s.run(b, ctx); err != nil {
			return fmt.Errorf("%s: %w", s.name, err)
		}
	}
	return nil
}

func sectionNames() (names []string) {
	for _, s := range sections {
		names = append(names, s.name)
	}
	return names
}
