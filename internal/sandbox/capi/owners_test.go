package capisim

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"slipway/internal/sandbox/k8s"
	"slipway/internal/sandbox/simtest"
)

var apiVersions = []string{"v1beta1", "v1beta2"}

func add(t *testing.T, apiVersion string, cs ClusterSpec) *Cluster {
	t.Helper()
	cs.Name, cs.Version, cs.ControlPlane, cs.CNI = "prod", oldVersion, 3, "cilium"
	c := NewManagement(simtest.NewHost(t), "mgmt", apiVersion).AddCluster(cs)
	c.stepUntilIdle(t)
	return c
}

func (c *Cluster) stepUntilIdle(t *testing.T) {
	t.Helper()
	c.stepUntil(t, c.Idle)
}

func (c *Cluster) edit(kind, name, patch string) { c.Management.Edit(kind, c.namespace, name, patch) }

// wantMachines checks the machines added so far, given as a count, role and version, such as "3 control-plane v1.34.1".
func (c *Cluster) wantMachines(t *testing.T, want ...string) {
	t.Helper()
	var added, got []string
	for _, e := range c.Log() {
		if e.Type == "ADDED" {
			added = append(added, strings.TrimSpace(e.Role+" "+e.Version))
		}
	}
	for i, n := 0, 1; i < len(added); i, n = i+1, n+1 {
		if i+1 == len(added) || added[i+1] != added[i] {
			got, n = append(got, fmt.Sprint(n, " ", added[i])), 0
		}
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Fatalf("new machines (-want +got):\n%s", diff)
	}
}

func (c *Cluster) etcd() *k8s.Record { return c.object(kindEtcd, "prod-etcd") }

func (c *Cluster) etcdMembers() int {
	return len(slices.DeleteFunc(c.objects(kindMachine), func(m *k8s.Record) bool { return roleOf(m) != "etcd" }))
}

const (
	pause    = `{"metadata":{"annotations":{"cluster.x-k8s.io/paused":"true","cluster.x-k8s.io/skip-pause-cp-managed-etcd":"true"}}}`
	rollEtcd = `{"metadata":{"annotations":{"etcdcluster.cluster.x-k8s.io/upgrading":"true"}},"spec":{"etcdadmConfigSpec":{"cloudInitConfig":{"version":"3.5.21"}}}}`
)

func TestAHandOffRollsTheControlPlaneOnceAndOnlyThenDropsOldMembers(t *testing.T) {
	t.Parallel()
	for _, apiVersion := range apiVersions {
		c := add(t, apiVersion, ClusterSpec{ManagedEtcd: true})
		c.edit(kindControlPlane, "prod-cp", pause)
		c.edit(kindEtcd, "prod-etcd", rollEtcd)
		c.stepUntil(t, func() bool { return len(c.etcd().Annotations) == 0 })
		if st := c.etcd().Status; !st.IsTrue("EtcdMachinesSpecUpToDate") || *st.Replicas != 2 || !strings.Contains(st.Endpoints, "127.0.1.3:") {
			t.Errorf("etcd does not claim to be up to date early: %s", c.etcd().Raw)
		}
		c.stepUntilIdle(t)
		if st := c.etcd().Status; !st.Ready || st.IsTrue("Ready") || c.etcdMembers() != 6 {
			t.Errorf("with %d members, etcd is not waiting for the control plane: %s", c.etcdMembers(), c.etcd().Raw)
		}

		c.LeaveOldEtcdMembers(true)
		c.edit(kindControlPlane, "prod-cp", `{"metadata":{"annotations":{"cluster.x-k8s.io/paused":null}},"spec":{"version":"v1.34.1"}}`)
		if c.stepUntilIdle(t); c.etcdMembers() != 6 {
			t.Error("old members were not left")
		}
		c.LeaveOldEtcdMembers(false)
		c.stepUntilIdle(t)
		c.wantMachines(t, "3 etcd", "3 control-plane v1.34.1")
		if !c.etcd().Status.IsTrue("Ready") || c.etcdMembers() != 3 || len(c.etcd().Annotations) > 0 || len(c.Management.Writes()) > 0 {
			t.Errorf("etcd ended with %d members, writes %v, and as %s", c.etcdMembers(), c.Management.Writes(), c.etcd().Raw)
		}
	}
}

