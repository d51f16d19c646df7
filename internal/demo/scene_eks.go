package demo

import (
	"context"
	"time"

	"slipway/internal/account"
	"slipway/internal/fleet"
	awssim "slipway/internal/sandbox/aws"
)

func scopeOf(accountID, region string) fleet.Scope {
	if accountID == awssim.DefaultAccountID {
		return fleet.Scope{Account: fleet.DefaultAccount, Region: region}
	}
	return fleet.Scope{Account: partnerAccount, Region: region}
}

func (s scene) importEKS(ctx context.Context, simulated Fleet) error {
	var picked []fleet.Access
	for _, e := range simulated.EKS {
		picked = append(picked, fleet.Access{Scope: scopeOf(e.AccountID, e.Region), CloudName: e.Name})
	}
	outcomes, err := s.Clusters.ImportHosted(ctx, s.users[account.Admin], picked, "")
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
