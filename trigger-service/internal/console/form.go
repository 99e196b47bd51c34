package console

import (
	"cmp"
	"encoding/json"
	"errors"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/a-h/templ"

	"github.com/belfry/belfry/internal/wire"
	"github.com/belfry/belfry/schemas/definition"
)

// field is an input that is bound to a value. It has the name that the API
// gives the value, so that a use case's problems appear beside it.
type field struct {
	name, label, hint, placeholder string
	kind                           fieldKind
	options                        []string

	value, problem string
	set            func(string) error
}

type fieldKind int

const (
	lineField fieldKind = iota
	areaField
	choiceField
	pickerField
	hiddenField
)

func text(name, label string, to *string) *field {
	return &field{name: name, label: label, value: *to, set: func(value string) error {
		*to = value
		return nil
	}}
}

func hidden(name string, to *string) *field { return text(name, "", to).as(hiddenField) }

// choice offers options. An empty one stands for the default, which the placeholder names.
func choice(name, label string, to *string, options ...string) *field {
	f := text(name, label, to).as(choiceField)
	f.options = options
	return f
}

// whole is a whole number, where zero stands for none.
func whole(name, label string, to *int) *field {
	f := &field{name: name, label: label, set: func(value string) (err error) {
		if *to, err = strconv.Atoi(cmp.Or(value, "0")); err != nil || *to < 1 && value != "" {
			return errors.New("is not a whole number from 1 up")
		}
		return nil
	}}
	if *to != 0 {
		f.value = strconv.Itoa(*to)
	}
	return f
}

// list is items that a separator, a comma or a new line, keeps apart.
func list(name, label string, to *[]string, separator string) *field {
	return &field{name: name, label: label, value: strings.Join(*to, separator), set: func(value string) error {
		*to = nil
		for item := range strings.SplitSeq(value, separator[:1]) {
			if item = strings.TrimSpace(item); item != "" {
				*to = append(*to, item)
			}
		}
		return nil
	}}
}

func payload(to *json.RawMessage) *field {
	return &field{name: "payload", label: "JSON", kind: areaField, placeholder: "{}", value: indented(*to), set: func(value string) error {
		if *to = nil; value == "" {
			return nil
		}
		if err := json.Unmarshal([]byte(value), to); err != nil {
			return errors.New("is not JSON: " + err.Error())
		}
		return nil
	}}
}

// picker is the <belfry-schedule> element.
func picker(to *definition.Schedule) *field {
	f := &field{name: "schedule", kind: pickerField, set: func(value string) error {
		if *to = (definition.Schedule{}); json.Unmarshal([]byte(value), to) != nil {
			return errors.New("choose a schedule")
		}
		return nil
	}}
	if *to != (definition.Schedule{}) {
		f.value = string(wire.MustMarshal(to))
	}
	return f
}

func (f *field) as(kind fieldKind) *field {
	f.kind = kind
	return f
}

func (f *field) says(hint string) *field {
	f.hint = hint
	return f
}

func (f *field) like(placeholder string) *field {
	f.placeholder = placeholder
	return f
}

// section is a group of fields under a heading.
type section struct {
	title, about string
	fields       []*field
}

// form is a page's inputs, and the problems that belong to none of them.
type form struct {
	sections []section
	problems []string
}

func (f *form) add(title, about string, fields ...*field) {
	f.sections = append(f.sections, section{title, about, fields})
}

func (f *form) fields() (all []*field) {
	for _, s := range f.sections {
		all = append(all, s.fields...)
	}
	return all
}

func (f *form) refused() bool {
	return len(f.problems) > 0 || slices.ContainsFunc(f.fields(), func(in *field) bool { return in.problem != "" })
}

func (f *form) blame(problem definition.Problem) {
	name, _, _ := strings.Cut(problem.Field, "[")
	for _, in := range f.fields() {
		if in.name == name && in.kind != hiddenField {
			in.problem = strings.TrimSpace(in.problem + " " + sentence(problem.Message))
			return
		}
	}
	f.problems = append(f.problems, problem.String())
}

// submit shows a form's page. Once it is posted, submit sets the bound values
// and calls save; if that is refused, the page comes back with all that was typed.
func (v *visit) submit(f *form, page templ.Component, save func() error) error {
	if !v.posted() {
		return v.show(page)
	}
	var problems definition.Problems
	for _, in := range f.fields() {
		in.value = strings.TrimSpace(v.r.PostFormValue(in.name))
		if err := in.set(in.value); err != nil {
			problems.Addf(in.name, "%v", err)
		}
	}
	status := http.StatusUnprocessableEntity
	if len(problems) == 0 {
		err := save()
		if err == nil {
			return nil
		}
		refusal := v.refusal(err)
		if status, problems = refusal.Status, refusal.Problems; len(problems) == 0 {
			f.problems = []string{sentence(refusal.Message)}
		}
	}
	for _, problem := range problems {
		f.blame(problem)
	}
	return v.respond(status, page)
}
