package kube

import (
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"slipway/internal/fleet"
)

// network is in upstream's types, so that a misspelt field of the gate's own shows.
type network struct {
	agent    appsv1.DaemonSet
	others   []appsv1.DaemonSet
	operator appsv1.Deployment
	nodes    []fleet.Node
}

func healthyNetwork(agent string) *network {
	return &network{
		agent: appsv1.DaemonSet{
			ObjectMeta: metav1.ObjectMeta{Namespace: "net", Name: agent, Generation: 2},
			Status:     appsv1.DaemonSetStatus{ObservedGeneration: 2, DesiredNumberScheduled: 2, UpdatedNumberScheduled: 2, NumberReady: 2, NumberAvailable: 2},
		},
		others: []appsv1.DaemonSet{{
			ObjectMeta: metav1.ObjectMeta{Namespace: "logs", Name: "broken-but-no-cni"},
			Status:     appsv1.DaemonSetStatus{DesiredNumberScheduled: 2},
		}},
		operator: appsv1.Deployment{
			ObjectMeta: metav1.ObjectMeta{Namespace: "net", Name: "cilium-operator", Generation: 2},
			Spec:       appsv1.DeploymentSpec{Replicas: new(int32(2))},
			Status:     appsv1.DeploymentStatus{ObservedGeneration: 2, Replicas: 2, UpdatedReplicas: 2, AvailableReplicas: 2},
		},
		nodes: []fleet.Node{{Name: "a", Ready: true}, {Name: "b", Ready: true}},
	}
}

func (n *network) answers(t *testing.T) map[string]string {
	t.Helper()
	var operators []appsv1.Deployment
	if n.agent.Name == "cilium" {
		operators = append(operators, n.operator)
	}
	return map[string]string{
		"/apis/apps/v1/daemonsets":  listOf(t, "DaemonSet", append(n.others, n.agent)...),
		"/apis/apps/v1/deployments": listOf(t, "Deployment", operators...),
	}
}

func (n *network) want(t *testing.T, verdict fleet.Verdict, summary string) {
	t.Helper()
	seen, err := clientOf(t, serveObjects(t, n.answers(t))).ObserveCNI(t.Context(), n.nodes)
	must(t, err)
	if seen.Verdict != verdict || !strings.Contains(seen.Summary, summary) {
		t.Errorf("got verdict %d (%s), want %d (%s)", seen.Verdict, seen.Summary, verdict, summary)
	}
}

func TestEachKnownCNIPassesOnlyWhileItIsHealthy(t *testing.T) {
	for agent, cni := range map[string]string{
		"cilium": "Cilium", "calico-node": "Calico", "canal": "Calico with Flannel", "aws-node": "the VPC CNI",
		"kube-flannel-ds": "Flannel", "kube-flannel": "Flannel", "kindnet": "kindnet",
	} {
		t.Run(agent, func(t *testing.T) {
			n := healthyNetwork(agent)
			n.want(t, fleet.Done, "The CNI is healthy: "+cni+" (2 pods), with 2 Nodes ready")
			n.agent.Status.NumberReady = 1
			n.want(t, fleet.Waiting, "Waiting for "+cni+": DaemonSet net/"+agent+" has 1 of 2 pods ready")
		})
	}
}

func TestAnUnknownCNIIsSkippedAndNeverCalledHealthy(t *testing.T) {
	healthyNetwork("weave-net").want(t, fleet.Skipped, "was not checked: found no DaemonSet of Cilium")
}

func TestTheCNIGateNamesWhatHoldsItShut(t *testing.T) {
	const operator = "Deployment net/cilium-operator has not rolled out"
	for _, c := range []struct {
		name    string
		spoil   func(*network)
		summary string
	}{
		{"a stale status", func(n *network) { n.agent.Generation++ }, "has not observed generation 3"},
		{"an old pod", func(n *network) { n.agent.Status.UpdatedNumberScheduled-- }, "1 of 2 pods up to date"},
		{"a pod that has only just become ready", func(n *network) { n.agent.Status.NumberAvailable-- }, "1 of 2 pods ready"},
		{"no pod at all", func(n *network) { n.agent.Status = appsv1.DaemonSetStatus{ObservedGeneration: 2} }, "net/cilium runs on no Node"},
		{"a second CNI that is broken", func(n *network) { n.others[0].Name = "aws-node" }, "the VPC CNI: DaemonSet logs/aws-node"},
		{"a stale operator", func(n *network) { n.operator.Generation++ }, operator},
		{"an extra operator pod", func(n *network) { n.operator.Status.Replicas++ }, operator},
		{"an old operator pod", func(n *network) { n.operator.Status.UpdatedReplicas-- }, operator},
		{"an unavailable operator pod", func(n *network) { n.operator.Status.AvailableReplicas-- }, operator},
		{"a Node that is not ready", func(n *network) { n.nodes[1].Ready = false }, "Node b is not ready"},
	} {
		t.Run(c.name, func(t *testing.T) {
			n := healthyNetwork("cilium")
			c.spoil(n)
			n.want(t, fleet.Waiting, c.summary)
		})
	}
}

func TestAReplacedCNIThatSelectsNoNodeIsIgnored(t *testing.T) {
	n := healthyNetwork("cilium")
	n.others[0] = appsv1.DaemonSet{ObjectMeta: metav1.ObjectMeta{Name: "aws-node"}}
	n.want(t, fleet.Done, "healthy: Cilium (2 pods), with")
}

func TestACNIThatCannotBeReadIsNeitherSkippedNorDone(t *testing.T) {
	n := healthyNetwork("cilium")
	for path := range n.answers(t) {
		answers := n.answers(t)
		delete(answers, path)
		_, err := clientOf(t, serveObjects(t, answers)).ObserveCNI(t.Context(), n.nodes)
		wantError(t, err, fleet.Unavailable)
	}
}
