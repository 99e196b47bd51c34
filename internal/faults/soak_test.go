//go:build faults

package faults_test

import (
	"cmp"
	"flag"
	"fmt"
	"io"
	"net/http"
	"os"
	"regexp"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/belfry/belfry/internal/faults/stage"
	"github.com/belfry/belfry/internal/faults/worker"
	"github.com/belfry/belfry/internal/testenv"
)

var soakLength = flag.Duration("soak", 0, "the length of the soak (default 5m, or 20s with -short)")

// gauge is a reading that must not grow, and how far it may wander.
type gauge struct {
	name     string
	read     func() int
	slack    func(usual int) int
	readings []int
}

func TestMemoryAndGoroutinesStayFlat(t *testing.T) {
	t.Parallel()
	length := cmp.Or(*soakLength, sized(20*time.Second, 5*time.Minute))
	env := testenv.New(t)
	jobs := stormJobs(sized(100, 300))
	// Long tasks hold goroutines, so there must be moments with none.
	jobs[slices.IndexFunc(jobs, func(j stage.Job) bool { return j.Name == "long" })].Every = 7 * time.Second
	s := stage.New(t, env.DB, env.AMQP, jobs...)
	s.Worker.TakeOverAfter = 2 * time.Second
	nodes, workers := s.Add(2, 2)
	s.Begin()
	s.Flow("long", 0)

	var gauges []*gauge
	watch := func(name string, pid int, goroutines func() int) {
		gauges = append(gauges,
			&gauge{name: name + " MiB", read: func() int { return residentMiB(t, pid) }, slack: func(usual int) int { return 8 + usual/10 }},
			&gauge{name: name + " goroutines", read: goroutines, slack: func(usual int) int { return 20 + usual/10 }})
	}
	for _, n := range nodes {
		watch(n.Name, n.Process().PID(), func() int { return find(t, `(?m)^go_goroutines (\d+)$`, metrics(t, n.URL(), s.Token)) })
	}
	for _, w := range workers {
		pid := w.Process().PID()
		watch(w.Name, pid, func() int { return find(t, `(\d+)`, readFile(t, worker.GoroutinesPath(s.Worker.Dir, pid))) })
	}
	const samples = 60
	for range samples {
		time.Sleep(length / samples)
		for _, g := range gauges {
			g.readings = append(g.readings, g.read())
		}
	}

	// The first third is for warming up. Work in hand only adds to a reading, so each third counts by its least.
	for _, g := range gauges {
		first, middle, last := slices.Min(g.readings[:samples/3]), slices.Min(g.readings[samples/3:2*samples/3]), slices.Min(g.readings[2*samples/3:])
		t.Logf("%s in each third of %s: %d, %d, %d", g.name, length, first, middle, last)
		if !testing.Short() {
			assert.LessOrEqual(t, last, middle+g.slack(middle), g.name)
		}
	}
	s.Verify()
}

func residentMiB(t *testing.T, pid int) int {
	return find(t, `VmRSS:\s+(\d+) kB`, readFile(t, fmt.Sprintf("/proc/%d/status", pid))) >> 10
}

func metrics(t *testing.T, node, token string) []byte {
	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, node+"/metrics", nil)
	require.NoError(t, err)
	request.Header.Set("Authorization", "Bearer "+token)
	response, err := http.DefaultClient.Do(request)
	require.NoError(t, err)
	defer response.Body.Close()
	page, err := io.ReadAll(response.Body)
	require.NoError(t, err)
	return page
}

func readFile(t *testing.T, path string) []byte {
	content, err := os.ReadFile(path)
	require.NoError(t, err)
	return content
}

// find reads the number that a pattern captures.
func find(t *testing.T, pattern string, text []byte) int {
	match := regexp.MustCompile(pattern).FindSubmatch(text)
	require.NotNil(t, match, "no %s in %.200s", pattern, text)
	n, err := strconv.Atoi(string(match[1]))
	require.NoError(t, err)
	return n
}
