package capi

import (
	"maps"
	"regexp"
	"slices"
	"strings"

	"slipway/internal/display"
	"slipway/internal/fault"
	"slipway/internal/fleet"
	"slipway/internal/machineimage"
)

// groupChoice is a group with the image that it has, and the one that it gets.
type groupChoice struct {
	Machines
	choice
}

var (
	kubernetesInName = regexp.MustCompile(`\bv?1[._-][2-5]\d(\.\d+|-\d\d?\b)?`)
	armInName        = regexp.MustCompile(`(?i)arm64|aarch64|graviton|\barm\b`)
	hardwareInName   = regexp.MustCompile(`(?i)gpu|nvidia|cuda|windows|\bwin\b|` + armInName.String())
)

// defaulted reports whether the group gets the request's default image or the catalog's image for its provider or architecture.
func (g groupChoice) defaulted() bool { return g.image != "" && g.Image == "" && !g.targeted }

// replaced returns the part of the pin that the new image replaces, without any lookup tags that stay.
func (g groupChoice) replaced() machineimage.Pin {
	if g.pin.Image != "" && g.next.Lookup == g.pin.Lookup {
		g.pin.Lookup = ""
	}
	return g.pin
}

func describePin(pin machineimage.Pin) string {
	if pin.Image != "" {
		return display.Sanitize(pin.Image + " " + pin.Lookup)
	}
	platform := pin.Platform
	if platform == machineimage.GPU { // providers look up the same image with and without a GPU
		platform = ""
	}
	return display.OneLine("the provider's " + pin.Lookup + " " + platform + " image")
}

// family strips the Kubernetes version from an image's name, so that builds of one image for different versions compare equal.
func family(pin machineimage.Pin) string {
	return kubernetesInName.ReplaceAllString(describePin(pin), "")
}

// specialHardware reports whether the group's template, image or name shows that it is for other hardware, or for Windows.
func (g groupChoice) specialHardware(cluster string) bool {
	image := g.pin.Image + " " + g.pin.Lookup
	if g.failing && !g.Moves { // the wrong architecture may be why the image fails
		image = armInName.ReplaceAllString(image, "")
	}
	platform, words := g.pin.Platform, strings.TrimPrefix(g.Name, cluster)+" "+image
	if g.forArch { // the new image is for this architecture
		platform, words = armInName.ReplaceAllString(platform, ""), armInName.ReplaceAllString(words, "")
	}
	return platform != "" || hardwareInName.MatchString(words)
}

// sameHardware reports whether the new image's name shows the same family or hardware as the old one's.
func (g groupChoice) sameHardware() bool {
	hardware := hardwareInName.FindAllString(describePin(g.replaced()), -1)
	return family(g.next) == family(g.pin) || len(hardware) > 0 && slices.Equal(hardware, hardwareInName.FindAllString(g.image, -1))
}

// checkImages refuses a plan that leaves a pinned image behind, or that gives one image to groups whose images differ now.
func (p *Planner) checkImages() error {
	if len(p.unnamed) > 0 {
		return fault.Errorf(fault.Invalid, "name the machine image for %s, or new machines would boot the old kubelet: %s", p.target(), display.ListNames(p.unnamed))
	}
	byImage := map[string][]groupChoice{}
	for _, g := range p.choices {
		if g.defaulted() {
			byImage[g.image] = append(byImage[g.image], g)
		}
	}
	for _, image := range slices.Sorted(maps.Keys(byImage)) {
		clash, what := p.differing(byImage[image]), "different images"
		if len(clash) == 0 {
			clash, what = p.unlikeTheRest(byImage[image]), "an image unlike the other groups'"
		}
		if len(clash) == 0 {
			continue
		}
		source, remedy := "the default image", "give the groups that differ an image of their own"
		if p.Request.Images.Default == "" {
			source, remedy = "the catalog's image", "name those groups in the catalog, or request this cluster's upgrade by itself, and "+remedy
		}
		return fault.Errorf(fault.Invalid, "%s %s would replace %s (%s), which may be for GPUs, arm64 or Windows: %s",
			source, display.Sanitize(image), what, listImages(clash), remedy)
	}
	return nil
}

func listImages(groups []groupChoice) string {
	names := map[string][]string{}
	for _, g := range groups {
		names[describePin(g.pin)] = append(names[describePin(g.pin)], g.Name)
	}
	var listed []string
	for _, image := range slices.Sorted(maps.Keys(names)) {
		listed = append(listed, image+" of "+display.ListNames(names[image]))
	}
	return strings.Join(listed, "; ")
}

// differing returns the groups that would come to share an image if they have different ones now, and nil otherwise.
func (p *Planner) differing(groups []groupChoice) []groupChoice {
	if p.Request.Patch && p.Request.Images.Default == "" {
		return p.unlikeTheFirst(groups)
	}
	// A half-finished upgrade leaves its image on some groups. That difference is not one of hardware.
	halfWay := slices.ContainsFunc(groups, func(g groupChoice) bool { return g.Moves || g.failing })
	reached := func(g groupChoice) bool {
		return g.version == "" || fleet.SameMinor(g.version, p.Request.Version.String())
	}
	minorBehind := slices.ContainsFunc(groups, func(g groupChoice) bool { return !reached(g) })
	// The repair may target a later patch than that upgrade did.
	ahead := func(g groupChoice) bool { return !g.Moves || minorBehind && g.version != "" && reached(g) }
	interim := map[string]bool{}
	for _, g := range groups {
		if ahead(g) && (g.failing || g.controlPlane && halfWay) {
			interim[describePin(g.pin)] = true
		}
	}
	counted := slices.DeleteFunc(slices.Clone(groups), func(g groupChoice) bool { return len(g.changes) == 0 || ahead(g) && interim[describePin(g.pin)] })
	if slices.ContainsFunc(counted, func(g groupChoice) bool { return family(g.replaced()) != family(counted[0].replaced()) }) {
		return counted
	}
	return nil
}

// unlikeTheRest returns the groups with special hardware that would lose an image which no ordinary group shares.
// Such a group may be the only one to get the default, if the others are done, look up their image, or are given their own.
func (p *Planner) unlikeTheRest(groups []groupChoice) []groupChoice {
	ordinary := map[string]bool{}
	for _, g := range p.choices {
		if !g.specialHardware(p.cluster.Meta.Name) {
			ordinary[family(g.replaced())] = true
		}
	}
	return slices.DeleteFunc(slices.Clone(groups), func(g groupChoice) bool {
		return len(g.changes) == 0 || len(ordinary) == 0 || ordinary[family(g.replaced())] || g.sameHardware()
	})
}
