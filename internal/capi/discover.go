package capi

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"slipway/internal/fleet"
	"slipway/internal/kube"
)

// discoveryPace gathers a burst of events into one report.
const discoveryPace = 250 * time.Millisecond

// Discoverer finds the clusters of a management cluster. It never writes.
type Discoverer struct{}

// Kubeconfig returns the means to reach a discovered cluster's own API server.
func (Discoverer) Kubeconfig(ctx context.Context, t fleet.Target) (fleet.Kubeconfig, error) {
	client, err := kube.Connect(t.Kubeconfig)
	if err != nil {
		return nil, err
	}
	return workloadKubeconfig(ctx, client, t.Cluster.Source)
}

// Probe checks that the kubeconfig may list all that Follow watches. An
// informer that may not just retries in silence, and no cluster would appear.
func (Discoverer) Probe(ctx context.Context, kubeconfig fleet.Kubeconfig) error {
	m, err := connect(ctx, kubeconfig)
	if err != nil {
		return err
	}
	queries := []kube.Query{m.all("clusters"), m.all("machinedeployments"), m.all("machinesets"), m.all("machines")}
	if q, served, err := m.controlPlanes(ctx); err != nil {
		return err
	} else if served {
		queries = append(queries, q)
	}
	for _, q := range queries {
		q.Name = "slipway-probe" // matches nothing, so the answer is small
		if _, err := kube.List[struct{}](ctx, m.client, q); err != nil {
			return err
		}
	}
	return nil
}

// Follow reports all the clusters of a management cluster, at first and after
// each change, until ctx ends or report fails. A report is never partial.
func (Discoverer) Follow(ctx context.Context, kubeconfig fleet.Kubeconfig, report func([]fleet.Source) error) error {
	m, err := connect(ctx, kubeconfig)
	if err != nil {
		return err
	}
	controlPlaneQuery, served, err := m.controlPlanes(ctx)
	if err != nil {
		return err
	}

	dirty := make(chan struct{}, 1)
	changed := func() {
		select {
		case dirty <- struct{}{}:
		default:
		}
	}
	v := view{
		clusters:      kube.NewMirror[cluster](m.client, m.all("clusters"), changed),
		controlPlanes: kube.NewMirror[controlPlane](m.client, controlPlaneQuery, changed),
		deployments:   kube.NewMirror[deployment](m.client, m.all("machinedeployments"), changed),
		sets:          kube.NewMirror[machineSet](m.client, m.all("machinesets"), changed),
		machines:      kube.NewMirror[machine](m.client, m.all("machines"), changed),
		eksAnywhere:   len(m.apis[eksAnywhereGroup]) > 0,
	}
	mirrors := []mirror{v.clusters, v.deployments, v.sets, v.machines}
	if served {
		mirrors = append(mirrors, v.controlPlanes)
	}

	var running sync.WaitGroup
	defer running.Wait()
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	for _, each := range mirrors {
		running.Go(func() { each.Run(ctx) })
	}
	for _, each := range mirrors {
		synced := func(context.Context) (bool, error) { return each.Synced(), nil }
		if err := wait.PollUntilContextCancel(ctx, 20*time.Millisecond, true, synced); err != nil {
			return err
		}
	}

	changed()
	return wait.PollUntilContextCancel(ctx, discoveryPace, true, func(ctx context.Context) (bool, error) {
		select {
		case <-dirty:
			return false, report(v.sources(time.Now()))
		case <-ctx.Done():
			return false, ctx.Err()
		}
	})
}

type mirror interface {
	Run(context.Context)
	Synced() bool
}

// view is a whole management cluster, as its informers last saw it.
type view struct {
	clusters      *kube.Mirror[cluster]
	controlPlanes *kube.Mirror[controlPlane]
	deployments   *kube.Mirror[deployment]
	sets          *kube.Mirror[machineSet]
	machines      *kube.Mirror[machine]
	eksAnywhere   bool
}

func (v view) sources(now time.Time) []fleet.Source {
	type key struct{ namespace, name string }
	byCluster, byControlPlane := map[key]*objects{}, map[key]*objects{}
	for _, c := range v.clusters.Items() {
		o := &objects{cluster: c, eksAnywhere: v.eksAnywhere}
		byCluster[key{c.Meta.Namespace, c.Meta.Name}] = o
		if c.Spec.ControlPlane.Kind == controlPlaneKind {
			byControlPlane[key{c.Meta.Namespace, c.Spec.ControlPlane.Name}] = o
		}
	}
	for _, cp := range v.controlPlanes.Items() {
		if o := byControlPlane[key{cp.Meta.Namespace, cp.Meta.Name}]; o != nil {
			o.controlPlane = &cp
		}
	}
	var orphans objects
	of := func(meta kube.Meta) *objects {
		return cmp.Or(byCluster[key{meta.Namespace, meta.Labels[clusterNameLabel]}], &orphans)
	}
	for _, d := range v.deployments.Items() {
		of(d.Meta).deployments = append(of(d.Meta).deployments, d)
	}
	for _, s := range v.sets.Items() {
		of(s.Meta).sets = append(of(s.Meta).sets, s)
	}
	for _, m := range v.machines.Items() {
		of(m.Meta).machines = append(of(m.Meta).machines, m)
	}

	sources := make([]fleet.Source, 0, len(byCluster))
	for _, o := range byCluster {
		sources = append(sources, o.source(now))
	}
	slices.SortFunc(sources, func(a, b fleet.Source) int {
		return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
	})
	return sources
}

func (o objects) source(now time.Time) fleet.Source {
	meta, groups := o.cluster.Meta, o.groups()
	s := fleet.Source{
		Namespace: meta.Namespace, Name: meta.Name, UID: meta.UID, Labels: meta.Labels,
		Refusal: cmp.Or(o.refusal(), o.paused(groups...)),
	}
	for _, g := range groups {
		if g.isControlPlane() {
			s.Version = g.runningVersion()
		}
		s.Groups = append(s.Groups, fleet.Group{
			Kind: g.ref.Kind, Name: g.ref.Name, ControlPlane: g.isControlPlane(),
			Version: fleet.Quote(g.spec.Version), Replicas: g.replicas, Ready: g.status.Ready, Rolling: g.rolling(now) != "",
			TemplateKind: g.spec.Infrastructure.Kind, Template: g.spec.Infrastructure.Name,
			TakesImage: imageFields[g.spec.Infrastructure.Kind] != nil,
		})
	}
	return s
}

// runningVersion is the spec's version, unless a kubelet is still older. A spec is only intent.
func (g group) runningVersion() string {
	oldest, err := fleet.ParseVersion(g.spec.Version)
	if err != nil {
		return ""
	}
	for _, m := range g.machines {
		if v, err := fleet.ParseVersion(m.Status.NodeInfo.KubeletVersion); err == nil && v.Compare(oldest) < 0 {
			oldest = v
		}
	}
	return oldest.String()
}
