package capi

import (
	"context"
	"net/http"
	"reflect"
	"sync"
	"sync/atomic"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"slipway/internal/fleet"
	"slipway/internal/kube"
	capisim "slipway/internal/sandbox/capi"
)

// watch starts a watch, and returns a function that checks that an action makes it fire.
// It first waits for that many sets of caches to sync, since their first events would pass for the action's.
func (s *simulation) watch(step fleet.Step, sets int64) (expectEvent func(name string, action func())) {
	s.t.Helper()
	var events atomic.Int64
	var watching sync.WaitGroup
	watching.Go(func() {
		if err := (Driver{}).Watch(s.t.Context(), s.target, step, func() { events.Add(1) }); err != nil {
			s.t.Error(err)
		}
	})
	s.t.Cleanup(watching.Wait)
	if !eventually(s.t, func() bool { return events.Load() == sets }) {
		s.t.Fatalf("the watch began with %d events, want %d", events.Load(), sets)
	}
	return func(name string, action func()) {
		before := events.Load()
		action()
		if !eventually(s.t, func() bool { return events.Load() > before }) {
			s.t.Fatalf("no event for %s", name)
		}
	}
}

func TestWatchFiresForEachKindThatAGateReads(t *testing.T) {
	inBothVersions(t, func(t *testing.T, apiVersion string) {
		s := simulate(t, apiVersion, small)
		s.prod.Freeze(true)
		expectEvent := s.watch(s.plan("").Steps[0], 1)
		for _, resource := range []string{"clusters", "kubeadmcontrolplanes", "machinedeployments", "machinesets", "machines"} {
			list, err := s.resource(resource).List(t.Context(), metav1.ListOptions{})
			check(t, err)
			expectEvent(resource, func() { s.patch(resource, list.Items[0].GetName(), `{"status": {"phase": "Edited"}}`) })
		}
	})
}

func TestWatchFiresForEtcd(t *testing.T) {
	t.Parallel()
	s := simulate(t, "v1beta2", small, func(c *capisim.ClusterSpec) { c.ManagedEtcd = true })
	s.prod.Freeze(true)
	s.target.Cluster.Source.Etcd.Name = "prod-etcd"
	expectEvent := s.watch(fleet.Step{}, 1)
	expectEvent(etcdKind, func() { s.mgmt.Edit(etcdKind, "default", "prod-etcd", `{"status": {"ready": false}}`) })
}

func TestWatchFiresForTheNetworkInTheStepsThatCheckIt(t *testing.T) {
	t.Parallel()
	for _, phase := range []fleet.PhaseName{fleet.PhaseCNI, fleet.PhaseVerify} {
		s := simulate(t, "v1beta2", small)
		expectEvent := s.watch(fleet.Step{Phase: phase}, 2)
		expectEvent("the DaemonSet", func() { s.prod.BreakCNI(true) })
	}
}

func TestPeekAgreesWithObserveWhileAWatchRunsAndAsksTheServerForNoObject(t *testing.T) {
	inBothVersions(t, func(t *testing.T, apiVersion string) {
		s := simulate(t, apiVersion, small)
		s.prod.Freeze(true)
		var lists atomic.Int32
		s.intercept(func(r *http.Request) int {
			if !r.URL.Query().Has("watch") {
				lists.Add(1)
			}
			return 0
		})
		d, step := Driver{Clients: new(kube.Clients)}, s.plan("").Steps[0]
		s.target.Client.ClusterID, s.target.Cluster.Source.Groups = "mgmt", []fleet.Group{{Kind: kubeadmKind, Name: "prod-cp", ControlPlane: true}}
		_, err := d.Apply(t.Context(), s.target, step)
		check(t, err)
		fresh, err := d.Observe(t.Context(), s.target, step)
		check(t, err)

		ctx, stop := context.WithCancel(t.Context())
		synced, ended := make(chan struct{}), make(chan error)
		go func() { ended <- d.Watch(ctx, s.target, step, sync.OnceFunc(func() { close(synced) })) }()
		<-synced
		before := lists.Load()
		if cached, ok := d.Peek(t.Context(), s.target, step); !ok || !reflect.DeepEqual(cached, fresh) || lists.Load() != before {
			t.Errorf("got %+v and %t after %d requests, want %+v", cached, ok, lists.Load()-before, fresh)
		}
		if _, err := d.Observe(t.Context(), s.target, step); err != nil || lists.Load()-before < 6 {
			t.Errorf("Observe made %d requests beside a watch: %v", lists.Load()-before, err)
		}
		stop()
		check(t, <-ended)
		if _, ok := d.Peek(t.Context(), s.target, step); ok {
			t.Error("a cache outlived its watch")
		}
	})
}
