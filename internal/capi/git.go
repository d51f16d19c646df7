package capi

import (
	"cmp"

	"slipway/internal/kube"
)

// git names the tool that owns the cluster through GitOps, or returns "". If it owns any of the objects
// that an upgrade would write, Slipway writes to none: a sync could revert the version in the middle of a roll.
func (o objects) git() string {
	if _, ok := o.owner.(topology); o.owner != nil && !ok {
		return o.standing().Git
	}
	tool := GitOwner(o.cluster.Meta)
	o.machines = nil // they play no part, and sorting them into groups is most of discovery's work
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
