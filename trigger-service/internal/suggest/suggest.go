// Package suggest finds the word that someone probably meant to type.
package suggest

import (
	"strings"

	"github.com/agnivade/levenshtein"
)

// Nearest returns the candidate closest to word, ignoring case, and whether it is close enough to offer.
// Of equally close candidates it takes the first.
func Nearest(word string, candidates []string) (string, bool) {
	word = strings.ToLower(word)
	best, limit := "", min(max(2, len(word)/3), len(word)-1)
	for _, candidate := range candidates {
		if len(word)-len(candidate) > limit { // Spares a huge word the quadratic comparison.
			continue
		}
		if distance := levenshtein.ComputeDistance(word, strings.ToLower(candidate)); distance <= limit {
			best, limit = candidate, distance-1
		}
	}
	return best, best != ""
}
