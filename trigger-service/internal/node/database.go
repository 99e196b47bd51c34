package node

import (
	"context"
	"errors"

	"github.com/belfry/belfry/internal/broker"
	"github.com/belfry/belfry/schemas/definition"
	"github.com/belfry/belfry/schemas/resource"
	"github.com/belfry/belfry/trigger-service/internal/service"
	"github.com/belfry/belfry/trigger-service/internal/store"
)

// Database is what can be done with the database's login and no node.
type Database struct {
	// Version is the schema's, and Steps how many migrations it took to get there just now.
	Version int64
	Steps   int
	tokens

	store *store.Store
}

type tokens interface {
	CreateToken(context.Context, resource.NewToken) (resource.Token, error)
	Tokens(context.Context, resource.Paging) (resource.Page[resource.Token], error)
	RevokeToken(context.Context, string) (resource.Outcome, error)
}

// OpenDatabase connects and migrates.
func OpenDatabase(ctx context.Context, urls string) (*Database, error) {
	if err := store.CheckURLs(urls); err != nil {
		return nil, definition.Problems{{Field: "db", Message: err.Error()}}
	}
	s, err := store.Open(ctx, urls)
	if err != nil {
		return nil, err
	}
	db := &Database{store: s, tokens: service.New(s, nil).Direct()}
	if db.Version, db.Steps, err = s.Migrate(ctx); err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return db, nil
}

// Close ends the connections.
func (d *Database) Close() error { return d.store.Close() }

// Diagnose tries both services directly, for when no node answers. It skips one whose address is empty.
func Diagnose(ctx context.Context, db, amqp string) []resource.Finding {
	var findings []resource.Finding
	try := func(name, address string, connect func() error) {
		if address == "" {
			return
		}
		finding := resource.Finding{Check: "services", Level: resource.Fine, Message: name + " answers"}
		if err := connect(); err != nil {
			finding.Level, finding.Message, finding.Remedy = resource.Fault, err.Error(), "start "+name+", or correct its address and login"
		}
		findings = append(findings, finding)
	}
	try("MySQL", db, func() error {
		s, err := store.Open(ctx, db)
		if err != nil {
			return err
		}
		return s.Close()
	})
	try("RabbitMQ", amqp, func() error {
		rabbit, err := broker.New(amqp)
		if err != nil {
			return err
		}
		conn, err := rabbit.Dial(ctx, broker.Role{Name: "belfry doctor"})
		if err == nil {
			conn.Close()
		}
		return err
	})
	return findings
}
