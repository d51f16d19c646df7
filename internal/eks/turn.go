package eks

import (
	"context"
	"time"

	"slipway/internal/fault"
	"slipway/internal/fleet"
)

// turnsAtOnce is small so that a reading, once begun, ends. Fifty that shared the limit evenly would all run out of time.
const turnsAtOnce = 3

// forever leaves it to the context to end a wait for a turn.
const forever = time.Hour

var errCrowded = fleet.CauseAWS.Errorf(fault.Unavailable, "other clusters of this account and region are using up Slipway's limit on calls to EKS")

// turn waits until a run of calls about a cluster may begin, but no longer than patience lasts.
func (d *Driver) turn(ctx context.Context, patience time.Duration, scope fleet.Scope, cluster string) (a api, done func(), err error) {
	if a, err = d.api(ctx, scope, cluster); err != nil {
		return a, nil, err
	}
	d.mu.Lock()
	if d.turns[a.Scope] == nil {
		d.turns[a.Scope] = make(chan struct{}, turnsAtOnce)
	}
	turns := d.turns[a.Scope]
	d.mu.Unlock()

	select {
	case turns <- struct{}{}:
		return a, func() { <-turns }, nil
	case <-time.After(patience):
	case <-ctx.Done():
	}
	return a, nil, errCrowded
}
