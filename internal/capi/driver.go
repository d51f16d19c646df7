package capi

import (
	"context"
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
	o, err := m.read(ctx, t.Cluster.Source)
	switch {
	case fleet.CodeOf(err) == fleet.NotFound: // no outage, so waiting would not end it
		return verdict(fleet.Drifted, "%s", fleet.MessageOf(err)), nil
	case err != nil:
		return fleet.Observation{}, err
	case step.Phase == fleet.PhaseCNI:
		cni, _, err := m.observeCNI(ctx, t.Cluster.Source)
		return cni, err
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
	if why := m.unserved(step.Object); why != "" {
		return verdict(fleet.Drifted, "%s", why), nil
	}
	t, err := m.readTemplate(ctx, step.Object)
	if fleet.CodeOf(err) == fleet.NotFound {
		return o.mayStart(step, time.Now()), nil
	} else if err != nil {
		return fleet.Observation{}, err
	}
	return t.observe(step), nil
}

// Watch calls changed whenever anything that Observe reads for the step changes, except a
// template: its copy is done once written. It returns when ctx ends, or at once if it cannot begin.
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
	if served {
		controlPlanes.Namespace, controlPlanes.Labels = source.Namespace, clusterNameLabel+"="+source.Name
		queries = append(queries, controlPlanes)
	}
	for _, q := range queries {
		watches.Go(func() { kube.Watch(ctx, m.client, q, changed) })
	}
	watches.Wait()
	return nil
}
