package jobs

import (
	"context"
	"slices"
	"time"

	"slipway/db"
	"slipway/internal/account"
	"slipway/internal/fault"
	"slipway/internal/fleet"
	"slipway/internal/input"
)

// Rollouts takes requests and decisions from people, and starts the upgrades of each wave in turn. It writes to no cluster.
type Rollouts struct {
	Env
	// ProbeEvery is the time between two looks at a cluster that soaks. A new ailment halts once it has lasted twice that.
	ProbeEvery time.Duration
	upgrades   *Upgrades
	queue      queue
}

// NewRollouts returns the rollouts in env's database. Nothing is planned or started until Run.
func NewRollouts(env Env, upgrades *Upgrades) *Rollouts {
	return &Rollouts{Env: env, ProbeEvery: 30 * time.Second, upgrades: upgrades, queue: upgrades.rollouts}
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
	s.queue.work(ctx, s.Log.With("job", "rollout"), s.advance)
	return nil
}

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

// AwaitPreview returns a rollout once its preview is complete, or as it stands when patience runs out.
func (s *Rollouts) AwaitPreview(ctx context.Context, id string, patience time.Duration) (fleet.Rollout, error) {
	for deadline := time.After(patience); ; {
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
		if err := s.tighten(ctx, tx, r); err != nil {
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
			s.upgrades.queue.Add(each.UpgradeID)
		}
	}
	s.upgrades.queue.Add(dispatchPass)
	s.queue.Add(id)
	return r, nil
}

// tighten holds a rollout to the policies that its clusters' labels call for now.
func (e Env) tighten(ctx context.Context, tx db.Tx, r *fleet.Rollout) error {
	candidates, err := tx.Candidates(ctx)
	for _, c := range candidates {
		if c.RolloutID == r.ID {
			r.TightenPolicy(r.Member(c.ID), c.Labels, e.Rules)
		}
	}
	return err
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

var errSharedPatterns = fault.Errorf(fault.Forbidden, "all teams share the wave patterns, so changing one takes the operator role for the whole fleet")

// maxPatterns bounds a list that is always read whole.
const maxPatterns = 200

// SavePattern keeps waves under a name, in place of any that have it.
func (s *Rollouts) SavePattern(ctx context.Context, by account.User, name string, waves []fleet.WaveSpec) (p fleet.Pattern, err error) {
	if !by.Clusters(account.Operator).MatchesAll() {
		return p, errSharedPatterns
	}
	p = fleet.Pattern{SavedBy: by.Name, SavedAt: s.Now()}
	if p.Name, err = input.CleanName(name); err != nil {
		return p, err
	}
	if p.Waves, err = fleet.CleanWaves(waves); err != nil {
		return p, err
	}
	return p, s.DB.Update(ctx, func(tx db.Tx) error {
		saved, err := tx.Patterns(ctx)
		if err != nil {
			return err
		}
		if len(saved) >= maxPatterns && !slices.ContainsFunc(saved, func(old fleet.Pattern) bool { return db.Fold(old.Name) == db.Fold(p.Name) }) {
			return fault.Errorf(fault.Conflict, "%d wave patterns are the limit: delete one first", maxPatterns)
		}
		return tx.SavePattern(ctx, p, fleet.Event{At: p.SavedAt, Actor: by.Name, Action: "rollout.save-pattern", Message: "Saved the wave pattern " + p.Name})
	})
}

// DeletePattern forgets a pattern. Rollouts that were made from it keep their waves.
func (s *Rollouts) DeletePattern(ctx context.Context, by account.User, name string) error {
	if !by.Clusters(account.Operator).MatchesAll() {
		return errSharedPatterns
	}
	return s.DB.Update(ctx, func(tx db.Tx) error {
		p, err := tx.Pattern(ctx, name)
		if err != nil {
			return err
		}
		return tx.DeletePattern(ctx, name, fleet.Event{At: s.Now(), Actor: by.Name, Action: "rollout.delete-pattern", Message: "Deleted the wave pattern " + p.Name})
	})
}
