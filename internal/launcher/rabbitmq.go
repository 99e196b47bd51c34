package launcher

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
)

const (
	rabbitMQName   = "rabbitmq"
	portMapperName = "epmd"
)

// RabbitMQAddress says how to reach a broker.
type RabbitMQAddress struct {
	// URL is for Belfry and its workers.
	URL string
	// Management is the management UI and its API.
	Management Management
}

func (s state) rabbitMQAddress(name string) RabbitMQAddress {
	return RabbitMQAddress{
		URL: fmt.Sprintf("amqp://belfry:%s@%s/belfry", s.RabbitMQPassword, hostPort(s.Ports[name])),
		Management: Management{
			URL:      "http://" + hostPort(s.Ports[name+".management"]),
			User:     "belfry",
			Password: s.RabbitMQPassword,
		},
	}
}

// RabbitMQ is one broker node.
type RabbitMQ struct {
	RabbitMQAddress
	// TLSURL is URL's amqps:// twin, if Options.TLS is set.
	TLSURL string
	daemon

	folder           *folder
	dir              string
	node             string
	port             int
	distributionPort int
	config           []string
}

func newRabbitMQ(f *folder, name string, extraConfig []string) *RabbitMQ {
	r := &RabbitMQ{
		folder:           f,
		dir:              filepath.Join(f.dir, name),
		node:             name + "@localhost",
		port:             f.reservePort(name),
		distributionPort: f.reservePort(name + ".distribution"),
	}
	r.config = slices.Concat([]string{
		"listeners.tcp.default = " + hostPort(r.port),
		"management.tcp.ip = " + loopback,
		fmt.Sprint("management.tcp.port = ", f.reservePort(name+".management")),
		"default_vhost = belfry",
		"default_user = belfry",
		"default_pass = " + f.RabbitMQPassword,
		"log.console = true",
		"log.console.use_colors = off",
		"log.file = false",
	}, extraConfig)
	r.RabbitMQAddress = f.rabbitMQAddress(name)
	r.title, r.LogPath = "RabbitMQ", filepath.Join(f.dir, name+".log")
	return r
}

// Start starts the node and waits until it accepts clients.
func (r *RabbitMQ) Start(ctx context.Context) error {
	for name, content := range map[string]string{
		"rabbitmq.conf":   strings.Join(r.config, "\n") + "\n",
		"enabled_plugins": "[rabbitmq_management].\n",
		".erlang.cookie":  r.folder.ErlangCookie,
	} {
		if err := writePrivate(filepath.Join(r.dir, name), content); err != nil {
			return err
		}
	}
	return r.start(ctx, r.command("rabbitmq-server", "-noinput"), func(ctx context.Context) error {
		// The AMQP listener is the last thing that a node starts.
		if err := accepts(ctx, r.port); err != nil {
			return err
		}
		return r.Management.Do(ctx, "GET", "whoami", nil, nil)
	})
}

// SetMemoryAlarm raises or clears the alarm that blocks publishers, by moving
// the node's memory limit to zero or back. A restart clears it too.
func (r *RabbitMQ) SetMemoryAlarm(ctx context.Context, on bool) error {
	limit := "element(2, application:get_env(rabbit, vm_memory_high_watermark))"
	if on {
		limit = "0"
	}
	return r.run(ctx, "set the memory limit of",
		r.command("rabbitmqctl", "eval", "ok = vm_memory_monitor:set_vm_memory_high_watermark("+limit+")."))
}

// command runs one of RabbitMQ's scripts with every file it reads inside the node's folder.
func (r *RabbitMQ) command(script string, args ...string) *exec.Cmd {
	cmd := exec.Command(filepath.Join(r.folder.programs.rabbitMQScripts, script), args...)
	cmd.Dir = r.dir
	cmd.Env = append(r.folder.erlangEnv(),
		"HOME="+r.dir,
		"RABBITMQ_NODENAME="+r.node,
		fmt.Sprint("RABBITMQ_DIST_PORT=", r.distributionPort),
		"RABBITMQ_CONF_ENV_FILE="+filepath.Join(r.dir, "rabbitmq-env.conf"),
		"RABBITMQ_CONFIG_FILE="+filepath.Join(r.dir, "rabbitmq.conf"),
		"RABBITMQ_CONFIG_FILES="+filepath.Join(r.dir, "conf.d"),
		"RABBITMQ_ADVANCED_CONFIG_FILE="+filepath.Join(r.dir, "advanced.config"),
		"RABBITMQ_ENABLED_PLUGINS_FILE="+filepath.Join(r.dir, "enabled_plugins"),
		"RABBITMQ_MNESIA_BASE="+r.dataDir(),
		"RABBITMQ_LOG_BASE="+r.dir,
		"RABBITMQ_SCHEDULER_BIND_TYPE=u", // The cores are shared, so no pinning and no spinning.
		"RABBITMQ_SCHEDULER_BUSY_WAIT_THRESHOLD=none",
		"RABBITMQ_ALLOW_INPUT=1", // The script then becomes the server, so signals reach it.
	)
	return cmd
}

// dataDir avoids the folder's own name where it can: RabbitMQ 3.10 passes this
// path to a shell unquoted, and never starts if it holds an apostrophe.
func (r *RabbitMQ) dataDir() string {
	if runtime.GOOS == "linux" {
		return "/proc/self/cwd/data"
	}
	return filepath.Join(r.dir, "data")
}

// erlangEnv holds every Erlang program, RabbitMQ's own helpers included, to
// loopback and to the folder's port mapper.
func (f *folder) erlangEnv() []string {
	return []string{
		"PATH=" + f.programs.erlangBin + string(os.PathListSeparator) + os.Getenv("PATH"),
		"LC_ALL=C.UTF-8",
		"ERL_AFLAGS=-start_epmd false -kernel inet_dist_use_interface {127,0,0,1}",
		"ERL_EPMD_ADDRESS=" + loopback,
		fmt.Sprint("ERL_EPMD_PORT=", f.Ports[portMapperName]),
		"ERL_CRASH_DUMP_SECONDS=0",
	}
}

// startPortMapper starts epmd, through which Erlang nodes find each other. Left
// to itself, Erlang starts one that listens on every address and never ends.
func (f *folder) startPortMapper(ctx context.Context) error {
	f.portMapper.title, f.portMapper.LogPath = "Erlang's port mapper", filepath.Join(f.dir, portMapperName+".log")
	cmd := exec.Command(filepath.Join(f.programs.erlangBin, "epmd"))
	cmd.Dir, cmd.Env = f.dir, f.erlangEnv()
	return f.portMapper.start(ctx, cmd, func(ctx context.Context) error {
		return accepts(ctx, f.Ports[portMapperName])
	})
}
