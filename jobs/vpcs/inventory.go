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

const scopeConcurrency = 8

// EnableInventory starts the periodic inventory, once. Until then Slipway makes no call to AWS, which suits teams without it.
func (s *Service) EnableInventory() { s.enabled.Do(s.Refresh) }

// Refresh starts a read of all VPCs, and does not wait for it.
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

// scopes returns the configured scopes, and every other scope with a claim. Even with an error, it returns the scopes with claims.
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
	errs := safely.Each(scopes, scopeConcurrency, func(i int, scope fleet.Scope) (err error) {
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
	listed, listErr := s.options.Network.HostedClusters(call, scope)
	if listErr != nil {
		outcome.HostedProblem = fault.MessageOf(listErr)
	}
	err = s.DB.Update(ctx, func(tx db.Tx) error {
		if listErr == nil || listed != nil {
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

// read reads one VPC from AWS, by v's ID and scope, and stores it.
func (s *Service) read(ctx context.Context, v vpc.VPC) (vpc.VPC, error) {
	r := s.readScope(ctx, v.Scope, v.ID)
	ctx = context.WithoutCancel(ctx) // record the outcome even if the call timed out
	err := s.DB.Update(ctx, func(tx db.Tx) (err error) { v, err = s.store(ctx, tx, v.ID, r); return err })
	return v, cmp.Or(err, r.failure)
}

// store applies a scope's read to one stored VPC, and adopts the claims that its tags show for Slipway's own clusters.
func (s *Service) store(ctx context.Context, tx db.Tx, id string, r scopeResult) (vpc.VPC, error) {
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
		return nil // the cluster belongs to another provisioner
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

// scopeResult is the result of reading one scope from AWS.
type scopeResult struct {
	scope   fleet.Scope
	at      time.Time // when the read started
	now     func() time.Time
	found   map[string]vpc.VPC
	failure error
}

func (s *Service) readScope(ctx context.Context, scope fleet.Scope, id string) scopeResult {
	r := scopeResult{scope: scope, at: s.Now(), now: s.Now, found: map[string]vpc.VPC{}}
	var vpcs []vpc.VPC
	vpcs, r.failure = s.options.Network.Survey(ctx, scope, id)
	for _, v := range vpcs {
		r.found[v.ID] = v
	}
	return r
}

// apply updates a stored VPC from the result.
func (r scopeResult) apply(v *vpc.VPC) {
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
