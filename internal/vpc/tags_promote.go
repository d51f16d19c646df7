package vpc

import (
	"slices"
	"strings"

	"slipway/internal/input"
)

// A release goes by a reading that may lag, so it may promote another provisioner's secondary that has left, or miss one that has come.
// The late sweep repairs both. That a cluster has left shows in its marks on subnets and groups, which its own release deletes.
// One with no mark in sight is promoted in two writes instead. The first names it as primary and leaves the secondary's tag alone,
// so a reading that shows that write also shows whether the cluster was still there. Only then does the second empty that slot.

// NextHeir returns the other provisioner's cluster that a release is about to name as primary. It must be the claim's Heir before that write.
func (v VPC) NextHeir(c Claim) string {
	if slot, held := v.vacates(c); c.State != Releasing || slot != Primary || !held {
		return c.Heir
	}
	if heir, _ := v.Holder(Secondary); heir.Foreign {
		return heir.ClusterID
	}
	return ""
}

// SetHeir stores the intent to promote another provisioner's cluster.
func (v *VPC) SetHeir(clusterID, heir string) {
	if c, ok := v.ClaimOf(clusterID); ok {
		c.Heir = heir
		v.put(c)
	}
}

// AwaitsHeir reports whether a promotion is half made, so that the VPC is worth reading again soon.
func (v VPC) AwaitsHeir() bool {
	return !v.Gone && slices.ContainsFunc(v.Claims, func(c Claim) bool { return c.State == Released && c.Heir != "" && !v.hasMarkOf(c.Heir) })
}

// heirInBothSlots reports whether the reading shows the first write of a promotion, and that the heir was there to be promoted.
func (v VPC) heirInBothSlots(c Claim) bool {
	return c.State == Released && c.Heir != "" && v.tagged(Primary) == c.Heir && v.tagged(Secondary) == c.Heir
}

// heirLeft reports whether a release named a cluster as primary that had given up the VPC.
func (v VPC) heirLeft(c Claim) bool {
	primary, _ := v.Holder(Primary)
	livesHere := slices.ContainsFunc(v.Occupants, func(o Occupant) bool { return strings.HasPrefix(o.Name, c.Heir) })
	return primary.Foreign && primary.ClusterID == c.Heir && v.tagged(Secondary) != c.Heir && !c.Confirmed && !v.hasMarkOf(c.Heir) && !livesHere
}

// hasMarkOf reports whether another provisioner has tagged anything in the VPC for its cluster, whose name is its ID and a suffix.
// A name that a claim added is no such mark, and nor is an occupant: either may be out of sight at the late sweep with the cluster still there.
func (v VPC) hasMarkOf(clusterID string) bool {
	for _, tags := range v.tagsByID() {
		for key := range tags {
			if name, ok := strings.CutPrefix(key, tagSharedWith); ok && strings.HasPrefix(name, clusterID) && tags[tagAdded+name] != "true" {
				return true
			}
		}
	}
	return false
}

// missedHeir returns another provisioner's secondary that a release did not see, and so left in a VPC that is tagged as free.
func (v VPC) missedHeir(c Claim) (Holder, bool) {
	_, hasPrimary := v.Holder(Primary)
	heir, _ := v.Holder(Secondary)
	return heir, c.State == Released && c.Slot == Primary && !hasPrimary && input.Keyword(v.Tags[tagAvailable]) == "true" && heir.Foreign
}
