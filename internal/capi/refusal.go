package capi

import (
	"fmt"

	"slipway/internal/display"
)

// refusal says why Slipway cannot upgrade this cluster at all, or returns "".
func (o objects) refusal() string {
	switch c := o.cluster; {
	case o.guardRefusal != "":
		return o.guardRefusal
	case c.Meta.Deleted != nil:
		return fmt.Sprintf("Cluster %s is being deleted", c.Meta.Name)
	case c.Spec.ControlPlane.Kind == "":
		return fmt.Sprintf("Cluster %s names no control plane", c.Meta.Name)
	case c.Spec.ControlPlane.Kind != controlPlaneKind:
		return fmt.Sprintf("its control plane is a %s, and Slipway can tell only when a %s is done", display.Sanitize(c.Spec.ControlPlane.Kind), controlPlaneKind)
	case o.controlPlane == nil:
		return fmt.Sprintf("%s %s does not exist", controlPlaneKind, display.Sanitize(c.Spec.ControlPlane.Name))
	}
	return o.etcdMissing()
}
