package vpc

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"slipway/internal/display"
	"slipway/internal/input"
)

// The tags that provisioners use to allocate VPCs. docs/reference/vpcs.md describes the protocol.
const (
	tagAvailable   = "Available"
	tagPrimary     = "CloudClusterID"
	tagSecondary   = "CloudSecondaryClusterID"
	tagOwner       = "CloudClusterOwner"
	tagClusterType = "CloudClusterType"
	tagSubnetType  = "SubnetType"
	tagNodeType    = "NodeType"
	tagCluster     = "KubernetesCluster"
	tagSharedWith  = "kubernetes.io/cluster/" // followed by the cluster's name
	tagAdded       = "slipway/added-cluster/" // followed by a cluster's name; records that a claim added the tagSharedWith for that name

	none = "none"
)

// provisionerName is the name that a cluster has in tags and in its record.
func provisionerName(clusterID string) string { return clusterID + "-external-k8s" }

// ownName reports whether a name is the provisionerName of one of the VPC's claims.
func (v VPC) ownName(name string) bool {
	return slices.ContainsFunc(v.Claims, func(c Claim) bool { return provisionerName(c.ClusterID) == name })
}

func (s Slot) tag() string {
	if s == Primary {
		return tagPrimary
	}
	return tagSecondary
}

// tagged returns the cluster ID in a slot's tag, or "" if the slot is empty.
func (v VPC) tagged(slot Slot) string {
	if id := strings.TrimSpace(v.Tags[slot.tag()]); input.Keyword(id) != none {
		return id
	}
	return ""
}

func (v VPC) reservedFor() ClusterType { return ClusterType(input.Keyword(v.Tags[tagClusterType])) }

// Pooled reports whether the VPC is tagged for claims at all.
func (v VPC) Pooled() bool { return len(v.missingTags(Primary)) == 0 }

// missingTags lists the tags that must exist before the slot can be claimed. An absent tag does not count as "none".
func (v VPC) missingTags(slot Slot) (missing []string) {
	for key, free := range map[string]string{tagAvailable: "true", slot.tag(): none} {
		if _, ok := v.Tags[key]; !ok {
			missing = append(missing, key+"="+free)
		}
	}
	return missing
}

func sharedKey(c Claim) string { return tagSharedWith + provisionerName(c.ClusterID) }

// tagsByID returns the tags of the VPC, its subnets and its security groups, by resource ID.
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

// taggedResources lists the subnets and security groups whose tags name the claim's cluster.
func (v VPC) taggedResources(c Claim) (ids []string) {
	for id, tags := range v.tagsByID() {
		if id != v.ID && (tags[sharedKey(c)] == "shared" || tags[tagCluster] == provisionerName(c.ClusterID)) {
			ids = append(ids, id)
		}
	}
	return ids
}

// Drift lists where the tags differ from any of Slipway's claims.
func (v VPC) Drift() (drift []string) {
	for _, c := range v.Claims {
		drift = append(drift, v.DriftOf(c)...)
	}
	return drift
}

// DriftOf lists where the tags differ from a claim. It is empty while a stale read could explain the difference.
func (v VPC) DriftOf(c Claim) []string {
	if c.State != Claimed || !c.Confirmed && !v.lagOver(c) {
		return nil
	}
	return v.differences(c)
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
	for _, w := range []TagWrite{v.slotWrite(c), v.sharedWrite(c)} {
		for _, id := range w.Resources {
			for _, key := range slices.Sorted(maps.Keys(w.Tags)) {
				if value, ok := actual[id][key]; !ok {
					found = append(found, fmt.Sprintf("%s lacks %s=%s", id, key, w.Tags[key]))
				} else if value != w.Tags[key] {
					found = append(found, fmt.Sprintf("%s has %s=%s, not %s", id, key, cmp.Or(display.Sanitize(value), `""`), w.Tags[key]))
				}
			}
		}
	}
	return append(found, v.missingNames(c)...)
}
