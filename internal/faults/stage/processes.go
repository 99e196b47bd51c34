package stage

import (
	"errors"
	"fmt"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/belfry/belfry/internal/faults/worker"
	"github.com/belfry/belfry/internal/rig"
	"github.com/belfry/belfry/internal/wire"
)

// stopDeadline is well beyond what nodes and workers promise, so only one that hangs misses it.
const stopDeadline = time.Minute

// member is a program that a test can end and start again.
type member struct {
	Name string

	stage   *Stage
	log     *os.File
	process atomic.Pointer[rig.Process]
	frozen  atomic.Bool
}

func (m *member) init(s *Stage, name string) {
	log, err := os.Create(filepath.Join(s.dir, name+".log"))
	require.NoError(s.t, err)
	m.Name, m.stage, m.log = name, s, log
	s.t.Cleanup(func() {
		m.Kill()
		log.Close()
	})
}

// Process is the running process, or nil after Kill or Stop.
func (m *member) Process() *rig.Process { return m.process.Load() }

// Kill ends the process with SIGKILL.
func (m *member) Kill() {
	if p := m.process.Swap(nil); p != nil {
		fmt.Fprintln(m.log, time.Now().Format(time.StampMilli), "SIGKILL")
		p.Kill()
	}
}

// Stop fails the test unless SIGTERM ends the process cleanly and in time.
func (m *member) Stop() {
	m.stage.t.Helper()
	assert.NoError(m.stage.t, m.process.Swap(nil).Stop(stopDeadline), "stopping %s", m.Name)
}

// Freeze suspends the process with SIGSTOP.
func (m *member) Freeze() {
	m.frozen.Store(true)
	m.Process().Signal(syscall.SIGSTOP)
}

// Thaw undoes Freeze.
func (m *member) Thaw() {
	m.Process().Signal(syscall.SIGCONT)
	m.frozen.Store(false)
}

// Died reports whether the process has ended by itself.
func (m *member) Died() bool {
	p := m.Process()
	return p != nil && p.Ended()
}

// Node is a trigger node.
type Node struct {
	member
	site    rig.Site
	current atomic.Pointer[rig.Node]
}

// AddNode starts a node on the given addresses, and waits until it is ready.
func (s *Stage) AddNode(db, amqp string) *Node {
	s.t.Helper()
	n := &Node{site: s.Site}
	n.init(s, fmt.Sprint("node", len(s.nodes)+1))
	n.site.DB, n.site.AMQP, n.site.Log = db, amqp, n.log
	n.Start()
	n.AwaitReady()
	s.mu.Lock()
	defer s.mu.Unlock()
	s.nodes = append(s.nodes, n)
	return n
}

// Start starts the node and waits until it listens. A node that finds no database
// exits, so this tries again as a supervisor would.
func (n *Node) Start() {
	n.stage.t.Helper()
	n.stage.Retry("start "+n.Name, func() error {
		node, err := n.site.StartNode()
		if err != nil {
			return err
		}
		n.stage.Within(patience, func() bool {
			_, silent := errors.AsType[*url.Error](node.Ready())
			return !silent || node.Ended()
		})
		if node.Ended() {
			return errors.New("it ended; see its log")
		}
		n.current.Store(node)
		n.process.Store(node.Process)
		return nil
	})
}

// AwaitReady waits until the node has both services.
func (n *Node) AwaitReady() {
	n.stage.t.Helper()
	n.stage.Retry("find "+n.Name+" ready", n.Ready)
}

// URL is where the node listens, until it is started again.
func (n *Node) URL() string { return n.current.Load().URL }

// Ready gives the answer of /readyz as an error, unless the node is ready.
func (n *Node) Ready() error { return n.current.Load().Ready() }

// Worker is a process of package worker.
type Worker struct {
	member
	program  string
	settings worker.Settings
}

// AddWorker starts a worker on the given address.
func (s *Stage) AddWorker(amqp string) *Worker {
	s.t.Helper()
	w := &Worker{program: s.WorkerProgram, settings: s.Worker}
	w.init(s, fmt.Sprint("worker", len(s.workers)+1))
	w.settings.AMQP = amqp
	w.Start()
	s.workers = append(s.workers, w)
	return w
}

// Start starts the worker, and waits until it would catch a SIGTERM.
func (w *Worker) Start() {
	w.stage.t.Helper()
	cmd := exec.Command(w.program, string(wire.MustMarshal(w.settings)))
	cmd.Stderr = w.log
	p, err := rig.Start(cmd)
	require.NoError(w.stage.t, err)
	w.process.Store(p)
	w.stage.Await(w.Name+" to start", func() bool {
		_, err := os.Stat(worker.GoroutinesPath(w.settings.Dir, p.PID()))
		return err == nil || p.Ended()
	})
}

// Add starts nodes and workers on the stage's own addresses.
func (s *Stage) Add(nodes, workers int) ([]*Node, []*Worker) {
	s.t.Helper()
	for range nodes {
		s.AddNode(s.DB, s.AMQP)
	}
	for range workers {
		s.AddWorker(s.AMQP)
	}
	return slices.Clone(s.nodes[len(s.nodes)-nodes:]), slices.Clone(s.workers[len(s.workers)-workers:])
}
