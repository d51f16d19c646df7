package fleet

import (
	"errors"
	"slices"

	"slipway/internal/fault"
)

// Cause is a reason for an upgrade to go wrong. Preflight checks for some causes, and diagnosis finds the others.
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
	CauseAddon        Cause = "addon-support"
	CauseRetiredAddon Cause = "retired-addon"
	CauseHelm         Cause = "helm-release"
)

// What preflight looks for in a cluster's configuration and its management cluster.
const (
	CauseRemovedFlag    Cause = "removed-flag"
	CauseOldVersion     Cause = "old-version-in-config"
	CauseClusterAPI     Cause = "cluster-api-version"
	CauseUnknownVersion Cause = "unknown-version"
	CauseRefused        Cause = "request-refused"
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
	CauseAWS            Cause = "aws-call"
	CauseSync           Cause = "not-applied"
)

// Advice is the title and remedy that users see for a cause.
type Advice struct {
	Cause         Cause
	Title, Remedy string
}

// Causes lists every cause, with the drivers' own at the end. docs/reference/causes.md is generated from it.
var Causes = []Advice{
	{CauseUnsettled, "The cluster is not settled", "A warning needs no action, since the roll replaces unhealthy workers. For a blocker, first repair or unpause the named object: a roll waits for an unhealthy control plane, and for a Machine that is being deleted."},
	{CauseSkew, "A kubelet would be outside the supported skew", "Upgrade the workers that are behind first. This cannot be overridden."},
	{CauseUnowned, "No group owns a Node", "Slipway cannot upgrade it. Replace or upgrade it with the tool that created it. If it would be outside the supported skew, do that first, or override this."},
	{CausePDB, "A PodDisruptionBudget can never allow an eviction", "Add a replica, or relax the PDB so that one pod may be down."},
	{CauseTwoPDBs, "A pod is covered by two PodDisruptionBudgets", "Narrow one PDB's selector. Kubernetes refuses to evict a pod that has two."},
	{CauseBarePod, "A pod has no controller", "Nothing will start it again after the drain. Give it a controller, or move its work first."},
	{CauseLocalData, "A pod keeps data on its Node", "The data is lost when the machine is replaced. Move anything that you need to a persistent volume."},
	{CauseRemovedAPI, "An API that the target removes is in use", "Move the client or its manifests to the newer API. The API server's metric reports a request until the server restarts, and an entry in managedFields stays until another manager takes over its fields. If the client has moved, override this."},
	{CauseHelm, "A Helm release has an API that the target removes", "Helm cannot upgrade or roll back a release whose stored manifest has an API that is gone. Upgrade the release to a chart that uses the newer API before the cluster moves, or rewrite its record with the mapkubeapis plugin."},
	{CauseAddon, "An add-on is not known to support the target", "Upgrade the add-on before the cluster, by its project's own steps. If you know better than its docs, override this, or give its range in the config's addons."},
	{CauseRetiredAddon, "An add-on is retired", "Its project makes no more releases, not even for security. Plan the move to a successor."},
	{CauseWebhook, "A webhook fails closed and has no endpoint", "Restore its pods, or delete its configuration. Until then it refuses every request that it matches."},
	{CauseImage, "An image is not known to suit the target", "The image determines the kubelet's version. Request the upgrade again with an image that was built for the target. If Slipway does not know the provider, name your own templates in the request, or the image's field in the config's machineTemplates."},
	{CausePermission, "Slipway lacks a permission", "Grant the named RBAC rule or IAM action to the account that Slipway uses. IAM's simulation can be wrong about a policy with conditions, so override a denial that you know to be false."},
	{CauseRemovedFlag, "A flag or feature gate that the target removes is set", "A component does not start with a flag or a gate that it does not know. Remove it from the named object, or from the ClusterClass that sets it, and retry. Changing a bootstrap config rolls its machines."},
	{CauseOldVersion, "A bootstrap config hard-codes the old version", "New machines would install the old kubelet. Have the config take the version from the Machine or from its image, and retry. If the text only looks like the version, override this."},
	{CauseClusterAPI, "The installed Cluster API does not support the target", "Upgrade Cluster API on the management cluster first, as with clusterctl upgrade apply, and retry."},
	{CauseUnknownVersion, "Nothing shows that the target exists", "Check the version for a typing mistake. Cluster API accepts any version, but machines never join if it was not released. Add it to the catalog if it is right."},
	{CauseRefused, "Slipway would refuse the request", "Act on the message. No plan can be made until then, so this cannot be overridden."},
	{CauseOperatorPDB, "An operator manages a blocking PodDisruptionBudget", "Do not edit the PDB, since its operator would revert that. The operator moves the pod's work once its Node is cordoned. If a drain still waits, check that the operator runs and has a healthy replica to move to."},

	{CauseDrain, "A PodDisruptionBudget blocks a drain", "Add a replica, fix the pods that are down, or relax the PDB. The drain then continues by itself."},
	{CauseTerminating, "A pod is stuck terminating", "Find what blocks its deletion: a finalizer whose controller is down, or a kubelet that no longer responds."},
	{CauseVolume, "A volume will not detach", "Look at the CSI controller's log, and at the volume in the provider's console."},
	{CauseHook, "A deletion hook blocks a Machine", "Look at the controller that owns the hook. Remove its annotation only once its work is done."},
	{CauseInfrastructure, "A machine is not provisioned", "Act on the provider's message. Quotas, capacity, credentials and a missing image are the usual causes."},
	{CauseNoNode, "A machine has no Node", "Read the machine's console or its cloud-init log. It must reach the API server, and kubeadm must accept its version."},
	{CauseNodeNotReady, "A Node is not ready", "Read the Node's conditions and its kubelet's log. A new Node usually waits for its CNI pod."},
	{CauseKubelet, "A Node runs the wrong kubelet", "Its image was built for another version. Repair the roll with the right image."},
	{CauseCNI, "A CNI pod crashes or cannot pull its image", "Read the pod's events and its log. Its version must support the new Kubernetes, and the Node must reach its registry."},
	{CausePaused, "An object is paused", "Find out who paused it and why, and then remove the pause."},
	{CauseUnobserved, "A controller has not observed the change", "Check that the controller runs and holds its lease, and read its log for this object."},
	{CauseOutage, "An API server is unreachable", "Slipway waits, and continues when it is reachable again. If that takes long, check the load balancer, etcd and the control plane's machines."},
	{CauseCredential, "A credential is rejected", "Replace the credentials of the imported cluster, or renew the discovered cluster's kubeconfig Secret."},
	{CauseAWS, "A call to AWS fails", "Slipway retries after throttling and outages. If IAM denies an action, grant it to the role that Slipway uses."},
	{CauseSync, "Flux does not apply the repository", "Act on Flux's message with another commit, or resume what is suspended. Slipway goes on once the cluster has the change."},
}

// DefineCause adds a cause that only one driver finds. Call it only to initialize a package-level variable.
func DefineCause(cause Cause, title, remedy string) Cause {
	Causes = append(Causes, Advice{cause, title, remedy})
	return cause
}

// Advice returns the cause's title and remedy.
func (c Cause) Advice() Advice {
	if i := slices.IndexFunc(Causes, func(a Advice) bool { return a.Cause == c }); i >= 0 {
		return Causes[i]
	}
	return Advice{Cause: c, Title: string(c)}
}

type causedError struct {
	error
	cause Cause
}

func (e causedError) Unwrap() error { return e.error }

// Errorf is like fault.Errorf, but sets the cause explicitly where CauseOf would infer the wrong one from the code.
func (c Cause) Errorf(code fault.Code, format string, args ...any) error {
	return causedError{fault.Errorf(code, format, args...), c}
}

// CauseOf returns why a cluster could not be read, or "" if the cluster is not at fault.
func CauseOf(err error) Cause {
	if e, ok := errors.AsType[causedError](err); ok && e.cause != "" {
		return e.cause
	}
	return map[fault.Code]Cause{fault.Unavailable: CauseOutage, fault.Refused: CausePermission}[fault.CodeOf(err)]
}
