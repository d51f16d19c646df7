package capi

import (
	"context"
	"errors"
	"slices"
	"time"

	"slipway/internal/fault"
	"slipway/internal/fleet"
	"slipway/internal/kube"
	"slipway/internal/preflight"
)

// Preflight checks what could go wrong with a plan, including what would stop it only after its first write. It only reads.
func (d Driver) Preflight(ctx context.Context, t fleet.Target, plan fleet.Plan, removed []fleet.Removal) ([]fleet.Result, error) {
	m, err := connect(ctx, d.Clients, t)
	if err != nil {
		return nil, err
	}
	o, err := d.read(ctx, m, t.Cluster)
	if err != nil {
		return blockOnDenial(err)
	}
	to, _, _ := fleet.ParseTarget(plan.To) // the planner wrote it
	return d.preflight(ctx, m, o, plan, to, removed, nil)
}

// preflight runs every check, for a request and for readiness. Only for readiness may the plan's target be past
// the next hop, and may there be stored Nodes.
func (d Driver) preflight(ctx context.Context, m management, o objects, plan fleet.Plan, hop fleet.Version, removed []fleet.Removal, stored []fleet.Node) ([]fleet.Result, error) {
	permitted, err := m.permissions(ctx, plan)
	if err != nil {
		return nil, err
	}
	workload, err := m.workload(ctx, m.cluster.Source)
	if err != nil {
		return blockOnDenial(err)
	}
	nodes := stored
	if len(stored) == 0 || len(o.unowned(stored)) > 0 { // a stored Node does not show that it is leaving
		nodes, err = workload.Nodes(ctx)
	}
	if err != nil && fleet.CauseOf(err) != fleet.CausePermission {
		return nil, err
	}
	results := slices.Concat([]fleet.Result{o.settledResult(plan, time.Now())}, o.stuckDeletions(plan, time.Now()), o.baseline(nodes, time.Now()), o.skew(hop.Series(), nodes, err))
	images, err := m.checkImages(ctx, o.cluster, plan)
	if err != nil {
		return nil, err
	}
	results = append(results, images, permitted)

	checks := []func() ([]fleet.Result, error){
		func() ([]fleet.Result, error) { return m.missingTemplates(ctx, plan) },
		func() ([]fleet.Result, error) { return preflight.GateRights(ctx, workload) },
		func() ([]fleet.Result, error) { return m.checkCopyRights(ctx, plan) },
	}
	// An owner outside Cluster API writes the configs for each version, and installs its own Cluster API.
	if d.OwnerResolver == nil {
		checks = append(checks,
			func() ([]fleet.Result, error) { return m.checkConfigs(ctx, d.Lifecycle, o, plan) },
			func() ([]fleet.Result, error) { return m.checkK3sVersions(ctx, o, plan) },
			func() ([]fleet.Result, error) { return m.checkRelease(ctx, d.Lifecycle, o, plan, hop) },
		)
	}
	for _, check := range checks {
		found, err := check()
		if err != nil {
			return nil, err
		}
		results = append(results, found...)
	}
	found, err := preflight.Workload(ctx, workload, removed, nodes...)
	results = append(results, found...)
	machines := o.machinesByIssue()
	for _, r := range results {
		setIssueMachines(r.Issues, machines)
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

// checkCopyRights reads the templates as their steps will. Preflight has already made the gates' other reads of the management cluster.
func (m management) checkCopyRights(ctx context.Context, plan fleet.Plan) ([]fleet.Result, error) {
	var missing []string
	for _, step := range plan.TemplateCopies() {
		for _, r := range []fleet.Ref{step.CopyOf, step.Object} {
			_, err := m.readTemplate(ctx, r)
			if denied, ok := errors.AsType[*kube.DeniedError](err); ok {
				missing = append(missing, denied.Rule+", in namespace "+r.Namespace)
			} else if err != nil && fault.CodeOf(err) != fault.NotFound {
				return nil, err
			}
		}
	}
	slices.Sort(missing)
	return preflight.Lacking("on the management cluster", slices.Compact(missing)...), nil
}

// blockOnDenial turns a denied read of the cluster's objects or its kubeconfig into a blocker, since every gate makes those reads.
func blockOnDenial(err error) ([]fleet.Result, error) {
	if fleet.CauseOf(err) != fleet.CausePermission {
		return nil, err
	}
	const message = "Slipway cannot read the cluster's objects on the management cluster, so it could check nothing else"
	return []fleet.Result{fleet.NewResult(fleet.CausePermission, fleet.Blocker, message, fleet.Offender{Name: fault.MessageOf(err)})}, nil
}

// missingTemplates blocks if a template that the user made is gone, since its group could create no more machines.
func (m management) missingTemplates(ctx context.Context, plan fleet.Plan) ([]fleet.Result, error) {
	var gone []fleet.Offender
	for _, r := range plan.Templates {
		switch t, err := m.readTemplate(ctx, r); {
		case fault.CodeOf(err) == fault.NotFound:
			gone = append(gone, fleet.Offender{Name: r.String(), Detail: "it was deleted"})
		case err != nil:
			return nil, err
		case t.Meta.UID != r.UID:
			gone = append(gone, fleet.Offender{Name: r.String(), Detail: "it was deleted and created again"})
		}
	}
	k := preflight.Check{Cause: fleet.CauseImage}
	k.Found(fleet.Blocker, "A template that the request names is not the one that was planned with", gone)
	return k.Results(), nil
}
