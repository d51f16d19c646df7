package diagnose

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"slipway/internal/fleet"
	"slipway/internal/kube/kubetest"
)

func node(ready string) []string {
	return []string{`{metadata: {name: w-1, creationTimestamp: "2025-01-01T00:00:00Z"}, status: {conditions: [{type: DiskPressure, status: "True"},
		{type: Ready, status: "` + ready + `", message: "network\nnot ready", lastTransitionTime: "2026-01-01T12:00:00Z"}]}}`}
}

func TestNode(t *testing.T) {
	crashing := waiting("CrashLoopBackOff")
	for _, c := range []struct {
		name        string
		nodes, pods []string
		after       time.Duration
		want        want
	}{
		{"it is ready", node("True"), []string{agent(crashing)}, time.Hour, want{}},
		{"it does not exist", []string{`{metadata: {name: w-2}}`}, nil, time.Hour, want{}},
		{"it is starting", node("False"), []string{agent(waiting("ContainerCreating"))}, gracePeriod - 1, calm(fleet.CauseNodeNotReady,
			"Node w-1 is not ready: network not ready", "DiskPressure is True", "kubectl describe node w-1")},
		{"it takes too long", node("Unknown"), nil, gracePeriod, alarm(fleet.CauseNodeNotReady)},
		{"it never reported", []string{`{metadata: {name: w-1, creationTimestamp: "2026-01-01T12:00:00Z"}}`}, nil, gracePeriod, alarm(fleet.CauseNodeNotReady, "has not reported")},
		{"its CNI pod crashes", node("False"), []string{agent(crashing)}, 0, alarm(fleet.CauseCNI, "kube-system/cilium-x")},
		{"other pods crash", node("False"), []string{agent(crashing, elsewhere), kubetest.Pod("a", crashing), kubetest.Pod("b", crashing, kubetest.DaemonSet)}, 0, calm(fleet.CauseNodeNotReady)},
	} {
		t.Run(c.name, func(t *testing.T) {
			s := kubetest.Serve(t, kubetest.Objects{"nodes": c.nodes, "pods": c.pods}, nil)
			d, ok, err := Node(t.Context(), s.Client, "w-1", noon.Add(c.after))
			c.want.check(t, d, ok, err)
		})
	}
}

func TestAMachineWithNoNodeIsNotGivenAnothers(t *testing.T) {
	d, ok, err := Node(t.Context(), kubetest.Serve(t, kubetest.Objects{"nodes": node("False")}, nil).Client, "", noon)
	want{}.check(t, d, ok, err)
}

func TestEvidenceHasTheObjectsNewestWarnings(t *testing.T) {
	event := func(kind, name, class, reason, field string, minute int) string {
		return fmt.Sprintf(`{metadata: {namespace: default}, involvedObject: {kind: %s, name: %s}, type: %s, reason: %s, lastTimestamp: null, %s: "2026-01-01T12:0%d:00.000000Z"}`,
			kind, name, class, reason, field, minute)
	}
	s := kubetest.Serve(t, kubetest.Objects{"events": {
		event("Node", "w-1", "Warning", "Oldest", "lastTimestamp", 1), event("Node", "w-1", "Warning", "B", "eventTime", 3),
		event("Node", "w-1", "Warning", "A", "lastTimestamp", 4), event("Node", "w-1", "Warning", "C", "lastTimestamp", 2),
		event("Node", "w-1", "Normal", "Fine", "lastTimestamp", 5), event("Node", "w-2", "Warning", "Other", "lastTimestamp", 5), event("Pod", "w-1", "Warning", "Other", "lastTimestamp", 5),
	}}, nil)
	if got := warnings(t.Context(), s.Client, "Node", "default", "w-1"); !slices.Equal(got, []string{"Event A", "Event B", "Event C"}) {
		t.Errorf("got %q", got)
	}
}
