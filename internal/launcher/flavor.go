package launcher

import (
	"cmp"
	"context"
	_ "embed"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"

	"github.com/gofrs/flock"
)

// Flavor names a pair of servers by where they come from.
type Flavor string

const (
	Conda    Flavor = "conda"    // MySQL 9 and RabbitMQ 4.2 from conda-forge
	Debian   Flavor = "debian"   // MariaDB and RabbitMQ from apt
	Homebrew Flavor = "homebrew" // MySQL and RabbitMQ from Homebrew
)

// flavors is in order of preference: conda-forge's needs no root and changes nothing outside a cache.
var flavors = []Flavor{Conda, Debian, Homebrew}

// programs says where a flavor's servers are and how to install them.
type programs struct {
	title            string
	mysqld           string
	mariaDBInstallDB string // empty for MySQL, whose server makes its own data folder
	rabbitMQScripts  string // the real ones, not the wrappers that switch user
	erlangBin        string

	installer string   // the package manager
	install   []string // the command that has it install the servers
}

//go:embed install-apt.sh
var installWithApt string

func (f Flavor) programs(cache string) programs {
	switch f {
	case Conda:
		prefix := filepath.Join(cache, "conda")
		return programs{
			title:           "MySQL and RabbitMQ (conda-forge)",
			mysqld:          prefix + "/bin/mysqld",
			rabbitMQScripts: prefix + "/lib/rabbitmq/sbin",
			erlangBin:       prefix + "/bin",
			installer:       "micromamba",
			install: []string{"micromamba", "create", "--yes", "--quiet", "--root-prefix", filepath.Join(cache, "mamba"), "--prefix", prefix,
				"--override-channels", "--channel", "conda-forge", "mysql-server=9", "rabbitmq-server=4.2"},
		}
	case Debian:
		install := []string{"/bin/sh", "-c", installWithApt}
		if os.Geteuid() != 0 {
			install = append([]string{"sudo"}, install...)
		}
		return programs{
			title:            "MariaDB and RabbitMQ (Debian)",
			mysqld:           "/usr/sbin/mariadbd",
			mariaDBInstallDB: "/usr/bin/mariadb-install-db",
			rabbitMQScripts:  "/usr/lib/rabbitmq/bin",
			erlangBin:        "/usr/bin",
			installer:        "apt-get",
			install:          install,
		}
	default:
		opt := filepath.Join(homebrewPrefix(), "opt")
		return programs{
			title:           "MySQL and RabbitMQ (Homebrew)",
			mysqld:          opt + "/mysql/bin/mysqld",
			rabbitMQScripts: opt + "/rabbitmq/sbin",
			erlangBin:       opt + "/erlang/bin",
			installer:       "brew",
			install:         []string{"brew", "install", "mysql", "rabbitmq", "erlang"},
		}
	}
}

func homebrewPrefix() string {
	brew, _ := exec.LookPath("brew") // Without it, nothing is found under the usual prefix either.
	return filepath.Dir(filepath.Dir(cmp.Or(brew, "/opt/homebrew/bin/brew")))
}

func (p programs) isMariaDB() bool { return p.mariaDBInstallDB != "" }

func (p programs) installed() bool {
	return runnable(p.mysqld) && (!p.isMariaDB() || runnable(p.mariaDBInstallDB)) &&
		runnable(filepath.Join(p.rabbitMQScripts, "rabbitmq-server")) && runnable(filepath.Join(p.erlangBin, "epmd"))
}

func runnable(program string) bool {
	_, err := exec.LookPath(program)
	return err == nil
}

// findOrInstall returns the wanted flavor's programs, or any flavor's if none is wanted.
func findOrInstall(ctx context.Context, wanted Flavor, log io.Writer) (Flavor, programs, error) {
	candidates := flavors
	if wanted != "" {
		if !slices.Contains(flavors, wanted) {
			return "", programs{}, fmt.Errorf("unknown flavor %q; use one of %v", wanted, flavors)
		}
		candidates = []Flavor{wanted}
	}
	cache, err := os.UserCacheDir()
	if err != nil {
		return "", programs{}, err
	}
	cache = filepath.Join(cache, "belfry")
	// Test processes start side by side, so one installs while the others wait.
	// A user who cannot write to the cache can still use what is installed.
	lock := flock.New(filepath.Join(cache, "install.lock"))
	defer lock.Close()
	lockErr := os.MkdirAll(cache, 0o700)
	if lockErr == nil {
		_, lockErr = lock.TryLockContext(ctx, probeEvery)
	}

	for _, flavor := range candidates {
		if p := flavor.programs(cache); p.installed() {
			return flavor, p, nil
		}
	}
	if lockErr != nil {
		return "", programs{}, fmt.Errorf("install the servers: %w", lockErr)
	}
	var installers []string
	for _, flavor := range candidates {
		p := flavor.programs(cache)
		if runnable(p.installer) {
			return flavor, p, p.runInstaller(ctx, log)
		}
		installers = append(installers, p.installer)
	}
	return "", programs{}, fmt.Errorf("MySQL and RabbitMQ are not installed, and installing them needs one of %v on PATH", installers)
}

func (p programs) runInstaller(ctx context.Context, log io.Writer) error {
	fmt.Fprintf(log, "%s are missing; installing them with %s\n", p.title, p.installer)
	cmd := exec.CommandContext(ctx, p.install[0], p.install[1:]...)
	cmd.Stdout, cmd.Stderr = log, log
	err := cmd.Run()
	if err == nil && !p.installed() {
		err = errors.New("they are still missing")
	}
	if err != nil {
		return fmt.Errorf("install %s with %s: %w", p.title, p.installer, err)
	}
	return nil
}
