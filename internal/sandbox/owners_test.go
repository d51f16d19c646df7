package sandbox

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

var apiVersions = []string{"v1beta1", "v1beta2"}

func add(t *testing.T, apiVersion string, cs ClusterSpec) *Cluster {
	t.Helper()
	cs.Name, cs.Version, cs.ControlPlane, cs.CNI = "prod", oldVersion, 3, "cilium"
	c := start(t).AddManagement("mgmt", apiVersion).AddCluster(cs)
	c.rest(t)
	return c
}

// rest steps until the cluster asks for no other step.
func (c *Cluster) rest(t *testing.T) int {
	t.Helper()
	return c.stepUntil(t, func() bool { return !c.scheduled.Load() })
}

func (c *Cluster) edit(kind, name, patch string) { c.mgmt.Edit(kind, c.namespace, name, patch) }

// wantMachines compares the log's additions, told as role and version, with runs such as "3 etcd".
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

func (c *Cluster) etcd() *record { return c.object(kindEtcd, "prod-etcd") }

func (c *Cluster) etcdMembers() int {
	return len(slices.DeleteFunc(c.objects(kindMachine), func(m *record) bool { return roleOf(m) != "etcd" }))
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
		if st := c.etcd().Status; !st.holds("EtcdMachinesSpecUpToDate") || *st.Replicas != 2 || !strings.Contains(st.Endpoints, "127.0.1.3:") {
			t.Errorf("etcd does not claim to be up to date early: %s", c.etcd().raw)
		}
		c.rest(t)
		if st := c.etcd().Status; !st.Ready || st.holds("Ready") || c.etcdMembers() != 6 {
			t.Errorf("with %d members, etcd is not waiting for the control plane: %s", c.etcdMembers(), c.etcd().raw)
		}

		c.LeaveOldEtcdMembers(true)
		c.edit(kindControlPlane, "prod-cp", `{"metadata":{"annotations":{"cluster.x-k8s.io/paused":null}},"spec":{"version":"v1.34.1"}}`)
		if c.rest(t); c.etcdMembers() != 6 {
			t.Error("old members were not left")
		}
		c.LeaveOldEtcdMembers(false)
		c.rest(t)
		c.wantMachines(t, "3 etcd", "3 control-plane v1.34.1")
		if !c.etcd().Status.holds("Ready") || c.etcdMembers() != 3 || len(c.etcd().Annotations) > 0 || len(c.mgmt.Writes()) > 0 {
			t.Errorf("etcd ended with %d members, writes %v, and as %s", c.etcdMembers(), c.mgmt.Writes(), c.etcd().raw)
		}
	}
}

func TestTheForkUndoesAPauseAndNewEndpointsAloneRollTheControlPlane(t *testing.T) {
	t.Parallel()
	c := add(t, "v1beta2", ClusterSpec{ManagedEtcd: true})
	c.edit(kindControlPlane, "prod-cp", `{"metadata":{"annotations":{"cluster.x-k8s.io/paused":"true"}}}`)
	if c.rest(t); paused(c.object(kindControlPlane, "prod-cp")) {
		t.Error("the pause outlasted the fork")
	}
	c.edit(kindEtcd, "prod-etcd", rollEtcd)
	c.rest(t)
	c.wantMachines(t, "3 etcd", "3 control-plane v1.33.5")
}

