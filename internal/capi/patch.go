package capi

import (
	"cmp"
	"regexp"
	"slices"

	"slipway/internal/display"
	"slipway/internal/fault"
	"slipway/internal/fleet"
	"slipway/internal/machineimage"
)

// preparePatch refuses a patch for another minor, and leaves out the workers that it would take to a new one.
func (p *Planner) preparePatch(groups []group) error {
	if cp := groups[0]; !fleet.SameMinor(cp.spec.Version, p.Request.Version.String()) {
		return fault.Errorf(fault.Invalid, "a patch keeps the minor, and %s is at %s, not at %s", cp.ref, orUnset(cp.spec.Version), p.Request.Version.Series())
	}
	for _, g := range groups[1:] {
		if !fleet.SameMinor(g.spec.Version, groups[0].spec.Version) {
			p.leave(g, "a patch takes no group to another minor")
		}
	}
	return nil
}

// listedImage returns the catalog's image for the machines, or "".
func (p *Planner) listedImage(m Machines) string {
	return cmp.Or(p.Request.Targets[m.group].Image, p.Request.Images.ByProvider[fleet.ProviderOf(m.Template.Kind)])
}

// takesListedImage reports whether the catalog's image replaces one that the machines pin.
func (p *Planner) takesListedImage(m Machines) bool {
	return !p.ignoresCatalog && (m.Moves || p.Request.Patch && !m.indistinct)
}

// whyUnpatched says why a patch leaves the machines off the catalog's image, or returns "" if it does not.
func (p *Planner) whyUnpatched(m Machines, pin machineimage.Pin) string {
	switch listed := p.listedImage(m); {
	case !p.Request.Patch, listed == pin.Image, listed != "" && listed == spellImage(pin):
		return ""
	case listed == "":
		return "the catalog has none for " + fleet.ProviderOf(m.Template.Kind)
	case pin.Image == "":
		return whyNoImage(m.Template, pin)
	case p.ignoresCatalog:
		return "the catalog's images are built for kubeadm"
	case m.indistinct:
		return "its Nodes keep their version, so Slipway could not tell when a new image has reached them"
	}
	return "no variable of the topology holds its image, so only the ClusterClass can change it"
}

// warnOfUnpatched tells the approver which machines a patch leaves off the catalog's image. It reports whether any group is among them.
func (p *Planner) warnOfUnpatched(groups []group) (unpatched bool) {
	for _, g := range groups {
		if why := p.moves[g.ref.String()].unpatched; why != "" && !p.leaves(g) {
			unpatched = true
			p.Warn("%s does not get an image from the catalog: %s", g.ref, why)
		}
	}
	if p.Request.Patch && p.etcd != nil {
		if move, planned := p.moves[p.etcd.ref().String()]; !planned || move.unpatched != "" {
			p.Warn("%s keeps its image: %s", p.etcd.ref(), cmp.Or(move.unpatched, "a patch rolls managed etcd only through EKS Anywhere, or if the request names an image for it"))
		}
	}
	return unpatched
}

var dateInName = regexp.MustCompile(`20\d\d-?[01]\d(-?[0-3]\d)?`)

// unlikeTheFirst returns the groups of a patch if any would lose an image that may be for other hardware, and nil otherwise.
//
// The first group is the first to roll, so a patch that was stopped has left it ahead. Another group's image is of the same line if
// the names differ only in a version or a date, or if an earlier plan replaced it with the one that the first group has now.
func (p *Planner) unlikeTheFirst(groups []groupChoice) []groupChoice {
	line := func(g groupChoice) string { return dateInName.ReplaceAllString(family(g.replaced()), "") }
	first := groups[0]
	differs := func(g groupChoice) bool {
		replacedBefore := func(c fleet.Change) bool { return c.Old == g.pin.Value && c.New == first.pin.Value }
		return len(g.changes) > 0 && line(g) != line(first) && !slices.ContainsFunc(p.Request.Earlier, replacedBefore)
	}
	if slices.ContainsFunc(groups, differs) {
		return groups
	}
	return nil
}

// spellImage returns a pinned image as a request would name it, with its checksum. It returns "" for one that no plan may show.
func spellImage(pin machineimage.Pin) string {
	image := pin.Image
	if image != "" && pin.Checksum != "" {
		image += " " + pin.Checksum
	}
	if display.HasCredential(image) {
		return ""
	}
	return image
}
