package client_test

import (
	"context"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/belfry/belfry/internal/testenv"
	"github.com/belfry/belfry/schemas/definition"
	"github.com/belfry/belfry/schemas/resource"
	"github.com/belfry/belfry/trigger-service/client"
	"github.com/belfry/belfry/trigger-service/internal/nodetest"
)

func TestMain(m *testing.M) { testenv.Main(m) }

const job = "report"

var (
	always = resource.Condition{}
	mine   = resource.TriggerRef{Job: job, Name: "mine"}
)

// site has the job, a worker for it, and a client for Alice.
func site(t *testing.T, limits definition.OwnerLimits) (s *nodetest.Site, alice *client.Client) {
	t.Parallel()
	s = nodetest.New(t)
	s.Define(definition.Job{Name: job, OwnerLimits: &limits})
	s.Work(job, func(context.Context, *nodetest.Task) error { return nil })
	return s, as(s, "alice")
}

func as(s *nodetest.Site, owner string) *client.Client {
	return s.As(resource.NewToken{Role: resource.Operator, Owner: owner, Jobs: job, ExpiresIn: "15m"})
}

// mondays first fires long after any test has ended.
func mondays(name, at string) definition.Trigger {
	return definition.Trigger{Name: name, Schedule: definition.Schedule{
		Plan: &definition.Plan{Every: "week", On: []string{"mon"}, At: []string{at}}, Timezone: "Europe/Berlin", Start: "2091-01-01",
	}}
}

func save(t *testing.T, c *client.Client, def definition.Trigger) resource.Trigger {
	t.Helper()
	trigger, err := c.PutTrigger(t.Context(), job, def, always)
	require.NoError(t, err)
	return trigger
}

func errOf[T any](_ T, err error) error { return err }
