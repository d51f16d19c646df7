package capi

import (
	"context"
	"slices"

	"slipway/internal/fault"
	"slipway/internal/fleet"
	"slipway/internal/kube"
	"slipway/internal/machineimage"
)

// tryImages has the provider's schema and webhook judge each copy of a template, and each change to a pool's infrastructure.
// The workers' would otherwise be refused only after the control plane has moved.
func (m management) tryImages(ctx context.Context, p *Planner, plan fleet.Plan) error {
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
			err = m.tryCopy(ctx, q, step)
		} else {
			err = m.client.Edit(ctx, q, true, change(step))
		}
		if fault.CodeOf(err) == fault.Refused {
			return fault.Errorf(fault.Invalid, "a dry run of %s with the new image was refused: %s", step.Object, fault.MessageOf(err))
		} else if err != nil {
			return err
		}
	}
	return nil
}

func (m management) tryCopy(ctx context.Context, q kube.Query, step fleet.Step) error {
	original, err := m.readTemplate(ctx, step.CopyOf)
	if err != nil {
		return err
	}
	object, err := original.copyFor(step)
	if err != nil {
		return err
	}
	stored, err := m.client.TryCreate(ctx, q.Resource, object)
	if fault.CodeOf(err) == fault.Conflict { // an earlier upgrade has made it
		stored, err = kube.Get[kube.Document](ctx, m.client, q)
	}
	if fault.CodeOf(err) == fault.Refused && m.denies(ctx, "create", q) {
		return nil
	}
	if err != nil {
		return err
	}
	// A schema drops a field that it does not know, without a word.
	for _, c := range step.Changes {
		if value := machineimage.Get(stored, c.Field); value != c.New {
			return fault.Errorf(fault.Refused, "the server would store %s as %s, where the plan sets %s", c.Field, shown(value), shown(c.New))
		}
	}
	return nil
}

// denies reports whether Slipway's role lacks the verb. A dry run leaves that to preflight, which blocks with the rule to add.
func (m management) denies(ctx context.Context, verb string, q kube.Query) bool {
	allowed, err := m.client.Can(ctx, verb, q)
	return err == nil && !allowed
}

// missingTemplates returns a blocker if a template that the user made is gone. The group would make no more machines.
func (m management) missingTemplates(ctx context.Context, plan fleet.Plan) ([]fleet.Result, error) {
	var gone []fleet.Offender
	for _, r := range plan.Templates {
		switch t, err := m.readTemplate(ctx, r); {
		case fault.CodeOf(err) == fault.NotFound:
			gone = append(gone, fleet.Offender{Name: r.String(), Detail: "it was deleted"})
		case err != nil:
			return nil, err
		case t.Meta.UID != r.UID:
			gone = append(gone, fleet.Offender{Name: r.String(), Detail: "it was deleted and created again"})
		}
	}
	if len(gone) == 0 {
		return nil, nil
	}
	return []fleet.Result{fleet.NewResult(fleet.CauseImage, fleet.Blocker, "A template that the request names is not the one that was planned with", gone...)}, nil
}
