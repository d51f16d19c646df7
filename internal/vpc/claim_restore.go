package vpc

import (
	"slices"
	"time"

	"slipway/internal/fleet"
)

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
func (v *VPC) TakeUp(named Holder, c fleet.Cluster, now time.Time) {
	if _, known := v.ClaimOf(c.ID); known {
		return
	}
	if h, _ := v.Holder(named.Slot); !h.Foreign && !v.Supersede(h.ClusterID, now) {
		return
	}
	claim := named.Claim
	claim.ClusterName, claim.RealName = c.Name, c.Hosted.Name
	v.move(claim, Claimed, now)
	v.log(claim, now, fleet.System, "vpc.claimed", "Took up its claim on %s as %s, which the tags show and the database did not have", v.ID, claim.Slot)
}

// followSlots moves each claim that the tags show only in its other slot, once lag cannot explain that. A migration since the backup leaves them so.
func (v *VPC) followSlots() {
	moved := slices.DeleteFunc(slices.Clone(v.Claims), func(c Claim) bool {
		return c.State != Claimed || !v.lagOver(c) || v.tagged(c.Slot) == c.ClusterID || v.tagged(c.Slot.other()) != c.ClusterID
	})
	swapped := len(moved) == 2
	for _, c := range moved {
		if h, held := v.Holder(c.Slot.other()); held && !swapped && !v.Supersede(h.ClusterID, v.ReadAt) {
			continue
		}
		if c.Slot == Secondary {
			v.promote(c, v.ReadAt)
			continue
		}
		c.Slot, c.Owner, c.AddedOwner = Secondary, "", false
		v.move(c, Claimed, v.ReadAt)
		v.log(c, v.ReadAt, fleet.System, "vpc.claimed", "Became the secondary of %s, as the tags show", v.ID)
	}
}

// Supersede ends a claim that stands in the way of one to take up, and reports whether it did. It does so only if no tag of it is left.
func (v *VPC) Supersede(clusterID string, now time.Time) bool {
	c, _ := v.ClaimOf(clusterID)
	if len(v.DriftOf(c)) == 0 || v.Gone || v.names(c) {
		return false
	}
	v.move(c, Released, now)
	v.log(c, now, fleet.System, "vpc.released", "Dropped its claim on %s: no tag of it is left, and the tags show a later one", v.ID)
	return true
}
