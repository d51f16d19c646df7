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

// The AWS Load Balancer Controller and the AWS cloud provider use a subnet that has their cluster's tag, or no cluster's.
// A claim's tag has a name that no controller goes by, so alone it would hide the subnet from them all. A claim therefore
// adds real names too. Each comes with tagAdded, so a release can tell it from one that was there before, even after a restore.

// taggable matches the names of clusters that fit in a key of 127 characters. An occupant's name is from a tag or a description, and can be any text.
var taggable = regexp.MustCompile(`^[\w.-]{1,105}$`)

// added reports whether the subnet's tag for a name is a claim's doing. One whose value someone has changed is theirs.
func (s Subnet) added(name string) bool {
	value, tagged := s.Tags[tagSharedWith+name]
	return s.Tags[tagAdded+name] == "true" && (!tagged || value == "shared")
}

func (s Subnet) taggedFor(name string) bool {
	_, tagged := s.Tags[tagSharedWith+name]
	return tagged
}

// namesAfter lists what follows the prefix in the subnet's keys.
func (s Subnet) namesAfter(prefix string) (names []string) {
	for _, key := range slices.Sorted(maps.Keys(s.Tags)) {
		if name, ok := strings.CutPrefix(key, prefix); ok {
			names = append(names, name)
		}
	}
	return names
}

// reserved reports whether the subnet has a cluster's tag that none of Slipway's claims wrote.
func (v VPC) reserved(s Subnet) bool {
	return slices.ContainsFunc(s.namesAfter(tagSharedWith), func(name string) bool { return !s.added(name) && !v.ownName(name) })
}

// occupantNames lists the names of the clusters that live in the VPC, as far as a tag can hold them.
func (v VPC) occupantNames() (names []string) {
	for _, o := range v.Occupants {
		if o.Name != Unnamed && !v.ownName(o.Name) && taggable.MatchString(o.Name) {
			names = append(names, o.Name)
		}
	}
	return names
}

// namesFor lists the clusters that a subnet must be tagged for while the claim lasts: its own, and those that could use the subnet without it.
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

// addNames writes again the names that a claim has added, since a release may have just deleted those on show.
func (v VPC) addNames(c Claim) []TagWrite {
	return v.nameWrites(func(s Subnet) []string {
		return slices.DeleteFunc(v.namesFor(s, c), func(name string) bool { return s.taggedFor(name) && !s.added(name) })
	})
}

// removeNames deletes the names that claims have added, once the last claim goes.
func (v VPC) removeNames(c Claim) []TagWrite {
	if slices.ContainsFunc(v.Claims, func(other Claim) bool { return other.ClusterID != c.ClusterID && other.State != Released }) {
		return nil
	}
	writes := v.nameWrites(func(s Subnet) []string {
		names := s.namesAfter(tagAdded)
		if c.State == Releasing { // a read may be too early for some names, and one that stayed alone would hide the subnet
			for _, each := range v.Claims {
				names = append(names, slices.DeleteFunc(v.namesFor(s, each), s.taggedFor)...)
			}
		}
		return slices.DeleteFunc(names, func(name string) bool { return v.stillNeeds(s, name) })
	})
	inSight := slices.ContainsFunc(v.Subnets, func(s Subnet) bool { return len(s.namesAfter(tagAdded)) > 0 })
	for i := range writes {
		writes[i].Delete, writes[i].InCase = true, !inSight
	}
	return writes
}

// stillNeeds reports whether a cluster that lives in the VPC would lose the subnet with an added name, since someone else's tag stays on it.
func (v VPC) stillNeeds(s Subnet, name string) bool {
	mayLiveHere := v.OccupantsProblem != "" || slices.Contains(v.occupantNames(), name)
	return mayLiveHere && v.reserved(s) && (s.added(name) || !s.taggedFor(name))
}

// nameWrites puts all the names of a subnet in one call, so that it never has some without the rest. Subnets with the same names share a call.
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

// hidden lists where a subnet lacks a name that the claim needs it to have.
func (v VPC) hidden(c Claim) (found []string) {
	for _, s := range v.Subnets {
		for _, name := range slices.DeleteFunc(v.namesFor(s, c), s.taggedFor) {
			found = append(found, fmt.Sprintf("%s lacks %s%s, which that cluster's load balancers need", s.ID, tagSharedWith, display.Sanitize(name)))
		}
	}
	return found
}

// ClaimWarnings says whose load balancers a claim for the cluster could cost the public subnets. A zero VPC or Cluster is one that is not chosen yet.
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
	// One name alone would set the subnets aside, and a claim would then add none for the occupants.
	return []string{fmt.Sprintf("Load balancer controllers pass over a subnet that is tagged for other names only, and Slipway %s. "+
		"A claim tags the public subnets for its ID and for %s. If any other uses them, tag them %sNAME=shared yourself, for every cluster that uses them.",
		strings.Join(unknown, ", and "), found, tagSharedWith)}
}
