package main

import (
	"net/http/httptest"
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/belfry/belfry/internal/testenv"
	"github.com/belfry/belfry/internal/testenv/browser"
	"github.com/belfry/belfry/schemas/definition"
	"github.com/belfry/belfry/schemas/resource"
	"github.com/belfry/belfry/trigger-service/internal/deffile"
	"github.com/belfry/belfry/trigger-service/internal/node"
	"github.com/belfry/belfry/trigger-service/internal/nodetest"
	worker "github.com/belfry/belfry/worker-kit"
)

func TestMain(m *testing.M) { testenv.Main(m) }

type inbox chan string

func (in inbox) Write(mail []byte) (int, error) {
	in <- string(mail)
	return len(mail), nil
}

func TestFromACustomersChoiceToTheirReport(t *testing.T) {
	web := httptest.NewUnstartedServer(nil)
	t.Cleanup(web.Close)
	s := nodetest.New(t, func(c *node.Config) { c.AllowedOrigins = []string{"http://" + web.Listener.Addr().String()} })
	jobs, err := os.Open("jobs.yaml")
	require.NoError(t, err)
	defer jobs.Close()
	file, err := deffile.Read[definition.File]("jobs.yaml", jobs)
	require.NoError(t, err)
	_, err = s.Apply(t.Context(), resource.Apply{Documents: file.Documents})
	require.NoError(t, err)
	web.Config.Handler = site{s.As(resource.NewToken{Name: "reports", Role: resource.Operator, Jobs: job}), s.URL}.routes()
	web.Start()
	mail := make(inbox, 10)
	s.Worker(worker.Config{}, func(w *worker.Worker) { worker.Handle(w, job, mailer{mail}.sendReport) })
	s.Start(job, resource.Start{Owner: "bob"})
	assert.Contains(t, nodetest.Receive(t, mail), `To "bob"`)
	stored := func() resource.Trigger {
		trigger, err := s.Trigger(t.Context(), resource.TriggerRef{Job: job, Owner: "alice", Name: "report"})
		require.NoError(t, err)
		return trigger
	}

	const in = "belfry-schedule >>> "
	p := browser.New(t)
	p.AllowErrors("status of 429")
	p.Zone("Europe/Berlin")
	p.Open(web.URL)
	p.Fill(in+"#kind", "Weekly")
	p.Click(in + "summary")
	p.Fill(in+"#end", "06012091")
	p.AwaitText(in+".reading", "Monday at 09:00 (Europe/Berlin), until 2091-06-01")
	p.Click("#save")
	p.AwaitText("#status", "Off")
	assert.Equal(t, "paused", stored().State)
	assert.Equal(t, definition.Schedule{
		Plan: &definition.Plan{Every: "week", On: []string{"mon"}, At: []string{"09:00"}}, Timezone: "Europe/Berlin", End: "2091-06-01",
	}, stored().Schedule)

	p.Click("#start")
	p.AwaitText("#stop", "Stop")
	assert.Equal(t, "active", stored().State)

	p.Click("#run")
	assert.Contains(t, nodetest.Receive(t, mail), `To "alice"`)
	p.AwaitText("#history", "sent")
	assert.Equal(t, 1, browser.Eval[int](p, `$('#history').children.length`), "Bob's run is not shown")
	p.AwaitText(in+".reading", "Monday")
	p.Screenshot("reports")
	p.Click("#run")
	p.AwaitText("[role=alert]", "too soon")

	p.Click(in + "[aria-label=Friday]")
	p.Click("#save")
	p.AwaitText("#status", "Monday and Friday")
	assert.Equal(t, "active", stored().State, "an edit does not stop it")
	p.Click("#stop")
	p.AwaitText("#status", "Off")
}
