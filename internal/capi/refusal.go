package capi

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"slipway/internal/display"
)

// refusal says why Slipway cannot upgrade this cluster at all, or returns "".
func (o objects) refusal() string {
	kind, name := o.controlPlaneKind(), display.Sanitize(o.cluster.Spec.ControlPlane.Name)
	switch c := o.cluster; {
	case o.guardRefusal != "":
		return o.guardRefusal
	case c.Meta.Deleted != nil:
		return fmt.Sprintf("Cluster %s is being deleted", c.Meta.Name)
	case kind == "":
		return fmt.Sprintf("Cluster %s names no control plane", c.Meta.Name)
	case o.unsupported():
		known := strings.Join(slices.Sorted(maps.Keys(providers)), ", ")
		return fmt.Sprintf("its control plane is a %s, and Slipway upgrades only these of %s: %s", display.Sanitize(kind), controlPlaneGroup, known)
	case o.controlPlaneDenied != "":
		return fmt.Sprintf("%s %s cannot be read: %s", kind, name, o.controlPlaneDenied)
	case o.controlPlane == nil:
		return fmt.Sprintf("%s %s does not exist", kind, name)
	case o.isHosted() && o.controlPlane.Status.Version == "":
		return fmt.Sprintf("%s %s has no status.version: it is still being created, or its provider is too old to show when an update is over", kind, name)
	case c.Spec.ManagedEtcd.Name != "" && kind != kubeadmKind:
		return fmt.Sprintf("its etcd is managed by %s, which Slipway supports only with a %s", display.Sanitize(c.Spec.ManagedEtcd.Name), kubeadmKind)
	}
	return o.etcdMissing()
}

// unsupported reports whether the cluster has no control plane of a kind that Slipway upgrades.
func (o objects) unsupported() bool {
	return !isControlPlane(o.controlPlaneKind()) || o.cluster.Spec.ControlPlane.group() != controlPlaneGroup
}
