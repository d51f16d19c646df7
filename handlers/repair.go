package handlers

import (
	"cmp"
	"context"

	"github.com/labstack/echo/v4"

	"slipway/internal/fault"
	"slipway/internal/fleet"
	"slipway/views"
)

// RepairOf returns the repair for a stuck or half-done upgrade. It has no groups if there is none.
func (s Services) RepairOf(ctx context.Context, u *fleet.Upgrade) (views.Repair, error) {
	if !u.Written() || u.State == fleet.Succeeded {
		return views.Repair{}, nil
	}
	c, err := s.Read(ctx).Cluster(ctx, u.ClusterID)
	if fault.CodeOf(err) == fault.NotFound { // an upgrade outlives its cluster
		return views.Repair{}, nil
	} else if err != nil {
		return views.Repair{}, err
	}
	repair, ok := u.Repair(c, s.Now())
	if !ok {
		return views.Repair{}, nil
	}
	return s.offer(ctx, c, repair)
}

// repairOfCluster prefers the repair of the last upgrade that wrote, since that one knows the images. The upgrades are newest first.
func (s Services) repairOfCluster(ctx context.Context, c fleet.Cluster, upgrades []fleet.Upgrade) (views.Repair, error) {
	repair, ok := c.Repair(s.Now())
	for _, u := range upgrades {
		if !u.Written() {
			continue
		}
		if better, found := u.Repair(c, s.Now()); found {
			repair, ok = better, true
		}
		break
	}
	if !ok {
		return views.Repair{}, nil
	}
	return s.offer(ctx, c, repair)
}

// offer adds whatever prevents the request: a refusal, or a pending rollout.
func (s Services) offer(ctx context.Context, c fleet.Cluster, repair fleet.Repair) (views.Repair, error) {
	offer := views.Repair{Repair: repair, ClusterID: c.ID, Refusal: cmp.Or(s.Rules().ManagedBy.Resolve(c).WhyNotUpgradable(), c.WhyNotRepairable())}
	m, err := s.Read(ctx).Reservation(ctx, c.ID)
	offer.RolloutID = m.RolloutID
	return offer, err
}

// RequestForm shows the request on a page of its own, filled in if the cluster has something to repair.
func (p *Pages) RequestForm(c echo.Context) error {
	page, err := p.clusterPage(c)
	if err != nil {
		return err
	}
	v := p.view(c)
	return render(c, v, v.Request(page, c.FormValue("supersedes")), nil)
}
