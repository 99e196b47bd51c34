package store

import (
	"database/sql"
	"errors"

	"github.com/go-sql-driver/mysql"
)

// OpenForeign opens another program's database, by an address like Belfry's own.
// Unlike Open it sets nothing up, and accepts a read-only replica.
func OpenForeign(url string) (*sql.DB, error) {
	c, err := newConnector(url)
	if err != nil {
		return nil, err
	}
	if len(c.servers) != 1 {
		return nil, errors.New("MySQL: give the address of one server")
	}
	config := c.servers[0].config
	config.Timeout, config.ReadTimeout, config.ParseTime = connectTimeout, ioTimeout, false
	dialer, err := mysql.NewConnector(config)
	if err != nil {
		return nil, err
	}
	return sql.OpenDB(dialer), nil
}
