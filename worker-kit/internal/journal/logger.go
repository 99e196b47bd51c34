package journal

import (
	"bytes"
	"context"
	"log/slog"
	"strings"
	"sync"
)

// Logger writes to the journal and to Echo. Debug lines count only if Echo wants them.
func (j *Journal) Logger() *slog.Logger {
	j.once.Do(func() {
		echo := j.Echo.With("job", j.Task.Job, "run_id", j.Task.MessageID(), "attempt", j.Task.Attempt)
		pad := new(scratch)
		j.logger = slog.New(slog.NewMultiHandler(handler{j, pad, slog.NewTextHandler(pad, nil)}, echo.Handler()))
	})
	return j.logger
}

// handler makes a line of the message and the attributes, which slog spells.
type handler struct {
	journal *Journal
	pad     *scratch
	attrs   slog.Handler
}

type scratch struct {
	sync.Mutex
	bytes.Buffer
}

func (h handler) Enabled(ctx context.Context, level slog.Level) bool {
	return !h.journal.full.Load() && (level >= slog.LevelInfo || h.journal.Echo.Enabled(ctx, level))
}

func (h handler) Handle(ctx context.Context, r slog.Record) error {
	var bare slog.Record
	r.Attrs(func(a slog.Attr) bool { bare.AddAttrs(a); return true })
	h.pad.Lock()
	defer h.pad.Unlock()
	defer h.pad.Reset()
	err := h.attrs.Handle(ctx, bare)
	attrs := strings.TrimPrefix(h.pad.String(), `level=INFO msg=""`)
	h.journal.Add(levelName(r.Level), r.Message+strings.TrimSuffix(attrs, "\n"))
	return err
}

func (h handler) WithAttrs(attrs []slog.Attr) slog.Handler {
	return handler{h.journal, h.pad, h.attrs.WithAttrs(attrs)}
}

func (h handler) WithGroup(name string) slog.Handler {
	return handler{h.journal, h.pad, h.attrs.WithGroup(name)}
}

// levelName drops the offset of a level such as WARN+2.
func levelName(level slog.Level) string {
	return strings.TrimRight(level.String(), "+-0123456789")
}
