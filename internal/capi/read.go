package capi

import (
	"cmp"
	"context"
	"time"

	"slipway/internal/fault"
	"slipway/internal/fleet"
	"slipway/internal/kube"
)

// read fetches one cluster's objects, a level at a time. Owners are read before what they own, so the Machines
// are at least as fresh as the status that they must confirm. The reads in first join those of the top level.
func (d Driver) read(ctx context.Context, m management, c fleet.Cluster, first ...func() error) (o objects, err error) {
	var owner Owner
	if d.OwnerResolver != nil {
		first = append(first, func() (err error) { owner, err = d.OwnerResolver.Owner(ctx, m.client, c.Source); return err })
	}
	if d.Guard != nil {
		first = append(first, func() (err error) { o.guardRefusal, err = d.Guard(ctx, m.client, c.Source); return err })
	}
	readCluster := func() error { return m.readCluster(ctx, c.Source, &o) }
	if d.OwnerResolver == nil {
		err = m.client.AtOnce(append(first, readCluster)...)
	} else if err = m.client.AtOnce(first...); err == nil {
		err = readCluster()
	}
	if err == nil {
		err = m.readOwned(ctx, c.Source, &o)
	}
	o.setOwner(owner)
	o.managedBy, o.imageFields, o.minorOnly = c.DeclaredTool(), d.ImageFields, owner != nil
	return o, err
}

func (m management) readCluster(ctx context.Context, source fleet.Source, o *objects) (err error) {
	switch o.cluster, err = kube.Get[cluster](ctx, m.client, m.queryFor(source, "clusters")); {
	case fault.CodeOf(err) == fault.NotFound:
		return fault.Errorf(fault.NotFound, "Cluster %s/%s no longer exists", source.Namespace, source.Name)
	case err == nil && o.cluster.Meta.UID != source.UID:
		return fault.Errorf(fault.NotFound, "Cluster %s/%s was deleted and created again", source.Namespace, source.Name)
	}
	return err
}

// readOwned reads what the Cluster owns: etcd, then the groups, and then their machines.
func (m management) readOwned(ctx context.Context, source fleet.Source, o *objects) error {
	if err := m.readEtcd(ctx, o); err != nil {
		return err
	}
	if err := m.client.AtOnce(
		func() (err error) { o.controlPlane, err = m.readControlPlane(ctx, o.cluster); return err },
		func() (err error) {
			o.deployments, err = kube.List[deployment](ctx, m.client, m.queryFor(source, "machinedeployments"))
			return err
		},
		func() (err error) { o.pools, err = m.readPools(ctx, source); return err },
	); err != nil {
		return err
	}
	// The gate takes no MachineSet's word for its Machines, so it needs no order between the two.
	if err := m.client.AtOnce(
		func() (err error) {
			o.sets, err = kube.List[machineSet](ctx, m.client, m.queryFor(source, "machinesets"))
			return err
		},
		func() (err error) {
			o.machines, err = kube.List[*machine](ctx, m.client, m.queryFor(source, "machines"))
			return err
		},
	); err != nil {
		return err
	}
	// The token in an EKS cluster's Secret expires during an update, and its provider renews it only afterwards.
	if err := m.readWorkload(ctx, source, o); err != nil && (!o.isHosted() || o.groups()[0].rolling(time.Now()) == "") {
		return err
	}
	return nil
}

func (m management) readPools(ctx context.Context, source fleet.Source) ([]machinePool, error) {
	if m.client.ReadsCaches() && !hasPools(source) { // no watch covers them, and the next fresh read finds one that is new
		return nil, nil
	}
	if _, served, err := m.pools(ctx); !served {
		return nil, err
	}
	return kube.List[machinePool](ctx, m.client, m.queryFor(source, "machinepools"))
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
		o.nodes, err = readNodes(ctx, workload)
	}
	return err
}

// readNodes keeps a Peek from listing whole Nodes, which in a large cluster would use up the time of the fresh read that follows.
func readNodes(ctx context.Context, workload *kube.Client) ([]fleet.Node, error) {
	if workload.ReadsCaches() && !workload.HasCachedNodes() {
		return nil, fault.Errorf(fault.Unavailable, "the Nodes are not cached yet")
	}
	return workload.Nodes(ctx)
}
