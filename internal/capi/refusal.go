package capi

import (
	"fmt"
	"time"

	"slipway/internal/fleet"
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
