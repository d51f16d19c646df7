package upgrades

import (
	"cmp"
	"context"

	"slipway/db"
	"slipway/internal/account"
	"slipway/internal/fault"
	"slipway/internal/fleet"
)

// Revert drafts the upgrade that returns a cluster's groups to the images that they had before another.
// If that one has not ended it is cancelled, and its rollout halts.
func (s *Service) Revert(ctx context.Context, by account.User, id, reason string) (fleet.Upgrade, error) {
	old, err := s.DB.Upgrade(ctx, id)
	if err != nil {
		return fleet.Upgrade{}, err
	}
	hop, err := fleet.WayBack(old)
	if err != nil {
		return fleet.Upgrade{}, err
	}
	clusterID, err := s.DB.CurrentID(ctx, old.ClusterID)
	if err != nil {
		return fleet.Upgrade{}, err
	}
	u, err := s.draft(ctx, by, clusterID, hop.Request(), fleet.Upgrade{ID: old.ID})
	if err != nil {
		return u, err
	}
	event, err := old.RevertEvent(fleet.Decision{Action: fleet.Revert, By: by, Reason: reason}, u.ID, s.Now())
	if err != nil {
		return u, err
	}
	err = s.DB.Update(ctx, func(tx db.Tx) error {
		if _, err := s.changeUpgrade(ctx, tx, id, false, func(now *fleet.Upgrade) error {
			if err := now.CheckNoWriteSince(old); err != nil {
				return err
			}
			if now.Events = append(now.Events, event); now.State.Final() {
				return nil
			}
			return now.Decide(fleet.Decision{Action: fleet.Cancel, By: by, Reason: "reverted by the upgrade " + u.ID}, s.Now())
		}); err != nil {
			return err
		}
		if err := s.leaveRollout(ctx, tx, old, by.Name+" has asked to revert it"); err != nil {
			return err
		}
		return addUpgrade(ctx, tx, &u)
	})
	if err == nil {
		s.queue.Add(id) // to stop its watch
		s.wakeScheduler()
	}
	return u, err
}

// leaveRollout takes an upgrade's cluster out of its rollout, if that is active, and halts it. The other clusters must not rest on a patch that is being undone.
func (s *Service) leaveRollout(ctx context.Context, tx db.Tx, u fleet.Upgrade, why string) error {
	if u.RolloutID == "" {
		return nil
	}
	_, err := tx.ChangeRollout(ctx, u.RolloutID, func(r *fleet.Rollout) (err error) {
		if m := r.Member(u.ClusterID); !r.State.Final() && m.TakesPart() {
			err = s.exclude(ctx, tx, r, m, why)
			r.HaltForRevert(m, s.Now())
			r.Advance(s.Now())
		}
		return err
	})
	return err
}

// Revert drafts the rollout that undoes another in every cluster that it has written to, and previews it in the background.
// If the other has not ended it is cancelled, so that it patches no more.
func (s *Rollouts) Revert(ctx context.Context, by account.User, id, reason string) (back fleet.Rollout, err error) {
	var cancelled []fleet.MemberAction
	err = s.DB.Update(ctx, func(tx db.Tx) error {
		if earlier, err := tx.RolloutRevertOf(ctx, id); err == nil && !earlier.State.Final() {
			return fault.Errorf(fault.Conflict, "the rollout %s already reverts this one", earlier.ID)
		} else if fault.IgnoreNotFound(err) != nil {
			return err
		}
		r, err1 := tx.Rollout(ctx, id)
		upgrades, err2 := tx.RolloutUpgrades(ctx, id)
		candidates, err3 := tx.Candidates(ctx)
		if err := cmp.Or(err1, err2, err3); err != nil {
			return err
		}
		if back, err = r.NewRevert(upgrades, candidates, s.Rules(), by, s.Now()); err != nil {
			return err
		}
		event, err := r.RevertEvent(fleet.Decision{Action: fleet.Revert, By: by, Reason: reason}, back.ID, s.Now())
		if err == nil {
			err = tx.Record(ctx, event)
		}
		if err == nil && !r.State.Final() {
			cancelled, err = s.cancel(ctx, tx, id, by, "to be reverted by the rollout "+back.ID)
		}
		if err != nil {
			return err
		}
		return tx.AddRollout(ctx, &back)
	})
	if err == nil {
		s.wake(back.ID, cancelled)
	}
	return back, err
}
