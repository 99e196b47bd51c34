package importer

import (
	"strconv"
	"strings"
	"time"
)

// Row is a row of another scheduler's table, by column names in lower case.
// NULL, and a column that this release of the scheduler lacks, read as empty.
type Row map[string]string

// Tables are rows by the name of their table, in lower case and without its prefix.
type Tables map[string][]Row

func (r Row) number(column string) int64 {
	n, _ := strconv.ParseInt(strings.TrimSpace(r[column]), 10, 64)
	return n
}

func (r Row) flag(column string) bool {
	value, _ := strconv.ParseBool(r[column])
	return value
}

// instant reads milliseconds since the epoch. It is zero where the column is unset.
func (r Row) instant(column string) time.Time {
	if r.number(column) <= 0 {
		return time.Time{}
	}
	return time.UnixMilli(r.number(column))
}

func (r Row) key(columns ...string) string {
	values := make([]string, len(columns))
	for i, column := range columns {
		values[i] = r[column]
	}
	return strings.Join(values, "\x00")
}

// index groups rows by their values in some columns.
func index(rows []Row, columns ...string) map[string][]Row {
	groups := map[string][]Row{}
	for _, row := range rows {
		groups[row.key(columns...)] = append(groups[row.key(columns...)], row)
	}
	return groups
}
