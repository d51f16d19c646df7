package upgrades

import (
	"cmp"
	"context"
	"reflect"
	"slices"

	"slipway/db"
	"slipway/internal/account"
	"slipway/internal/display"
	"slipway/internal/fault"
	"slipway/internal/fleet"
)

// Reconcile previews a rollout, or probes its upgraded clusters and starts the upgrades that are due.
func (s *Rollouts) Reconcile(ctx context.Context, id string) error {
	r, err := s.DB.Rollout(ctx, id)
	if err == nil && r.State == fleet.Previewing {
		err = s.preview(ctx, &r)
	}
	if err == nil {
		r, err = s.updateState(ctx, id)
	}
	if err != nil || r.State != fleet.Running {
		return err
	}
	s.queue.AddAfter(id, s.options.Resync) // no event tells when a window opens, a soak ends or a slot is free
	if r, err = s.probe(ctx, r); err != nil {
		return err
	}
	due, err := s.startable(ctx, &r)
	return cmp.Or(err, forEach(due, func(m *fleet.Member) error { return s.start(ctx, &r, m) }))
}

// updateState advances a rollout and stores it. It tries a copy first, because even a commit that changes nothing renders every open page.
func (s *Rollouts) updateState(ctx context.Context, id string) (fleet.Rollout, error) {
	stored, err1 := s.DB.RolloutWithoutMembers(ctx, id)
	r, err2 := s.DB.Rollout(ctx, id)
	r.Advance(s.Now())
	trial := r
	if trial.Members = nil; cmp.Or(err1, err2) != nil || reflect.DeepEqual(trial, stored) {
		return r, cmp.Or(err1, err2)
	}
	return s.change(ctx, id, func(db.Tx, *fleet.Rollout) error { return nil })
}

// startable returns the members that are due and could start right now. Each other due member records why it is held.
func (s *Rollouts) startable(ctx context.Context, r *fleet.Rollout) (free []*fleet.Member, err error) {
	due, slots := r.Due()
	for _, m := range due {
		if len(free) == min(slots, memberConcurrency) {
			break
		}
		if held, err := s.isHeld(ctx, r, m); err != nil {
			return nil, err
		} else if !held {
			free = append(free, m)
		}
	}
	return free, nil
}

// isHeld reports whether a window, a cap or a pause holds a member back, and stores the reason in its upgrade's status.
func (s *Rollouts) isHeld(ctx context.Context, r *fleet.Rollout, m *fleet.Member) (bool, error) {
	if m.Upgrade.State != fleet.Scheduled {
		return s.isOccupied(ctx, r, m) // it has no upgrade yet on which to record a hold
	}
	u, err := s.DB.Upgrade(ctx, m.UpgradeID)
	if err == nil {
		err = s.loadConstraints(ctx, s.DB.Reader, &u, true)
	}
	delay := u.Delay(s.Now())
	if err != nil || delay.Why == "" || delay.Why == u.Status {
		return delay.Why != "", err
	}
	s.queue.Add(u.RolloutID) // the rollout's status may quote the reason
	return true, s.DB.Update(ctx, func(tx db.Tx) error {
		_, err := s.changeUpgrade(ctx, tx, u.ID, true, func(u *fleet.Upgrade) error { u.UpdateDelayStatus(s.Now()); return nil })
		return err
	})
}

// isOccupied reports whether something else is at work on a member's cluster, so that it cannot be planned yet. It stores that in the member.
func (s *Rollouts) isOccupied(ctx context.Context, r *fleet.Rollout, m *fleet.Member) (bool, error) {
	occupant, err := s.DB.Occupant(ctx, m.ClusterID, r.ID, r.Reverts != "")
	if err == nil && occupant != "" && occupant != m.PlanFailure.Message {
		_, err = s.change(ctx, r.ID, func(_ db.Tx, r *fleet.Rollout) error { r.Member(m.ClusterID).AwaitCluster(occupant); return nil })
	}
	return occupant != "", err
}

