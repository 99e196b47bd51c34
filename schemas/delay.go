package schemas

import (
	"fmt"
	"strings"
	"time"
)

// A delay is spelled in binary, and a task waits in one queue for each digit
// that is set. Each queue has one fixed TTL, so no task waits behind a longer one.
const (
	DelayUnit  = 250 * time.Millisecond
	DelayTiers = 15
	MaxDelay   = (1<<DelayTiers - 1) * DelayUnit
)

// TierDelay is the TTL of a tier. Tier 0 is the longest.
func TierDelay(tier int) time.Duration { return DelayUnit << (DelayTiers - 1 - tier) }

// RetryQueue names a tier's queue, and the exchange in front of it.
func RetryQueue(tier int) string {
	d := TierDelay(tier)
	if d < time.Second {
		return fmt.Sprintf("belfry.retry.%dms", d.Milliseconds())
	}
	return fmt.Sprintf("belfry.retry.%ds", d/time.Second)
}

// RetryKey routes a task back to queue after delay, rounded up to DelayUnit and
// capped at MaxDelay: one word for each tier, then the queue's name.
func RetryKey(queue string, delay time.Duration) string {
	units := (min(max(delay, 0), MaxDelay) + DelayUnit - 1) / DelayUnit
	digits := fmt.Sprintf("%0*b", DelayTiers, int64(units))
	return strings.Join(strings.Split(digits, ""), ".") + "." + queue
}
