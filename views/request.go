package views

import (
	"cmp"
	"slices"
	"time"

	"slipway/internal/fleet"
)

// These prefixes, followed by a group's name, form the names of that group's fields in the request form.
const (
	WorkerImageField    = "workerImage."
	WorkerTemplateField = "workerTemplate."
	OrderField          = "order."
)

// versionAdvice says what to type as the version.
func (c Cluster) versionAdvice() string {
	switch next, workers := c.SuggestedVersions(c.Upgrade, c.Versions), c.LaggingWorkerVersion(); {
	case c.Upgrade.Form.VersionHint != "":
		return c.Upgrade.Form.VersionHint
	case c.WhyNotRepairable() != "":
		return "It runs " + c.Version + ", with workers too far behind for a request to bring level."
	case c.Repair.HasStuckGroup():
		return "It is on its way to " + c.Repair.Version + ". Keep that to repair the roll, or give a later patch."
	case workers != "":
		return "It runs " + c.Version + ", with workers still at " + workers + ". Give " + next[0] + " to bring them level."
	case c.Upgrade.PatchPicker != "" && next != nil:
		return "It runs " + c.Version + ". Give a minor, such as " + next[0] + ": " + c.Upgrade.PatchPicker + " picks the patch."
	}
	return "It runs " + c.Version + ". Give a later patch, or a patch of the next minor."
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

// rollbackDeadline returns until when the cloud service can take back the cluster's latest minor, or zero.
func (c Cluster) rollbackDeadline() time.Time {
	for _, u := range c.Upgrades.Items {
		if deadline := u.RollbackDeadline(c.Cluster); !deadline.IsZero() {
			return deadline
		}
	}
	return time.Time{}
}

// waitsInRollout reports whether an approved rollout has yet to start on the cluster. A limited role may not see which.
func (c Cluster) waitsInRollout() bool { return c.Member.State() == fleet.MemberWaiting }

// templateHint says what may be named as a group's template.
func (c Cluster) templateHint(g fleet.Group) string {
	return cmp.Or(c.Upgrade.Form.TemplateHint, "Your own "+g.TemplateKind+". It has "+g.Template+" now.")
}

// templateGroups returns the groups that take a template, except those that already have fields for a repair.
func (c Cluster) templateGroups(r Repair) []fleet.Group {
	return slices.DeleteFunc(slices.Clone(c.Source.Groups), func(g fleet.Group) bool { return !c.Upgrade.TakesTemplate(g) || r.Has(g) })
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
