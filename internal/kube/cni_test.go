package kube

import (
	"strings"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"slipway/internal/fault"
	"slipway/internal/fleet"
)

// network is in upstream's types, so that a misspelt field of the gate's own shows.
type network struct {
	agent    appsv1.DaemonSet
	others   []appsv1.DaemonSet
	operator appsv1.Deployment
	nodes    []fleet.Node
	pods     []corev1.Pod
	step     fleet.Step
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
		"/apis/apps/v1/daemonsets":     listOf(t, "DaemonSet", append(n.others, n.agent)...),
		"/apis/apps/v1/deployments":    listOf(t, "Deployment", operators...),
		"/api/v1/namespaces/net/pods":  listOf(t, "Pod", n.pods...),
		"/api/v1/namespaces/logs/pods": listOf[corev1.Pod](t, "Pod"),
	}
}

func (n *network) want(t *testing.T, verdict fleet.Verdict, summary string) {
	t.Helper()
	seen, err := clientOf(t, serveObjects(t, n.answers(t))).ObserveCNI(t.Context(), n.step, n.nodes)
	must(t, err)
	if seen.Verdict != verdict || !strings.Contains(seen.Summary, summary) {
		t.Errorf("got verdict %d (%s), want %d (%s)", seen.Verdict, seen.Summary, verdict, summary)
	}
}

func TestEachKnownCNIPassesOnlyWhileItIsHealthy(t *testing.T) {
	for agent, cni := range map[string]string{
		"cilium": "Cilium", "calico-node": "Calico", "canal": "Calico with Flannel", "aws-node": "the VPC CNI",
		"kube-flannel-ds": "Flannel", "kube-flannel": "Flannel", "kindnet": "kindnet",
		"antrea-agent": "Antrea", "kube-router": "kube-router", "weave-net": "Weave Net", "kube-ovn-cni": "Kube-OVN", "rke2-canal": "Calico with Flannel",
	} {
		t.Run(agent, func(t *testing.T) {
			n := healthyNetwork(agent)
			n.want(t, fleet.Done, "The CNI is healthy: "+cni+" (2 pods), with 2 Nodes ready")
			n.agent.Status.NumberReady = 1
			n.want(t, fleet.Waiting, "DaemonSet net/"+agent+" has 1 of 2 pods ready")
		})
	}
}

func TestAnUnknownCNIIsSkippedAndNeverCalledHealthy(t *testing.T) {
	n := healthyNetwork("home-made")
	n.want(t, fleet.Skipped, "was not checked: found no DaemonSet of Cilium")
	n.nodes[0].Ready = false
	n.want(t, fleet.Waiting, "Node a is not ready")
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
		{"a second CNI that is broken", func(n *network) { n.others[0].Name = "aws-node" }, "DaemonSet logs/aws-node has 0 of 2"},
		{"a stale operator", func(n *network) { n.operator.Generation++ }, operator},
		{"an extra operator pod", func(n *network) { n.operator.Status.Replicas++ }, operator},
		{"an old operator pod", func(n *network) { n.operator.Status.UpdatedReplicas-- }, operator},
		{"an unavailable operator pod", func(n *network) { n.operator.Status.AvailableReplicas-- }, "cilium-operator is not available, with 1 of 2 pods"},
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
	n.others[0] = appsv1.DaemonSet{ObjectMeta: metav1.ObjectMeta{Namespace: "logs", Name: "aws-node"}}
	n.want(t, fleet.Done, "healthy: Cilium (2 pods), with")
}

func TestACNIThatCannotBeReadIsNeitherSkippedNorDone(t *testing.T) {
	n := healthyNetwork("cilium")
	n.agent.Status.NumberReady-- // so that its pods are read too
	n.others[0].Name = "aws-node"
	for path := range n.answers(t) {
		answers := n.answers(t)
		delete(answers, path)
		_, err := clientOf(t, serveObjects(t, answers)).ObserveCNI(t.Context(), n.step, n.nodes)
		wantError(t, err, fault.Unavailable)
	}
}

func (n *network) runPod(node string, ready corev1.ConditionStatus) {
	n.pods = append(n.pods, corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Namespace: "net", Name: "agent-" + node},
		Spec:       corev1.PodSpec{NodeName: node},
		Status:     corev1.PodStatus{Conditions: []corev1.PodCondition{{Type: corev1.PodReady, Status: ready}}},
	})
}