// start plans a member again, and starts its upgrade if the member is still due and the rollout's approval covers the plan.
func (s *Rollouts) start(ctx context.Context, stale *fleet.Rollout, seen *fleet.Member) error {
	hop := seen.NextHop()
	fresh, issues, failure := s.replan(ctx, stale, seen)
	if ctx.Err() != nil {
		return ctx.Err()
	}
	var u fleet.Upgrade
	_, err := s.change(ctx, stale.ID, func(tx db.Tx, r *fleet.Rollout) (err error) {
		labels, err := tx.Labels(ctx, seen.ClusterID)
		if err != nil {
			return err
		}
		r.TightenPolicy(r.Member(seen.ClusterID), labels, s.Rules())
		r.Advance(s.Now()) // another cluster may have failed while this one was read
		m := r.Member(seen.ClusterID)
		if due, _ := r.Due(); !slices.Contains(due, m) || m.UpgradeID != seen.UpgradeID {
			return nil
		}
		if fleet.IsAlreadyThere(failure) && !m.Changed() { // something has overtaken the rollout
			s.queue.Add(r.ID)
			return s.exclude(ctx, tx, r, m, "It no longer needs this rollout: "+fault.MessageOf(failure))
		}
		if failure != nil {
			if m.PlanFailure.Message == "" {
				s.queue.Add(r.ID) // the next member need not wait for this one
			}
			m.RecordPlanFailure(failure, s.options.StallAfter, s.Now())
			return nil
		}
		if m.Baseline == nil {
			m.SetBaseline(issues)
		}
		if err := s.replace(ctx, tx, r, m, &fresh); err != nil {
			return err
		}
		u, err = s.changeUpgrade(ctx, tx, fresh.ID, true, func(u *fleet.Upgrade) error { r.Start(u, s.Now()); return nil })
		m.SetUpgrade(hop, &u)
		return err
	})
	if err == nil && u.ID != "" {
		s.upgrades.queue.Add(u.ID)
		s.queue.Add(stale.ID)
	}
	return err
}

// replan returns the member's upgrade if its plan still holds, and otherwise a new one that is not stored yet.
func (s *Rollouts) replan(ctx context.Context, r *fleet.Rollout, m *fleet.Member) (u fleet.Upgrade, issues []fleet.HealthIssue, err error) {
	hop := m.Hops[m.NextHop()]
	if err = s.checkNeeded(ctx, r, m.ClusterID, hop); err == nil && m.Upgrade.State == fleet.Scheduled {
		u, err = s.DB.Upgrade(ctx, m.UpgradeID)
	}
	if err == nil {
		u, err = s.upgrades.draft(ctx, r.Requester, m.ClusterID, hop.Request(), u)
	}
	if err == nil && m.Baseline == nil {
		issues, err = s.options.Clusters.HealthIssues(ctx, m.ClusterID)
	}
	return u, issues, err
}

// checkNeeded returns an error that fleet.IsAlreadyThere knows if events have overtaken a hop since the preview.
func (s *Rollouts) checkNeeded(ctx context.Context, r *fleet.Rollout, clusterID string, hop fleet.Hop) error {
	c, err := s.DB.Cluster(ctx, clusterID)
	if fault.CodeOf(err) == fault.NotFound { // nothing locked it before the approval
		return fleet.AlreadyThere(fault.Errorf(fault.NotFound, "it was removed, or merged with another entry"))
	}
	last, err2 := s.DB.LastStarted(ctx, clusterID)
	return cmp.Or(err, fault.IgnoreNotFound(err2), hop.CheckAhead(c), r.CheckNotOutdated(last))
}

// replace stores fresh as the member's upgrade, and supersedes the outdated one. It does nothing if they are the same upgrade.
func (s *Rollouts) replace(ctx context.Context, tx db.Tx, r *fleet.Rollout, m *fleet.Member, fresh *fleet.Upgrade) error {
	if fresh.ID == m.UpgradeID {
		return nil
	}
	if m.Upgrade.State == fleet.Scheduled {
		if _, err := tx.ChangeUpgrade(ctx, m.UpgradeID, func(u *fleet.Upgrade) error { u.Supersede(s.Now()); return nil }); err != nil {
			return err
		}
	}
	r.AddUpgrade(fresh, m.Covers(m.NextHop(), fresh.Plan) && (m.Upgrade.State != fleet.Scheduled || m.Upgrade.CoveredByRollout))
	return addUpgrade(ctx, tx, fresh)
}

// exclude takes a member out of its rollout, and ends its upgrade if that has not ended.
func (s Constraints) exclude(ctx context.Context, tx db.Tx, r *fleet.Rollout, m *fleet.Member, why string) error {
	r.Exclude(m, why, s.Now())
	if m.UpgradeID == "" || m.Upgrade.State.Final() {
		return nil
	}
	u, err := s.changeUpgrade(ctx, tx, m.UpgradeID, false, func(u *fleet.Upgrade) error {
		return u.Decide(fleet.Decision{Action: fleet.Cancel, By: system, Reason: display.Shorten(why, fleet.MaxReason-1)}, s.Now())
	})
	m.SetUpgrade(m.Hop, &u)
	return err
}

// system cancels what has been replaced or overtaken. It has no role in which it could approve.
var system = account.User{Name: fleet.System, Role: account.Operator}
