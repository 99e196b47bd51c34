// Orders is a small service that closes the orders nobody has paid for. Its job
// is defined in jobs.yaml.
//
//	belfry apply -f worker-kit/examples/orders/jobs.yaml
//	BELFRY_AMQP=amqp://… ORDERS_DSN='user:password@tcp(host:3306)/shop' go run ./worker-kit/examples/orders
package main

import (
	"context"
	"database/sql"
	"errors"
	"log"
	"os"
	"os/signal"
	"syscall"

	_ "github.com/go-sql-driver/mysql"

	worker "github.com/belfry/belfry/worker-kit"
)

func main() {
	if err := run(); err != nil {
		log.Fatal(err)
	}
}

func run() error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	w, err := worker.New(worker.Config{URL: os.Getenv("BELFRY_AMQP")})
	if err != nil {
		return err
	}
	dsn := os.Getenv("ORDERS_DSN")
	if dsn == "" {
		return errors.New("set ORDERS_DSN to the shop's database, as user:password@tcp(host:3306)/shop")
	}
	db, err := sql.Open("mysql", dsn)
	if err != nil {
		return err
	}
	defer db.Close()
	s := shop{db}
	if err := s.migrate(ctx); err != nil {
		return err
	}
	worker.Handle(w, "orders.close-unpaid", s.closeUnpaid)
	return w.Run(ctx)
}
