package store

import (
	"sync"

	"github.com/belfry/belfry/trigger-service/internal/job"
)

// cache saves compiling the same definitions for every claim. Each key holds
// the version of what it stands for, so an entry is never stale, only unused.
type cache struct {
	jobs      memo[jobVersion, *job.Job]
	calendars memo[calendarVersion, *Calendar]
	timings   memo[timingKey, *job.Timing]
}

type (
	jobVersion      struct{ id, version int64 }
	calendarVersion struct {
		name    string
		version int64
	}
	timingKey struct {
		spec     string
		calendar int64
	}
)

// memoLimit holds the jobs that Belfry is designed for twice over.
const memoLimit = 20_000

type memo[K comparable, V any] struct {
	mu      sync.RWMutex
	entries map[K]V
}

func (m *memo[K, V]) get(key K) (V, bool) {
	m.mu.RLock()
	defer m.mu.RUnlock()
	value, ok := m.entries[key]
	return value, ok
}

func (m *memo[K, V]) put(key K, value V) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.entries == nil || len(m.entries) >= memoLimit {
		m.entries = map[K]V{}
	}
	m.entries[key] = value
}
