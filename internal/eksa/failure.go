package eksa

import (
	"cmp"
	"slices"

	"slipway/internal/fleet"
)

// describeRejection tells of a change that the controller has failed on, such as an image that vCenter lacks. The webhook
// has let it in, and Cluster API's objects show nothing of it, so the groups that wait for it are marked here.
func (c cluster) describeRejection(s *fleet.Source, failure string) {
	wanted := map[string]string{}
	for _, g := range c.Spec.Workers {
		wanted[c.Meta.Name+"-"+g.Name] = cmp.Or(g.Pin, c.Spec.Version)
	}
	s.Rolling = failure
	for i, g := range s.Groups {
		minor := wanted[g.Name]
		if g.ControlPlane {
			minor = c.Spec.Version
		}
		if minor != "" && !fleet.MatchesTarget(g.Version, "v"+minor) {
			s.Groups[i].Rejected = failure
		}
	}
	// Nothing shows whose image alone has changed, so the first group stands for the cluster.
	if len(s.Groups) > 0 && !slices.ContainsFunc(s.Groups, func(g fleet.Group) bool { return g.Rejected != "" }) {
		s.Groups[0].Rejected = failure
	}
}
