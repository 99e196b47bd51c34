// Package journal records the calls of handlers in append-only files, one for
// each process, so that what happened is known without asking Belfry.
package journal

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"sync/atomic"
	"time"

	"github.com/belfry/belfry/internal/wire"
)

// Call is one call of a handler. Its times are by this machine's clock.
type Call struct {
	PID     int       `json:"pid,omitempty"`
	RunID   string    `json:"run,omitempty"`
	Part    int       `json:"part,omitempty"`
	Job     string    `json:"job,omitempty"`
	Slot    time.Time `json:"slot,omitzero"`
	Attempt int       `json:"attempt,omitempty"`
	Start   time.Time `json:"start,omitzero"`
	// End is zero while the handler runs, and for ever if its process died.
	End   time.Time `json:"end,omitzero"`
	Error string    `json:"error,omitempty"`
}

// Succeeded reports whether the handler returned nil.
func (c Call) Succeeded() bool { return !c.End.IsZero() && c.Error == "" }

// line is the start or the end of a process's nth call.
type line struct {
	N int64 `json:"n"`
	Call
}

// Writer is one process's journal. Each line is one write, so SIGKILL loses none.
type Writer struct {
	file  *os.File
	calls atomic.Int64
}

// Create starts a journal in dir.
func Create(dir string) (*Writer, error) {
	file, err := os.CreateTemp(dir, "*.journal")
	return &Writer{file: file}, err
}

// Record calls handle between a line for its start and one for its end. It
// panics if it cannot write them, since a check would then mean nothing.
func (w *Writer) Record(call Call, handle func() error) error {
	n := w.calls.Add(1)
	call.PID, call.Start = os.Getpid(), time.Now()
	w.write(line{n, call})
	err := handle()
	end := Call{End: time.Now()}
	if err != nil {
		end.Error = err.Error()
	}
	w.write(line{n, end})
	return err
}

func (w *Writer) write(l line) {
	if _, err := w.file.Write(append(wire.MustMarshal(&l), '\n')); err != nil {
		panic(err)
	}
}

// Reader follows the journals in a folder as they grow.
type Reader struct {
	dir   string
	calls []Call
	files map[string]*place
}

type place struct {
	offset int64
	// open gives the index of each call that has not ended.
	open map[int64]int
}

// NewReader reads the journals in dir.
func NewReader(dir string) *Reader { return &Reader{dir: dir, files: map[string]*place{}} }

// Calls returns every call so far. The next use of the reader may change them.
func (r *Reader) Calls() ([]Call, error) {
	paths, err := filepath.Glob(filepath.Join(r.dir, "*.journal"))
	for _, path := range paths {
		if r.files[path] == nil {
			r.files[path] = &place{open: map[int64]int{}}
		}
		err = errors.Join(err, r.follow(path, r.files[path]))
	}
	return r.calls, err
}

func (r *Reader) follow(path string, p *place) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	if _, err := file.Seek(p.offset, io.SeekStart); err != nil {
		return err
	}
	news, err := io.ReadAll(file)
	if err != nil {
		return err
	}
	// The last line may still be on its way.
	news = news[:bytes.LastIndexByte(news, '\n')+1]
	p.offset += int64(len(news))
	for text := range bytes.Lines(news) {
		var l line
		if err := wire.Unmarshal(text, &l); err != nil {
			return fmt.Errorf("%s: %w", path, err)
		}
		if i, started := p.open[l.N]; started {
			r.calls[i].End, r.calls[i].Error = l.End, l.Error
			delete(p.open, l.N)
		} else {
			p.open[l.N], r.calls = len(r.calls), append(r.calls, l.Call)
		}
	}
	return nil
}
