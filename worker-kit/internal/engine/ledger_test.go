package engine

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestRecentKeepsTheLatestWithinItsBound(t *testing.T) {
	r := newRecent[int, int](10)
	for i := range 1005 {
		r.put(i, -i)
	}
	for i := 995; i < 1005; i++ {
		value, found := r.get(i)
		assert.True(t, found)
		assert.Equal(t, -i, value)
	}
	assert.LessOrEqual(t, len(r.newer)+len(r.older), 20)
}
