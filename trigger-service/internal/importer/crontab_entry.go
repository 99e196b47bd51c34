package importer

import (
	"cmp"
	"errors"
	"fmt"
	"hash/crc32"
	"regexp"
	"strconv"
	"strings"
)

// entry is a line of a crontab that runs something.
type entry struct{ cron, user, command, stdin string }

var (
	// A leading - and a -n before the command only quieten cron.
	entryForm = regexp.MustCompile(`^-?(@\w+|[\d*~][!-~]*(?:\s+[!-~]+){4})(?:\s+(.*))?$`)
	userForm  = regexp.MustCompile(`^(\w[\w.@\\-]*\$?)\s+(.*)$`)
	quietFlag = regexp.MustCompile(`^-n\s+`)
	moreTimes = regexp.MustCompile(`^[\d*?][\d*?,/#L-]*\s`)
	percent   = regexp.MustCompile(`\\.|%`)
)

func readEntry(line string, system bool) (e entry, err error) {
	parts := entryForm.FindStringSubmatch(line)
	if parts == nil && strings.Contains(line, "\u00a0") {
		return e, errors.New("the line has a no-break space (U+00A0) where a plain one belongs")
	}
	if parts == nil {
		return e, errors.New("the line is neither NAME=value nor five time fields and a command")
	}
	when, rest := parts[1], parts[2]
	switch owned := userForm.FindStringSubmatch(rest); {
	case strings.EqualFold(when, "@reboot"):
		return e, errors.New("@reboot is not a time; start the command from the init system instead")
	case moreTimes.MatchString(rest):
		return e, errors.New("the line has more than five time fields")
	case system && owned == nil:
		return e, errors.New("a system crontab has a user and then a command after the time; leave out --system for a user's crontab")
	case system:
		e.user, rest = owned[1], owned[2]
	case owned != nil && owned[1] == "root":
		return e, errors.New(`the command starts with "root", as in a system crontab; pass --system`)
	}
	if e.command, e.stdin = splitInput(quietFlag.ReplaceAllString(rest, "")); e.command == "" {
		return e, errors.New("the line has no command")
	}
	if e.cron = when; when[0] != '@' {
		fields := strings.Fields(when)
		rewriteItems(fields, func(f cronField, item string) string { return pickRandom(f, item, e.command) })
		e.cron, err = unixCron(fields)
	}
	return e, err
}

// splitInput cuts a command at its first unescaped %. Each later one is a newline of the input.
func splitInput(text string) (command, stdin string) {
	text = percent.ReplaceAllStringFunc(text, func(match string) string {
		return cmp.Or(map[string]string{"%": "\n", `\%`: "%"}[match], match)
	})
	if command, stdin, _ = strings.Cut(text, "\n"); stdin != "" && !strings.HasSuffix(stdin, "\n") {
		stdin += "\n"
	}
	return command, stdin
}

// pickRandom settles a~b, which cron does afresh each time it reads the file. One command always gets the same value.
func pickRandom(f cronField, item, command string) string {
	fromText, toText, random := strings.Cut(item, "~")
	from, fromOK := f.value(cmp.Or(fromText, strconv.Itoa(f.first)))
	to, toOK := f.value(cmp.Or(toText, strconv.Itoa(f.last)))
	if !random || !fromOK || !toOK || from < f.first || from > to || to > f.last+1 {
		return item
	}
	return fmt.Sprint(from + int(crc32.ChecksumIEEE([]byte(command))>>1)%(to-from+1))
}
