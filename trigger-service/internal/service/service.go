// Package service is Belfry's use cases. The API and the console both call it,
// so each rule about who may do what is written here once.
package service

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/belfry/belfry/internal/broker"
	"github.com/belfry/belfry/schemas/definition"
	"github.com/belfry/belfry/schemas/resource"
	"github.com/belfry/belfry/trigger-service/internal/engine"
	"github.com/belfry/belfry/trigger-service/internal/store"
)

// Service is the use cases of one node.
type Service struct {
	store  *store.Store
	engine *engine.Engine

	forecasts forecasts
	// backlogs holds a backlog for each queue that a page has shown.
	backlogs sync.Map
}

// New makes a service. With no engine it can only manage tokens.
func New(s *store.Store, e *engine.Engine) *Service { return &Service{store: s, engine: e} }

// Now is the database's time.
func (s *Service) Now() time.Time { return s.store.Now() }

// view runs fn outside any transaction, if the caller has the right.
func view[T any](ctx context.Context, c *Caller, needs right, fn func(*store.Tx) (T, error)) (result T, err error) {
	if err := c.may(needs); err != nil {
		return result, err
	}
	return fn(c.store.Read(ctx))
}

// change runs fn in a transaction, if the caller has the right.
func change[T any](ctx context.Context, c *Caller, needs right, fn func(*store.Tx) (T, error)) (result T, err error) {
	if err := c.may(needs); err != nil {
		return result, err
	}
	err = c.engine.Transact(ctx, func(tx *store.Tx) (err error) {
		result, err = fn(tx)
		return err
	})
	return result, err
}

func refuse(status int, format string, args ...any) error {
	return &resource.Error{Status: status, Message: fmt.Sprintf(format, args...)}
}

func notFound(format string, args ...any) error { return refuse(http.StatusNotFound, format, args...) }

func conflict(format string, args ...any) error { return refuse(http.StatusConflict, format, args...) }

// maxProblems keeps the answer to a large file that is wrong throughout readable.
const maxProblems = 200

func invalid(problems definition.Problems) error {
	if len(problems) == 0 {
		return nil
	}
	if more := len(problems) - maxProblems; more > 0 {
		problems = append(problems[:maxProblems], definition.Problem{Message: fmt.Sprintf("and %d more problems", more)})
	}
	return &resource.Error{Status: http.StatusUnprocessableEntity, Message: "the request is not valid", Problems: problems}
}

func wrong(field, format string, args ...any) error {
	return invalid(definition.Problems{{Field: field, Message: fmt.Sprintf(format, args...)}})
}

var errBadCursor = wrong("cursor", "is not one that this list gave out")

func version(number int64) string { return strconv.FormatInt(number, 36) }

// check holds a write to its condition. current is zero if the object does not exist.
func check(condition resource.Condition, current int64, what string) error {
	switch match := strings.Trim(condition.IfMatch, `"`); {
	case condition.IfNoneMatch != "" && current != 0:
		return refuse(http.StatusPreconditionFailed, "%s already exists", what)
	case match != "" && (current == 0 || match != "*" && match != version(current)):
		return refuse(http.StatusPreconditionFailed, "%s has changed since it was read", what)
	}
	return nil
}

func pageSize(paging resource.Paging) int {
	if paging.Limit <= 0 {
		return 100
	}
	return min(paging.Limit, 1000)
}

// page makes a page from up to one item more than it holds, which shows that there is another.
func page[Stored, Shown any](items []Stored, size int, cursor func(Stored) string, show func(Stored) Shown) resource.Page[Shown] {
	var p resource.Page[Shown]
	if len(items) > size {
		items = items[:size]
		p.Next = cursor(items[size-1])
	}
	p.Items = each(items, show)
	return p
}

func each[From, To any](items []From, convert func(From) To) []To {
	converted := make([]To, len(items))
	for i, item := range items {
		converted[i] = convert(item)
	}
	return converted
}

// Refusal is how to tell a caller about an error from a use case. An error that
// was not expected is for the log, and its text is not passed on.
func Refusal(err error) (refusal *resource.Error, expected bool) {
	if refusal, ok := errors.AsType[*resource.Error](err); ok {
		return refusal, true
	}
	switch {
	case store.Unavailable(err):
		return &resource.Error{Status: http.StatusServiceUnavailable, Message: "the node cannot use MySQL just now; a change may or may not have been made"}, false
	case errors.Is(err, engine.ErrNoBroker) || errors.Is(err, broker.ErrClosed):
		return &resource.Error{Status: http.StatusServiceUnavailable, Message: "the node cannot use RabbitMQ just now"}, true
	}
	return &resource.Error{Status: http.StatusInternalServerError, Message: "the node met an error, which is in its log"}, false
}
