package capi

import (
	"fmt"
	"slices"

	"slipway/internal/fleet"
)

func (c cluster) paused() bool { return c.Spec.Paused || hasKey(c.Meta.Annotations, pausedAnnotation) }

// paused names the pause that keeps the controllers from acting on any of the groups, or returns "".
func (o objects) paused(groups ...group) string {
	switch why := o.ownerStatus().Paused; {
	case why != "":
		return why
	case o.cluster.paused():
		return fmt.Sprintf("Cluster %s is paused", o.cluster.Meta.Name)
	case o.etcd != nil && hasKey(o.etcd.Meta.Annotations, pausedAnnotation):
		return fmt.Sprintf("%s is paused", o.etcd.ref())
	}
	for _, g := range groups {
		if hasKey(g.meta.Annotations, pausedAnnotation) || g.paused {
			return fmt.Sprintf("%s is paused", g.ref)
		}
	}
	return ""
}

// exceptEtcdPause drops the control plane if it is paused for an etcd roll, so that the user is not told to unpause it.
func (o objects) exceptEtcdPause(groups []group) []group {
	forEtcd := o.ownPause() && o.owner == nil || o.etcdRolling() != "" || o.etcd != nil && o.ownerStatus().Behind != ""
	return slices.DeleteFunc(slices.Clone(groups), func(g group) bool { return g.isControlPlane() && forEtcd })
}

// pauseOf returns the object whose pause holds the group, and the field or annotation that pauses it.
func (o objects) pauseOf(g group, owner fleet.Ref) (r fleet.Ref, mark string) {
	const field, annotation = "spec.paused set", "the annotation " + pausedAnnotation
	cluster := refTo(o.cluster.APIVersion, "Cluster", o.cluster.Meta)
	switch _, annotated := o.cluster.Meta.Annotations[pausedAnnotation]; {
	case o.ownerStatus().Paused != "":
		return owner, "its controller's pause annotation"
	case o.cluster.Spec.Paused:
		return cluster, field
	case annotated:
		return cluster, annotation
	case o.paused() != "":
		return o.etcd.ref(), annotation
	case g.paused:
		return g.ref, field
	}
	return g.ref, annotation
}
