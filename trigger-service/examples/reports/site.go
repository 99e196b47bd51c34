package main

import (
	"embed"
	"encoding/json"
	"errors"
	"fmt"
	"html/template"
	"log"
	"net/http"

	"github.com/belfry/belfry/schemas/definition"
	"github.com/belfry/belfry/schemas/resource"
	"github.com/belfry/belfry/trigger-service/client"
)

var (
	//go:embed page.html static
	files embed.FS
	page  = template.Must(template.ParseFS(files, "page.html"))
)

type site struct {
	belfry *client.Client
	// node is the address of Belfry, for the browser too.
	node string
}

func (s site) routes() http.Handler {
	mux := http.NewServeMux()
	mux.Handle("GET /static/", http.FileServerFS(files))
	mux.HandleFunc("GET /{$}", func(w http.ResponseWriter, r *http.Request) { s.show(w, r, nil) })
	mux.HandleFunc("POST /token", s.mintToken)
	mux.HandleFunc("POST /save", s.act(s.save))
	mux.HandleFunc("POST /start", s.act(func(r *http.Request) (any, error) {
		return s.belfry.ResumeTrigger(r.Context(), triggerOf(r))
	}))
	mux.HandleFunc("POST /stop", s.act(func(r *http.Request) (any, error) {
		return s.belfry.PauseTrigger(r.Context(), triggerOf(r), resource.Pause{})
	}))
	mux.HandleFunc("POST /run", s.act(func(r *http.Request) (any, error) {
		return s.belfry.StartRun(r.Context(), job, resource.Start{Owner: customer(r), Trigger: triggerOf(r).Name})
	}))
	return http.NewCrossOriginProtection().Handler(mux)
}

// customer is who is signed in. This example has no login: a real product asks its own session here.
func customer(*http.Request) string { return "alice" }

func triggerOf(r *http.Request) resource.TriggerRef {
	return resource.TriggerRef{Job: job, Owner: customer(r), Name: "report"}
}

// mintToken lets the browser preview schedules and read its customer's history, and nothing else.
func (s site) mintToken(w http.ResponseWriter, r *http.Request) {
	token, err := s.belfry.CreateToken(r.Context(), resource.NewToken{Role: resource.Viewer, Owner: customer(r), Jobs: job, ExpiresIn: "15m"})
	if err != nil {
		fail(w, err)
		return
	}
	w.Header().Set("Cache-Control", "no-store")
	fmt.Fprint(w, token.Secret)
}

// save makes a new trigger as a stopped draft, and edits one only if it is still as the customer saw it.
func (s site) save(r *http.Request) (any, error) {
	ref := triggerOf(r)
	trigger := definition.Trigger{Name: ref.Name, Owner: ref.Owner}
	if err := json.Unmarshal([]byte(r.PostFormValue("schedule")), &trigger.Schedule); err != nil {
		return nil, &resource.Error{Status: http.StatusBadRequest, Message: "the form holds no schedule"}
	}
	condition := resource.Condition{IfMatch: r.PostFormValue("version")}
	if condition.IfMatch == "" {
		trigger.Paused, condition.IfNoneMatch = new(true), "*"
	}
	return s.belfry.PutTrigger(r.Context(), job, trigger, condition)
}

// act makes a change, and goes back to the page.
func (s site) act(change func(*http.Request) (any, error)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		_, err := change(r)
		if refusal, ok := errors.AsType[*resource.Error](err); ok {
			s.show(w, r, refusal)
		} else if err != nil {
			fail(w, err)
		} else {
			http.Redirect(w, r, "/", http.StatusSeeOther)
		}
	}
}

func (s site) show(w http.ResponseWriter, r *http.Request, refusal *resource.Error) {
	view := struct {
		Node, Customer, Schedule, Problem string
		Trigger                           *resource.Trigger
	}{Node: s.node, Customer: customer(r), Schedule: r.PostFormValue("schedule")}
	triggers, err := s.belfry.Triggers(r.Context(), resource.TriggerQuery{Job: job, Owner: customer(r)})
	if err != nil {
		fail(w, err)
		return
	}
	if len(triggers.Items) > 0 {
		view.Trigger = &triggers.Items[0]
		// After a refusal, the picker keeps what the customer chose.
		if view.Schedule == "" {
			stored, _ := json.Marshal(view.Trigger.Schedule) // It holds only strings and numbers.
			view.Schedule = string(stored)
		}
	}
	w.Header().Set("Content-Security-Policy", fmt.Sprintf("default-src 'self'; script-src 'self' %[1]s; connect-src 'self' %[1]s", s.node))
	if refusal != nil {
		view.Problem = explain(refusal)
		w.WriteHeader(refusal.Status)
	}
	if err := page.Execute(w, view); err != nil {
		log.Print(err)
	}
}

func explain(refusal *resource.Error) string {
	switch refusal.Status {
	case http.StatusTooManyRequests:
		return "That was too soon after the last time. Try again in a minute."
	case http.StatusPreconditionFailed:
		return "Your schedule was changed in another window. Save again to replace it."
	default:
		return "That did not work: " + refusal.Error()
	}
}

func fail(w http.ResponseWriter, err error) {
	log.Print(err)
	http.Error(w, "Schedules are not available just now.", http.StatusBadGateway)
}
