package eks

import (
	"cmp"
	"maps"
	"slices"

	"slipway/internal/display"
	"slipway/internal/fleet"
)

// karpenterNode is a Node with the objects that decide whether Karpenter replaces it. Each is nil if it does not exist.
type karpenterNode struct {
	fleet.Node
	claim *nodeClaim
	pool  *nodePool
	class *nodeClass
}

// oldKarpenterNodes returns those that are not at a version.
func oldKarpenterNodes(k karpenter, nodes []fleet.Node, version string) (old []karpenterNode) {
	for _, n := range nodes {
		if !isOldKarpenterNode(n, version) {
			continue
		}
		each := karpenterNode{Node: n}
		each.claim = first(k.Claims, func(c nodeClaim) bool { return c.Status.NodeName == n.Name })
		if each.pool = first(k.Pools, func(p nodePool) bool { return p.Meta.Name == n.Pool }); each.pool != nil {
			each.class = first(k.Classes, func(c nodeClass) bool { return c.Meta.Name == each.pool.Class().Name })
		}
		old = append(old, each)
	}
	return old
}

func isOldKarpenterNode(n fleet.Node, version string) bool {
	return n.Manager == byKarpenter && !fleet.MatchesTarget(n.Version, version)
}

func first[T any](all []T, match func(T) bool) *T {
	if i := slices.IndexFunc(all, match); i >= 0 {
		return &all[i]
	}
	return nil
}

// lacks names the object without which Karpenter never replaces the Node, or returns "".
func (n karpenterNode) lacks() string {
	switch {
	case n.claim == nil:
		return "NodeClaim"
	case n.pool == nil:
		return "NodePool"
	case n.class == nil:
		return "EC2NodeClass"
	}
	return ""
}

// selection words how a class with no alias selects its AMIs. None of these ways follows the control plane.
func selection(c nodeClass) string {
	ways := map[string]bool{}
	for _, term := range c.Spec.Terms {
		switch {
		case term.ID != "":
			ways[term.ID] = true
		case term.SSMParameter != "":
			ways["the SSM parameter "+term.SSMParameter] = true
		case term.Name != "":
			ways["the name "+term.Name] = true
		case len(term.Tags) > 0:
			ways["tags"] = true
		}
	}
	return "selects AMIs by " + cmp.Or(display.Sanitize(display.ListNames(slices.Collect(maps.Keys(ways)))), "no term that Slipway knows")
}
