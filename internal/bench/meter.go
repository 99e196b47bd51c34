package main

import (
	"fmt"
	"strings"
	"time"

	"github.com/prometheus/procfs"

	"github.com/belfry/belfry/internal/launcher"
	"github.com/belfry/belfry/internal/rig"
)

// meter measures the CPU time that each part of a site uses. It needs Linux.
type meter []*gauge

type gauge struct {
	name string
	pid  int
	used time.Duration
}

func startMeter(servers *launcher.Servers, nodes []*rig.Node, worker *consumer) meter {
	m := meter{{name: "MySQL", pid: servers.MySQL.PID()}, {name: "RabbitMQ", pid: servers.RabbitMQ.PID()}, {name: "worker", pid: worker.PID()}}
	for _, node := range nodes {
		m = append(m, &gauge{name: "node", pid: node.PID()})
	}
	m.stop()
	return m
}

// stop turns each reading into the time used since the one before.
func (m meter) stop() {
	for _, g := range m {
		g.used = cpuTime(g.pid) - g.used
	}
}

func (m meter) each(runs int) string {
	shares := make([]string, len(m))
	for i, g := range m {
		shares[i] = fmt.Sprintf("%s %d µs", g.name, (g.used / time.Duration(runs)).Microseconds())
	}
	return strings.Join(shares, ", ")
}

// peakMemory is the most that the first node has had resident. Without /proc, it is zero.
func (s *site) peakMemory() uint64 {
	process, err := procfs.NewProc(s.nodes[0].PID())
	if err != nil {
		return 0
	}
	status, _ := process.NewStatus() // The same goes here.
	return status.VmHWM
}

// cpuTime is that of a process and its descendants, since a server may be started by a script.
func cpuTime(pid int) (total time.Duration) {
	processes, _ := procfs.AllProcs() // Without /proc, the times show as zero.
	for _, process := range processes {
		switch stat, err := process.Stat(); {
		case err != nil:
		case stat.PID == pid:
			total += time.Duration(stat.CPUTime() * float64(time.Second))
		case stat.PPID == pid:
			total += cpuTime(stat.PID)
		}
	}
	return total
}
