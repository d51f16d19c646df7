package jobs_test

import (
	"context"
	"math/rand/v2"
	"sync"

	"slipway/internal/fleet"
	"slipway/jobs/upgrades"
)

// lyingCache gives a driver a cache that is worse than any informer: it is missing, of any age, or claims whatever would release the step.
// A real one would run in the background, and the seed could not repeat it.
type lyingCache struct {
	upgrades.Driver
	random *rand.Rand

	mu   sync.Mutex
	past map[string][]fleet.Observation // by plan and step
}

func newLyingCache(d upgrades.Driver, seed int) *lyingCache {
	return &lyingCache{Driver: d, random: rand.New(rand.NewPCG(uint64(seed), 1)), past: map[string][]fleet.Observation{}}
}

func stepKey(step fleet.Step) string { return step.Requested.String() + step.Title }

// Observe finishes even a read that the runner no longer needs, or timing would decide which old reads the proxy has.
func (d *lyingCache) Observe(ctx context.Context, t fleet.Target, step fleet.Step) (fleet.Observation, error) {
	seen, err := d.Driver.Observe(context.WithoutCancel(ctx), t, step)
	if d.mu.Lock(); err == nil {
		d.past[stepKey(step)] = append(d.past[stepKey(step)], seen)
	}
	d.mu.Unlock()
	return seen, err
}

func (d *lyingCache) Peek(_ context.Context, _ fleet.Target, step fleet.Step) (fleet.Observation, bool) {
	d.mu.Lock()
	defer d.mu.Unlock()
	switch roll, past := d.random.IntN(10), d.past[stepKey(step)]; {
	case roll < 2 && len(past) > 0:
		return past[d.random.IntN(len(past))], true
	case roll == 2, roll == 3:
		return fleet.Done.Because("The cache says so"), true
	case roll == 4:
		return fleet.NotStarted.Because("The cache says so"), true
	}
	return fleet.Observation{}, false
}
