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
	if err == nil && step.Copies() && step.Tool != "" { // any other copy is done once written
		var template kube.Query
		template, err = m.query(ctx, step.Object)
		queries = append(queries, template)
	}
	return queries, err
}

func hasPools(source fleet.Source) bool {
	return slices.ContainsFunc(source.Groups, func(g fleet.Group) bool { return g.Kind == poolKind })
}
