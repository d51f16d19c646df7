package k8s

import (
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"
)

// The kinds that more than one simulator knows.
const (
	KindNamespace  = "Namespace"
	KindNode       = "Node"
	KindSecret     = "Secret"
	KindDaemonSet  = "DaemonSet"
	KindDeployment = "Deployment"

	KindStatefulSet       = "StatefulSet"
	KindPod               = "Pod"
	KindEvent             = "Event"
	KindService           = "Service"
	KindPDB               = "PodDisruptionBudget"
	KindEndpointSlice     = "EndpointSlice"
	KindValidatingWebhook = "ValidatingWebhookConfiguration"
	KindMutatingWebhook   = "MutatingWebhookConfiguration"
	KindVolumeAttachment  = "VolumeAttachment"
	KindFlowSchema        = "FlowSchema"
	KindPriorityLevel     = "PriorityLevelConfiguration"

	KindCluster  = "Cluster"
	KindAnywhere = "EKSAnywhereCluster" // only in a Key: on the wire it is a Cluster too

	KindNodePool  = "NodePool"
	KindNodeClaim = "NodeClaim"
	KindNodeClass = "EC2NodeClass"

	KindKustomization = "Kustomization"
	KindHelmRelease   = "HelmRelease"
	KindGitRepository = "GitRepository"
)

// The API groups, labels and annotations that more than one simulator knows.
const (
	GroupAnywhere    = "anywhere.eks.amazonaws.com"
	LabelCluster     = "cluster.x-k8s.io/cluster-name"
	LabelNodegroup   = "eks.amazonaws.com/nodegroup"
	AnnotationPaused = "cluster.x-k8s.io/paused"
)

// Plural returns the name of a kind's resource.
func Plural(kind string) string {
	switch name := strings.ToLower(kind); {
	case kind == "Bundles":
		return name
	case kind == KindGitRepository:
		return "gitrepositories"
	case strings.HasSuffix(name, "s"):
		return name + "es"
	default:
		return name + "s"
	}
}

// GroupResource returns the resource that serves a kind.
func GroupResource(gvk schema.GroupVersionKind) schema.GroupResource {
	return schema.GroupResource{Group: gvk.Group, Resource: Plural(gvk.Kind)}
}

// StoredKind returns the kind to use in a Key, which differs between Cluster API's Cluster and EKS Anywhere's.
func StoredKind(gvk schema.GroupVersionKind) string {
	if gvk.Group == GroupAnywhere && gvk.Kind == KindCluster {
		return KindAnywhere
	}
	return gvk.Kind
}

// Namespaced reports whether objects of a kind have a namespace.
func Namespaced(kind string) bool {
	return !slices.Contains([]string{
		KindNamespace, KindNode, KindValidatingWebhook, KindMutatingWebhook, KindVolumeAttachment, KindFlowSchema, KindPriorityLevel,
		KindNodePool, KindNodeClaim, KindNodeClass,
	}, kind)
}

// IsMachineConfig reports whether a kind is one of EKS Anywhere's machine configs.
func IsMachineConfig(kind string) bool { return strings.HasSuffix(kind, "MachineConfig") }
