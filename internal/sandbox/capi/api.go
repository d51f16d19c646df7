package capisim

import (
	"slices"

	"slipway/internal/sandbox/anywhere"
	"slipway/internal/sandbox/apiserver"
	"slipway/internal/sandbox/k8s"
)

const (
	kindControlPlane      = "KubeadmControlPlane"
	kindMachineDeployment = "MachineDeployment"
	kindMachineSet        = "MachineSet"
	kindMachinePool       = "MachinePool"
	kindMachine           = "Machine"
	kindProvider          = "Provider"
	kindEtcd              = "EtcdadmCluster"

	kindAWSTemplate     = "AWSMachineTemplate"
	kindVSphereTemplate = "VSphereMachineTemplate"
	kindDockerTemplate  = "DockerMachineTemplate"
	kindFakeTemplate    = "FakeMachineTemplate"
)

const (
	labelControlPlane = "cluster.x-k8s.io/control-plane"
	labelDeployment   = "cluster.x-k8s.io/deployment-name"
	labelSet          = "cluster.x-k8s.io/set-name"

	annotationPaused    = "cluster.x-k8s.io/paused"
	annotationMachine   = "cluster.x-k8s.io/machine"
	annotationTemplate  = "cluster.x-k8s.io/cloned-from-name"
	annotationEndpoints = "controlplane.cluster.x-k8s.io/etcd-endpoints"
	annotationPool      = "cluster.x-k8s.io/owner-name" // on a MachinePool's Nodes
	annotationDelete    = "cluster.x-k8s.io/delete-machine"
	annotationMinSize   = "cluster.x-k8s.io/cluster-api-autoscaler-node-group-min-size"
	annotationMaxSize   = "cluster.x-k8s.io/cluster-api-autoscaler-node-group-max-size"
)

func withClusterAPI(version string) apiserver.API {
	return slices.Concat(
		apiserver.Builtin,
		apiserver.APIGroup("cluster.x-k8s.io", version, k8s.KindCluster, kindMachineDeployment, kindMachineSet, kindMachinePool, kindMachine, "ClusterClass"),
		apiserver.APIGroup("bootstrap.cluster.x-k8s.io", version, "KubeadmConfigTemplate", "KubeadmConfig"),
		apiserver.APIGroup("clusterctl.cluster.x-k8s.io", "v1alpha3", kindProvider),
		apiserver.APIGroup("controlplane.cluster.x-k8s.io", version, kindControlPlane),
		apiserver.APIGroup("infrastructure.cluster.x-k8s.io", version, kindAWSTemplate, kindVSphereTemplate, kindDockerTemplate, kindFakeTemplate,
			"CloudStackMachineTemplate", "NutanixMachineTemplate", "TinkerbellMachineTemplate"),
		apiserver.APIGroup(anywhere.EtcdGroup, "v1beta1", kindEtcd),
		apiserver.APIGroup(k8s.GroupAnywhere, "v1alpha1", k8s.KindCluster, "Bundles", "EKSARelease", "TinkerbellTemplateConfig",
			"VSphereMachineConfig", "CloudStackMachineConfig", "NutanixMachineConfig", "TinkerbellMachineConfig"),
	)
}
