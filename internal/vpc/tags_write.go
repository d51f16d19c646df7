package vpc

import (
	"cmp"
	"slices"
)

// TagWrite is one call to EC2. Made twice, it has no second effect.
type TagWrite struct {
	Resources []string
	Tags      Tags
	Delete    bool // remove the tags, and only where they have these values
	// InCase is set if no such tag is in sight. A refusal then holds nothing up: any that shows later is swept away.
	InCase bool
}

// Writes returns the calls that bring the tags into line with the claim's state.
func (v VPC) Writes(c Claim) (writes []TagWrite) {
	switch {
	case v.Gone:
	case c.Holds():
		// The VPC comes first, since it is what others race for. The real names come before the tag that would hide a subnet without them.
		writes = slices.Concat([]TagWrite{v.slotWrite(c)}, v.addNames(c), []TagWrite{v.sharedWrite(c), v.groupWrite(c)})
	default:
		// The slot comes last, so that nobody finds the VPC free with the marks still on it.
		writes = slices.Concat([]TagWrite{v.unmark(c)}, v.removeNames(c), v.vacate(c))
	}
	return slices.DeleteFunc(writes, func(w TagWrite) bool { return len(w.Resources) == 0 })
}

// slotWrite has the VPC's own tags. They go in one call, so no failure leaves it neither free nor held.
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

// groupWrite names the primary on the calls groups. That tag has room for one cluster, so it never replaces a stranger's name.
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

// unmark does not wait to see the claim's tags, since a read may be too early for them.
func (v VPC) unmark(c Claim) TagWrite {
	seen := v.marked(c)
	marked := slices.Sorted(slices.Values(slices.Concat(v.shared(), seen)))
	return TagWrite{
		Resources: slices.Compact(marked), Delete: true, InCase: len(seen) == 0,
		Tags: Tags{sharedKey(c): "shared", tagCluster: provisionerName(c.ClusterID)},
	}
}

// vacate frees the claim's slot, or gives it to the secondary.
func (v VPC) vacate(c Claim) []TagWrite {
	// A claim that AWS never let write must not stay for want of the right to undo nothing.
	unwritten := c.State == Releasing && v.lagOver(c) && !v.names(c)
	onVPC := func(tags Tags) TagWrite { return TagWrite{Resources: []string{v.ID}, Tags: tags, InCase: unwritten} }

	if v.heirInBothSlots(c) {
		return []TagWrite{onVPC(Tags{tagSecondary: none})}
	}
	if heir, missed := v.missedHeir(c); missed {
		return []TagWrite{onVPC(Tags{tagAvailable: "false", tagPrimary: heir.ClusterID, tagSecondary: none, tagOwner: cmp.Or(c.Owner, none)})}
	}
	slot, held := v.vacates(c)
	heir, hasHeir := v.Holder(Secondary)
	switch {
	case !held:
		return nil
	case slot == Secondary:
		return []TagWrite{onVPC(Tags{tagSecondary: none})}
	case hasHeir && heir.ClusterID != c.ClusterID:
		promotion := Tags{tagPrimary: heir.ClusterID, tagSecondary: none}
		if heir.Foreign {
			if heir.ClusterID == c.Heir && !v.hasMarkOf(c.Heir) {
				delete(promotion, tagSecondary)
			}
			return []TagWrite{onVPC(promotion)}
		}
		if _, taken := v.stranger(Secondary); taken { // it moved in after an earlier try at this release
			delete(promotion, tagSecondary)
		}
		heir.Slot = Primary
		return []TagWrite{onVPC(promotion), v.groupWrite(heir.Claim)}
	case c.AddedOwner:
		owner := onVPC(Tags{tagOwner: c.Owner})
		owner.Delete = true
		return []TagWrite{owner, onVPC(Tags{tagAvailable: "true", tagPrimary: none})}
	default:
		return []TagWrite{onVPC(Tags{tagAvailable: "true", tagPrimary: none, tagOwner: none})}
	}
}

// vacates returns the slot whose tags a release resets. There is none if someone else has it by now.
func (v VPC) vacates(c Claim) (Slot, bool) {
	if c.State == Releasing {
		_, lost := v.stranger(c.Slot)
		return c.Slot, !lost
	}
	if v.heirLeft(c) {
		return Primary, true
	}
	// Once released, only a tag that still shows it counts: a write that landed late, or a promotion that was not seen.
	for _, slot := range []Slot{Primary, Secondary} {
		if _, taken := v.Holder(slot); !taken && v.tagged(slot) == c.ClusterID {
			return slot, true
		}
	}
	return "", false
}
