package capi

import (
	"context"

	"slipway/internal/fault"
	"slipway/internal/fleet"
	"slipway/internal/kube"
)

// Apply makes the step's one write. Made twice, it has no second effect and no error.
// A Conflict means that the object has changed, and the next observation will say how.
func (d Driver) Apply(ctx context.Context, t fleet.Target, step fleet.Step) (job string, err error) {
	return "", d.apply(ctx, t, step) // Kubernetes has no jobs: the object itself tells how far the change has got
}

func (d Driver) apply(ctx context.Context, t fleet.Target, step fleet.Step) error {
	if step.Tool.GitOps() {
		return fault.Errorf(fault.Refused, "%s owns %s, so the change belongs in Git", step.Tool, step.Object)
	} else if step.Tool != "" {
		return fault.Errorf(fault.Refused, "%s owns %s, so the change must be made with it", step.Tool, step.Object)
	}
	m, err := d.connectForStep(ctx, t, step)
	if err != nil {
		return err
	}
	q, err := m.query(ctx, step.Object)
	if err != nil {
		return err
	}
	if step.Copies() {
		return m.applyCopy(ctx, q, step)
	}
	return m.client.Edit(ctx, q, false, change(step))
}

// change is a compare-and-swap: whatever happened since the last read,
// it lands only on the object and the values that the approver saw.
func change(step fleet.Step) func(kube.Document) error {
	return func(object kube.Document) error {
		switch at := locateStep(object, step); {
		case at.drift != "":
			return fault.Errorf(fault.Conflict, "%s changed just before the write", step.Object)
		case !at.pending:
			return nil
		}
		for _, c := range step.Changes {
			if err := object.Apply(c); err != nil {
				return err
			}
		}
		return nil
	}
}

func (m management) applyCopy(ctx context.Context, q kube.Query, step fleet.Step) error {
	original, err := m.readTemplate(ctx, step.CopyOf)
	if fault.CodeOf(err) == fault.NotFound || err == nil && original.Meta.UID != step.CopyOf.UID {
		return fault.Errorf(fault.Refused, "%s was deleted or replaced after the plan was made", step.CopyOf)
	} else if err != nil {
		return err
	}
	object, err := original.copyFor(step)
	if err != nil {
		return err
	}
	err = m.client.Create(ctx, q.Resource, object)
	if fault.CodeOf(err) == fault.Conflict {
		if existing, err := kube.Get[template](ctx, m.client, q); err == nil && existing.observe(step).Verdict == fleet.Done {
			return nil
		}
	}
	return err
}
