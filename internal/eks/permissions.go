package eks

import (
	"context"
	"slices"

	"slipway/internal/aws"
	"slipway/internal/display"
	"slipway/internal/fleet"
	"slipway/internal/preflight"
)

// checkPermissions has IAM simulate the writes that the plan has yet to make. EKS has no dry run.
func (s survey) checkPermissions(ctx context.Context, plan fleet.Plan) ([]fleet.Result, error) {
	needed := s.permissions(plan)
	k := preflight.Check{Cause: fleet.CausePermission}
	if len(needed) == 0 {
		return k.OrPass("Slipway has nothing to write"), nil
	}
	bounded, cancel := context.WithTimeout(ctx, optionalTimeout)
	defer cancel()
	denials, err := s.api.Simulate(bounded, needed)
	if err != nil && ctx.Err() != nil {
		return nil, err
	} else if err != nil {
		k.Add(s.unchecked(k.Cause, "These permissions are unchecked, since Slipway ", err, byAction(needed)...))
	}
	var denied []fleet.Offender
	for _, d := range denials {
		denied = append(denied, fleet.Offender{Name: d.Action + " on " + d.Resource, Detail: d.Why})
	}
	k.Found(fleet.Blocker, "IAM's simulation denies what the plan needs", denied)
	return k.OrPass("IAM's simulation allows every write of the plan"), nil
}

// permissions lists what the plan's remaining writes need, once per resource. It includes the reads that follow an update, which preflight never makes.
func (s survey) permissions(plan fleet.Plan) (needed []aws.Permission) {
	need := func(p aws.Permission) {
		if !slices.ContainsFunc(needed, func(q aws.Permission) bool { return q.Resource == p.Resource }) {
			needed = append(needed, p)
		}
	}
	update := func(action, resource string, tags map[string]string) {
		keys := map[string]string{}
		for key, value := range tags {
			keys["aws:ResourceTag/"+key] = value
		}
		need(aws.Permission{Actions: []string{action, "eks:ListUpdates", "eks:DescribeUpdate"}, Resource: resource, Context: keys})
	}
	if pending(plan, s.cluster.resource()) {
		update("eks:UpdateClusterVersion", "cluster/"+s.cluster.Name, s.cluster.Tags)
	}
	for _, x := range s.addons {
		if !pending(plan, x.resource) {
			continue
		}
		if update("eks:UpdateAddon", x.ref.UID, x.tags); x.role != nil {
			toEKS := map[string]string{"iam:PassedToService": "eks.amazonaws.com"} //nolint:gosec // a condition key, not a password
			need(aws.Permission{Actions: []string{"iam:PassRole"}, Resource: aws.Text(x.role), Context: toEKS})
		}
	}
	for _, g := range s.groups {
		if !pending(plan, g.resource) {
			continue
		}
		if update("eks:UpdateNodegroupVersion", g.ref.UID, g.tags); g.templateID != "" { // EKS checks that the caller could launch from it
			need(aws.Permission{Actions: []string{"ec2:RunInstances"}, Resource: "launch-template/" + display.Sanitize(g.templateID)})
			need(aws.Permission{Actions: []string{"ec2:CreateTags"}, Resource: "instance/*", Context: map[string]string{"ec2:CreateAction": "RunInstances"}})
		}
	}
	return needed
}

// pending reports whether Slipway has yet to make the plan's last write to a resource.
func pending(plan fleet.Plan, r resource) bool {
	for _, step := range slices.Backward(plan.Steps) {
		if step.Object == r.ref && len(step.Changes) > 0 && step.Tool == "" {
			change := changeOf(step)
			return r.fields[change.Field] != change.New || change.Old == change.New || step.Reverts // a revert may follow a failed update
		}
	}
	return false
}

// byAction lists each action once, and iam:PassRole once per role.
func byAction(needed []aws.Permission) (all []fleet.Offender) {
	for _, p := range needed {
		for _, action := range p.Actions {
			if action == "iam:PassRole" {
				action += " on " + p.Resource
			}
			if c := (fleet.Offender{Name: action}); !slices.Contains(all, c) {
				all = append(all, c)
			}
		}
	}
	return all
}
