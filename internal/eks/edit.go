package eks

import (
	"slices"
	"strings"

	"slipway/internal/fleet"
)

// controlPlaneSubject names the cluster itself in a mark.
const controlPlaneSubject = "control-plane"

// valueNames are the words for each field in a mark.
var valueNames = map[string]string{
	versionField: "version", addonField: "version", releaseField: "release", templateField: "launch-template", fleet.ForceField: "force",
}

// editOf returns the change that a step asks of a tool's code, or zero if no marked line could take it.
func (p *planner) editOf(step fleet.Step) fleet.Edit {
	subject := p.subjectOf(step.Object)
	unknown := func(c fleet.Change) bool { return c.New == laterTemplate }
	if step.Tool == fleet.Eksctl || subject == "" || slices.ContainsFunc(step.Changes, unknown) {
		return fleet.Edit{}
	}
	edit := fleet.Edit{Object: step.Object, MarkedOnly: true}
	edit.Object.UID = ""
	for _, c := range step.Changes {
		value := fleet.Value{Change: fleet.Change{Field: c.Field, Old: spell(step.Tool, c.Field, c.Old), New: spell(step.Tool, c.Field, c.New)}}
		if value.JSON = c.Field == fleet.ForceField; c.Old != "" {
			value.Marks = []string{subject + " " + valueNames[c.Field]}
		}
		edit.Values = append(edit.Values, value)
	}
	return edit
}

// spell writes a field's value as the tool's code has it.
func spell(tool fleet.Tool, field, value string) string {
	if tool == fleet.ClusterAPI && field == versionField {
		return value + ".0"
	}
	return info.CodeValue(fleet.Change{Field: field, New: value})
}

// subjectOf returns the name by which a mark refers to a resource, or "" if that name would fit another too.
func (p *planner) subjectOf(r fleet.Ref) string {
	if r.Kind == clusterKind {
		return controlPlaneSubject
	}
	names := []string{controlPlaneSubject}
	for _, g := range p.groups {
		names = append(names, g.Name)
	}
	for _, x := range p.addons {
		names = append(names, x.name)
	}
	if len(slices.DeleteFunc(names, func(name string) bool { return !strings.EqualFold(name, r.Name) })) > 1 {
		return ""
	}
	return r.Name
}
