package store

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"database/sql/driver"
	"errors"
	"fmt"
	"net"
	"net/url"
	"os"
	"strings"
	"sync/atomic"
	"time"

	"github.com/go-sql-driver/mysql"

	"github.com/belfry/belfry/internal/address"
)

const (
	// idleLimit is how long a frozen node keeps its row locks.
	idleLimit      = 3 * time.Second
	connectTimeout = 3 * time.Second
	// ioTimeout bounds COMMIT, which does not watch its context.
	ioTimeout = 15 * time.Second
	// shunFor is how long an address that failed is tried last.
	shunFor = 15 * time.Second
)

// ErrUnreachable marks a failure to reach any writable server.
var ErrUnreachable = errors.New("cannot connect to MySQL")

// connector opens connections to the first of its servers that takes writes. All
// nodes go by the same order, so they meet on one server and share its locks.
type connector struct {
	servers []*server
	hosts   string
	mariaDB atomic.Bool
	// patient connections have no time limits, for migrations.
	patient bool
}

type server struct {
	config   *mysql.Config
	failedAt atomic.Pointer[time.Time]
}

func newConnector(list string) (*connector, error) {
	urls, err := address.ParseList(list, "mysql")
	if err != nil {
		return nil, fmt.Errorf("MySQL: %w", err)
	}
	c := &connector{hosts: address.Hosts(urls)}
	for _, u := range urls {
		config, err := configure(u)
		if err != nil {
			return nil, fmt.Errorf("MySQL at %s: %w", u.Host, err)
		}
		c.servers = append(c.servers, &server{config: config})
	}
	return c, nil
}

// CheckURLs refuses addresses that Open could not use, without connecting.
func CheckURLs(list string) error {
	_, err := newConnector(list)
	return err
}

func configure(u *url.URL) (*mysql.Config, error) {
	config := mysql.NewConfig()
	config.Net, config.Addr = "tcp", net.JoinHostPort(u.Hostname(), cmp.Or(u.Port(), "3306"))
	config.User = u.User.Username()
	config.Passwd, _ = u.User.Password()
	if config.DBName = strings.TrimPrefix(u.Path, "/"); config.DBName == "" {
		return nil, errors.New("the address names no database: end it with /name")
	}
	config.ParseTime, config.InterpolateParams, config.RejectReadOnly = true, true, true
	// Everything is stored as bytes, so there is nothing for the server to convert.
	config.Collation = "binary"
	config.Logger = &mysql.NopLogger{}
	var err error
	if config.TLS, err = tlsConfig(u.Query()); err != nil {
		return nil, err
	}
	return config, config.Apply(mysql.TimeTruncate(time.Microsecond))
}

// tlsConfig takes the same options as an amqps:// URL.
func tlsConfig(options url.Values) (*tls.Config, error) {
	if len(options) == 0 {
		return nil, nil
	}
	for name := range options {
		if name != "cacertfile" && name != "certfile" && name != "keyfile" && (name != "tls" || options.Get(name) != "true") {
			return nil, fmt.Errorf("the address has the option %.40q; it takes only tls=true, cacertfile, certfile and keyfile", name)
		}
	}
	config := &tls.Config{MinVersion: tls.VersionTLS12}
	if path := options.Get("cacertfile"); path != "" {
		pem, err := os.ReadFile(path)
		if err != nil {
			return nil, err
		}
		if config.RootCAs = x509.NewCertPool(); !config.RootCAs.AppendCertsFromPEM(pem) {
			return nil, fmt.Errorf("%s holds no PEM certificate", path)
		}
	}
	if path := options.Get("certfile"); path != "" {
		pair, err := tls.LoadX509KeyPair(path, options.Get("keyfile"))
		if err != nil {
			return nil, err
		}
		config.Certificates = []tls.Certificate{pair}
	}
	return config, nil
}

func (c *connector) Driver() driver.Driver { return mysql.MySQLDriver{} }

func (c *connector) Connect(ctx context.Context) (driver.Conn, error) {
	var healthy, shunned []*server
	for _, s := range c.servers {
		if at := s.failedAt.Load(); at != nil && time.Since(*at) < shunFor {
			shunned = append(shunned, s)
		} else {
			healthy = append(healthy, s)
		}
	}
	var err error
	for _, s := range append(healthy, shunned...) {
		var conn driver.Conn
		if conn, err = c.connect(ctx, s.config.Clone()); err == nil {
			return conn, nil
		}
		if ctx.Err() != nil {
			break
		}
		s.failedAt.Store(new(time.Now()))
	}
	return nil, fmt.Errorf("%w at %s: %w", ErrUnreachable, c.hosts, err)
}

func (c *connector) connect(ctx context.Context, config *mysql.Config) (driver.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, connectTimeout)
	defer cancel()
	if !c.patient {
		config.ReadTimeout, config.WriteTimeout = ioTimeout, ioTimeout
	}
	dialer, err := mysql.NewConnector(config)
	if err != nil {
		return nil, err
	}
	conn, err := dialer.Connect(ctx)
	if err != nil {
		return nil, err
	}
	if err := c.prepare(ctx, conn); err != nil {
		conn.Close()
		return nil, err
	}
	return conn, nil
}

// prepare refuses a server that takes no writes, and sets up the session.
func (c *connector) prepare(ctx context.Context, conn driver.Conn) error {
	// A Galera member must catch up before each read, or a report could come before
	// its run. One that has lost its quorum cannot, so it fails the query below.
	_, err := conn.(driver.ExecerContext).ExecContext(ctx, "SET SESSION wsrep_sync_wait = 1", nil)
	if err != nil && errorNumber(err) != errUnknownVariable {
		return err
	}
	rows, err := conn.(driver.QueryerContext).QueryContext(ctx, "SELECT VERSION() LIKE '%MariaDB%', @@read_only = 0", nil)
	if err != nil {
		return err
	}
	facts := make([]driver.Value, 2)
	if err := errors.Join(rows.Next(facts), rows.Close()); err != nil {
		return err
	}
	mariaDB, writable := facts[0] == int64(1), facts[1] == int64(1)
	if !writable {
		return errors.New("the server is read-only")
	}
	c.mariaDB.Store(mariaDB)

	// Without the dive limit, estimating each range of a long IN list costs more than reading it.
	settings := "SET SESSION time_zone = '+00:00', sql_mode = 'STRICT_ALL_TABLES', autocommit = 1, innodb_lock_wait_timeout = 10, eq_range_index_dive_limit = 2"
	if !c.patient {
		// A frozen node is either silent or not reading, and each has its own limit.
		settings += fmt.Sprintf(", wait_timeout = %[1]d, net_write_timeout = %[1]d, net_read_timeout = %[1]d", idleLimit/time.Second)
	}
	if mariaDB {
		// MariaDB would turn a long IN list into a join, which can lock the whole table.
		settings += ", in_predicate_conversion_threshold = 0"
	}
	for _, statement := range []string{settings, "SET SESSION TRANSACTION ISOLATION LEVEL READ COMMITTED"} {
		if _, err := conn.(driver.ExecerContext).ExecContext(ctx, statement, nil); err != nil {
			return err
		}
	}
	return nil
}

// Unavailable reports whether an error comes from the database being away or busy, and not from the request.
func Unavailable(err error) bool {
	_, network := errors.AsType[net.Error](err)
	return network || lostRace(err) || errorNumber(err) == errNoQuorum || errors.Is(err, ErrUnreachable) || errors.Is(err, mysql.ErrInvalidConn) || errors.Is(err, driver.ErrBadConn)
}
