package testenv

import (
	"context"
	"crypto/rand"
	"database/sql"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/belfry/belfry/internal/launcher"
)

const requestTimeout = time.Minute

// Env is an empty database and an empty virtual host that belong to one test.
type Env struct {
	// Name is the name of both the database and the virtual host.
	Name string
	// DB and AMQP are their URLs.
	DB, AMQP string
	// SQL reaches the database as the server's administrator.
	SQL *sql.DB
	// Management reaches the broker's management API as its administrator.
	Management launcher.Management

	t testing.TB
}

// New makes a database and a virtual host on the shared servers, and removes
// them when the test ends.
func New(t testing.TB) *Env {
	t.Helper()
	requireMain(t)
	dir, err := sharedServers()
	require.NoError(t, err)
	db, broker, err := launcher.Lookup(dir)
	require.NoError(t, err)

	name := uniqueName()
	e := &Env{
		Name:       name,
		DB:         withPath(t, db.URL, name),
		AMQP:       withPath(t, broker.URL, name),
		SQL:        openSQL(t, withPath(t, db.AdminURL, name)),
		Management: broker.Management,
		t:          t,
	}
	server := openSQL(t, db.AdminURL)
	_, err = server.ExecContext(t.Context(), "CREATE DATABASE "+name)
	require.NoError(t, err)
	t.Cleanup(func() {
		ctx, cancel := context.WithTimeout(context.Background(), requestTimeout)
		defer cancel()
		_, err := server.ExecContext(ctx, "DROP DATABASE IF EXISTS "+name)
		assert.NoError(t, err, "drop the test's database; is a transaction still open?")
	})

	e.API("PUT", "vhosts/"+name, struct{}{}, nil)
	t.Cleanup(func() { e.API("DELETE", "vhosts/"+name, nil, nil) })
	e.API("PUT", "permissions/"+name+"/"+e.Management.User, Permissions{".*", ".*", ".*"}, nil)
	return e
}

// API calls the management API at a path below /api/, and fails the test on an
// error. It encodes in as the body and decodes the answer into out; either may be nil.
func (e *Env) API(method, path string, in, out any) {
	e.t.Helper()
	ctx, cancel := context.WithTimeout(context.Background(), requestTimeout)
	defer cancel()
	require.NoError(e.t, e.Management.Do(ctx, method, path, in, out))
}

// Permissions are RabbitMQ's three patterns of the names that a user may touch.
type Permissions struct {
	Configure string `json:"configure"`
	Write     string `json:"write"`
	Read      string `json:"read"`
}

// User makes a broker user with the given permissions in the test's virtual
// host, and returns the URL that logs it in.
func (e *Env) User(permissions Permissions) string {
	e.t.Helper()
	name, password := uniqueName(), rand.Text()
	e.API("PUT", "users/"+name, map[string]string{"password": password, "tags": ""}, nil)
	e.t.Cleanup(func() { e.API("DELETE", "users/"+name, nil, nil) })
	e.API("PUT", "permissions/"+e.Name+"/"+name, permissions, nil)
	u := parseURL(e.t, e.AMQP)
	u.User = url.UserPassword(name, password)
	return u.String()
}

// CloseConnections has the broker close the connections to the test's virtual
// host. The broker lists a connection only some time after it opens, so this
// waits until it lists at least the given number.
func (e *Env) CloseConnections(atLeast int) {
	e.t.Helper()
	var connections []struct{ Name string }
	require.EventuallyWithT(e.t, func(c *assert.CollectT) {
		require.NoError(c, e.Management.Do(e.t.Context(), "GET", "vhosts/"+e.Name+"/connections", nil, &connections))
		require.GreaterOrEqual(c, len(connections), atLeast)
	}, requestTimeout, 100*time.Millisecond)
	for _, connection := range connections {
		e.API("DELETE", "connections/"+url.PathEscape(connection.Name), nil, nil)
	}
}

func uniqueName() string {
	return "belfry_" + strings.ToLower(rand.Text()[:12])
}

func openSQL(t testing.TB, rawURL string) *sql.DB {
	t.Helper()
	db, err := launcher.OpenSQL(rawURL)
	require.NoError(t, err)
	t.Cleanup(func() { db.Close() })
	return db
}

func withPath(t testing.TB, rawURL, name string) string {
	t.Helper()
	u := parseURL(t, rawURL)
	u.Path = "/" + name
	return u.String()
}

func parseURL(t testing.TB, rawURL string) *url.URL {
	t.Helper()
	u, err := url.Parse(rawURL)
	require.NoError(t, err)
	return u
}
