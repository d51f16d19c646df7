package vpcs

import (
	"cmp"
	"context"
	"slices"
	"time"

	"slipway/db"
	"slipway/internal/fault"
	"slipway/internal/fleet"
	"slipway/internal/safely"
	"slipway/internal/vpc"
)

const scopesAtOnce = 8

// EnableInventory starts the inventory, unless it has started. Until then, a team that has no AWS is spared every call to it.
func (s *Service) EnableInventory() { s.enabled.Do(s.Refresh) }

// Refresh has all VPCs read now, without waiting for the result.
func (s *Service) Refresh() { s.inventory.Trigger(0) }

// TakeInventory reads every scope, and schedules the next pass.
func (s *Service) TakeInventory(ctx context.Context) error {
	defer s.inventory.Trigger(s.options.Interval)
	scopes, failure := s.scopes(ctx)
	err := s.DB.Update(ctx, func(tx db.Tx) error {
		if failure == nil {
			return tx.KeepScopes(ctx, scopes)
		}
		return tx.SaveSurvey(ctx, vpc.Survey{Problem: fault.MessageOf(failure), TriedAt: s.Now()})
	})
	if err != nil {
		return err
	}
	if _, err := s.surveyAll(ctx, scopes); fault.CodeOf(err) == fault.Internal {
		return err
	}
	return s.enqueueDue(ctx)
}

// scopes lists where to look: where Slipway is set up to, and wherever else it has a claim. Even with an error, it returns the scopes that have claims.
func (s *Service) scopes(ctx context.Context) ([]fleet.Scope, error) {
	claimed, err := s.DB.ClaimedScopes(ctx)
	if err != nil {
		return nil, err
	}
	scopes, err := s.options.Network.Scopes(ctx)
	for _, scope := range claimed {
		if !slices.Contains(scopes, scope) {
			scopes = append(scopes, scope)
		}
	}
	return scopes, err
}

// surveyAll returns the VPCs of the scopes that could be read, and the first failure.
func (s *Service) surveyAll(ctx context.Context, scopes []fleet.Scope) ([]vpc.VPC, error) {
	found := make([][]vpc.VPC, len(scopes))
	errs := safely.Each(scopes, scopesAtOnce, func(i int, scope fleet.Scope) (err error) {
		found[i], err = s.survey(ctx, scope)
		return err
	})
	return slices.Concat(found...), cmp.Or(errs...)
}

// survey reads and stores all the VPCs and the hosted clusters of one scope.
func (s *Service) survey(ctx context.Context, scope fleet.Scope) (vpcs []vpc.VPC, err error) {
	call, cancel := context.WithTimeout(ctx, awsTimeout)
	defer cancel()
	r := s.readScope(call, scope, "")
	outcome := vpc.Survey{Scope: scope, TriedAt: r.at, ReadAt: r.at}
	if r.failure != nil {
		outcome.Problem, outcome.ReadAt = fault.MessageOf(r.failure), time.Time{}
	}
	listed, unlisted := s.options.Network.HostedClusters(call, scope)
	if unlisted != nil {
		outcome.HostedProblem = fault.MessageOf(unlisted)
	}
	err = s.DB.Update(ctx, func(tx db.Tx) error {
		if unlisted == nil || listed != nil {
			if err := tx.SetHostedClusters(ctx, scope, listed); err != nil {
				return err
			}
		}
		ids, err := tx.VPCIDs(ctx, scope)
		if err != nil {
			return err
		}
		for id := range r.found {
			ids = append(ids, id)
		}
		slices.Sort(ids)
		for _, id := range slices.Compact(ids) {
			v, err := s.store(ctx, tx, id, r)
			if err != nil {
				return err
			}
			if _, found := r.found[id]; found && v.Scope == scope {
				vpcs = append(vpcs, v)
			}
		}
		return tx.SaveSurvey(ctx, outcome)
	})
	return vpcs, cmp.Or(err, r.failure)
}

// read reads and stores one VPC, of which it needs the ID and the scope.
func (s *Service) read(ctx context.Context, v vpc.VPC) (vpc.VPC, error) {
	r := s.readScope(ctx, v.Scope, v.ID)
	ctx = context.WithoutCancel(ctx) // a call that ran out of time is worth recording
	err := s.DB.Update(ctx, func(tx db.Tx) (err error) { v, err = s.store(ctx, tx, v.ID, r); return err })
	return v, cmp.Or(err, r.failure)
}

// store changes a VPC by a reading, and adopts the claims that its tags show for Slipway's own clusters.
func (s *Service) store(ctx context.Context, tx db.Tx, id string, r reading) (vpc.VPC, error) {
	return s.changeIn(ctx, tx, id, func(v *vpc.VPC) (err error) {
		r.apply(v)
		unclaimed := v.Unclaimed()
		for i := 0; err == nil && i < len(unclaimed); i++ {
			err = s.adoptClaim(ctx, tx, v, unclaimed[i])
		}
		return err
	})
}

func (s *Service) adoptClaim(ctx context.Context, tx db.Tx, v *vpc.VPC, named vpc.Holder) error {
	c, err := tx.Cluster(ctx, named.ClusterID)
	if fault.CodeOf(err) == fault.NotFound {
		return nil // it is another provisioner's
	}
	free := c.VPCID == ""
	if err == nil && !free {
		_, err = s.changeIn(ctx, tx, c.VPCID, func(held *vpc.VPC) error { free = held.Supersede(c.ID, s.Now()); return nil })
	}
	if err == nil && free {
		v.Adopt(named, c, s.Now())
	}
	return err
}

// reading is what AWS said of one scope.
type reading struct {
	scope   fleet.Scope
	at      time.Time // when it was asked
	now     func() time.Time
	found   map[string]vpc.VPC
	failure error
}

func (s *Service) readScope(ctx context.Context, scope fleet.Scope, id string) reading {
	r := reading{scope: scope, at: s.Now(), now: s.Now, found: map[string]vpc.VPC{}}
	var vpcs []vpc.VPC
	vpcs, r.failure = s.options.Network.Survey(ctx, scope, id)
	for _, v := range vpcs {
		r.found[v.ID] = v
	}
	return r
}

// apply changes a stored VPC by the reading.
func (r reading) apply(v *vpc.VPC) {
	fresh, found := r.found[v.ID]
	switch {
	case v.Scope != r.scope && !v.Gone && (v.Pooled() || len(v.Claims) > 0 || !fresh.Pooled()):
		// Two accounts can see one VPC, and only its owner sees its tags.
	case r.failure != nil:
		v.ReadFailed(r.failure)
	case !found:
		fresh = *v
		fresh.Scope, fresh.Gone, fresh.Problem = cmp.Or(v.Scope, r.scope), true, ""
		fallthrough
	default:
		fresh.ReadAt = r.at
		v.Read(fresh, r.now())
	}
}
