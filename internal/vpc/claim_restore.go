package vpc

import (
	"slices"
	"time"

	"slipway/internal/fleet"
)

// After a restore, the database may be older than the tags. Claims are then recovered from tags that name Slipway's clusters.

// Unclaimed lists the clusters that the tags name but that have no claim on the VPC. It is empty if the latest read failed.
func (v VPC) Unclaimed() (named []Holder) {
	for _, slot := range []Slot{Primary, Secondary} {
		if h, ok := v.foreignHolder(slot); ok && !v.Gone && v.Problem == "" {
			named = append(named, h)
		}
	}
	return named
}

// Adopt records the claim that the tags show, for a cluster that holds no VPC. It writes no tags: missing ones are reported as drift.
func (v *VPC) Adopt(named Holder, c fleet.Cluster, now time.Time) {
	if _, known := v.ClaimOf(c.ID); known {
		return
	}
	if h, _ := v.Holder(named.Slot); !h.Foreign && !v.Supersede(h.ClusterID, now) {
		return
	}
	claim := named.Claim
	claim.ClusterName, claim.RealName = c.Name, c.Hosted.Name
	v.move(claim, Claimed, now)
	v.log(claim, now, fleet.System, "vpc.claimed", "Recovered its claim on %s as %s from the tags, since the database did not have it", v.ID, claim.Slot)
}

// followSlots moves a claim to its other slot if the tags show it only there, even after TagLag.
// That happens when clusters migrated after the backup was taken.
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

// Supersede releases a claim that conflicts with one being adopted, but only if none of its tags remain. It reports whether it did.
func (v *VPC) Supersede(clusterID string, now time.Time) bool {
	c, _ := v.ClaimOf(clusterID)
	if len(v.DriftOf(c)) == 0 || v.Gone || v.mentions(c) {
		return false
	}
	v.move(c, Released, now)
	v.log(c, now, fleet.System, "vpc.released", "Dropped its claim on %s: no tag of it is left, and the tags show a later one", v.ID)
	return true
}
