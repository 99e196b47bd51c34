package importer

import (
	"regexp"
	"strings"
)

var (
	quoted = regexp.MustCompile(`\\.|'[^']*'|"(\\.|[^"\\])*"`)
	// preamble is the steps that come before the real work.
	preamble = regexp.MustCompile(`(^|[\s({])(cd|test|\[|command|sleep|source|export|\.)\s[^;&|]*`)
	// wrapper is a word that leads up to the program.
	wrapper  = regexp.MustCompile(`^([&|{}!]*|\w+=.*|-.*|\d+[smh]?|.*\.lock|(.*/)?(nice|ionice|nohup|setsid|flock|timeout|env|exec|sudo|(ba|da|z)?sh|php[\d.]*|python[\d.]*|perl|ruby|node))$`)
	filePath = regexp.MustCompile(`^[\pL\pN_./~$-]*[\pL\pN]$`)
	// notBackground is a comment, or an operator that only looks like a background job.
	notBackground = regexp.MustCompile(`\s#.*|&&|[<>|]&`)
	looksAfter    = regexp.MustCompile(`\b(setsid|wait)\b`)
)

func withoutQuoted(command string) string { return quoted.ReplaceAllString(command, `""`) }

// programOf picks the word of a shell command that best names it. It never reads past the program, since an argument may be a password.
func programOf(command string) string {
	for word := range strings.FieldsSeq(preamble.ReplaceAllString(withoutQuoted(command), " ")) {
		if word = strings.Trim(word, "();"); wrapper.MatchString(word) {
			continue
		}
		if filePath.MatchString(word) {
			return word
		}
		break
	}
	return "command"
}

// ampersands reports whether a command leaves a process behind with &, and whether it uses bash's &>.
func ampersands(command string) (detaches, silences bool) {
	code := notBackground.ReplaceAllString(withoutQuoted(command), " ")
	redirections := strings.Count(code, "&>")
	return strings.Count(code, "&") > redirections && !looksAfter.MatchString(code), redirections > 0
}
