// Package node puts one trigger node together: the store, the engine and what it serves over HTTP.
package node

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"net/url"
	"os"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/belfry/belfry/internal/broker"
	"github.com/belfry/belfry/internal/pause"
	"github.com/belfry/belfry/schemas/definition"
	"github.com/belfry/belfry/trigger-service/internal/api"
	"github.com/belfry/belfry/trigger-service/internal/console"
	"github.com/belfry/belfry/trigger-service/internal/engine"
	"github.com/belfry/belfry/trigger-service/internal/metrics"
	"github.com/belfry/belfry/trigger-service/internal/service"
	"github.com/belfry/belfry/trigger-service/internal/store"
	"github.com/belfry/belfry/trigger-service/widget"
)

// Config says how to run a node.
type Config struct {
	// DB and AMQP are each one or more URLs, separated by commas.
	DB, AMQP        string
	Listen          string
	TLSCert, TLSKey string
	// AllowedOrigins may call the API from a browser.
	AllowedOrigins []string
	// ManagementURL is RabbitMQ's management UI, for the console to link to.
	ManagementURL string
	Version       string
	Log           *slog.Logger
	// Grace is how long a task may go unreported after it left its queue. Zero means 15 seconds.
	Grace time.Duration
}

// Node is a running trigger node.
type Node struct {
	url     string
	engine  *engine.Engine
	console *console.Console
	life    context.Context
	group   *errgroup.Group
}

// requestGrace is how long a stopping node lets requests finish.
const requestGrace = 3 * time.Second

// Start connects to MySQL, migrates, and runs a node until ctx ends. RabbitMQ
// need not be up: runs are stored until it is. A wrong setting is a definition.Problems.
func Start(ctx context.Context, config Config) (*Node, error) {
	config.Log = cmp.Or(config.Log, slog.Default())
	rabbit, certificate, err := config.check()
	if err != nil {
		return nil, err
	}
	db, err := OpenDatabase(ctx, config.DB)
	if err != nil {
		return nil, err
	}
	e, err := engine.New(ctx, engine.Config{
		Store: db.store, Broker: rabbit, Log: config.Log, Node: newName(), Version: config.Version, Grace: config.Grace,
	})
	if err != nil {
		return nil, errors.Join(err, db.Close())
	}
	listener, err := (&net.ListenConfig{}).Listen(ctx, "tcp", config.Listen)
	if err != nil {
		return nil, errors.Join(err, db.Close())
	}
	n := &Node{url: "http://" + listener.Addr().String(), engine: e}
	if certificate != nil {
		n.url, listener = "https://"+listener.Addr().String(), tls.NewListener(listener, certificate)
	}
	s := service.New(db.store, e)
	n.console = console.New(console.Config{Service: s, Log: config.Log, ManagementURL: config.ManagementURL, VirtualHost: rabbit.VirtualHost()})
	server := &http.Server{
		Handler:           routes(config, s, e, n.console),
		ReadHeaderTimeout: 10 * time.Second,
		IdleTimeout:       2 * time.Minute,
		ErrorLog:          slog.NewLogLogger(config.Log.Handler(), slog.LevelDebug),
	}
	stopTracing := startTracing(ctx, e)
	n.group, n.life = errgroup.WithContext(ctx)
	n.group.Go(func() error {
		if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
			return err
		}
		return nil
	})
	n.group.Go(func() error {
		defer stopTracing()
		defer db.Close()
		defer shutDown(server)
		return e.Run(n.life)
	})
	return n, nil
}

func shutDown(server *http.Server) {
	ctx, cancel := context.WithTimeout(context.Background(), requestGrace)
	defer cancel()
	if server.Shutdown(ctx) != nil {
		server.Close()
	}
}

func (c Config) check() (*broker.Broker, *tls.Config, error) {
	var problems definition.Problems
	if err := store.CheckURLs(c.DB); err != nil {
		problems.Addf("db", "%v", err)
	}
	rabbit, err := broker.New(c.AMQP)
	if err != nil {
		problems.Addf("amqp", "%v", err)
	}
	if _, _, err := net.SplitHostPort(c.Listen); err != nil {
		problems.Addf("listen", "%q is not of the form host:port", c.Listen)
	}
	for _, origin := range c.AllowedOrigins {
		if u, err := url.Parse(origin); err != nil || u.Host == "" || origin != u.Scheme+"://"+u.Host {
			problems.Addf("allow_origin", "%q is not of the form https://host or https://host:port", origin)
		}
	}
	if u, err := url.Parse(c.ManagementURL); c.ManagementURL != "" && (err != nil || u.Host == "" || u.User != nil || u.Scheme != "http" && u.Scheme != "https") {
		problems.Addf("management_url", "is not an http or https URL with no login, such as https://mq.example.com:15672")
	}
	var certificate *tls.Config
	if c.TLSCert != "" || c.TLSKey != "" {
		pair, err := tls.LoadX509KeyPair(c.TLSCert, c.TLSKey)
		if err != nil {
			problems.Addf("tls_cert", "the certificate and its key do not load: %v", err)
		}
		certificate = &tls.Config{Certificates: []tls.Certificate{pair}, MinVersion: tls.VersionTLS12}
	}
	return rabbit, certificate, problems.Err()
}

func newName() string {
	host, _ := os.Hostname()
	return fmt.Sprintf("%.60s-%d-%s", host, os.Getpid(), strings.ToLower(rand.Text()[:4]))
}

func routes(config Config, s *service.Service, e *engine.Engine, pages http.Handler) http.Handler {
	mux := http.NewServeMux()
	mux.Handle("/", pages)
	mux.Handle(api.Prefix+"/", api.New(api.Config{Service: s, Log: config.Log, Version: config.Version, AllowedOrigins: config.AllowedOrigins}))
	mux.Handle("GET /metrics", api.Metrics(s, config.Log, metrics.Handler(e)))
	mux.Handle("GET "+widget.Path, widget.Handler())
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "ok") })
	mux.HandleFunc("GET /readyz", func(w http.ResponseWriter, r *http.Request) {
		ctx, cancel := context.WithTimeout(r.Context(), 2*time.Second)
		defer cancel()
		if err := e.Ready(ctx); err != nil {
			http.Error(w, err.Error(), http.StatusServiceUnavailable)
			return
		}
		fmt.Fprintln(w, "ready")
	})
	return mux
}

// URL is where the node listens.
func (n *Node) URL() string { return n.url }

// SignInURL makes a link that opens the console with a token, once.
func (n *Node) SignInURL(token string) string { return n.url + n.console.SignInPath(token) }

// WaitReady waits until the node has both services.
func (n *Node) WaitReady(ctx context.Context) error {
	for {
		err := n.engine.Ready(ctx)
		if err == nil {
			return nil
		}
		if !pause.For(ctx, 10*time.Millisecond) {
			return err
		}
		if n.life.Err() != nil {
			return context.Cause(n.life)
		}
	}
}

// Wait waits for the node to stop, and gives the fault that stopped it, if one did.
func (n *Node) Wait() error { return n.group.Wait() }
