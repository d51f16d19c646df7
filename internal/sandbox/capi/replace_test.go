package capisim

import (
	"fmt"
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"slipway/internal/sandbox/k8s"
	"slipway/internal/sandbox/sim"
	"slipway/internal/sandbox/simtest"
)

var threeWorkers = []Pool{{Name: "md", Replicas: 3}}

// setImage points prod-cp or prod-md at a new template.
func (c *Cluster) setImage(kind, name, image string) {
	machines := c.addTemplate(&c.object(k8s.KindCluster, c.Name).Object, name+"-"+image, image)
	want := k8s.Spec{Template: &k8s.Template{Spec: k8s.TemplateSpec{InfrastructureRef: machines}}}
	if kind == kindControlPlane {
		want = c.controlPlaneSpec("", machines)
	}
	c.Management.Store.Merge(k8s.Key{Kind: kind, Namespace: c.namespace, Name: name}, k8s.Object{Spec: want})
}

func (c *Cluster) withoutNode() (names []string) {
	for _, m := range c.objects(kindMachine) {
		if c.node(m) == nil {
			names = append(names, m.Name)
		}
	}
	return names
}

func TestADeadWorkerShowsInItsMachineAndTheCNIUntilItRecoversOrARollReplacesItFirst(t *testing.T) {
	t.Parallel()
	for _, apiVersion := range apiVersions {
		c := add(t, apiVersion, ClusterSpec{Workers: threeWorkers})
		dead := c.Nodes("md")[2]
		for _, on := range []bool{true, false, true} {
			c.StopKubelet(dead, on)
			c.stepUntilIdle(t)
			ds, pod := c.Store.Get(c.cni).Status, simtest.One[corev1.Pod](t, c.Server, k8s.KindPod, "spec.nodeName="+dead)
			if ds.DesiredNumberScheduled != 6 || ds.NumberReady != 6-sim.Count(on) || (pod.Status.Conditions[0].Status == corev1.ConditionFalse) != on ||
				len(c.machinesWithCondition(t, "NodeHealthy=Unknown")) != sim.Count(on) {
				t.Fatalf("%s: with the kubelet stopped %t, the DaemonSet says %+v and the pod %+v", apiVersion, on, ds, pod.Status)
			}
		}
		c.setImage(kindMachineDeployment, "prod-md", "good")
		c.stepUntilIdle(t)
		gone := c.Log()[slices.IndexFunc(c.Log(), func(e Event) bool { return e.Type == "DELETED" })]
		if gone.Name != dead || !c.rolled(c.pool("md")) || c.Store.Get(c.cni).Status.NumberReady != 6 {
			t.Errorf("%s: the log is %v", apiVersion, c.Log())
		}
	}
}

func TestAGoodTemplateRepairsWorkersWhoseImageNeverJoins(t *testing.T) {
	t.Parallel()
	for _, pool := range []Pool{{Name: "md", Replicas: 3}, {Name: "md", Replicas: 3, MachinePool: true}} {
		c := add(t, "v1beta2", ClusterSpec{Workers: []Pool{pool}})
		before, kind := c.Nodes("md"), c.pool("md").Kind
		c.BreakImage("bad")
		c.setImage(kind, "prod-md", "bad")
		if c.stepUntilIdle(t); !slices.Equal(c.Nodes("md"), before) || len(c.withoutNode()) != sim.Count(!pool.MachinePool) {
			t.Fatalf("the %s did not stop at its first machine: %v", kind, c.Log())
		}
		c.setImage(kind, "prod-md", "good")
		if c.stepUntilIdle(t); !c.rolled(c.pool("md")) {
			t.Errorf("the %s was not repaired: %v", kind, c.Log())
		}
	}
}

func TestAControlPlaneStaysStuckOnAMachineThatNeverJoinedUntilThatIsMarked(t *testing.T) {
	t.Parallel()
	c := add(t, "v1beta2", ClusterSpec{})
	c.BreakImage("bad")
	c.setImage(kindControlPlane, "prod-cp", "bad")
	c.stepUntilIdle(t)
	c.setImage(kindControlPlane, "prod-cp", "good")
	c.stepUntilIdle(t)
	c.wantMachines(t, "1 control-plane "+oldVersion)

	mark := fmt.Appendf(nil, `{"metadata": {"annotations": {%q: ""}}}`, annotationDelete)
	sim.Must(simtest.Client(c.Management.Server, kindMachine).Namespace(c.namespace).Patch(t.Context(), c.withoutNode()[0], types.MergePatchType, mark, metav1.PatchOptions{}))
	c.stepUntilIdle(t)
	c.wantMachines(t, "4 control-plane "+oldVersion)
	if !c.rolled(newGroup(c.object(kindControlPlane, "prod-cp"))) {
		t.Errorf("the log is %v", c.Log())
	}
}

