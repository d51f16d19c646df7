package capisim

import (
	"maps"
	"regexp"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	storagev1 "k8s.io/api/storage/v1"

	"slipway/internal/sandbox/k8s"
	"slipway/internal/sandbox/sim"
	"slipway/internal/sandbox/simtest"
)

// machinesWithCondition returns the Machines that have a condition matching pattern, in the form "Type=Status Reason: message".
func (c *Cluster) machinesWithCondition(t *testing.T, pattern string) []k8s.Object {
	t.Helper()
	return slices.DeleteFunc(simtest.All[k8s.Object](t, c.Management.Server, kindMachine, ""), func(m k8s.Object) bool {
		return !slices.ContainsFunc(m.Status.Conditions, func(c k8s.Condition) bool {
			return regexp.MustCompile(pattern).MatchString(c.Type + "=" + string(c.Status) + " " + c.Reason + ": " + c.Message)
		})
	})
}

func TestEachFailureBlocksARollAndShowsWhyUntilItEnds(t *testing.T) {
	t.Parallel()
	const (
		budget = `Drain not completed yet \(started at .*Z\):\n\* Pod shop/web-0: cannot evict .* budget web needs 1 healthy pods and has 1 currently`
		stuck  = `Drain .*\n\* Pod shop/queue-0: deletionTimestamp set`
	)
	podOn := func(t *testing.T, c *Cluster, m k8s.Object) corev1.Pod {
		return simtest.One[corev1.Pod](t, c.Server, k8s.KindPod, "metadata.namespace=shop,spec.nodeName="+m.Name)
	}
	for name, tc := range map[string]struct {
		set              func(*Cluster, bool)
		v1beta1, v1beta2 string
		shows            func(*testing.T, *Cluster, k8s.Object) bool
	}{
		"budget": {
			(*Cluster).BlockDrain, "DrainingSucceeded=False Draining: " + budget, "Deleting=True DrainingNode: " + budget,
			func(t *testing.T, c *Cluster, m k8s.Object) bool {
				b := simtest.One[policyv1.PodDisruptionBudget](t, c.Server, k8s.KindPDB, "")
				return maps.Equal(podOn(t, c, m).Labels, b.Spec.Selector.MatchLabels) && b.Status.DisruptionsAllowed == 0
			},
		},
		"pod": {
			(*Cluster).StickPod, "DrainingSucceeded=False Draining: " + stuck, "Deleting=True DrainingNode: " + stuck,
			func(t *testing.T, c *Cluster, m k8s.Object) bool {
				pod := podOn(t, c, m)
				return len(pod.Finalizers) == 1 && pod.DeletionTimestamp.Before(m.DeletionTimestamp)
			},
		},
		"volume": {
			(*Cluster).StickVolume, "VolumeDetachSucceeded=False WaitingForVolumeDetach", "Deleting=True WaitingForVolumeDetach",
			func(t *testing.T, c *Cluster, m k8s.Object) bool {
				volume := simtest.One[storagev1.VolumeAttachment](t, c.Server, k8s.KindVolumeAttachment, "")
				return volume.Spec.NodeName == m.Name && volume.Status.DetachError != nil
			},
		},
		"hook": {
			(*Cluster).HookDeletion, "PreDrainDeleteHookSucceeded=False WaitingExternalHook", "Deleting=True WaitingForPreDrainHook",
			func(_ *testing.T, _ *Cluster, m k8s.Object) bool { return m.Annotations[annotationHook] != "" },
		},
		"infrastructure": {
			func(c *Cluster, on bool) { c.FailInfrastructure(strings.Repeat("no quota", sim.Count(on))) },
			"InfrastructureReady=False .*: no quota", "InfrastructureReady=False .*: no quota",
			func(_ *testing.T, _ *Cluster, m k8s.Object) bool { return m.Spec.ProviderID == "" },
		},
		"no Node": {
			(*Cluster).StopJoining, "NodeHealthy=False NodeProvisioning", "NodeHealthy=Unknown InspectionFailed: Waiting for a Node",
			func(_ *testing.T, _ *Cluster, m k8s.Object) bool {
				return m.Spec.ProviderID != "" && m.Status.IsTrue("InfrastructureReady") && m.Status.NodeRef == nil
			},
		},
		"unready Node": {
			(*Cluster).KeepNodeUnready, "NodeHealthy=False NodeConditionsFailed", "NodeHealthy=False .*runtime is down",
			func(t *testing.T, c *Cluster, m k8s.Object) bool {
				return simtest.One[k8s.Object](t, c.Server, k8s.KindNode, "metadata.name="+m.Name).Status.Condition("Ready").Message != ""
			},
		},
		"CNI pull": {
			(*Cluster).FailCNIPull, "NodeHealthy=False NodeConditionsFailed", "NodeHealthy=False .*NetworkPluginNotReady",
			func(t *testing.T, c *Cluster, m k8s.Object) bool {
				return simtest.One[corev1.Pod](t, c.Server, k8s.KindPod, "spec.nodeName="+m.Name).Status.ContainerStatuses[0].State.Waiting.Reason == "ImagePullBackOff"
			},
		},
	} {
		for apiVersion, says := range map[string]string{"v1beta1": tc.v1beta1, "v1beta2": tc.v1beta2} {
			t.Run(name+" "+apiVersion, func(t *testing.T) {
				c := add(t, apiVersion, ClusterSpec{Workers: []Pool{{Name: "md", Replicas: 3}}})
				c.upgradeControlPlane()
				c.stepUntilIdle(t)
				tc.set(c, true)
				c.upgradeWorkers()
				c.stepUntilIdle(t)
				if held := c.machinesWithCondition(t, says); simtest.CountNodes(c.Server, oldVersion) != 3 || len(held) != 1 || !tc.shows(t, c, held[0]) {
					t.Fatalf("%d old Nodes are left, and these Machines say why: %+v", simtest.CountNodes(c.Server, oldVersion), held)
				}
				tc.set(c, false)
				c.stepUntilIdle(t)
				if pods := simtest.All[corev1.Pod](t, c.Server, k8s.KindPod, "metadata.namespace=shop"); simtest.CountNodes(c.Server, oldVersion) != 0 || simtest.CountNodes(c.Server, newVersion) != 6 || len(pods) > 0 {
					t.Errorf("afterwards %d Nodes are new, and the pods are %v", simtest.CountNodes(c.Server, newVersion), pods)
				}
			})
		}
	}
}

