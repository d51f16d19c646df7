package vpcs

import (
	"cmp"
	"context"
	"slices"
	"time"

	"slipway/db"
	"slipway/internal/account"
	"slipway/internal/display"
	"slipway/internal/fault"
	"slipway/internal/fleet"
	"slipway/internal/vpc"
)

// Release stores the intent to release a cluster's VPC. It takes the VPC's lock, so that the tags are read again before they are written.
func (s *Service) Release(ctx context.Context, by account.User, c fleet.Cluster) error {
	ctx, unlock := s.lock(ctx, c.VPCID)
	defer unlock()
	_, err := s.change(ctx, c.VPCID, func(v *vpc.VPC) error { v.Release(c.ID, by, s.Now()); return nil })
	return err
}

// AwaitRelease starts the releases that are due after a cluster's removal, and reports whether that cluster's release ends within RemovalWait.
// The release continues in the background either way.
func (s *Service) AwaitRelease(ctx context.Context, c fleet.Cluster) (released bool, err error) {
	if err := s.enqueueDue(ctx); err != nil || c.VPCID == "" {
		return err == nil, err
	}
	timeout := time.After(s.options.RemovalWait)
	for {
		changed := s.DB.Changed()
		v, err := s.DB.VPC(ctx, c.VPCID)
		if err != nil && fault.CodeOf(err) != fault.NotFound {
			return false, err
		}
		if claim, _ := v.ClaimOf(c.ID); claim.State != vpc.Releasing || claim.Problem != "" {
			return claim.State != vpc.Releasing, nil
		}
		select {
		case <-changed:
		case <-timeout:
			return false, nil
		}
	}
}

// Claim claims the requested VPC, or the best free one. It calls admit in the transaction that stores the claim.
func (s *Service) Claim(ctx context.Context, by account.User, c fleet.Cluster, r vpc.ClaimRequest, admit func(db.Tx) error) error {
	defer s.EnableInventory()
	if r.VPCID == "" && c.Access.CloudName != "" { // a hosted cluster can only claim the VPC that it runs in
		r.VPCID, r.Scope = c.Hosted.VPCID, c.Hosted.Scope
	}
	candidates, err := s.candidates(ctx, r)
	if now, _ := s.DB.Cluster(ctx, c.ID); r.VPCID == "" && now.VPCID != "" {
		return nil // the survey found tags that name this cluster, and adopted that claim
	} else if err != nil {
		return err
	}
	for _, v := range candidates {
		var refused bool
		if refused, err = s.claimOne(ctx, by, c, v, r, admit); !refused {
			break
		}
	}
	return err
}

// claimOne reads one VPC again and claims it. If refused is true, nothing was stored, and the caller may try another VPC.
func (s *Service) claimOne(ctx context.Context, by account.User, c fleet.Cluster, v vpc.VPC, r vpc.ClaimRequest, admit func(db.Tx) error) (refused bool, err error) {
	// A claim that has started is finished or undone, even if the caller disconnects.
	ctx, unlock := s.lock(context.WithoutCancel(ctx), v.ID)
	defer unlock()
	if stored, err := s.DB.VPC(ctx, v.ID); err == nil {
		if held, _ := stored.ClaimOf(c.ID); held.Holds() {
			return false, nil
		}
	}
	if v, err = s.read(ctx, v); err != nil {
		return false, err
	}
	if held, _ := v.ClaimOf(c.ID); held.Holds() { // the reading adopted the claim from the tags
		return false, nil
	}

	fresh := v
	err = s.DB.Update(ctx, func(tx db.Tx) error {
		if err := admit(tx); err != nil {
			return err
		}
		v, err = s.changeIn(ctx, tx, v.ID, func(v *vpc.VPC) error {
			v.Read(fresh, s.Now()) // in case the inventory has just dropped a scope that only this request names
			err := v.Claim(c, r, s.options.Owner, by, s.Now())
			refused = err != nil
			return err
		})
		return err
	})
	if err != nil {
		return refused, err
	}

	claim, _ := v.ClaimOf(c.ID)
	v, made, failure := s.write(ctx, v, claim)
	if now, _ := v.ClaimOf(c.ID); failure == nil && now.Holds() {
		return false, nil
	}
	if failure == nil { // reading back showed another holder, or the cluster has gone
		failure = v.Lost(claim)
	}
	return false, s.abandon(ctx, v.ID, c.ID, failure, made == 0 && fault.CodeOf(failure) == fault.Refused)
}