func TestARollEndsWhileAnAutoscalerKeepsScaling(t *testing.T) {
	t.Parallel()
	autoscaled := []Pool{{Name: "md", Replicas: 3, Autoscaled: true}}
	c := add(t, "v1beta2", ClusterSpec{Workers: autoscaled})
	c.setImage(kindMachineDeployment, "prod-md", "good")
	steps := 0
	c.stepUntil(t, func() bool {
		steps++
		c.Scale("md", 3+steps/3%2)
		_, outdated := c.pool("md").split(c.machinesOf(c.pool("md")))
		return len(outdated) == 0
	})

	for _, cs := range []ClusterSpec{{Workers: autoscaled, ClusterClass: true}, {Workers: autoscaled, EKSAnywhere: "vsphere"}} {
		c := add(t, "v1beta2", cs)
		for _, replicas := range []int{5, 2} {
			c.Scale("md", replicas)
			if c.stepUntilIdle(t); len(c.Nodes("md")) != replicas || c.WorkersStartedEarly() {
				t.Errorf("%+v: scaling to %d left %v", cs, replicas, c.Nodes("md"))
			}
		}
	}
}

func TestWorkersOfAnotherMinorCannotScaleUpUntilTheyGetTheVersion(t *testing.T) {
	t.Parallel()
	c := add(t, "v1beta2", ClusterSpec{Workers: threeWorkers})
	c.upgradeControlPlane()
	c.stepUntilIdle(t)
	c.Scale("md", 4)
	c.stepUntilIdle(t)
	if set := simtest.One[k8s.Object](t, c.Management.Server, kindMachineSet, ""); len(c.Nodes("md")) != 3 || *set.Spec.Replicas != 4 || !set.Status.IsTrue("ScalingUp") {
		t.Fatalf("the Nodes are %v, and the MachineSet says %+v", c.Nodes("md"), set.Status)
	}
	c.upgradeWorkers()
	if c.stepUntilIdle(t); simtest.CountNodes(c.Server, newVersion) != 7 {
		t.Errorf("the log is %v", c.Log())
	}
}

func TestAKubeletSuffixMeansNotUpToDateExceptUnderEKSAnywhere(t *testing.T) {
	t.Parallel()
	c := add(t, "v1beta2", ClusterSpec{Workers: threeWorkers, KubeletSuffix: "+vmware.1"})
	if stale := c.machinesWithCondition(t, `UpToDate=False Updating: .*v1.33.5\+vmware.1, v1.33.5 required`); len(stale) != 6 || !c.pool("md").Status.IsTrue("RollingOut") {
		t.Errorf("these are not up to date: %+v", stale)
	}
	c.wantMachines(t)

	c = add(t, "v1beta2", ClusterSpec{Workers: threeWorkers, EKSAnywhere: "vsphere", Bottlerocket: true})
	if stale := c.machinesWithCondition(t, "UpToDate=False"); len(stale) > 0 || simtest.CountNodes(c.Server, "v1.33.0-eks-036c24b") != 6 {
		t.Errorf("these are not up to date: %+v", stale)
	}
}

func TestARollMovesAPodWithAControllerAndLosesABareOne(t *testing.T) {
	t.Parallel()
	c := add(t, "v1beta2", ClusterSpec{Workers: []Pool{{Name: "md", Replicas: 1}}})
	c.AddBudget("shop", "api", 1, 0)
	c.AddBarePod("shop", "debug")
	c.setImage(kindMachineDeployment, "prod-md", "new")
	c.stepUntilIdle(t)
	simtest.One[corev1.Node](t, c.Server, k8s.KindNode, "metadata.name="+simtest.One[corev1.Pod](t, c.Server, k8s.KindPod, "metadata.namespace=shop").Spec.NodeName)
}
