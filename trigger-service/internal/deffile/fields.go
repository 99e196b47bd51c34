package deffile

import (
	"reflect"
	"strings"
	"sync"
)

// Field is a field of a struct, under the name that it has in a file.
type Field struct {
	reflect.StructField
	Key string
}

var fieldCache sync.Map // reflect.Type -> []Field

// Fields lists the fields of a struct that have json tags, those of embedded structs included.
func Fields(t reflect.Type) []Field {
	if cached, ok := fieldCache.Load(t); ok {
		return cached.([]Field)
	}
	var fields []Field
	for _, field := range reflect.VisibleFields(t) {
		if key, _, _ := strings.Cut(field.Tag.Get("json"), ","); key != "" && key != "-" {
			fields = append(fields, Field{field, key})
		}
	}
	fieldCache.Store(t, fields)
	return fields
}
