package capi

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"slipway/internal/display"
	"slipway/internal/fleet"
	"slipway/internal/kube"
	"slipway/internal/machineimage"
)

// discoveryDebounce combines a burst of events into one report.
const discoveryDebounce = 250 * time.Millisecond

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
	return found.caches.Run(ctx, discoveryDebounce, func(state kube.SyncState) error {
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
	view   view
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
	return discovery{caches, newImageCache(m, d.ImageFields, caches.Changed), v, enrich}, err
}

// sources lists the clusters in the caches.
func (d discovery) sources(ctx context.Context) []fleet.Source {
	templates := GroupTemplates{}
	sources := d.view.sources(time.Now(), templates)
	d.enrich(sources, templates)
	d.images.describe(ctx, templates)
	return sources
}

// view reads a whole management cluster from the informers' caches.
type view struct {
	clusters      func() []*cluster
	controlPlanes map[string]controlPlaneCache // by kind
	deployments   func() []*deployment
	sets          func() []*machineSet
	machines      func() []*listedMachine
	pools         func() []*machinePool
	etcds         func() []*etcdCluster
	etcdDenied    string
	poolsDenied   string
	undecodable   func() []kube.Undecodable
	imageFields   machineimage.Kinds
	hook          DiscoveryHook
}

func (m management) view(ctx context.Context, caches *kube.Caches) (v view, err error) {
	pools, hasPools, err := m.pools(ctx)
	if err != nil {
		return v, err
	}
	v.undecodable = caches.Undecodable
	v.clusters = kube.AddCache[cluster](caches, m.queryAll("clusters"))
	v.deployments = kube.AddCache[deployment](caches, m.queryAll("machinedeployments"))
	v.sets = kube.AddCache[machineSet](caches, m.queryAll("machinesets"))
	v.machines = kube.AddTrimmedCache(caches, m.queryAll("machines"), newMachineTrimmer().trim)
	if v.controlPlanes, err = m.cacheControlPlanes(ctx, caches); err != nil {
		return v, err
	}
	var err1, err2 error
	v.pools, v.poolsDenied, err1 = kube.AddOptionalCache[machinePool](ctx, caches, pools, hasPools)
	v.etcds, v.etcdDenied, err2 = kube.AddOptionalCache[etcdCluster](ctx, caches, kube.Query{Resource: etcdClusters}, len(m.apis[etcdClusters.Group]) > 0)
	return v, cmp.Or(err1, err2)
}

type controlPlaneCache struct {
	items  func() []*controlPlane
	denied string // why the kind may not be listed, if so
}

// cacheControlPlanes requires only the right to list KubeadmControlPlanes, so that a role without the others still serves its kubeadm clusters.
func (m management) cacheControlPlanes(ctx context.Context, caches *kube.Caches) (map[string]controlPlaneCache, error) {
	byKind := map[string]controlPlaneCache{}
	for _, kind := range slices.Sorted(maps.Keys(providers)) {
		var cache controlPlaneCache
		q, served, err := m.controlPlanes(ctx, kind)
		if served && kind == kubeadmKind {
			cache.items = kube.AddCache[controlPlane](caches, q)
		} else if err == nil {
			cache.items, cache.denied, err = kube.AddOptionalCache[controlPlane](ctx, caches, q, served)
		}
		if err != nil {
			return nil, err
		}
		byKind[kind] = cache
	}
	return byKind, nil
}

func (v view) sources(now time.Time, templates GroupTemplates) []fleet.Source {
	type key struct{ namespace, kind, name string }
	var all []*objects
	byName := map[key]*objects{}
	clusters, undecodable := v.clusters(), v.undecodable()
	for _, u := range undecodable {
		if u.Kind == (schema.GroupKind{Group: kube.ClusterAPIGroup, Kind: "Cluster"}) { // an undecodable Cluster still exists
			clusters = append(clusters, &cluster{Meta: u.Meta})
		}
	}
	for _, c := range clusters {
		o := &objects{cluster: *c, etcdDenied: v.etcdDenied, imageFields: v.imageFields}
		o.minorOnly = v.hook != nil && v.hook.PicksPatch(c.Meta.Namespace)
		o.controlPlaneDenied = v.controlPlanes[o.controlPlaneKind()].denied
		all = append(all, o)
		for _, named := range []ref{{Kind: "Cluster", Name: c.Meta.Name}, c.Spec.ControlPlane, c.Spec.ManagedEtcd} {
			byName[key{c.Meta.Namespace, named.Kind, named.Name}] = o
		}
	}
	var unmatched objects
	clusterWith := func(meta kube.Meta, kind, name string) *objects {
		return cmp.Or(byName[key{meta.Namespace, kind, name}], &unmatched)
	}
	clusterOf := func(meta kube.Meta) *objects { return clusterWith(meta, "Cluster", meta.Labels[clusterNameLabel]) }

	for kind, cache := range v.controlPlanes {
		for _, cp := range cache.items() {
			clusterWith(cp.Meta, kind, cp.Meta.Name).controlPlane = cp
		}
	}
	for _, e := range v.etcds() {
		clusterWith(e.Meta, etcdKind, e.Meta.Name).etcd = e
	}
	for _, d := range v.deployments() {
		clusterOf(d.Meta).deployments = append(clusterOf(d.Meta).deployments, *d)
	}
	for _, s := range v.sets() {
		clusterOf(s.Meta).sets = append(clusterOf(s.Meta).sets, *s)
	}
	for _, p := range v.pools() {
		clusterOf(p.Meta).pools = append(clusterOf(p.Meta).pools, *p)
	}
	machines, etcdMachines := map[*objects][]*listedMachine{}, map[*objects][]*listedMachine{}
	for _, m := range v.machines() {
		if meta := m.Common.Meta; meta.Labels[etcdLabel] != "" {
			o := clusterWith(meta, etcdKind, meta.Labels[etcdLabel])
			etcdMachines[o] = append(etcdMachines[o], m)
		} else {
			machines[clusterOf(meta)] = append(machines[clusterOf(meta)], m)
		}
	}

	decodeErrors := map[*objects][]string{}
	for _, u := range undecodable {
		o := clusterOf(u.Meta)
		switch etcd := u.Meta.Labels[etcdLabel]; {
		case !strings.HasSuffix(u.Kind.Group, kube.ClusterAPIGroup):
			continue // the hook reports its own kinds
		case u.Kind.Kind == "Machine" && etcd != "":
			o = clusterWith(u.Meta, etcdKind, etcd)
		case u.Kind.Kind == "Cluster", isControlPlane(u.Kind.Kind), u.Kind.Kind == etcdKind:
			o = clusterWith(u.Meta, u.Kind.Kind, u.Meta.Name)
		}
		decodeErrors[o] = append(decodeErrors[o], u.Why)
	}

	sources := make([]fleet.Source, len(all))
	for i, o := range all {
		o.setOwner(nil)
		o.machines, o.etcdMachines = expand(machines[o]), expand(etcdMachines[o])
		sources[i] = o.source(now, templates)
		o.machines, o.etcdMachines = nil, nil
		sources[i].Paused, sources[i].Undecodable = o.cluster.paused(), display.ListNames(decodeErrors[o])
		sources[i].PoolsDenied, sources[i].EtcdDenied = v.poolsDenied, v.etcdDenied
	}
	slices.SortFunc(sources, func(a, b fleet.Source) int {
		return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
	})
	return sources
}