// abandon undoes a claim that failed, and returns the error to report. If AWS refuses the undo, it is retried in the background.
func (s *Service) abandon(ctx context.Context, id, clusterID string, cause error, untouched bool) error {
	defer s.queue.Add(id)
	v, err := s.change(ctx, id, func(v *vpc.VPC) error {
		v.Abandon(clusterID, cause, s.Now())
		if c, _ := v.ClaimOf(clusterID); untouched {
			v.RecordWrites(c, s.Now()) // nothing was written, so there is nothing to undo
		}
		return nil
	})
	if err != nil {
		return err
	}
	if _, err := s.writeDue(ctx, v); err != nil {
		return fault.Errorf(fault.CodeOf(cause), "%s; any tags that were written on %s are not undone yet, and Slipway keeps trying", fault.MessageOf(cause), id)
	}
	return cause
}

// candidates lists the VPCs to try, the best first.
func (s *Service) candidates(ctx context.Context, r vpc.ClaimRequest) ([]vpc.VPC, error) {
	if v, err := s.DB.VPC(ctx, r.VPCID); fault.CodeOf(err) != fault.NotFound {
		return []vpc.VPC{v}, err
	}
	known, err := s.scopes(ctx)
	asked := slices.DeleteFunc(slices.Clone(known), func(scope fleet.Scope) bool { return !r.Scope.Covers(scope) })
	switch {
	case len(asked) > 0:
	case r.Scope.Region != "":
		asked = []fleet.Scope{{Account: cmp.Or(r.Scope.Account, fleet.DefaultAccount), Region: r.Scope.Region}}
	default:
		return nil, cmp.Or(err, fault.Errorf(fault.Invalid, "the config file has no region for the AWS account %s", cmp.Or(r.Scope.Account, fleet.DefaultAccount)))
	}
	if r.VPCID != "" {
		return s.locate(ctx, r.VPCID, append(asked, slices.DeleteFunc(known, r.Scope.Covers)...))
	}
	vpcs, failure := s.surveyAll(ctx, asked)
	fit, err := vpc.Pick(vpcs, r)
	if err != nil && failure != nil {
		return nil, failure // a scope that could not be read may have a free VPC
	}
	return fit, err
}

// locate looks for a VPC that the inventory does not have.
func (s *Service) locate(ctx context.Context, id string, scopes []fleet.Scope) ([]vpc.VPC, error) {
	ctx, cancel := context.WithTimeout(ctx, awsTimeout)
	defer cancel()
	var failure error
	var searched []string
	for _, scope := range scopes {
		r := s.readScope(ctx, scope, id)
		if v, found := r.found[id]; found {
			return []vpc.VPC{v}, nil
		}
		failure, searched = cmp.Or(failure, r.failure), append(searched, scope.String())
	}
	return nil, cmp.Or(failure, fault.Errorf(fault.Invalid, "there is no VPC %s in %s", id, display.ListNames(searched)))
}

// undoImport removes a cluster in the transaction that abandons its import's claim, so that a crash cannot leave one without the other.
// After a crash this may run much later, so it keeps a cluster that has been used since.
func (s *Service) undoImport(ctx context.Context, tx db.Tx, failed vpc.FailedImport) error {
	c, err1 := tx.Cluster(ctx, failed.ClusterID)
	used, err2 := tx.UsedSinceImport(ctx, failed.ClusterID)
	described, err3 := tx.DiscoveredIn(ctx, failed.ClusterID)
	if err := cmp.Or(err1, err2, err3); err != nil || used || len(described) > 0 {
		return err
	}
	return tx.DeleteCluster(ctx, c.ID, c.Event(s.Now(), fleet.System, "cluster.remove", "The import was undone: "+failed.Cause))
}
