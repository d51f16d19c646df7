package sandbox

import (
	"maps"
	"regexp"
	"slices"
	"strings"
	"testing"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	policyv1 "k8s.io/api/policy/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/tools/clientcmd"
)

func (s *Server) resource(kind string) dynamic.NamespaceableResourceInterface {
	config := must(clientcmd.RESTConfigFromKubeConfig(s.Kubeconfig()))
	typ := s.api.typeOf(kind)
	gvk := typ.GroupVersionKind()
	return must(dynamic.NewForConfig(config)).Resource(groupResource(gvk).WithVersion(gvk.Version))
}

// all lists through client-go. A field that Kubernetes's own type lacks is an error.
func all[T any](t *testing.T, s *Server, kind, fields string) []T {
	t.Helper()
	found := must(s.resource(kind).List(t.Context(), metav1.ListOptions{FieldSelector: fields})).Items
	items := make([]T, len(found))
	for i, u := range found {
		if err := runtime.DefaultUnstructuredConverter.FromUnstructuredWithValidation(u.Object, &items[i], true); err != nil {
			t.Fatal(err)
		}
	}
	return items
}

func one[T any](t *testing.T, s *Server, kind, fields string) T {
	t.Helper()
	items := all[T](t, s, kind, fields)
	if len(items) != 1 {
		t.Fatalf("want one %s with %q, got %+v", kind, fields, items)
	}
	return items[0]
}

// machinesSaying returns the Machines with a condition that matches, told as "Type=Status Reason: message".
func (c *Cluster) machinesSaying(t *testing.T, pattern string) []object {
	t.Helper()
	return slices.DeleteFunc(all[object](t, c.mgmt.Server, kindMachine, ""), func(m object) bool {
		return !slices.ContainsFunc(m.Status.Conditions, func(c condition) bool {
			return regexp.MustCompile(pattern).MatchString(c.Type + "=" + string(c.Status) + " " + c.Reason + ": " + c.Message)
		})
	})
}

func TestEachTroubleHoldsARollAndShowsWhyUntilItEnds(t *testing.T) {
	t.Parallel()
	const (
		budget = `Drain not completed yet \(started at .*Z\):\n\* Pod shop/web-0: cannot evict .* budget web needs 1 healthy pods and has 1 currently`
		stuck  = `Drain .*\n\* Pod shop/queue-0: deletionTimestamp set`
	)
	podOn := func(t *testing.T, c *Cluster, m object) corev1.Pod {
		return one[corev1.Pod](t, c.Server, kindPod, "metadata.namespace=shop,spec.nodeName="+m.Name)
	}
	for name, tc := range map[string]struct {
		set              func(*Cluster, bool)
		v1beta1, v1beta2 string
		shows            func(*testing.T, *Cluster, object) bool
	}{
		"budget": {
			(*Cluster).BlockDrain, "DrainingSucceeded=False Draining: " + budget, "Deleting=True DrainingNode: " + budget,
			func(t *testing.T, c *Cluster, m object) bool {
				b := one[policyv1.PodDisruptionBudget](t, c.Server, kindBudget, "")
				return maps.Equal(podOn(t, c, m).Labels, b.Spec.Selector.MatchLabels) && b.Status.DisruptionsAllowed == 0
			},
		},
		"pod": {
			(*Cluster).StickPod, "DrainingSucceeded=False Draining: " + stuck, "Deleting=True DrainingNode: " + stuck,
			func(t *testing.T, c *Cluster, m object) bool {
				pod := podOn(t, c, m)
				return len(pod.Finalizers) == 1 && pod.DeletionTimestamp.Before(m.DeletionTimestamp)
			},
		},
		"volume": {
			(*Cluster).StickVolume, "VolumeDetachSucceeded=False WaitingForVolumeDetach", "Deleting=True WaitingForVolumeDetach",
			func(t *testing.T, c *Cluster, m object) bool {
				volume := one[storagev1.VolumeAttachment](t, c.Server, kindVolumeAttachment, "")
				return volume.Spec.NodeName == m.Name && volume.Status.DetachError != nil
			},
		},
		"hook": {
			(*Cluster).HookDeletion, "PreDrainDeleteHookSucceeded=False WaitingExternalHook", "Deleting=True WaitingForPreDrainHook",
			func(_ *testing.T, _ *Cluster, m object) bool { return m.Annotations[annotationHook] != "" },
		},
		"infrastructure": {
			func(c *Cluster, on bool) { c.FailInfrastructure(strings.Repeat("no quota", count(on))) },
			"InfrastructureReady=False .*: no quota", "InfrastructureReady=False .*: no quota",
			func(_ *testing.T, _ *Cluster, m object) bool { return m.Spec.ProviderID == "" },
		},
		"no Node": {
			(*Cluster).StopJoining, "NodeHealthy=False NodeProvisioning", "NodeHealthy=Unknown InspectionFailed: Waiting for a Node",
			func(_ *testing.T, _ *Cluster, m object) bool {
				return m.Spec.ProviderID != "" && m.Status.holds("InfrastructureReady") && m.Status.NodeRef == nil
			},
		},
		"unready Node": {
			(*Cluster).KeepNodeUnready, "NodeHealthy=False NodeConditionsFailed", "NodeHealthy=False .*runtime is down",
			func(t *testing.T, c *Cluster, m object) bool {
				return one[object](t, c.Server, kindNode, "metadata.name="+m.Name).Status.condition("Ready").Message != ""
			},
		},
		"CNI pull": {
			(*Cluster).FailCNIPull, "NodeHealthy=False NodeConditionsFailed", "NodeHealthy=False .*NetworkPluginNotReady",
			func(t *testing.T, c *Cluster, m object) bool {
				return one[corev1.Pod](t, c.Server, kindPod, "spec.nodeName="+m.Name).Status.ContainerStatuses[0].State.Waiting.Reason == "ImagePullBackOff"
			},
		},
	} {
		for apiVersion, says := range map[string]string{"v1beta1": tc.v1beta1, "v1beta2": tc.v1beta2} {
			t.Run(name+" "+apiVersion, func(t *testing.T) {
				c := add(t, apiVersion, ClusterSpec{Workers: []Pool{{Name: "md", Replicas: 3}}})
				c.upgradeControlPlane()
				c.rest(t)
				tc.set(c, true)
				c.upgradeWorkers()
				c.rest(t)
				if held := c.machinesSaying(t, says); c.runs(oldVersion) != 3 || len(held) != 1 || !tc.shows(t, c, held[0]) {
					t.Fatalf("%d old Nodes are left, and these Machines say why: %+v", c.runs(oldVersion), held)
				}
				tc.set(c, false)
				c.rest(t)
				if pods := all[corev1.Pod](t, c.Server, kindPod, "metadata.namespace=shop"); c.runs(oldVersion) != 0 || c.runs(newVersion) != 6 || len(pods) > 0 {
					t.Errorf("afterwards %d Nodes are new, and the pods are %v", c.runs(newVersion), pods)
				}
			})
		}
	}
}

