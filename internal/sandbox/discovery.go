package sandbox

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"slipway/internal/sandbox/anywhere"
)

const (
	kindNamespace  = "Namespace"
	kindNode       = "Node"
	kindSecret     = "Secret"
	kindDaemonSet  = "DaemonSet"
	kindDeployment = "Deployment"

	kindPod               = "Pod"
	kindEvent             = "Event"
	kindService           = "Service"
	kindBudget            = "PodDisruptionBudget"
	kindEndpointSlice     = "EndpointSlice"
	kindValidatingWebhook = "ValidatingWebhookConfiguration"
	kindMutatingWebhook   = "MutatingWebhookConfiguration"
	kindVolumeAttachment  = "VolumeAttachment"
	kindFlowSchema        = "FlowSchema"
	kindPriorityLevel     = "PriorityLevelConfiguration"

	kindCluster           = "Cluster"
	kindControlPlane      = "KubeadmControlPlane"
	kindMachineDeployment = "MachineDeployment"
	kindMachineSet        = "MachineSet"
	kindMachinePool       = "MachinePool"
	kindMachine           = "Machine"
	kindProvider          = "Provider"
	kindEtcd              = "EtcdadmCluster"
	kindAnywhere          = "EKSAnywhereCluster" // only in keys: on the wire it is a Cluster too

	kindAWSTemplate     = "AWSMachineTemplate"
	kindVSphereTemplate = "VSphereMachineTemplate"
	kindDockerTemplate  = "DockerMachineTemplate"
	kindFakeTemplate    = "FakeMachineTemplate"
)

const groupFlowControl = "flowcontrol.apiserver.k8s.io"

// api lists the kinds that a server serves, each at one version.
type api []schema.GroupVersionKind

var builtin = slices.Concat(
	apiGroup("", "v1", kindNamespace, kindNode, kindSecret, kindPod, kindEvent, kindService),
	apiGroup("apps", "v1", kindDaemonSet, kindDeployment),
	apiGroup("policy", "v1", kindBudget),
	apiGroup("discovery.k8s.io", "v1", kindEndpointSlice),
	apiGroup("admissionregistration.k8s.io", "v1", kindValidatingWebhook, kindMutatingWebhook),
	apiGroup("storage.k8s.io", "v1", kindVolumeAttachment),
	apiGroup(groupFlowControl, "v1", kindFlowSchema, kindPriorityLevel),
)

func withClusterAPI(version string) api {
	return slices.Concat(
		builtin,
		apiGroup("cluster.x-k8s.io", version, kindCluster, kindMachineDeployment, kindMachineSet, kindMachinePool, kindMachine, "ClusterClass"),
		apiGroup("bootstrap.cluster.x-k8s.io", version, "KubeadmConfigTemplate", "KubeadmConfig"),
		apiGroup("clusterctl.cluster.x-k8s.io", "v1alpha3", kindProvider),
		apiGroup("controlplane.cluster.x-k8s.io", version, kindControlPlane),
		apiGroup("infrastructure.cluster.x-k8s.io", version, kindAWSTemplate, kindVSphereTemplate, kindDockerTemplate, kindFakeTemplate,
			"CloudStackMachineTemplate", "NutanixMachineTemplate", "TinkerbellMachineTemplate"),
		apiGroup(anywhere.EtcdGroup, "v1beta1", kindEtcd),
		apiGroup(anywhere.Group, "v1alpha1", kindCluster, "Bundles", "EKSARelease", "TinkerbellTemplateConfig",
			"VSphereMachineConfig", "CloudStackMachineConfig", "NutanixMachineConfig", "TinkerbellMachineConfig"),
	)
}

func apiGroup(name, version string, kinds ...string) (a api) {
	for _, kind := range kinds {
		a = append(a, schema.GroupVersionKind{Group: name, Version: version, Kind: kind})
	}
	return a
}

func groupResource(gvk schema.GroupVersionKind) schema.GroupResource {
	return schema.GroupResource{Group: gvk.Group, Resource: anywhere.Plural(gvk.Kind)}
}

// storedKind tells apart the two kinds that are named Cluster.
func storedKind(gvk schema.GroupVersionKind) string {
	if gvk.Group == anywhere.Group && gvk.Kind == kindCluster {
		return kindAnywhere
	}
	return gvk.Kind
}

func namespaced(kind string) bool {
	return !slices.Contains([]string{
		kindNamespace, kindNode, kindValidatingWebhook, kindMutatingWebhook, kindVolumeAttachment, kindFlowSchema, kindPriorityLevel,
		kindNodePool, kindNodeClaim, kindNodeClass,
	}, kind)
}

func (a api) typeOf(kind string) metav1.TypeMeta {
	for _, gvk := range a {
		if storedKind(gvk) == kind {
			return metav1.TypeMeta{APIVersion: gvk.GroupVersion().String(), Kind: gvk.Kind}
		}
	}
	panic("sandbox: unknown kind " + kind)
}

func (a api) groups() metav1.APIGroupList {
	list := metav1.APIGroupList{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "APIGroupList"}}
	for i, gvk := range a {
		if gvk.Group == "" || gvk.Group == a[i-1].Group {
			continue
		}
		v := metav1.GroupVersionForDiscovery{GroupVersion: gvk.GroupVersion().String(), Version: gvk.Version}
		list.Groups = append(list.Groups, metav1.APIGroup{
			Name: gvk.Group, Versions: []metav1.GroupVersionForDiscovery{v}, PreferredVersion: v,
		})
	}
	return list
}

func (a api) resources(gv schema.GroupVersion) metav1.APIResourceList {
	list := metav1.APIResourceList{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "APIResourceList"}, GroupVersion: gv.String()}
	for _, gvk := range a {
		if gvk.GroupVersion() == gv {
			list.APIResources = append(list.APIResources, metav1.APIResource{
				Name:       groupResource(gvk).Resource,
				Kind:       gvk.Kind,
				Namespaced: namespaced(gvk.Kind),
				Verbs:      metav1.Verbs{"get", "list", "watch", "create", "patch", "delete"},
			})
		}
	}
	return list
}
