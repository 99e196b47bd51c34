package cli

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"net"
	"net/http"
	"os"
	"strings"
	"time"

	"github.com/spf13/pflag"

	"github.com/belfry/belfry/trigger-service/client"
	"github.com/belfry/belfry/trigger-service/internal/cli/dev"
)

const (
	defaultListen  = "127.0.0.1:8470"
	connectTimeout = 5 * time.Second
	answerTimeout  = time.Minute

	// twinAnnotation holds the environment variable that stands in for a flag.
	twinAnnotation = "twin"
)

// settings say how to reach an installation.
type settings struct {
	dev.Env
	caFile string
}

func (s *settings) addSettings(flags *pflag.FlagSet) {
	flags.StringVar(&s.Server, "server", "", "The `URL` of a node. Default http://"+defaultListen+".")
	flags.StringVar(&s.Token, "token", "", "An API token.")
	flags.StringVar(&s.caFile, "ca-file", "", "A PEM `file` with the CA that signed the node's certificate.")
	flags.StringVar(&s.DB, "db", "", "MySQL's `URL`, mysql://user:password@host:port/name.")
	flags.StringVar(&s.AMQP, "amqp", "", "RabbitMQ's `URL`, amqp://user:password@host:port/vhost.")
	flags.VisitAll(addTwin)
}

// addTwin lets BELFRY_LOG_LEVEL stand in for --log-level. The variable is read
// only once the flags are parsed, so help never shows a secret as a default.
func addTwin(flag *pflag.Flag) {
	name := twinName(flag.Name)
	flag.Annotations = map[string][]string{twinAnnotation: {name}}
	flag.Usage += " [" + name + "]"
}

func twinName(flag string) string {
	return "BELFRY_" + strings.ToUpper(strings.ReplaceAll(flag, "-", "_"))
}

// loadSettings fills what the flags left open from the environment, and then from a running "belfry dev".
func (a *app) loadSettings(flags *pflag.FlagSet) (err error) {
	flags.VisitAll(func(flag *pflag.Flag) {
		for _, name := range flag.Annotations[twinAnnotation] {
			if value := a.Getenv(name); value != "" && !flag.Changed {
				if wrong := flag.Value.Set(value); wrong != nil {
					err = fmt.Errorf("%s: %w", name, wrong)
				}
			}
		}
	})
	a.Env = a.Or(dev.Running(dev.DefaultDir(a.Getenv)))
	return err
}

// need refuses an empty setting.
func need(flag, value string) error {
	if value == "" {
		return usagef(`pass --%s or set %s, or start "belfry dev"`, flag, twinName(flag))
	}
	return nil
}

func (s *settings) client() (*client.Client, error) {
	api, err := client.New(cmp.Or(s.Server, "http://"+defaultListen), s.Token)
	if err != nil {
		return nil, usagef("--server: %v", err)
	}
	api.HTTP.Timeout = answerTimeout
	transport := api.HTTP.Transport.(*http.Transport)
	transport.DialContext = (&net.Dialer{Timeout: connectTimeout}).DialContext
	if s.caFile == "" {
		return api, nil
	}
	pem, err := os.ReadFile(s.caFile)
	if err != nil {
		return nil, usagef("--ca-file: %v", err)
	}
	transport.TLSClientConfig = &tls.Config{RootCAs: x509.NewCertPool()}
	if !transport.TLSClientConfig.RootCAs.AppendCertsFromPEM(pem) {
		return nil, usagef("--ca-file: %s holds no PEM certificate", s.caFile)
	}
	return api, nil
}
