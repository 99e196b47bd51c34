//go:build faults

package launcher_test

import (
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/belfry/belfry/internal/testenv"
)

func TestARabbitMQClusterLosesAndRegainsAMember(t *testing.T) {
	t.Parallel()
	members := testenv.RabbitMQCluster(t)
	assert.Len(t, loopbackPorts(t, filepath.Dir(members[0].LogPath)), 3*3+1)
	storeMessage(t, members[0].URL, "before")

	members[0].Kill()
	require.EventuallyWithT(t, func(c *assert.CollectT) {
		assert.Equal(c, "before", takeMessage(c, members[1].URL))
	}, patience, 100*time.Millisecond)
	storeMessage(t, members[2].URL, "meanwhile")

	require.NoError(t, members[0].Start(t.Context()))
	require.EventuallyWithT(t, func(c *assert.CollectT) {
		assert.Equal(c, "meanwhile", takeMessage(c, members[0].URL))
	}, patience, 100*time.Millisecond)
}

func TestAGaleraClusterLosesAndRegainsAMember(t *testing.T) {
	t.Parallel()
	members := testenv.Galera(t)
	awaitSize := func(size string) {
		db := openSQL(t, members[1].AdminURL)
		require.EventuallyWithT(t, func(c *assert.CollectT) {
			assert.Equal(c, size, queryOne(c, db,
				"SELECT variable_value FROM information_schema.global_status WHERE variable_name = 'wsrep_cluster_size'"))
		}, patience, 100*time.Millisecond)
	}
	awaitSize("3")
	assert.Len(t, loopbackPorts(t, filepath.Dir(members[0].LogPath)), 3*2)
	storeRow(t, members[0].URL, "before")

	members[0].Kill()
	awaitSize("2")
	storeRow(t, members[1].URL, "meanwhile")

	require.NoError(t, members[0].Start(t.Context()))
	awaitSize("3")
	assert.Equal(t, "before,meanwhile", queryOne(t, openSQL(t, members[0].URL), allRows))
}