// tolerate makes all that is wrong now the baseline.
func (n *network) tolerate(t *testing.T) {
	t.Helper()
	read, err := clientOf(t, serveObjects(t, n.answers(t))).ReadNetwork(t.Context(), n.nodes)
	must(t, err)
	n.step.ToleratedKeys = map[string]bool{}
	for _, issue := range read.Issues(fleet.Step{}) {
		n.step.ToleratedKeys[issue.Key] = true
	}
}

// cilium/cilium#14089: on a single Node, the operator's second replica never finds a place.
func TestTheOperatorGoesByItsOwnAvailability(t *testing.T) {
	n := healthyNetwork("cilium")
	n.operator.Status.AvailableReplicas = 1
	n.operator.Status.Conditions = []appsv1.DeploymentCondition{{Type: appsv1.DeploymentAvailable, Status: corev1.ConditionTrue}}
	n.want(t, fleet.Done, "The CNI is healthy")
	n.operator.Status.Conditions[0].Status = corev1.ConditionFalse
	n.want(t, fleet.Waiting, "cilium-operator is not available")
}

func TestADeadNodeExcusesItsOwnPodAndNoOther(t *testing.T) {
	n := healthyNetwork("cilium")
	n.nodes[0].Ready, n.agent.Status.NumberReady, n.agent.Status.UpdatedNumberScheduled = false, 1, 1
	n.tolerate(t)
	n.want(t, fleet.Done, "The CNI is no worse: Cilium (2 pods). Still unhealthy, as before the upgrade or as waived: Node a is not ready")

	n.agent.Status.NumberReady = 0
	n.want(t, fleet.Waiting, "DaemonSet net/cilium has 0 of 2 pods ready")
	n.agent.Status.NumberReady = 1 // the dead Node's pod still counts as ready
	n.runPod("a", corev1.ConditionTrue)
	n.runPod("b", corev1.ConditionFalse)
	n.want(t, fleet.Waiting, "CNI pod net/agent-b on Node b is not ready")
}

func TestOneBrokenPodAtTheBaselineHidesNoOther(t *testing.T) {
	n := healthyNetwork("cilium")
	n.agent.Status.NumberReady = 1
	n.runPod("a", corev1.ConditionFalse)
	n.tolerate(t)
	n.want(t, fleet.Done, "The CNI is no worse")
	n.pods[0].Spec.NodeName = "b"
	n.want(t, fleet.Waiting, "on Node b is not ready")
}

func TestTheCNIIsHealthyOnlyIfEveryReadyNodeHasAnAgent(t *testing.T) {
	n := healthyNetwork("cilium")
	n.nodes = append(n.nodes, fleet.Node{Name: "c", Ready: true})
	n.want(t, fleet.Waiting, "run on only 2 of 3 ready Nodes")

	n.others[0].Name, n.others[0].Status = "aws-node", n.agent.Status // four pods, on the same two Nodes
	n.others[0].Generation = 2
	n.runPod("a", corev1.ConditionTrue)
	n.runPod("b", corev1.ConditionTrue)
	n.want(t, fleet.Waiting, "runs on 1 ready Node (c)")
	n.tolerate(t)
	n.want(t, fleet.Skipped, "was not checked everywhere")

	n.nodes[2].Labels = map[string]string{"eks.amazonaws.com/compute-type": "fargate"}
	n.want(t, fleet.Done, "The CNI is healthy")
}

func TestNodesThatComeAndGoHoldNoStep(t *testing.T) {
	began := time.Date(2026, time.March, 1, 12, 0, 0, 0, time.UTC)
	n := healthyNetwork("cilium")
	n.nodes = append(n.nodes, fleet.Node{Name: "going", Leaving: true}, fleet.Node{Name: "coming", Created: began.Add(time.Second)})
	n.agent.Status.DesiredNumberScheduled = 4
	n.want(t, fleet.Waiting, "Node coming is not ready") // the step's first read waits for all that it finds
	n.step.NewestNode = began
	n.want(t, fleet.Done, "with 2 Nodes ready")
}
