// Package dev runs a whole installation in one folder: MySQL, RabbitMQ and a trigger node.
package dev

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/gofrs/flock"
	"golang.org/x/sync/errgroup"

	"github.com/belfry/belfry/internal/launcher"
	"github.com/belfry/belfry/internal/pause"
	"github.com/belfry/belfry/schemas/resource"
	"github.com/belfry/belfry/trigger-service/client"
	"github.com/belfry/belfry/trigger-service/internal/cli/output"
	"github.com/belfry/belfry/trigger-service/internal/node"
)

const tokenName = "dev"

// Options says what to run, and where.
type Options struct {
	Dir string
	// Found says that other commands find Dir by themselves.
	Found   bool
	Demo    bool
	Version string
	Print   *output.Printer
	// AllowedOrigins may call the API from a browser.
	AllowedOrigins []string
	// Log receives the progress of the start, and the node's warnings.
	Log io.Writer
}

// Run runs the installation until ctx ends or a part of it dies.
func Run(ctx context.Context, o Options) error {
	lock, err := claim(o.Dir)
	if err != nil {
		return err
	}
	defer lock.Close()
	servers, err := launcher.Start(ctx, launcher.Options{Dir: o.Dir, Log: o.Log})
	if err != nil {
		return unlessStopped(ctx, err)
	}
	err = unlessStopped(ctx, o.runNode(ctx, servers))
	o.Print.Notef("Stopping. The data stays in %s", o.Dir)
	return errors.Join(err, servers.Stop())
}

// claim takes the folder, and removes the env file that a killed process may have left.
func claim(dir string) (*flock.Flock, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	lock := flock.New(filepath.Join(dir, "dev.lock"))
	switch locked, err := lock.TryLock(); {
	case err != nil:
		return nil, err
	case !locked:
		return nil, fmt.Errorf(`"belfry dev" is already running in %s; stop it, or pass another --dir`, dir)
	}
	return lock, os.RemoveAll(filepath.Join(dir, envFile))
}

// unlessStopped drops an error that comes of being asked to stop.
func unlessStopped(ctx context.Context, err error) error {
	if ctx.Err() != nil {
		return nil
	}
	return err
}

func (o Options) runNode(ctx context.Context, servers *launcher.Servers) error {
	envPath, keptPath := filepath.Join(o.Dir, envFile), filepath.Join(o.Dir, keptFile)
	kept := readEnv(keptPath)
	defer os.Remove(envPath) //nolint:errcheck // A start that failed wrote none.

	// The node outlives ctx, so that the demo can tidy up through it.
	nodeCtx, stopNode := context.WithCancel(context.WithoutCancel(ctx))
	defer stopNode()
	env := Env{DB: servers.MySQL.URL, AMQP: servers.RabbitMQ.URL}
	n, err := node.Start(nodeCtx, node.Config{
		DB: env.DB, AMQP: env.AMQP, Listen: listenAddress(kept.Server), Version: o.Version, ManagementURL: servers.RabbitMQ.Management.URL,
		AllowedOrigins: o.AllowedOrigins,
		Log:            slog.New(slog.NewTextHandler(o.Log, &slog.HandlerOptions{Level: slog.LevelWarn})),
	})
	if err != nil {
		return err
	}
	env.Server, env.Token = n.URL(), kept.Token

	group, ctx := errgroup.WithContext(ctx)
	group.Go(n.Wait)
	group.Go(func() error { return watch(ctx, servers) })
	group.Go(func() error {
		defer stopNode()
		if err := n.WaitReady(ctx); err != nil {
			return err
		}
		if err := env.ensureToken(ctx); err != nil {
			return err
		}
		if err := errors.Join(env.write(keptPath), env.write(envPath)); err != nil {
			return err
		}
		o.welcome(env, n.SignInURL(env.Token), servers.RabbitMQ.Management)
		if o.Demo {
			return demo(ctx, env, o.Print)
		}
		<-ctx.Done()
		return nil
	})
	return group.Wait()
}

// listenAddress is the address of the last start if that is still free.
func listenAddress(lastURL string) string {
	if address, ok := strings.CutPrefix(lastURL, "http://"); ok {
		if probe, err := net.Listen("tcp", address); err == nil && probe.Close() == nil {
			return address
		}
	}
	return "127.0.0.1:0"
}

// ensureToken replaces the token if the node does not take it.
func (e *Env) ensureToken(ctx context.Context) error {
	api, err := client.New(e.Server, e.Token)
	if err != nil {
		return err
	}
	if _, err := api.Me(ctx); !hasStatus(err, http.StatusUnauthorized) {
		return err
	}
	db, err := node.OpenDatabase(ctx, e.DB)
	if err != nil {
		return err
	}
	defer db.Close()
	if _, err := db.RevokeToken(ctx, tokenName); err != nil && !hasStatus(err, http.StatusNotFound) {
		return err
	}
	token, err := db.CreateToken(ctx, resource.NewToken{Name: tokenName, Role: resource.Admin})
	e.Token = token.Secret
	return err
}

func hasStatus(err error, status int) bool {
	refusal, ok := errors.AsType[*resource.Error](err)
	return ok && refusal.Status == status
}

// watch returns an error once a server refuses connections. A slow one is left alone.
func watch(ctx context.Context, servers *launcher.Servers) error {
	db, err := launcher.OpenSQL(servers.MySQL.URL)
	if err != nil {
		return err
	}
	defer db.Close()
	for pause.For(ctx, time.Second) {
		if errors.Is(db.PingContext(ctx), syscall.ECONNREFUSED) {
			return fmt.Errorf("MySQL has died; its log is %s", servers.MySQL.LogPath)
		}
		if errors.Is(servers.RabbitMQ.Management.Do(ctx, http.MethodGet, "whoami", nil, nil), syscall.ECONNREFUSED) {
			return fmt.Errorf("RabbitMQ has died; its log is %s", servers.RabbitMQ.LogPath)
		}
	}
	return nil
}

func (o Options) welcome(env Env, signIn string, ui launcher.Management) {
	envPath := output.Command(filepath.Join(o.Dir, envFile))
	o.Print.Text("\nBelfry is ready. Ctrl-C stops it.\n\n")
	o.Print.Details([]output.Detail{
		{"  Console", signIn + " (signs you in, once)"},
		{"  Node", env.Server},
		{"  MySQL", host(env.DB)},
		{"  RabbitMQ", host(env.AMQP)},
		{"  RabbitMQ UI", fmt.Sprintf("%s (user %s, password %s)", ui.URL, ui.User, ui.Password)},
		{"  URLs and token", envPath},
	})
	o.Print.Text("\nIn another terminal:\n\n")
	if !o.Found {
		o.Print.Linef("  . %s", envPath)
	}
	for _, step := range [][]string{
		{"job", "create", "hello", "--every", "5s"},
		{"work", "--job", "hello", "--", "echo", "Hello"},
		{"run", "list"},
	} {
		o.Print.Linef("  %s %s", output.Command(os.Args[0]), output.Command(step...))
	}
	o.Print.Linef("")
}

// host leaves out a URL's login.
func host(rawURL string) string {
	_, rest, _ := strings.Cut(rawURL, "@")
	address, _, _ := strings.Cut(rest, "/")
	return address
}
