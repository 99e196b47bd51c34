// Package fieldflag gives each field of a definition a flag, named and described
// by its tags. A new field gets its flag with no work here.
package fieldflag

import (
	"reflect"
	"slices"
	"strings"

	"github.com/spf13/pflag"

	"github.com/belfry/belfry/schemas/definition"
	"github.com/belfry/belfry/trigger-service/internal/deffile"
)

// spread lists the groups of fields that get a flag for each member, with the
// prefix of those flags. Any other group is one flag that takes inline YAML.
var spread = map[string]string{"retry": "", "dst": "dst-", "owner_limits": "owner-"}

// fieldAnnotation holds the path of the field that a flag sets.
const fieldAnnotation = "field"

// Set is the flags for the fields of a T.
type Set[T any] struct{ values []*value }

// Add defines the flags, but for the named fields and for flags that exist already.
func Add[T any](flags *pflag.FlagSet, except ...string) *Set[T] {
	s := &Set[T]{}
	for _, field := range deffile.Fields(reflect.TypeFor[T]()) {
		prefix, isSpread := spread[field.Key]
		switch {
		case slices.Contains(except, field.Key):
		case isSpread:
			for _, member := range deffile.Fields(field.Type.Elem()) {
				s.add(flags, prefix+member.Key, &value{group: &field, field: member})
			}
		default:
			s.add(flags, field.Key, &value{field: field})
		}
	}
	return s
}

func (s *Set[T]) add(flags *pflag.FlagSet, key string, v *value) {
	if flags.Lookup(kebab(key)) != nil {
		return
	}
	flag := flags.VarPF(v, kebab(key), "", v.field.Tag.Get("doc"))
	Sets(flag, v.path())
	if v.path() == "timezone" {
		flag.Usage += " Also --tz."
	}
	if v.Type() == "bool" {
		flag.NoOptDefVal = "true"
	}
	s.values = append(s.values, v)
}

// Given reports whether the flag of any of the named fields was used, or with no names, any flag at all.
func (s *Set[T]) Given(fields ...string) bool {
	return slices.ContainsFunc(s.values, func(v *value) bool {
		return v.given && (len(fields) == 0 || slices.Contains(fields, v.path()))
	})
}

// Apply sets the fields whose flags were used. An empty value puts a field back to its default.
func (s *Set[T]) Apply(to *T) error {
	var problems definition.Problems
	for _, v := range s.values {
		if v.given {
			problems.Nest(v.path(), v.apply(reflect.ValueOf(to).Elem()))
		}
	}
	return problems.Err()
}

// Sets records the field of a flag that is named otherwise, for Name.
func Sets(flag *pflag.Flag, path string) {
	if flag.Annotations == nil {
		flag.Annotations = map[string][]string{}
	}
	flag.Annotations[fieldAnnotation] = []string{path}
}

// Name rewrites the path of a field in terms of the flag that sets it:
// retry.attempts becomes "--attempts", and plan.on[0] becomes "--plan: on[0]".
// A path that no flag sets comes back as it is.
func Name(flags *pflag.FlagSet, path string) string {
	name := path
	flags.VisitAll(func(flag *pflag.Flag) {
		field := strings.ReplaceAll(flag.Name, "-", "_")
		if annotation := flag.Annotations[fieldAnnotation]; annotation != nil {
			field = annotation[0]
		}
		if inner, ok := strings.CutPrefix(path, field+"."); ok {
			name = "--" + flag.Name + ": " + inner
		} else if path == field || strings.HasPrefix(path, field+"[") {
			name = "--" + flag.Name
		}
	})
	return name
}

func kebab(key string) string { return strings.ReplaceAll(key, "_", "-") }
