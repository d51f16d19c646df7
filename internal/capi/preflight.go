package capi

import (
	"context"
	"slices"
	"time"

	"slipway/internal/fleet"
	"slipway/internal/kube"
	"slipway/internal/preflight"
)

// Preflight looks for what could go wrong with a plan. It only reads.
func (d Driver) Preflight(ctx context.Context, t fleet.Target, plan fleet.Plan, removed []fleet.Removal) ([]fleet.Result, error) {
	m, err := connect(ctx, t.Kubeconfig)
	if err != nil {
		return nil, err
	}
	o, err := d.read(ctx, m, t.Cluster.Source)
	if err != nil {
		return blockOnDenial(err)
	}
	permitted, err := m.permissions(ctx, plan)
	if err != nil {
		return nil, err
	}
	workload, err := m.workload(ctx, t.Cluster.Source)
	if err != nil {
		return blockOnDenial(err)
	}
	nodes, err := workload.Nodes(ctx)
	if err != nil && fleet.CauseOf(err) != fleet.CausePermission {
		return nil, err
	}
	results := []fleet.Result{o.settledResult(time.Now()), preflight.Skew(plan.To, o.kubelets(nodes), err), preflight.Images(plan), permitted}
	missing, err := m.missingTemplates(ctx, plan)
	if err != nil {
		return nil, err
	}
	ahead, err := d.foresee(ctx, m, workload, o, plan)
	if err != nil {
		return nil, err
	}
	own, err := preflight.Workload(ctx, workload, removed)
	return slices.Concat(results, missing, ahead, own), err
}

// settledResult blocks on the control plane and etcd. A sick worker is replaced by the roll, so the cluster's own check only warns of it.
func (o objects) settledResult(now time.Time) fleet.Result {
	var culprits []fleet.Culprit
	blame := func(why string) { // which names its object
		if why != "" {
			culprits = append(culprits, fleet.Culprit{Name: why})
		}
	}
	groups := o.groups()
	blame(o.paused(o.besidesHandOff(groups)...))
	blame(o.etcdUnsettled(nil))
	if o.controlPlane != nil {
		culprits = append(culprits, groups[0].ailments(now)...)
	}
	switch {
	case len(culprits) > 0:
		return fleet.NewResult(fleet.CauseUnsettled, fleet.Blocker, "The cluster is not settled", culprits...)
	case o.etcd != nil:
		return fleet.NewResult(fleet.CauseUnsettled, fleet.Pass, "The control plane and etcd are healthy, and nothing is paused")
	}
	return fleet.NewResult(fleet.CauseUnsettled, fleet.Pass, "The control plane is healthy, and nothing is paused")
}

// ailments lists each sick machine of a control plane by itself, so that an override of one covers no other.
func (g group) ailments(now time.Time) (culprits []fleet.Culprit) {
	for _, tile := range g.tiles(now) {
		if tile.State != fleet.MachineReady {
			culprits = append(culprits, fleet.Culprit{Name: "Machine " + tile.Name, Detail: tile.Detail})
		}
	}
	if why := g.unhealthy(now); why != "" && len(culprits) == 0 {
		culprits = append(culprits, fleet.Culprit{Name: why})
	}
	// A Node can be ready while the member of stacked etcd on it, or a static pod, is not.
	for _, name := range []string{"EtcdClusterHealthy", "ControlPlaneComponentsHealthy"} {
		if c := g.status.Conditions.Get(name); c.Status == kube.False {
			culprits = append(culprits, fleet.Culprit{Name: g.ref.String() + " reports " + name + "=False", Detail: c.Message})
		}
	}
	return culprits
}

// kubelets returns the version of each group, and of each Node that belongs to none.
func (o objects) kubelets(nodes []fleet.Node) (kubelets []preflight.Kubelets) {
	owned := map[string]bool{}
	for _, g := range o.groups() {
		kubelets = append(kubelets, preflight.Kubelets{Name: g.ref.String(), Version: g.runningVersion()})
		for _, m := range g.machines {
			owned[m.Status.Node.Name] = true
		}
	}
	for _, n := range slices.DeleteFunc(slices.Clone(nodes), func(n fleet.Node) bool { return owned[n.Name] }) {
		kubelets = append(kubelets, preflight.Kubelets{Name: "Node " + n.Name, Version: n.Version})
	}
	return kubelets
}

func (m management) permissions(ctx context.Context, plan fleet.Plan) (fleet.Result, error) {
	var writes []preflight.Write
	for _, step := range plan.Steps {
		if len(step.Changes) == 0 || step.Git != "" {
			continue
		}
		q, err := m.query(ctx, step.Object)
		if err != nil {
			return fleet.Result{}, err
		}
		write := preflight.Write{Verb: "patch", Query: q}
		if step.Copies() {
			write.Verb = "create"
		}
		if !slices.Contains(writes, write) {
			writes = append(writes, write)
		}
	}
	return preflight.Permissions(ctx, m.client, writes)
}
