package capi

import (
	"context"
	"slices"
	"strings"

	"slipway/internal/fleet"
	"slipway/internal/kube"
)

// Apply makes the step's one write. Made twice, it has no second effect and no error.
// A Conflict means that the object has changed, and the next observation will say how.
func (Driver) Apply(ctx context.Context, t fleet.Target, step fleet.Step) error {
	m, err := connect(ctx, t.Kubeconfig)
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
	refusal := m.client.Patch(ctx, q, patchFor(step))
	if fleet.CodeOf(refusal) != fleet.Refused {
		return refusal
	}

	// A failed test looks like any other refusal, so only the object can tell them apart.
	o, err := m.read(ctx, t.Cluster.Source)
	switch groups := o.groups(); {
	case err != nil:
		return err
	case slices.ContainsFunc(groups, func(g group) bool { return g.untouched(step) }):
		return refusal
	case slices.ContainsFunc(groups, func(g group) bool { return g.written(step) }):
		return nil
	}
	return fleet.Errorf(fleet.Conflict, "%s changed just before the write", step.Object)
}

// patchFor returns a compare-and-swap: whatever happened since the last read,
// it lands only on the object and the values that the approver saw.
func patchFor(step fleet.Step) []kube.PatchOp {
	ops := []kube.PatchOp{{Op: "test", Path: "/metadata/uid", Value: step.Object.UID}}
	for _, c := range expected(step) {
		path := "/" + strings.ReplaceAll(c.Field, ".", "/")
		ops = append(ops, kube.PatchOp{Op: "test", Path: path, Value: c.Old})
		if c.New != c.Old {
			ops = append(ops, kube.PatchOp{Op: "replace", Path: path, Value: c.New})
		}
	}
	return ops
}

func (m management) applyCopy(ctx context.Context, q kube.Query, step fleet.Step) error {
	original, err := m.readTemplate(ctx, step.CopyOf)
	if fleet.CodeOf(err) == fleet.NotFound || err == nil && original.Meta.UID != step.CopyOf.UID {
		return fleet.Errorf(fleet.Refused, "%s was deleted or replaced after the plan was made", step.CopyOf)
	} else if err != nil {
		return err
	}
	object, err := original.copyFor(step)
	if err != nil {
		return err
	}
	err = m.client.Create(ctx, q.Resource, object)
	if fleet.CodeOf(err) == fleet.Conflict {
		if existing, err := kube.Get[template](ctx, m.client, q); err == nil && existing.observe(step).Verdict == fleet.Done {
			return nil
		}
	}
	return err
}
