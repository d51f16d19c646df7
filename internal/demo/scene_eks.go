package demo

import (
	"context"
	"time"

	"slipway/internal/account"
	"slipway/internal/fleet"
)

func (s scene) importEKS(ctx context.Context, simulated Fleet) error {
	outcomes, err := s.Clusters.ImportHosted(ctx, s.users[account.Admin], simulated.EKS, "")
	for _, each := range outcomes {
		if each.Failure != nil {
			return each.Failure
		}
	}
	return err
}

func (s scene) failEviction(ctx context.Context, simulated Fleet) error {
	if simulated.EKSBlocked == nil {
		return nil
	}
	c, err := s.awaitStable(ctx, simulated.EKSBlocked.Name)
	if err != nil {
		return err
	}
	u, err := s.Upgrades.Request(ctx, s.users[account.Operator], c.ID, fleet.Request{Version: fleet.Version{Major: 1, Minor: 34}, AnyPatch: true})
	if err != nil {
		return err
	}
	return s.runIntoPDB(ctx, u, func() {
		simulated.EKSBlocked.BlockDrain("general", true)
		simulated.EKSBlocked.SetTick(min(s.tick/10, 50*time.Millisecond))
	})
}
