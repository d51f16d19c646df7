package vpc

import (
	"cmp"
	"slices"
)

// TagWrite is one idempotent call to EC2.
type TagWrite struct {
	Resources []string
	Tags      Tags
	Delete    bool // remove the tags, and only where they have these values
	// BestEffort is set if the latest read shows no tag to undo. A denial is then ignored: tags that show up later are cleaned up later.
	BestEffort bool
}

// Writes returns the calls that bring the tags into line with the claim's state.
func (v VPC) Writes(c Claim) (writes []TagWrite) {
	switch {
	case v.Gone:
	case c.Holds():
		// The VPC's tags come first, since provisioners race for them. Real names come before the claim's tag, which would hide a subnet without them.
		writes = slices.Concat([]TagWrite{v.slotWrite(c)}, v.addNames(c), []TagWrite{v.sharedWrite(c), v.groupWrite(c)})
	default:
		// The slot comes last, so that nobody finds the VPC free while its subnets are still tagged.
		writes = slices.Concat([]TagWrite{v.untag(c)}, v.removeNames(c), v.vacate(c))
	}
	return slices.DeleteFunc(writes, func(w TagWrite) bool { return len(w.Resources) == 0 })
}

// slotWrite sets the VPC's own tags in one call, so that a failure cannot leave it neither free nor held.
func (v VPC) slotWrite(c Claim) TagWrite {
	tags := Tags{c.Slot.tag(): c.ClusterID}
	if c.Slot == Primary {
		tags[tagAvailable] = "false"
	}
	if c.Slot == Primary && v.tagged(Secondary) == c.ClusterID { // it has been promoted
		tags[tagSecondary] = none
	}
	if c.Owner != "" {
		tags[tagOwner] = c.Owner
	}
	return TagWrite{Resources: []string{v.ID}, Tags: tags}
}

func (v VPC) sharedWrite(c Claim) TagWrite {
	return TagWrite{Resources: v.shared(), Tags: Tags{sharedKey(c): "shared"}}
}

// shared lists the subnets and security groups that a cluster's load balancers use.
func (v VPC) shared() (ids []string) {
	for _, s := range v.Subnets {
		if s.Type() == "public" {
			ids = append(ids, s.ID)
		}
	}
	for _, g := range v.SecurityGroups {
		if g.NodeType() == "calls" {
			ids = append(ids, g.ID)
		}
	}
	return ids
}

// groupWrite tags the "calls" security groups with the primary's name. The tag holds one name, so another provisioner's is never replaced.
func (v VPC) groupWrite(c Claim) TagWrite {
	w := TagWrite{Tags: Tags{tagCluster: provisionerName(c.ClusterID)}}
	for _, g := range v.SecurityGroups {
		name, named := g.Tags[tagCluster]
		if c.Slot == Primary && g.NodeType() == "calls" && (!named || v.ownName(name)) {
			w.Resources = append(w.Resources, g.ID)
		}
	}
	return w
}

// untag deletes the claim's subnet and security group tags even if the read does not show them, since it may be stale.
func (v VPC) untag(c Claim) TagWrite {
	seen := v.taggedResources(c)
	marked := slices.Sorted(slices.Values(slices.Concat(v.shared(), seen)))
	return TagWrite{
		Resources: slices.Compact(marked), Delete: true, BestEffort: len(seen) == 0,
		Tags: Tags{sharedKey(c): "shared", tagCluster: provisionerName(c.ClusterID)},
	}
}

// vacate frees the claim's slot, or gives it to the secondary.
func (v VPC) vacate(c Claim) []TagWrite {
	// If AWS never allowed the claim's writes, it will deny the release too. That must not block the release.
	unwritten := c.State == Releasing && v.lagOver(c) && !v.mentions(c)
	onVPC := func(tags Tags) TagWrite {
		return TagWrite{Resources: []string{v.ID}, Tags: tags, BestEffort: unwritten}
	}

	if v.successorInBothSlots(c) {
		return []TagWrite{onVPC(Tags{tagSecondary: none})}
	}
	if successor, missed := v.missedSuccessor(c); missed {
		return []TagWrite{onVPC(Tags{tagAvailable: "false", tagPrimary: successor.ClusterID, tagSecondary: none, tagOwner: cmp.Or(c.Owner, none)})}
	}
	slot, held := v.vacates(c)
	successor, hasSuccessor := v.Holder(Secondary)
	switch {
	case !held:
		return nil
	case slot == Secondary:
		return []TagWrite{onVPC(Tags{tagSecondary: none})}
	case hasSuccessor && successor.ClusterID != c.ClusterID:
		promotion := Tags{tagPrimary: successor.ClusterID, tagSecondary: none}
		if successor.Foreign {
			if successor.ClusterID == c.Successor && !v.hasTagsOf(c.Successor) {
				delete(promotion, tagSecondary)
			}
			return []TagWrite{onVPC(promotion)}
		}
		if _, taken := v.foreignHolder(Secondary); taken { // another provisioner's cluster joined after an earlier attempt at this release
			delete(promotion, tagSecondary)
		}
		successor.Slot = Primary
		return []TagWrite{onVPC(promotion), v.groupWrite(successor.Claim)}
	case c.AddedOwner:
		owner := onVPC(Tags{tagOwner: c.Owner})
		owner.Delete = true
		return []TagWrite{owner, onVPC(Tags{tagAvailable: "true", tagPrimary: none})}
	default:
		return []TagWrite{onVPC(Tags{tagAvailable: "true", tagPrimary: none, tagOwner: none})}
	}
}

// vacates returns the slot whose tags a release resets, or false if another cluster has taken it.
func (v VPC) vacates(c Claim) (Slot, bool) {
	if c.State == Releasing {
		_, lost := v.foreignHolder(c.Slot)
		return c.Slot, !lost
	}
	if v.successorLeft(c) {
		return Primary, true
	}
	// After the release, only a tag that still names the cluster counts. It comes from a late write or an unnoticed promotion.
	for _, slot := range []Slot{Primary, Secondary} {
		if _, taken := v.Holder(slot); !taken && v.tagged(slot) == c.ClusterID {
			return slot, true
		}
	}
	return "", false
}
