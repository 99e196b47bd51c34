package journal

import (
	"fmt"
	"log/slog"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/belfry/belfry/schemas"
)

func open(b *Backlog) *Journal {
	return &Journal{Backlog: b, Task: &schemas.Task{}, Echo: slog.New(slog.DiscardHandler)}
}

func take(b *Backlog) (lines []string) {
	for _, logs := range b.Take() {
		for _, e := range logs.Entries {
			for _, line := range e.Lines {
				lines = append(lines, line.Level+" "+line.Text)
			}
		}
	}
	return lines
}

func TestALineIsItsMessageAndAttributes(t *testing.T) {
	j := open(NewBacklog())
	j.Logger().Debug("unwanted")
	j.Logger().Info("plain \xff")
	j.Logger().With("msg", "a b").WithGroup("g").Log(t.Context(), slog.LevelWarn+2, "full", "level", 1)
	j.Close()
	j.Logger().Info("too late")
	assert.Equal(t, []string{"INFO plain \uFFFD", `WARN full msg="a b" g.level=1`}, take(j.Backlog))
}

func TestAnAttemptsLogEndsWithOneVisibleCut(t *testing.T) {
	for _, text := range []string{"", strings.Repeat("x", 3*schemas.MaxLogLine)} {
		j := open(NewBacklog())
		var lines []string
		for range 30_000 {
			j.Add("INFO", text)
			lines = append(lines, take(j.Backlog)...)
		}
		assert.LessOrEqual(t, len(lines[0]), len("INFO ")+schemas.MaxLogLine)
		assert.LessOrEqual(t, len(strings.Join(lines, "")), schemas.MaxLogBytes)
		assert.Equal(t, "WARN "+fullText, lines[len(lines)-1])
		assert.Equal(t, lines[0], lines[len(lines)-2])

		j.Progress(schemas.Progress{Done: 1})
		assert.Len(t, j.Backlog.Take(), 1, "progress outlasts the cut")
	}
}

func TestAFullBacklogDropsLinesVisiblyAndStaysBounded(t *testing.T) {
	b := NewBacklog()
	for b.size < maxBacklog {
		open(b).Add("INFO", strings.Repeat("x", 8000))
	}
	j := open(b)
	j.Add("INFO", "lost")
	j.Add("INFO", "lost too")
	lines := take(b)
	assert.Equal(t, "WARN "+gapText, lines[len(lines)-1])
	assert.NotContains(t, lines[len(lines)-2], gapText)
	j.Add("INFO", "kept")
	assert.Equal(t, []string{"INFO kept"}, take(b))

	for range 100_000 {
		open(b).Add("INFO", "x")
	}
	assert.Less(t, b.size, maxBacklog+reserve+1000)
	assert.Greater(t, len(b.Take()), 30, "in messages of bounded size")
}

func TestOnlyTheLatestProgressIsKept(t *testing.T) {
	j := open(NewBacklog())
	for i := range int64(1000) {
		j.Progress(schemas.Progress{Done: i})
	}
	messages := j.Backlog.Take()
	require.Len(t, messages, 1)
	assert.Equal(t, []schemas.LogEntry{{Progress: &schemas.Progress{Done: 999}}}, messages[0].Entries)
}

func TestAStreamIsCutIntoLines(t *testing.T) {
	s := &Stream{Journal: open(NewBacklog()), Level: "STDOUT"}
	for _, chunk := range []string{"on", "e\r\n\ntwo\n", strings.Repeat("x", 50_000), "x\nlast"} {
		fmt.Fprint(s, chunk)
	}
	s.Flush()
	long := strings.Repeat("x", schemas.MaxLogLine-len("…")) + "…"
	assert.Equal(t, []string{"STDOUT one", "STDOUT ", "STDOUT two", "STDOUT " + long, "STDOUT last"}, take(s.Journal.Backlog))
}
