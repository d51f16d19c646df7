// Package preflight holds the pre-upgrade checks that apply to any cluster. It only reads.
//
// A denied read leaves the checks that need it unchecked. An outage or a rejected credential is
// an error, since an upgrade must not start after a preflight that could read nothing.
package preflight

import (
	"context"

	"slipway/internal/fleet"
	"slipway/internal/kube"
)

// Workload checks the cluster that is to be upgraded, given the APIs that the upgrade removes.
// Each check gives at least one result.
func Workload(ctx context.Context, c *kube.Client, removed []fleet.Removal) ([]fleet.Result, error) {
	var all []fleet.Result
	for _, run := range []func() ([]fleet.Result, error){
		func() ([]fleet.Result, error) { return checkSettled(ctx, c) },
		func() ([]fleet.Result, error) { return checkPods(ctx, c) },
		func() ([]fleet.Result, error) { return checkRemoved(ctx, c, removed) },
		func() ([]fleet.Result, error) { return checkWebhooks(ctx, c) },
	} {
		results, err := run()
		if err != nil {
			return nil, err
		}
		all = append(all, results...)
	}
	return all, nil
}
