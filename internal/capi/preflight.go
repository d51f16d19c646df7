package capi

import (
	"context"
	"slices"
	"time"

	"slipway/internal/fleet"
	"slipway/internal/preflight"
)

// Preflight looks for what could go wrong with a plan. It only reads.
func (d Driver) Preflight(ctx context.Context, t fleet.Target, plan fleet.Plan, removed []fleet.Removal) ([]fleet.Result, error) {
	m, err := connect(ctx, d.Clients, t)
	if err != nil {
		return nil, err
	}
	o, err := d.read(ctx, m, t.Cluster)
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
	results := slices.Concat([]fleet.Result{o.settledResult(plan, time.Now())}, o.stuckDeletions(plan, time.Now()), o.baseline(nodes, time.Now()), o.skew(plan.To, nodes, err))
	images, err := m.checkImages(ctx, o.cluster, plan)
	if err != nil {
		return nil, err
	}
	results = append(results, images, permitted)
	missing, err := m.missingTemplates(ctx, plan)
	if err != nil {
		return nil, err
	}
	ahead, err := d.foresee(ctx, m, workload, o, plan)
	if err != nil {
		return nil, err
	}
	own, err := preflight.Workload(ctx, workload, removed)
	results = slices.Concat(results, missing, ahead, own)
	machines := o.machinesByIssue()
	for _, r := range results {
		attribute(r.Issues, machines)
	}
	return results, err
}

func (m management) permissions(ctx context.Context, plan fleet.Plan) (fleet.Result, error) {
	var writes []preflight.Write
	for _, step := range plan.Steps {
		if len(step.Changes) == 0 || step.Tool != "" {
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
