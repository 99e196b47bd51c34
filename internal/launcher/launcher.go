// Package launcher runs private MySQL and RabbitMQ servers for development,
// tests and benchmarks. They listen on loopback only, keep everything in one
// folder, and end with the process that started them.
package launcher

import (
	"context"
	"errors"
	"fmt"
	"io"
	"sync"

	"golang.org/x/sync/errgroup"
)

// Options says where and how to run servers.
type Options struct {
	// Dir holds the data, passwords and logs. It is made if it is missing.
	Dir string
	// Flavor picks the pair of servers. Empty means the one that made Dir, or
	// else whichever is installed.
	Flavor Flavor
	// Log receives progress for people to read. Nil discards it.
	Log io.Writer
	// TLS makes both servers take TLS connections as well as plain ones.
	TLS bool
	// SettableClock lets MySQL.SetClock work. Only StartMySQL heeds it.
	SettableClock bool
	// RabbitMQConfig is extra lines for rabbitmq.conf.
	RabbitMQConfig []string
}

// Servers is a running database and broker.
type Servers struct {
	Flavor   Flavor
	MySQL    *MySQL
	RabbitMQ *RabbitMQ
	// CAFile is the certificate that signed the servers' own, if Options.TLS is set.
	CAFile string

	folder *folder
}

// Start installs the servers if they are missing, starts both, and returns once
// they accept clients. The context bounds the start only; call Stop to end them.
func Start(ctx context.Context, opts Options) (*Servers, error) {
	f, err := openFolder(ctx, opts)
	if err != nil {
		return nil, err
	}
	s := &Servers{Flavor: f.Flavor, folder: f}
	s.MySQL = newMySQL(f, mysqlName)
	s.RabbitMQ = newRabbitMQ(f, rabbitMQName, opts.RabbitMQConfig)
	if opts.TLS {
		err = s.enableTLS()
	}
	if err := errors.Join(err, f.save()); err != nil {
		return nil, errors.Join(err, f.close())
	}

	fmt.Fprintf(f.log, "Starting %s in %s\n", f.programs.title, f.dir)
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { return s.MySQL.Start(ctx) })
	group.Go(func() error {
		if err := f.startPortMapper(ctx); err != nil {
			return err
		}
		return s.RabbitMQ.Start(ctx)
	})
	if err := group.Wait(); err != nil {
		return nil, errors.Join(err, s.Kill())
	}
	return s, nil
}

// Stop shuts both servers down cleanly and frees the folder. The data stays.
func (s *Servers) Stop() error {
	var wg sync.WaitGroup
	var mysqlErr, rabbitErr error
	wg.Go(func() { mysqlErr = s.MySQL.Stop() })
	wg.Go(func() { rabbitErr = s.RabbitMQ.Stop() })
	wg.Wait()
	return errors.Join(mysqlErr, rabbitErr, s.folder.close())
}

// Kill is Stop without the wait for a clean shutdown.
func (s *Servers) Kill() error {
	s.MySQL.Kill()
	s.RabbitMQ.Kill()
	return s.folder.close()
}

// Lookup returns the addresses of the servers that another process runs in dir.
func Lookup(dir string) (MySQLAddress, RabbitMQAddress, error) {
	s, err := readState(dir)
	if err != nil {
		return MySQLAddress{}, RabbitMQAddress{}, err
	}
	return s.mysqlAddress(mysqlName), s.rabbitMQAddress(rabbitMQName), nil
}
