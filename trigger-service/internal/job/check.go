package job

import (
	"bytes"
	"encoding/json"
	"slices"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/belfry/belfry/internal/wire"
	"github.com/belfry/belfry/schemas"
	"github.com/belfry/belfry/schemas/definition"
	"github.com/belfry/belfry/trigger-service/internal/schedule"
)

// MaxLabel is the longest owner or run key, in bytes.
const MaxLabel = 200

// checker reads the fields of a definition and gathers what is wrong with them.
// A wrong field reads as its default.
type checker struct{ definition.Problems }

func (c *checker) name(field, name string) {
	if err := schemas.CheckName(name); err != nil {
		c.Addf(field, "%v", err)
	}
}

func (c *checker) text(field, text string, limit int) {
	if n := utf8.RuneCountInString(text); n > limit {
		c.Addf(field, "is %d characters long; the limit is %d", n, limit)
	}
}

// CheckLabel checks an identifier that comes from another system, such as an owner or a run key.
func CheckLabel(field, label string) definition.Problems {
	var problems definition.Problems
	switch {
	case len(label) > MaxLabel:
		problems.Addf(field, "is %d bytes long; the limit is %d", len(label), MaxLabel)
	case !utf8.ValidString(label) || strings.ContainsFunc(label, unicode.IsControl) || strings.TrimSpace(label) != label:
		problems.Addf(field, "%q must be plain text with no blank at either end", label)
	}
	return problems
}

func (c *checker) number(field string, value *int, fallback, least, most int) int {
	if value == nil {
		return fallback
	}
	if *value < least || *value > most {
		c.Addf(field, "%d is out of range: use %d to %d", *value, least, most)
		return fallback
	}
	return *value
}

func (c *checker) duration(field, text string, fallback, least, most time.Duration) time.Duration {
	if text == "" {
		return fallback
	}
	d, err := schedule.ParseDuration(text)
	switch {
	case err != nil:
		c.Addf(field, "%v", err)
	case d < least || d > most:
		c.Addf(field, "%s is out of range: use %s to %s", text, schedule.FormatDuration(least), schedule.FormatDuration(most))
	default:
		return d
	}
	return fallback
}

// limit reads a duration that the word unlimited turns off.
func (c *checker) limit(field, text string, fallback time.Duration, unlimited string) time.Duration {
	if text == unlimited {
		return 0
	}
	before := len(c.Problems)
	d := c.duration(field, text, fallback, time.Millisecond, longest)
	if len(c.Problems) > before {
		c.Problems[before].Message += " (or " + unlimited + ")"
	}
	return d
}

// choose reads one of a few words. The first is the default.
func choose[Word ~string](c *checker, field, text string, words ...Word) Word {
	if slices.Contains(words, Word(text)) {
		return Word(text)
	}
	if text != "" {
		names := make([]string, len(words))
		for i, word := range words {
			names[i] = string(word)
		}
		c.Addf(field, "%.40q is not one of %s", text, strings.Join(names, ", "))
	}
	return words[0]
}

// payload drops the blanks of a JSON value and leaves its numbers and text as they are.
func (c *checker) payload(field string, raw json.RawMessage) json.RawMessage {
	if len(raw) == 0 {
		return nil
	}
	var compact bytes.Buffer
	switch err := json.Compact(&compact, raw); {
	case err != nil:
		c.Addf(field, "is not JSON: %v", err)
	case !utf8.Valid(raw):
		c.Addf(field, "is not UTF-8 text")
	case compact.Len() > schemas.MaxPayload:
		c.Addf(field, "is %d bytes of JSON; the limit is 256 KiB", compact.Len())
	case wire.Deeper(compact.Bytes(), schemas.MaxNesting):
		c.Addf(field, "is nested more than %d levels deep", schemas.MaxNesting)
	case compact.String() != "null":
		return compact.Bytes()
	}
	return nil
}
