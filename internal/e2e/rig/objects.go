//go:build e2e

package rig

import (
	"cmp"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

const (
	clusterNameLabel  = "cluster.x-k8s.io/cluster-name"
	controlPlaneLabel = "cluster.x-k8s.io/control-plane"
	poolLabel         = "cluster.x-k8s.io/pool-name"
)

var (
	clusters           = v1beta2("cluster.x-k8s.io", "clusters")
	machineDeployments = v1beta2("cluster.x-k8s.io", "machinedeployments")
	machinePools       = v1beta2("cluster.x-k8s.io", "machinepools")
	machines           = v1beta2("cluster.x-k8s.io", "machines")
	controlPlanes      = v1beta2("controlplane.cluster.x-k8s.io", "kubeadmcontrolplanes")
	configTemplates    = v1beta2("bootstrap.cluster.x-k8s.io", "kubeadmconfigtemplates")
	dockerClusters     = v1beta2("infrastructure.cluster.x-k8s.io", "dockerclusters")
	dockerMachines     = v1beta2("infrastructure.cluster.x-k8s.io", "dockermachines")
	dockerPools        = v1beta2("infrastructure.cluster.x-k8s.io", "dockermachinepools")
	machineTemplates   = v1beta2("infrastructure.cluster.x-k8s.io", "dockermachinetemplates")
	etcdClusters       = schema.GroupVersionResource{Group: "etcdcluster.cluster.x-k8s.io", Version: "v1beta1", Resource: "etcdadmclusters"}
	secrets            = schema.GroupVersionResource{Version: "v1", Resource: "secrets"}
)

func v1beta2(group, resource string) schema.GroupVersionResource {
	return schema.GroupVersionResource{Group: group, Version: "v1beta2", Resource: resource}
}

// field returns the value at path, or the zero value if it is not set. The
// schemas rule out a value of another type.
func field[T string | int64 | bool](obj *unstructured.Unstructured, path ...string) T {
	raw, _, _ := unstructured.NestedFieldNoCopy(obj.Object, path...)
	value, _ := raw.(T)
	return value
}

func specVersion(obj *unstructured.Unstructured) string {
	return cmp.Or(field[string](obj, "spec", "version"), field[string](obj, "spec", "template", "spec", "version"))
}

func providerID(obj *unstructured.Unstructured) string {
	return field[string](obj, "spec", "providerID")
}

func isControlPlane(obj *unstructured.Unstructured) bool {
	_, labelled := obj.GetLabels()[controlPlaneLabel]
	return labelled || obj.GetKind() == "KubeadmControlPlane"
}
