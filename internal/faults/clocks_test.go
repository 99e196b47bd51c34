//go:build faults

package faults_test

import (
	"context"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/belfry/belfry/internal/faults/check"
	"github.com/belfry/belfry/internal/faults/stage"
	"github.com/belfry/belfry/internal/launcher"
	"github.com/belfry/belfry/internal/testenv"
	"github.com/belfry/belfry/schemas/resource"
	"github.com/belfry/belfry/trigger-service/client"
)

func settableMySQL(t *testing.T) *launcher.MySQL {
	return testenv.PrivateMySQL(t, func(o *launcher.Options) { o.Flavor, o.SettableClock = launcher.Debian, true })
}

func setClock(t *testing.T, s *stage.Stage, mysql *launcher.MySQL, offset time.Duration) {
	// The checker must never think the clock earlier than it is, and nodes follow it a moment later.
	forward := offset > time.Until(s.Now())
	jump := check.Jump{At: time.Now(), Offset: offset}
	require.NoError(t, mysql.SetClock(offset))
	if !forward {
		jump.At = time.Now()
	}
	s.NoteJump(jump)
	now, err := column[time.Time](t.Context(), openSQL(t, mysql.URL), "SELECT UTC_TIMESTAMP(6)")
	require.NoError(t, err)
	require.WithinRange(t, now[0], jump.At.Add(offset), time.Now().Add(offset))
}

func TestTheDatabasesClockJumpsForwardAndBack(t *testing.T) {
	takeTurn(t)
	const triggers, jump = 5, 2 * time.Hour
	env, mysql := testenv.New(t), settableMySQL(t)
	s := stage.New(t, mysql.URL, env.AMQP, stage.Job{Name: "plain", Triggers: triggers, MisfireAfter: 10 * time.Second})
	s.Add(2, 1)
	s.Begin()
	s.Flow("plain", time.Second)
	began := time.Now()

	setClock(t, s, mysql, jump)
	s.Flow("plain", 2*time.Second)
	setClock(t, s, mysql, 0)
	s.Await("the doctor to report the silent triggers", func() bool {
		findings := stage.Ask(s, "ask the doctor", func(ctx context.Context, c *client.Client) ([]resource.Finding, error) { return c.Doctor(ctx) })
		return slices.ContainsFunc(findings, func(f resource.Finding) bool { return strings.Contains(f.Message, "clock was ahead") })
	})
	s.Await("the runs made ahead to end", func() bool { return len(s.Runs(resource.RunQuery{State: "live"}).Items) == 0 })
	// The clock now passes again through times that have fired.
	setClock(t, s, mysql, jump-time.Since(began))
	s.Flow("plain", time.Since(began))

	verdict, _ := s.Verify()
	assert.Greater(t, verdict.Skipped, triggers*int((jump-time.Minute).Seconds()), "the slots that were jumped over do not run in a burst")
}

func TestAJumpForwardEndsNoLease(t *testing.T) {
	takeTurn(t)
	env, mysql := testenv.New(t), settableMySQL(t)
	s := stage.New(t, mysql.URL, env.AMQP, gated)
	s.Worker.TakeOverAfter = time.Second
	s.Add(2, 1)
	s.Begin()
	first := awaitCalls(s, gated.Name, 1)[0]
	s.Pause(gated.Name)
	awaitTakeOver(t, s, mysql.URL, 1)
	time.Sleep(judgingDelay)
	// One jump could come just before a report.
	for hours := range time.Duration(3) {
		setClock(t, s, mysql, (hours+1)*time.Hour)
		time.Sleep(2 * time.Second)
	}
	s.Release(gated.Name)

	s.Verify()
	assert.Len(t, callsOf(s, first), 1)
}

// A process's own clock cannot be set, so the database's is: the nodes and the
// worker are all ahead of it, and one node also hears the time late.
func TestNodesGoByTheDatabasesClockAndNotTheirOwn(t *testing.T) {
	takeTurn(t)
	env, mysql := testenv.New(t), settableMySQL(t)
	s := stage.New(t, mysql.URL, env.AMQP, mixed()...)
	setClock(t, s, mysql, -90*time.Second)
	link := testenv.Proxy(t, mysql.URL)
	s.AddNode(link.URL, env.AMQP)
	s.Add(1, 1)
	s.Begin()
	link.Slow(100 * time.Millisecond)
	s.Flow("plain", 5*time.Second)
	s.Verify()
}

func TestTimeZonesOfTheDatabaseAndTheNodesPlayNoPart(t *testing.T) {
	takeTurn(t)
	env, mysql := testenv.New(t), testenv.PrivateMySQL(t)
	admin := openSQL(t, mysql.AdminURL)
	setZone := func(zone string) {
		_, err := admin.ExecContext(t.Context(), "SET GLOBAL time_zone = '"+zone+"'")
		require.NoError(t, err)
	}
	s := stage.New(t, mysql.URL, env.AMQP, mixed()...)
	setZone("+08:00")
	s.Env = []string{"TZ=America/New_York"}
	nodes, _ := s.Add(1, 1)
	s.Begin()
	s.Flow("plain", 3*time.Second)

	nodes[0].Stop()
	setZone("+00:00")
	s.Env = []string{"TZ=Asia/Shanghai"}
	s.Add(1, 0)
	s.Flow("plain", 3*time.Second)
	s.Verify()

	// A column with no fractions would round this up to the next day.
	eve := s.Now().UTC().Truncate(24 * time.Hour).Add(48*time.Hour - 400*time.Millisecond)
	run := stage.Ask(s, "book a run", func(ctx context.Context, c *client.Client) (resource.Run, error) {
		return c.StartRun(ctx, "plain", resource.Start{At: eve.Format(time.RFC3339Nano)})
	})
	assert.WithinDuration(t, eve, showRun(s, run.ID).ScheduledAt, 0)
}
