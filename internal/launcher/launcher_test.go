package launcher_test

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/go-sql-driver/mysql"
	amqp "github.com/rabbitmq/amqp091-go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/belfry/belfry/internal/launcher"
	"github.com/belfry/belfry/internal/testenv"
)

const patience = time.Minute

func TestAFolderKeepsItsServers(t *testing.T) {
	t.Parallel()
	dir := filepath.Join(t.TempDir(), "Zoë's #1 folder", strings.Repeat("long", 30))
	first := start(t, launcher.Options{Dir: dir, Flavor: testenv.Flavor()})
	storeRow(t, first.MySQL.URL, "kept")
	storeMessage(t, first.RabbitMQ.URL, "kept")

	_, err := launcher.Start(t.Context(), launcher.Options{Dir: dir})
	require.ErrorContains(t, err, "servers are already running in "+dir)
	require.NoError(t, first.Stop())

	_, err = launcher.Start(t.Context(), launcher.Options{Dir: dir, Flavor: "another"})
	require.ErrorContains(t, err, "holds data of the "+string(first.Flavor)+" flavor")

	second := start(t, launcher.Options{Dir: dir})
	assert.Equal(t, first.Flavor, second.Flavor)
	assert.Equal(t, first.MySQL.MySQLAddress, second.MySQL.MySQLAddress)
	assert.Equal(t, first.RabbitMQ.RabbitMQAddress, second.RabbitMQ.RabbitMQAddress)
	assert.Equal(t, "kept", queryOne(t, openSQL(t, second.MySQL.URL), allRows))
	assert.Equal(t, "kept", takeMessage(t, second.RabbitMQ.URL))
}

