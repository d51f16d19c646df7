package apiserver

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"slipway/internal/sandbox/k8s"
	"slipway/internal/sandbox/sim"
)

const groupFlowControl = "flowcontrol.apiserver.k8s.io"

// API lists the kinds that a server serves, each at one version.
type API []schema.GroupVersionKind

// Builtin lists the kinds that every cluster serves.
var Builtin = slices.Concat(
	APIGroup("", "v1", k8s.KindNamespace, k8s.KindNode, k8s.KindSecret, k8s.KindPod, k8s.KindEvent, k8s.KindService),
	APIGroup("apps", "v1", k8s.KindDaemonSet, k8s.KindDeployment, k8s.KindStatefulSet),
	APIGroup("policy", "v1", k8s.KindPDB),
	APIGroup("discovery.k8s.io", "v1", k8s.KindEndpointSlice),
	APIGroup("admissionregistration.k8s.io", "v1", k8s.KindValidatingWebhook, k8s.KindMutatingWebhook),
	APIGroup("storage.k8s.io", "v1", k8s.KindVolumeAttachment),
	APIGroup(groupFlowControl, "v1", k8s.KindFlowSchema, k8s.KindPriorityLevel),
)

// APIGroup lists the kinds of one API group.
func APIGroup(name, version string, kinds ...string) API {
	return sim.Map(kinds, schema.GroupVersion{Group: name, Version: version}.WithKind)
}

// TypeOf returns a kind's apiVersion and kind on the wire. It panics if the kind is not served.
func (a API) TypeOf(kind string) metav1.TypeMeta {
	for _, gvk := range a {
		if k8s.StoredKind(gvk) == kind {
			return metav1.TypeMeta{APIVersion: gvk.GroupVersion().String(), Kind: gvk.Kind}
		}
	}
	panic("sandbox: unknown kind " + kind)
}

func (a API) groups() metav1.APIGroupList {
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

func (a API) resources(gv schema.GroupVersion) metav1.APIResourceList {
	list := metav1.APIResourceList{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "APIResourceList"}, GroupVersion: gv.String()}
	for _, gvk := range a {
		if gvk.GroupVersion() == gv {
			list.APIResources = append(list.APIResources, metav1.APIResource{
				Name:       k8s.GroupResource(gvk).Resource,
				Kind:       gvk.Kind,
				Namespaced: k8s.Namespaced(gvk.Kind),
				Verbs:      metav1.Verbs{"get", "list", "watch", "create", "patch", "delete"},
			})
		}
	}
	return list
}
