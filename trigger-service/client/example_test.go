package client_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"net/http"
	"os"

	"github.com/belfry/belfry/schemas/definition"
	"github.com/belfry/belfry/schemas/resource"
	"github.com/belfry/belfry/trigger-service/client"
)

var (
	ctx    = context.Background()
	belfry *client.Client
)

// A customer's schedule is saved as a draft, and started when they confirm it.
func Example() {
	belfry, err := client.New(os.Getenv("BELFRY_SERVER"), os.Getenv("BELFRY_TOKEN"))
	if err != nil {
		log.Fatal(err)
	}
	draft, err := belfry.PutTrigger(ctx, "reports.send", definition.Trigger{
		Name: "weekly", Owner: "alice", Paused: new(true),
		Schedule: definition.Schedule{
			Plan:     &definition.Plan{Every: "week", On: []string{"mon"}, At: []string{"09:00"}},
			Timezone: "Europe/Berlin",
		},
	}, resource.Condition{IfNoneMatch: "*"})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(draft.Description)
	if _, err := belfry.ResumeTrigger(ctx, resource.TriggerRef{Job: draft.Job, Owner: draft.Owner, Name: draft.Name}); err != nil {
		log.Fatal(err)
	}
}

// An edit is saved only if nobody changed the trigger since it was read.
func ExampleClient_PutTrigger() {
	trigger, err := belfry.Trigger(ctx, resource.TriggerRef{Job: "reports.send", Owner: "alice", Name: "weekly"})
	if err != nil {
		log.Fatal(err)
	}
	trigger.Timezone = "Asia/Tokyo"
	_, err = belfry.PutTrigger(ctx, trigger.Job, trigger.Trigger, resource.Condition{IfMatch: trigger.Version})
	if refusal, ok := errors.AsType[*resource.Error](err); ok && refusal.Status == http.StatusPreconditionFailed {
		fmt.Println("someone else changed it; read it again")
	} else if err != nil {
		log.Fatal(err)
	}
}

// A backend lets a customer's browser in, for one job and a short while.
func ExampleClient_CreateToken() {
	http.HandleFunc("POST /token", func(w http.ResponseWriter, r *http.Request) {
		customer := "alice" // From the request's session.
		token, err := belfry.CreateToken(r.Context(), resource.NewToken{Role: resource.Viewer, Owner: customer, Jobs: "reports.send", ExpiresIn: "15m"})
		if err != nil {
			http.Error(w, "try again later", http.StatusBadGateway)
			return
		}
		fmt.Fprint(w, token.Secret)
	})
}

func ExampleClient_EraseOwner() {
	for done := false; !done; {
		step, err := belfry.EraseOwner(ctx, "alice")
		if err != nil {
			log.Fatal(err)
		}
		done = step.Done
	}
}

func ExampleAll() {
	for run, err := range client.All(func(p resource.Paging) (resource.Page[resource.Run], error) {
		return belfry.Runs(ctx, resource.RunQuery{Paging: p, Owner: "alice"})
	}) {
		if err != nil {
			log.Fatal(err)
		}
		fmt.Println(run.ScheduledAt, run.State)
	}
}
