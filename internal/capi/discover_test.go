package capi

import (
	"errors"
	"net/http"
	"path"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/google/go-cmp/cmp"

	"slipway/internal/fault"
	"slipway/internal/fleet"
	"slipway/internal/kube"
	"slipway/internal/sandbox/apiserver"
	capisim "slipway/internal/sandbox/capi"
)

func TestFollowReportsClustersAsTheyComeChangeAndGo(t *testing.T) {
	inBothVersions(t, func(t *testing.T, apiVersion string) {
		s := simulate(t, apiVersion, small, func(c *capisim.ClusterSpec) { c.Labels = map[string]string{"env": "prod"} })
		var latest atomic.Pointer[[]fleet.Source]
		var following sync.WaitGroup
		following.Go(func() {
			err := Discoverer{}.WatchClusters(t.Context(), s.target, func(listing fleet.Listing) error {
				latest.Store(&listing.Sources)
				return nil
			})
			if t.Context().Err() == nil {
				t.Errorf("Follow stopped: %v", err)
			}
		})
		t.Cleanup(following.Wait)
		await := func(what string, holds func([]fleet.Source) bool) []fleet.Source {
			t.Helper()
			if !eventually(t, func() bool { return latest.Load() != nil && holds(*latest.Load()) }) {
				t.Fatalf("never saw %s in %+v", what, latest.Load())
			}
			return *latest.Load()
		}

		_, nodes, err := kube.Inspector{}.Inspect(t.Context(), fleet.Target{Kubeconfig: s.prod.Kubeconfig()})
		check(t, err)
		if n := nodes[1]; nodes[0].Pool != "prod-cp" || n.Pool != "prod-md" || n.OS == "" || n.Kernel == "" || n.Runtime == "" || n.Arch != "amd64" {
			t.Errorf("got the Nodes %+v", nodes)
		}
		group := func(kind, name string) fleet.Group {
			return fleet.Group{
				Kind: kind, Name: name, ControlPlane: kind == kubeadmKind, Version: oldVersion, Replicas: 1, Ready: 1,
				TemplateKind: "AWSMachineTemplate", Template: name, TakesImage: true,
				ImageProblem: "AWSMachineTemplate " + name + " pins no image, so one is looked up by the version",
				Systems:      []fleet.NodeInfo{nodes[0].NodeInfo},
			}
		}
		want := s.target.Cluster.Source
		want.Labels, want.Version = map[string]string{"env": "prod"}, oldVersion
		want.Etcd.Mode = fleet.EtcdStacked
		want.Groups = []fleet.Group{group(kubeadmKind, "prod-cp"), group(deploymentKind, "prod-md")}
		if diff := cmp.Diff([]fleet.Source{want}, await("a report", func([]fleet.Source) bool { return true })); diff != "" {
			t.Errorf("the first report (-want +got):\n%s", diff)
		}

		namesake := prodSpec()
		namesake.Namespace, namesake.Paused = "team", true
		s.mgmt.AddCluster(namesake)
		await("a paused namesake", func(all []fleet.Source) bool {
			return len(all) == 2 && cmp.Equal(all[0], want) && all[1].Refusal == "Cluster prod is paused" && all[1].Paused
		})

		step := s.plan("").Steps[0]
		s.prod.Freeze(true)
		check(t, s.apply(step))
		await("a roll, at the version that still runs", func(all []fleet.Source) bool { return all[0].Groups[0].Rolling && all[0].Version == oldVersion })
		s.prod.Freeze(false)
		await("its end", func(all []fleet.Source) bool { return !all[0].Groups[0].Rolling && all[0].Version == newVersion })

		s.mgmt.SetFault(apiserver.Down)
		s.mgmt.SetFault(apiserver.Healthy)
		s.remove("clusters", "prod")
		await("a removal after an outage", func(all []fleet.Source) bool { return len(all) == 1 && all[0].Namespace == "team" })
	})
}

func TestFollowEndsWhenAReportFails(t *testing.T) {
	t.Parallel()
	s, full := simulate(t, "v1beta2", small), errors.New("the disk is full")
	if err := (Discoverer{}).WatchClusters(t.Context(), s.target, func(fleet.Listing) error { return full }); !errors.Is(err, full) {
		t.Errorf("got %v, want %v", err, full)
	}
}

func TestProbeFindsEachKindThatMayNotBeListed(t *testing.T) {
	t.Parallel()
	s := simulate(t, "v1beta2", small)
	probe := func(kubeconfig fleet.Kubeconfig) error {
		_, err := Discoverer{}.CheckAccess(t.Context(), fleet.Target{Kubeconfig: kubeconfig})
		return err
	}
	check(t, probe(s.target.Kubeconfig))
	expectError(t, probe(s.prod.Kubeconfig()), fault.Unavailable, "serves neither v1beta1 nor v1beta2")

	for _, resource := range []string{"clusters", "kubeadmcontrolplanes", "machinedeployments", "machinesets", "machines"} {
		s.intercept(func(r *http.Request) int {
			if path.Base(r.URL.Path) == resource {
				return http.StatusForbidden
			}
			return 0
		})
		expectError(t, probe(s.target.Kubeconfig), fault.Refused, "403")
	}
}

func TestADiscoveredClusterIsReachedThroughItsSecret(t *testing.T) {
	t.Parallel()
	s := simulate(t, "v1beta2", small)
	kubeconfig, err := Discoverer{}.Kubeconfig(t.Context(), s.target)
	check(t, err)
	report, _, err := kube.Inspector{}.Inspect(t.Context(), fleet.Target{Kubeconfig: kubeconfig})
	check(t, err)
	if report.Version != oldVersion || report.Nodes != 2 {
		t.Errorf("reached %+v, want prod", report)
	}

	s.remove("secrets", "prod-kubeconfig")
	_, err = Discoverer{}.Kubeconfig(t.Context(), s.target)
	expectError(t, err, fault.NotFound, "cannot read Secret default/prod-kubeconfig")
}
