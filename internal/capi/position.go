package capi

import (
	"cmp"
	"fmt"
	"slices"

	"slipway/internal/display"
	"slipway/internal/fleet"
	"slipway/internal/kube"
)

// position is where an object stands between a step's old values and its new ones.
type position struct {
	pending bool   // the write has yet to be made
	lacks   string // a field that a tool has yet to change, where it has changed another
	drift   string // how someone else has changed it, with both values; empty if nobody has
}

func locateStep(object kube.Document, step fleet.Step) position {
	drifted := func(format string, args ...any) position { return position{drift: fmt.Sprintf(format, args...)} }
	if object.Get("metadata.uid") != step.Object.UID {
		return drifted("%s was deleted and created again after the plan was made", step.Object)
	}
	var old, changed string
	for _, c := range step.Changes {
		switch value := object.Get(c.Field); {
		case c.Field == annotationField(upgradingAnnotation): // its controller removes it again
		case value == c.Old && c.Old == "" && step.Tool != "" && step.Awaits.Name != "":
			// A hold that was left out of the commit comes too late. Its workers are flagged if they move.
		case value == c.Old:
			old = cmp.Or(old, c.Field)
		case value != c.New:
			return drifted("Someone set %s of %s to %s, where the plan changes %s to %s", c.Field, step.Object, shown(value), shown(c.Old), shown(c.New))
		case c.New != "": // a hold that someone else has removed is no part of a write
			changed = cmp.Or(changed, c.Field)
		}
	}
	// A person may well commit a change in two parts.
	if old != "" && changed != "" && step.Tool == "" {
		return drifted("Someone changed %s of %s without %s, and the plan changes them together", changed, step.Object, old)
	}
	for _, f := range required(step) {
		if value := object.Get(f.Path); value != f.Value && (old != "" || len(step.Changes) == 0) {
			return drifted("Someone set %s of %s to %s, where the plan expects %s", f.Path, step.Object, shown(value), shown(f.Value))
		}
	}
	if changed == "" {
		return position{pending: old != ""}
	}
	return position{pending: old != "", lacks: old}
}

// required adds a group's version to a step that does not change it, since an image suits only one.
func required(step fleet.Step) []fleet.Field {
	version := versionField(step.Object.Kind)
	isGroup := isControlPlane(step.Object.Kind) || step.Object.Kind == deploymentKind || step.Object.Kind == poolKind
	if !isGroup || len(step.Requires) > 0 || step.Phase == fleet.PhaseEtcd || slices.ContainsFunc(step.Changes, func(c fleet.Change) bool { return c.Field == version }) {
		return step.Requires
	}
	return []fleet.Field{{Path: version, Value: step.Version}}
}

func shown(value string) string { return cmp.Or(display.Sanitize(value), "(unset)") }
