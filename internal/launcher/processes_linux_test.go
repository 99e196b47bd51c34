package launcher_test

import (
	"bufio"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/procfs"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/belfry/belfry/internal/launcher"
	"github.com/belfry/belfry/internal/testenv"
)

func TestServersStayOnLoopbackAndEndWithAKilledParent(t *testing.T) {
	t.Parallel()
	parent := exec.Command(testenv.Binary(t, "internal/testenv/withservers"), "sh", "-c", "echo $"+testenv.ServersVariable+"; read _")
	parent.Env = append(os.Environ(), "TMPDIR="+t.TempDir())
	parent.Stderr = os.Stderr
	_, err := parent.StdinPipe()
	require.NoError(t, err)
	stdout, err := parent.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, parent.Start())
	t.Cleanup(func() { _, _ = parent.Process.Kill(), parent.Wait() })
	dir, err := bufio.NewReader(stdout).ReadString('\n')
	require.NoError(t, err)
	dir = strings.TrimSpace(dir)

	// They are MySQL, AMQP, management, Erlang's distribution and its port mapper.
	assert.Len(t, loopbackPorts(t, dir), 5)
	_, broker, err := launcher.Lookup(dir)
	require.NoError(t, err)
	for _, p := range processesIn(t, dir) {
		args, _ := p.CmdLine()
		env, _ := p.Environ()
		assert.NotContains(t, fmt.Sprint(args, env), broker.Management.Password)
	}

	require.NoError(t, parent.Process.Kill())
	require.EventuallyWithT(t, func(c *assert.CollectT) {
		assert.Empty(c, processesIn(c, dir))
	}, patience, 50*time.Millisecond)
}

// processesIn returns the processes that work in dir or below it.
func processesIn(t require.TestingT, dir string) procfs.Procs {
	all, err := procfs.AllProcs()
	require.NoError(t, err)
	return slices.DeleteFunc(all, func(p procfs.Proc) bool {
		cwd, _ := p.Cwd()
		return !strings.HasPrefix(cwd+"/", dir+"/")
	})
}

// loopbackPorts returns the TCP ports that the processes in dir listen on, and
// fails the test if any is open to the network.
func loopbackPorts(t *testing.T, dir string) map[uint64]bool {
	t.Helper()
	var open []string
	for _, p := range processesIn(t, dir) {
		targets, _ := p.FileDescriptorTargets() // A helper process may have ended since.
		open = append(open, targets...)
	}
	proc, err := procfs.NewDefaultFS()
	require.NoError(t, err)
	v4, err := proc.NetTCP() //nolint:staticcheck // Netlink is quicker, but needs another module.
	require.NoError(t, err)
	v6, _ := proc.NetTCP6() //nolint:staticcheck // As above. The system may have no IPv6.

	const listening = 0x0a
	ports := map[uint64]bool{}
	for _, socket := range append(v4, v6...) {
		if socket.St == listening && slices.Contains(open, fmt.Sprintf("socket:[%d]", socket.Inode)) {
			assert.True(t, socket.LocalAddr.IsLoopback(), "port %d listens on %s", socket.LocalPort, socket.LocalAddr)
			ports[socket.LocalPort] = true
		}
	}
	return ports
}
