package sandbox

import (
	"cmp"
	"maps"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/uuid"
)

// Management is a cluster that runs Cluster API.
type Management struct {
	*Server

	v1beta1 bool

	registry sync.RWMutex
	clusters map[key]*Cluster
}

// ClusterSpec describes a cluster for AddCluster.
type ClusterSpec struct {
	Name         string
	Namespace    string // "" means default
	Version      string
	Labels       map[string]string // of the Cluster object
	ControlPlane int               // number of machines
	Workers      []Pool

	// CNI is "cilium", "calico", "aws-node", "flannel", "kindnet", or "" for none.
	CNI string
	// TemplateKind is AWSMachineTemplate (also ""), VSphereMachineTemplate,
	// DockerMachineTemplate, or FakeMachineTemplate for an unknown provider.
	TemplateKind string
	// Image pins the machines' image. If it contains a version such as v1.33.5, they run
	// that kubelet whatever their spec says.
	Image string

	Paused bool
	// These set the markers only: nothing reconciles a topology, etcd or a Git repository.
	ClusterClass, ManagedEtcd, Flux bool
}

// Pool describes a MachineDeployment.
type Pool struct {
	Name     string
	Replicas int
	Version  string // "" means the cluster's
}

// AddManagement adds a management cluster that serves its Cluster API groups, the
// infrastructure group among them, at apiVersion: "v1beta1" or "v1beta2".
func (s *Sandbox) AddManagement(name, apiVersion string) *Management {
	m := &Management{
		Server:   s.newServer(name, "v1.34.1", withClusterAPI(apiVersion)),
		v1beta1:  apiVersion == "v1beta1",
		clusters: map[key]*Cluster{},
	}
	m.furnish(3)
	m.store.onChange = m.dispatch
	return m
}

// dispatch tells a cluster that one of its objects changed.
func (m *Management) dispatch(ch change) {
	m.registry.RLock()
	c := m.clusters[key{kindCluster, ch.after.Namespace, ch.after.cluster()}]
	m.registry.RUnlock()
	if c != nil {
		c.judge(ch)
		c.wake()
	}
}

// AddCluster adds a running cluster. Its KubeadmControlPlane is NAME-cp, its MachineDeployments
// are NAME-POOL, and each has a machine template of its own name.
func (m *Management) AddCluster(cs ClusterSpec) *Cluster {
	cs.Namespace = cmp.Or(cs.Namespace, metav1.NamespaceDefault)
	cs.TemplateKind = cmp.Or(cs.TemplateKind, kindAWSTemplate)
	c := newCluster(m, cs)
	root := m.clusterObject(cs)

	// child makes an object that the Cluster owns.
	child := func(kind, name string) object {
		o := m.newObject(kind, cs.Namespace, name)
		o.Labels, o.OwnerReferences = cs.markers(), root.asOwner()
		o.Labels[labelCluster] = cs.Name
		return o
	}
	addTemplate := func(name string) reference {
		t := child(cs.TemplateKind, name)
		t.Spec.Template = &template{Spec: pin(cs.TemplateKind, cs.Image)}
		m.store.ensure(t)
		return m.refer(t.TypeMeta, cs.Namespace, name)
	}

	kcp := child(kindControlPlane, root.Spec.ControlPlaneRef.Name)
	kcp.Spec = spec{Version: cs.Version, Replicas: &cs.ControlPlane, MachineTemplate: &controlPlaneTemplate{}}
	if ref := addTemplate(kcp.Name); m.v1beta1 {
		kcp.Spec.MachineTemplate.InfrastructureRef = ref
	} else {
		kcp.Spec.MachineTemplate.Spec.InfrastructureRef = ref
	}
	c.settle(newGroup(m.store.ensure(kcp)))

	for _, pool := range cs.Workers {
		md := child(kindMachineDeployment, cs.Name+"-"+pool.Name)
		md.Spec = spec{
			ClusterName: cs.Name,
			Replicas:    &pool.Replicas,
			Selector:    &metav1.LabelSelector{MatchLabels: map[string]string{labelCluster: cs.Name, labelDeployment: md.Name}},
			Template: &template{Spec: templateSpec{
				ClusterName: cs.Name, Version: cmp.Or(pool.Version, cs.Version), InfrastructureRef: addTemplate(md.Name),
			}},
		}
		c.settle(newGroup(m.store.ensure(md)))
	}

	if cs.CNI != "" {
		c.cni = c.installCNI(cs.CNI)
	}
	c.pods = c.countPods()
	c.reportCNI()

	secret := child(kindSecret, cs.Name+"-kubeconfig")
	secret.Data = map[string][]byte{"value": c.Kubeconfig()}
	m.store.ensure(secret)

	// The Cluster comes last, so that a watcher who sees it finds everything else settled.
	root.Status = c.clusterStatus(1, cs.Paused).dated(status{})
	c.mu.Lock()
	defer c.mu.Unlock()
	c.store.onChange = func(change) { c.wake() }
	m.registry.Lock()
	m.clusters[root.key()] = c
	m.registry.Unlock()
	m.store.ensure(root)
	return c
}

func (m *Management) clusterObject(cs ClusterSpec) object {
	o := m.newObject(kindCluster, cs.Namespace, cs.Name)
	o.UID = uuid.NewUUID() // its children name it before it exists
	o.Labels = cs.markers()
	maps.Copy(o.Labels, cs.Labels)
	o.Spec.Paused = cs.Paused
	o.Spec.ControlPlaneRef = new(m.refer(m.api.typeOf(kindControlPlane), cs.Namespace, cs.Name+"-cp"))
	if cs.ManagedEtcd {
		etcd := metav1.TypeMeta{APIVersion: "etcdcluster.cluster.x-k8s.io/v1beta1", Kind: "EtcdadmCluster"}
		o.Spec.EtcdRef = new(m.refer(etcd, cs.Namespace, cs.Name+"-etcd"))
	}
	switch {
	case cs.ClusterClass && m.v1beta1:
		o.Spec.Topology = &topology{Version: cs.Version, Class: "standard"}
	case cs.ClusterClass:
		o.Spec.Topology = &topology{Version: cs.Version, ClassRef: reference{Name: "standard"}}
	}
	return o
}

// markers returns the labels that say who else manages the cluster's objects.
func (cs ClusterSpec) markers() map[string]string {
	labels := map[string]string{}
	if cs.ClusterClass {
		labels["topology.cluster.x-k8s.io/owned"] = ""
	}
	if cs.Flux {
		labels["kustomize.toolkit.fluxcd.io/name"] = "clusters"
		labels["kustomize.toolkit.fluxcd.io/namespace"] = "flux-system"
	}
	return labels
}

func (m *Management) refer(to metav1.TypeMeta, namespace, name string) reference {
	if m.v1beta1 {
		return reference{APIVersion: to.APIVersion, Kind: to.Kind, Namespace: namespace, Name: name}
	}
	return reference{APIGroup: to.GroupVersionKind().Group, Kind: to.Kind, Name: name}
}

// pin puts an image where a provider's template has it.
func pin(kind, image string) templateSpec {
	switch kind {
	case kindAWSTemplate:
		return templateSpec{AMI: ami{image}}
	case kindVSphereTemplate:
		return templateSpec{Template: image}
	case kindDockerTemplate:
		return templateSpec{CustomImage: image}
	default:
		return templateSpec{Image: image}
	}
}
