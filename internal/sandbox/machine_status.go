package sandbox

import (
	"cmp"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func (c *Cluster) machineStatus(g group, m *record) status {
	n, node := c.tally(g, []*record{m}), c.node(m)
	st := status{Phase: "Provisioning"}
	switch {
	case node != nil:
		// Running means that there is a Node, not that it is ready.
		st = status{Phase: "Running", NodeRef: &reference{Name: node.Name}, NodeInfo: node.Status.NodeInfo}
	case m.Spec.ProviderID != "":
		st.Phase = "Provisioned"
	}

	if c.mgmt.v1beta1 {
		// This Ready leaves the Node's health out of account.
		st.Conditions = []condition{is("Ready", node != nil, "", "WaitingForInfrastructure"), c.infrastructure(m, ""), nodeHealthV1beta1(m, node)}
		if node != nil {
			st.NodeRef.APIVersion, st.NodeRef.Kind = "v1", kindNode
		}
	} else {
		st.Conditions = []condition{
			plain("Ready", n.available == 1), upToDate(m, node, n), c.infrastructure(m, "Ready"), nodeHealth(m, node),
		}
	}

	switch {
	case m.deleting():
		st.Phase, st.Conditions = "Deleting", append(st.Conditions, c.deletion(g, m)...)
	case !c.mgmt.v1beta1:
		st.Conditions = append(st.Conditions, plain("Deleting", false))
	}
	return c.observed(st, m.Generation)
}

func upToDate(m, node *record, n tally) condition {
	if n.upToDate == 0 && n.updated == 1 {
		return is("UpToDate", false, "", "Updating").saying(
			"* Node.status.nodeInfo.kubeletVersion " + node.Status.NodeInfo.KubeletVersion + ", " + m.Spec.Version + " required")
	}
	return plain("UpToDate", n.upToDate == 1)
}

// infrastructure mirrors the Ready condition of the provider's machine.
func (c *Cluster) infrastructure(m *record, reasonIfReady string) condition {
	ready := is("InfrastructureReady", m.Spec.ProviderID != "", reasonIfReady, "InstanceProvisionFailed")
	if m.Spec.ProviderID == "" {
		ready.Message = c.trouble.infrastructure
	}
	return ready
}

func nodeHealth(m, node *record) condition {
	unknown := condition{Type: "NodeHealthy", Status: metav1.ConditionUnknown, Reason: "InspectionFailed"}
	switch {
	case node == nil && m.Spec.ProviderID == "":
		return unknown.saying("Waiting for " + cmp.Or(m.Spec.InfrastructureRef, &reference{}).Kind + " to report spec.providerID")
	case node == nil:
		return unknown.saying("Waiting for a Node with spec.providerID " + m.Spec.ProviderID + " to exist")
	}
	healthy := is("NodeHealthy", node.Status.holds("Ready"), "NodeHealthy", "NodeNotHealthy")
	if silent(node) {
		healthy.Status, healthy.Reason = metav1.ConditionUnknown, "NodeHealthyUnknown"
	}
	if why := node.Status.condition("Ready").Message; why != "" {
		healthy.Message = "* Node.Ready: " + why
	}
	return healthy
}

func nodeHealthV1beta1(m, node *record) condition {
	switch {
	case node == nil && m.Spec.ProviderID == "":
		return is("NodeHealthy", false, "", "WaitingForNodeRef")
	case node == nil:
		return is("NodeHealthy", false, "", "NodeProvisioning").saying("Waiting for a node with matching ProviderID to exist")
	case silent(node):
		return condition{Type: "NodeHealthy", Status: metav1.ConditionUnknown, Reason: "NodeConditionsFailed", Message: "Node condition Ready is Unknown"}
	case !node.Status.holds("Ready"):
		return is("NodeHealthy", false, "", "NodeConditionsFailed").saying("Node condition Ready is False")
	default:
		return is("NodeHealthy", true, "", "")
	}
}
