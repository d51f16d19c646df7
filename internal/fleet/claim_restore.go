package fleet

import "time"

// After a restore the database may be older than the tags. Those that name one of Slipway's own clusters are then its claim.

// Unclaimed lists the clusters that the tags name, and that have no claim on the VPC. Tags that could not be read again name nobody.
func (v VPC) Unclaimed() (named []Holder) {
	for _, slot := range []Slot{Primary, Secondary} {
		if h, ok := v.stranger(slot); ok && !v.Gone && v.Problem == "" {
			named = append(named, h)
		}
	}
	return named
}

// TakeUp gives a cluster that holds no VPC the claim that the tags show. It writes nothing: what they lack is drift.
func (v *VPC) TakeUp(named Holder, c Cluster, now time.Time) {
	if _, known := v.ClaimOf(c.ID); known {
		return
	}
	if h, _ := v.Holder(named.Slot); !h.Foreign && !v.Supersede(h.ClusterID, now) {
		return
	}
	claim := named.Claim
	claim.ClusterName, claim.RealName = c.Name, c.EKS.Name
	v.move(claim, Claimed, now)
	v.log(claim, now, System, "vpc.claimed", "Took up its claim on %s as %s, which the tags show and the database did not have", v.ID, claim.Slot)
}

// Supersede ends a claim that stands in the way of one to take up, and reports whether it did. It does so only if no tag of it is left.
func (v *VPC) Supersede(clusterID string, now time.Time) bool {
	c, _ := v.ClaimOf(clusterID)
	if len(v.DriftOf(c)) == 0 || v.Gone || v.names(c) {
		return false
	}
	v.move(c, Released, now)
	v.log(c, now, System, "vpc.released", "Dropped its claim on %s: no tag of it is left, and the tags show a later one", v.ID)
	return true
}
