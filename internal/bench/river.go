package main

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"time"

	"github.com/belfry/belfry/internal/launcher"
	"github.com/belfry/belfry/internal/pause"
	"github.com/belfry/belfry/internal/rig"
)

const riverName = "River"

func (b *bench) prepareRiver(ctx context.Context) error {
	if _, err := findPostgres(); err != nil {
		if err := b.need(ctx, "postgresql"); err != nil {
			return err
		}
	}
	return complete(exec.CommandContext(ctx, "go", "build", "-C", b.source("peers/river"), "-o", filepath.Join(b.dir, "river")))
}

func (b *bench) withRiver(ctx context.Context, fn func(*rival) error) error {
	return withPostgres(ctx, func(url string) error {
		cmd := exec.Command(filepath.Join(b.dir, "river"))
		cmd.Env = append(os.Environ(), "DATABASE_URL="+url+"&pool_max_conns=10")
		river, err := startNoter(cmd)
		if err != nil {
			return err
		}
		defer river.Kill()
		return fn(&rival{scheduler: river, handlers: river})
	})
}

// postgres is the folder of PostgreSQL's programs.
type postgres string

func findPostgres() (postgres, error) {
	if found, _ := filepath.Glob("/usr/lib/postgresql/*/bin/initdb"); len(found) > 0 { // The pattern is valid.
		return postgres(filepath.Dir(found[len(found)-1])), nil
	}
	initdb, err := exec.LookPath("initdb")
	return postgres(filepath.Dir(initdb)), err
}

// nobody is the user and group that PostgreSQL gets in place of root, which it refuses.
const nobody = 65534

func (p postgres) command(program string, args ...string) *exec.Cmd {
	args = append([]string{filepath.Join(string(p), program)}, args...)
	if os.Geteuid() == 0 {
		args = append([]string{"setpriv", fmt.Sprint("--reuid=", nobody), fmt.Sprint("--regid=", nobody), "--clear-groups", "--pdeathsig=keep"}, args...)
	}
	cmd := exec.Command(args[0], args[1:]...)
	cmd.Dir, cmd.Env = "/", []string{"PATH=" + os.Getenv("PATH")}
	return cmd
}

func (p postgres) initialize(dir, password string) (data string, err error) {
	data, secret := filepath.Join(dir, "data"), filepath.Join(dir, "password")
	err = os.WriteFile(secret, []byte(password), 0o600)
	if os.Geteuid() == 0 {
		err = errors.Join(err, os.Chown(secret, nobody, nobody), os.Chown(dir, nobody, nobody))
	}
	if err != nil {
		return "", err
	}
	return data, complete(p.command("initdb", "--pgdata", data, "--username=river", "--auth=scram-sha-256", "--pwfile", secret, "--encoding=UTF8", "--locale=C"))
}

// withPostgres lends fn the URL of a private server. It syncs each commit, and has as much cache as MySQL.
func withPostgres(ctx context.Context, fn func(url string) error) (err error) {
	p, err := findPostgres()
	if err != nil {
		return err
	}
	dir, err := os.MkdirTemp("", "belfry-bench-postgres-")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(dir)) }()
	password := rand.Text()
	data, err := p.initialize(dir, password)
	if err != nil {
		return err
	}
	address, release, err := launcher.ReserveAddress()
	if err != nil {
		return err
	}
	defer release()
	host, port, _ := net.SplitHostPort(address) // The launcher made it.
	cmd := p.command("postgres", "-D", data, "-h", host, "-p", port, "--unix_socket_directories=", "--shared_buffers=512MB",
		"--fsync=on", "--synchronous_commit=on", "--max_wal_size=4GB", "--jit=off", "--log_min_messages=panic")
	cmd.Stderr = os.Stderr
	server, err := rig.Start(cmd)
	if err != nil {
		return err
	}
	defer func() {
		server.Signal(syscall.SIGQUIT) // Unlike SIGKILL, this ends its children too.
		<-server.Done()
	}()
	for p.command("pg_isready", "--host", host, "--port", port, "--username=river").Run() != nil {
		if server.Ended() || !pause.For(ctx, 50*time.Millisecond) {
			return errors.New("PostgreSQL did not start")
		}
	}
	return fn(fmt.Sprintf("postgres://river:%s@%s/postgres?sslmode=disable", password, address))
}
