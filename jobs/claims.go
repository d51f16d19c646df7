package jobs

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

// ClaimVPC claims a VPC for a cluster. Asked again, it changes nothing.
func (s *Clusters) ClaimVPC(ctx context.Context, by account.User, id string, r vpc.ClaimRequest) (fleet.Cluster, error) {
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
	if err := s.VPCs.claim(ctx, by, c, r, stillThere); err != nil {
		return c, err
	}
	s.queue.Add(id) // it may have utilities to check now
	return s.DB.Cluster(ctx, id)
}

// ClaimWarnings returns what to know before a claim, by the last reading of the VPC. With no ID, that is the one that the cluster lives in, if known.
func ClaimWarnings(ctx context.Context, read db.Reader, c fleet.Cluster, vpcID string) ([]string, error) {
	v, err := read.VPC(ctx, cmp.Or(vpcID, c.EKS.VPCID))
	if fault.CodeOf(err) == fault.NotFound {
		v, err = vpc.VPC{}, nil
	}
	return v.ClaimWarnings(c), err
}

// ReleaseVPC undoes a cluster's claim, if it has one.
func (s *Clusters) ReleaseVPC(ctx context.Context, by account.User, id string) error {
	c, err := s.DB.Cluster(ctx, id)
	if err != nil || c.VPCID == "" {
		return err
	}
	if err := s.VPCs.release(ctx, by, c); err != nil {
		return err
	}
	s.queue.Add(id)
	_, err = s.VPCs.work(ctx, c.VPCID, nil)
	if err != nil && fault.CodeOf(err) != fault.Internal {
		return fault.Errorf(fault.CodeOf(err), "%s no longer holds %s, but its tags are not undone yet, and Slipway keeps trying: %s", c.Name, c.VPCID, fault.MessageOf(err))
	}
	return err
}

// release stores the intent under the lock, so that whoever carries it out has read the VPC since.
func (s *VPCs) release(ctx context.Context, by account.User, c fleet.Cluster) error {
	ctx, unlock := s.lock(ctx, c.VPCID)
	defer unlock()
	_, err := s.change(ctx, c.VPCID, func(v *vpc.VPC) error { v.Release(c.ID, by, s.Now()); return nil })
	return err
}

// awaitRelease gives the release of a cluster's claim a moment, and reports whether that is done. It goes on in the background either way.
func (s *VPCs) awaitRelease(ctx context.Context, c fleet.Cluster) (bool, error) {
	timeout := time.After(s.removalWait)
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

// claim takes the VPC that is asked for, or the best free one. It calls admit in the transaction that stores the claim.
func (s *VPCs) claim(ctx context.Context, by account.User, c fleet.Cluster, r vpc.ClaimRequest, admit func(db.Tx) error) error {
	defer s.Use()
	if r.VPCID == "" && c.Access.EKSName != "" { // any other would be one that it does not live in
		r.VPCID, r.Scope = c.EKS.VPCID, c.EKS.Scope
	}
	candidates, err := s.candidates(ctx, r)
	if now, _ := s.DB.Cluster(ctx, c.ID); r.VPCID == "" && now.VPCID != "" {
		return nil // the survey for a free one has taken up its claim
	} else if err != nil {
		return err
	}
	for _, v := range candidates {
		var refused bool
		if refused, err = s.take(ctx, by, c, v, r, admit); !refused {
			break
		}
	}
	return err
}

// take claims one VPC on a fresh reading of it. If that VPC is refused, nothing was stored, and another may be tried.
func (s *VPCs) take(ctx context.Context, by account.User, c fleet.Cluster, v vpc.VPC, r vpc.ClaimRequest, admit func(db.Tx) error) (refused bool, err error) {
	// Once begun, it is seen through or undone, even if the caller hangs up.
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
	if held, _ := v.ClaimOf(c.ID); held.Holds() { // the reading has taken it up
		return false, nil
	}

	fresh := v
	err = s.DB.Update(ctx, func(tx db.Tx) error {
		if err := admit(tx); err != nil {
			return err
		}
		v, err = s.changeIn(ctx, tx, v.ID, func(v *vpc.VPC) error {
			v.Read(fresh, s.Now()) // in case the inventory has just dropped a scope that only this request names
			err := v.Claim(c, r, s.Owner, by, s.Now())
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

// abandon undoes a claim that failed, and returns what to say of it. If AWS will not let it now, that goes on in the background.
func (s *VPCs) abandon(ctx context.Context, id, clusterID string, cause error, untouched bool) error {
	defer s.queue.Add(id)
	v, err := s.change(ctx, id, func(v *vpc.VPC) error {
		v.Abandon(clusterID, cause, s.Now())
		if c, _ := v.ClaimOf(clusterID); untouched {
			v.Wrote(c, s.Now()) // there is nothing to undo, and no permission to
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
func (s *VPCs) candidates(ctx context.Context, r vpc.ClaimRequest) ([]vpc.VPC, error) {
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
		return nil, failure // there may be a free one where Slipway could not look
	}
	return fit, err
}

// locate looks for a VPC that the inventory does not have.
func (s *VPCs) locate(ctx context.Context, id string, scopes []fleet.Scope) ([]vpc.VPC, error) {
	ctx, cancel := context.WithTimeout(ctx, awsTimeout)
	defer cancel()
	var failure error
	var searched []string
	for _, scope := range scopes {
		r := s.ask(ctx, scope, id)
		if v, found := r.found[id]; found {
			return []vpc.VPC{v}, nil
		}
		failure, searched = cmp.Or(failure, r.failure), append(searched, scope.String())
	}
	return nil, cmp.Or(failure, fault.Errorf(fault.Invalid, "there is no VPC %s in %s", id, display.ListNames(searched)))
}
