package capi

import (
	"fmt"

	"slipway/internal/fleet"
	"slipway/internal/kube"
)

// refusal says why Slipway must not write to this cluster's objects at all, or returns "".
// Owners are tested from the top down, since each would revert the ones below it.
func (o objects) refusal() string {
	c := o.cluster
	if why := gitOpsOwner("Cluster "+c.Meta.Name, c.Meta); why != "" {
		return why
	}
	for _, g := range o.groups() {
		if why := gitOpsOwner(g.ref.String(), g.meta); why != "" {
			return why
		}
	}
	switch {
	case o.eksAnywhere && c.Meta.Namespace == "eksa-system":
		return "EKS Anywhere owns this cluster and would revert a direct change; upgrade it through its EKS Anywhere Cluster"
	case c.Spec.Topology != nil:
		return "a ClusterClass owns this cluster and would revert a direct change; upgrade it through spec.topology.version"
	case c.Spec.ManagedEtcd.Name != "":
		return fmt.Sprintf("its etcd is managed by %s %s and must be upgraded first, which Slipway cannot do",
			fleet.Quote(c.Spec.ManagedEtcd.Kind), fleet.Quote(c.Spec.ManagedEtcd.Name))
	case c.Meta.Deleted != nil:
		return fmt.Sprintf("Cluster %s is being deleted", c.Meta.Name)
	case c.Spec.ControlPlane.Kind == "":
		return fmt.Sprintf("Cluster %s names no control plane", c.Meta.Name)
	case c.Spec.ControlPlane.Kind != controlPlaneKind:
		return fmt.Sprintf("its control plane is a %s, and Slipway can tell only when a %s is done", fleet.Quote(c.Spec.ControlPlane.Kind), controlPlaneKind)
	case o.controlPlane == nil:
		return fmt.Sprintf("%s %s does not exist", controlPlaneKind, fleet.Quote(c.Spec.ControlPlane.Name))
	}
	return ""
}

func gitOpsOwner(object string, meta kube.Meta) string {
	const fluxOptOut = "kustomize.toolkit.fluxcd.io/reconcile"
	optedOut := meta.Annotations[fluxOptOut] == "disabled" || meta.Labels[fluxOptOut] == "disabled"

	var tool string
	switch {
	case meta.Labels["kustomize.toolkit.fluxcd.io/name"] != "" && !optedOut, meta.Labels["helm.toolkit.fluxcd.io/name"] != "":
		tool = "Flux"
	case meta.Annotations["argocd.argoproj.io/tracking-id"] != "", meta.Labels["argocd.argoproj.io/instance"] != "":
		tool = "Argo CD"
	default:
		return ""
	}
	return fmt.Sprintf("%s owns %s through GitOps, and a sync could revert the version in the middle of a roll; change it in Git", tool, object)
}

// paused names the pause that keeps the controllers from acting on any of the groups, or returns "".
func (o objects) paused(groups ...group) string {
	if _, annotated := o.cluster.Meta.Annotations[pausedAnnotation]; annotated || o.cluster.Spec.Paused {
		return fmt.Sprintf("Cluster %s is paused", o.cluster.Meta.Name)
	}
	for _, g := range groups {
		if _, annotated := g.meta.Annotations[pausedAnnotation]; annotated || g.paused {
			return fmt.Sprintf("%s is paused", g.ref)
		}
	}
	return ""
}
