package eks

import (
	"context"
	"slices"

	"slipway/internal/fleet"
	"slipway/internal/preflight"
)

// checkImages checks the custom AMIs of a plan by their names, and looks up its releases in SSM. EKS would refuse one only at its step.
func (s survey) checkImages(ctx context.Context, plan fleet.Plan) []fleet.Result {
	ctx, cancel := context.WithTimeout(ctx, optionalTimeout)
	defer cancel()
	k := preflight.Check{Cause: fleet.CauseImage}
	var found, missing, unread []fleet.Offender
	var failure error
	for _, step := range plan.Steps {
		i := slices.IndexFunc(step.Changes, func(c fleet.Change) bool { return c.Field == releaseField })
		j := slices.IndexFunc(s.groups, func(g group) bool { return g.ref == step.Object })
		if i < 0 || j < 0 {
			continue
		}
		g, release := s.groups[j], fleet.Offender{Name: "The release of " + step.Object.String(), Detail: step.Changes[i].New}
		g.Version = step.Version
		switch id, err := s.api.releaseAMI(ctx, g, release.Detail); {
		case err != nil:
			unread, failure = append(unread, release), err
		case id == "":
			missing = append(missing, release)
		default:
			found = append(found, release)
		}
	}
	if len(plan.Images)+len(plan.UnknownImages) > 0 || len(found)+len(missing)+len(unread) == 0 {
		k.Add(preflight.Images(plan))
	}
	k.Found(fleet.Blocker, "SSM has no AMI of some releases for "+plan.To+" in "+s.api.Scope.Region, missing)
	if failure != nil {
		k.Add(s.unchecked(k.Cause, "Slipway cannot tell whether these releases exist: ", failure, unread...))
	}
	k.Found(fleet.Pass, "SSM has an AMI of these releases", found)
	return k.Results()
}
