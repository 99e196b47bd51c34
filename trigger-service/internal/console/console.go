// Package console is the web console: pages that Go renders from the same use
// cases as the API, which decide who may see and do what.
//
// Each area has a .go file of handlers and a .templ file of pages. After
// editing a .templ file, run go generate and commit what it writes.
package console

//go:generate go run github.com/a-h/templ/cmd/templ@v0.3.1118 generate -include-version=false $TEMPL_FLAGS

import (
	"log/slog"
	"net/http"
	"sync"

	"github.com/belfry/belfry/trigger-service/internal/service"
)

// Config is what the console needs.
type Config struct {
	Service *service.Service
	Log     *slog.Logger
	// ManagementURL is RabbitMQ's management UI, if there is one to link to, and VirtualHost is Belfry's there.
	ManagementURL, VirtualHost string
}

// Console serves every path that the API does not.
type Console struct {
	Config
	http.Handler
	// tickets holds the token that each unused sign-in link stands for.
	tickets sync.Map
}

// A handler answers a visit, or returns an error for the reader to see.
type handler func(*visit) error

// open routes need no token.
var open = map[string]handler{
	"GET /assets/{file}": (*visit).asset,
	"GET /signin":        (*visit).signInForm,
	"POST /signin":       (*visit).signIn,
	"POST /signout":      (*visit).signOut,

	"/": func(*visit) error { return refuse(http.StatusNotFound, "the console has no such page") },
}

var guarded = map[string]handler{
	"GET /{$}": (*visit).overview,

	"GET /jobs":                 (*visit).jobs,
	"GET /new-job":              (*visit).newJob,
	"POST /new-job":             (*visit).newJob,
	"GET /jobs/{job}":           (*visit).job,
	"GET /jobs/{job}/edit":      (*visit).editJob,
	"POST /jobs/{job}/edit":     (*visit).editJob,
	"GET /jobs/{job}/run":       (*visit).startRun,
	"POST /jobs/{job}/run":      (*visit).startRun,
	"GET /jobs/{job}/backfill":  (*visit).backfill,
	"POST /jobs/{job}/backfill": (*visit).backfill,
	"GET /jobs/{job}/explain":   (*visit).explain,
	"POST /jobs/{job}/pause":    (*visit).pauseJob,
	"POST /jobs/{job}/resume":   (*visit).resumeJob,
	"POST /jobs/{job}/delete":   (*visit).deleteJob,

	"GET /triggers":                              (*visit).triggers,
	"GET /new-trigger":                           (*visit).newTrigger,
	"POST /new-trigger":                          (*visit).newTrigger,
	"GET /jobs/{job}/triggers/{trigger}":         (*visit).trigger,
	"GET /jobs/{job}/triggers/{trigger}/edit":    (*visit).editTrigger,
	"POST /jobs/{job}/triggers/{trigger}/edit":   (*visit).editTrigger,
	"POST /jobs/{job}/triggers/{trigger}/pause":  (*visit).pauseTrigger,
	"POST /jobs/{job}/triggers/{trigger}/resume": (*visit).resumeTrigger,
	"POST /jobs/{job}/triggers/{trigger}/delete": (*visit).deleteTrigger,
	"POST /preview":                              (*visit).preview,

	"GET /runs":               (*visit).runs,
	"GET /runs/{run}":         (*visit).run,
	"GET /runs/{run}/log":     (*visit).log,
	"POST /runs/{run}/cancel": (*visit).cancelRun,
	"POST /runs/{run}/retry":  (*visit).retryRun,

	"GET /dead-letters":          (*visit).deadLetters,
	"POST /dead-letters/replay":  (*visit).replayDead,
	"POST /dead-letters/discard": (*visit).discardDead,

	"GET /calendars":                    (*visit).calendars,
	"GET /new-calendar":                 (*visit).newCalendar,
	"POST /new-calendar":                (*visit).newCalendar,
	"GET /calendars/{calendar}/edit":    (*visit).editCalendar,
	"POST /calendars/{calendar}/edit":   (*visit).editCalendar,
	"POST /calendars/{calendar}/delete": (*visit).deleteCalendar,

	"GET /workers":                (*visit).workers,
	"GET /tokens":                 (*visit).tokens,
	"POST /tokens":                (*visit).tokens,
	"POST /tokens/{token}/revoke": (*visit).revokeToken,
	"GET /audit":                  (*visit).audit,
}

// New makes a console.
func New(config Config) *Console {
	c := &Console{Config: config}
	mux := http.NewServeMux()
	for pattern, h := range open {
		mux.Handle(pattern, c.serve(h))
	}
	for pattern, h := range guarded {
		mux.Handle(pattern, c.serve(signedIn(h)))
	}
	c.Handler = http.NewCrossOriginProtection().Handler(mux)
	return c
}

const (
	policy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
		"form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
	// maxBody has room for the largest payload, however a browser encodes it.
	maxBody = 4 << 20
)

func (c *Console) serve(h handler) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		header := w.Header()
		header.Set("Content-Security-Policy", policy)
		header.Set("X-Content-Type-Options", "nosniff")
		header.Set("Referrer-Policy", "same-origin")
		header.Set("Cache-Control", "no-store")
		r.Body = http.MaxBytesReader(w, r.Body, maxBody)
		v := c.newVisit(w, r)
		if err := h(v); err != nil {
			v.fail(err)
		}
	}
}
