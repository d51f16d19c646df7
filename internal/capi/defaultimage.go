package capi

import (
	"cmp"
	"maps"
	"regexp"
	"slices"
	"strings"

	"slipway/internal/fleet"
	"slipway/internal/machineimage"
)

// defaulted is a group that takes the request's default image, or the catalog's.
type defaulted struct {
	Machines
	choice
}

var (
	kubernetesInName = regexp.MustCompile(`\bv?1[._-][2-5]\d(\.\d+|-\d\d?\b)?`)
	hardwareInName   = regexp.MustCompile(`gpu|nvidia|cuda|arm64|aarch64|graviton|windows|\b(arm|win)\b`)
)

// present describes the image that the group has now.
func (d defaulted) present() string {
	if d.pin.Image != "" {
		return fleet.Quote(d.pin.Image)
	}
	platform := d.pin.Platform
	if platform == machineimage.GPU { // a provider looks up the same image with and without one
		platform = ""
	}
	return fleet.OneLine("the provider's " + d.pin.Lookup + " " + platform + " image")
}

// family is the same for the images that one recipe gives for different versions.
func (d defaulted) family() string { return kubernetesInName.ReplaceAllString(d.present(), "") }

// special reports whether the group's template, image or name shows that it is for other hardware, or for Windows.
func (d defaulted) special(cluster string) bool {
	names := strings.TrimPrefix(d.Name, cluster)
	if d.Moves || !d.failing { // else the wrong architecture may be just what is bad about its image
		names += " " + d.pin.Image
	}
	return d.pin.Platform != "" || hardwareInName.MatchString(strings.ToLower(names))
}

// checkDefault refuses to give one image to groups that have different ones, since those differ for a reason.
func (p *Planner) checkDefault() error {
	byImage := map[string][]defaulted{}
	for _, d := range p.defaulted {
		byImage[d.image] = append(byImage[d.image], d)
	}
	for _, image := range slices.Sorted(maps.Keys(byImage)) {
		clash := p.clashing(byImage[image])
		if len(clash) == 0 {
			continue
		}
		groups := map[string][]string{}
		for _, d := range clash {
			groups[d.present()] = append(groups[d.present()], d.Name)
		}
		var listed []string
		for _, present := range slices.Sorted(maps.Keys(groups)) {
			listed = append(listed, present+" of "+fleet.Enumerate(groups[present]))
		}
		source, remedy := "the default image", "give the groups that differ an image of their own"
		if p.Request.Images.Default == "" {
			source, remedy = "the catalog's image", "request this cluster's upgrade by itself, and "+remedy
		}
		return fleet.Errorf(fleet.Invalid, "%s %s would replace different images (%s), which may be for GPUs, arm64 or Windows: %s",
			source, fleet.Quote(image), strings.Join(listed, "; "), remedy)
	}
	return nil
}

// clashing returns those of the groups that must not share their next image, or nil.
func (p *Planner) clashing(groups []defaulted) []defaulted {
	// An upgrade that stopped half-way has left its own image on some groups, and that says nothing of their hardware.
	halfWay := slices.ContainsFunc(groups, func(d defaulted) bool { return d.Moves || d.failing })
	reached := func(d defaulted) bool {
		return d.version == "" || fleet.SameMinor(d.version, p.Request.Version.String())
	}
	minorBehind := slices.ContainsFunc(groups, func(d defaulted) bool { return !reached(d) })
	// A request may mend it with a later patch than the one that it was for.
	ahead := func(d defaulted) bool { return !d.Moves || minorBehind && d.version != "" && reached(d) }
	interim, ordinary := map[string]bool{}, map[string]bool{}
	for _, d := range groups {
		interim[d.present()] = interim[d.present()] || ahead(d) && (d.failing || d.controlPlane && halfWay)
		ordinary[d.family()] = ordinary[d.family()] || !d.special(p.cluster.Meta.Name)
	}
	changing := slices.DeleteFunc(slices.Clone(groups), func(d defaulted) bool { return len(d.changes) == 0 })
	counted := slices.DeleteFunc(slices.Clone(changing), func(d defaulted) bool { return ahead(d) && interim[d.present()] })
	if slices.ContainsFunc(counted, func(d defaulted) bool { return d.family() != counted[0].family() }) {
		return counted
	}
	// A special group may be the only one that is left to change.
	anyOrdinary := slices.Contains(slices.Collect(maps.Values(ordinary)), true)
	if anyOrdinary && slices.ContainsFunc(changing, func(d defaulted) bool { return !ordinary[d.family()] }) {
		return groups
	}
	return nil
}

// checkImages refuses a plan that leaves a pinned image behind, or that gives one image to groups that need different ones.
func (p *Planner) checkImages() error {
	var unnamed error
	if len(p.unnamed) > 0 {
		unnamed = fleet.Errorf(fleet.Invalid, "name the machine image for %s, or new machines would boot the old kubelet: %s", p.target(), fleet.Enumerate(p.unnamed))
	}
	return cmp.Or(unnamed, p.checkDefault())
}
