package capisim

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/uuid"

	"slipway/internal/sandbox/anywhere"
	"slipway/internal/sandbox/k8s"
	"slipway/internal/sandbox/sim"
)

// AddCluster adds a running cluster. Its KubeadmControlPlane is NAME-cp, or NAME under EKS
// Anywhere. Its workers are NAME-POOL, and each of these has a machine template of its own name.
func (m *Management) AddCluster(cs ClusterSpec) *Cluster {
	cs = cs.withDefaults()
	c := newCluster(m, cs)
	root := c.newClusterObject()
	if cs.SelfManaged {
		m.RemoveNodes()
	}
	if cs.ManagedEtcd || cs.EKSAnywhere != "" {
		c.anywhere = c.newSimulator()
	}

	c.addControlPlane(&root)
	for _, pool := range cs.Workers {
		c.addWorkers(&root, pool)
	}
	if cs.CNI != "" {
		c.cni = c.InstallCNI(cs.CNI, cs.CNIImage)
	}
	c.pods = c.countPods()
	c.reportCNI()
	c.syncSymptoms()
	secret := c.newChild(&root, k8s.KindSecret, cs.Name+"-kubeconfig")
	secret.Data = map[string][]byte{"value": c.Kubeconfig()}
	m.Store.Ensure(secret)
	if cs.EKSAnywhere != "" {
		c.installAnywhere()
	}

	// Create the Cluster last, so that a watcher that sees it finds all of its other objects too.
	root.Status = c.clusterStatus(1, cs.Paused, "").WithTransitionTimes(k8s.Status{})
	c.mu.Lock()
	defer c.mu.Unlock()
	m.registry.Lock()
	m.clusters[root.Key()] = c
	if cs.SelfManaged {
		m.self = c
	} else {
		c.Store.OnChange(c.onChange)
	}
	m.registry.Unlock()
	m.Store.Ensure(root)
	return c
}

func (c *Cluster) newClusterObject() k8s.Object {
	m, cs := c.Management, c.Spec
	o := m.NewObject(k8s.KindCluster, c.namespace, c.Name)
	o.UID = uuid.NewUUID() // owner references need it before the Cluster is stored
	o.Labels = cs.ownerLabels(true)
	maps.Copy(o.Labels, cs.Labels)
	o.Spec.Paused = cs.Paused
	o.Spec.ControlPlaneRef = new(c.referenceTo(kindControlPlane, cs.controlPlaneName()))
	o.Spec.ControlPlaneRef.Kind = cmp.Or(cs.ControlPlaneKind, kindControlPlane)
	if cs.ManagedEtcd {
		o.Spec.EtcdRef = new(c.referenceTo(kindEtcd, c.etcdName()))
	}
	if cs.ClusterClass {
		o.Spec.Topology = c.newTopology()
	}
	return o
}

// newChild makes an object that the Cluster owns.
func (c *Cluster) newChild(root *k8s.Object, kind, name string) k8s.Object {
	o := c.Management.NewObject(kind, c.namespace, name)
	o.Labels, o.OwnerReferences = c.Spec.ownerLabels(false), root.AsOwner()
	o.Labels[k8s.LabelCluster] = c.Name
	return o
}

func (c *Cluster) addTemplate(root *k8s.Object, name, image string) k8s.Reference {
	t := c.newChild(root, c.Spec.TemplateKind, name)
	t.Spec.Template = &k8s.Template{Spec: imageSpec(t.Kind, image)}
	c.Management.Store.Ensure(t)
	return c.referenceTo(t.Kind, name)
}

func (c *Cluster) addControlPlane(root *k8s.Object) {
	cs := c.Spec
	if root.Spec.ControlPlaneRef.Kind != kindControlPlane {
		for i := range cs.ControlPlane {
			c.Store.Ensure(c.NewNode(fmt.Sprintf("%s-cp-%d", c.Name, i+1), cs.Version, true, true))
		}
		return
	}
	kcp := c.newChild(root, kindControlPlane, cs.controlPlaneName())
	kcp.Spec = c.controlPlaneSpec(cs.specVersion(cs.Version), c.addTemplate(root, kcp.Name, cs.image(cs.Version)))
	kcp.Spec.Replicas = &cs.ControlPlane
	kcp.Spec.Kubeadm.Cluster.Etcd.External.Endpoints = c.addEtcd(root)
	c.addReadyMachines(newGroup(c.Management.Store.Ensure(kcp)))
}

func (c *Cluster) controlPlaneSpec(version string, machines k8s.Reference) k8s.Spec {
	if c.Management.v1beta1 {
		return k8s.Spec{Version: version, MachineTemplate: &k8s.ControlPlaneTemplate{InfrastructureRef: machines}}
	}
	return k8s.Spec{Version: version, MachineTemplate: &k8s.ControlPlaneTemplate{Spec: k8s.TemplateSpec{InfrastructureRef: machines}}}
}

func (c *Cluster) addWorkers(root *k8s.Object, pool Pool) {
	kind, label := kindMachineDeployment, labelTopology+"deployment-name"
	if pool.MachinePool {
		kind, label = kindMachinePool, labelTopology+"pool-name"
	}
	o, version := c.newChild(root, kind, c.Name+"-"+pool.Name), cmp.Or(pool.Version, c.Spec.Version)
	o.Spec = k8s.Spec{ClusterName: c.Name, Replicas: &pool.Replicas, Template: &k8s.Template{Spec: k8s.TemplateSpec{
		ClusterName: c.Name, Version: c.Spec.specVersion(version), InfrastructureRef: c.addTemplate(root, o.Name, cmp.Or(pool.Image, c.Spec.image(version))),
	}}}
	if !pool.MachinePool {
		o.Spec.Selector = &metav1.LabelSelector{MatchLabels: map[string]string{k8s.LabelCluster: c.Name, labelDeployment: o.Name}}
	}
	if pool.Autoscaled {
		o.Annotations = map[string]string{annotationMinSize: "1", annotationMaxSize: "10"}
	}
	if c.Spec.ClusterClass {
		o.Labels[label] = pool.Name
	}
	c.addReadyMachines(newGroup(c.Management.Store.Ensure(o)))
}

func (c *Cluster) referenceTo(kind, name string) k8s.Reference {
	to := c.Management.API.TypeOf(kind)
	if c.Management.v1beta1 {
		return k8s.Reference{APIVersion: to.APIVersion, Kind: kind, Namespace: c.namespace, Name: name}
	}
	return k8s.Reference{APIGroup: to.GroupVersionKind().Group, Kind: kind, Name: name}
}

// imageSpec returns a machine template's spec with the image in the provider's own field.
func imageSpec(kind, image string) (s k8s.TemplateSpec) {
	switch raw := anywhere.MachineSpec(kind, image); {
	case image == "":
		return s
	case raw != nil:
		err := json.Unmarshal(raw, &s)
		return sim.Must(s, err)
	case kind == kindAWSTemplate:
		return k8s.TemplateSpec{AMI: k8s.AMI{ID: image}}
	case kind == kindDockerTemplate:
		return k8s.TemplateSpec{CustomImage: image}
	default:
		return k8s.TemplateSpec{Image: sim.Encode(image)}
	}
}

// AddTemplate creates a machine template of the cluster's kind, as a user would. The image may be empty.
func (c *Cluster) AddTemplate(name, image string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.addTemplate(&c.object(k8s.KindCluster, c.Name).Object, name, image)
}
