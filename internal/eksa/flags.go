package eksa

import (
	"cmp"
	"slices"
	"strings"

	"slipway/internal/fleet"
	"slipway/internal/kube"
	"slipway/internal/preflight"
)

// config returns the flags that the user has given a group. EKS Anywhere suits its own to each version.
func (c cluster) config(path string, g group) preflight.Config {
	from, _, _ := fleet.ParseTarget(cmp.Or(g.Pin, c.Spec.Version)) // the webhook admits only minors
	return preflight.Config{
		Object: c.ref(),
		From:   from,
		Fields: []preflight.FlagField{
			{Path: path + ".apiServerExtraArgs", Component: fleet.APIServer, Args: g.APIServerArgs},
			{Path: path + ".kubeletConfiguration.featureGates", Component: fleet.Kubelet, Args: g.Kubelet.Gates, Gates: true},
		},
	}
}

// configs returns those of the groups that the plan knows. One that has the target has nothing left to remove.
func (c cluster) configs(plan fleet.Plan) []preflight.Config {
	configs := []preflight.Config{c.config(controlPlaneField, c.Spec.ControlPlane)}
	for _, g := range c.Spec.Workers {
		if path := workersField + kube.Named(g.Name); changes(plan, path) {
			configs = append(configs, c.config(path, g))
		}
	}
	return configs
}

// changes reports whether the plan writes to any field below a path.
func changes(plan fleet.Plan, path string) bool {
	return slices.ContainsFunc(plan.Steps, func(s fleet.Step) bool {
		return slices.ContainsFunc(s.Changes, func(c fleet.Change) bool { return strings.HasPrefix(c.Field, path+".") })
	})
}
