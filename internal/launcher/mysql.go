package launcher

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/go-sql-driver/mysql"
)

const mysqlName = "mysql"

// MySQLAddress says how to reach a database server.
type MySQLAddress struct {
	// URL is for Belfry. Its account owns the databases whose names start with
	// "belfry", and has no other privilege.
	URL string
	// AdminURL is the same database through an account that may do anything.
	AdminURL string
}

func (s state) mysqlAddress(name string) MySQLAddress {
	host := hostPort(s.Ports[name])
	return MySQLAddress{
		URL:      fmt.Sprintf("mysql://belfry:%s@%s/belfry", s.MySQLPassword, host),
		AdminURL: fmt.Sprintf("mysql://admin:%s@%s/belfry", s.MySQLAdminPassword, host),
	}
}

// OpenSQL returns a connection pool for a mysql:// URL that this package gave out.
func OpenSQL(rawURL string) (*sql.DB, error) {
	u, err := url.Parse(rawURL)
	if err != nil {
		return nil, err
	}
	config := mysql.NewConfig()
	config.Net, config.Addr, config.DBName = "tcp", u.Host, strings.TrimPrefix(u.Path, "/")
	config.User = u.User.Username()
	config.Passwd, _ = u.User.Password()
	config.ParseTime = true
	config.Logger = &mysql.NopLogger{}
	connector, err := mysql.NewConnector(config)
	if err != nil {
		return nil, err
	}
	return sql.OpenDB(connector), nil
}

// MySQL is a MySQL or MariaDB server.
type MySQL struct {
	MySQLAddress
	daemon

	folder         *folder
	dir            string
	port           int
	user           string // whom it runs as when root starts it
	extraArgs      []string
	firstStartArgs []string
	serverEnv      []string
}

func newMySQL(f *folder, name string) *MySQL {
	m := &MySQL{folder: f, dir: filepath.Join(f.dir, name), port: f.reservePort(name), user: "root"}
	m.MySQLAddress = f.mysqlAddress(name)
	m.title, m.LogPath = "MySQL", filepath.Join(f.dir, name+".log")
	if f.programs.isMariaDB() {
		m.title = "MariaDB"
	}
	return m
}

// Start starts the server and waits until it answers queries.
func (m *MySQL) Start(ctx context.Context) error {
	if err := m.initialize(ctx); err != nil {
		return err
	}
	cmd := m.command(m.folder.programs.mysqld, append(m.serverArgs(), m.firstStartArgs...)...)
	cmd.Env, m.firstStartArgs = append(cmd.Env, m.serverEnv...), nil
	return m.start(ctx, cmd, func(ctx context.Context) error {
		return m.exec(ctx, "SELECT COUNT(*) FROM mysql.db")
	})
}

func (m *MySQL) serverArgs() []string {
	args := []string{
		"--datadir=" + filepath.Join(m.dir, "data"),
		"--bind-address=" + loopback,
		fmt.Sprint("--port=", m.port),
		"--socket=mysql.sock", // Relative, because a socket's path may have only about 100 bytes.
		"--pid-file=mysql.pid",
		"--skip-name-resolve",
		"--max-connections=1000",
		"--character-set-server=utf8mb4",
		"--innodb-buffer-pool-size=512M",
	}
	args = append(args, m.extraArgs...)
	if os.Geteuid() == 0 {
		args = append(args, "--user="+m.user)
	}
	if m.folder.programs.isMariaDB() {
		return append(args, "--innodb-log-file-size=256M")
	}
	return append(args, "--innodb-redo-log-capacity=256M", "--mysqlx=OFF")
}

// command keeps a program away from the system's option files, and from /tmp,
// where a starting server deletes the temporary tables of others.
func (m *MySQL) command(program string, args ...string) *exec.Cmd {
	cmd := exec.Command(program, append([]string{"--no-defaults"}, args...)...)
	cmd.Dir = m.dir
	cmd.Env = []string{"PATH=" + os.Getenv("PATH"), "HOME=" + m.dir, "TMPDIR=" + m.dir}
	return cmd
}

// initialize makes the data folder and the accounts, unless they exist. It works
// under another name, so that an interrupted first start leaves nothing half made.
func (m *MySQL) initialize(ctx context.Context) error {
	data, draft, script := filepath.Join(m.dir, "data"), filepath.Join(m.dir, "draft"), filepath.Join(m.dir, "accounts.sql")
	if _, err := os.Stat(data); err == nil {
		return nil
	}
	if err := os.RemoveAll(draft); err != nil {
		return err
	}
	p := m.folder.programs
	cmd := m.command(p.mysqld, "--initialize-insecure", "--datadir="+draft, "--init-file="+script)
	dropRoot := "DROP USER root@localhost;"
	if p.isMariaDB() {
		// This is a shell script that splits some paths at spaces.
		cmd = m.command(p.mariaDBInstallDB, "--datadir=./draft", "--extra-file=accounts.sql", "--skip-test-db",
			"--skip-name-resolve", "--auth-root-authentication-method=normal", "--innodb-log-file-size=256M")
		dropRoot = "DELETE FROM mysql.global_priv WHERE user = 'root';\nDELETE FROM mysql.proxies_priv;\nFLUSH PRIVILEGES;"
	}
	if err := writePrivate(script, fmt.Sprintf(accountsSQL, dropRoot, m.folder.MySQLAdminPassword, m.folder.MySQLPassword)); err != nil {
		return err
	}
	if err := errors.Join(m.run(ctx, "initialize", cmd), os.Remove(script)); err != nil {
		return err
	}
	return os.Rename(draft, data)
}

const accountsSQL = `%s
CREATE USER admin@'127.0.0.1' IDENTIFIED BY '%s';
GRANT ALL ON *.* TO admin@'127.0.0.1' WITH GRANT OPTION;
CREATE USER belfry@'127.0.0.1' IDENTIFIED BY '%s';
GRANT ALL ON ` + "`belfry%%`" + `.* TO belfry@'127.0.0.1';
CREATE DATABASE belfry CHARACTER SET utf8mb4;
`

// SetReadOnly makes the server refuse, or again accept, writes through URL, as a replica does.
func (m *MySQL) SetReadOnly(ctx context.Context, on bool) error {
	return m.exec(ctx, fmt.Sprint("SET GLOBAL read_only = ", on))
}

func (m *MySQL) exec(ctx context.Context, statement string) error {
	db, err := OpenSQL(m.AdminURL)
	if err != nil {
		return err
	}
	defer db.Close()
	_, err = db.ExecContext(ctx, statement)
	return err
}
