package fleet

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// The tags by which provisioners share out VPCs. docs/vpcs.md describes the protocol.
const (
	tagAvailable   = "Available"
	tagPrimary     = "CloudClusterID"
	tagSecondary   = "CloudSecondaryClusterID"
	tagOwner       = "CloudClusterOwner"
	tagClusterType = "CloudClusterType"
	tagSubnetType  = "SubnetType"
	tagNodeType    = "NodeType"
	tagCluster     = "KubernetesCluster"
	tagSharedWith  = "kubernetes.io/cluster/" // and the cluster's name

	none = "none"
)

// ProvisionerName is the name that a cluster has in tags and in its record.
func ProvisionerName(clusterID string) string { return clusterID + "-external-k8s" }

func (s Slot) tag() string {
	if s == Primary {
		return tagPrimary
	}
	return tagSecondary
}

// tagged returns the ID in a slot's tag, or "" if it names nobody.
func (v VPC) tagged(slot Slot) string {
	if id := strings.TrimSpace(v.Tags[slot.tag()]); plain(id) != none {
		return id
	}
	return ""
}

func (v VPC) meantFor() ClusterType { return ClusterType(plain(v.Tags[tagClusterType])) }

// Pooled reports whether the VPC is tagged for claims at all.
func (v VPC) Pooled() bool { return len(v.missingTags(Primary)) == 0 }

// missingTags lists what must be there before a slot is claimed. An absent tag does not count as "none".
func (v VPC) missingTags(slot Slot) (missing []string) {
	for key, free := range map[string]string{tagAvailable: "true", slot.tag(): none} {
		if _, ok := v.Tags[key]; !ok {
			missing = append(missing, key+"="+free)
		}
	}
	return missing
}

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
		writes = append(v.claimWrites(c), v.nameWrite(c))
	default:
		writes = v.releaseWrites(c)
	}
	return slices.DeleteFunc(writes, func(w TagWrite) bool { return len(w.Resources) == 0 })
}

// claimWrites begins with the VPC's own tags. They go in one call, so no failure leaves it neither free nor held.
func (v VPC) claimWrites(c Claim) []TagWrite {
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
	return []TagWrite{{Resources: []string{v.ID}, Tags: tags}, {Resources: v.shared(), Tags: Tags{sharedKey(c): "shared"}}}
}

func sharedKey(c Claim) string { return tagSharedWith + ProvisionerName(c.ClusterID) }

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

// nameWrite names the primary on the calls groups. That tag has room for one cluster, so it never replaces a stranger's name.
func (v VPC) nameWrite(c Claim) TagWrite {
	w := TagWrite{Tags: Tags{tagCluster: ProvisionerName(c.ClusterID)}}
	for _, g := range v.SecurityGroups {
		name, named := g.Tags[tagCluster]
		own := slices.ContainsFunc(v.Claims, func(c Claim) bool { return ProvisionerName(c.ClusterID) == name })
		if c.Slot == Primary && g.NodeType() == "calls" && (!named || own) {
			w.Resources = append(w.Resources, g.ID)
		}
	}
	return w
}

// releaseWrites frees the slot after the marks are gone, so that nobody finds the VPC free with them still on it.
// It does not wait to see the claim's tags, since a read may be too early for them.
func (v VPC) releaseWrites(c Claim) []TagWrite {
	seen := v.marked(c)
	marked := slices.Sorted(slices.Values(slices.Concat(v.shared(), seen)))
	writes := []TagWrite{{
		Resources: slices.Compact(marked), Delete: true, InCase: len(seen) == 0,
		Tags: Tags{sharedKey(c): "shared", tagCluster: ProvisionerName(c.ClusterID)},
	}}
	onVPC := func(tags Tags) TagWrite { return TagWrite{Resources: []string{v.ID}, Tags: tags} }

	slot, held := v.vacates(c)
	heir, hasHeir := v.Holder(Secondary)
	switch {
	case !held:
		return writes
	case slot == Secondary:
		return append(writes, onVPC(Tags{tagSecondary: none}))
	case hasHeir && heir.ClusterID != c.ClusterID:
		promotion := Tags{tagPrimary: heir.ClusterID, tagSecondary: none}
		if heir.Foreign {
			return append(writes, onVPC(promotion))
		}
		if _, taken := v.stranger(Secondary); taken { // it moved in after an earlier try at this release
			delete(promotion, tagSecondary)
		}
		heir.Slot = Primary
		return append(writes, onVPC(promotion), v.nameWrite(heir.Claim))
	case c.AddedOwner:
		owner := TagWrite{Resources: []string{v.ID}, Tags: Tags{tagOwner: c.Owner}, Delete: true}
		return append(writes, owner, onVPC(Tags{tagAvailable: "true", tagPrimary: none}))
	default:
		return append(writes, onVPC(Tags{tagAvailable: "true", tagPrimary: none, tagOwner: none}))
	}
}

// vacates returns the slot whose tags a release resets. There is none if someone else has it by now.
func (v VPC) vacates(c Claim) (Slot, bool) {
	if c.State == Releasing {
		_, lost := v.stranger(c.Slot)
		return c.Slot, !lost
	}
	// Once released, only a tag that still shows it counts: a write that landed late, or a promotion that was not seen.
	for _, slot := range []Slot{Primary, Secondary} {
		if _, taken := v.Holder(slot); !taken && v.tagged(slot) == c.ClusterID {
			return slot, true
		}
	}
	return "", false
}

// tagsByID returns the tags of the VPC and of each of its parts.
func (v VPC) tagsByID() map[string]Tags {
	all := map[string]Tags{v.ID: v.Tags}
	for _, s := range v.Subnets {
		all[s.ID] = s.Tags
	}
	for _, g := range v.SecurityGroups {
		all[g.ID] = g.Tags
	}
	return all
}

// marked lists the subnets and security groups whose tags name the claim's cluster.
func (v VPC) marked(c Claim) (ids []string) {
	for id, tags := range v.tagsByID() {
		if id != v.ID && (tags[sharedKey(c)] == "shared" || tags[tagCluster] == ProvisionerName(c.ClusterID)) {
			ids = append(ids, id)
		}
	}
	return ids
}

// differences lists where the tags are not as the claim wrote them.
func (v VPC) differences(c Claim) (found []string) {
	if v.Gone {
		return []string{fmt.Sprintf("AWS no longer lists %s in %s", v.ID, v.Scope)}
	}
	if _, hasPrimary := v.Holder(Primary); !hasPrimary {
		found = append(found, v.ID+" has lost its primary, so any provisioner may take it")
	}
	actual := v.tagsByID()
	for _, w := range v.claimWrites(c) {
		for _, id := range w.Resources {
			for _, key := range slices.Sorted(maps.Keys(w.Tags)) {
				if value, ok := actual[id][key]; !ok {
					found = append(found, fmt.Sprintf("%s lacks %s=%s", id, key, w.Tags[key]))
				} else if value != w.Tags[key] {
					found = append(found, fmt.Sprintf("%s has %s=%s, not %s", id, key, cmp.Or(Quote(value), `""`), w.Tags[key]))
				}
			}
		}
	}
	return found
}

// DriftOf lists where the tags differ from a claim, once lag cannot explain that.
func (v VPC) DriftOf(c Claim) []string {
	if c.State != Claimed || !c.Confirmed && !v.lagOver(c) {
		return nil
	}
	return v.differences(c)
}

// Drift lists where the tags differ from any of Slipway's claims.
func (v VPC) Drift() (drift []string) {
	for _, c := range v.Claims {
		drift = append(drift, v.DriftOf(c)...)
	}
	return drift
}
