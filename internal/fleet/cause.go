package fleet

import (
	"regexp"
	"slices"
	"strings"
)

// Cause is a way for an upgrade to go wrong. Preflight looks for some, and a diagnosis finds the others.
type Cause string

// What preflight looks for.
const (
	CauseUnsettled  Cause = "unsettled"
	CauseSkew       Cause = "version-skew"
	CauseBudget     Cause = "blocking-budget"
	CauseTwoBudgets Cause = "two-budgets"
	CauseBarePod    Cause = "bare-pod"
	CauseLocalData  Cause = "local-data"
	CauseRemovedAPI Cause = "removed-api"
	CauseWebhook    Cause = "dead-webhook"
	CauseImage      Cause = "wrong-image"
	CausePermission Cause = "permission"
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

// Advice is what a person should know of a cause.
type Advice struct {
	Cause         Cause
	Title, Remedy string
}

// Causes lists every cause. docs/causes.md says the same, and a test holds it to that.
var Causes = []Advice{
	{CauseUnsettled, "The cluster is not settled", "Repair or unpause what is named before you add a roll to it. A roll replaces a sick worker, but waits for a sick control plane."},
	{CauseSkew, "A kubelet would be outside the supported skew", "Upgrade the workers that are behind first. This cannot be overridden."},
	{CauseBudget, "A disruption budget can never allow an eviction", "Add a replica, or relax the budget so that one pod may be down."},
	{CauseTwoBudgets, "A pod is covered by two budgets", "Narrow one budget's selector. Kubernetes evicts no pod that has two."},
	{CauseBarePod, "A pod has no controller", "Nothing will start it again after the drain. Give it a controller, or move its work first."},
	{CauseLocalData, "A pod keeps data on its Node", "The data goes with the machine. Move what must last to a volume that outlives it."},
	{CauseRemovedAPI, "An API that the target removes is in use", "Move the client or its manifests to the newer API. The server's metric forgets a request only when the server restarts, and an object keeps a manager's entry until another takes over its fields. If the client has moved, override this."},
	{CauseWebhook, "A webhook fails closed and has no endpoint", "Bring its pods back, or delete its configuration. Until then it refuses every request that it matches."},
	{CauseImage, "An image's name contradicts the target", "Cancel, and request the upgrade with an image that was built for the target. The image holds the kubelet."},
	{CausePermission, "Slipway lacks a permission", "Grant the rule that is named to the account that Slipway uses."},

	{CauseDrain, "A budget blocks a drain", "Add a replica, heal the pods that are down, or relax the budget. The drain then goes on by itself."},
	{CauseTerminating, "A pod is stuck terminating", "Find what holds it: a finalizer whose controller is down, or a kubelet that no longer answers."},
	{CauseVolume, "A volume will not detach", "Look at the CSI controller's log, and at the volume in the provider's console."},
	{CauseHook, "A deletion hook holds a Machine", "Look at the controller that owns the hook. Remove its annotation only once its work is done."},
	{CauseInfrastructure, "A machine is not provisioned", "Act on the provider's message. Quotas, capacity, credentials and a missing image are the usual causes."},
	{CauseNoNode, "A machine has no Node", "Read the machine's console or its cloud-init log. It must reach the API server, and kubeadm must accept its version."},
	{CauseNodeNotReady, "A Node is not ready", "Read the Node's conditions and its kubelet's log. A new Node usually waits for its CNI pod."},
	{CauseKubelet, "A Node runs the wrong kubelet", "Its image was built for another version. Cancel, and point the group at a template with the right image."},
	{CauseCNI, "A CNI pod crashes or cannot pull its image", "Read the pod's events and its log. Its version must support the new Kubernetes, and the Node must reach its registry."},
	{CausePaused, "An object is paused", "Find out who paused it and why, and then remove the pause."},
	{CauseUnobserved, "A controller has not observed the change", "Check that the controller runs and holds its lease, and read its log for this object."},
	{CauseOutage, "An API server does not answer", "Slipway waits, and goes on when it answers. If that takes long, check the load balancer, etcd and the control plane's machines."},
	{CauseCredential, "A credential is rejected", "Replace the credentials of the imported cluster, or renew the discovered cluster's kubeconfig Secret."},
}

// Advice returns the cause's title and remedy.
func (c Cause) Advice() Advice {
	if i := slices.IndexFunc(Causes, func(a Advice) bool { return a.Cause == c }); i >= 0 {
		return Causes[i]
	}
	return Advice{Cause: c, Title: string(c)}
}

// Diagnosis is why a step waits, as near to the root as the evidence goes.
type Diagnosis struct {
	Cause   Cause  `json:"cause"`
	Machine string `json:"machine,omitempty"` // whose tile it belongs on, if any
	// Summary names the objects, as in "budget shop/web blocks the eviction of pod shop/web-1 from Node w-2".
	Summary  string   `json:"summary"`
	Evidence []string `json:"evidence,omitempty"`
	Command  string   `json:"command,omitempty"` // that shows more, and changes nothing
	// OnManagement says that the command is for the management cluster, and not for the one that is upgraded.
	OnManagement bool `json:"onManagement,omitempty"`
	// Alarm is set unless a healthy roll could look like this for a while.
	Alarm bool `json:"alarm,omitempty"`
}

var plainWord = regexp.MustCompile(`^[\w./:=,@+-]+$`)

// Kubectl returns a command that is safe to paste, whatever a cluster has put in its arguments.
func Kubectl(args ...string) string {
	words := []string{"kubectl"}
	for _, arg := range args {
		if !plainWord.MatchString(arg) {
			arg = "'" + strings.ReplaceAll(Quote(arg), "'", `'\''`) + "'"
		}
		words = append(words, arg)
	}
	return strings.Join(words, " ")
}
