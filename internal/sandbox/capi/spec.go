package capisim

import (
	"cmp"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"slipway/internal/sandbox/anywhere"
)

// ClusterSpec describes a cluster for AddCluster.
type ClusterSpec struct {
	Name         string
	Namespace    string // "" means default
	Version      string
	Labels       map[string]string // of Cluster API's Cluster
	ControlPlane int               // number of machines
	Workers      []Pool

	// CNI is "cilium", "calico", "aws-node", "flannel", "kindnet", or "" for none.
	CNI      string
	CNIImage string // "" means its usual one
	// TemplateKind is AWSMachineTemplate (also ""), VSphereMachineTemplate,
	// DockerMachineTemplate, or FakeMachineTemplate for an unknown provider.
	TemplateKind string
	// Image pins the machines' image. If it contains a version such as v1.33.5, they run
	// that kubelet whatever their spec says.
	Image string
	// KubeletSuffix, such as +vmware.1, is appended to every kubelet's version, but not to any spec's.
	KubeletSuffix string
	// Bottlerocket makes every kubelet report patch version 0, whatever its spec says.
	Bottlerocket bool

	Paused bool
	// Flux marks the topmost object as managed by Flux. Use Edit to simulate a sync.
	Flux bool
	// ClusterClass gives the Cluster a managed topology. Its variable "image" holds Image, if that is set.
	ClusterClass bool
	// ControlPlaneKind, such as K0sControlPlane, is a kind that the Cluster refers to and
	// that no simulated controller runs. "" means KubeadmControlPlane.
	ControlPlaneKind string

	// ManagedEtcd adds the EtcdadmCluster NAME-etcd, with three members.
	ManagedEtcd bool
	// UnmanagedEtcd gives the control plane external etcd endpoints that no object manages.
	UnmanagedEtcd bool

	// EKSAnywhere is "vsphere", "cloudstack", "nutanix" or "tinkerbell", which then sets
	// TemplateKind and the default Image. Cluster API's objects are in eksa-system, and
	// EKS Anywhere's in Namespace.
	EKSAnywhere string
	// SelfManaged makes an EKS Anywhere cluster its own management cluster. The API is down for two steps each time a control plane machine is removed.
	SelfManaged bool
}

// Pool describes a MachineDeployment or a MachinePool.
type Pool struct {
	Name        string
	Replicas    int
	Version     string // "" means the cluster's
	Image       string // "" means the cluster's; a ClusterClass and EKS Anywhere would replace any other
	Arch        string // "" means amd64
	MachinePool bool   // it has Nodes but no Machines
	Autoscaled  bool   // it has the autoscaler's annotations, and its owner leaves its replicas alone
}

func (cs ClusterSpec) withDefaults() ClusterSpec {
	cs.Namespace = cmp.Or(cs.Namespace, metav1.NamespaceDefault)
	cs.TemplateKind = cmp.Or(cs.TemplateKind, kindAWSTemplate)
	if cs.EKSAnywhere != "" {
		cs.TemplateKind = anywhere.Provider(cs.EKSAnywhere).TemplateKind()
	}
	return cs
}

func (cs ClusterSpec) controlPlaneName() string {
	if cs.EKSAnywhere != "" {
		return cs.Name
	}
	return cs.Name + "-cp"
}

// specVersion formats a version for the cluster's specs.
func (cs ClusterSpec) specVersion(version string) string {
	if cs.EKSAnywhere != "" {
		return anywhere.SpecVersion(version)
	}
	return version
}

// image returns the initial image for machines at a version.
func (cs ClusterSpec) image(version string) string {
	if cs.EKSAnywhere != "" {
		return cmp.Or(cs.Image, anywhere.Provider(cs.EKSAnywhere).Image(version))
	}
	return cs.Image
}

// ownerLabels returns the labels of a topology or Flux, for the Cluster if root is true and otherwise for its children.
func (cs ClusterSpec) ownerLabels(root bool) map[string]string {
	labels := map[string]string{}
	if cs.ClusterClass {
		labels[labelTopology+"owned"] = ""
	}
	if cs.Flux && cs.EKSAnywhere == "" && (root || !cs.ClusterClass) {
		labels["kustomize.toolkit.fluxcd.io/name"] = "clusters"
		labels["kustomize.toolkit.fluxcd.io/namespace"] = "flux-system"
	}
	return labels
}
