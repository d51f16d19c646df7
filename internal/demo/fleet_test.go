package demo

import (
	"slices"
	"testing"
	"time"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"

	"slipway/internal/fleet"
	"slipway/internal/kube"
	"slipway/internal/sandbox"
	capisim "slipway/internal/sandbox/capi"
	"slipway/internal/sandbox/k8s"
	"slipway/internal/sandbox/sim"
	"slipway/internal/sandbox/simtest"
)

func TestPopulateMakesThatManyClustersEachWithItsOwnName(t *testing.T) {
	t.Parallel()
	for n, want := range map[int]int{0: 40, 1: 8, 9: 9, 17: 17, 30: 30, 60: 60} {
		demo, names := populated(t, n), map[string]bool{}
		for _, server := range demo.Imports {
			if _, _, err := (kube.Inspector{}).Inspect(t.Context(), fleet.Target{Kubeconfig: server.Kubeconfig()}); err != nil {
				t.Errorf("%s: %v", server.Name, err)
			}
			names[server.Name] = true
			for _, c := range server.Store.List(k8s.KindCluster) {
				names[c.Name] = true
			}
		}
		for _, external := range demo.External {
			names[external.Name] = true
		}
		for _, c := range demo.EKS {
			names[c.CloudName] = true
		}
		if len(names) != want || slices.Contains([]*capisim.Cluster{demo.Running, demo.Awaiting, demo.Finished, demo.Unreachable}, nil) {
			t.Errorf("Populate(%d) made %d clusters, want %d; the fleet is %+v", n, len(names), want, demo)
		}
		if patched := want >= 40; (demo.Canary != nil) != patched || (demo.BehindCanary != nil) != patched {
			t.Errorf("Populate(%d) has the canary %v, and behind it %v", n, demo.Canary != nil, demo.BehindCanary != nil)
		}
	}
}

func TestTheDemosFleetBecomesIdleAndItsAnywhereClusterUpgradesInTime(t *testing.T) {
	t.Parallel()
	fleet := populated(t, 0)
	for _, m := range []*capisim.Management{fleet.Anywhere.Management, fleet.GitOps.Management, fleet.Awaiting.Management} {
		for _, c := range m.Clusters() {
			stepUntilIdle(t, c)
		}
	}
	c := fleet.Anywhere
	for _, group := range []string{"-cp", "-etcd", "-general"} {
		c.Management.Edit("VSphereMachineConfig", "default", c.Name+group, `{"spec":{"template":"ubuntu-2204-kube-1-34"}}`)
	}
	c.Management.Edit(k8s.KindAnywhere, "default", c.Name, `{"spec":{"kubernetesVersion":"1.34"}}`)
	if steps := stepUntilIdle(t, c); steps < 30 || steps > 55 || simtest.CountNodes(c.Server, "v1.34.1-eks-036c24b") != 5 {
		t.Errorf("after %d steps of 2 s, the log is %v", steps, c.Log())
	}
}

func TestTheDemosRiskyClusterHasItsRisksAndTheBlockedOneHasNoneYet(t *testing.T) {
	t.Parallel()
	fleet := populated(t, 0)
	s := fleet.Risky.Server
	if pod := simtest.One[corev1.Pod](t, s, k8s.KindPod, "metadata.namespace=reports"); len(pod.OwnerReferences) > 0 || pod.Spec.Volumes[0].EmptyDir == nil {
		t.Errorf("the bare pod is %+v", pod)
	}
	hook := simtest.One[admissionv1.ValidatingWebhookConfiguration](t, s, k8s.KindValidatingWebhook, "").Webhooks[0]
	service, slice := simtest.One[corev1.Service](t, s, k8s.KindService, ""), simtest.One[discoveryv1.EndpointSlice](t, s, k8s.KindEndpointSlice, "")
	if *hook.FailurePolicy != admissionv1.Fail || hook.ClientConfig.Service.Name != service.Name ||
		slice.Labels[discoveryv1.LabelServiceName] != service.Name || *slice.Endpoints[0].Conditions.Ready {
		t.Errorf("the webhook is %+v, with %+v", hook, slice)
	}
	if fleet.NoCapacity == nil || len(simtest.All[k8s.Object](t, fleet.Blocked.Server, k8s.KindPDB, "")) > 0 {
		t.Errorf("the fleet is %+v", fleet)
	}
}

func populated(t *testing.T, n int) Fleet {
	t.Helper()
	s := sim.Must(sandbox.Start(time.Hour))
	t.Cleanup(s.Close)
	return Populate(s, n)
}

func stepUntilIdle(t *testing.T, c *capisim.Cluster) (steps int) {
	t.Helper()
	for ; !c.Idle(); steps++ {
		if steps == 100 {
			t.Fatalf("%s never became idle", c.Name)
		}
		c.Step()
	}
	return steps
}
