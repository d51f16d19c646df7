package readiness

import (
	"context"
	"sync"

	"slipway/internal/fleet"
	"slipway/jobs"
)

// MaxChecks is how many clusters are checked at once on schedule. As many again may be checked for people who wait.
const MaxChecks = 4

// lane is a queue of cluster IDs with slots of its own, so that a person never waits for the daily pass.
type lane struct {
	*jobs.Queue
	slots chan struct{}

	mu     sync.Mutex
	scopes map[fleet.Scope]chan struct{}
}

func newLane() *lane {
	return &lane{Queue: jobs.NewQueue(), slots: make(chan struct{}, MaxChecks), scopes: map[fleet.Scope]chan struct{}{}}
}

// run calls check once a slot is free. The clusters of one cloud account and region share a rate limit, so they go one at a time:
// side by side they would fill every slot, and use up their timeouts waiting for each other.
func (l *lane) run(ctx context.Context, scope fleet.Scope, check func() error) error {
	inSlot := func() error { return holding(ctx, l.slots, check) }
	if scope == (fleet.Scope{}) {
		return inSlot()
	}
	l.mu.Lock()
	turn := l.scopes[scope]
	if turn == nil {
		turn = make(chan struct{}, 1)
		l.scopes[scope] = turn
	}
	l.mu.Unlock()
	return holding(ctx, turn, inSlot)
}

func holding(ctx context.Context, semaphore chan struct{}, work func() error) error {
	select {
	case semaphore <- struct{}{}:
		defer func() { <-semaphore }()
		return work()
	case <-ctx.Done():
		return ctx.Err()
	}
}
