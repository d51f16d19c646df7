package capi

import (
	"cmp"
	"fmt"
	"strings"

	"slipway/internal/display"
	"slipway/internal/fleet"
	"slipway/internal/kube"
)

// hosted is the state of a control plane that has no Machines.
type hosted struct {
	groupStatus          // its counts are of pods, and zero where the provider shows none
	wantPods      int    // spec.replicas
	serverVersion string // the API server's own /version; empty if it was not read
}

func (o objects) isHosted() bool { return o.controlPlane != nil && o.provider().hosted }

// hostedGroup fills in a group that has no machines. Only the checks in this file can hold its gate.
func (o objects) hostedGroup(g group) group {
	status := o.controlPlane.Status
	status.Version = fullVersion(status.Version)
	g.hosted = &hosted{status, o.controlPlane.Spec.Replicas, o.serverVersion}
	g.spec.Version = cmp.Or(fullVersion(g.writtenVersion), status.Version) // EKS needs no version in the spec
	// Kamaji records the observed generation in its conditions. Older AWS providers record none, and are gated on their versions alone.
	ready := status.Conditions.Get(o.provider().readyCondition)
	g.status.ObservedGeneration = cmp.Or(status.ObservedGeneration, ready.ObservedGeneration, g.meta.Generation)
	return g
}

// fullVersion returns "v1.34.0" for "1.34". It leaves text that is no version as it is.
func fullVersion(text string) string {
	if v, _, err := fleet.ParseTarget(text); err == nil {
		return v.String()
	}
	return text
}

// spell writes a version for the group's spec. A hosted control plane keeps its form, which may lack the "v" or the patch.
func (g group) spell(v fleet.Version) string {
	if g.hosted == nil {
		return v.String()
	}
	text := spelledAs(g.writtenVersion, v)
	if _, noPatch, _ := fleet.ParseTarget(g.writtenVersion); noPatch && g.minorOnly {
		return strings.TrimSuffix(text, ".0")
	}
	return text
}

// hostedRolling says how the provider's status shows an update that is under way, or returns "".
func (g group) hostedRolling() string {
	switch h := g.hosted; {
	case h.Conditions.Get(g.provider.updatingCondition).Status == kube.True:
		return fmt.Sprintf("%s reports %s=True", g.ref, g.provider.updatingCondition)
	case g.hostedBehind():
		return fmt.Sprintf("%s still reports version %s%s", g.ref, display.Sanitize(h.Version), h.failure())
	case max(h.Updated, h.UpToDate) < h.Replicas:
		return fmt.Sprintf("%s counts %d of %s up to date", g.ref, max(h.Updated, h.UpToDate), display.Count(h.Replicas, "replica"))
	}
	return ""
}

// hostedBehind reports whether the provider has yet to reach the spec's version. EKS can also be ahead, after an automatic upgrade.
func (g group) hostedBehind() bool {
	return g.hosted != nil && !g.runs(g.hosted.Version) && fleet.Oldest(g.spec.Version, g.hosted.Version) != g.spec.Version
}

// hostedUnready says why the provider does not report the control plane as healthy, or returns "".
func (g group) hostedUnready() string {
	switch h := g.hosted; {
	case h == nil:
	case h.FailureMessage != "":
		return fmt.Sprintf("%s reports a failure: %s", g.ref, display.Sanitize(h.FailureMessage))
	case h.Conditions.Get(g.provider.readyCondition).Status != kube.True:
		return fmt.Sprintf("%s does not report %s=True%s", g.ref, g.provider.readyCondition, h.failure())
	case h.Ready < h.wantPods:
		return fmt.Sprintf("%s counts %d of %d replicas ready", g.ref, h.Ready, h.wantPods)
	}
	return ""
}

// hostedUnconfirmed returns "" only if both the provider and the API server itself report the spec's version.
// The status alone can be stale, and the answer alone can come from one new API server among old ones.
func (g group) hostedUnconfirmed() string {
	switch h := g.hosted; {
	case !g.runs(h.Version):
		return fmt.Sprintf("%s reports version %s instead of %s", g.ref, orUnset(h.Version), g.spec.Version)
	case !g.runs(h.serverVersion):
		return fmt.Sprintf("the API server reports version %s instead of %s", orUnset(h.serverVersion), g.spec.Version)
	}
	return ""
}

// failure quotes the first False condition that has a message, or returns "".
func (h *hosted) failure() string {
	if h == nil {
		return ""
	}
	return because(cmp.Or(filter(h.Conditions, func(c kube.Condition) bool { return c.Status == kube.False && c.Message != "" })...))
}
