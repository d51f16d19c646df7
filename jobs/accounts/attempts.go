package accounts

import (
	"maps"
	"sync"
	"time"
)

// maxAttemptKeys bounds the memory of one limit, to about a megabyte.
const maxAttemptKeys = 10_000

// attempts limits failures for each key: a burst of them, and then one per interval.
type attempts struct {
	burst    int
	interval time.Duration

	mu       sync.Mutex
	forgiven map[string]time.Time // when each key's failures will all have been forgotten
}

func newAttempts(burst int, interval time.Duration) *attempts {
	return &attempts{burst: burst, interval: interval, forgiven: map[string]time.Time{}}
}

// wait returns how long it is until the key may try again, or zero if it may now.
func (a *attempts) wait(key string, now time.Time) time.Duration {
	a.mu.Lock()
	defer a.mu.Unlock()
	return max(a.debt(key, now)-time.Duration(a.burst-1)*a.interval, 0)
}

// fail counts a failure.
func (a *attempts) fail(key string, now time.Time) {
	a.mu.Lock()
	defer a.mu.Unlock()
	debt := min(a.debt(key, now)+a.interval, time.Duration(a.burst)*a.interval)
	if len(a.forgiven) >= maxAttemptKeys {
		a.shrink(now)
	}
	a.forgiven[key] = now.Add(debt)
}

func (a *attempts) debt(key string, now time.Time) time.Duration {
	return max(a.forgiven[key].Sub(now), 0)
}

// shrink forgets the keys with the fewest failures first, so that a flood of new keys frees none that is at its limit.
func (a *attempts) shrink(now time.Time) {
	for upTo := now; len(a.forgiven) > maxAttemptKeys/2; upTo = upTo.Add(max(a.interval, upTo.Sub(now))) {
		maps.DeleteFunc(a.forgiven, func(_ string, at time.Time) bool { return !at.After(upTo) })
	}
}
