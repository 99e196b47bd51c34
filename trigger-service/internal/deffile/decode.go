package deffile

import (
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v4"

	"github.com/belfry/belfry/trigger-service/internal/suggest"
)

// decoder fills Go values from nodes. The field's type, and not the look of the
// text, decides how a scalar is read.
type decoder struct{ faults []Fault }

func (d *decoder) fail(node *yaml.Node, path, format string, args ...any) {
	d.faults = append(d.faults, *faultAt(node.Line, path, format, args...))
}

func (d *decoder) mismatch(node *yaml.Node, path, expected string) {
	found := fmt.Sprintf("%.40q", node.Value)
	switch node.Kind {
	case yaml.MappingNode:
		found = "a mapping"
	case yaml.SequenceNode:
		found = "a list"
	}
	d.fail(node, path, "expected %s, but found %s", expected, found)
}

func readBoolean(text string) (value, ok bool) {
	switch strings.ToLower(text) {
	case "true", "yes", "on":
		return true, true
	case "false", "no", "off":
		return false, true
	}
	return false, false
}

func (d *decoder) decode(node *yaml.Node, into reflect.Value, path string) {
	if node = target(node); isNull(node) {
		return
	}
	if _, custom := into.Addr().Interface().(json.Unmarshaler); custom {
		d.throughJSON(node, into, path)
		return
	}
	switch into.Kind() {
	case reflect.Pointer:
		into.Set(reflect.New(into.Type().Elem()))
		d.decode(node, into.Elem(), path)
	case reflect.Struct:
		d.object(node, into, path)
	case reflect.Map:
		d.dictionary(node, into, path)
	case reflect.Slice:
		d.list(node, into, path)
	case reflect.String:
		if into.SetString(node.Value); node.Kind != yaml.ScalarNode {
			d.mismatch(node, path, "text")
		}
	case reflect.Bool:
		value, ok := readBoolean(node.Value)
		if into.SetBool(value); !ok {
			d.mismatch(node, path, "true or false")
		}
	case reflect.Int, reflect.Int32, reflect.Int64:
		value, err := strconv.ParseInt(node.Value, 10, into.Type().Bits())
		if into.SetInt(value); err != nil {
			d.mismatch(node, path, "a whole number")
		}
	default:
		d.throughJSON(node, into, path)
	}
}

func (d *decoder) throughJSON(node *yaml.Node, into reflect.Value, path string) {
	if err := json.Unmarshal(d.appendJSON(nil, node, path), into.Addr().Interface()); err != nil {
		d.fail(node, path, "%v", err)
	}
}

func (d *decoder) object(node *yaml.Node, into reflect.Value, path string) {
	fields := Fields(into.Type())
	if node.Kind != yaml.MappingNode {
		d.mismatch(node, path, "a mapping with fields such as "+fields[0].Key)
		return
	}
	for _, entry := range d.entries(node, path) {
		key := entry.key.Value
		if i := slices.IndexFunc(fields, func(f Field) bool { return f.Key == key }); i >= 0 {
			d.decode(entry.value, into.FieldByIndex(fields[i].Index), join(path, key))
		} else {
			d.fail(entry.key, path, "unknown field %.40q; %s", key, alternatives(key, fields))
		}
	}
}

func alternatives(key string, fields []Field) string {
	keys := make([]string, len(fields))
	for i, field := range fields {
		keys[i] = field.Key
	}
	if nearest, ok := suggest.Nearest(key, keys); ok {
		return fmt.Sprintf("did you mean %q?", nearest)
	}
	return "the fields here are " + strings.Join(keys, ", ")
}

func (d *decoder) dictionary(node *yaml.Node, into reflect.Value, path string) {
	if node.Kind != yaml.MappingNode {
		d.mismatch(node, path, "a mapping")
		return
	}
	into.Set(reflect.MakeMap(into.Type()))
	for _, entry := range d.entries(node, path) {
		value := reflect.New(into.Type().Elem()).Elem()
		d.decode(entry.value, value, join(path, entry.key.Value))
		into.SetMapIndex(reflect.ValueOf(entry.key.Value).Convert(into.Type().Key()), value)
	}
}

func (d *decoder) list(node *yaml.Node, into reflect.Value, path string) {
	items := node.Content
	switch node.Kind {
	case yaml.ScalarNode:
		items = []*yaml.Node{node}
	case yaml.MappingNode:
		d.mismatch(node, path, `a list, with "- " before each item`)
		return
	}
	into.Set(reflect.MakeSlice(into.Type(), len(items), len(items)))
	for i, item := range items {
		if item = target(item); isNull(item) && into.Type().Elem().Kind() == reflect.String {
			// In a command, ~ and null are arguments.
			into.Index(i).SetString(item.Value)
		}
		d.decode(item, into.Index(i), index(path, i))
	}
}

type entry struct{ key, value *yaml.Node }

// entries lists a mapping in order, with merged entries in the place of their << key.
// The mapping's own keys win over merged ones, and an earlier merge over a later one.
func (d *decoder) entries(mapping *yaml.Node, path string) []entry {
	own := make([]entry, 0, len(mapping.Content)/2)
	lines := make(map[string]int, cap(own))
	for pair := range slices.Chunk(mapping.Content, 2) {
		key := target(pair[0])
		switch first, repeated := lines[key.Value]; {
		case key.Kind != yaml.ScalarNode:
			d.mismatch(key, path, "text as a key")
		case repeated:
			d.fail(pair[0], path, "the key %.40q is repeated; it is also on line %d", key.Value, first)
		default:
			lines[key.Value], own = key.Line, append(own, entry{key, pair[1]})
		}
	}
	at := slices.IndexFunc(own, func(e entry) bool { return e.key.Tag == mergeTag })
	if at < 0 {
		return own
	}
	merged := slices.DeleteFunc(d.merged(own[at].value, path), func(e entry) bool {
		_, taken := lines[e.key.Value]
		lines[e.key.Value] = e.key.Line
		return taken
	})
	return slices.Replace(own, at, at+1, merged...)
}

func (d *decoder) merged(node *yaml.Node, path string) (entries []entry) {
	switch node = target(node); node.Kind {
	case yaml.MappingNode:
		return d.entries(node, path)
	case yaml.SequenceNode:
		for _, item := range node.Content {
			entries = append(entries, d.merged(item, path)...)
		}
	default:
		d.mismatch(node, path, "a mapping after <<")
	}
	return entries
}

func target(node *yaml.Node) *yaml.Node {
	if node.Kind == yaml.AliasNode {
		return node.Alias
	}
	return node
}

func isNull(node *yaml.Node) bool { return node.Tag == nullTag }

func join(path, key string) string { return strings.TrimPrefix(path+"."+key, ".") }

func index(path string, i int) string { return path + "[" + strconv.Itoa(i) + "]" }