func TestServersForFaultTests(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	s := start(t, launcher.Options{Dir: dir, Flavor: testenv.Flavor(), TLS: true, RabbitMQConfig: []string{"channel_max = 77"}})

	t.Run("no account is open to guessing", func(t *testing.T) {
		assert.Equal(t, "admin,belfry", queryOne(t, openSQL(t, s.MySQL.AdminURL), `SELECT GROUP_CONCAT(user ORDER BY user)
			FROM mysql.user WHERE user NOT LIKE 'mysql.%' AND user <> 'mariadb.sys'`), "the servers' own accounts are locked")
		u, err := url.Parse(s.MySQL.URL)
		require.NoError(t, err)
		for _, name := range []string{"admin", "belfry"} {
			u.User = url.User(name)
			assert.ErrorContains(t, openSQL(t, u.String()).Ping(), "Access denied")
		}

		var users []struct{ Name string }
		require.NoError(t, s.RabbitMQ.Management.Do(t.Context(), "GET", "users", nil, &users))
		assert.Equal(t, []struct{ Name string }{{"belfry"}}, users)
	})

	t.Run("secrets are in private files", func(t *testing.T) {
		for _, name := range []string{"servers.json", "rabbitmq/rabbitmq.conf", "rabbitmq/.erlang.cookie", "tls/key.pem"} {
			info, err := os.Stat(filepath.Join(dir, name))
			require.NoError(t, err)
			assert.Equal(t, os.FileMode(0o600), info.Mode(), name)
		}
	})

	t.Run("both speak TLS, and RabbitMQ has the extra settings", func(t *testing.T) {
		ca, err := os.ReadFile(s.CAFile)
		require.NoError(t, err)
		trust := &tls.Config{RootCAs: x509.NewCertPool(), ServerName: "127.0.0.1"}
		require.True(t, trust.RootCAs.AppendCertsFromPEM(ca))

		conn, err := amqp.DialTLS(s.RabbitMQ.TLSURL, trust)
		require.NoError(t, err)
		defer conn.Close()
		assert.True(t, conn.ConnectionState().HandshakeComplete)
		assert.EqualValues(t, 77, conn.Config.ChannelMax)

		u, err := url.Parse(s.MySQL.URL)
		require.NoError(t, err)
		config := mysql.NewConfig()
		config.Net, config.Addr, config.User, config.TLS = "tcp", u.Host, u.User.Username(), trust
		config.Passwd, _ = u.User.Password()
		connector, err := mysql.NewConnector(config)
		require.NoError(t, err)
		session, err := connector.Connect(t.Context())
		require.NoError(t, err)
		session.Close()
	})

	t.Run("a read-only database refuses writes", func(t *testing.T) {
		storeRow(t, s.MySQL.URL, "before")
		require.NoError(t, s.MySQL.SetReadOnly(t.Context(), true))
		_, err := openSQL(t, s.MySQL.URL).Exec("DELETE FROM notes")
		require.ErrorContains(t, err, "read-only")

		require.NoError(t, s.MySQL.SetReadOnly(t.Context(), false))
		_, err = openSQL(t, s.MySQL.URL).Exec("DELETE FROM notes")
		assert.NoError(t, err)
	})

	t.Run("a memory alarm blocks publishers", func(t *testing.T) {
		conn, err := amqp.Dial(s.RabbitMQ.URL)
		require.NoError(t, err)
		defer func() { _ = conn.CloseDeadline(time.Now().Add(patience)) }()
		blocking := conn.NotifyBlocked(make(chan amqp.Blocking, 2))
		ch, err := conn.Channel()
		require.NoError(t, err)

		require.NoError(t, s.RabbitMQ.SetMemoryAlarm(t.Context(), true))
		require.Eventually(t, func() bool {
			return ch.Publish("", "nowhere", false, false, amqp.Publishing{}) == nil && len(blocking) == 1
		}, patience, 50*time.Millisecond)
		assert.Equal(t, amqp.Blocking{Active: true, Reason: "low on memory"}, <-blocking)

		require.NoError(t, s.RabbitMQ.SetMemoryAlarm(t.Context(), false))
		require.Eventually(t, func() bool { return len(blocking) == 1 }, patience, 50*time.Millisecond)
		assert.False(t, (<-blocking).Active)
	})

	t.Run("a killed database comes back with its data", func(t *testing.T) {
		storeRow(t, s.MySQL.URL, "committed")
		require.ErrorContains(t, s.MySQL.Start(t.Context()), "already running")
		s.MySQL.Kill()
		require.ErrorContains(t, openSQL(t, s.MySQL.URL).Ping(), "connection refused")

		require.NoError(t, s.MySQL.Start(t.Context()))
		assert.Equal(t, "committed", queryOne(t, openSQL(t, s.MySQL.URL), allRows))
	})

	t.Run("a stopped or killed broker comes back with its messages", func(t *testing.T) {
		// The clean stop comes first, because RabbitMQ 3.10 loses a quorum queue if killed just after declaring it.
		storeMessage(t, s.RabbitMQ.URL, "before the stop")
		require.NoError(t, s.RabbitMQ.Stop())
		require.NoError(t, s.RabbitMQ.Start(t.Context()))

		storeMessage(t, s.RabbitMQ.URL, "before the kill")
		s.RabbitMQ.Kill()
		_, err := amqp.Dial(s.RabbitMQ.URL)
		require.ErrorContains(t, err, "connection refused")

		require.NoError(t, s.RabbitMQ.Start(t.Context()))
		assert.Equal(t, "before the stop", takeMessage(t, s.RabbitMQ.URL))
		assert.Equal(t, "before the kill", takeMessage(t, s.RabbitMQ.URL))
	})
}

func TestAFailedStartShowsTheReasonAndFreesTheFolder(t *testing.T) {
	t.Parallel()
	opts := launcher.Options{Dir: t.TempDir(), Flavor: testenv.Flavor(), RabbitMQConfig: []string{"no_such_setting = 1"}}

	_, err := launcher.Start(t.Context(), opts)
	require.ErrorContains(t, err, "start RabbitMQ: it ended")
	assert.ErrorContains(t, err, filepath.Join(opts.Dir, "rabbitmq.log"))
	assert.ErrorContains(t, err, "no_such_setting")

	cancelled, cancel := context.WithCancel(t.Context())
	cancel()
	_, err = launcher.Start(cancelled, opts)
	assert.ErrorIs(t, err, context.Canceled)
}

func TestAnUnknownFlavorIsRefused(t *testing.T) {
	_, err := launcher.Start(t.Context(), launcher.Options{Dir: t.TempDir(), Flavor: "vanilla"})
	assert.EqualError(t, err, `unknown flavor "vanilla"; use one of [conda debian homebrew]`)
}
