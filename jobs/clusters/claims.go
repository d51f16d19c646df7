package clusters

import (
	"cmp"
	"context"

	"slipway/db"
	"slipway/internal/account"
	"slipway/internal/fault"
	"slipway/internal/fleet"
	"slipway/internal/vpc"
)

// ClaimVPC claims a VPC for a cluster. It is idempotent.
func (s *Service) ClaimVPC(ctx context.Context, by account.User, id string, r vpc.ClaimRequest) (fleet.Cluster, error) {
	c, err := s.DB.Cluster(ctx, id)
	switch {
	case err != nil:
		return c, err
	case c.VPCID != "" && cmp.Or(r.VPCID, c.VPCID) != c.VPCID:
		return c, fault.Errorf(fault.Conflict, "%s already holds %s: release that first", c.Name, c.VPCID)
	case c.VPCID != "":
		r.VPCID = c.VPCID // if the first request is still under way, this one waits for its outcome
	}
	r.Scope = cmp.Or(r.Scope, c.Access.Scope)
	stillThere := func(tx db.Tx) error { _, err := tx.Cluster(ctx, id); return err }
	if err := s.options.VPCs.Claim(ctx, by, c, r, stillThere); err != nil {
		return c, err
	}
	s.queue.Add(id) // it may have utilities to check now
	return s.DB.Cluster(ctx, id)
}

// ClaimWarnings returns the warnings to show before a claim, based on the stored VPC. An empty vpcID means the VPC that the cluster runs in, if known.
func ClaimWarnings(ctx context.Context, read db.Reader, c fleet.Cluster, vpcID string) ([]string, error) {
	v, err := read.VPC(ctx, cmp.Or(vpcID, c.Hosted.VPCID))
	return v.ClaimWarnings(c), fault.IgnoreNotFound(err)
}

// ReleaseVPC undoes a cluster's claim, if it has one.
func (s *Service) ReleaseVPC(ctx context.Context, by account.User, id string) error {
	c, err := s.DB.Cluster(ctx, id)
	if err != nil || c.VPCID == "" {
		return err
	}
	if err := s.options.VPCs.Release(ctx, by, c); err != nil {
		return err
	}
	s.queue.Add(id)
	_, err = s.options.VPCs.Reconcile(ctx, c.VPCID)
	if err != nil && fault.CodeOf(err) != fault.Internal {
		return fault.Errorf(fault.CodeOf(err), "%s no longer holds %s, but its tags are not undone yet, and Slipway keeps trying: %s", c.Name, c.VPCID, fault.MessageOf(err))
	}
	return err
}
