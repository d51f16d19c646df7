package upgrades

import (
	"cmp"
	"context"

	"slipway/db"
	"slipway/internal/fault"
	"slipway/internal/fleet"
	"slipway/internal/safely"
)

// memberConcurrency bounds how many clusters one rollout plans or probes at a time.
const memberConcurrency = 8

// forEach calls work for the members concurrently. One failure does not stop the others.
func forEach(members []*fleet.Member, work func(*fleet.Member) error) error {
	return cmp.Or(safely.Each(members, memberConcurrency, func(_ int, m *fleet.Member) error { return work(m) })...)
}

// preview plans the first hop of each member that has no plan yet. Each plan is committed separately, so that progress is visible and survives a restart.
func (s *Rollouts) preview(ctx context.Context, r *fleet.Rollout) error {
	return forEach(r.Members, func(m *fleet.Member) error {
		if m.State() != fleet.MemberPreviewing {
			return nil
		}
		if head, err := s.DB.RolloutState(ctx, r.ID); err != nil || head.State != fleet.Previewing {
			return err
		}
		c, hops, u, whyNot := s.firstHop(ctx, r, m)
		if ctx.Err() != nil {
			return ctx.Err()
		} else if fault.CodeOf(whyNot) == fault.Internal {
			s.Log.Error("cannot plan a cluster of a rollout", "cluster", m.ClusterName, "error", whyNot)
		}
		return s.DB.Update(ctx, func(tx db.Tx) error {
			if head, err := tx.RolloutState(ctx, r.ID); err != nil || head.State != fleet.Previewing {
				return err
			}
			if whyNot == nil {
				r.AddUpgrade(&u, true)
				if whyNot = addUpgrade(ctx, tx, &u); fault.CodeOf(whyNot) == fault.Internal {
					return whyNot
				}
			}
			if whyNot == nil {
				m.SetPreview(c, hops, &u)
			} else {
				m.LeaveOut(whyNot)
			}
			return tx.SaveMember(ctx, r.ID, m)
		})
	})
}

func (s *Rollouts) firstHop(ctx context.Context, r *fleet.Rollout, m *fleet.Member) (c fleet.Cluster, hops []fleet.Hop, u fleet.Upgrade, err error) {
	if c, err = s.DB.Cluster(ctx, m.ClusterID); err != nil {
		return c, nil, u, err
	}
	if hops = m.Hops; !r.Patch { // a patch rollout has had them since its request
		if hops, err = s.Rules().Catalog.Path(c, r.Version); err != nil {
			return c, nil, u, err
		}
	}
	u, err = s.upgrades.draft(ctx, r.Requester, c.ID, hops[0].Request(), fleet.Upgrade{})
	if err == nil && len(hops) > 1 { // the approval covers the last hop too, which is planned only later
		var unknown []fleet.Result
		unknown, err = s.upgrades.unknownVersion(ctx, hops[len(hops)-1].Version)
		u.Preflight.Set(append(u.Preflight.Results, unknown...), u.Preflight.At)
	}
	return c, hops, u, cmp.Or(err, fleet.CheckImages(hops, u.Plan))
}
