package fleet

import "slices"

// Cause is a way for an upgrade to go wrong. Preflight looks for some, and a diagnosis finds the others.
type Cause string

// What preflight looks for.
const (
	CauseUnsettled    Cause = "unsettled"
	CauseSkew         Cause = "version-skew"
	CauseUnowned      Cause = "unowned-node"
	CausePDB          Cause = "blocking-budget"
	CauseOperatorPDB  Cause = "operator-budget"
	CauseTwoPDBs      Cause = "two-budgets"
	CauseBarePod      Cause = "bare-pod"
	CauseLocalData    Cause = "local-data"
	CauseRemovedAPI   Cause = "removed-api"
	CauseWebhook      Cause = "dead-webhook"
	CauseImage        Cause = "wrong-image"
	CausePermission   Cause = "permission"
	CauseInsight      Cause = "upgrade-insight"
	CauseAddresses    Cause = "free-addresses"
	CauseAL2          Cause = "amazon-linux-2"
	CauseAddon        Cause = "addon-version"
	CauseAddonConfig  Cause = "addon-configuration"
	CauseGroupStatus  Cause = "node-group-status"
	CauseLaggingGroup Cause = "lagging-node-group"
)

// What preflight looks for in a cluster's configuration and its management cluster.
const (
	CauseRemovedFlag    Cause = "removed-flag"
	CauseOldVersion     Cause = "old-version-in-config"
	CauseClusterAPI     Cause = "cluster-api-version"
	CauseBundle         Cause = "eksa-bundle"
	CauseLicense        Cause = "eksa-license"
	CauseTemplateRef    Cause = "tinkerbell-template"
	CauseUnknownVersion Cause = "unknown-version"
)

// What a diagnosis finds.
const (
	CauseDrain          Cause = "drain-blocked"
	CauseTerminating    Cause = "pod-terminating"
	CauseVolume         Cause = "volume-attached"
	CauseHook           Cause = "deletion-hook"
	CauseInfrastructure Cause = "infrastructure"
	CauseNoNode         Cause = "no-node"
	CauseNodeNotReady   Cause = "node-not-ready"
	CauseKubelet        Cause = "wrong-kubelet"
	CauseCNI            Cause = "cni-pod"
	CausePaused         Cause = "paused"
	CauseUnobserved     Cause = "not-observed"
	CauseOutage         Cause = "api-outage"
	CauseCredential     Cause = "credential"
)

// What a diagnosis finds on EKS alone.
const (
	CauseAWS            Cause = "aws-call"
	CauseBusy           Cause = "eks-busy"
	CauseNetwork        Cause = "network-missing"
	CauseInterfaces     Cause = "interface-quota"
	CauseNodeCreation   Cause = "node-creation"
	CauseEviction       Cause = "eviction-failed"
	CauseAddonConflict  Cause = "addon-conflict"
	CauseAddonReplicas  Cause = "addon-replicas"
	CauseAddonAdmission Cause = "addon-admission"
	CauseAddonModified  Cause = "addon-modified"
	CauseEKSRole        Cause = "eks-role"
	CauseEKSUnreachable Cause = "eks-unreachable"
	CauseUpdateFailed   Cause = "update-failed"
	CauseOldNodes       Cause = "old-nodes"
)

// What preflight and a diagnosis find of Karpenter.
const (
	CauseKarpenterAMI     Cause = "karpenter-ami"
	CauseKarpenterBlocked Cause = "karpenter-disruption"
	CauseKarpenterLaunch  Cause = "karpenter-launch"
)

// Advice is what a person should know of a cause.
type Advice struct {
	Cause         Cause
	Title, Remedy string
}

