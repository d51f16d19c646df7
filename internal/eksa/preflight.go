package eksa

import (
	"context"
	"slices"
	"time"

	"slipway/internal/fleet"
	"slipway/internal/kube"
	"slipway/internal/preflight"
)

// Preflight adds what EKS Anywhere's controller finds only after the write. Its webhook
// accepts the version, and then refuses the way back as a downgrade.
func (d Driver) Preflight(ctx context.Context, t fleet.Target, plan fleet.Plan, removed []fleet.Removal) ([]fleet.Result, error) {
	results, err := d.Driver.Preflight(ctx, t, plan, removed)
	if err != nil {
		return nil, err
	}
	client, err := d.Clients.For(t)
	if err != nil {
		return nil, err
	}
	found, err := kube.List[cluster](ctx, client, ownerResolver{}.Query(t.Cluster.Source))
	if why, err := preflight.Gap(err); err != nil || why != "" || len(found) != 1 {
		return append(results, fleet.NewResult(CauseBundle, fleet.Unchecked, "The EKS Anywhere Cluster could not be read")), err
	}
	c := found[0]
	bundle, err := c.checkBundle(ctx, client, d.Lifecycle, plan, time.Now())
	if err != nil {
		return nil, err
	}
	templates, err := c.checkTemplateRefs(ctx, client, plan)
	return slices.Concat(results, bundle, templates, preflight.Flags(d.Lifecycle, plan, c.configs(plan), nil)), err
}

// read gets one of EKS Anywhere's objects. It fails with fault.NotFound for a kind that is not served, too.
func read[T any](ctx context.Context, client *kube.Client, kind, namespace, name string) (object T, err error) {
	resource, err := client.ResourceOf(ctx, Clusters.Group, kind, Clusters.Version)
	if err != nil {
		return object, err
	}
	return kube.Get[T](ctx, client, kube.Query{Resource: resource, Namespace: namespace, Name: name})
}
