package capi

import (
	"context"
	"sync"
	"time"

	"slipway/internal/fleet"
	"slipway/internal/kube"
	"slipway/internal/machineimage"
)

// discoveryPace combines a burst of events into one report.
var discoveryPace = kube.Pace{PerObject: 40 * time.Microsecond, Min: 250 * time.Millisecond, Max: 2 * time.Second}

// Discoverer finds the clusters of a management cluster. It never writes.
type Discoverer struct {
	Clients *kube.Clients
	// ImageFields are the config's image fields, in addition to the built-in ones.
	ImageFields machineimage.Kinds
	Hook        DiscoveryHook // may be nil
}

// DiscoveryHook lets a driver that builds on this one describe the clusters that it owns.
type DiscoveryHook interface {
	// AddCaches adds the kinds that the driver reads, and returns the function that adds the driver's details to each listing.
	AddCaches(context.Context, *kube.Client, *kube.Caches) (enrich func([]fleet.Source, GroupTemplates), err error)
	// PicksPatch reports whether an owner picks the patch for the clusters of a namespace, so that kubelets may differ in it.
	PicksPatch(namespace string) bool
}

// Kubeconfig returns the kubeconfig for a discovered cluster's own API server.
func (d Discoverer) Kubeconfig(ctx context.Context, t fleet.Target) (fleet.Kubeconfig, error) {
	client, err := d.Clients.For(t)
	if err != nil {
		return nil, err
	}
	return workloadKubeconfig(ctx, client, t.Cluster.Source)
}

// CheckAccess checks that Slipway may list Cluster API's core kinds, and returns the resources that WatchClusters would watch.
func (d Discoverer) CheckAccess(ctx context.Context, t fleet.Target) (resources []string, err error) {
	found, err := d.newDiscovery(ctx, t)
	if err != nil {
		return nil, err
	}
	return found.caches.CheckAccess(ctx)
}

// WatchClusters reports a management cluster's clusters, sorted by namespace and name, at first and after each change,
// until ctx ends or report fails. An incomplete listing has no clusters.
func (d Discoverer) WatchClusters(ctx context.Context, t fleet.Target, report func(fleet.Listing) error) error {
	found, err := d.newDiscovery(ctx, t)
	if err != nil {
		return err
	}
	var reading sync.WaitGroup
	defer reading.Wait()
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	reading.Go(func() { found.images.run(ctx) })
	return found.caches.Run(ctx, discoveryPace, func(state kube.SyncState) error {
		listing := fleet.Listing{Complete: state.Complete, Stale: state.Stale}
		if listing.Complete {
			listing.Sources = found.sources(ctx)
		}
		return report(listing)
	})
}

// discovery holds the caches of one management cluster.
type discovery struct {
	caches *kube.Caches
	images *imageCache
	view   *view
	enrich func([]fleet.Source, GroupTemplates)
}

// newDiscovery starts nothing yet.
func (d Discoverer) newDiscovery(ctx context.Context, t fleet.Target) (discovery, error) {
	m, err := connect(ctx, d.Clients, t)
	if err != nil {
		return discovery{}, err
	}
	caches := kube.NewCaches(m.client)
	v, err := m.view(ctx, caches)
	v.imageFields, v.hook = d.ImageFields, d.Hook
	enrich := func([]fleet.Source, GroupTemplates) {}
	if err == nil && d.Hook != nil {
		enrich, err = d.Hook.AddCaches(ctx, m.client, caches)
	}
	return discovery{caches, newImageCache(m, d.ImageFields, caches.Changed), &v, enrich}, err
}

// sources lists the clusters in the caches.
func (d discovery) sources(ctx context.Context) []fleet.Source {
	templates := GroupTemplates{}
	sources := d.view.sources(time.Now(), templates)
	d.enrich(sources, templates)
	d.images.describe(ctx, templates)
	return sources
}
