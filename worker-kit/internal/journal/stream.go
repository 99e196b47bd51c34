package journal

import (
	"bytes"

	"github.com/belfry/belfry/schemas"
)

// Stream logs what is written to it, line by line. It is for one goroutine at a time.
type Stream struct {
	Journal *Journal
	Level   string
	line    []byte
}

func (s *Stream) Write(p []byte) (int, error) {
	for piece := range bytes.Lines(p) {
		if s.Journal.full.Load() {
			break
		}
		// A little more than fits, so that the journal marks the cut.
		room := schemas.MaxLogLine + len("\r\n") + 1 - len(s.line)
		s.line = append(s.line, piece[:min(len(piece), room)]...)
		if piece[len(piece)-1] == '\n' {
			s.Flush()
		}
	}
	return len(p), nil
}

// Flush logs a line that has not ended.
func (s *Stream) Flush() {
	if len(s.line) > 0 {
		s.Journal.Add(s.Level, string(bytes.TrimRight(s.line, "\r\n")))
		s.line = s.line[:0]
	}
}
