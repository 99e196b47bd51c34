package main

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/belfry/belfry/internal/testenv"
	"github.com/belfry/belfry/schemas"
	"github.com/belfry/belfry/worker-kit/workertest"
)

func TestMain(m *testing.M) { testenv.Main(m) }

func TestOldUnpaidOrdersAreClosedOnce(t *testing.T) {
	s := shop{testenv.New(t).SQL}
	require.NoError(t, s.migrate(t.Context()))
	_, err := s.db.Exec(`INSERT INTO orders (state, placed_at) VALUES
		('unpaid', '2027-01-04 11:00'), ('paid', '2027-01-04 11:00'), ('unpaid', '2027-01-04 11:45')`)
	require.NoError(t, err)
	deliver := func() workertest.Result {
		return workertest.Run(t, s.closeUnpaid, closeArgs{AfterMinutes: 30},
			workertest.RunID("noon"), workertest.ScheduledAt(time.Date(2027, 1, 4, 12, 0, 0, 0, time.UTC)))
	}

	assert.JSONEq(t, `{"closed": 1}`, string(deliver().Output))
	assert.Equal(t, schemas.Succeeded, deliver().State)
	var states string
	var sweeps int
	require.NoError(t, s.db.QueryRow(`SELECT GROUP_CONCAT(state ORDER BY id), (SELECT COUNT(*) FROM sweeps) FROM orders`).Scan(&states, &sweeps))
	assert.Equal(t, "closed,paid,unpaid", states)
	assert.Equal(t, 1, sweeps)
}

func TestAMissingLimitIsNotRetried(t *testing.T) {
	assert.Equal(t, schemas.Failed, workertest.Run(t, shop{}.closeUnpaid, nil).State)
}
