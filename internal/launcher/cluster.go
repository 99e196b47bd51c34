package launcher

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/user"
	"path/filepath"
	"strconv"
	"strings"
)

const clusterSize = 3

type server interface {
	Start(context.Context) error
	Kill()
}

// Cluster is three members on loopback, for tests to throw away afterwards. Each
// can be stopped or killed, and rejoins when started while the other two run.
type Cluster[S server] struct {
	Members []S

	folder *folder
}

// Kill ends every member and frees the folder.
func (c *Cluster[S]) Kill() error {
	for _, member := range c.Members {
		member.Kill()
	}
	return c.folder.close()
}

// startCluster has plan make the members, and starts them in turn so that each finds the first.
func startCluster[S server](ctx context.Context, opts Options, plan func(*folder) ([]S, error)) (*Cluster[S], error) {
	if opts.TLS {
		return nil, errors.New("a local cluster cannot use TLS")
	}
	f, err := openFolder(ctx, opts)
	if err != nil {
		return nil, err
	}
	c := &Cluster[S]{folder: f}
	c.Members, err = plan(f)
	if err := errors.Join(err, f.save()); err != nil {
		return nil, errors.Join(err, c.Kill())
	}
	for _, member := range c.Members {
		if err := member.Start(ctx); err != nil {
			return nil, errors.Join(err, c.Kill())
		}
	}
	return c, nil
}

// StartRabbitMQCluster starts three RabbitMQ nodes in a new folder.
func StartRabbitMQCluster(ctx context.Context, opts Options) (*Cluster[*RabbitMQ], error) {
	return startCluster(ctx, opts, func(f *folder) ([]*RabbitMQ, error) {
		var members []*RabbitMQ
		peers := []string{"cluster_formation.peer_discovery_backend = classic_config"}
		for i := 1; i <= clusterSize; i++ {
			r := newRabbitMQ(f, fmt.Sprint(rabbitMQName, i), opts.RabbitMQConfig)
			// A node lists none that starts after it, or it would wait for them.
			peers = append(peers, fmt.Sprintf("cluster_formation.classic_config.nodes.%d = %s", i, r.node))
			if i > 1 {
				r.config = append(r.config, peers...)
			}
			members = append(members, r)
		}
		return members, f.startPortMapper(ctx)
	})
}

// StartMySQL starts a database with no broker, as a cluster of one, in a new folder.
func StartMySQL(ctx context.Context, opts Options) (*Cluster[*MySQL], error) {
	return startCluster(ctx, opts, func(f *folder) (members []*MySQL, err error) {
		m := newMySQL(f, mysqlName)
		if opts.SettableClock {
			err = m.loosenClock(ctx)
		}
		return []*MySQL{m}, err
	})
}

// StartGalera starts three MariaDB nodes in a new folder. It needs the Debian flavor.
// Under root they run as nobody, who must be able to reach the folder's parent.
func StartGalera(ctx context.Context, opts Options) (*Cluster[*MySQL], error) {
	return startCluster(ctx, opts, func(f *folder) ([]*MySQL, error) {
		if f.Flavor != Debian {
			return nil, fmt.Errorf("a Galera cluster needs the %s flavor, not %s", Debian, f.Flavor)
		}
		var members []*MySQL
		var peers []string
		for i := 1; i <= clusterSize; i++ {
			m := newMySQL(f, fmt.Sprint(mysqlName, i))
			if err := m.initialize(ctx); err != nil {
				return nil, err
			}
			if err := m.leaveRoot(); err != nil {
				return nil, err
			}
			members = append(members, m)
			peers = append(peers, hostPort(f.reservePort(fmt.Sprint("galera", i))))
		}
		for i, m := range members {
			m.extraArgs = galeraArgs(peers[i], peers,
				f.reservePort(fmt.Sprint("galera", i+1, ".ist")), f.reservePort(fmt.Sprint("galera", i+1, ".sst")))
		}
		members[0].firstStartArgs = []string{"--wsrep-new-cluster"}
		return members, nil
	})
}

func galeraArgs(self string, peers []string, incrementalPort, snapshotPort int) []string {
	return []string{
		"--wsrep-on=ON",
		"--wsrep-provider=/usr/lib/galera/libgalera_smm.so",
		"--wsrep-cluster-address=gcomm://" + strings.Join(peers, ","),
		"--wsrep-node-name=" + self,
		"--wsrep-node-address=" + self,
		"--wsrep-provider-options=gmcast.listen_addr=tcp://" + self + ";ist.recv_addr=" + hostPort(incrementalPort),
		"--wsrep-sst-method=rsync",
		"--wsrep-sst-receive-address=" + hostPort(snapshotPort),
		"--binlog-format=ROW",
		"--innodb-autoinc-lock-mode=2",
	}
}

// leaveRoot hands the server to the user nobody. A joining member receives its
// data through rsync, which becomes that user when root starts it.
func (m *MySQL) leaveRoot() error {
	if os.Geteuid() != 0 {
		return nil
	}
	m.user = "nobody"
	nobody, err := user.Lookup(m.user)
	if err != nil {
		return err
	}
	uid, err := strconv.Atoi(nobody.Uid)
	if err != nil {
		return err
	}
	if err := os.Chmod(m.folder.dir, 0o711); err != nil {
		return err
	}
	return filepath.WalkDir(m.dir, func(path string, _ fs.DirEntry, err error) error {
		return errors.Join(err, os.Lchown(path, uid, -1))
	})
}
