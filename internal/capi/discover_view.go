package capi

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"slipway/internal/display"
	"slipway/internal/fleet"
	"slipway/internal/kube"
	"slipway/internal/machineimage"
)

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

	described map[*cluster]*description // by the last listing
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
	v.machines = kube.AddTrimmedCache(caches, m.queryAll("machines"), trimMachine)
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

// members are the cached objects of one cluster. A cache replaces an object that changes, so equal pointers mean equal objects.
type members struct {
	cluster                  *cluster
	controlPlane             *controlPlane
	etcd                     *etcdCluster
	deployments, sets, pools []*deployment
	machines, etcdMachines   []*listedMachine
	decodeErrors             []string
}

func (m *members) equal(other *members) bool {
	return m.cluster == other.cluster && m.controlPlane == other.controlPlane && m.etcd == other.etcd &&
		slices.Equal(m.deployments, other.deployments) && slices.Equal(m.sets, other.sets) && slices.Equal(m.pools, other.pools) &&
		slices.Equal(m.machines, other.machines) && slices.Equal(m.etcdMachines, other.etcdMachines) && slices.Equal(m.decodeErrors, other.decodeErrors)
}

func (m *members) sort() {
	for _, groups := range [][]*deployment{m.deployments, m.sets, m.pools} {
		slices.SortFunc(groups, func(a, b *deployment) int { return cmp.Compare(a.Meta.Name, b.Meta.Name) })
	}
	for _, machines := range [][]*listedMachine{m.machines, m.etcdMachines} {
		slices.SortFunc(machines, func(a, b *listedMachine) int { return cmp.Compare(a.Name, b.Name) })
	}
	slices.Sort(m.decodeErrors)
}

// ages reports whether the cluster's description changes with time alone. It says for how long a Machine has been joining or leaving.
func (m *members) ages() bool {
	leaving := func(l *listedMachine) bool { return l.Deleted != nil }
	joining := func(l *listedMachine) bool { return l.Node == "" || l.Traits.Value().nodeInfo.KubeletVersion == "" }
	return slices.ContainsFunc(m.machines, leaving) || slices.ContainsFunc(m.machines, joining) || slices.ContainsFunc(m.etcdMachines, leaving)
}

// byCluster sorts the cached objects into their clusters.
func (v *view) byCluster() []*members {
	type key struct{ namespace, kind, name string }
	clusters, undecodable := v.clusters(), v.undecodable()
	for _, u := range undecodable {
		if u.Kind == (schema.GroupKind{Group: kube.ClusterAPIGroup, Kind: "Cluster"}) { // an undecodable Cluster still exists
			clusters = append(clusters, &cluster{Meta: u.Meta})
		}
	}
	all, byName := make([]*members, len(clusters)), make(map[key]*members, 2*len(clusters))
	for i, c := range clusters {
		all[i] = &members{cluster: c}
		for _, named := range []ref{{Kind: "Cluster", Name: c.Meta.Name}, c.Spec.ControlPlane, c.Spec.ManagedEtcd} {
			byName[key{c.Meta.Namespace, named.Kind, named.Name}] = all[i]
		}
	}
	var unmatched members
	clusterWith := func(namespace, kind, name string) *members {
		return cmp.Or(byName[key{namespace, kind, name}], &unmatched)
	}
	clusterOf := func(meta kube.Meta) *members {
		return clusterWith(meta.Namespace, "Cluster", meta.Labels[clusterNameLabel])
	}

	for kind, cache := range v.controlPlanes {
		for _, cp := range cache.items() {
			clusterWith(cp.Meta.Namespace, kind, cp.Meta.Name).controlPlane = cp
		}
	}
	for _, e := range v.etcds() {
		clusterWith(e.Meta.Namespace, etcdKind, e.Meta.Name).etcd = e
	}
	for _, d := range v.deployments() {
		m := clusterOf(d.Meta)
		m.deployments = append(m.deployments, d)
	}
	for _, s := range v.sets() {
		m := clusterOf(s.Meta)
		m.sets = append(m.sets, s)
	}
	for _, p := range v.pools() {
		m := clusterOf(p.Meta)
		m.pools = append(m.pools, p)
	}
	for _, l := range v.machines() {
		if t := l.Traits.Value(); t.label(etcdLabel) != "" {
			m := clusterWith(t.namespace, etcdKind, t.label(etcdLabel))
			m.etcdMachines = append(m.etcdMachines, l)
		} else {
			m := clusterWith(t.namespace, "Cluster", t.label(clusterNameLabel))
			m.machines = append(m.machines, l)
		}
	}
	for _, u := range undecodable {
		m := clusterOf(u.Meta)
		switch etcd := u.Meta.Labels[etcdLabel]; {
		case !strings.HasSuffix(u.Kind.Group, kube.ClusterAPIGroup):
			continue // the hook reports its own kinds
		case u.Kind.Kind == "Machine" && etcd != "":
			m = clusterWith(u.Meta.Namespace, etcdKind, etcd)
		case u.Kind.Kind == "Cluster", isControlPlane(u.Kind.Kind), u.Kind.Kind == etcdKind:
			m = clusterWith(u.Meta.Namespace, u.Kind.Kind, u.Meta.Name)
		}
		m.decodeErrors = append(m.decodeErrors, u.Why)
	}
	for _, m := range all {
		m.sort()
	}
	return all
}

// description is a cluster as its members alone show it.
type description struct {
	members   *members
	source    fleet.Source
	templates []Template // for each group, the object that pins its image
}

func (v *view) describe(m *members, now time.Time) description {
	o := objects{
		cluster: *m.cluster, controlPlane: m.controlPlane, etcd: m.etcd, etcdDenied: v.etcdDenied, imageFields: v.imageFields,
		deployments: values(m.deployments), sets: values(m.sets), pools: values(m.pools), machines: expand(m.machines), etcdMachines: expand(m.etcdMachines),
		minorOnly: v.hook != nil && v.hook.PicksPatch(m.cluster.Meta.Namespace),
	}
	o.controlPlaneDenied = v.controlPlanes[o.controlPlaneKind()].denied
	o.setOwner(nil)
	s, templates := o.source(now)
	s.Paused, s.Undecodable = o.cluster.paused(), display.ListNames(m.decodeErrors)
	s.PoolsDenied, s.EtcdDenied = v.poolsDenied, v.etcdDenied
	return description{m, s, templates}
}

func values[T any](pointers []*T) (list []T) {
	for _, p := range pointers {
		list = append(list, *p)
	}
	return list
}

// sources lists the clusters, and notes where each group's image is to be read. It describes only those that have changed since the last listing.
func (v *view) sources(now time.Time, templates GroupTemplates) []fleet.Source {
	all := v.byCluster()
	slices.SortFunc(all, func(a, b *members) int {
		return cmp.Or(cmp.Compare(a.cluster.Meta.Namespace, b.cluster.Meta.Namespace), cmp.Compare(a.cluster.Meta.Name, b.cluster.Meta.Name))
	})
	sources, described := make([]fleet.Source, len(all)), make(map[*cluster]*description, len(all))
	for i, m := range all {
		d := v.described[m.cluster]
		if d == nil || !m.equal(d.members) || m.ages() {
			d = new(v.describe(m, now))
		}
		described[m.cluster], sources[i] = d, d.source
		sources[i].Groups = slices.Clone(d.source.Groups) // the hook and the image cache add to them
		for j, template := range d.templates {
			if template.Name != "" {
				templates[&sources[i].Groups[j]] = template
			}
		}
	}
	v.described = described
	return sources
}
