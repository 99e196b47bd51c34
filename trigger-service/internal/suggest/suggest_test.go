package suggest_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/belfry/belfry/trigger-service/internal/suggest"
)

func TestNearestOffersOnlyCloseWords(t *testing.T) {
	fields := []string{"at", "cron", "timeout", "timezone"}
	for word, want := range map[string]string{
		"corn":                     "cron",
		"CRON":                     "cron",
		"time_zone":                "timezone",
		"timeot":                   "timeout",
		"payload":                  "",
		"x":                        "",
		"":                         "",
		strings.Repeat("a", 1<<20): "",
	} {
		got, ok := suggest.Nearest(word, fields)
		assert.Equal(t, want, got)
		assert.Equal(t, want != "", ok)
	}
}