func TestTheForkUndoesAPauseAndNewEndpointsAloneRollTheControlPlane(t *testing.T) {
	t.Parallel()
	c := add(t, "v1beta2", ClusterSpec{ManagedEtcd: true})
	c.edit(kindControlPlane, "prod-cp", `{"metadata":{"annotations":{"cluster.x-k8s.io/paused":"true"}}}`)
	if c.stepUntilIdle(t); c.object(kindControlPlane, "prod-cp").Paused() {
		t.Error("the fork did not undo the pause")
	}
	c.edit(kindEtcd, "prod-etcd", rollEtcd)
	c.stepUntilIdle(t)
	c.wantMachines(t, "3 etcd", "3 control-plane v1.33.5")
}

func TestEtcdReportsBrokenAndStuckMembers(t *testing.T) {
	t.Parallel()
	c := add(t, "v1beta2", ClusterSpec{ManagedEtcd: true})
	for _, want := range []int{2, 3} {
		c.BreakEtcdMember(want == 2)
		if c.stepUntilIdle(t); *c.etcd().Status.Replicas != want || !c.etcd().Status.Ready {
			t.Errorf("want %d members and ready: %s", want, c.etcd().Raw)
		}
		if last := c.object(kindMachine, "prod-etcd-3"); last.Labels["cluster.x-k8s.io/etcd-ready"] == "" {
			t.Errorf("a member lost its label: %s", last.Raw)
		}
	}
	c.StickEtcdMember(true)
	c.edit(kindEtcd, "prod-etcd", rollEtcd)
	c.edit(kindEtcd, "prod-etcd", `{"spec":{"infrastructureTemplate":{"name":"absent"}}}`)
	c.stepUntilIdle(t)
	c.wantMachines(t, "1 etcd")

	c.StickEtcdMember(false)
	c.stepUntilIdle(t)
	c.wantMachines(t, "3 etcd")
	if st := c.etcd().Status; st.Condition("EtcdMachinesSpecUpToDate").Reason != "MaxNumberOfEtcdMachinesReached" || !st.Ready {
		t.Errorf("etcd is not ready at its cap: %s", c.etcd().Raw)
	}
}

func TestEKSAnywhereUpgradesAllButPinnedGroups(t *testing.T) {
	t.Parallel()
	for provider, image := range map[string]string{
		"vsphere":    `{"spec":{"template":"kube-1-34"}}`,
		"cloudstack": `{"spec":{"template":{"name":"kube-1-34"}}}`,
		"nutanix":    `{"spec":{"image":{"name":"kube-1-34"}}}`,
		"tinkerbell": `{"spec":{"osImageURL":"https://images.invalid/kube-1.34.gz"}}`,
	} {
		for _, apiVersion := range apiVersions {
			c := add(t, apiVersion, ClusterSpec{EKSAnywhere: provider, ManagedEtcd: true, SelfManaged: provider == "nutanix", Workers: []Pool{{Name: "md", Replicas: 2}}})
			kind := strings.TrimSuffix(c.Spec.TemplateKind, "Template") + "Config"
			pinTo := func(minor string) {
				c.Management.Edit(k8s.KindAnywhere, "default", "prod", fmt.Sprintf(`{"spec":{"kubernetesVersion":"1.34","workerNodeGroupConfigurations":
					[{"name":"md","count":2,"kubernetesVersion":%q,"machineGroupRef":{"kind":%q,"name":"prod-md"}}]}}`, minor, kind))
			}
			failure := func() string {
				message, _, _ := unstructured.NestedString(c.Management.Get(k8s.KindAnywhere, "default", "prod").Object, "status", "failureMessage")
				return message
			}

			pinTo("1.33")
			if c.stepUntilIdle(t); !strings.Contains(failure(), "1.34") || len(c.Log()) > 0 {
				t.Fatalf("%s: old images led to %q and %v", provider, failure(), c.Log())
			}
			c.Management.Edit(kind, "default", "prod-cp", image)
			c.Management.Edit(kind, "default", "prod-etcd", image)
			wentDown := false
			c.stepUntil(t, func() bool {
				_, err := simtest.Client(c.Management.Server, k8s.KindNamespace).List(t.Context(), metav1.ListOptions{})
				wentDown = wentDown || apierrors.IsServiceUnavailable(err)
				return c.Idle()
			})
			c.wantMachines(t, "3 etcd", "3 control-plane v1.34.1-eks-1-34-9")

			c.Management.Edit(kind, "default", "prod-md", image)
			pinTo("1.34")
			c.stepUntilIdle(t)
			c.wantMachines(t, "3 etcd", "3 control-plane v1.34.1-eks-1-34-9", "2 worker v1.34.1-eks-1-34-9")
			root := c.Management.Store.Get(k8s.Key{Kind: k8s.KindAnywhere, Namespace: "default", Name: "prod"})
			if simtest.CountNodes(c.Server, "v1.34.1-eks-036c24b") != 5 || c.etcdMembers() != 3 || c.WorkersStartedEarly() ||
				wentDown != c.Spec.SelfManaged || failure() != "" || !root.Status.IsTrue("Ready") {
				t.Errorf("%s in %s: went down: %t; ended as %s", provider, apiVersion, wentDown, root.Raw)
			}
		}
	}
}

