package capi

import (
	"context"
	"slices"
	"sync"

	"slipway/internal/fleet"
	"slipway/internal/kube"
)

// Watch calls changed whenever anything that Observe reads for the step changes, and keeps the caches that Peek reads.
// It returns when ctx ends, or at once if it cannot begin.
func (d Driver) Watch(ctx context.Context, t fleet.Target, step fleet.Step, changed func()) error {
	source := t.Cluster.Source
	m, err := d.connectForStep(ctx, t, step)
	if err != nil {
		return err
	}
	caches, err := d.stepCaches(ctx, m, source, step)
	if err != nil {
		return err
	}
	var network sync.WaitGroup
	defer network.Wait()
	if step.Phase == fleet.PhaseCNI || step.Phase == fleet.PhaseVerify || hasPools(source) {
		workload, err := m.workload(ctx, source)
		if err != nil {
			return err
		}
		network.Go(func() { workload.WatchNetwork(ctx, changed) })
	}
	caches.Follow(ctx, changed)
	return nil
}

// Peek is Observe on the caches of Watch. It reports false if they are not current, or if it fails.
func (d Driver) Peek(ctx context.Context, t fleet.Target, step fleet.Step) (fleet.Observation, bool) {
	m, err := d.connectForStep(ctx, t, step)
	if err != nil || !kube.IsCached[*machine](m.client, m.queryFor(t.Cluster.Source, "machines")) {
		return fleet.Observation{}, false
	}
	m.client = m.client.Cached()
	seen, err := d.observe(ctx, m, t.Cluster, step)
	return seen, err == nil
}

// stepCaches has the queries and the types that an observation reads with, since a cache answers no others.
func (d Driver) stepCaches(ctx context.Context, m management, source fleet.Source, step fleet.Step) (*kube.Caches, error) {
	caches := kube.NewCaches(m.client)
	kube.AddCache[cluster](caches, m.queryFor(source, "clusters"))
	kube.AddCache[deployment](caches, m.queryFor(source, "machinedeployments"))
	kube.AddCache[machineSet](caches, m.queryFor(source, "machinesets"))
	kube.AddCache[*machine](caches, m.queryFor(source, "machines"))
	if hasPools(source) {
		kube.AddCache[machinePool](caches, m.queryFor(source, "machinepools"))
	}
	if etcd := source.Etcd.Name; etcd != "" {
		kube.AddCache[etcdCluster](caches, kube.Query{Resource: etcdClusters, Namespace: source.Namespace, Name: etcd})
	}
	known := fleet.Group{Kind: kubeadmKind} // without a name, the query selects the whole namespace
	if i := slices.IndexFunc(source.Groups, func(g fleet.Group) bool { return g.ControlPlane }); i >= 0 {
		known = source.Groups[i]
	}
	q, served, err := m.controlPlanes(ctx, known.Kind)
	if err != nil {
		return nil, err
	}
	if q.Namespace, q.Name = source.Namespace, known.Name; served {
		kube.AddCache[*controlPlane](caches, q)
	}
	if d.OwnerResolver != nil {
		kube.AddCache[struct{}](caches, d.OwnerResolver.Query(source))
	}
	if step.Object.Name != "" && m.unserved(step.Object) == "" {
		q, err := m.query(ctx, step.Object)
		if err != nil {
			return nil, err
		}
		if caches.Has(q.Resource) { // Slipway's roles allow no watch on the others, such as a provider's machine pools
			kube.AddCache[kube.Document](caches, q)
		}
	}
	for _, template := range awaitedTemplates(step) {
		q, err := m.query(ctx, template)
		if err != nil {
			return nil, err
		}
		kube.AddCache[struct{}](caches, q)
	}
	return caches, nil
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
