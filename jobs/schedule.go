package jobs

import (
	"cmp"
	"context"
	"strings"

	"slipway/db"
	"slipway/internal/account"
	"slipway/internal/fault"
	"slipway/internal/fleet"
)

// dispatchPass is the look at all scheduled upgrades, by its place in the queue of upgrade IDs.
const dispatchPass = "dispatch"

// meet gives an upgrade all that can hold it back.
func (e Env) meet(ctx context.Context, r db.Reader, u *fleet.Upgrade, turn bool) error {
	labels, err1 := r.Labels(ctx, u.ClusterID)
	stop, err2 := r.Stop(ctx)
	t := e.Rules.ConstraintsFor(u, labels)
	t.FleetPause, t.HasSlot = stop, turn
	var err3, err4 error
	if u.StartedAt.IsZero() && (u.RolloutID == "" || turn) {
		t.Running, t.RelatedCluster, err3 = r.UnderWay(ctx, u.ClusterID)
	}
	if u.RolloutID != "" {
		var rollout fleet.Rollout
		rollout, err4 = r.RolloutState(ctx, u.RolloutID)
		t.Rollout, t.WindowOverride, t.ApprovalExpiry = rollout.State, rollout.WindowOverride, rollout.ApprovalExpiry(e.Now())
	}
	u.SetConstraints(t)
	return cmp.Or(err1, err2, err3, err4)
}

// changeUpgrade works on an upgrade as it and its traffic stand in the transaction, so no two starts can both take the last place.
func (e Env) changeUpgrade(ctx context.Context, tx db.Tx, id string, turn bool, change func(*fleet.Upgrade) error) (fleet.Upgrade, error) {
	var wasUnderWay bool
	u, err := tx.ChangeUpgrade(ctx, id, func(u *fleet.Upgrade) error {
		if err := e.meet(ctx, tx.Reader, u, turn); err != nil {
			return err
		}
		wasUnderWay = u.UnderWay()
		return change(u)
	})
	// A roll is a warning only while no upgrade sees to it. After a success, what is stored of the cluster is
	// older than what the last gate saw, so the warnings are left to the check that follows.
	if err == nil && u.UnderWay() != wasUnderWay && u.State != fleet.Succeeded {
		err = e.review(ctx, tx, u.ClusterID)
	}
	return u, err
}

// change stores a change of an upgrade. If its state has changed, those that wait for it get another look.
func (s *Upgrades) change(ctx context.Context, id string, change func(*fleet.Upgrade) error) (u fleet.Upgrade, err error) {
	var before fleet.UpgradeState
	err = s.DB.Update(ctx, func(tx db.Tx) error {
		u, err = s.changeUpgrade(ctx, tx, id, false, func(u *fleet.Upgrade) error { before = u.State; return change(u) })
		return err
	})
	if err == nil && u.State != before {
		s.queue.Add(dispatchPass)
		if u.RolloutID != "" {
			s.rollouts.Add(u.RolloutID)
		}
	}
	return u, err
}

// dispatch wakes the scheduled upgrades that nothing holds any more, the oldest first.
func (s *Upgrades) dispatch(ctx context.Context) error {
	scheduled, err := s.DB.ScheduledUpgrades(ctx)
	if err != nil || len(scheduled) == 0 {
		return err
	}
	s.queue.AddAfter(dispatchPass, s.resync)
	for _, u := range scheduled {
		// A trial on the copy spares the database, and every open page, a commit that changes nothing.
		policy := u.Scheduling.Policy
		if err := s.meet(ctx, s.DB.Reader, &u, false); err != nil {
			return err
		} else if !u.TryStart(s.Now()) && u.Scheduling.Policy == policy {
			continue
		}
		if err := s.record(ctx, u.ID, func(u *fleet.Upgrade) { u.TryStart(s.Now()) }); err != nil {
			return err
		}
		s.queue.Add(u.ID)
	}
	return nil
}

// PauseAll holds every new write of every upgrade. What a cluster has already been told runs to its end.
func (s *Upgrades) PauseAll(ctx context.Context, by account.User, reason string) (fleet.FleetPause, error) {
	if reason = strings.TrimSpace(reason); reason == "" || len([]rune(reason)) > fleet.MaxReason {
		return fleet.FleetPause{}, fault.Errorf(fault.Invalid, "pausing all upgrades needs a reason, of at most %d characters", fleet.MaxReason)
	}
	stop := fleet.FleetPause{By: by.Name, Reason: reason, At: s.Now()}
	return stop, s.setStop(ctx, stop, fleet.Event{At: stop.At, Actor: by.Name, Action: "fleet.pause", Message: "Paused all upgrades: " + reason})
}

// ResumeAll undoes PauseAll.
func (s *Upgrades) ResumeAll(ctx context.Context, by account.User) error {
	return s.setStop(ctx, fleet.FleetPause{}, fleet.Event{At: s.Now(), Actor: by.Name, Action: "fleet.resume", Message: "Resumed all upgrades"})
}

func (s *Upgrades) setStop(ctx context.Context, stop fleet.FleetPause, why fleet.Event) error {
	defer s.queue.Add(dispatchPass)
	return s.DB.Update(ctx, func(tx db.Tx) error {
		if old, err := tx.Stop(ctx); err != nil || !old.On() && !stop.On() {
			return err
		}
		return tx.SetStop(ctx, stop, why)
	})
}
