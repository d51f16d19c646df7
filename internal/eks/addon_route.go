package eks

import (
	"cmp"
	"slices"
	"strings"

	"slipway/internal/fleet"
)

const vpcCNI = "vpc-cni"

// compareAddons orders versions such as v1.19.2-eksbuild.10, comparing builds numerically.
func compareAddons(a, b string) int {
	v, _ := fleet.ParseVersion(a)
	w, _ := fleet.ParseVersion(b)
	return cmp.Or(v.Compare(w), fleet.CompareBuilds(v.Suffix, w.Suffix))
}

func majorOf(version string) int {
	v, _ := fleet.ParseVersion(version)
	return v.Major
}

// offers are the versions of one add-on for the control plane's current minor, and for the target minor.
type offers struct{ present, target offer }

// route is the versions that an add-on passes through, before the control plane's upgrade and after it.
type route struct{ early, late []string }

// route returns the route to the pinned version, or else to the goal. If it cannot end on a version that supports the target, it says why.
func (o offers) route(x addon, pinned string) (r route, whyNot string) {
	goal := pinned
	if goal == "" {
		if goal, whyNot = o.target.goal(x.version); whyNot != "" {
			return r, whyNot
		}
	}
	at := x.version
	// An add-on that does not support the target first moves to a version that supports both minors.
	for _, bridge := range slices.Backward(o.present.versions) {
		if !o.target.has(at) && o.target.has(bridge) && compareAddons(at, bridge) < 0 && compareAddons(bridge, goal) <= 0 {
			if hops, whole := o.present.hops(x.name, at, bridge); whole {
				r.early, at = hops, bridge
			}
		}
	}
	late, whole := o.target.hops(x.name, at, goal)
	if r.late = late; !whole && (pinned != "" || len(late) == 0 && !o.target.has(at)) {
		return route{}, "it moves one minor at a time, and EKS does not offer each of those between " + x.version + " and " + goal
	}
	return r, ""
}

// goal is EKS's default version, unless that is a downgrade or a needless major upgrade. Then it is the smallest upgrade that works.
func (o offer) goal(installed string) (goal, whyNot string) {
	if _, err := fleet.ParseVersion(installed); err != nil && o.has(installed) {
		return installed, ""
	} else if err != nil {
		return "", "its version " + installed + " cannot be compared with those on offer"
	}
	i := slices.IndexFunc(o.versions, func(v string) bool { return compareAddons(v, installed) >= 0 })
	switch {
	case i < 0:
		return "", "EKS offers no version from " + installed + " on"
	case slices.Contains(o.versions[i:], o.byDefault) && majorOf(o.byDefault) == majorOf(o.versions[i]):
		return o.byDefault, ""
	}
	return o.versions[i], ""
}

// hops returns the updates from one version to another. The VPC CNI needs one per minor, so its hops end early if a minor is not offered.
func (o offer) hops(name, from, to string) (hops []string, whole bool) {
	if from == to {
		return nil, true
	}
	for minor := minorOf(from) + 1; name == vpcCNI && minor < minorOf(to); minor++ {
		builds := slices.DeleteFunc(slices.Clone(o.versions), func(v string) bool { return minorOf(v) != minor })
		if len(builds) == 0 {
			return hops, false
		}
		hops = append(hops, builds[len(builds)-1])
	}
	return append(hops, to), true
}

// named returns the offered versions that match what a user typed, with or without the v and the build.
func (o offer) named(typed string) []string {
	typed = strings.TrimPrefix(typed, "v")
	return slices.DeleteFunc(slices.Clone(o.versions), func(v string) bool {
		v = strings.TrimPrefix(strings.ToLower(v), "v")
		return v != typed && !strings.HasPrefix(v, typed+"-")
	})
}
