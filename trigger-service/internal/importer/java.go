package importer

import (
	"cmp"
	"encoding/json"
	"errors"
	"regexp"
	"strconv"
	"strings"

	"github.com/belfry/belfry/internal/wire"
)

// shortZones are Java's three-letter zone ids that the IANA database lacks.
var shortZones = map[string]string{
	"ACT": "Australia/Darwin", "AET": "Australia/Sydney", "AGT": "America/Argentina/Buenos_Aires", "ART": "Africa/Cairo",
	"AST": "America/Anchorage", "BET": "America/Sao_Paulo", "BST": "Asia/Dhaka", "CAT": "Africa/Harare", "CNT": "America/St_Johns",
	"CST": "America/Chicago", "CTT": "Asia/Shanghai", "EAT": "Africa/Addis_Ababa", "ECT": "Europe/Paris", //nolint:misspell // It is a zone id.
	"IET": "America/Indiana/Indianapolis", "IST": "Asia/Kolkata", "JST": "Asia/Tokyo", "MIT": "Pacific/Apia", "NET": "Asia/Yerevan",
	"NST": "Pacific/Auckland", "PLT": "Asia/Karachi", "PNT": "America/Phoenix", "PRT": "America/Puerto_Rico",
	"PST": "America/Los_Angeles", "SST": "Pacific/Guadalcanal", "VST": "Asia/Ho_Chi_Minh",
	// These places keep such an offset all year.
	"GMT+04:30": "Asia/Kabul", "GMT+05:30": "Asia/Kolkata", "GMT+05:45": "Asia/Kathmandu", "GMT+06:30": "Asia/Yangon", "GMT+09:30": "Australia/Darwin",
}

var wholeHours = regexp.MustCompile(`^GMT([+-]\d\d?)(:00)?$`)

// javaZone gives the IANA name of a Java zone id.
func javaZone(id string) string {
	match := wholeHours.FindStringSubmatch(id)
	if match == nil {
		return cmp.Or(shortZones[id], id)
	}
	// The Etc zones count westwards.
	hours, _ := strconv.Atoi(match[1])
	if hours <= 0 {
		return "Etc/GMT+" + strconv.Itoa(-hours)
	}
	return "Etc/GMT-" + strconv.Itoa(hours)
}

const serialisedMagic = "\xac\xed"

var (
	property       = regexp.MustCompile(`^((?:\\.|[^\\=])*)=(.*)$`)
	propertyEscape = strings.NewReplacer(`\\`, `\\`, `\=`, "=", `\:`, ":", `\#`, "#", `\!`, "!", `\ `, " ", `"`, `\"`)
)

// jobData reads a JobDataMap that Quartz stored as properties. A serialised one can only be told to be empty.
func jobData(blob string) (json.RawMessage, error) {
	if strings.HasPrefix(blob, serialisedMagic) {
		if isEmptyMap(blob) {
			return nil, nil
		}
		return nil, errors.New("JOB_DATA is a serialised Java object")
	}
	values := map[string]string{}
	for line := range strings.Lines(blob) {
		if line = strings.TrimRight(line, "\r\n"); line == "" || line[0] == '#' {
			continue
		}
		// What is left of Java's escapes is JSON's.
		var pair [2]string
		parts := property.FindStringSubmatch(line)
		if parts == nil || json.Unmarshal([]byte(`["`+propertyEscape.Replace(parts[1])+`","`+propertyEscape.Replace(parts[2])+`"]`), &pair) != nil {
			return nil, errors.New("JOB_DATA is not a list of properties")
		}
		values[pair[0]] = pair[1]
	}
	if len(values) == 0 {
		return nil, nil
	}
	return wire.Marshal(values)
}

// isEmptyMap looks at the first HashMap of a serialised object, which holds a JobDataMap's entries.
func isEmptyMap(blob string) bool {
	// After the class's description come its load factor, its threshold, a block's header and its capacity.
	const beforeSize = 4 + 4 + 2 + 4
	_, fields, _ := strings.Cut(blob, "\x09thresholdxp")
	return len(fields) > beforeSize && strings.HasPrefix(fields[beforeSize:], "\x00\x00\x00\x00")
}
