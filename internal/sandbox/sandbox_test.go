package sandbox

import (
	"slices"
	"testing"
	"time"

	"slipway/internal/kube"
)

const oldVersion, newVersion = "v1.33.5", "v1.34.1"

// start returns a sandbox whose controllers move only when a test calls step.
func start(t *testing.T) *Sandbox {
	t.Helper()
	s, err := Start(time.Hour)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(s.Close)
	return s
}

func addProd(s *Sandbox, apiVersion string) *Cluster {
	return s.AddManagement("mgmt", apiVersion).AddCluster(ClusterSpec{
		Name: "prod", Version: oldVersion, ControlPlane: 3, Workers: []Pool{{Name: "md", Replicas: 3}},
	})
}

func (c *Cluster) upgradeControlPlane() {
	c.mgmt.store.merge(key{kindControlPlane, c.namespace, "prod-cp"}, object{Spec: spec{Version: newVersion}})
}

func (c *Cluster) upgradeWorkers() {
	c.mgmt.store.merge(key{kindMachineDeployment, c.namespace, "prod-md"}, object{Spec: spec{Template: &template{Spec: templateSpec{Version: newVersion}}}})
}

// runs counts the Nodes that have the kubelet.
func (c *Cluster) runs(version string) (n int) {
	nodes, _ := c.store.list(kindNode)
	for _, node := range nodes {
		n += count(node.Status.NodeInfo.KubeletVersion == version)
	}
	return n
}

func (c *Cluster) stepUntil(t *testing.T, done func() bool) (steps int) {
	t.Helper()
	for ; !done(); steps++ {
		if steps == 100 {
			t.Fatal("the controllers never got there")
		}
		c.step()
	}
	return steps
}

func TestStatusSaysDoneBeforeARollHasBegun(t *testing.T) {
	t.Parallel()
	complete := func(st status) bool {
		return *st.Replicas == 3 && *st.ReadyReplicas == 3 && (st.UpdatedReplicas == 3 || st.UpToDateReplicas != nil && *st.UpToDateReplicas == 3)
	}
	for apiVersion, ready := range map[string]string{"v1beta1": "ControlPlaneReady", "v1beta2": "ControlPlaneAvailable"} {
		c := addProd(start(t), apiVersion)
		c.upgradeControlPlane()
		c.step()
		if cp := c.object(kindControlPlane, "prod-cp"); !complete(cp.Status) || cp.Status.ObservedGeneration == cp.Generation {
			t.Errorf("%s: the control plane's status does not lag: %s", apiVersion, cp.raw)
		}
		c.stepUntil(t, func() bool {
			if !c.object(kindCluster, "prod").Status.holds(ready) {
				t.Fatalf("%s: the Cluster gives the roll away", apiVersion)
			}
			return c.runs(oldVersion) == 3
		})

		c.upgradeWorkers()
		workers := func() *record { return c.object(kindMachineDeployment, "prod-md") }
		c.stepUntil(t, func() bool { return workers().Status.ObservedGeneration == workers().Generation })
		if !complete(workers().Status) || c.runs(oldVersion) != 3 {
			t.Errorf("%s: the workers' counts are honest once the generation is observed: %s", apiVersion, workers().raw)
		}
	}
}

func TestWorkersStartEarlyAtEveryStepUntilTheLastOldControlPlaneMachineIsGone(t *testing.T) {
	t.Parallel()
	s := start(t)
	c := addProd(s, "v1beta2")
	c.upgradeControlPlane()
	whole := c.stepUntil(t, func() bool { return c.runs(oldVersion) == 3 })

	for steps := range whole + 1 {
		c := addProd(s, "v1beta2")
		c.upgradeControlPlane()
		for range steps {
			c.step()
		}
		c.upgradeWorkers()
		if got := c.WorkersStartedEarly(); got != (steps < whole) {
			t.Errorf("after %d of %d steps, got %t", steps, whole, got)
		}
	}

	c = addProd(s, "v1beta2")
	if c.upgradeWorkers(); !c.WorkersStartedEarly() {
		t.Error("workers ahead of an untouched control plane went unnoticed")
	}
}

func TestPopulateMakesThatManyClustersEachWithItsOwnName(t *testing.T) {
	t.Parallel()
	for n, want := range map[int]int{0: 40, 1: 8, 9: 9, 17: 17, 60: 60} {
		fleet, names := start(t).Populate(n), map[string]bool{}
		for _, server := range fleet.Imports {
			if _, _, err := (kube.Inspector{}).Inspect(t.Context(), server.Kubeconfig()); err != nil {
				t.Errorf("%s: %v", server.Name, err)
			}
			names[server.Name] = true
			clusters, _ := server.store.list(kindCluster)
			for _, c := range clusters {
				names[c.Name] = true
			}
		}
		for _, external := range fleet.External {
			names[external.Name] = true
		}
		for _, c := range fleet.EKS {
			names[c.Name] = true
		}
		if len(names) != want || slices.Contains([]*Cluster{fleet.Running, fleet.Awaiting, fleet.Finished, fleet.Silent}, nil) {
			t.Errorf("Populate(%d) made %d clusters, want %d; the cast is %+v", n, len(names), want, fleet)
		}
	}
}

func TestTheDemosFleetComesToRestAndItsAnywhereClusterUpgradesInTime(t *testing.T) {
	t.Parallel()
	fleet := start(t).Populate(0)
	for _, m := range []*Management{fleet.Anywhere.mgmt, fleet.GitOps.mgmt, fleet.Awaiting.mgmt} {
		for _, c := range m.clusters {
			c.rest(t)
		}
	}
	c := fleet.Anywhere
	for _, group := range []string{"-cp", "-etcd", "-general"} {
		c.mgmt.Edit("VSphereMachineConfig", "default", c.Name+group, `{"spec":{"template":"ubuntu-2204-kube-1-34"}}`)
	}
	c.mgmt.Edit(kindAnywhere, "default", c.Name, `{"spec":{"kubernetesVersion":"1.34"}}`)
	if steps := c.rest(t); steps < 30 || steps > 55 || c.runs("v1.34.1-eks-036c24b") != 5 {
		t.Errorf("after %d steps of 2 s, the log is %v", steps, c.Log())
	}
}
