//go:build unix

package command

import (
	"io"
	"strings"
	"sync"
)

// tailSize leaves room in a report's error for what comes before it.
const tailSize = 2 << 10

// tail keeps the end of what is written to it.
type tail struct {
	kept []byte
	cut  bool
}

func (t *tail) Write(p []byte) (int, error) {
	t.kept = append(t.kept, p...)
	if extra := len(t.kept) - tailSize; extra > 0 {
		t.kept, t.cut = t.kept[:copy(t.kept, t.kept[extra:])], true
	}
	return len(p), nil
}

func (t *tail) String() string {
	text := strings.TrimSpace(strings.ToValidUTF8(string(t.kept), "\uFFFD"))
	if t.cut {
		return "…" + text
	}
	return text
}

// shared lets concurrent commands write to one place.
type shared struct {
	turns *sync.Mutex
	to    io.Writer
}

// Write never fails, because a broken log is no reason to fail a job.
func (s shared) Write(p []byte) (int, error) {
	if s.to != nil {
		s.turns.Lock()
		defer s.turns.Unlock()
		_, _ = s.to.Write(p)
	}
	return len(p), nil
}
