//go:build e2e

package e2e

import (
	"context"
	"strings"
	"sync"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/dynamic"

	"slipway/internal/sandbox/anywhere"
)

// simulator runs the controllers of etcdadm, AWS's fork and EKS Anywhere for one of the rig's clusters.
type simulator struct {
	*anywhere.Simulator
	name string
	turn sync.Mutex // an install may not overlap a step
}

func newSimulator(namespace, name string) *simulator {
	return &simulator{name: name, Simulator: anywhere.New(anywhere.Config{
		Management: dynamic.NewForConfigOrDie(management.Admin), APIVersion: "v1beta2",
		Namespace: namespace, Name: name, ControlPlane: name + "-cp",
	})}
}

// run steps until the test ends. Call it before the cluster is made: it must outlast that, whose deletion waits for etcd's Machines.
func (s *simulator) run(t *testing.T) {
	ctx, stop := context.WithCancel(context.Background())
	var running sync.WaitGroup
	t.Cleanup(running.Wait)
	t.Cleanup(stop)
	running.Go(func() {
		for tick := time.Tick(500 * time.Millisecond); ctx.Err() == nil; <-tick {
			s.turn.Lock()
			if _, err := s.Step(ctx); err != nil && ctx.Err() == nil {
				t.Logf("the simulator will retry: %v", err)
			}
			s.turn.Unlock()
		}
	})
}

func (s *simulator) installEtcd(ctx context.Context) ([]string, error) {
	s.turn.Lock()
	defer s.turn.Unlock()
	return s.InstallEtcd(ctx, anywhere.Etcd{TemplateKind: "DockerMachineTemplate", TemplateName: s.name + "-etcd"})
}

// installCluster hands the cluster to EKS Anywhere, until the test ends.
func (s *simulator) installCluster(t *testing.T, provider anywhere.Provider) {
	t.Helper()
	s.turn.Lock()
	defer s.turn.Unlock()
	must(t, s.InstallCluster(t.Context(), anywhere.Cluster{Namespace: "default", Provider: provider, Management: "management"}))
	t.Cleanup(func() {
		kind := strings.TrimSuffix(provider.TemplateKind(), "Template") + "Config"
		must(t, asAdmin(anywhereVersion, "Cluster", "default").Delete(context.Background(), s.name, metav1.DeleteOptions{}))
		must(t, asAdmin(anywhereVersion, kind, "default").DeleteCollection(context.Background(), metav1.DeleteOptions{}, metav1.ListOptions{}))
	})
}
