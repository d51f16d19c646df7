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
	var err3, err4 error
	if u.StartedAt.IsZero() && (u.RolloutID == "" || hasSlot) {
		c.Running, c.RelatedCluster, err3 = r.OtherStartedUpgrades(ctx, u.ClusterID)
	}
	if u.RolloutID != "" {
		var rollout fleet.Rollout
		rollout, err4 = r.RolloutState(ctx, u.RolloutID)
		c.Rollout, c.WindowOverride, c.ApprovalExpiry = rollout.State, rollout.WindowOverride, rollout.ApprovalExpiry(s.Now())
	}
	u.SetConstraints(c)
	return cmp.Or(err1, err2, err3, err4)
}

// changeUpgrade reads an upgrade and its constraints in the transaction that changes it, so two starts cannot both take the last free slot.
func (s Constraints) changeUpgrade(ctx context.Context, tx db.Tx, id string, hasSlot bool, change func(*fleet.Upgrade) error) (fleet.Upgrade, error) {
	var wasUnderWay bool
	u, err := tx.ChangeUpgrade(ctx, id, func(u *fleet.Upgrade) error {
		if err := s.loadConstraints(ctx, tx.Reader, u, hasSlot); err != nil {
			return err
		}
		wasUnderWay = u.UnderWay()
		return change(u)
	})
	// An unfinished roll is a warning only while no upgrade is under way. After a success, the stored cluster is
	// older than the last observation, so the next probe updates the warnings instead.
	if err == nil && u.UnderWay() != wasUnderWay && u.State != fleet.Succeeded {
		err = s.UpdateWarnings(ctx, tx, u.ClusterID)
	}
	return u, err
}

// tightenPolicies applies to a rollout the approval policies of its clusters' current labels.
func (s Constraints) tightenPolicies(ctx context.Context, tx db.Tx, r *fleet.Rollout) error {
	candidates, err := tx.Candidates(ctx)
	for _, c := range candidates {
		if c.RolloutID == r.ID {
			r.TightenPolicy(r.Member(c.ID), c.Labels, s.Rules())
		}
	}
	return err
}

// RecordPolicies stores the approval policy of a cluster's stored labels in its pending upgrade and rollout. The config may have made that policy stricter.
func (s Constraints) RecordPolicies(ctx context.Context, tx db.Tx, c fleet.Cluster) (err error) {
	if c.RolloutID != "" {
		_, err = tx.ChangeRollout(ctx, c.RolloutID, func(r *fleet.Rollout) error { return s.tightenPolicies(ctx, tx, r) })
	}
	if err == nil && c.UpgradeID != "" {
		_, err = s.changeUpgrade(ctx, tx, c.UpgradeID, false, func(*fleet.Upgrade) error { return nil })
	}
	return err
}
