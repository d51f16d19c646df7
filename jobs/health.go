package jobs

import (
	"context"
	"fmt"
	"slices"
	"time"

	"slipway/db"
	"slipway/internal/account"
	"slipway/internal/display"
	"slipway/internal/fault"
	"slipway/internal/fleet"
	"slipway/internal/vpc"
)

// review works out a cluster's warnings from what is stored, in the transaction that changed any of that.
func (e Env) review(ctx context.Context, tx db.Tx, clusterID string) error {
	c, err := tx.Cluster(ctx, clusterID)
	if fault.CodeOf(err) == fault.NotFound {
		return nil // its claim has outlived it
	} else if err != nil {
		return err
	}
	nodes, err := tx.Nodes(ctx, c.ID)
	var vpc vpc.VPC
	if err == nil && c.VPCID != "" {
		vpc, err = tx.VPC(ctx, c.VPCID)
	}
	if err != nil {
		return err
	}
	return tx.SetFindings(ctx, c, e.findings(c, nodes, vpc), e.Now())
}

func (e Env) findings(c fleet.Cluster, nodes []fleet.Node, network vpc.VPC) []fleet.Finding {
	return slices.Concat(c.HealthFindings(nodes, e.Now()), network.Findings(c, nodes), c.DiscoveryFindings(), e.Lifecycle.Findings(c, e.Now()))
}

// Snooze keeps a warning off the front page for a while.
func (s *Clusters) Snooze(ctx context.Context, by account.User, warningID, reason string, length time.Duration) (fleet.Warning, error) {
	snooze, err := fleet.NewSnooze(by, reason, length, s.Now())
	if err != nil {
		return fleet.Warning{}, err
	}
	return s.setSnooze(ctx, by, warningID, snooze, "warning.snooze", fmt.Sprintf("Snoozed for %s (%s)", display.Duration(length), snooze.Reason))
}

// Unsnooze ends a warning's snooze.
func (s *Clusters) Unsnooze(ctx context.Context, by account.User, warningID string) (fleet.Warning, error) {
	return s.setSnooze(ctx, by, warningID, fleet.Snooze{}, "warning.wake", "Ended the snooze")
}

func (s *Clusters) setSnooze(ctx context.Context, by account.User, id string, snooze fleet.Snooze, action, message string) (w fleet.Warning, err error) {
	err = s.DB.Update(ctx, func(tx db.Tx) error {
		if w, err = tx.Warning(ctx, id); err != nil || w.Snooze == snooze {
			return err
		}
		w.SetSnooze(snooze)
		return tx.SaveWarning(ctx, w, w.Event(s.Now(), by.Name, action, message))
	})
	return w, err
}
