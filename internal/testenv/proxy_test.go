package testenv_test

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/belfry/belfry/internal/launcher"
	"github.com/belfry/belfry/internal/testenv"
)

func TestALinkCanBeDamagedAndRestored(t *testing.T) {
	link := testenv.Proxy(t, testenv.New(t).DB)
	db, err := launcher.OpenSQL(link.URL)
	require.NoError(t, err)
	defer db.Close()
	require.NoError(t, db.Ping())

	link.Cut()
	require.ErrorContains(t, execSQL(t, link.URL, "DO 1"), "connection refused")
	link.Restore()
	require.NoError(t, execSQL(t, link.URL, "DO 1"))

	link.BlackHole()
	ctx, cancel := context.WithTimeout(t.Context(), 200*time.Millisecond)
	defer cancel()
	_, err = db.ExecContext(ctx, "DO 1")
	require.ErrorIs(t, err, context.DeadlineExceeded)
	link.Restore()
	require.NoError(t, db.Ping())

	const delay = 50 * time.Millisecond
	link.Slow(delay)
	began := time.Now()
	require.NoError(t, db.Ping())
	assert.Greater(t, time.Since(began), delay)
}
