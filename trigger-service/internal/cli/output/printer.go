// Package output prints for people and for scripts. Nothing that passes through
// it can send a control code to a terminal.
package output

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"strings"
	"time"
	"unicode"
)

// Printer writes results to one stream and remarks to another.
type Printer struct {
	// JSON asks for results as JSON instead of text.
	JSON bool

	out, remarks *escaper
}

// New makes a printer.
func New(stdout, stderr io.Writer) *Printer {
	return &Printer{out: &escaper{to: stdout}, remarks: &escaper{to: stderr}}
}

// Err is the first failure to write a result.
func (p *Printer) Err() error { return p.out.err }

// Linef prints one line of a result, whatever its arguments hold.
func (p *Printer) Linef(format string, args ...any) {
	fmt.Fprintln(p.out, oneLine(fmt.Sprintf(format, args...)))
}

// Notef prints one line that is not part of the result.
func (p *Printer) Notef(format string, args ...any) {
	fmt.Fprintln(p.remarks, oneLine(fmt.Sprintf(format, args...)))
}

// Text prints any number of lines.
func (p *Printer) Text(text string) {
	if text != "" {
		fmt.Fprintln(p.out, strings.TrimSuffix(text, "\n"))
	}
}

// Result prints value as JSON if that was asked for, and otherwise calls forPeople.
func (p *Printer) Result(value any, forPeople func()) error {
	if !p.JSON {
		forPeople()
		return nil
	}
	text, err := indented(value, "")
	p.Text(text)
	return err
}

func indented(value any, prefix string) (string, error) {
	var text strings.Builder
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent(prefix, "  ")
	err := encoder.Encode(value)
	return strings.TrimSuffix(text.String(), "\n"), err
}

// Progress returns a Notef that speaks at most once a second, and not in the first.
func (p *Printer) Progress() func(format string, args ...any) {
	last := time.Now()
	return func(format string, args ...any) {
		if time.Since(last) >= time.Second {
			p.Notef(format, args...)
			last = time.Now()
		}
	}
}

// Waiting repeats a remark, with the time taken so far, until stop is called.
func (p *Printer) Waiting(remark string) (stop func()) {
	started, stopped := time.Now(), make(chan struct{})
	go func() {
		for delay := time.Second; ; delay = 5 * time.Second {
			select {
			case <-stopped:
				return
			case <-time.After(delay):
				p.Notef("%s (%s)", remark, time.Since(started).Round(time.Second))
			}
		}
	}()
	return func() { stopped <- struct{}{} }
}

var oneLine = strings.NewReplacer("\r\n", `\n`, "\n", `\n`, "\t", `\t`).Replace

// escaper spells out control codes as \u001b, which a JSON string reads back as
// the same character. Each write must hold whole characters.
type escaper struct {
	to  io.Writer
	err error
}

func (e *escaper) Write(text []byte) (int, error) {
	safe := make([]byte, 0, len(text))
	for _, r := range string(text) {
		if unicode.IsControl(r) && r != '\n' && r != '\t' {
			safe = fmt.Appendf(safe, `\u%04x`, r)
		} else {
			safe = append(safe, string(r)...)
		}
	}
	if _, err := e.to.Write(safe); err != nil {
		e.err = cmp.Or(e.err, err)
		return 0, err
	}
	return len(text), nil
}
