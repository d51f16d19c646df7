package vpc

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"slipway/internal/display"
	"slipway/internal/fleet"
)

// The AWS Load Balancer Controller and the AWS cloud provider only use a subnet that is tagged for their cluster, or for no cluster.
// A claim's tag has a name that no controller uses, so on its own it would hide the subnet from all of them. A claim therefore
// adds real cluster names too, each with tagAdded, so that a release can tell them from existing tags, even after a restore.

// taggable matches cluster names that fit in a tag key of 127 characters. An occupant's name comes from a tag or a description, and can be any text.
var taggable = regexp.MustCompile(`^[\w.-]{1,105}$`)

// added reports whether a claim added the subnet's tag for this name. If someone has changed its value since, the tag is theirs.
func (s Subnet) added(name string) bool {
	value, tagged := s.Tags[tagSharedWith+name]
	return s.Tags[tagAdded+name] == "true" && (!tagged || value == "shared")
}

func (s Subnet) taggedFor(name string) bool {
	_, tagged := s.Tags[tagSharedWith+name]
	return tagged
}

// namesAfter returns the rest of each tag key that starts with the prefix.
func (s Subnet) namesAfter(prefix string) (names []string) {
	for _, key := range slices.Sorted(maps.Keys(s.Tags)) {
		if name, ok := strings.CutPrefix(key, prefix); ok {
			names = append(names, name)
		}
	}
	return names
}

// reserved reports whether the subnet has a cluster tag that Slipway did not write.
func (v VPC) reserved(s Subnet) bool {
	return slices.ContainsFunc(s.namesAfter(tagSharedWith), func(name string) bool { return !s.added(name) && !v.ownName(name) })
}

// occupantNames lists the clusters that run in the VPC and whose names fit in a tag key.
func (v VPC) occupantNames() (names []string) {
	for _, o := range v.Occupants {
		if o.Name != Unnamed && !v.ownName(o.Name) && taggable.MatchString(o.Name) {
			names = append(names, o.Name)
		}
	}
	return names
}

// namesFor lists the cluster names that a subnet needs while the claim lasts: the claim's own cluster, and those that could use the subnet before.
func (v VPC) namesFor(s Subnet, c Claim) (names []string) {
	if s.Type() != "public" {
		return nil
	}
	if !v.reserved(s) {
		names = v.occupantNames()
	}
	if c.RealName != "" && !slices.Contains(names, c.RealName) {
		names = append(names, c.RealName)
	}
	return names
}

// addNames returns the writes that add cluster names. It rewrites names that were added before, since a stale read may hide their deletion.
func (v VPC) addNames(c Claim) []TagWrite {
	return v.nameWrites(func(s Subnet) []string {
		return slices.DeleteFunc(v.namesFor(s, c), func(name string) bool { return s.taggedFor(name) && !s.added(name) })
	})
}

// removeNames returns the writes that delete the added cluster names when the last claim is released.
func (v VPC) removeNames(c Claim) []TagWrite {
	if slices.ContainsFunc(v.Claims, func(other Claim) bool { return other.ClusterID != c.ClusterID && other.State != Released }) {
		return nil
	}
	writes := v.nameWrites(func(s Subnet) []string {
		names := s.namesAfter(tagAdded)
		if c.State == Releasing { // a stale read may lack some names, and one left behind would hide the subnet from other clusters
			for _, each := range v.Claims {
				names = append(names, slices.DeleteFunc(v.namesFor(s, each), s.taggedFor)...)
			}
		}
		return slices.DeleteFunc(names, func(name string) bool { return v.stillNeeds(s, name) })
	})
	seen := slices.ContainsFunc(v.Subnets, func(s Subnet) bool { return len(s.namesAfter(tagAdded)) > 0 })
	for i := range writes {
		writes[i].Delete, writes[i].BestEffort = true, !seen
	}
	return writes
}

// stillNeeds reports whether an added name must stay: another tag remains on the subnet, so a cluster in the VPC would lose access without it.
func (v VPC) stillNeeds(s Subnet, name string) bool {
	mayLiveHere := v.OccupantsProblem != "" || slices.Contains(v.occupantNames(), name)
	return mayLiveHere && v.reserved(s) && (s.added(name) || !s.taggedFor(name))
}

// nameWrites writes all of a subnet's names in one call, so that they change atomically. Subnets with the same names share a call.
func (v VPC) nameWrites(namesOf func(Subnet) []string) (writes []TagWrite) {
	for _, s := range v.Subnets {
		tags := Tags{}
		for _, name := range namesOf(s) {
			tags[tagSharedWith+name], tags[tagAdded+name] = "shared", "true"
		}
		if i := slices.IndexFunc(writes, func(other TagWrite) bool { return maps.Equal(other.Tags, tags) }); i >= 0 {
			writes[i].Resources = append(writes[i].Resources, s.ID)
		} else if len(tags) > 0 {
			writes = append(writes, TagWrite{Resources: []string{s.ID}, Tags: tags})
		}
	}
	return writes
}

// missingNames describes each cluster name that a subnet needs for the claim but lacks.
func (v VPC) missingNames(c Claim) (found []string) {
	for _, s := range v.Subnets {
		for _, name := range slices.DeleteFunc(v.namesFor(s, c), s.taggedFor) {
			found = append(found, fmt.Sprintf("%s lacks %s%s, which that cluster's load balancers need", s.ID, tagSharedWith, display.Sanitize(name)))
		}
	}
	return found
}

// ClaimWarnings warns if a claim could hide the public subnets from some cluster's load balancers. Pass a zero VPC or Cluster if it is not chosen yet.
func (v VPC) ClaimWarnings(c fleet.Cluster) []string {
	if v.ID != "" && !slices.ContainsFunc(v.Subnets, func(s Subnet) bool { return s.Type() == "public" }) {
		return nil
	}
	var unknown []string
	switch {
	case c.ID == "" && !c.IsHosted():
		unknown = append(unknown, "does not know the AWS name of a cluster that is not on EKS")
	case !c.IsHosted():
		unknown = append(unknown, "does not know the AWS name of "+c.Name)
	}
	if slices.ContainsFunc(v.Occupants, func(o Occupant) bool { return o.Name == Unnamed || !taggable.MatchString(o.Name) }) {
		unknown = append(unknown, fmt.Sprintf("sees a cluster in %s with no name that fits in a tag", v.ID))
	}
	if v.OccupantsProblem != "" {
		unknown = append(unknown, fmt.Sprintf("cannot see all the clusters in %s: %s", v.ID, v.OccupantsProblem))
	}
	if len(unknown) == 0 {
		return nil
	}
	found := "the clusters that it finds in the VPC"
	if names := v.occupantNames(); len(names) > 0 {
		found += " (" + display.ListNames(names) + ")"
	}
	// The advice is to tag for every cluster: a single name would make the subnets reserved, and a claim would then add none for the occupants.
	return []string{fmt.Sprintf("Load balancer controllers pass over a subnet that is tagged for other names only, and Slipway %s. "+
		"A claim tags the public subnets for its ID and for %s. If any other uses them, tag them %sNAME=shared yourself, for every cluster that uses them.",
		strings.Join(unknown, ", and "), found, tagSharedWith)}
}