// Causes lists every cause. docs/reference/causes.md is generated from it.
var Causes = []Advice{
	{CauseUnsettled, "The cluster is not settled", "A warning needs nothing from you: a roll replaces a sick worker. For a blocker, repair or unpause what is named first, since a roll waits for a sick control plane, and for a Machine that is being deleted."},
	{CauseSkew, "A kubelet would be outside the supported skew", "Upgrade the workers that are behind first. This cannot be overridden."},
	{CauseUnowned, "No group owns a Node", "Slipway cannot upgrade it. Replace or upgrade it with the tool that made it. If it would be outside the supported skew, do so first, or override this."},
	{CausePDB, "A disruption budget can never allow an eviction", "Add a replica, or relax the budget so that one pod may be down."},
	{CauseTwoPDBs, "A pod is covered by two budgets", "Narrow one budget's selector. Kubernetes evicts no pod that has two."},
	{CauseBarePod, "A pod has no controller", "Nothing will start it again after the drain. Give it a controller, or move its work first."},
	{CauseLocalData, "A pod keeps data on its Node", "The data goes with the machine. Move what must last to a volume that outlives it."},
	{CauseRemovedAPI, "An API that the target removes is in use", "Move the client or its manifests to the newer API. The server's metric forgets a request only when the server restarts, and an object keeps a manager's entry until another takes over its fields. If the client has moved, override this."},
	{CauseWebhook, "A webhook fails closed and has no endpoint", "Bring its pods back, or delete its configuration. Until then it refuses every request that it matches."},
	{CauseImage, "An image is not known to suit the target", "The image holds the kubelet. Request the upgrade again with an image that was built for the target. If Slipway does not know the provider, name your own templates in the request, or the image's field in the config's machineTemplates."},
	{CausePermission, "Slipway lacks a permission", "Grant the rule or the IAM action that is named to the account that Slipway uses. IAM's simulation can be wrong about a policy with conditions, so override a denial that you know to be false."},
	{CauseInsight, "EKS has found a problem for the target", "Open the insight in the EKS console, and follow its advice. A finding about a removed API lingers for 30 days after the last request, so override one that you have fixed."},
	{CauseAddresses, "A subnet is short of addresses", "Free addresses in the subnet, or give the cluster or the group a larger one. EKS needs five in each cluster subnet, and more for new Nodes."},
	{CauseAL2, "A node group runs Amazon Linux 2", "EKS has no such AMI after 1.32. Make a group on AL2023 or Bottlerocket, move the pods to it, and delete the old group."},
	{CauseAddon, "An add-on does not support the target", "If the request keeps it, request again without that. If it is far behind, request the cluster's current version first, which brings its add-ons up to date. If it has no version for the target, wait for one or remove it."},
	{CauseAddonConfig, "An add-on's configuration does not fit its new version", "Change the settings that are named so that both versions take them, and retry. Or pin the add-on to another version, or keep it, with addonVersions. Where a tool changes both in one apply, override."},
	{CauseGroupStatus, "A node group is not active", "Wait for a group that is changing, and retry. Mend or delete one that is degraded or has failed: its health issues in EKS say how. EKS may refuse to update it, and the control plane cannot then go back."},
	{CauseLaggingGroup, "A node group is behind the control plane", "Request the cluster's current version first, which brings it level. AWS allows three minors of skew, so an approver may override this: the group then goes straight to the target."},
	{CauseRemovedFlag, "A flag or feature gate that the target removes is set", "A component does not start with a flag or a gate that it does not know. Take it out where it is named, or in the ClusterClass that writes it, and retry. Changing a bootstrap config rolls its machines."},
	{CauseOldVersion, "A bootstrap config has the old version written into it", "New machines would install the old kubelet. Have the config take the version from the Machine or from its image, and retry. If the text only looks like the version, override this."},
	{CauseClusterAPI, "The installed Cluster API does not support the target", "Upgrade Cluster API on the management cluster first, as with clusterctl upgrade apply, and retry."},
	{CauseBundle, "EKS Anywhere's bundle lacks the target", "Upgrade the management components, move the cluster to an eksaVersion whose bundle has that minor, and retry. EKS Anywhere would accept the version, fail, and refuse to go back."},
	{CauseLicense, "EKS Anywhere needs a license for the target", "That minor is past standard support. Set the Cluster's licenseToken to a valid token of its own, and retry."},
	{CauseTemplateRef, "A Tinkerbell template would ignore the image", "With a templateRef, Tinkerbell streams the image that the TinkerbellTemplateConfig names. Remove the templateRef, so that osImageURL counts, and request the upgrade again."},
	{CauseUnknownVersion, "Nothing shows that the target exists", "Check the version for a typing mistake. Cluster API takes any version, and machines of one that was never released do not join. Add it to the catalog if it is right."},
	{CauseOperatorPDB, "An operator is expected to open a disruption budget", "Leave the budget alone, since its operator writes it. The operator moves the pod's work once its Node is cordoned. If a drain still waits, check that the operator runs and has a healthy replica to move to."},

	{CauseDrain, "A budget blocks a drain", "Add a replica, heal the pods that are down, or relax the budget. The drain then goes on by itself."},
	{CauseTerminating, "A pod is stuck terminating", "Find what holds it: a finalizer whose controller is down, or a kubelet that no longer answers."},
	{CauseVolume, "A volume will not detach", "Look at the CSI controller's log, and at the volume in the provider's console."},
	{CauseHook, "A deletion hook holds a Machine", "Look at the controller that owns the hook. Remove its annotation only once its work is done."},
	{CauseInfrastructure, "A machine is not provisioned", "Act on the provider's message. Quotas, capacity, credentials and a missing image are the usual causes."},
	{CauseNoNode, "A machine has no Node", "Read the machine's console or its cloud-init log. It must reach the API server, and kubeadm must accept its version."},
	{CauseNodeNotReady, "A Node is not ready", "Read the Node's conditions and its kubelet's log. A new Node usually waits for its CNI pod."},
	{CauseKubelet, "A Node runs the wrong kubelet", "Its image was built for another version. Mend the roll with the right image."},
	{CauseCNI, "A CNI pod crashes or cannot pull its image", "Read the pod's events and its log. Its version must support the new Kubernetes, and the Node must reach its registry."},
	{CausePaused, "An object is paused", "Find out who paused it and why, and then remove the pause."},
	{CauseUnobserved, "A controller has not observed the change", "Check that the controller runs and holds its lease, and read its log for this object."},
	{CauseOutage, "An API server does not answer", "Slipway waits, and goes on when it answers. If that takes long, check the load balancer, etcd and the control plane's machines."},
	{CauseCredential, "A credential is rejected", "Replace the credentials of the imported cluster, or renew the discovered cluster's kubeconfig Secret."},

	{CauseAWS, "A call to AWS fails", "Slipway waits out throttling and outages. If IAM denies an action, grant it to the role that Slipway uses."},
	{CauseBusy, "EKS is busy with another update", "Slipway waits, and then sends its own. EKS also refuses updates while it patches a control plane, which shows nowhere."},
	{CauseNetwork, "A subnet, a security group or the VPC is gone", "Point the cluster or the group at ones that exist, and retry. A cluster whose VPC is gone must be made anew."},
	{CauseInterfaces, "The account is out of network interfaces", "Delete interfaces that are not in use, or raise the region's quota, and retry."},
	{CauseNodeCreation, "New Nodes did not join", "Read the Auto Scaling group's activity and a new instance's console. Capacity, quotas, the AMI, its user data and the node role are the usual causes. Then retry."},
	{CauseEviction, "EKS gave up on a drain", "Add a replica, heal the pods that are down, or relax the budget, and retry. To end the pods regardless, cancel and request the upgrade again with force for this group."},
	{CauseAddonConflict, "An add-on's fields were changed in the cluster", "Move the change into the add-on's configuration values, or undo it, and retry."},
	{CauseAddonReplicas, "An add-on has too few running pods", "Find why its pods are pending or crash. Often no Node has room for them, or tolerates them. Then retry."},
	{CauseAddonAdmission, "A webhook refused an add-on's objects", "Exempt the add-on from the policy that is named, and retry."},
	{CauseAddonModified, "An add-on's objects are missing or were changed beyond repair", "Restore what is named, or install the add-on again, and retry."},
	{CauseEKSRole, "EKS itself lacks a permission", "Check the cluster's role, the node role and EKS's service-linked roles, and any service control policy over them. Then retry."},
	{CauseEKSUnreachable, "EKS cannot reach the cluster", "Check the cluster's health in the EKS console, its KMS key, and webhooks that time out. Then retry."},
	{CauseUpdateFailed, "An update did not finish", "Read the update in the EKS console. Retry, and ask AWS Support if it fails again."},
	{CauseOldNodes, "Nodes outside the plan are still old", "Replace them as the evidence says. The upgrade ends by itself once the last one has gone."},

	{CauseKarpenterAMI, "Karpenter's AMIs do not follow the target", "Give the EC2NodeClass an alias that has an AMI for the target, such as a newer release of AL2023 or Bottlerocket. That replaces its Nodes. If it selects AMIs by ID, name, tag or SSM parameter, point it at AMIs for the target once the control plane has moved."},
	{CauseKarpenterBlocked, "Karpenter may not disrupt a Node", "Let the NodePool's disruption budgets allow Drifted, or remove the karpenter.sh/do-not-disrupt annotation that is named. You can also delete the Node's NodeClaim, which no such budget holds back."},
	{CauseKarpenterLaunch, "Karpenter cannot start a Node", "Act on the condition that is named, and read Karpenter's log. It removes no Node whose pods would have nowhere to go."},
}

// Advice returns the cause's title and remedy.
func (c Cause) Advice() Advice {
	if i := slices.IndexFunc(Causes, func(a Advice) bool { return a.Cause == c }); i >= 0 {
		return Causes[i]
	}
	return Advice{Cause: c, Title: string(c)}
}
