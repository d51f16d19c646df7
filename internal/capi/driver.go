package capi

import (
	"context"
	"slices"
	"strings"
	"sync"
	"time"

	"slipway/internal/fleet"
	"slipway/internal/kube"
)

// Driver upgrades clusters made of a KubeadmControlPlane and MachineDeployments.
// It keeps no state: each call reads what it needs from the API server.
type Driver struct{}

// Plan works out every write that the request takes. It only reads.
func (Driver) Plan(ctx context.Context, t fleet.Target, request fleet.Request) (fleet.Plan, error) {
	m, err := connect(ctx, t.Kubeconfig)
	if err != nil {
		return fleet.Plan{}, err
	}
	p := planner{request: request}
	if p.objects, err = m.read(ctx, t.Cluster.Source); err != nil {
		return fleet.Plan{}, err
	}
	if p.refusal() == "" { // a refusal should not hide behind a permission that only the plan needs
		if p.pools, err = m.readPools(ctx, t.Cluster.Source); err != nil {
			return fleet.Plan{}, err
		}
		if p.templates, err = m.readTemplates(ctx, p.groups()); err != nil {
			return fleet.Plan{}, err
		}
	}
	return p.plan(time.Now())
}

// Observe says where a step stands. It only reads.
func (Driver) Observe(ctx context.Context, t fleet.Target, step fleet.Step) (fleet.Observation, error) {
	m, err := connect(ctx, t.Kubeconfig)
	if err != nil {
		return fleet.Observation{}, err
	}
	if step.Phase == fleet.PhaseCNI {
		cni, _, err := m.observeCNI(ctx, t.Cluster.Source)
		return cni, err
	}
	o, err := m.read(ctx, t.Cluster.Source)
	switch {
	case err != nil:
		return fleet.Observation{}, err
	case step.Copies():
		return m.observeCopy(ctx, o, step)
	case step.Phase != fleet.PhaseVerify:
		return o.observeRoll(step, time.Now()), nil
	}

	cni, nodes, err := m.observeCNI(ctx, t.Cluster.Source)
	if err != nil {
		return fleet.Observation{}, err
	}
	verified := o.verify(step.Version, nodes, time.Now())
	if verified.Verdict == fleet.Done && cni.Verdict == fleet.Waiting {
		return cni, nil // the new workers need their network too
	}
	return verified, nil
}

func (m management) observeCNI(ctx context.Context, source fleet.Source) (fleet.Observation, []fleet.Node, error) {
	workload, err := m.workload(ctx, source)
	if err != nil {
		return fleet.Observation{}, nil, err
	}
	nodes, err := workload.Nodes(ctx)
	if err != nil {
		return fleet.Observation{}, nil, err
	}
	cni, err := workload.ObserveCNI(ctx, nodes)
	return cni, nodes, err
}

func (m management) observeCopy(ctx context.Context, o objects, step fleet.Step) (fleet.Observation, error) {
	t, err := m.readTemplate(ctx, step.Object)
	if fleet.CodeOf(err) == fleet.NotFound {
		return o.mayStart(step, time.Now()), nil
	} else if err != nil {
		return fleet.Observation{}, err
	}
	for _, c := range step.Changes {
		if value := t.get(c.Field); value != c.New {
			return verdict(fleet.Drifted, "%s exists with %s set to %q, where the plan sets %q", step.Object, c.Field, fleet.Quote(value), c.New), nil
		}
	}
	return verdict(fleet.Done, "%s exists, with the image %s", step.Object, step.Changes[0].New), nil
}

// Apply makes the step's one write. Made twice, it has no second effect.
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

	// The tests make this a compare-and-swap: whatever happened since the last
	// read, it lands only on the object and the values that the approver saw.
	ops := []kube.PatchOp{{Op: "test", Path: "/metadata/uid", Value: step.Object.UID}}
	for _, c := range step.Changes {
		path := "/" + strings.ReplaceAll(c.Field, ".", "/")
		ops = append(ops, kube.PatchOp{Op: "test", Path: path, Value: c.Old}, kube.PatchOp{Op: "replace", Path: path, Value: c.New})
	}
	err = m.client.Patch(ctx, q, ops)
	if fleet.CodeOf(err) != fleet.Refused {
		return err
	}
	// A failed test looks like any other refusal. If the values have moved, the next observation will say how.
	o, readErr := m.read(ctx, t.Cluster.Source)
	if readErr == nil && !slices.ContainsFunc(o.groups(), func(g group) bool { return g.untouched(step) }) {
		return fleet.Errorf(fleet.Conflict, "%s changed just before the write", step.Object)
	}
	return err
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
	return m.client.Create(ctx, q.Resource, object)
}

// Watch calls changed whenever anything that Observe reads for the step changes.
// It returns when ctx ends, or at once if it cannot begin.
func (Driver) Watch(ctx context.Context, t fleet.Target, step fleet.Step, changed func()) error {
	source := t.Cluster.Source
	m, err := connect(ctx, t.Kubeconfig)
	if err != nil {
		return err
	}
	controlPlanes, served, err := m.controlPlanes(ctx)
	if err != nil {
		return err
	}
	var watches sync.WaitGroup
	if step.Phase == fleet.PhaseCNI || step.Phase == fleet.PhaseVerify {
		workload, err := m.workload(ctx, source)
		if err != nil {
			return err
		}
		watches.Go(func() { workload.WatchNetwork(ctx, changed) })
	}

	queries := []kube.Query{m.of(source, "clusters"), m.of(source, "machinedeployments"), m.of(source, "machinesets"), m.of(source, "machines")}
	if served && len(source.Groups) > 0 {
		controlPlanes.Namespace, controlPlanes.Name = source.Namespace, source.Groups[0].Name
		queries = append(queries, controlPlanes)
	}
	for _, q := range queries {
		watches.Go(func() { kube.Watch(ctx, m.client, q, changed) })
	}
	watches.Wait()
	return nil
}
