package capi

import (
	"cmp"
	"context"
	"time"

	"slipway/internal/fault"
	"slipway/internal/fleet"
	"slipway/internal/kube"
)

// read fetches one cluster's objects, beginning with its owner outside Cluster API, if it has one.
func (d Driver) read(ctx context.Context, m management, c fleet.Cluster) (o objects, err error) {
	var owner Owner
	var refusal string
	if d.OwnerResolver != nil {
		owner, err = d.OwnerResolver.Owner(ctx, m.client, c.Source)
	}
	if d.Guard != nil && err == nil {
		refusal, err = d.Guard(ctx, m.client, c.Source)
	}
	if err != nil {
		return o, err
	}
	o, err = m.readObjects(ctx, c.Source)
	o.setOwner(owner)
	o.managedBy, o.imageFields = c.DeclaredTool(), d.ImageFields
	o.guardRefusal, o.minorOnly = refusal, owner != nil
	return o, err
}

// readObjects fetches one cluster's objects from the API server. Owners are read before
// what they own, so the Machines are at least as fresh as the status that they must confirm.
func (m management) readObjects(ctx context.Context, source fleet.Source) (o objects, err error) {
	switch o.cluster, err = kube.Get[cluster](ctx, m.client, m.queryFor(source, "clusters")); {
	case fault.CodeOf(err) == fault.NotFound:
		return o, fault.Errorf(fault.NotFound, "Cluster %s/%s no longer exists", source.Namespace, source.Name)
	case err != nil:
		return o, err
	case o.cluster.Meta.UID != source.UID:
		return o, fault.Errorf(fault.NotFound, "Cluster %s/%s was deleted and created again", source.Namespace, source.Name)
	}
	if err := m.readEtcd(ctx, &o); err != nil {
		return o, err
	}
	if o.controlPlane, err = m.readControlPlane(ctx, o.cluster); err != nil {
		return o, err
	}
	if o.deployments, err = kube.List[deployment](ctx, m.client, m.queryFor(source, "machinedeployments")); err != nil {
		return o, err
	}
	if o.sets, err = kube.List[machineSet](ctx, m.client, m.queryFor(source, "machinesets")); err != nil {
		return o, err
	}
	if o.machines, err = kube.List[*machine](ctx, m.client, m.queryFor(source, "machines")); err != nil {
		return o, err
	}
	_, served, err := m.pools(ctx)
	if served {
		o.pools, err = kube.List[machinePool](ctx, m.client, m.queryFor(source, "machinepools"))
	}
	if err != nil {
		return o, err
	}
	// The token in an EKS cluster's Secret expires during an update, and its provider renews it only afterwards.
	if err := m.readWorkload(ctx, source, &o); err != nil && (!o.isHosted() || o.groups()[0].rolling(time.Now()) == "") {
		return o, err
	}
	return o, nil
}

func (m management) readControlPlane(ctx context.Context, c cluster) (*controlPlane, error) {
	q, served, err := m.controlPlanes(ctx, c.Spec.ControlPlane.Kind)
	if !served {
		return nil, err
	}
	q.Namespace, q.Name = c.Meta.Namespace, c.Spec.ControlPlane.Name
	found, err := kube.List[*controlPlane](ctx, m.client, q)
	return cmp.Or(found...), err
}

func (m management) readEtcd(ctx context.Context, o *objects) error {
	c := o.cluster
	if c.Spec.ManagedEtcd.Kind != etcdKind {
		return nil
	}
	if apis, err := m.client.CachedAPIs(ctx, etcdClusters.Group); len(apis[etcdClusters.Group]) == 0 {
		return err
	}
	found, err := kube.List[etcdCluster](ctx, m.client, kube.Query{Resource: etcdClusters, Namespace: c.Meta.Namespace, Name: c.Spec.ManagedEtcd.Name})
	if len(found) == 0 {
		return err
	}
	o.etcd = &found[0]
	members := m.queryAll("machines") // selected by label, since a member that has been replaced has no owner
	members.Namespace, members.Labels = c.Meta.Namespace, etcdLabel+"="+o.etcd.Meta.Name
	o.etcdMachines, err = kube.List[*machine](ctx, m.client, members)
	return err
}

// readWorkload reads what no Machine shows from the workload cluster: a hosted control plane's version, and the Nodes of MachinePools.
func (m management) readWorkload(ctx context.Context, source fleet.Source, o *objects) error {
	if !o.isHosted() && len(o.pools) == 0 {
		return nil
	}
	workload, err := m.workload(ctx, source)
	if err == nil && o.isHosted() {
		o.serverVersion, err = workload.Version(ctx)
	}
	if err == nil && len(o.pools) > 0 {
		o.nodes, err = workload.Nodes(ctx)
	}
	return err
}