func TestABlockingBudgetIsThereAtOnceAndHasAPodOnEachWorkerThatItHolds(t *testing.T) {
	t.Parallel()
	c := add(t, "v1beta2", ClusterSpec{Workers: []Pool{{Name: "md", Replicas: 1}, {Name: "gpu", Replicas: 1}}})
	c.upgradeControlPlane()
	c.stepUntilIdle(t)
	c.BlockDrain(true)
	simtest.One[policyv1.PodDisruptionBudget](t, c.Server, k8s.KindPDB, "metadata.name=web")
	c.edit(kindMachineDeployment, "prod-gpu", `{"spec": {"replicas": 0}}`)
	c.stepUntilIdle(t)
	c.upgradeWorkers()
	c.stepUntilIdle(t)
	for name, group := range map[string]string{"web-0": "prod-gpu", "web-1": "prod-md"} {
		pod, held := simtest.One[corev1.Pod](t, c.Server, k8s.KindPod, "metadata.name="+name), c.machinesWithCondition(t, "Pod shop/"+name)
		if len(held) != 1 || held[0].Name != pod.Spec.NodeName || held[0].Labels[labelDeployment] != group {
			t.Errorf("%s is on %s, and named by %+v", name, pod.Spec.NodeName, held)
		}
	}
}

func TestABrokenCNIHasAPodThatCrashesAndAnEvent(t *testing.T) {
	t.Parallel()
	c := add(t, "v1beta2", ClusterSpec{})
	c.BreakCNI(true)
	c.stepUntilIdle(t)
	event, ds := simtest.One[corev1.Event](t, c.Server, k8s.KindEvent, "type=Warning,involvedObject.kind=Pod"), simtest.One[k8s.Object](t, c.Server, k8s.KindDaemonSet, "")
	pod := simtest.One[corev1.Pod](t, c.Server, k8s.KindPod, "status.phase=Running,metadata.name="+event.InvolvedObject.Name)
	if event.InvolvedObject.UID != pod.UID || pod.Status.ContainerStatuses[0].State.Waiting.Reason != "CrashLoopBackOff" || event.Reason != "BackOff" ||
		!maps.Equal(pod.Labels, ds.Spec.Selector.MatchLabels) {
		t.Errorf("got %+v and %+v", pod, event)
	}
}
