//go:build e2e

package bench

import (
	"fmt"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"slipway/handlers/api"
)

const controlPlane, workers = original + "-cp", original + "-md-0"

// measureHandoff needs one write that ends the roll for both contenders, though kubectl waits for one condition and Slipway for all the evidence.
// So the real roll runs with a condition Ready=False, which its controller leaves alone, and the last status write turns that to True.
func measureHandoff(b *testing.B, m management) {
	s := m.serveAtRest(b)
	c := s.clusters("kind=capi")[0]
	for i, roundTrip := range []time.Duration{0, 100 * time.Millisecond} {
		measureHandoffAt(b, m, s, c, roundTrip, i**rollCount)
	}
}

func measureHandoffAt(b *testing.B, m management, s server, c api.Cluster, roundTrip time.Duration, rolled int) {
	var ours, theirs timings
	defer m.link.roundTrip.Store(0)
	m.link.roundTrip.Store(int64(roundTrip))
	for roll := rolled + 1; roll <= rolled+*rollCount; roll++ {
		u := s.startUpgrade(c, fmt.Sprintf("v1.34.%d", roll))
		awaitUpgrade := func(what string, done func() bool) {
			await(b, what, func() bool { u = get[api.Upgrade](s, "/upgrades/"+u.ID); return done() })
		}
		awaitUpgrade("the roll to begin", func() bool { return strings.HasPrefix(u.WaitingFor, "Waiting for") })
		setReady(b, m, metav1.ConditionFalse)
		awaitUpgrade("the roll to end", func() bool { return strings.Contains(u.WaitingFor, "reports Ready=False") })
		ours = append(ours, handoff(b, m))
		awaitUpgrade("the workers", func() bool { return u.State == "succeeded" })

		setReady(b, m, metav1.ConditionFalse)
		// The workers have the version already, so this patches a field that needs no roll.
		script := m.shell(b, fmt.Sprintf(`kubectl wait --for=condition=Ready kubeadmcontrolplane/%s &&
			kubectl patch machinedeployment/%s --type=merge -p '{"spec": {"remediation": {"maxInFlight": %d}}}'`, controlPlane, workers, roll))
		must(b, script.Start())
		theirs = append(theirs, handoff(b, m))
		must(b, script.Wait())
		s.awaitRest()
		await(b, "the workers to settle", func() bool { return s.clusters("kind=capi")[0].Rolling == "" })
	}
	b.Logf("Slipway took %v, and kubectl %v", ours, theirs)
	slowdown := ratio(ours.median(), theirs.median())
	record(row{
		work:     fmt.Sprintf("Last status write to the workers' patch, at %d ms", roundTrip.Milliseconds()),
		measured: fmt.Sprintf("%s, %.2fx", ms(ours.median()), slowdown),
		baseline: ms(theirs.median()) + " kubectl",
		target:   "at most 1x", held: slowdown <= 1,
	})
}

// handoff makes the last status write, and times it until a watch shows the workers' new spec.
func handoff(b *testing.B, m management) time.Duration {
	time.Sleep(3 * time.Second) // for the controllers to fall silent, and for kubectl to begin its watch
	before, err := m.objects(machineDeployments).Get(b.Context(), workers, metav1.GetOptions{})
	must(b, err)
	changes, err := m.objects(machineDeployments).Watch(b.Context(), metav1.ListOptions{
		FieldSelector: "metadata.name=" + workers, ResourceVersion: before.GetResourceVersion(), TimeoutSeconds: new(int64(60)),
	})
	must(b, err)
	defer changes.Stop()

	written := setReady(b, m, metav1.ConditionTrue)
	for event := range changes.ResultChan() {
		if now, ok := event.Object.(*unstructured.Unstructured); ok && now.GetGeneration() > before.GetGeneration() {
			return time.Since(written)
		}
	}
	b.Fatal("nobody patched the workers")
	return 0
}

// setReady returns when it sent the write.
func setReady(b *testing.B, m management, status metav1.ConditionStatus) time.Time {
	patch := fmt.Appendf(nil, `{"apiVersion": %q, "kind": "KubeadmControlPlane", "status": {"conditions": [
		{"type": "Ready", "status": %q, "reason": "Benchmark", "message": "", "lastTransitionTime": %q}]}}`,
		controlPlanes.GroupVersion(), status, time.Now().Format(time.RFC3339))
	sent := time.Now()
	_, err := m.objects(controlPlanes).Patch(b.Context(), controlPlane, types.ApplyPatchType, patch, metav1.PatchOptions{FieldManager: "bench", Force: new(true)}, "status")
	must(b, err)
	return sent
}
