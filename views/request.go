package views

import (
	"cmp"
	"slices"
	"strings"

	"slipway/internal/fleet"
)

// Followed by a group's name, these are the form fields that hold what a request says of that group.
const (
	WorkerImageField    = "workerImage."
	WorkerTemplateField = "workerTemplate."
	OrderField          = "order."
)

// nextVersions suggests the versions that this cluster may go to, newest first.
// They are those that the fleet already runs, unless the cluster's owner picks the patch.
func (c Cluster) nextVersions() []string {
	from, err := fleet.ParseVersion(c.Version)
	switch {
	case c.Upgrade.Form.Versions != nil:
		return c.Upgrade.Form.Versions
	case err != nil:
		return nil
	case c.Upgrade.PatchPicker != "":
		if c.lagging() == "" {
			from.Minor++
		}
		return []string{strings.TrimPrefix(from.Series(), "v")}
	case c.lagging() != "":
		return []string{c.Version}
	}
	var next []string
	for _, count := range c.Versions {
		if to, _ := fleet.ParseVersion(count.Version); to.Compare(from) > 0 && to.Suffix == from.Suffix && fleet.CheckHop("", from, to) == nil {
			next = append(next, count.Version)
		}
	}
	return next
}

// versionAdvice says what to type as the version.
func (c Cluster) versionAdvice() string {
	switch next, workers := c.nextVersions(), c.lagging(); {
	case c.Upgrade.Form.VersionHint != "":
		return c.Upgrade.Form.VersionHint
	case c.WhyNotRepairable() != "":
		return "It runs " + c.Version + ", with workers too far behind for a request to bring level."
	case c.Repair.HasStuckGroup():
		return "It is on its way to " + c.Repair.Version + ". Keep that to mend the roll, or give a later patch."
	case workers != "":
		return "It runs " + c.Version + ", with workers still at " + workers + ". Give " + next[0] + " to bring them level."
	case c.Upgrade.PatchPicker != "" && next != nil:
		return "It runs " + c.Version + ". Give a minor, such as " + next[0] + ": " + c.Upgrade.PatchPicker + " picks the patch."
	}
	return "It runs " + c.Version + ". Give a later patch, or a patch of the next minor."
}

// lagging returns the version of the oldest workers, if they are a minor behind and so must catch up first.
func (c Cluster) lagging() string {
	oldest := c.Version
	for _, g := range c.Source.Groups {
		oldest = fleet.Oldest(oldest, g.Version)
	}
	workers, _ := fleet.ParseVersion(oldest)
	if controlPlane, err := fleet.ParseVersion(c.Version); err != nil || workers.Minor == controlPlane.Minor {
		return ""
	}
	return oldest
}

func (c Cluster) workers() (groups []string) {
	for _, g := range c.Source.Groups {
		if !g.ControlPlane {
			groups = append(groups, g.Name)
		}
	}
	for _, g := range c.Upgrade.Groups {
		groups = append(groups, g.Name)
	}
	return groups
}

func (c Cluster) active() (u fleet.Upgrade, ok bool) {
	if len(c.Upgrades.Items) == 0 {
		return u, false
	}
	return c.Upgrades.Items[0], c.Upgrades.Items[0].ID == c.UpgradeID
}

func (c Cluster) takesImages() bool { return slices.ContainsFunc(c.Source.Groups, c.takesImage) }

// takesImage is true under a ClusterClass whatever the provider, since a variable may hold the image.
func (c Cluster) takesImage(g fleet.Group) bool {
	return g.TakesImage || c.Upgrade.HasClass && !g.Hosted
}

// takesTemplate is false for a MachinePool, which has none, and under a ClusterClass, which would put its own back.
func (c Cluster) takesTemplate(g fleet.Group) bool {
	return !c.Upgrade.HasClass && strings.HasSuffix(g.TemplateKind, "Template")
}

// templateHint says what may be named as a group's template.
func (c Cluster) templateHint(g fleet.Group) string {
	return cmp.Or(c.Upgrade.Form.TemplateHint, "Your own "+g.TemplateKind+". It has "+g.Template+" now.")
}

// templateGroups returns the groups that take a template, but for those that a repair has asked about.
func (c Cluster) templateGroups(r Repair) []fleet.Group {
	return slices.DeleteFunc(slices.Clone(c.Source.Groups), func(g fleet.Group) bool { return !c.takesTemplate(g) || r.Has(g) })
}

// unknownKinds returns the kinds of template whose image Slipway cannot set.
func unknownKinds(groups []fleet.Group) (kinds []string) {
	for _, g := range groups {
		if !g.TakesImage && !slices.Contains(kinds, g.TemplateKind) {
			kinds = append(kinds, g.TemplateKind)
		}
	}
	return kinds
}

func imageField(g fleet.Group) string {
	if g.ControlPlane {
		return "controlPlaneImage"
	}
	return WorkerImageField + g.Name
}

func templateField(g fleet.Group) string {
	if g.ControlPlane {
		return "controlPlaneTemplate"
	}
	return WorkerTemplateField + g.Name
}

func groupName(g fleet.Group) string {
	if g.ControlPlane {
		return "the control plane"
	}
	return g.Name
}

// takesEtcdVersion is false under an owner: it picks the version itself or, as a ClusterClass, would undo the pause that a roll needs.
func (c Cluster) takesEtcdVersion() bool {
	return c.Source.Etcd.Mode == fleet.EtcdManaged && c.Source.Owner == ""
}
