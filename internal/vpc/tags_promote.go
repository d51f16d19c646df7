package vpc

import (
	"slices"
	"strings"

	"slipway/internal/input"
)

// A release acts on a read that may be stale, so it may promote another provisioner's secondary that has left, or miss one that has joined.
// The cleanup after TagLag repairs both cases. It can tell that a cluster has left because that cluster's subnet and security group tags are gone.
// A secondary with no such tags is promoted in two writes instead. The first names it as primary and keeps the secondary tag,
// so a read that shows this write also shows whether the cluster was still there. Only then does the second write empty the secondary slot.

// NextSuccessor returns the other provisioner's cluster that a release is about to promote. Store it with SetSuccessor before that write.
func (v VPC) NextSuccessor(c Claim) string {
	if slot, held := v.vacates(c); c.State != Releasing || slot != Primary || !held {
		return c.Successor
	}
	if successor, _ := v.Holder(Secondary); successor.Foreign {
		return successor.ClusterID
	}
	return ""
}

// SetSuccessor stores the intent to promote another provisioner's cluster.
func (v *VPC) SetSuccessor(clusterID, successor string) {
	if c, ok := v.ClaimOf(clusterID); ok {
		c.Successor = successor
		v.put(c)
	}
}

// PromotionPending reports whether a two-write promotion is half done, in which case the VPC should be read again soon.
func (v VPC) PromotionPending() bool {
	return !v.Gone && slices.ContainsFunc(v.Claims, func(c Claim) bool { return c.State == Released && c.Successor != "" && !v.hasTagsOf(c.Successor) })
}

// successorInBothSlots reports whether the read shows the first write of a promotion, with the successor still in the secondary slot.
func (v VPC) successorInBothSlots(c Claim) bool {
	return c.State == Released && c.Successor != "" && v.tagged(Primary) == c.Successor && v.tagged(Secondary) == c.Successor
}

// successorLeft reports whether a release promoted a cluster that had already left the VPC.
func (v VPC) successorLeft(c Claim) bool {
	primary, _ := v.Holder(Primary)
	livesHere := slices.ContainsFunc(v.Occupants, func(o Occupant) bool { return strings.HasPrefix(o.Name, c.Successor) })
	return primary.Foreign && primary.ClusterID == c.Successor && v.tagged(Secondary) != c.Successor && !c.Confirmed && !v.hasTagsOf(c.Successor) && !livesHere
}

// hasTagsOf reports whether another provisioner has tagged anything in the VPC for its cluster, whose name is its ID plus a suffix.
// Names that a claim added and occupants do not count: either may be missing at cleanup although the cluster is still there.
func (v VPC) hasTagsOf(clusterID string) bool {
	for _, tags := range v.tagsByID() {
		for key := range tags {
			if name, ok := strings.CutPrefix(key, tagSharedWith); ok && strings.HasPrefix(name, clusterID) && tags[tagAdded+name] != "true" {
				return true
			}
		}
	}
	return false
}

// missedSuccessor returns another provisioner's secondary that a release overlooked, leaving it in a VPC that is tagged as free.
func (v VPC) missedSuccessor(c Claim) (Holder, bool) {
	_, hasPrimary := v.Holder(Primary)
	successor, _ := v.Holder(Secondary)
	return successor, c.State == Released && c.Slot == Primary && !hasPrimary && input.Keyword(v.Tags[tagAvailable]) == "true" && successor.Foreign
}
