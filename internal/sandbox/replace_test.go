package sandbox

import (
	"fmt"
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

var threeWorkers = []Pool{{Name: "md", Replicas: 3}}

// reimage points prod-cp or prod-md at a new template.
func (c *Cluster) reimage(kind, name, image string) {
	machines := c.addTemplate(&c.object(kindCluster, c.Name).object, name+"-"+image, image)
	want := spec{Template: &template{Spec: templateSpec{InfrastructureRef: machines}}}
	if kind == kindControlPlane {
		want = c.controlPlaneSpec("", machines)
	}
	c.mgmt.store.merge(key{kind, c.namespace, name}, object{Spec: want})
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
			c.rest(t)
			ds, pod := c.store.get(c.cni).Status, one[corev1.Pod](t, c.Server, kindPod, "spec.nodeName="+dead)
			if ds.DesiredNumberScheduled != 6 || ds.NumberReady != 6-count(on) || (pod.Status.Conditions[0].Status == corev1.ConditionFalse) != on ||
				len(c.machinesSaying(t, "NodeHealthy=Unknown")) != count(on) {
				t.Fatalf("%s: with the kubelet stopped %t, the DaemonSet says %+v and the pod %+v", apiVersion, on, ds, pod.Status)
			}
		}
		c.reimage(kindMachineDeployment, "prod-md", "good")
		c.rest(t)
		gone := c.Log()[slices.IndexFunc(c.Log(), func(e Event) bool { return e.Type == "DELETED" })]
		if gone.Name != dead || !c.rolled(c.pool("md")) || c.store.get(c.cni).Status.NumberReady != 6 {
			t.Errorf("%s: the log is %v", apiVersion, c.Log())
		}
	}
}

func TestAGoodTemplateMendsWorkersWhoseImageNeverJoins(t *testing.T) {
	t.Parallel()
	for _, pool := range []Pool{{Name: "md", Replicas: 3}, {Name: "md", Replicas: 3, MachinePool: true}} {
		c := add(t, "v1beta2", ClusterSpec{Workers: []Pool{pool}})
		before, kind := c.Nodes("md"), c.pool("md").Kind
		c.BreakImage("bad")
		c.reimage(kind, "prod-md", "bad")
		if c.rest(t); !slices.Equal(c.Nodes("md"), before) || len(c.withoutNode()) != count(!pool.MachinePool) {
			t.Fatalf("the %s did not stop at its first machine: %v", kind, c.Log())
		}
		c.reimage(kind, "prod-md", "good")
		if c.rest(t); !c.rolled(c.pool("md")) {
			t.Errorf("the %s was not mended: %v", kind, c.Log())
		}
	}
}

func TestAControlPlaneStaysStuckOnAMachineThatNeverJoinedUntilThatIsMarked(t *testing.T) {
	t.Parallel()
	c := add(t, "v1beta2", ClusterSpec{})
	c.BreakImage("bad")
	c.reimage(kindControlPlane, "prod-cp", "bad")
	c.rest(t)
	c.reimage(kindControlPlane, "prod-cp", "good")
	c.rest(t)
	c.wantMachines(t, "1 control-plane "+oldVersion)

	mark := fmt.Appendf(nil, `{"metadata": {"annotations": {%q: ""}}}`, annotationDelete)
	must(c.mgmt.resource(kindMachine).Namespace(c.namespace).Patch(t.Context(), c.withoutNode()[0], types.MergePatchType, mark, metav1.PatchOptions{}))
	c.rest(t)
	c.wantMachines(t, "4 control-plane "+oldVersion)
	if !c.rolled(newGroup(c.object(kindControlPlane, "prod-cp"))) {
		t.Errorf("the log is %v", c.Log())
	}
}

func TestARollEndsUnderAnAutoscalerThatNeverRests(t *testing.T) {
	t.Parallel()
	autoscaled := []Pool{{Name: "md", Replicas: 3, Autoscaled: true}}
	c := add(t, "v1beta2", ClusterSpec{Workers: autoscaled})
	c.reimage(kindMachineDeployment, "prod-md", "good")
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
			if c.rest(t); len(c.Nodes("md")) != replicas || c.WorkersStartedEarly() {
				t.Errorf("%+v: scaling to %d left %v", cs, replicas, c.Nodes("md"))
			}
		}
	}
}

func TestWorkersOfAnotherMinorCannotScaleUpUntilTheyGetTheVersion(t *testing.T) {
	t.Parallel()
	c := add(t, "v1beta2", ClusterSpec{Workers: threeWorkers})
	c.upgradeControlPlane()
	c.rest(t)
	c.Scale("md", 4)
	c.rest(t)
	if set := one[object](t, c.mgmt.Server, kindMachineSet, ""); len(c.Nodes("md")) != 3 || *set.Spec.Replicas != 4 || !set.Status.holds("ScalingUp") {
		t.Fatalf("the Nodes are %v, and the MachineSet says %+v", c.Nodes("md"), set.Status)
	}
	c.upgradeWorkers()
	if c.rest(t); c.runs(newVersion) != 7 {
		t.Errorf("the log is %v", c.Log())
	}
}

func TestAKubeletWhoseTextDiffersIsNotUpToDateButUnderEKSAnywhere(t *testing.T) {
	t.Parallel()
	c := add(t, "v1beta2", ClusterSpec{Workers: threeWorkers, KubeletSuffix: "+vmware.1"})
	if stale := c.machinesSaying(t, `UpToDate=False Updating: .*v1.33.5\+vmware.1, v1.33.5 required`); len(stale) != 6 || !c.pool("md").Status.holds("RollingOut") {
		t.Errorf("these are not up to date: %+v", stale)
	}
	c.wantMachines(t)

	c = add(t, "v1beta2", ClusterSpec{Workers: threeWorkers, EKSAnywhere: "vsphere", Bottlerocket: true})
	if stale := c.machinesSaying(t, "UpToDate=False"); len(stale) > 0 || c.runs("v1.33.0-eks-036c24b") != 6 {
		t.Errorf("these are not up to date: %+v", stale)
	}
}
