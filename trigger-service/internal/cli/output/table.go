package output

import (
	"bytes"
	"cmp"
	"fmt"
	"iter"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/belfry/belfry/internal/wire"
)

const (
	maxCell = 200
	// screenful is how many rows are aligned together, so that a long list is never held whole.
	screenful = 1000
)

// Table says how to show a list to people.
type Table[T any] struct {
	// Columns are the headings, separated by spaces. A column with nothing in it is left out.
	Columns string
	Row     func(T) []string
	// Empty is the remark to make when there are no rows.
	Empty string
}

// Print shows a list that is already in hand.
func (t Table[T]) Print(p *Printer, items []T) error {
	return t.Stream(p, func(yield func(T, error) bool) {
		for _, item := range items {
			if !yield(item, nil) {
				return
			}
		}
	})
}

// Stream shows a list as it arrives, as a table or a JSON array.
func (t Table[T]) Stream(p *Printer, items iter.Seq2[T, error]) error {
	if p.JSON {
		return streamJSON(p, items)
	}
	rows := [][]string{strings.Fields(t.Columns)}
	for item, err := range items {
		if err != nil {
			return err
		}
		if len(rows) > screenful {
			p.grid(rows)
			rows = rows[:1]
		}
		rows = append(rows, t.Row(item))
	}
	if len(rows) == 1 {
		p.Notef("%s", t.Empty)
	}
	p.grid(rows)
	return nil
}

// grid prints rows under the headings in the first of them.
func (p *Printer) grid(rows [][]string) {
	lines := make([][]string, len(rows))
	for column := range rows[0] {
		if slices.ContainsFunc(rows[1:], func(row []string) bool { return row[column] != "" }) {
			for i, row := range rows {
				lines[i] = append(lines[i], cmp.Or(wire.Clip(row[column], maxCell), "-"))
			}
		}
	}
	p.align(slices.DeleteFunc(lines, func(line []string) bool { return line == nil }))
}

func (p *Printer) align(lines [][]string) {
	var text bytes.Buffer
	columns := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	for _, line := range lines {
		for i, cell := range line {
			line[i] = oneLine(cell)
		}
		// Escaping first keeps the columns straight, and form feeds away from the tabwriter.
		fmt.Fprintln(&escaper{to: columns}, strings.Join(line, "\t"))
	}
	_ = columns.Flush() // A buffer takes everything.
	p.Text(text.String())
}

func streamJSON[T any](p *Printer, items iter.Seq2[T, error]) error {
	before, end := "[\n  ", "[]"
	for item, err := range items {
		if err != nil {
			return err
		}
		text, err := indented(item, "  ")
		if err != nil {
			return err
		}
		if _, err := fmt.Fprint(p.out, before, text); err != nil {
			return err
		}
		before, end = ",\n  ", "\n]"
	}
	p.Text(end)
	return nil
}

// Detail is a label and its value.
type Detail [2]string

// Details prints labelled values, and leaves out the empty ones.
func (p *Printer) Details(details []Detail) {
	var lines [][]string
	for _, detail := range details {
		if detail[1] != "" {
			lines = append(lines, []string{detail[0] + ":", detail[1]})
		}
	}
	p.align(lines)
}
