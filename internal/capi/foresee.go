package capi

import (
	"context"
	"errors"
	"slices"

	"slipway/internal/fault"
	"slipway/internal/fleet"
	"slipway/internal/kube"
	"slipway/internal/preflight"
)

// foresee looks for what would stop the upgrade only after its first write: a config that
// the target cannot boot from, a Cluster API that is too old, and a read that a gate may not make.
func (d Driver) foresee(ctx context.Context, m management, workload *kube.Client, o objects, plan fleet.Plan) ([]fleet.Result, error) {
	checks := []func() ([]fleet.Result, error){
		func() ([]fleet.Result, error) { return preflight.GateRights(ctx, workload) },
		func() ([]fleet.Result, error) { return m.checkCopyRights(ctx, plan) },
	}
	// An owner outside Cluster API writes the configs for each version, and installs its own Cluster API.
	if d.OwnerResolver == nil {
		checks = append(checks,
			func() ([]fleet.Result, error) { return m.checkConfigs(ctx, d.Lifecycle, o, plan) },
			func() ([]fleet.Result, error) { return m.checkK3sVersions(ctx, o, plan) },
			func() ([]fleet.Result, error) { return m.checkRelease(ctx, d.Lifecycle, o, plan) },
		)
	}
	var all []fleet.Result
	for _, check := range checks {
		results, err := check()
		if err != nil {
			return nil, err
		}
		all = append(all, results...)
	}
	return all, nil
}

// checkCopyRights reads the templates as their steps will. Preflight has read all else that a gate does on the management cluster.
func (m management) checkCopyRights(ctx context.Context, plan fleet.Plan) ([]fleet.Result, error) {
	var missing []string
	for _, step := range plan.Steps {
		if !step.Copies() {
			continue
		}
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
