package eks

import "slipway/internal/fleet"

// The causes that preflight checks for.
var (
	CauseInsight = fleet.DefineCause("upgrade-insight", "EKS has found a problem for the target",
		"Open the insight in the EKS console, and follow its advice. A finding about a removed API lingers for 30 days after the last request, so override one that you have fixed.")
	CauseNotOffered = fleet.DefineCause("eks-not-offered", "EKS does not offer the target",
		"Wait until AWS has released that minor in the cluster's region, or pick an earlier one.")
	CauseAddresses = fleet.DefineCause("free-addresses", "A subnet has too few free addresses",
		"Free addresses in the subnet, or give the cluster or the group a larger one. EKS needs five free addresses in each cluster subnet, and more for new Nodes.")
	CauseAL2 = fleet.DefineCause("amazon-linux-2", "A node group runs Amazon Linux 2",
		"EKS has no Amazon Linux 2 AMI after 1.32. Create a node group on AL2023 or Bottlerocket, move the pods to it, and delete the old group.")
	CauseAddon = fleet.DefineCause("addon-version", "An add-on does not support the target",
		"If the request says to keep the add-on, request again without that option. If the add-on is far behind, first request the cluster's current version, which updates its add-ons. If it has no version for the target, wait for one or remove the add-on.")
	CauseAddonConfig = fleet.DefineCause("addon-configuration", "An add-on's configuration is invalid for its new version",
		"Change the named settings so that both versions accept them, and retry. Or use addonVersions to pin the add-on to another version, or to keep it. If a tool changes the settings and the version in one apply, override.")
	CauseGroupStatus = fleet.DefineCause("node-group-status", "A node group is not active",
		"If the group is changing, wait and retry. If it is degraded or has failed, repair or delete it: its health issues in EKS say how. Otherwise EKS may refuse to update it after the control plane has been upgraded.")
	CauseLaggingGroup = fleet.DefineCause("lagging-node-group", "A node group is behind the control plane",
		"Request the cluster's current version first, which upgrades the group to it. AWS allows three minors of skew, so an approver may override this: the group then goes straight to the target.")
)

// The causes that a diagnosis finds.
var (
	CauseNetwork = fleet.DefineCause("network-missing", "A subnet, a security group or the VPC is gone",
		"Point the cluster or the group at subnets and security groups that exist, and retry. A cluster whose VPC is gone must be recreated.")
	CauseInterfaces = fleet.DefineCause("interface-quota", "The account is out of network interfaces",
		"Delete interfaces that are not in use, or raise the region's quota, and retry.")
	CauseNodeCreation = fleet.DefineCause("node-creation", "New Nodes did not join",
		"Read the Auto Scaling group's activity and a new instance's console. Capacity, quotas, the AMI, its user data and the node role are the usual causes. Then retry.")
	CauseEviction = fleet.DefineCause("eviction-failed", "EKS gave up on a drain",
		"Add a replica, repair the pods that are down, or relax the PodDisruptionBudget, and retry. To terminate the pods despite the PDB, cancel and request the upgrade again with force for this group.")
	CauseAddonConflict = fleet.DefineCause("addon-conflict", "An add-on's fields were changed in the cluster",
		"Move the change into the add-on's configuration values, or undo it, and retry.")
	CauseAddonReplicas = fleet.DefineCause("addon-replicas", "An add-on has too few running pods",
		"Find why its pods are pending or crash. Often no Node has room for them, or they do not tolerate the Nodes' taints. Then retry.")
	CauseAddonAdmission = fleet.DefineCause("addon-admission", "A webhook refused an add-on's objects",
		"Exempt the add-on from the policy that is named, and retry.")
	CauseAddonModified = fleet.DefineCause("addon-modified", "An add-on's objects are missing or were changed beyond repair",
		"Restore what is named, or install the add-on again, and retry.")
	CauseEKSRole = fleet.DefineCause("eks-role", "EKS itself lacks a permission",
		"Check the cluster's role, the node role and EKS's service-linked roles, and any service control policy that applies to them. Then retry.")
	CauseEKSUnreachable = fleet.DefineCause("eks-unreachable", "EKS cannot reach the cluster",
		"Check the cluster's health in the EKS console, its KMS key, and webhooks that time out. Then retry.")
	CauseUpdateFailed = fleet.DefineCause("update-failed", "An update did not finish",
		"Read the update in the EKS console. Retry, and ask AWS Support if it fails again.")
	CauseOldNodes = fleet.DefineCause("old-nodes", "Nodes outside the plan are still old",
		"Replace them as the evidence says. The upgrade ends by itself once the last one has gone.")
)

// The causes that preflight and a diagnosis find for Karpenter.
var (
	CauseKarpenterAMI = fleet.DefineCause("karpenter-ami", "Karpenter's AMIs do not follow the target",
		"Give the EC2NodeClass an alias that has an AMI for the target, such as a newer release of AL2023 or Bottlerocket. That replaces its Nodes. If it selects AMIs by ID, name, tag or SSM parameter, point it at AMIs for the target once the control plane has been upgraded.")
	CauseKarpenterBlocked = fleet.DefineCause("karpenter-disruption", "Karpenter may not disrupt a Node",
		"Let the NodePool's disruption budgets allow Drifted, or remove the karpenter.sh/do-not-disrupt annotation that is named. You can also delete the Node's NodeClaim, which disruption budgets do not block.")
	CauseKarpenterLaunch = fleet.DefineCause("karpenter-launch", "Karpenter cannot start a Node",
		"Act on the condition that is named, and read Karpenter's log. Karpenter does not remove a Node until its pods have somewhere to go.")
)
