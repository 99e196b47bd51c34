package api

import (
	"context"
	"encoding/json"
	"errors"
	"log/slog"
	"net/http"
	"strings"

	"github.com/danielgtaylor/huma/v2"

	"github.com/belfry/belfry/schemas/resource"
	"github.com/belfry/belfry/trigger-service/internal/service"
)

// huma has one hook for the shape of its own errors, and it is global.
func init() { huma.NewError = newError }

func newError(status int, message string, causes ...error) huma.StatusError {
	e := &resource.Error{Status: status, Message: message}
	for _, cause := range causes {
		if detail, ok := errors.AsType[*huma.ErrorDetail](cause); ok {
			_, field, _ := strings.Cut(detail.Location, ".")
			e.Problems.Addf(field, "%s", detail.Message)
		} else if cause != nil {
			e.Problems.Addf("", "%v", cause)
		}
	}
	return e
}

// refusal is the answer to an error from a use case.
func refusal(ctx context.Context, log *slog.Logger, err error) *resource.Error {
	refused, expected := service.Refusal(err)
	if !expected && ctx.Err() == nil {
		log.Error("a request failed", "error", err)
	}
	return refused
}

func writeError(w http.ResponseWriter, e *resource.Error) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(e.Status)
	_ = json.NewEncoder(w).Encode(e)
}