func TestEtcdsTroubles(t *testing.T) {
	t.Parallel()
	c := add(t, "v1beta2", ClusterSpec{ManagedEtcd: true})
	for _, want := range []int{2, 3} {
		c.BreakEtcdMember(want == 2)
		if c.rest(t); *c.etcd().Status.Replicas != want || !c.etcd().Status.Ready {
			t.Errorf("want %d members and ready: %s", want, c.etcd().raw)
		}
		if last := c.object(kindMachine, "prod-etcd-3"); last.Labels["cluster.x-k8s.io/etcd-ready"] == "" {
			t.Errorf("a member lost its label: %s", last.raw)
		}
	}
	c.StickEtcdMember(true)
	c.edit(kindEtcd, "prod-etcd", rollEtcd)
	c.edit(kindEtcd, "prod-etcd", `{"spec":{"infrastructureTemplate":{"name":"absent"}}}`)
	c.rest(t)
	c.wantMachines(t, "1 etcd")

	c.StickEtcdMember(false)
	c.rest(t)
	c.wantMachines(t, "3 etcd")
	if st := c.etcd().Status; st.condition("EtcdMachinesSpecUpToDate").Reason != "MaxNumberOfEtcdMachinesReached" || !st.Ready {
		t.Errorf("etcd is not ready at its cap: %s", c.etcd().raw)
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
			kind := strings.TrimSuffix(c.spec.TemplateKind, "Template") + "Config"
			pinTo := func(minor string) {
				c.mgmt.Edit(kindAnywhere, "default", "prod", fmt.Sprintf(`{"spec":{"kubernetesVersion":"1.34","workerNodeGroupConfigurations":
					[{"name":"md","count":2,"kubernetesVersion":%q,"machineGroupRef":{"kind":%q,"name":"prod-md"}}]}}`, minor, kind))
			}
			failure := func() string {
				message, _, _ := unstructured.NestedString(c.mgmt.Get(kindAnywhere, "default", "prod").Object, "status", "failureMessage")
				return message
			}

			pinTo("1.33")
			if c.rest(t); !strings.Contains(failure(), "1.34") || len(c.Log()) > 0 {
				t.Fatalf("%s: old images led to %q and %v", provider, failure(), c.Log())
			}
			c.mgmt.Edit(kind, "default", "prod-cp", image)
			c.mgmt.Edit(kind, "default", "prod-etcd", image)
			wentDown := false
			c.stepUntil(t, func() bool {
				fault, _ := c.mgmt.faults.current()
				wentDown = wentDown || fault == Down
				return !c.scheduled.Load()
			})
			c.wantMachines(t, "3 etcd", "3 control-plane v1.34.1-eks-1-34-9")

			c.mgmt.Edit(kind, "default", "prod-md", image)
			pinTo("1.34")
			c.rest(t)
			c.wantMachines(t, "3 etcd", "3 control-plane v1.34.1-eks-1-34-9", "2 worker v1.34.1-eks-1-34-9")
			root := c.mgmt.store.get(key{kindAnywhere, "default", "prod"})
			if c.runs("v1.34.1-eks-036c24b") != 5 || c.etcdMembers() != 3 || c.WorkersStartedEarly() ||
				wentDown != c.spec.SelfManaged || failure() != "" || !root.Status.holds("Ready") {
				t.Errorf("%s in %s: went down: %t; ended as %s", provider, apiVersion, wentDown, root.raw)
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
		c.rest(t)
		c.wantMachines(t)

		c.edit(kindCluster, "prod", `{"spec":{"topology":{"version":"v1.34.1","variables":[{"name":"image","value":"os-v1.34.1"}],"workers":{"machineDeployments":
			[{"name":"a","metadata":{"annotations":{"topology.cluster.x-k8s.io/defer-upgrade":"false"}}},{"name":"b"}]}}}}`)
		c.rest(t)
		c.wantMachines(t, "3 control-plane v1.34.1", "3 worker v1.34.1")
		root := c.object(kindCluster, "prod")
		if c.object(kindMachineDeployment, "prod-a").Generation != 1 || root.Status.condition("TopologyReconciled").Reason != "MachineDeploymentsUpgradeDeferred" {
			t.Errorf("the hold was not kept: %s", root.raw)
		}
		if c.validateTopology(root.Spec.Topology, &topology{Version: "v1.35.0"}) == nil {
			t.Error("the version may change during an upgrade")
		}

		c.edit(kindCluster, "prod", `{"spec":{"topology":{"workers":{"machineDeployments":[{"name":"a"},{"name":"b"}]}}}}`)
		if c.rest(t); c.runs(newVersion) != 7 || c.WorkersStartedEarly() || !c.object(kindCluster, "prod").Status.holds("TopologyReconciled") {
			t.Errorf("ended with %v", c.Log())
		}
	}
}

func TestAPoolLooksCompleteWhileItsNodesAreOld(t *testing.T) {
	t.Parallel()
	c := add(t, "v1beta2", ClusterSpec{Workers: []Pool{{Name: "spot", Replicas: 2, MachinePool: true}}})
	pool := func() *record { return c.object(kindMachinePool, "prod-spot") }
	c.edit(kindMachinePool, "prod-spot", `{"spec":{"template":{"spec":{"version":"v1.34.1"}}}}`)
	c.stepUntil(t, func() bool { return pool().Status.ObservedGeneration == 2 })
	if *pool().Status.UpToDateReplicas != 2 || c.runs(newVersion) != 0 || !c.WorkersStartedEarly() {
		t.Errorf("the pool is honest: %s", pool().raw)
	}
	if c.rest(t); c.runs(newVersion) != 2 || len(pool().Status.NodeRefs) != 2 {
		t.Errorf("the pool ended as %s", pool().raw)
	}
}
