package preflight

import (
	"context"
	"slices"

	"slipway/internal/display"
	"slipway/internal/fleet"
	"slipway/internal/kube"
)

// Write is one call of a plan that changes something.
type Write struct {
	Verb  string // as RBAC names it
	Query kube.Query
}

// Permissions asks the API server whether Slipway may make each of the writes.
func Permissions(ctx context.Context, c *kube.Client, writes []Write) (fleet.Result, error) {
	k := Check{Cause: fleet.CausePermission}
	var missing []fleet.Offender
	var failure error
	for _, w := range writes {
		var allowed bool
		if allowed, failure = c.Can(ctx, w.Verb, w.Query); failure != nil {
			break
		}
		rule := fleet.Offender{Name: "RBAC rule: " + kube.Rule(w.Verb, w.Query.Resource)}
		if w.Query.Namespace != "" {
			rule.Name += ", in namespace " + w.Query.Namespace
		}
		if !allowed && !slices.Contains(missing, rule) {
			missing = append(missing, rule)
		}
	}
	k.Found(fleet.Blocker, "Slipway lacks "+display.Count(len(missing), "RBAC rule")+" for the plan's writes", missing)
	if err := k.tolerate(failure); err != nil {
		return fleet.Result{}, err
	}
	return k.OrPass("Slipway may make the plan's " + display.Count(len(writes), "write"))[0], nil
}
