package jobs

import (
	"maps"
	"sync"
	"time"
)

// attempts limits failures for each key: a burst of them, and then one per interval.
type attempts struct {
	burst    int
	interval time.Duration

	mu       sync.Mutex
	forgiven map[string]time.Time // when each key's failures will all have been forgotten
	swept    time.Time
}

func newAttempts(burst int, interval time.Duration) *attempts {
	return &attempts{burst: burst, interval: interval, forgiven: map[string]time.Time{}}
}

// charge counts a failure in advance, so that parallel guesses cannot slip past
// the limit. If the key has none left, it returns how long to wait instead.
func (a *attempts) charge(key string, now time.Time) time.Duration {
	a.mu.Lock()
	defer a.mu.Unlock()
	if now.Sub(a.swept) > a.interval {
		maps.DeleteFunc(a.forgiven, func(_ string, at time.Time) bool { return at.Before(now) })
		a.swept = now
	}
	debt := max(a.forgiven[key].Sub(now), 0) + a.interval
	if wait := debt - time.Duration(a.burst)*a.interval; wait > 0 {
		return wait
	}
	a.forgiven[key] = now.Add(debt)
	return 0
}

// refund takes back a charge for what turned out to be no failure.
func (a *attempts) refund(key string) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.forgiven[key] = a.forgiven[key].Add(-a.interval)
}
