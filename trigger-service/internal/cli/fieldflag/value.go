package fieldflag

import (
	"encoding/json"
	"fmt"
	"io"
	"os"
	"reflect"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/belfry/belfry/schemas/definition"
	"github.com/belfry/belfry/schemas/resource"
	"github.com/belfry/belfry/trigger-service/internal/deffile"
)

// value keeps a flag's text until there is a definition to put it in.
type value struct {
	group *deffile.Field // the pointer to a struct that holds field, if any
	field deffile.Field
	text  string
	given bool
}

func (v *value) String() string { return v.text }

func (v *value) Set(text string) error {
	v.text, v.given = text, true
	return nil
}

// Type is the word that help shows after the flag.
func (v *value) Type() string {
	t := v.field.Type
	if t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	switch kind := t.Kind(); {
	case v.field.Key == "shards":
		return "N|workers|JSON|@file"
	case v.field.Key == "after":
		return "JOB,..."
	case t == reflect.TypeFor[json.RawMessage]():
		return "JSON|@file"
	case kind == reflect.String, kind == reflect.Int, kind == reflect.Bool:
		return kind.String()
	}
	return "YAML"
}

func (v *value) path() string {
	if v.group == nil {
		return v.field.Key
	}
	return v.group.Key + "." + v.field.Key
}

func (v *value) apply(def reflect.Value) definition.Problems {
	if v.group == nil {
		return v.store(def.FieldByIndex(v.field.Index))
	}
	group := def.FieldByIndex(v.group.Index)
	if group.IsNil() {
		group.Set(reflect.New(group.Type().Elem()))
	}
	problems := v.store(group.Elem().FieldByIndex(v.field.Index))
	if group.Elem().IsZero() {
		group.SetZero()
	}
	return problems
}

func (v *value) store(field reflect.Value) definition.Problems {
	field.SetZero()
	if v.text == "" {
		return nil
	}
	switch {
	case v.field.Key == "shards" && v.text == "workers":
		v.text = `"workers"`
	case v.field.Key == "after" && !strings.HasPrefix(v.text, "["):
		v.text = "[" + v.text + "]"
	}
	switch into := field.Addr().Interface().(type) {
	case *string:
		*into = v.text
		return nil
	case *json.RawMessage:
		text, err := readJSON(v.text)
		if err != nil {
			return definition.Problems{{Message: err.Error()}}
		}
		return deffile.Decode(text, into)
	default:
		return deffile.Decode([]byte(v.text), into)
	}
}

// readJSON insists on JSON, because YAML would read a slip such as {id:7} as something else.
func readJSON(argument string) ([]byte, error) {
	text := []byte(argument)
	if path, ok := strings.CutPrefix(argument, "@"); ok {
		file, err := os.Open(path)
		if err != nil {
			return nil, err
		}
		defer file.Close()
		if text, err = io.ReadAll(transform.NewReader(io.LimitReader(file, resource.MaxApply), unicode.BOMOverride(transform.Nop))); err != nil {
			return nil, err
		}
	}
	if err := json.Unmarshal(text, new(json.RawMessage)); err != nil {
		return nil, fmt.Errorf(`is not JSON such as '{"id": 7}': %w`, err)
	}
	return text, nil
}
