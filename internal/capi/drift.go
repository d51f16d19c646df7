package capi

import (
	"cmp"
	"fmt"
	"slices"

	"slipway/internal/display"
	"slipway/internal/fleet"
	"slipway/internal/kube"
)

// writeState compares an object's current values with a step's old and new ones.
type writeState struct {
	pending bool   // the write has yet to be made
	missing string // a field that a tool has not changed yet, although it has changed another
	drift   string // how someone else has changed it, with both values; empty if nobody has
}

func writeStateOf(object kube.Document, step fleet.Step) writeState {
	drifted := func(format string, args ...any) writeState { return writeState{drift: fmt.Sprintf(format, args...)} }
	if object.Get("metadata.uid") != step.Object.UID {
		return drifted("%s was deleted and created again after the plan was made", step.Object)
	}
	var old, changed string
	for _, c := range step.Changes {
		switch value := object.Get(c.Field); {
		case c.Field == annotationField(upgradingAnnotation): // its controller removes it again
		case value == c.Old && c.Old == "" && step.Tool != "" && step.Awaits.Name != "":
			// It is too late for a hold that the commit left out. Its workers are flagged if they move.
		case value == c.Old:
			old = cmp.Or(old, c.Field)
		case value != c.New:
			return drifted("Someone set %s of %s to %s, where the plan changes %s to %s", c.Field, step.Object, orUnset(value), orUnset(c.Old), orUnset(c.New))
		case c.New != "": // a hold that someone else removed does not count as half of a write
			changed = cmp.Or(changed, c.Field)
		}
	}
	// Under a tool, a change may be committed in two parts. Otherwise a partial change is drift.
	if old != "" && changed != "" && step.Tool == "" {
		return drifted("Someone changed %s of %s without %s, and the plan changes them together", changed, step.Object, old)
	}
	for _, f := range required(step) {
		if value := object.Get(f.Path); value != f.Value && (old != "" || len(step.Changes) == 0) {
			return drifted("Someone set %s of %s to %s, where the plan expects %s", f.Path, step.Object, orUnset(value), orUnset(f.Value))
		}
	}
	if changed == "" {
		return writeState{pending: old != ""}
	}
	return writeState{pending: old != "", missing: old}
}

// required returns the fields that the step expects. They include a group's version if the step does not change it, since an image suits only one version.
func required(step fleet.Step) []fleet.Field {
	version := versionField(step.Object.Kind)
	isGroup := isControlPlane(step.Object.Kind) || step.Object.Kind == deploymentKind || step.Object.Kind == poolKind
	if !isGroup || len(step.Requires) > 0 || step.Phase == fleet.PhaseEtcd || slices.ContainsFunc(step.Changes, func(c fleet.Change) bool { return c.Field == version }) {
		return step.Requires
	}
	return []fleet.Field{{Path: version, Value: step.Version}}
}

func orUnset(value string) string { return cmp.Or(display.Sanitize(value), "(unset)") }
