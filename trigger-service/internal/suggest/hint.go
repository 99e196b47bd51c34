package suggest

import (
	"fmt"
	"maps"
	"slices"
)

// Hint is the end of an error message that offers the nearest of the known names, or nothing.
func Hint[V any](word string, known map[string]V) string {
	if nearest, ok := Nearest(word, slices.Sorted(maps.Keys(known))); ok {
		return fmt.Sprintf("; did you mean %q?", nearest)
	}
	return ""
}
