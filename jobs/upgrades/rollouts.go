package upgrades

import (
	"context"
	"time"

	"slipway/db"
	"slipway/internal/account"
	"slipway/internal/fleet"
	"slipway/jobs"
)

// Rollouts takes requests and decisions from people, and starts the upgrades of each wave in turn. It writes to no cluster.
type Rollouts struct {
	Constraints
	options  Options
	upgrades *Service
	queue    *jobs.Queue // of rollout IDs
}

// Run previews and drives every rollout until ctx ends. It holds no state of its own.
func (s *Rollouts) Run(ctx context.Context) error {
	defer s.queue.ShutDown()
	active, err := s.DB.ActiveRollouts(ctx)
	if err != nil {
		return err
	}
	for _, r := range active {
		s.queue.Add(r.ID)
	}
	s.queue.Work(ctx, s.Log.With("job", "rollout"), s.Reconcile)
	return nil
}

// Load says how many rollouts are due or being reconciled.
func (s *Rollouts) Load() jobs.Load { return s.queue.Load() }

func (s *Rollouts) enqueue(id string) { s.queue.Add(id) }

// Request freezes a rollout's clusters, and has them previewed in the background. Its waves pick only among those that the requester operates.
func (s *Rollouts) Request(ctx context.Context, by account.User, request fleet.RolloutRequest) (r fleet.Rollout, err error) {
	err = s.DB.Update(ctx, func(tx db.Tx) error {
		candidates, err := tx.Within(by.Clusters(account.Operator)).Candidates(ctx)
		if err != nil {
			return err
		}
		if r, err = fleet.NewRollout(request, candidates, s.Rules, by, s.Now()); err != nil {
			return err
		}
		return tx.AddRollout(ctx, &r)
	})
	if err == nil {
		s.queue.Add(r.ID)
	}
	return r, err
}

// AwaitPreview returns a rollout once its preview is complete, or as it stands after the timeout.
func (s *Rollouts) AwaitPreview(ctx context.Context, id string, timeout time.Duration) (fleet.Rollout, error) {
	for deadline := time.After(timeout); ; {
		changed := s.DB.Changed()
		if r, err := s.DB.RolloutState(ctx, id); err != nil || r.State != fleet.Previewing {
			return s.DB.Rollout(ctx, id)
		}
		select {
		case <-changed:
		case <-deadline:
			return s.DB.Rollout(ctx, id)
		case <-ctx.Done():
			return fleet.Rollout{}, ctx.Err()
		}
	}
}

// Decide takes a person's action on a rollout, and on the upgrades that it reaches.
func (s *Rollouts) Decide(ctx context.Context, id string, d fleet.Decision) (fleet.Rollout, error) {
	var orders []fleet.MemberAction
	r, err := s.change(ctx, id, func(tx db.Tx, r *fleet.Rollout) (err error) {
		if err := s.tightenPolicies(ctx, tx, r); err != nil {
			return err
		}
		orders, err = r.Decide(d, s.Now())
		for i := 0; err == nil && i < len(orders); i++ {
			var u fleet.Upgrade
			u, err = s.changeUpgrade(ctx, tx, orders[i].UpgradeID, false, orders[i].Do)
			orders[i].SetUpgrade(orders[i].Hop, &u)
		}
		return err
	})
	if err != nil {
		return r, err
	}
	for _, each := range orders {
		if each.Upgrade.Started {
			s.upgrades.enqueue(each.UpgradeID)
		}
	}
	s.upgrades.wakeScheduler()
	s.queue.Add(id)
	return r, nil
}

// change works on a rollout as it stands now, and then takes it as far as it can go.
func (s *Rollouts) change(ctx context.Context, id string, change func(db.Tx, *fleet.Rollout) error) (r fleet.Rollout, err error) {
	err = s.DB.Update(ctx, func(tx db.Tx) error {
		r, err = tx.ChangeRollout(ctx, id, func(r *fleet.Rollout) error {
			err := change(tx, r)
			r.Advance(s.Now())
			return err
		})
		return err
	})
	return r, err
}
