// Package api serves the use cases as /api/v1, with its OpenAPI description.
package api

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"log/slog"
	"net/http"
	"reflect"
	"strings"
	"time"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humago"

	"github.com/belfry/belfry/schemas/resource"
	"github.com/belfry/belfry/trigger-service/internal/service"
)

// Prefix is where the API is mounted.
const Prefix = "/api/v1"

const (
	// maxBody has room for the largest payload, however it is laid out.
	maxBody     = 4 << 20
	bodyTimeout = time.Minute
)

// Config is what the API needs.
type Config struct {
	Service *service.Service
	Log     *slog.Logger
	Version string
	// AllowedOrigins may call the API from a browser.
	AllowedOrigins []string
}

// New is the handler for everything under Prefix.
func New(config Config) http.Handler {
	mux := http.NewServeMux()
	r := router{api: humago.NewWithPrefix(mux, Prefix, describe(config.Version)), log: config.Log}
	r.jobs()
	r.triggers()
	r.runs()
	r.operations()
	r.alerts()
	mux.HandleFunc("/", func(w http.ResponseWriter, req *http.Request) {
		writeError(w, &resource.Error{Status: http.StatusNotFound, Message: "the API has no " + req.Method + " for this path; see " + Prefix + "/openapi.json"})
	})
	return allowOrigins(config.AllowedOrigins, Authenticated(config.Service, config.Log, mux))
}

func describe(version string) huma.Config {
	config := huma.DefaultConfig("Belfry", version)
	// The docs page would load its script from another site, and the hooks add $schema to every body.
	config.DocsPath, config.SchemasPath, config.CreateHooks = "", "", nil
	format := huma.Format{Marshal: huma.DefaultJSONFormat.Marshal, Unmarshal: unmarshal}
	config.Formats = map[string]huma.Format{"application/json": format, "json": format}
	config.Servers = []*huma.Server{{URL: Prefix}}
	config.Components.SecuritySchemes = map[string]*huma.SecurityScheme{"token": {Type: "http", Scheme: "bearer"}}
	config.Security = []map[string][]string{{"token": {}}}
	config.Components.Schemas = huma.NewMapRegistry("#/components/schemas/", func(t reflect.Type, hint string) string {
		name := huma.DefaultSchemaNamer(t, hint)
		for t.Kind() == reflect.Pointer {
			t = t.Elem()
		}
		if strings.HasSuffix(t.PkgPath(), "/definition") && name != "Problem" {
			return name + "Definition"
		}
		return name
	})
	return config
}

// unmarshal leaves numbers as text, since huma reads a body untyped to validate
// it, and a payload's numbers need not fit a float.
func unmarshal(data []byte, v any) error {
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	if err := decoder.Decode(v); err != nil || !decoder.More() {
		return err
	}
	return errors.New("there is more after the JSON value")
}

type router struct {
	api huma.API
	log *slog.Logger
}

type response[T any] struct {
	ETag string `header:"ETag" hidden:"true"`
	Body T
}

// handle serves one use case. The pattern is a method and a path, as in net/http.
func handle[In, Out any](r router, pattern, summary string, useCase func(context.Context, *service.Caller, *In) (Out, error), adjust ...func(*huma.Operation)) {
	method, path, _ := strings.Cut(pattern, " ")
	operation := huma.Operation{
		Method: method, Path: path, Summary: summary, OperationID: strings.ToLower(strings.NewReplacer(" ", "-", "'", "").Replace(summary)),
		MaxBodyBytes: maxBody, BodyReadTimeout: bodyTimeout,
	}
	for _, fn := range adjust {
		fn(&operation)
	}
	huma.Register(r.api, operation, func(ctx context.Context, in *In) (*response[Out], error) {
		out, err := useCase(ctx, callerIn(ctx), in)
		if err != nil {
			return nil, refusal(ctx, r.log, err)
		}
		return &response[Out]{ETag: etag(out), Body: out}, nil
	})
}

// wholeFile lets a body be as large as a definition file.
func wholeFile(operation *huma.Operation) { operation.MaxBodyBytes = resource.MaxApply + 1<<20 }

func etag(body any) string {
	var version string
	switch body := body.(type) {
	case resource.Job:
		version = body.Version
	case resource.Trigger:
		version = body.Version
	case resource.Calendar:
		version = body.Version
	default:
		return ""
	}
	return `"` + version + `"`
}

// named fills in a name that the body leaves to the path, and refuses one that differs from it.
func named(field string, inBody *string, inURL string) error {
	if *inBody == "" {
		*inBody = inURL
	}
	if *inBody != inURL && inURL != "" {
		return newError(http.StatusUnprocessableEntity, "the request is not valid", &huma.ErrorDetail{Location: "body." + field, Message: "differs from the one in the URL"})
	}
	return nil
}