func TestABlockingBudgetIsThereAtOnceAndHasAPodOnEachWorkerThatItHolds(t *testing.T) {
	t.Parallel()
	c := add(t, "v1beta2", ClusterSpec{Workers: []Pool{{Name: "md", Replicas: 1}, {Name: "gpu", Replicas: 1}}})
	c.upgradeControlPlane()
	c.rest(t)
	c.BlockDrain(true)
	one[policyv1.PodDisruptionBudget](t, c.Server, kindBudget, "metadata.name=web")
	c.edit(kindMachineDeployment, "prod-gpu", `{"spec": {"replicas": 0}}`)
	c.rest(t)
	c.upgradeWorkers()
	c.rest(t)
	for name, group := range map[string]string{"web-0": "prod-gpu", "web-1": "prod-md"} {
		pod, held := one[corev1.Pod](t, c.Server, kindPod, "metadata.name="+name), c.machinesSaying(t, "Pod shop/"+name)
		if len(held) != 1 || held[0].Name != pod.Spec.NodeName || held[0].Labels[labelDeployment] != group {
			t.Errorf("%s is on %s, and named by %+v", name, pod.Spec.NodeName, held)
		}
	}
}

func TestABrokenCNIHasAPodThatCrashesAndAnEvent(t *testing.T) {
	t.Parallel()
	c := add(t, "v1beta2", ClusterSpec{})
	c.BreakCNI(true)
	c.rest(t)
	event, ds := one[corev1.Event](t, c.Server, kindEvent, "type=Warning,involvedObject.kind=Pod"), one[object](t, c.Server, kindDaemonSet, "")
	pod := one[corev1.Pod](t, c.Server, kindPod, "status.phase=Running,metadata.name="+event.InvolvedObject.Name)
	if event.InvolvedObject.UID != pod.UID || pod.Status.ContainerStatuses[0].State.Waiting.Reason != "CrashLoopBackOff" || event.Reason != "BackOff" ||
		!maps.Equal(pod.Labels, ds.Spec.Selector.MatchLabels) {
		t.Errorf("got %+v and %+v", pod, event)
	}
}

func TestTheDemosRiskyClusterHasItsRisksAndTheBlockedOneHasNoneYet(t *testing.T) {
	t.Parallel()
	fleet := start(t).Populate(0)
	s := fleet.Risky.Server
	if pod := one[corev1.Pod](t, s, kindPod, "metadata.namespace=reports"); len(pod.OwnerReferences) > 0 || pod.Spec.Volumes[0].EmptyDir == nil {
		t.Errorf("the bare pod is %+v", pod)
	}
	hook := one[admissionv1.ValidatingWebhookConfiguration](t, s, kindValidatingWebhook, "").Webhooks[0]
	service, slice := one[corev1.Service](t, s, kindService, ""), one[discoveryv1.EndpointSlice](t, s, kindEndpointSlice, "")
	if *hook.FailurePolicy != admissionv1.Fail || hook.ClientConfig.Service.Name != service.Name ||
		slice.Labels[discoveryv1.LabelServiceName] != service.Name || *slice.Endpoints[0].Conditions.Ready {
		t.Errorf("the webhook is %+v, with %+v", hook, slice)
	}
	if fleet.Starved == nil || len(all[object](t, fleet.Blocked.Server, kindBudget, "")) > 0 {
		t.Errorf("the cast is %+v", fleet)
	}
}
