// Package resource is what /api/v1 takes and returns. The CLI's --json prints the same types.
package resource

import (
	"strings"

	"github.com/belfry/belfry/schemas/definition"
)

// Page is one page of a list.
type Page[T any] struct {
	Items []T    `json:"items"`
	Next  string `json:"next,omitempty" doc:"Pass this as cursor to get the next page. Absent on the last page."`
}

// Paging asks for one page of a list.
type Paging struct {
	Cursor string `query:"cursor" doc:"The next field of the page before."`
	Limit  int    `query:"limit" minimum:"0" maximum:"1000" doc:"Items on the page. Default 100."`
}

// Condition guards a write against the changes of others.
type Condition struct {
	IfMatch     string `header:"If-Match" doc:"Write only if the version is still this one."`
	IfNoneMatch string `header:"If-None-Match" doc:"With *, write only if the object does not exist."`
}

// Error is the body of every response that is not a success.
type Error struct {
	Status   int                 `json:"status"`
	Message  string              `json:"message"`
	Problems definition.Problems `json:"problems,omitempty" doc:"What is wrong with each field."`
}

func (e *Error) Error() string {
	if len(e.Problems) == 0 {
		return e.Message
	}
	return strings.TrimSpace(e.Problems.Error())
}

// GetStatus is the HTTP status.
func (e *Error) GetStatus() int { return e.Status }
