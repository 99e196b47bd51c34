package main

import (
	"context"
	"database/sql"
	"encoding/binary"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"slices"
	"time"

	"github.com/belfry/belfry/internal/launcher"
	"github.com/belfry/belfry/internal/rig"
	"github.com/belfry/belfry/schemas/definition"
	"github.com/belfry/belfry/schemas/resource"
	"github.com/belfry/belfry/trigger-service/client"
)

// site is a fresh database and virtual host, and the processes started on them.
type site struct {
	rig.Site
	*client.Client
	sql   *sql.DB
	token string
	nodes []*rig.Node
	began time.Time
	// logLevel is that of the nodes started from now on.
	logLevel string

	cleanups []func() error
}

// withSite lends fn a site with some nodes running.
func (b *bench) withSite(ctx context.Context, nodes int, fn func(*site) error) (err error) {
	b.sites++
	name := fmt.Sprint("belfry_bench_", b.sites)
	s := &site{Site: rig.Site{Program: b.program, DB: withPath(b.servers.MySQL.URL, name), AMQP: withPath(b.servers.RabbitMQ.URL, name), Log: os.Stderr}, began: time.Now(), logLevel: "warn"}
	defer func() {
		for _, cleanup := range slices.Backward(s.cleanups) {
			err = errors.Join(err, cleanup())
		}
	}()
	if err := errors.Join(s.makeDatabase(b.servers.MySQL.AdminURL, name), s.makeVirtualHost(ctx, b.servers.RabbitMQ.Management, name)); err != nil {
		return err
	}
	if nodes > 0 {
		if err := s.startNodes(ctx, nodes); err != nil {
			return err
		}
	}
	return fn(s)
}

func withPath(address, name string) string {
	u, _ := url.Parse(address) // The launcher made it.
	u.Path, u.RawPath = "/"+name, ""
	return u.String()
}

func (s *site) makeDatabase(adminURL, name string) error {
	admin, err := launcher.OpenSQL(adminURL)
	if err != nil {
		return err
	}
	s.cleanups = append(s.cleanups, func() error {
		_, err := admin.Exec("DROP DATABASE " + name)
		return errors.Join(err, admin.Close())
	})
	if _, err := admin.Exec("CREATE DATABASE " + name); err != nil {
		return err
	}
	if s.sql, err = launcher.OpenSQL(withPath(adminURL, name)); err == nil {
		s.cleanups = append(s.cleanups, s.sql.Close)
	}
	return err
}

func (s *site) makeVirtualHost(ctx context.Context, management launcher.Management, name string) error {
	s.cleanups = append(s.cleanups, func() error {
		return management.Do(context.WithoutCancel(ctx), http.MethodDelete, "vhosts/"+name, nil, nil)
	})
	everything := map[string]string{"configure": ".*", "write": ".*", "read": ".*"}
	return errors.Join(
		management.Do(ctx, http.MethodPut, "vhosts/"+name, struct{}{}, nil),
		management.Do(ctx, http.MethodPut, "permissions/"+name+"/"+management.User, everything, nil),
	)
}

func (s *site) startNodes(ctx context.Context, count int) (err error) {
	if s.token == "" {
		if s.token, err = s.Token("bench"); err != nil {
			return err
		}
	}
	for range count {
		node, err := s.StartNode("--log-level", s.logLevel)
		if err != nil {
			return err
		}
		s.own(node.Process)
		s.nodes = append(s.nodes, node)
		if err := node.WaitReady(ctx); err != nil {
			return err
		}
	}
	s.Client, err = client.New(s.nodes[0].URL, s.token)
	return err
}

// restartNodes gives the site nodes that have used no memory yet. If there is something to do meanwhile, none runs then.
func (s *site) restartNodes(ctx context.Context, meanwhile func() error) error {
	count := len(s.nodes)
	for _, node := range s.nodes {
		if err := node.Stop(time.Minute); err != nil {
			return err
		}
	}
	s.nodes = nil
	if meanwhile != nil {
		if err := meanwhile(); err != nil {
			return err
		}
	}
	return s.startNodes(ctx, count)
}

func (s *site) own(p *rig.Process) {
	s.cleanups = append(s.cleanups, func() error {
		p.Kill()
		return nil
	})
}

func (s *site) startConsumer(kind string, concurrency int, jobs ...string) (*consumer, error) {
	c, err := startConsumer(kind, s.AMQP, concurrency, jobs...)
	if err == nil {
		s.own(c.Process)
	}
	return c, err
}

// payload is what every task of the benchmark carries.
const payload = `{"account":1234567}`

// crowd is a job with default policies and n triggers of one schedule.
func crowd(name string, n int, schedule definition.Schedule) definition.Job {
	j := definition.Job{Name: name, Payload: []byte(payload), Triggers: make([]definition.Trigger, n)}
	for i := range j.Triggers {
		j.Triggers[i] = definition.Trigger{Name: fmt.Sprint("t", i), Schedule: schedule}
	}
	return j
}

func (s *site) define(ctx context.Context, jobs ...definition.Job) error {
	_, err := s.Apply(ctx, resource.Apply{Documents: []definition.File{{Jobs: jobs}}})
	return err
}

// succeeded counts the runs whose success was recorded within a time.
func (s *site) succeeded(ctx context.Context, from, to time.Time) (int, error) {
	return s.count(ctx, "SELECT COUNT(*) FROM finished_runs WHERE state = 'succeeded' AND id >= ? AND ended_at >= ? AND ended_at < ?", firstID(s.began), from.UTC(), to.UTC())
}

// firstID sorts before the id of every run scheduled at t or later.
func firstID(t time.Time) []byte {
	return binary.BigEndian.AppendUint64(nil, uint64(t.UnixMilli())<<20)
}

// startWorker defines the jobs and starts the kit on them, and returns once a run of each has gone all the way.
func (s *site) startWorker(ctx context.Context, concurrency int, names ...string) (*consumer, error) {
	jobs := make([]definition.Job, len(names))
	for i, name := range names {
		jobs[i] = crowd(name, 0, definition.Schedule{})
	}
	if err := s.define(ctx, jobs...); err != nil {
		return nil, err
	}
	worker, err := s.startConsumer(kitConsumer, concurrency, names...)
	if err != nil {
		return nil, err
	}
	for _, name := range names {
		if _, err := s.StartRun(ctx, name, resource.Start{}); err != nil {
			return nil, err
		}
	}
	_, err = worker.await(ctx, len(names))
	return worker, err
}
