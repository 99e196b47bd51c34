// Package httpcall is a handler that makes an HTTP request for each task.
//
// The request has the payload as its body and the task's facts in its headers.
// A 2xx status succeeds. 408, 425, 429, a 5xx and no answer at all are retried.
// Any other status, a redirect included, dead-letters the task at once.
package httpcall

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/belfry/belfry/internal/wire"
	"github.com/belfry/belfry/schemas"
	worker "github.com/belfry/belfry/worker-kit"
)

// quoteSize is how much of a refusal goes into the run's error.
const quoteSize = 2 << 10

// Config says what to call. No task can change any of it.
type Config struct {
	// URL is an http or https address. It appears in no error, since it may hold a secret.
	URL string
	// Method defaults to POST. GET and HEAD send no payload.
	Method  string
	Headers map[string]string
	// Secrets are blanked out of errors, in case the server repeats them.
	Secrets []string
}

var (
	methods    = []string{http.MethodPost, http.MethodPut, http.MethodPatch, http.MethodDelete, http.MethodGet, http.MethodHead}
	passing    = []int{http.StatusRequestTimeout, http.StatusTooEarly, http.StatusTooManyRequests}
	headerName = regexp.MustCompile(`^[\w.-]+$`)

	// A redirect would turn a POST into a GET, or take the headers elsewhere.
	client = &http.Client{CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
)

// New makes a handler to give to [worker.Handle]. A call lasts as long as the job's timeout allows.
func New(config Config) (worker.Handler, error) {
	config.Method = strings.ToUpper(cmp.Or(config.Method, http.MethodPost))
	if u, err := url.Parse(config.URL); err != nil || u.Hostname() == "" || u.Scheme != "http" && u.Scheme != "https" {
		return nil, errors.New("the URL is not of the form https://host/path or http://host/path")
	}
	if !slices.Contains(methods, config.Method) {
		return nil, fmt.Errorf("the method %.20q is not one of %s", config.Method, strings.Join(methods, ", "))
	}
	for name, value := range config.Headers {
		if !headerName.MatchString(name) || strings.ContainsAny(value, "\r\n\x00") {
			return nil, fmt.Errorf("the header %.40q needs a name of letters, digits and hyphens, and a value of one line", name)
		}
	}
	return config.call, nil
}

func (c Config) call(ctx context.Context, task *worker.Task[json.RawMessage]) error {
	request, err := c.request(ctx, task)
	if err != nil {
		return c.failure(err)
	}
	response, err := client.Do(request)
	if err != nil {
		return c.failure(err)
	}
	defer response.Body.Close()
	// The status has told the outcome, so an answer that is cut short changes nothing.
	body, _ := io.ReadAll(io.LimitReader(response.Body, schemas.MaxOutput+1))
	if response.StatusCode/100 == 2 {
		if len(body) > schemas.MaxOutput || !json.Valid(body) || wire.Deeper(body, schemas.MaxNesting) {
			return nil
		}
		return task.SetOutput(json.RawMessage(bytes.ToValidUTF8(body, []byte("?"))))
	}
	err = c.failure(errors.New(strings.TrimSuffix("HTTP "+response.Status+": "+string(bytes.TrimSpace(body)), ": ")))
	if response.StatusCode >= 500 || slices.Contains(passing, response.StatusCode) {
		return err
	}
	return worker.Permanent(err)
}

func (c Config) request(ctx context.Context, task *worker.Task[json.RawMessage]) (*http.Request, error) {
	payload := task.Args
	if c.Method == http.MethodGet || c.Method == http.MethodHead {
		payload = nil
	}
	request, err := http.NewRequestWithContext(ctx, c.Method, c.URL, bytes.NewReader(payload))
	if err != nil {
		return nil, err
	}
	header := request.Header
	if len(payload) > 0 {
		header.Set("Content-Type", "application/json")
	}
	for name, value := range c.Headers {
		header.Set(name, value)
	}
	request.Host = cmp.Or(header.Get("Host"), request.Host)
	header.Set("Idempotency-Key", schemas.Copy{RunID: task.RunID, Part: task.Part}.MessageID())
	header.Set("Belfry-Run-Id", task.RunID)
	header.Set("Belfry-Job", task.Job)
	header.Set("Belfry-Trigger", task.Trigger)
	header.Set("Belfry-Owner", url.PathEscape(task.Owner))
	header.Set("Belfry-Scheduled-At", task.ScheduledAt.UTC().Format(time.RFC3339Nano))
	header.Set("Belfry-Attempt", strconv.Itoa(task.Attempt))
	header.Set("Belfry-Shard", strconv.Itoa(task.Shard))
	header.Set("Belfry-Shards", strconv.Itoa(task.Shards))
	return request, nil
}

// failure makes an error fit to be stored with the run.
func (c Config) failure(err error) error {
	if withURL, ok := errors.AsType[*url.Error](err); ok {
		err = withURL.Err
	}
	text := err.Error()
	for _, secret := range c.Secrets {
		if secret != "" {
			text = strings.ReplaceAll(text, secret, "***")
		}
	}
	return errors.New(wire.Clip(text, quoteSize))
}
