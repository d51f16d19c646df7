package upgrades

import (
	"cmp"
	"context"

	"slipway/db"
	"slipway/internal/fleet"
	"slipway/jobs"
)

// Constraints applies the windows, caps, pauses and policies that can hold an upgrade back, inside a caller's transaction.
type Constraints struct{ jobs.Env }

// loadConstraints sets the windows, caps and pauses that apply to an upgrade. hasSlot means that the upgrade's rollout has a free slot for it.
func (s Constraints) loadConstraints(ctx context.Context, r db.Reader, u *fleet.Upgrade, hasSlot bool) error {
	labels, err1 := r.Labels(ctx, u.ClusterID)
	pause, err2 := r.GlobalPause(ctx)
	c := s.Rules().ConstraintsFor(u, labels)
	c.GlobalPause, c.HasSlot = pause, hasSlot
	var err3, err4, err5 error
	if u.StartedAt.IsZero() && (u.RolloutID == "" || hasSlot) {
		c.Running, c.RelatedCluster, err3 = r.OtherStartedUpgrades(ctx, u.ClusterID)
	}
	if u.StartedAt.IsZero() && hasSlot {
		c.Occupant, err5 = r.Occupant(ctx, u.ClusterID, u.RolloutID, u.Plan.Reverts != "")
	}
	if u.RolloutID != "" {
		var rollout fleet.Rollout
		rollout, err4 = r.RolloutState(ctx, u.RolloutID)
		c.Rollout, c.WindowOverride, c.ApprovalExpiry = rollout.State, rollout.WindowOverride, rollout.ApprovalExpiry(s.Now())
	}
	u.SetConstraints(c)
	return cmp.Or(err1, err2, err3, err4, err5)
}

// changeUpgrade reads an upgrade and its constraints in the transaction that changes it, so two starts cannot both take the last free slot.
func (s Constraints) changeUpgrade(ctx context.Context, tx db.Tx, id string, hasSlot bool, change func(*fleet.Upgrade) error) (fleet.Upgrade, error) {
	var wasUnderWay, wasWritten bool
	u, err := tx.ChangeUpgrade(ctx, id, func(u *fleet.Upgrade) error {
		if err := s.loadConstraints(ctx, tx.Reader, u, hasSlot); err != nil {
			return err
		}
		wasUnderWay, wasWritten = u.UnderWay(), u.Written()
		return change(u)
	})
	// An unfinished roll is a warning only while no upgrade is under way. After a success, the stored cluster is
	// older than the last observation, so the next probe updates the warnings instead.
	if err == nil && u.UnderWay() != wasUnderWay && u.State != fleet.Succeeded {
		err = s.UpdateWarnings(ctx, tx, u.ClusterID)
	}
	if err == nil && u.Written() && !wasWritten {
		err = s.endSoaks(ctx, tx, &u)
	}
	return u, err
}

// endSoaks takes a cluster out of each other rollout that is soaking it, since it is about to run something else.
func (s Constraints) endSoaks(ctx context.Context, tx db.Tx, u *fleet.Upgrade) error {
	memberships, err := tx.Memberships(ctx, u.ClusterID)
	for _, each := range memberships {
		if err != nil || each.RolloutID == u.RolloutID || each.Upgrade.State != fleet.Succeeded {
			continue
		}
		_, err = tx.ChangeRollout(ctx, each.RolloutID, func(r *fleet.Rollout) error {
			if m := r.Member(u.ClusterID); r.Soaks(m) {
				r.Exclude(m, "The upgrade "+u.ID+" changed it before its soak had ended", s.Now())
				r.Advance(s.Now())
			}
			return nil
		})
	}
	return err
}

// tightenPolicies applies to a rollout the approval policies of its clusters' current labels.
func (s Constraints) tightenPolicies(r *fleet.Rollout, candidates []fleet.Candidate) {
	members, rules := make(map[string]*fleet.Member, len(r.Members)), s.Rules()
	for _, m := range r.Members {
		members[m.ClusterID] = m
	}
	for _, c := range candidates {
		if m := members[c.ID]; m != nil && m.TakesPart() {
			r.TightenPolicy(m, c.Labels, rules)
		}
	}
}

// RecordPolicies stores the approval policy of a cluster's stored labels in its pending upgrades and rollouts. The config may have made that policy stricter.
func (s Constraints) RecordPolicies(ctx context.Context, tx db.Tx, c fleet.Cluster) error {
	if c.RolloutID == "" && c.UpgradeID == "" {
		return nil
	}
	labels, err1 := tx.Labels(ctx, c.ID)
	memberships, err2 := tx.Memberships(ctx, c.ID)
	upgrades, err3 := tx.UnfinishedUpgradeIDs(ctx, c.ID)
	err := cmp.Or(err1, err2, err3)
	for i := 0; err == nil && i < len(memberships); i++ {
		_, err = tx.ChangeRollout(ctx, memberships[i].RolloutID, func(r *fleet.Rollout) error { r.TightenPolicy(r.Member(c.ID), labels, s.Rules()); return nil })
	}
	for i := 0; err == nil && i < len(upgrades); i++ {
		_, err = s.changeUpgrade(ctx, tx, upgrades[i], false, func(*fleet.Upgrade) error { return nil })
	}
	return err
}
