package capi

import (
	"fmt"
	"slices"

	"slipway/internal/fleet"
)

// paused names the pause that keeps the controllers from acting on any of the groups, or returns "".
func (o objects) paused(groups ...group) string {
	if why := o.ownerStatus().Paused; why != "" {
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
	handOff := o.ownPause() && o.owner == nil || o.etcdRolling() != "" || o.etcd != nil && o.ownerStatus().Behind != ""
	return slices.DeleteFunc(slices.Clone(groups), func(g group) bool { return g.isControlPlane() && handOff })
}

// pauseOf returns the object whose pause holds the group, and what marks it.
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
