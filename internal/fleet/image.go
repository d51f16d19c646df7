package fleet

import (
	"cmp"
	"maps"
	"slices"
	"strings"
)

// NodeInfo is what a Node reports of the software that it has booted.
type NodeInfo struct {
	OS      string `json:"os,omitempty"`
	Kernel  string `json:"kernel,omitempty"`
	Runtime string `json:"runtime,omitempty"`
	Arch    string `json:"arch,omitempty"` // as in amd64
}

// DistinctSystems returns what some machines run, each once and sorted. A machine that has not joined reports nothing, and is left out.
func DistinctSystems(reported []NodeInfo) []NodeInfo {
	distinct := map[NodeInfo]bool{}
	for _, system := range reported {
		distinct[system] = true
	}
	delete(distinct, NodeInfo{})
	return slices.SortedFunc(maps.Keys(distinct), func(a, b NodeInfo) int {
		return cmp.Or(cmp.Compare(a.OS, b.OS), cmp.Compare(a.Kernel, b.Kernel), cmp.Compare(a.Runtime, b.Runtime), cmp.Compare(a.Arch, b.Arch))
	})
}

// GroupImage says what a group's machines boot. A driver sets the fields that its kind has.
type GroupImage struct {
	Version string `json:"version,omitempty"`
	// Image is a pinned image, spelled as in a request, or the release of an image that a cloud service publishes.
	Image           string `json:"image,omitempty"`
	Template        string `json:"template,omitempty"`
	TemplateVersion string `json:"templateVersion,omitempty"`
	// Arch is set in a target that the catalog has for a whole architecture, and not for the group by name.
	Arch string `json:"arch,omitempty"`
}

// String gives the most exact name that is known.
func (i GroupImage) String() string {
	if i.TemplateVersion == "" {
		return cmp.Or(i.Image, i.Version, i.Template)
	}
	version := cmp.Or(i.Template, "template") + " version " + i.TemplateVersion
	if i.Image == "" {
		return version
	}
	return i.Image + ", " + version
}

// ImageChange is how a plan changes one group within its minor. From is the way back.
type ImageChange struct {
	Group string     `json:"group"` // as Ref.String names it
	From  GroupImage `json:"from"`
	To    GroupImage `json:"to"`
}

// CompareReleases orders two releases of one image, such as 1.34.1-20261103, by their numbers.
func CompareReleases(a, b string) int {
	return slices.CompareFunc(digits.FindAllString(a, -1), digits.FindAllString(b, -1), func(x, y string) int {
		x, y = strings.TrimLeft(x, "0"), strings.TrimLeft(y, "0")
		return cmp.Or(cmp.Compare(len(x), len(y)), strings.Compare(x, y))
	})
}
