package accounts

import (
	"maps"
	"sync"
	"time"
)

// maxLimitKeys bounds the memory of one limit, to about a megabyte.
const maxLimitKeys = 10_000

// failureLimit is a rate limit on the failures of each key: it allows a burst, and then one per interval.
type failureLimit struct {
	burst    int
	interval time.Duration

	mu         sync.Mutex
	recoversAt map[string]time.Time // when each key will have its full burst again
}

func newFailureLimit(burst int, interval time.Duration) *failureLimit {
	return &failureLimit{burst: burst, interval: interval, recoversAt: map[string]time.Time{}}
}

// wait returns how long it is until the key may try again, or zero if it may now.
func (a *failureLimit) wait(key string, now time.Time) time.Duration {
	a.mu.Lock()
	defer a.mu.Unlock()
	return max(a.untilRecovered(key, now)-time.Duration(a.burst-1)*a.interval, 0)
}

// fail counts a failure.
func (a *failureLimit) fail(key string, now time.Time) {
	a.mu.Lock()
	defer a.mu.Unlock()
	recovery := min(a.untilRecovered(key, now)+a.interval, time.Duration(a.burst)*a.interval)
	if len(a.recoversAt) >= maxLimitKeys {
		a.shrink(now)
	}
	a.recoversAt[key] = now.Add(recovery)
}

func (a *failureLimit) untilRecovered(key string, now time.Time) time.Duration {
	return max(a.recoversAt[key].Sub(now), 0)
}

// shrink evicts the keys with the fewest failures first, so that a flood of new keys cannot reset a key that is at its limit.
func (a *failureLimit) shrink(now time.Time) {
	for upTo := now; len(a.recoversAt) > maxLimitKeys/2; upTo = upTo.Add(max(a.interval, upTo.Sub(now))) {
		maps.DeleteFunc(a.recoversAt, func(_ string, at time.Time) bool { return !at.After(upTo) })
	}
}
