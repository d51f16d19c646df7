package capi

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"slipway/internal/fleet"
	"slipway/internal/kube"
)

// refusal says why Slipway cannot upgrade this cluster at all, or returns "".
func (o objects) refusal() string {
	switch c := o.cluster; {
	case o.overseen:
		return "EKS Anywhere owns this cluster and would revert a direct change; request the upgrade again, and it goes through its EKS Anywhere Cluster"
	case c.Meta.Deleted != nil:
		return fmt.Sprintf("Cluster %s is being deleted", c.Meta.Name)
	case c.Spec.ControlPlane.Kind == "":
		return fmt.Sprintf("Cluster %s names no control plane", c.Meta.Name)
	case c.Spec.ControlPlane.Kind != controlPlaneKind:
		return fmt.Sprintf("its control plane is a %s, and Slipway can tell only when a %s is done", fleet.Quote(c.Spec.ControlPlane.Kind), controlPlaneKind)
	case o.controlPlane == nil:
		return fmt.Sprintf("%s %s does not exist", controlPlaneKind, fleet.Quote(c.Spec.ControlPlane.Name))
	}
	return o.etcdMissing()
}

// git names the tool that owns the cluster through GitOps, or returns "". If it owns any of the objects
// that an upgrade would write, Slipway writes to none: a sync could revert the version in the middle of a roll.
func (o objects) git() string {
	if _, ok := o.owner.(topology); o.owner != nil && !ok {
		return o.standing().Git
	}
	tool := GitOwner(o.cluster.Meta)
	for _, g := range o.groups() {
		if o.owner == nil || !g.isControlPlane() && g.topologyName() == "" {
			tool = cmp.Or(tool, GitOwner(g.meta))
		}
	}
	if o.etcd != nil {
		tool = cmp.Or(tool, GitOwner(o.etcd.Meta))
	}
	return tool
}

// GitOwner names the tool that applies an object from Git, or returns "".
func GitOwner(meta kube.Meta) string {
	const fluxOptOut = "kustomize.toolkit.fluxcd.io/reconcile"
	optedOut := meta.Annotations[fluxOptOut] == "disabled" || meta.Labels[fluxOptOut] == "disabled"
	switch {
	case meta.Labels["kustomize.toolkit.fluxcd.io/name"] != "" && !optedOut, meta.Labels["helm.toolkit.fluxcd.io/name"] != "":
		return "Flux"
	case meta.Annotations["argocd.argoproj.io/tracking-id"] != "", meta.Labels["argocd.argoproj.io/instance"] != "":
		return "Argo CD"
	}
	return ""
}

// paused names the pause that keeps the controllers from acting on any of the groups, or returns "".
func (o objects) paused(groups ...group) string {
	if why := o.standing().Paused; why != "" {
		return why
	}
	if _, annotated := o.cluster.Meta.Annotations[pausedAnnotation]; annotated || o.cluster.Spec.Paused {
		return fmt.Sprintf("Cluster %s is paused", o.cluster.Meta.Name)
	}
	if o.etcd != nil {
		if _, annotated := o.etcd.Meta.Annotations[pausedAnnotation]; annotated {
			return fmt.Sprintf("%s is paused", o.etcd.ref())
		}
	}
	for _, g := range groups {
		if _, annotated := g.meta.Annotations[pausedAnnotation]; annotated || g.paused {
			return fmt.Sprintf("%s is paused", g.ref)
		}
	}
	return ""
}

// besidesHandOff leaves out a control plane whose pause is for etcd's sake, so that nobody is told to lift it.
func (o objects) besidesHandOff(groups []group) []group {
	handOff := o.ownPause() && o.owner == nil || o.etcdRolling() != "" || o.etcd != nil && o.standing().Behind != ""
	return slices.DeleteFunc(slices.Clone(groups), func(g group) bool { return g.isControlPlane() && handOff })
}

// rollOf is the group's roll, as far as it is a reason to wait. Under Slipway's own pause none can end, until the next write lifts that.
func (o objects) rollOf(g group, now time.Time) string {
	if g.isControlPlane() && o.ownPause() {
		return ""
	}
	return g.rolling(now)
}

// underWay says what is already rolling, whoever began it, or returns "".
func (o objects) underWay(groups []group, now time.Time) string {
	if why := o.etcdRolling(); why != "" {
		return "etcd is already rolling: " + why
	}
	for _, g := range groups {
		if why := o.rollOf(g, now); why != "" {
			return fmt.Sprintf("%s is already rolling: %s", g.ref, why)
		}
	}
	if why := o.standing().Behind; why != "" {
		return "a change is under way: " + why
	}
	return ""
}
