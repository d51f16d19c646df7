package capi

import (
	"reflect"
	"slices"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"slipway/internal/kube"
)

// viewOf returns a view of one cluster's objects, as they are whenever it is read.
func viewOf(m *members, undecodable *[]kube.Undecodable) *view {
	return &view{
		clusters:      func() []*cluster { return []*cluster{m.cluster} },
		controlPlanes: map[string]controlPlaneCache{kubeadmKind: {items: func() []*controlPlane { return []*controlPlane{m.controlPlane} }}},
		deployments:   func() []*deployment { return m.deployments },
		sets:          func() []*machineSet { return m.sets },
		pools:         func() []*machinePool { return m.pools },
		etcds:         func() []*etcdCluster { return []*etcdCluster{m.etcd} },
		machines:      func() []*listedMachine { return slices.Concat(m.machines, m.etcdMachines) },
		undecodable:   func() []kube.Undecodable { return *undecodable },
	}
}

func cachedCluster() *members {
	o := settled(oldVersion, oldVersion)
	o.addPool(oldVersion)
	o.addEtcd()
	m := &members{cluster: &o.cluster, controlPlane: o.controlPlane, etcd: o.etcd, deployments: []*deployment{&o.deployments[0]}, sets: []*machineSet{&o.sets[0]}, pools: []*machinePool{&o.pools[0]}}
	for _, meta := range []*kube.Meta{&m.deployments[0].Meta, &m.sets[0].Meta, &m.pools[0].Meta} {
		meta.Labels[clusterNameLabel] = "prod"
	}
	for _, each := range o.machines {
		each.Meta.Labels[clusterNameLabel], each.Meta.Created = "prod", metav1.NewTime(noon)
		m.machines = append(m.machines, new(trimMachine(*each)))
	}
	for _, each := range o.etcdMachines {
		each.Meta.Labels[etcdLabel] = "etcd"
		m.etcdMachines = append(m.etcdMachines, new(trimMachine(*each)))
	}
	return m
}

// onEvent does what a cache does on an event.
func onEvent[T any](cached **T, change func(*T)) {
	*cached = new(**cached)
	change(*cached)
}

func TestAListingShowsEachChangeAndThePassingOfTimeAsAFirstListingWould(t *testing.T) {
	var undecodable []kube.Undecodable
	deleted := func(l *listedMachine) { l.Deleted = new(metav1.NewTime(noon)) }
	for name, change := range map[string]func(*members){
		"the Cluster":         func(m *members) { onEvent(&m.cluster, func(c *cluster) { c.Spec.Paused = true }) },
		"the control plane":   func(m *members) { onEvent(&m.controlPlane, func(cp *controlPlane) { cp.Spec.Replicas++ }) },
		"etcd":                func(m *members) { onEvent(&m.etcd, func(e *etcdCluster) { e.Spec.Replicas++ }) },
		"a MachineDeployment": func(m *members) { onEvent(&m.deployments[0], func(d *deployment) { d.Spec.Replicas++ }) },
		"a MachineSet":        func(m *members) { onEvent(&m.sets[0], func(s *machineSet) { s.Spec.Template.Spec.Version = "v1.0.0" }) },
		"a MachinePool":       func(m *members) { onEvent(&m.pools[0], func(p *machinePool) { p.Spec.Replicas++ }) },
		"a Machine is gone":   func(m *members) { m.machines = m.machines[1:] },
		"a member is gone":    func(m *members) { m.etcdMachines = m.etcdMachines[1:] },
		"a Machine leaves":    func(m *members) { onEvent(&m.machines[0], deleted) },
		"a member leaves":     func(m *members) { onEvent(&m.etcdMachines[0], deleted) },
		"a Machine joins": func(m *members) {
			onEvent(&m.controlPlane, func(cp *controlPlane) { cp.Status.UpToDate-- })
			onEvent(&m.machines[0], func(l *listedMachine) { l.Node = "" })
		},
		"an object does not decode": func(m *members) {
			undecodable = []kube.Undecodable{{Kind: schema.GroupKind{Group: kube.ClusterAPIGroup, Kind: "Machine"}, Meta: m.sets[0].Meta, Why: "it is odd"}}
		},
	} {
		t.Run(name, func(t *testing.T) {
			m := cachedCluster()
			undecodable = nil
			v := viewOf(m, &undecodable)
			before := v.sources(noon, GroupTemplates{})
			change(m)
			for _, now := range []time.Time{noon, noon.Add(time.Hour)} {
				got, want := v.sources(now, GroupTemplates{}), viewOf(m, &undecodable).sources(now, GroupTemplates{})
				if !reflect.DeepEqual(got, want) || reflect.DeepEqual(got, before) {
					t.Fatalf("at %s: got %+v, want %+v, which must differ from before", now, got, want)
				}
			}
		})
	}
}

func TestAClusterAtRestIsDescribedOnceAndKeepsNothingOfAnEarlierListing(t *testing.T) {
	m := cachedCluster()
	v := viewOf(m, new([]kube.Undecodable))
	v.sources(noon, GroupTemplates{})[0].Groups[0].Rejected = "by a hook"
	first := v.described[m.cluster]
	slices.Reverse(m.machines) // a cache has no order
	if again := v.sources(noon.Add(time.Hour), GroupTemplates{}); v.described[m.cluster] != first || again[0].Groups[0].Rejected != "" {
		t.Errorf("got %+v, described anew: %t", again, v.described[m.cluster] != first)
	}
}
