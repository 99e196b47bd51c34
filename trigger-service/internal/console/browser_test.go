package console_test

import (
	"context"
	"errors"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/belfry/belfry/internal/testenv/browser"
	"github.com/belfry/belfry/schemas"
	"github.com/belfry/belfry/schemas/definition"
	"github.com/belfry/belfry/schemas/resource"
	"github.com/belfry/belfry/trigger-service/internal/nodetest"
)

// The browser fails a test on any console error or breach of the content security policy.

const picker = "belfry-schedule >>> "

func TestAJobIsCreatedWithThePickerAndWatchedAsItRuns(t *testing.T) {
	t.Parallel()
	s := nodetest.New(t)
	p := signIn(s, "Europe/Berlin", "/")
	p.Click(".empty a[href='/new-job']")
	p.Fill("[name=name]", "report")
	p.Fill(picker+"#kind", "Week")
	p.Click(picker + "[aria-label=Thursday]")
	p.AwaitText(picker+".reading", "Monday and Thursday at 09:00 (Europe/Berlin)")
	p.Click("footer .primary")
	p.AwaitText("[role=status]", "Created report.")
	p.AwaitText("main", "Times are in Europe/Berlin.")
	trigger, err := s.Trigger(t.Context(), resource.TriggerRef{Job: "report", Name: "main"})
	require.NoError(t, err)
	assert.Equal(t, &definition.Plan{Every: "week", On: []string{"mon", "thu"}, At: []string{"09:00"}}, trigger.Plan)

	p.Click("#job a.name")
	p.Click("a[href$='/main/edit']")
	p.Fill(picker+"#kind", "Cron")
	p.Fill(picker+"#cron", "0 3 29 2 *")
	p.AwaitText(picker+".reading", "February")
	p.AllowErrors("status of 422")
	p.Fill("[name=calendar]", "missing")
	p.Focus(picker + "#cron")
	p.AwaitText(picker+".reading", "no calendar")
	p.Run("$('[name=calendar]').value = '', $('[name=calendar]').dispatchEvent(new Event('change', {bubbles: true}))")
	p.AwaitText(picker+".reading", "February")
	p.Click("footer .primary")
	p.AwaitText("#trigger", "0 3 29 2 *")

	p.Click("#trigger-heading .primary")
	p.AwaitText("#run .badge", "queued")
	p.Run("window.neverReloaded = true")
	finish := make(chan struct{})
	s.Work("report", func(ctx context.Context, task *nodetest.Task) error {
		task.Log().Info("<b>counting</b>")
		task.Progress(3, 4, "pages")
		select {
		case <-finish:
		case <-ctx.Done():
		}
		task.Log().Info("counted")
		return task.SetOutput("four pages")
	})
	p.AwaitText("#run .badge", "running")
	p.AwaitText("#run", "3 of 4")
	p.AwaitText("#log", "<b>counting</b>")
	close(finish)
	p.AwaitText("#run .badge", "succeeded")
	p.AwaitText("#run-data", "four pages")
	p.AwaitText("#log", "counted")
	assert.Equal(t, 2, browser.Eval[int](p, "$('#log').children.length"))
	assert.True(t, browser.Eval[bool](p, "window.neverReloaded"))
}

func TestADeadLetterIsReplayedFromAPhone(t *testing.T) {
	t.Parallel()
	s := nodetest.New(t)
	s.Define(definition.Job{Name: "report"})
	stop := s.Work("report", failWith(errors.New("the disk is full")))
	first := s.Start("report", byHand)
	s.Await(first, schemas.Failed)
	p := signIn(s, "UTC", "/dead-letters")
	p.Phone()
	p.AwaitText("#dead", "the disk is full")
	p.Click("[name=id]")

	// While a box is ticked the list stays still, so the tick stays with its run.
	second := s.Start("report", byHand)
	s.Await(second, schemas.Failed)
	p.Run("performance.clearResourceTimings()")
	p.Await("performance.getEntriesByName(location.href, 'resource').length >= 2")
	assert.Equal(t, first, browser.Eval[string](p, "$('[name=id]').value"))
	assert.True(t, browser.Eval[bool](p, "document.documentElement.scrollWidth <= 375"))

	stop()
	s.Work("report", succeed)
	p.Click(".selection .primary")
	p.AwaitText("[role=status]", "Replayed 1 dead letter.")
	s.Await(first, schemas.Succeeded)
	s.Await(second, schemas.Failed)

	p.Click("[popovertarget=replay-all]")
	p.Click("#replay-all .primary")
	p.AwaitText("#dead", "No dead letters")
	s.Await(second, schemas.Succeeded)

	p.Click("#live")
	p.AwaitText("#live", "Paused")
}
