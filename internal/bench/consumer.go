package main

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"os/exec"
	"strconv"
	"sync"
	"time"

	"github.com/belfry/belfry/internal/broker"
	"github.com/belfry/belfry/internal/pause"
	"github.com/belfry/belfry/internal/rig"
	"github.com/belfry/belfry/internal/wire"
	"github.com/belfry/belfry/schemas"
	worker "github.com/belfry/belfry/worker-kit"
)

// The consuming side runs in a process of its own, which is this program again.
// It notes how late each task starts, and prints the notes for each line that it reads.

const consumerCommand = "consume"

// The kinds of consumer.
const (
	bareConsumer = "bare"
	kitConsumer  = "kit"
	// This one sends every task to the dead letters.
	failingConsumer = "failing"
	// This one splits a run into as many subtasks as its payload says, and adds up their outputs.
	mapConsumer = "map"
)

type consumer struct {
	*rig.Process
	ask    io.Writer
	answer *json.Decoder
}

func startConsumer(kind, amqp string, concurrency int, jobs ...string) (*consumer, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	cmd := exec.Command(self, append([]string{consumerCommand, kind, strconv.Itoa(concurrency)}, jobs...)...)
	cmd.Env = append(os.Environ(), "BELFRY_AMQP="+amqp)
	return startNoter(cmd)
}

// startNoter starts any program that answers as a consumer does.
func startNoter(cmd *exec.Cmd) (*consumer, error) {
	cmd.Stderr = os.Stderr
	ask, err1 := cmd.StdinPipe()
	answer, err2 := cmd.StdoutPipe()
	if err := errors.Join(err1, err2); err != nil {
		return nil, err
	}
	process, err := rig.Start(cmd)
	return &consumer{process, ask, json.NewDecoder(answer)}, err
}

// order sends a line and decodes the answer.
func (c *consumer) order(line string, answer any) error {
	if _, err := fmt.Fprintln(c.ask, line); err != nil {
		return err
	}
	return c.answer.Decode(answer)
}

// take returns the lateness of each task that started since the last call.
func (c *consumer) take() (delays []time.Duration, err error) {
	err = c.order("", &delays)
	return delays, err
}

// await returns the lateness of the next n tasks. It asks seldom, so as not to disturb them.
func (c *consumer) await(ctx context.Context, n int) (delays []time.Duration, err error) {
	ctx, cancel := context.WithTimeout(ctx, 5*time.Minute)
	defer cancel()
	for len(delays) < n && err == nil {
		if !pause.For(ctx, 500*time.Millisecond) {
			return nil, fmt.Errorf("only %d of %d tasks started: %w", len(delays), n, ctx.Err())
		}
		var more []time.Duration
		more, err = c.take()
		delays = append(delays, more...)
	}
	return delays, err
}

func consume(args []string) error {
	kind, jobs, amqp := args[0], args[2:], os.Getenv("BELFRY_AMQP")
	concurrency, err := strconv.Atoi(args[1])
	if err != nil {
		return err
	}
	var mu sync.Mutex
	var delays []time.Duration
	note := func(due time.Time) {
		late := time.Since(due)
		mu.Lock()
		delays = append(delays, late)
		mu.Unlock()
	}
	ctx, stop := context.WithCancel(context.Background())
	go func() {
		defer stop()
		for lines, out := bufio.NewScanner(os.Stdin), json.NewEncoder(os.Stdout); lines.Scan(); {
			mu.Lock()
			noted := delays
			delays = nil
			mu.Unlock()
			if out.Encode(noted) != nil {
				return
			}
		}
	}()
	if kind == bareConsumer {
		return consumeBare(ctx, amqp, jobs[0], concurrency, note)
	}
	level := slog.LevelWarn
	if kind == failingConsumer {
		level = slog.LevelError + 1
	}
	w, err := worker.New(worker.Config{URL: amqp, Logger: slog.New(slog.NewTextHandler(os.Stderr, &slog.HandlerOptions{Level: level}))})
	if err != nil {
		return err
	}
	for _, job := range jobs {
		if kind == mapConsumer {
			worker.HandleMapReduce(w, job, adder(note), worker.Concurrency(concurrency))
			continue
		}
		worker.Handle(w, job, func(_ context.Context, t *worker.Task[struct{ Account int }]) error {
			note(t.ScheduledAt)
			if kind == failingConsumer {
				return worker.Permanent(errors.New("it is meant to fail"))
			}
			return nil
		}, worker.Concurrency(concurrency))
	}
	return w.Run(ctx)
}

// consumeBare does the least that any consumer must: it reads each task and acks it.
func consumeBare(ctx context.Context, amqp, queue string, prefetch int, note func(time.Time)) error {
	conn, err := dial(ctx, amqp)
	if err != nil {
		return err
	}
	context.AfterFunc(ctx, conn.Close)
	ch, err := conn.Channel()
	if err != nil {
		return err
	}
	consumer, err := ch.Consume(schemas.WorkQueue(queue), prefetch)
	if err != nil {
		return err
	}
	for delivery := range consumer.Deliveries {
		var task schemas.Task
		if err := errors.Join(wire.Unmarshal(delivery.Body, &task), delivery.Ack()); err != nil {
			return err
		}
		note(task.ScheduledAt)
	}
	return nil
}

func dial(ctx context.Context, amqp string) (*broker.Conn, error) {
	b, err := broker.New(amqp)
	if err != nil {
		return nil, err
	}
	return b.Dial(ctx, broker.Role{Name: "belfry bench"})
}
