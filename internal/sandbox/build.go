package sandbox

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/uuid"

	"slipway/internal/sandbox/anywhere"
)

// AddCluster adds a running cluster. Its KubeadmControlPlane is NAME-cp, or NAME under EKS
// Anywhere. Its workers are NAME-POOL, and each of these has a machine template of its own name.
func (m *Management) AddCluster(cs ClusterSpec) *Cluster {
	cs = cs.withDefaults()
	c := newCluster(m, cs)
	root := c.newRoot()
	if cs.SelfManaged {
		m.unfurnish()
	}
	if cs.ManagedEtcd || cs.EKSAnywhere != "" {
		c.anywhere = c.newSimulator()
	}

	c.addControlPlane(&root)
	for _, pool := range cs.Workers {
		c.addWorkers(&root, pool)
	}
	if cs.CNI != "" {
		c.cni = c.installCNI(cs.CNI)
	}
	c.pods = c.countPods()
	c.reportCNI()
	c.showEvidence()
	secret := c.newChild(&root, kindSecret, cs.Name+"-kubeconfig")
	secret.Data = map[string][]byte{"value": c.Kubeconfig()}
	m.store.ensure(secret)
	if cs.EKSAnywhere != "" {
		c.installAnywhere()
	}

	// The Cluster comes last, so that a watcher who sees it finds everything else settled.
	root.Status = c.clusterStatus(1, cs.Paused, "").dated(status{})
	c.mu.Lock()
	defer c.mu.Unlock()
	m.registry.Lock()
	m.clusters[root.key()] = c
	if cs.SelfManaged {
		m.self = c
	} else {
		c.store.onChange = c.notice
	}
	m.registry.Unlock()
	m.store.ensure(root)
	return c
}

func (c *Cluster) newRoot() object {
	m, cs := c.mgmt, c.spec
	o := m.newObject(kindCluster, c.namespace, c.Name)
	o.UID = uuid.NewUUID() // its children name it before it exists
	o.Labels = cs.markers(true)
	maps.Copy(o.Labels, cs.Labels)
	o.Spec.Paused = cs.Paused
	o.Spec.ControlPlaneRef = new(c.refer(kindControlPlane, cs.controlPlaneName()))
	o.Spec.ControlPlaneRef.Kind = cmp.Or(cs.ControlPlaneKind, kindControlPlane)
	if cs.ManagedEtcd {
		o.Spec.EtcdRef = new(c.refer(kindEtcd, c.etcdName()))
	}
	if cs.ClusterClass {
		o.Spec.Topology = c.newTopology()
	}
	return o
}

// newChild makes an object that the Cluster owns.
func (c *Cluster) newChild(root *object, kind, name string) object {
	o := c.mgmt.newObject(kind, c.namespace, name)
	o.Labels, o.OwnerReferences = c.spec.markers(false), root.asOwner()
	o.Labels[labelCluster] = c.Name
	return o
}

func (c *Cluster) addTemplate(root *object, name, image string) reference {
	t := c.newChild(root, c.spec.TemplateKind, name)
	t.Spec.Template = &template{Spec: pin(t.Kind, image)}
	c.mgmt.store.ensure(t)
	return c.refer(t.Kind, name)
}

func (c *Cluster) addControlPlane(root *object) {
	cs := c.spec
	if root.Spec.ControlPlaneRef.Kind != kindControlPlane {
		for i := range cs.ControlPlane {
			c.store.ensure(c.newNode(fmt.Sprintf("%s-cp-%d", c.Name, i+1), cs.Version, true, true))
		}
		return
	}
	kcp := c.newChild(root, kindControlPlane, cs.controlPlaneName())
	kcp.Spec = c.controlPlaneSpec(cs.spelled(cs.Version), c.addTemplate(root, kcp.Name, cs.image(cs.Version)))
	kcp.Spec.Replicas = &cs.ControlPlane
	kcp.Spec.Kubeadm.Cluster.Etcd.External.Endpoints = c.addEtcd(root)
	c.settle(newGroup(c.mgmt.store.ensure(kcp)))
}

func (c *Cluster) controlPlaneSpec(version string, machines reference) spec {
	if c.mgmt.v1beta1 {
		return spec{Version: version, MachineTemplate: &controlPlaneTemplate{InfrastructureRef: machines}}
	}
	return spec{Version: version, MachineTemplate: &controlPlaneTemplate{Spec: templateSpec{InfrastructureRef: machines}}}
}

func (c *Cluster) addWorkers(root *object, pool Pool) {
	kind, label := kindMachineDeployment, labelTopology+"deployment-name"
	if pool.MachinePool {
		kind, label = kindMachinePool, labelTopology+"pool-name"
	}
	o, version := c.newChild(root, kind, c.Name+"-"+pool.Name), cmp.Or(pool.Version, c.spec.Version)
	o.Spec = spec{ClusterName: c.Name, Replicas: &pool.Replicas, Template: &template{Spec: templateSpec{
		ClusterName: c.Name, Version: c.spec.spelled(version), InfrastructureRef: c.addTemplate(root, o.Name, c.spec.image(version)),
	}}}
	if !pool.MachinePool {
		o.Spec.Selector = &metav1.LabelSelector{MatchLabels: map[string]string{labelCluster: c.Name, labelDeployment: o.Name}}
	}
	if pool.Autoscaled {
		o.Annotations = map[string]string{annotationMinSize: "1", annotationMaxSize: "10"}
	}
	if c.spec.ClusterClass {
		o.Labels[label] = pool.Name
	}
	c.settle(newGroup(c.mgmt.store.ensure(o)))
}

func (c *Cluster) refer(kind, name string) reference {
	to := c.mgmt.api.typeOf(kind)
	if c.mgmt.v1beta1 {
		return reference{APIVersion: to.APIVersion, Kind: kind, Namespace: c.namespace, Name: name}
	}
	return reference{APIGroup: to.GroupVersionKind().Group, Kind: kind, Name: name}
}

// pin puts an image where a provider's template has it.
func pin(kind, image string) (s templateSpec) {
	switch raw := anywhere.MachineSpec(kind, image); {
	case image == "":
		return s
	case raw != nil:
		err := json.Unmarshal(raw, &s)
		return must(s, err)
	case kind == kindAWSTemplate:
		return templateSpec{AMI: ami{image}}
	case kind == kindDockerTemplate:
		return templateSpec{CustomImage: image}
	default:
		return templateSpec{Image: encode(image)}
	}
}
