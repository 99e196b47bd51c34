package store

import (
	"slices"
	"strconv"
	"strings"
)

// conditions builds a WHERE clause. Values only ever go in as arguments.
type conditions struct {
	tests []string
	args  []any
}

func (c *conditions) add(wanted bool, test string, args ...any) {
	if wanted {
		c.tests, c.args = append(c.tests, test), append(c.args, args...)
	}
}

// anyOf tests for one of the values. Nil matches everything, and an empty list nothing.
func anyOf[T any](c *conditions, column string, values []T) {
	if len(values) > 0 {
		c.add(true, column+" IN "+marks(len(values)), arguments(values)...)
	} else {
		c.add(values != nil, "FALSE")
	}
}

func noneOf[T any](c *conditions, column string, values []T) {
	if len(values) > 0 {
		c.add(true, column+" NOT IN "+marks(len(values)), arguments(values)...)
	}
}

func (c *conditions) joined(operator string) string { return strings.Join(c.tests, operator) }

func (c *conditions) where() string {
	if len(c.tests) == 0 {
		return ""
	}
	return "WHERE " + c.joined(" AND ")
}

func limit(n int) string {
	if n == 0 {
		return ""
	}
	return " LIMIT " + strconv.Itoa(n)
}

// count counts the rows of a FROM clause, which may end in a limit.
func (tx *Tx) count(from string, args ...any) (int, error) {
	counts, err := tx.numbers("SELECT COUNT(*) FROM (SELECT 1 FROM "+from+") counted", args...)
	if err != nil {
		return 0, err
	}
	return int(counts[0]), nil
}

// perJob sums up no more than the first few rows of each job, so that a huge job costs no more than a large one.
func perJob[T any](tx *Tx, fields func(*T) []any, jobs []int64, summary, rows string, most int, alsoBy string) ([]T, error) {
	if len(jobs) == 0 {
		return nil, nil
	}
	samples := slices.Repeat([]string{"(" + rows + " WHERE job_id = ?" + limit(most) + ")"}, len(jobs))
	return collect(tx, fields, summary+" FROM ("+strings.Join(samples, " UNION ALL ")+") sample GROUP BY job_id"+alsoBy, arguments(jobs)...)
}
