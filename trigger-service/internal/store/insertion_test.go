package store

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/belfry/belfry/internal/launcher"
	"github.com/belfry/belfry/internal/testenv"
)

func TestLargeBatchesAreStoredEvenIfTheServerWillPrepareNoStatement(t *testing.T) {
	server := testenv.PrivateMySQL(t)
	admin, err := launcher.OpenSQL(server.AdminURL)
	require.NoError(t, err)
	defer admin.Close()
	_, err = admin.Exec("SET GLOBAL max_prepared_stmt_count = 0")
	require.NoError(t, err)

	s := migrated(t, server.URL)
	seed(t, s)
	stored, err := s.Read(t.Context()).count("triggers")
	require.NoError(t, err)
	assert.Equal(t, crowd, stored)
}
