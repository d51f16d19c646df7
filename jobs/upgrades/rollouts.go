package upgrades

import (
	"context"
	"sync"
	"time"

	"slipway/db"
	"slipway/internal/account"
	"slipway/internal/fleet"
	"slipway/jobs"
)

// Rollouts handles rollout requests and decisions, and starts the upgrades of each wave in order. It never writes to a cluster.
type Rollouts struct {
	Constraints
	options  Options
	upgrades *Service
	queue    *jobs.Queue // of rollout IDs
	drafts   jobs.Loop   // for the patterns that have a schedule
}

// Run previews and drives every rollout until ctx ends. It holds no state of its own.
func (s *Rollouts) Run(ctx context.Context) error {
	defer s.queue.ShutDown()
	defer s.drafts.ShutDown()
	active, err := s.DB.ActiveRollouts(ctx)
	if err != nil {
		return err
	}
	for _, r := range active {
		s.queue.Add(r.ID)
	}
	s.drafts.Trigger(0)
	var running sync.WaitGroup
	defer running.Wait()
	running.Go(func() { s.drafts.Run(ctx, s.Log.With("job", "drafts"), s.DraftScheduled) })
	s.queue.Work(ctx, s.Log.With("job", "rollout"), s.Reconcile)
	return nil
}

// Load says how many rollouts are due or being reconciled.
func (s *Rollouts) Load() jobs.Load { return s.queue.Load() }

// Request stores a rollout with a fixed set of clusters, and previews it in the background. Its waves select only clusters that the requester may operate.
func (s *Rollouts) Request(ctx context.Context, by account.User, request fleet.RolloutRequest) (r fleet.Rollout, err error) {
	err = s.DB.Update(ctx, func(tx db.Tx) error {
		if r, _, err = s.draft(ctx, tx.Within(by.Clusters(account.Operator)), by, request); err != nil {
			return err
		}
		return tx.AddRollout(ctx, &r)
	})
	if err == nil {
		s.queue.Add(r.ID)
	}
	return r, err
}

// draft returns a new rollout, and stores nothing. For a patch rollout, it also returns the clusters by ID.
func (s *Rollouts) draft(ctx context.Context, read db.Reader, by account.User, request fleet.RolloutRequest) (r fleet.Rollout, clusters map[string]fleet.Cluster, err error) {
	candidates, err := read.Candidates(ctx)
	if err != nil {
		return r, nil, err
	}
	rules := s.Rules()
	if r, err = fleet.NewRollout(request, candidates, rules, by, s.Now()); err != nil || !r.Patch {
		return r, nil, err
	}
	clusters, err = read.MemberClusters(ctx, &r)
	r.SetPatches(rules.Catalog, clusters)
	return r, clusters, err
}

// AwaitPreview returns a rollout once its preview is complete, or its current state after the timeout.
func (s *Rollouts) AwaitPreview(ctx context.Context, id string, timeout time.Duration) (fleet.Rollout, error) {
	waiting, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	_ = s.DB.Await(waiting, func() (bool, error) { // a timeout is not an error, and the read below repeats any other
		r, err := s.DB.RolloutState(ctx, id)
		return r.State != fleet.Previewing, err
	})
	return s.DB.Rollout(ctx, id)
}

// Decide applies a user's decision to a rollout, and to the upgrades that it affects.
func (s *Rollouts) Decide(ctx context.Context, id string, d fleet.Decision) (fleet.Rollout, error) {
	var actions []fleet.MemberAction
	r, err := s.change(ctx, id, func(tx db.Tx, r *fleet.Rollout) (err error) {
		candidates, err := tx.Candidates(ctx)
		if err == nil && d.Action == fleet.Approve && r.Allows(fleet.Approve) {
			err = r.CheckNotTaken(candidates)
		}
		if err == nil {
			s.tightenPolicies(r, candidates)
			actions, err = s.decide(ctx, tx, r, d)
		}
		return err
	})
	if err == nil {
		s.wake(id, actions)
	}
	return r, err
}

func (s *Rollouts) decide(ctx context.Context, tx db.Tx, r *fleet.Rollout, d fleet.Decision) ([]fleet.MemberAction, error) {
	actions, err := r.Decide(d, s.Now())
	for i := 0; err == nil && i < len(actions); i++ {
		var u fleet.Upgrade
		u, err = s.changeUpgrade(ctx, tx, actions[i].UpgradeID, false, actions[i].Do)
		actions[i].SetUpgrade(actions[i].Hop, &u)
	}
	return actions, err
}

// wake reconciles a rollout, and the upgrades that a decision on it has changed.
func (s *Rollouts) wake(id string, actions []fleet.MemberAction) {
	for _, each := range actions {
		if each.Upgrade.Started {
			s.upgrades.queue.Add(each.UpgradeID)
		}
	}
	s.upgrades.wakeScheduler()
	s.queue.Add(id)
}

// cancel cancels a rollout within the transaction that stores what replaces it.
func (s *Rollouts) cancel(ctx context.Context, tx db.Tx, id string, by account.User, reason string) (actions []fleet.MemberAction, err error) {
	_, err = tx.ChangeRollout(ctx, id, func(r *fleet.Rollout) error {
		actions, err = s.decide(ctx, tx, r, fleet.Decision{Action: fleet.Cancel, By: by, Reason: reason})
		r.Status += ". It is " + reason
		return err
	})
	return actions, err
}

// change applies change to the stored rollout, and then advances it.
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
