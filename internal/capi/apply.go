package capi

import (
	"context"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/json"

	"slipway/internal/fault"
	"slipway/internal/fleet"
	"slipway/internal/kube"
)

// Apply makes the step's one write, and is idempotent. A Conflict means that the object has changed, and the next
// observation will say how. There is no job ID, because the object itself shows the progress.
func (d Driver) Apply(ctx context.Context, t fleet.Target, step fleet.Step) (job string, err error) {
	if step.Tool.GitOps() {
		return "", fault.Errorf(fault.Refused, "%s owns %s, so the change belongs in Git", step.Tool, step.Object)
	} else if step.Tool != "" {
		return "", fault.Errorf(fault.Refused, "%s owns %s, so the change must be made with it", step.Tool, step.Object)
	}
	m, err := d.connectForStep(ctx, t, step)
	if err != nil {
		return "", err
	}
	q, err := m.query(ctx, step.Object)
	if err != nil {
		return "", err
	}
	if step.Copies() {
		return "", m.applyCopy(ctx, q, step)
	}
	var observed kube.Document
	if step.Observed != nil {
		if err := json.Unmarshal(step.Observed, &observed); err != nil {
			return "", err
		}
	}
	return "", m.client.Edit(ctx, q, observed, false, change(step))
}

// change returns a compare-and-swap edit, which applies only if the object still has the UID and values that the approver saw.
func change(step fleet.Step) func(kube.Document) error {
	return func(object kube.Document) error {
		switch write := writeStateOf(object, step); {
		case write.drift != "":
			return fault.Errorf(fault.Conflict, "%s changed just before the write", step.Object)
		case !write.pending:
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

// buildCopy returns the template that the step creates, provided that the original is still the one that was planned with.
func (m management) buildCopy(ctx context.Context, step fleet.Step) (*unstructured.Unstructured, error) {
	original, err := m.readTemplate(ctx, step.CopyOf)
	if fault.CodeOf(err) == fault.NotFound || err == nil && original.Meta.UID != step.CopyOf.UID {
		return nil, fault.Errorf(fault.Refused, "%s was deleted or replaced after the plan was made", step.CopyOf)
	} else if err != nil {
		return nil, err
	}
	return original.copyFor(step)
}

func (m management) applyCopy(ctx context.Context, q kube.Query, step fleet.Step) error {
	object, err := m.buildCopy(ctx, step)
	if err != nil {
		return err
	}
	_, err = m.client.Create(ctx, q.Resource, object, false)
	if fault.CodeOf(err) == fault.Conflict {
		if existing, err := kube.Get[template](ctx, m.client, q); err == nil && existing.observe(step).Verdict == fleet.Done {
			return nil
		}
	}
	return err
}
