package schemas_test

import (
	"cmp"
	"encoding/json"
	"go/ast"
	"go/parser"
	"go/token"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/belfry/belfry/schemas"
)

type object = map[string]any

// generator derives a JSON Schema from a Go type.
type generator struct {
	// typed is for a file that people write: an unknown field is a slip, and a list of one needs no brackets.
	typed bool
	// comments describe the types, and the fields that have no doc tag, by "Type" and "Type.Field".
	comments map[string]string
}

func generate(t *testing.T, root reflect.Type, title string, typed bool) []byte {
	g := generator{typed: typed, comments: readComments(t)}
	schema := g.schema(root)
	schema["$schema"], schema["title"] = "https://json-schema.org/draft/2020-12/schema", title
	text, err := json.MarshalIndent(schema, "", "  ")
	require.NoError(t, err)
	return append(text, '\n')
}

func (g generator) schema(t reflect.Type) object {
	switch {
	case t.Kind() == reflect.Pointer:
		return g.schema(t.Elem())
	case t == reflect.TypeFor[time.Time]():
		return object{"type": "string", "format": "date-time"}
	case t == reflect.TypeFor[schemas.State]():
		return object{"enum": slices.Concat(schemas.LiveStates, schemas.FinalStates)}
	case reflect.PointerTo(t).Implements(reflect.TypeFor[json.Unmarshaler]()):
		return object{}
	}
	switch t.Kind() {
	case reflect.Struct:
		return g.structure(t)
	case reflect.Map:
		return object{"type": "object", "additionalProperties": g.schema(t.Elem())}
	case reflect.Slice:
		if g.typed && t.Elem().Kind() == reflect.String {
			return object{"type": []string{"array", "string", "integer"}, "items": object{"type": []string{"string", "integer"}}}
		}
		return object{"type": "array", "items": g.schema(t.Elem())}
	case reflect.String:
		return object{"type": "string"}
	case reflect.Bool:
		return object{"type": "boolean"}
	case reflect.Int, reflect.Int64:
		return object{"type": "integer"}
	case reflect.Float64:
		return object{"type": "number"}
	}
	panic("no schema for " + t.String())
}

func (g generator) structure(t reflect.Type) object {
	properties, required := object{}, []string{}
	for _, field := range reflect.VisibleFields(t) {
		name, options, _ := strings.Cut(field.Tag.Get("json"), ",")
		if name == "" || name == "-" {
			continue
		}
		holder := t
		if depth := len(field.Index); depth > 1 {
			holder = t.FieldByIndex(field.Index[:depth-1]).Type
		}
		property := g.schema(field.Type)
		if description := cmp.Or(field.Tag.Get("doc"), g.comments[holder.Name()+"."+field.Name]); description != "" {
			property["description"] = description
		}
		if properties[name] = property; options == "" {
			required = append(required, name)
		}
	}
	schema := object{"type": "object", "properties": properties}
	if len(required) > 0 {
		schema["required"] = required
	}
	if g.typed {
		schema["additionalProperties"] = false
	} else if description := g.comments[t.Name()]; description != "" {
		schema["description"] = description
	}
	return schema
}

func readComments(t *testing.T) map[string]string {
	comments := map[string]string{}
	paths, err := filepath.Glob("*.go")
	require.NoError(t, err)
	for _, path := range paths {
		file, err := parser.ParseFile(token.NewFileSet(), path, nil, parser.ParseComments)
		require.NoError(t, err)
		var holder string
		for node := range ast.Preorder(file) {
			switch node := node.(type) {
			case *ast.GenDecl:
				if node.Tok == token.TYPE {
					holder = node.Specs[0].(*ast.TypeSpec).Name.Name
					comments[holder] = strings.TrimSpace(node.Doc.Text())
				}
			case *ast.Field:
				if node.Tag != nil && len(node.Names) == 1 {
					comments[holder+"."+node.Names[0].Name] = strings.TrimSpace(node.Doc.Text())
				}
			}
		}
	}
	return comments
}
