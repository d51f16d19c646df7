package capi

import (
	"context"
	"slices"

	"slipway/internal/fault"
	"slipway/internal/fleet"
	"slipway/internal/kube"
	"slipway/internal/machineimage"
)

// dryRun validates the first patch against the schema and webhook of the owner or provider, whose rules differ by release.
// Later patches depend on the first, so they cannot be validated in advance.
func (m management) dryRun(ctx context.Context, plan fleet.Plan) error {
	patches := filter(plan.Steps, func(s fleet.Step) bool { return len(s.Changes) > 0 && !s.Copies() })
	step := patches[0]
	if i := slices.IndexFunc(patches, func(s fleet.Step) bool { return s.Reverts && isControlPlane(s.Object.Kind) }); i >= 0 {
		step = patches[i] // it may come last, and its provider may refuse a lower version
	}
	if step.Tool != "" {
		return nil // a tool owns the object, so Slipway sends it no write, even as a dry run
	}
	q, err := m.query(ctx, step.Object)
	if err == nil {
		err = m.client.Edit(ctx, q, nil, true, change(step))
	}
	if fault.CodeOf(err) == fault.Refused && !step.Owned && m.denies(ctx, "patch", q) {
		return nil
	} else if fault.CodeOf(err) == fault.Refused {
		return fault.Errorf(fault.Invalid, "a dry run of the change to %s was refused: %s", step.Object, fault.MessageOf(err))
	}
	return err
}

// dryRunImages validates each template copy, and each change to a pool's infrastructure, with a dry run.
// Otherwise a bad worker image would be refused only after the control plane has been upgraded.
func (m management) dryRunImages(ctx context.Context, p *Planner, plan fleet.Plan) error {
	var tried []fleet.Ref
	for _, step := range plan.Steps {
		if step.Tool != "" || !step.Copies() && !slices.Contains(p.poolImages, step.Object) || slices.Contains(tried, step.Object) {
			continue
		}
		tried = append(tried, step.Object)
		q, err := m.query(ctx, step.Object)
		if err != nil {
			return err
		}
		if step.Copies() {
			err = m.dryRunCopy(ctx, q, step)
		} else {
			err = m.client.Edit(ctx, q, nil, true, change(step))
		}
		if fault.CodeOf(err) == fault.Refused {
			return fault.Errorf(fault.Invalid, "a dry run of %s with the new image was refused: %s", step.Object, fault.MessageOf(err))
		} else if err != nil {
			return err
		}
	}
	return nil
}

func (m management) dryRunCopy(ctx context.Context, q kube.Query, step fleet.Step) error {
	object, err := m.buildCopy(ctx, step)
	if err != nil {
		return err
	}
	stored, err := m.client.Create(ctx, q.Resource, object, true)
	if fault.CodeOf(err) == fault.Conflict { // an earlier upgrade already created the copy
		stored, err = kube.Get[kube.Document](ctx, m.client, q)
	}
	if fault.CodeOf(err) == fault.Refused && m.denies(ctx, "create", q) {
		return nil
	}
	if err != nil {
		return err
	}
	// The API server silently drops a field that the schema lacks.
	for _, c := range step.Changes {
		if value := machineimage.Get(stored, c.Field); value != c.New {
			return fault.Errorf(fault.Refused, "the server would store %s as %s, where the plan sets %s", c.Field, orUnset(value), orUnset(c.New))
		}
	}
	return nil
}

// denies reports whether Slipway's role lacks the verb. Dry runs ignore that, because preflight blocks on it and names the missing rule.
func (m management) denies(ctx context.Context, verb string, q kube.Query) bool {
	allowed, err := m.client.Can(ctx, verb, q)
	return err == nil && !allowed
}
