package httpcall_test

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/belfry/belfry/schemas"
	worker "github.com/belfry/belfry/worker-kit"
	"github.com/belfry/belfry/worker-kit/httpcall"
	"github.com/belfry/belfry/worker-kit/workertest"
)

// calling makes a handler that calls a server of the test's own, at the path in config.URL.
func calling(t *testing.T, config httpcall.Config, serve http.HandlerFunc) worker.Handler {
	server := httptest.NewServer(serve)
	t.Cleanup(server.Close)
	config.URL = server.URL + config.URL
	handler, err := httpcall.New(config)
	require.NoError(t, err)
	return handler
}

func TestTheRequestCarriesTheTask(t *testing.T) {
	for method, body := range map[string]string{"": `{"n":1}`, "get": ""} {
		handler := calling(t, httpcall.Config{Method: method, Headers: map[string]string{"Authorization": "Bearer x", "Belfry-Job": "forged"}}, func(w http.ResponseWriter, r *http.Request) {
			got, _ := io.ReadAll(r.Body)
			assert.Equal(t, body, string(got))
			for name, want := range map[string]string{
				"Authorization": "Bearer x", "Belfry-Job": "sync", "Belfry-Run-Id": "run", "Idempotency-Key": "run.3",
				"Belfry-Attempt": "2", "Belfry-Owner": "Zo%C3%AB", "Belfry-Shard": "2", "Belfry-Shards": "4",
			} {
				assert.Equal(t, want, r.Header.Get(name), name)
			}
			fmt.Fprint(w, `{"rows": 7}`)
		})
		output, err := handler.Serve(t.Context(), &schemas.Task{
			Copy: schemas.Copy{RunID: "run", Part: 3}, Job: "sync", Owner: "Zoë", Attempt: 2, Shard: 2, Shards: 4, Payload: json.RawMessage(`{"n":1}`),
		})
		require.NoError(t, err)
		assert.JSONEq(t, `{"rows": 7}`, string(output))
	}
}

func TestTheStatusDecidesTheOutcome(t *testing.T) {
	for state, statuses := range map[schemas.State][]int{
		schemas.Succeeded: {200, 202, 204},
		schemas.Retrying:  {408, 425, 429, 500, 503},
		schemas.Failed:    {301, 307, 400, 401, 404, 422},
	} {
		for _, status := range statuses {
			handler := calling(t, httpcall.Config{}, func(w http.ResponseWriter, r *http.Request) {
				assert.Equal(t, "/", r.URL.Path, "a redirect is not followed")
				w.Header().Set("Location", "/elsewhere")
				w.WriteHeader(status)
				fmt.Fprint(w, strings.Repeat("long text ", 10_000))
			})
			assert.Equal(t, state, workertest.Run(t, handler, nil, workertest.Attempt(1, 5)).State, status)
		}
	}
}

func TestErrorsHoldNoSecret(t *testing.T) {
	config := httpcall.Config{URL: "/hook/s3cret", Secrets: []string{"s3cret"}}
	echo := calling(t, config, func(w http.ResponseWriter, r *http.Request) { http.Error(w, "no "+r.URL.Path, http.StatusNotFound) })
	assert.EqualError(t, workertest.Run(t, echo, nil).Err, "HTTP 404 Not Found: no /hook/***")

	hangsUp := calling(t, httpcall.Config{URL: config.URL}, func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) })
	result := workertest.Run(t, hangsUp, nil, workertest.Attempt(1, 5))
	assert.Equal(t, schemas.Retrying, result.State)
	assert.NotContains(t, result.Err.Error(), "s3cret")
}

func TestACallEndsWithItsTask(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	handler := calling(t, httpcall.Config{}, func(_ http.ResponseWriter, r *http.Request) {
		cancel()
		<-r.Context().Done()
	})
	_, err := handler.Serve(ctx, &schemas.Task{})
	assert.ErrorContains(t, err, "canceled")
}

func TestABadConfigIsRefused(t *testing.T) {
	for want, config := range map[string]httpcall.Config{
		"the URL":    {URL: "127.0.0.1/s3cret"},
		"the method": {URL: "http://127.0.0.1", Method: "FETCH"},
		"the header": {URL: "http://127.0.0.1", Headers: map[string]string{"Authorization": "s3cret\n"}},
	} {
		_, err := httpcall.New(config)
		require.ErrorContains(t, err, want)
		assert.NotContains(t, err.Error(), "s3cret")
	}
}
