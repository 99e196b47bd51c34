package cli

import (
	"runtime"
	"runtime/debug"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/belfry/belfry/trigger-service/internal/node"
)

func (a *app) serve() *cobra.Command {
	config := node.Config{Version: version()}
	var logs logging
	cmd := &cobra.Command{
		Use:   "serve",
		Short: "Run a trigger node",
		Long: `Run a trigger node: it migrates the database, fires schedules and serves the API.
Any number of nodes can share one database and broker.`,
		Example: `belfry serve --db mysql://belfry:PASSWORD@db:3306/belfry --amqp amqp://belfry:PASSWORD@mq:5672/
belfry serve --listen :8470 --tls-cert node.pem --tls-key node.key`,
		Annotations: noResult,
		RunE: func(cmd *cobra.Command, _ []string) (err error) {
			if err := need("db", a.DB); err != nil {
				return err
			}
			if err := need("amqp", a.AMQP); err != nil {
				return err
			}
			if config.Log, err = logs.logger(a.Stderr); err != nil {
				return err
			}
			if a.Getenv("GOGC") == "" && a.Getenv("GOMEMLIMIT") == "" {
				defer runtime.KeepAlive(paceCollector())
			}
			config.DB, config.AMQP = a.DB, a.AMQP
			n, err := node.Start(cmd.Context(), config)
			if err != nil {
				return err
			}
			config.Log.Info("listening", "url", n.URL(), "version", config.Version)
			return n.Wait()
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&config.Listen, "listen", defaultListen, "The `address` of the API and the console.")
	flags.StringVar(&config.TLSCert, "tls-cert", "", "Serve HTTPS with the certificate in this PEM `file`.")
	flags.StringVar(&config.TLSKey, "tls-key", "", "The PEM `file` with the certificate's key.")
	addOriginsFlag(flags, &config.AllowedOrigins)
	flags.StringVar(&config.ManagementURL, "management-url", "", "The `URL` of RabbitMQ's management UI, for the console's links to queues and exchanges.")
	flags.VisitAll(addTwin)
	logs.addFlags(flags)
	return cmd
}

func addOriginsFlag(flags *pflag.FlagSet, origins *[]string) {
	flags.StringSliceVar(origins, "allow-origin", nil, "Web `origins` whose pages may call the API, such as https://app.example.com.")
}

// paceCollector lets the heap grow by 40 MiB plus half of what is live between
// collections. A node keeps little and allocates fast, so by default it would
// collect all the time, and a higher percentage would make a large apply swell it.
// The block that it returns counts as live but is never touched, so it takes no memory.
func paceCollector() []byte {
	debug.SetGCPercent(50)
	return make([]byte, 80<<20)
}
