package importer

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"regexp"
	"strings"
	"unicode"

	"github.com/belfry/belfry/schemas"
)

// maxSlug leaves room for a hash and a number.
const maxSlug = schemas.MaxName - 16

var (
	wordStart = regexp.MustCompile(`([a-z0-9])([A-Z])`)
	unusable  = regexp.MustCompile(`[^a-z0-9._-]+`)
	padding   = regexp.MustCompile(`[.-]*\.[.-]*`)
)

// slug makes a valid name of any text: sendReport becomes send-report. Text
// that does not fit a name, such as Chinese, gets a hash to tell it from its like.
func slug(text, fallback string) string {
	name := unusable.ReplaceAllString(strings.ToLower(wordStart.ReplaceAllString(text, "$1-$2")), "-")
	name = strings.Trim(padding.ReplaceAllString(name, "."), "._-")
	if name != "" && len(name) <= maxSlug && isASCII(text) {
		return name
	}
	return cmp.Or(name[:min(len(name), maxSlug)], fallback) + "-" + hash(text)
}

func isASCII(text string) bool {
	return !strings.ContainsFunc(text, func(r rune) bool { return r > unicode.MaxASCII })
}

func hash(text string) string { return fmt.Sprintf("%.3x", sha256.Sum256([]byte(text))) }

// names counts how often each name was asked for.
type names map[string]int

// unique returns name, with a number if it is taken.
func (n names) unique(name string) string {
	if n[name]++; n[name] == 1 {
		return name
	}
	return n.unique(fmt.Sprint(name, "-", n[name]))
}