func TestATopologyUpgradesOneGroupAtATimeAndLeavesAHeldOneAlone(t *testing.T) {
	t.Parallel()
	for _, apiVersion := range apiVersions {
		c := add(t, apiVersion, ClusterSpec{ClusterClass: true, Image: "os-v1.33.5", Workers: []Pool{
			{Name: "a", Replicas: 1}, {Name: "b", Replicas: 1}, {Name: "spot", Replicas: 2, MachinePool: true},
		}})
		c.edit(kindControlPlane, "prod-cp", `{"spec":{"version":"v1.33.6"}}`)
		c.stepUntilIdle(t)
		c.wantMachines(t)

		c.edit(k8s.KindCluster, "prod", `{"spec":{"topology":{"version":"v1.34.1","variables":[{"name":"image","value":"os-v1.34.1"}],"workers":{"machineDeployments":
			[{"name":"a","metadata":{"annotations":{"topology.cluster.x-k8s.io/defer-upgrade":"false"}}},{"name":"b"}]}}}}`)
		c.stepUntilIdle(t)
		c.wantMachines(t, "3 control-plane v1.34.1", "3 worker v1.34.1")
		root := c.object(k8s.KindCluster, "prod")
		if c.object(kindMachineDeployment, "prod-a").Generation != 1 || root.Status.Condition("TopologyReconciled").Reason != "MachineDeploymentsUpgradeDeferred" {
			t.Errorf("the hold was not kept: %s", root.Raw)
		}
		if c.validateTopology(root.Spec.Topology, &k8s.Topology{Version: "v1.35.0"}) == nil {
			t.Error("the version may change during an upgrade")
		}

		c.edit(k8s.KindCluster, "prod", `{"spec":{"topology":{"workers":{"machineDeployments":[{"name":"a"},{"name":"b"}]}}}}`)
		if c.stepUntilIdle(t); simtest.CountNodes(c.Server, newVersion) != 7 || c.WorkersStartedEarly() || !c.object(k8s.KindCluster, "prod").Status.IsTrue("TopologyReconciled") {
			t.Errorf("ended with %v", c.Log())
		}
	}
}

func TestAPoolLooksCompleteWhileItsNodesAreOld(t *testing.T) {
	t.Parallel()
	c := add(t, "v1beta2", ClusterSpec{Workers: []Pool{{Name: "spot", Replicas: 2, MachinePool: true}}})
	pool := func() *k8s.Record { return c.object(kindMachinePool, "prod-spot") }
	c.edit(kindMachinePool, "prod-spot", `{"spec":{"template":{"spec":{"version":"v1.34.1"}}}}`)
	c.stepUntil(t, func() bool { return pool().Status.ObservedGeneration == 2 })
	if *pool().Status.UpToDateReplicas != 2 || simtest.CountNodes(c.Server, newVersion) != 0 || !c.WorkersStartedEarly() {
		t.Errorf("the pool's status is not stale: %s", pool().Raw)
	}
	if c.stepUntilIdle(t); simtest.CountNodes(c.Server, newVersion) != 2 || len(pool().Status.NodeRefs) != 2 {
		t.Errorf("the pool ended as %s", pool().Raw)
	}
}
