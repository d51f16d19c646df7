package capisim

import (
	"testing"

	"slipway/internal/sandbox/k8s"
	"slipway/internal/sandbox/sim"
	"slipway/internal/sandbox/simtest"
)

const oldVersion, newVersion = "v1.33.5", "v1.34.1"

func addProd(host *sim.Host, apiVersion string) *Cluster {
	return NewManagement(host, "mgmt", apiVersion).AddCluster(ClusterSpec{
		Name: "prod", Version: oldVersion, ControlPlane: 3, Workers: []Pool{{Name: "md", Replicas: 3}},
	})
}

func (c *Cluster) upgradeControlPlane() {
	c.Management.Store.Merge(k8s.Key{Kind: kindControlPlane, Namespace: c.namespace, Name: "prod-cp"}, k8s.Object{Spec: k8s.Spec{Version: newVersion}})
}

func (c *Cluster) upgradeWorkers() {
	c.Management.Store.Merge(k8s.Key{Kind: kindMachineDeployment, Namespace: c.namespace, Name: "prod-md"}, k8s.Object{Spec: k8s.Spec{Template: &k8s.Template{Spec: k8s.TemplateSpec{Version: newVersion}}}})
}

func (c *Cluster) stepUntil(t *testing.T, done func() bool) (steps int) {
	t.Helper()
	for ; !done(); steps++ {
		if steps == 100 {
			t.Fatal("the controllers never got there")
		}
		c.Step()
	}
	return steps
}

func TestStatusSaysDoneBeforeARollHasBegun(t *testing.T) {
	t.Parallel()
	complete := func(st k8s.Status) bool {
		return *st.Replicas == 3 && *st.ReadyReplicas == 3 && (st.UpdatedReplicas == 3 || st.UpToDateReplicas != nil && *st.UpToDateReplicas == 3)
	}
	for apiVersion, ready := range map[string]string{"v1beta1": "ControlPlaneReady", "v1beta2": "ControlPlaneAvailable"} {
		c := addProd(simtest.NewHost(t), apiVersion)
		c.upgradeControlPlane()
		c.Step()
		if cp := c.object(kindControlPlane, "prod-cp"); !complete(cp.Status) || cp.Status.ObservedGeneration == cp.Generation {
			t.Errorf("%s: the control plane's status does not lag: %s", apiVersion, cp.Raw)
		}
		c.stepUntil(t, func() bool {
			if !c.object(k8s.KindCluster, "prod").Status.IsTrue(ready) {
				t.Fatalf("%s: the Cluster's status shows the roll", apiVersion)
			}
			return simtest.CountNodes(c.Server, oldVersion) == 3
		})

		c.upgradeWorkers()
		workers := func() *k8s.Record { return c.object(kindMachineDeployment, "prod-md") }
		c.stepUntil(t, func() bool { return workers().Status.ObservedGeneration == workers().Generation })
		if !complete(workers().Status) || simtest.CountNodes(c.Server, oldVersion) != 3 {
			t.Errorf("%s: the workers' counts are not stale once the generation is observed: %s", apiVersion, workers().Raw)
		}
	}
}

func TestWorkersStartEarlyAtEveryStepUntilTheLastOldControlPlaneMachineIsGone(t *testing.T) {
	t.Parallel()
	host := simtest.NewHost(t)
	c := addProd(host, "v1beta2")
	c.upgradeControlPlane()
	whole := c.stepUntil(t, func() bool { return simtest.CountNodes(c.Server, oldVersion) == 3 })

	for steps := range whole + 1 {
		c := addProd(host, "v1beta2")
		c.upgradeControlPlane()
		for range steps {
			c.Step()
		}
		c.upgradeWorkers()
		if got := c.WorkersStartedEarly(); got != (steps < whole) {
			t.Errorf("after %d of %d steps, got %t", steps, whole, got)
		}
	}

	c = addProd(host, "v1beta2")
	if c.upgradeWorkers(); !c.WorkersStartedEarly() {
		t.Error("workers ahead of an untouched control plane went unnoticed")
	}
}
