package capi

import (
	"context"
	"slices"
	"sync"

	"slipway/internal/fleet"
	"slipway/internal/kube"
)

// Watch calls changed whenever anything that Observe reads for the step changes.
// It returns when ctx ends, or at once if it cannot begin.
func (d Driver) Watch(ctx context.Context, t fleet.Target, step fleet.Step, changed func()) error {
	source := t.Cluster.Source
	m, err := d.connectForStep(ctx, t, step)
	if err != nil {
		return err
	}
	queries, err := m.watchQueries(ctx, source, step)
	if err != nil {
		return err
	}
	if d.OwnerResolver != nil {
		queries = append(queries, d.OwnerResolver.Query(source))
	}
	var watches sync.WaitGroup
	if step.Phase == fleet.PhaseCNI || step.Phase == fleet.PhaseVerify || hasPools(source) {
		workload, err := m.workload(ctx, source)
		if err != nil {
			return err
		}
		watches.Go(func() { workload.WatchNetwork(ctx, changed) })
	}
	for _, q := range queries {
		watches.Go(func() { kube.Watch(ctx, m.client, q, changed) })
	}
	watches.Wait()
	return nil
}

func (m management) watchQueries(ctx context.Context, source fleet.Source, step fleet.Step) ([]kube.Query, error) {
	queries := []kube.Query{m.queryFor(source, "clusters"), m.queryFor(source, "machinedeployments"), m.queryFor(source, "machinesets"), m.queryFor(source, "machines")}
	kind := kubeadmKind
	if i := slices.IndexFunc(source.Groups, func(g fleet.Group) bool { return g.ControlPlane }); i >= 0 {
		kind = source.Groups[i].Kind
	}
	controlPlanes, served, err := m.controlPlanes(ctx, kind)
	if served {
		controlPlanes.Namespace, controlPlanes.Labels = source.Namespace, clusterNameLabel+"="+source.Name
		queries = append(queries, controlPlanes)
	}
	if hasPools(source) {
		queries = append(queries, m.queryFor(source, "machinepools"))
	}
	if etcd := source.Etcd.Name; etcd != "" {
		queries = append(queries, kube.Query{Resource: etcdClusters, Namespace: source.Namespace, Name: etcd})
	}
	if err != nil {
		return nil, err
	}
	for _, template := range awaitedTemplates(step) {
		q, err := m.query(ctx, template)
		if err != nil {
			return nil, err
		}
		queries = append(queries, q)
	}
	return queries, nil
}

// awaitedTemplates returns the templates that a tool is to create during the step. Any other copy is done once written.
func awaitedTemplates(step fleet.Step) (templates []fleet.Ref) {
	if step.Copies() && step.Tool != "" {
		return []fleet.Ref{step.Object}
	}
	for _, s := range step.Switches {
		if i := slices.IndexFunc(step.Changes, func(c fleet.Change) bool { return c.Field == s.Field }); i >= 0 {
			s.From.Name = step.Changes[i].New
			templates = append(templates, s.From)
		}
	}
	return templates
}

func hasPools(source fleet.Source) bool {
	return slices.ContainsFunc(source.Groups, func(g fleet.Group) bool { return g.Kind == poolKind })
}
