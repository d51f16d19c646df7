package capisim

import (
	"fmt"
	"maps"
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/util/version"

	"slipway/internal/sandbox/anywhere"
	"slipway/internal/sandbox/apiserver"
	"slipway/internal/sandbox/k8s"
	kubesim "slipway/internal/sandbox/kube"
	"slipway/internal/sandbox/sim"
)

// Management is a cluster that runs Cluster API.
type Management struct {
	*kubesim.Server

	host    *sim.Host
	v1beta1 bool

	registry sync.RWMutex
	clusters map[k8s.Key]*Cluster
	self     *Cluster // nil unless it manages itself
}

// NewManagement starts a management cluster that serves Cluster API's groups at apiVersion: "v1beta1" or "v1beta2".
// It also serves etcdadm's, EKS Anywhere's and Flux's.
func NewManagement(host *sim.Host, name, apiVersion string) *Management {
	m := &Management{
		Server:   kubesim.NewServer(host, name, "v1.34.1", withClusterAPI(apiVersion)).WithNodes(3),
		host:     host,
		v1beta1:  apiVersion == "v1beta1",
		clusters: map[k8s.Key]*Cluster{},
	}
	m.SetClusterAPI("v1.14.2")
	m.Store.OnChange(m.dispatch)
	m.Webhook = m.validate
	return m
}

// SetClusterAPI changes the version of Cluster API in clusterctl's inventory.
func (m *Management) SetClusterAPI(version string) {
	m.Put(kindProvider, "capi-system", "cluster-api", `{"providerName":"cluster-api","type":"CoreProvider","version":"`+version+`"}`)
}

// Clusters returns the clusters that m runs, in no order.
func (m *Management) Clusters() []*Cluster {
	m.registry.RLock()
	defer m.registry.RUnlock()
	return slices.Collect(maps.Values(m.clusters))
}

// dispatch notifies the clusters that a change affects.
func (m *Management) dispatch(ch apiserver.Change) {
	m.registry.RLock()
	defer m.registry.RUnlock()
	switch k := ch.After.Key(); {
	case k.Kind == k8s.KindAnywhere || k8s.IsMachineConfig(k.Kind):
		// A machine config does not name its cluster.
		for _, c := range m.clusters {
			if c.Spec.EKSAnywhere != "" && c.Spec.Namespace == k.Namespace && (k.Kind != k8s.KindAnywhere || k.Name == c.Name) {
				c.requeue()
			}
		}
	case k.Kind == k8s.KindNode || k.Kind == k8s.KindDaemonSet:
		if m.self != nil {
			m.self.onChange(ch)
		}
	default:
		if c := m.clusters[k8s.Key{Kind: k8s.KindCluster, Namespace: k.Namespace, Name: ch.After.ClusterName()}]; c != nil {
			c.onChange(ch)
		}
	}
}

// validate runs the admission webhooks of the two kinds of Cluster.
func (m *Management) validate(ch apiserver.Change) error {
	var (
		webhook string
		err     error
	)
	switch k := ch.After.Key(); {
	case ch.Deleted:
	case k.Kind == k8s.KindAnywhere:
		webhook, err = "validation.cluster.anywhere.amazonaws.com", anywhere.Validate(ch.Before.Unstructured(), ch.After.Unstructured())
	case k.Kind == k8s.KindCluster && ch.Before != nil:
		m.registry.RLock()
		c := m.clusters[k]
		m.registry.RUnlock()
		if c != nil {
			webhook, err = "validation.cluster.cluster.x-k8s.io", c.validateTopology(ch.Before.Spec.Topology, ch.After.Spec.Topology)
		}
	}
	if err != nil {
		return apiserver.Invalid(fmt.Errorf("admission webhook %q denied the request: %w", webhook, err))
	}
	return nil
}

func (c *Cluster) validateTopology(before, after *k8s.Topology) error {
	if before == nil || after == nil || before.Version == after.Version {
		return nil
	}
	from := version.MustParseSemantic(before.Version)
	switch to, err := version.ParseSemantic(after.Version); {
	case err != nil:
		return fmt.Errorf("spec.topology.version: %q must be a valid semantic version", after.Version)
	case to.LessThan(from):
		return fmt.Errorf("spec.topology.version: version cannot be decreased from %q to %q", before.Version, after.Version)
	case to.Major() != from.Major() || to.Minor() > from.Minor()+1:
		return fmt.Errorf("spec.topology.version: version cannot be increased from %q to %q", before.Version, after.Version)
	}
	for _, m := range c.membersOf(before) {
		if m.version != before.Version || c.upgrading(m) {
			return fmt.Errorf("spec.topology.version: version cannot be changed: %s %s has yet to complete the upgrade to %s", m.Kind, m.Name, before.Version)
		}
	}
	return nil
}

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

	annotationMachine   = "cluster.x-k8s.io/machine"
	annotationTemplate  = "cluster.x-k8s.io/cloned-from-name"
	annotationEndpoints = "controlplane.cluster.x-k8s.io/etcd-endpoints"
	annotationOwnerKind = "cluster.x-k8s.io/owner-kind" // on a Node
	annotationOwnerName = "cluster.x-k8s.io/owner-name"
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
		apiserver.APIGroup("controlplane.cluster.x-k8s.io", version, kindControlPlane, "AWSManagedControlPlane"),
		apiserver.APIGroup("infrastructure.cluster.x-k8s.io", version, kindAWSTemplate, kindVSphereTemplate, kindDockerTemplate, kindFakeTemplate,
			"CloudStackMachineTemplate", "NutanixMachineTemplate", "TinkerbellMachineTemplate"),
		apiserver.APIGroup(anywhere.EtcdGroup, "v1beta1", kindEtcd),
		apiserver.APIGroup(k8s.GroupAnywhere, "v1alpha1", k8s.KindCluster, "Bundles", "EKSARelease", "TinkerbellTemplateConfig",
			"VSphereMachineConfig", "CloudStackMachineConfig", "NutanixMachineConfig", "TinkerbellMachineConfig"),
		apiserver.APIGroup("kustomize.toolkit.fluxcd.io", "v1", k8s.KindKustomization),
		apiserver.APIGroup("helm.toolkit.fluxcd.io", "v2", k8s.KindHelmRelease),
		apiserver.APIGroup("source.toolkit.fluxcd.io", "v1", k8s.KindGitRepository),
	)
}
