package e2e_test

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/belfry/belfry/internal/faults/stage"
	"github.com/belfry/belfry/internal/launcher"
	"github.com/belfry/belfry/internal/testenv"
	"github.com/belfry/belfry/schemas"
	"github.com/belfry/belfry/schemas/resource"
	"github.com/belfry/belfry/trigger-service/client"
)

func TestMain(m *testing.M) { testenv.Main(m) }

func TestEverySlotIsOneSucceededRunWhileANodeIsKilled(t *testing.T) {
	t.Parallel()
	const triggers = 200
	env := testenv.New(t)
	s := stage.New(t, env.DB, env.AMQP, stage.Job{Name: "tick", Triggers: triggers, InTurn: true})
	nodes, _ := s.Add(3, 2)
	s.Begin()
	s.Flow("tick", 3*time.Second)
	nodes[0].Kill()
	s.Flow("tick", 5*time.Second)

	verdict, record := s.Verify()
	assert.GreaterOrEqual(t, verdict.Slots, 8*triggers)
	for _, run := range record.Runs {
		require.Equal(t, schemas.Succeeded, run.State, run)
	}
}

func TestANodeUsesTLSToBothServicesAndOnItsAPI(t *testing.T) {
	t.Parallel()
	servers := testenv.Private(t, func(o *launcher.Options) { o.TLS = true })
	trust := "?cacertfile=" + url.QueryEscape(servers.CAFile)
	db, amqp := servers.MySQL.URL+trust, servers.RabbitMQ.TLSURL+trust
	s := stage.New(t, servers.MySQL.AdminURL, amqp, stage.Job{Name: "tick"})
	admin, err := launcher.OpenSQL(servers.MySQL.AdminURL)
	require.NoError(t, err)
	defer admin.Close()
	_, err = admin.ExecContext(t.Context(), "ALTER USER belfry@'127.0.0.1' REQUIRE SSL")
	require.NoError(t, err)

	site := s.Site
	site.Log = nil
	for address, refusal := range map[string]string{servers.MySQL.URL: "Access denied", servers.MySQL.URL + "?tls=true": "certificate"} {
		site.DB = address
		output, err := site.Command("migrate").CombinedOutput()
		assert.Error(t, err)
		assert.Contains(t, string(output), refusal)
	}

	site.DB, site.Log = db, t.Output()
	certificates := filepath.Dir(servers.CAFile)
	secure, err := site.StartNode("--tls-cert", filepath.Join(certificates, "cert.pem"), "--tls-key", filepath.Join(certificates, "key.pem"))
	require.NoError(t, err)
	defer secure.Kill()
	api, err := client.New(strings.Replace(secure.URL, "http:", "https:", 1), s.Token)
	require.NoError(t, err)
	api.HTTP = trusting(t, servers.CAFile)
	s.Retry("reach the API over TLS", func() error { _, err := api.Me(t.Context()); return err })
	assert.ErrorContains(t, secure.Ready(), "HTTPS", "the API must not answer in the clear")

	// The other node only defines the job, so the run is the work of the first.
	plain := s.AddNode(db, amqp)
	s.AddWorker(amqp)
	s.Begin()
	plain.Stop()
	since := time.Now().Add(time.Second).Format(time.RFC3339)
	s.Await("a run to succeed", func() bool {
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		runs, err := api.Runs(ctx, resource.RunQuery{State: "succeeded", Since: since})
		require.NoError(t, err)
		return len(runs.Items) > 0
	})
	assert.NoError(t, secure.Stop(time.Minute))
}

func trusting(t *testing.T, caFile string) *http.Client {
	pem, err := os.ReadFile(caFile)
	require.NoError(t, err)
	roots := x509.NewCertPool()
	require.True(t, roots.AppendCertsFromPEM(pem))
	return &http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}}}
}
