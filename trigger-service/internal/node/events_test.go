package node_test

import (
	"context"
	"encoding/json"
	"strings"
	"sync"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
	"github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/belfry/belfry/internal/testenv"
	"github.com/belfry/belfry/schemas"
	"github.com/belfry/belfry/schemas/definition"
	"github.com/belfry/belfry/schemas/resource"
	"github.com/belfry/belfry/trigger-service/internal/node"
	"github.com/belfry/belfry/trigger-service/internal/nodetest"
	worker "github.com/belfry/belfry/worker-kit"
	"github.com/belfry/belfry/worker-kit/events"
)

type booksClosed = events.Event[struct{ Total int }]

// subscribe returns once the subscription is listening.
func subscribe(s *nodetest.Site, config events.Config, fn func(*booksClosed) error) (stop func()) {
	config.URL, config.Name, config.Logger = s.AMQP, "reports", s.Logger()
	ctx, cancel := context.WithCancel(context.Background())
	ended := make(chan error, 1)
	go func() {
		ended <- events.Subscribe(ctx, config, func(_ context.Context, e *booksClosed) error { return fn(e) })
	}()
	stop = sync.OnceFunc(func() {
		cancel()
		assert.NoError(s.T, <-ended)
	})
	s.T.Cleanup(stop)
	conn := dial(s.T, s)
	s.Until(func(c *assert.CollectT) {
		info, _ := conn.Inspect("belfry.subscription.reports")
		assert.Equal(c, 1, info.Consumers)
	})
	return stop
}

func into(box chan *booksClosed) func(*booksClosed) error {
	return func(e *booksClosed) error {
		box <- e
		return nil
	}
}

func closeBooks(_ context.Context, task *nodetest.Task) error {
	return task.SetOutput(map[string]int{"total": 42})
}

func TestAnEventIsAPersistentMessageThatFitsItsSchema(t *testing.T) {
	t.Parallel()
	s := nodetest.New(t)
	ch := channel(t, s)
	_, err := ch.QueueDeclare("tap", true, false, false, false, nil)
	require.NoError(t, err)
	require.NoError(t, ch.QueueBind("tap", "#", "belfry.events", false, nil))
	s.Define(definition.Job{Name: "quiet"}, definition.Job{Name: "billing.close", Events: true, Shards: json.RawMessage("3")})
	s.Work("quiet", succeed)
	s.Work("billing.close", closeBooks)
	s.Await(s.Start("quiet", byHand), schemas.Succeeded)
	run := s.Start("billing.close", resource.Start{Key: "january"})
	s.Await(run, schemas.Succeeded)
	s.Until(func(c *assert.CollectT) { assert.Zero(c, rowsIn(c, s, "events")) })

	message, found, err := ch.Get("tap", true)
	require.NoError(t, err)
	require.True(t, found)
	assert.Zero(t, message.MessageCount, "neither parts nor other jobs have events")
	assert.Equal(t, "run.succeeded.billing.close", message.RoutingKey)
	assert.Equal(t, amqp.Persistent, message.DeliveryMode)
	assert.Equal(t, run+"-0", message.MessageId)
	assert.Contains(t, string(message.Body), `"key":"january"`)
	schema, err := jsonschema.NewCompiler().Compile("../../../schemas/event.schema.json")
	require.NoError(t, err)
	body, err := jsonschema.UnmarshalJSON(strings.NewReader(string(message.Body)))
	require.NoError(t, err)
	assert.NoError(t, schema.Validate(body))
}

func TestAnEventOutlastsTheNodeThatWasPublishingIt(t *testing.T) {
	t.Parallel()
	var wire *testenv.Tripwire
	s := nodetest.New(t, func(c *node.Config) {
		wire = testenv.Wire(t, c.AMQP)
		c.AMQP = wire.URL
	})
	box := make(chan *booksClosed, 10)
	subscribe(s, events.Config{}, into(box))
	s.Define(definition.Job{Name: "close", Events: true})
	s.Work("close", closeBooks)
	lost := wire.Hold("run.succeeded.close")
	run := s.Start("close", byHand)
	nodetest.Receive(t, lost)
	s.Stop()
	require.Empty(t, box)

	s.StartNode()
	event := nodetest.Receive(t, box)
	assert.Equal(t, run, event.RunID)
	assert.Equal(t, 42, event.Result.Total)
}

func TestASubscriptionKeepsWhatItsCallbackHasNotTaken(t *testing.T) {
	t.Parallel()
	s := nodetest.New(t)
	s.Define(definition.Job{Name: "close", Events: true}, definition.Job{Name: "other", Events: true})
	s.Work("close", closeBooks)
	s.Work("other", closeBooks)
	finish := func(job, key string) { s.Await(s.Start(job, resource.Start{Key: key}), schemas.Succeeded) }
	config := events.Config{Jobs: []string{"close"}, States: []schemas.State{schemas.Succeeded}}
	tries, box := make(chan time.Time, 1000), make(chan *booksClosed, 10)
	stop := subscribe(s, config, func(e *booksClosed) error {
		switch e.Key {
		case "stubborn":
			tries <- time.Now()
			panic("no database")
		case "hopeless":
			box <- e
			return worker.Permanent(assert.AnError)
		}
		return into(box)(e)
	})
	finish("close", "stubborn")
	first := nodetest.Receive(t, tries)
	finish("other", "unwanted")
	for _, key := range []string{"hopeless", "fine"} {
		finish("close", key)
		assert.Equal(t, key, nodetest.Receive(t, box).Key, "it is not held up")
	}
	assert.GreaterOrEqual(t, nodetest.Receive(t, tries).Sub(first), time.Second)
	stop()

	finish("close", "meanwhile")
	awaitDepth(t, s, "belfry.subscription.reports", 2)
	subscribe(s, config, into(box))
	assert.ElementsMatch(t, []string{"stubborn", "meanwhile"}, []string{nodetest.Receive(t, box).Key, nodetest.Receive(t, box).Key})

	s.CloseConnections(7)
	finish("close", "reconnected")
	assert.Equal(t, "reconnected", nodetest.Receive(t, box).Key)
}

func TestASubscriptionThatCannotWorkSaysSo(t *testing.T) {
	t.Parallel()
	env := testenv.New(t)
	try := func(config events.Config) error {
		return events.Subscribe(t.Context(), config, func(context.Context, *booksClosed) error { return nil })
	}
	err := try(events.Config{URL: env.AMQP, Jobs: []string{"billing.*"}, States: []schemas.State{schemas.Running}})
	for _, want := range []string{"Config.Name: a name is required", `Config.Jobs: "billing.*"`, `Config.States: "running"`} {
		assert.ErrorContains(t, err, want)
	}
	assert.ErrorContains(t, try(events.Config{URL: env.User(testenv.Permissions{}), Name: "reports"}), "ACCESS_REFUSED")
}
