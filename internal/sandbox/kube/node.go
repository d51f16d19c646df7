// Package kubesim simulates what every cluster has: Nodes, pods, workloads and PodDisruptionBudgets.
package kubesim

import (
	"cmp"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"slipway/internal/sandbox/apiserver"
	"slipway/internal/sandbox/k8s"
	"slipway/internal/sandbox/sim"
)

const labelNodeRole = "node-role.kubernetes.io/control-plane"

// Server is a cluster's API server, together with the Nodes, pods and workloads that it holds.
type Server struct{ *apiserver.Server }

// NewServer starts a cluster that has no Nodes yet.
func NewServer(host *sim.Host, name, version string, kinds apiserver.API) *Server {
	return &Server{apiserver.New(host, name, version, kinds)}
}

// cnis says where each network plugin's own manifests put its DaemonSet.
var cnis = map[string]struct{ namespace, name, image string }{
	"cilium":   {metav1.NamespaceSystem, "cilium", "cilium:v1.17.6"},
	"calico":   {"calico-system", "calico-node", "calico/node:v3.30.2"},
	"aws-node": {metav1.NamespaceSystem, "aws-node", "amazon-k8s-cni:v1.19.6"},
	"flannel":  {"kube-flannel", "kube-flannel-ds", "flannel:v0.27.2"},
	"kindnet":  {metav1.NamespaceSystem, "kindnet", "kindnetd:v1.8.5"},
}

// WithNodes adds ready Nodes and a healthy CNI to a cluster that has no controllers. The first Node is the control plane.
func (s *Server) WithNodes(nodes int) *Server {
	for i := range nodes {
		s.Store.Ensure(s.NewNode(fmt.Sprintf("%s-node-%d", s.Name, i+1), "v"+s.KubeVersion.Load().String(), i == 0, true))
	}
	s.Store.SetStatus(s.InstallCNI("calico", ""), PodCount{nodes, nodes}.Status(1))
	return s
}

// RemoveNodes undoes WithNodes, for a cluster whose Nodes will come from its Machines.
func (s *Server) RemoveNodes() {
	for _, kind := range []string{k8s.KindNode, k8s.KindDaemonSet} {
		for _, r := range s.Store.List(kind) {
			s.Store.Remove(r.Key())
		}
	}
}

// NodeSpec describes a worker Node.
type NodeSpec struct {
	Name, Version string
	Address       string // its InternalIP; empty means none
	Ready         bool
}

// SetNode creates or replaces a worker Node. A Node in an EKS node group stays in that group.
func (s *Server) SetNode(ns NodeSpec) {
	node := s.NewNode(ns.Name, ns.Version, false, ns.Ready)
	if old := s.Store.Get(node.Key()); old != nil && old.Labels[k8s.LabelNodegroup] != "" {
		node.Labels = old.Labels
	}
	if ns.Address != "" {
		node.Status.Addresses = []k8s.NodeAddress{{Type: "InternalIP", Address: ns.Address}}
	}
	s.Store.Set(node.Key(), sim.Encode(node))
}

// NewNode builds a Node, but does not store it.
func (s *Server) NewNode(name, kubelet string, controlPlane, ready bool) k8s.Object {
	node := s.NewObject(k8s.KindNode, "", name)
	node.Labels = map[string]string{"kubernetes.io/hostname": name}
	if controlPlane {
		node.Labels[labelNodeRole] = ""
	}
	node.Status = NodeStatus(kubelet, ready, "").WithTransitionTimes(k8s.Status{})
	return node
}

// NodeStatus returns the status of a Node with the usual image for its kubelet. The message is the Ready condition's.
func NodeStatus(kubelet string, ready bool, message string) k8s.Status {
	return NodeStatusWith(NodeInfo(kubelet, kubelet, ""), ready, message)
}

// NodeStatusWith is NodeStatus for a Node with any image.
func NodeStatusWith(info k8s.NodeInfo, ready bool, message string) k8s.Status {
	return k8s.Status{NodeInfo: info, Conditions: []k8s.Condition{
		k8s.NewCondition("MemoryPressure", false, "", "KubeletHasSufficientMemory"),
		k8s.NewCondition("DiskPressure", false, "", "KubeletHasNoDiskPressure"),
		k8s.NewCondition("PIDPressure", false, "", "KubeletHasSufficientPID"),
		k8s.NewCondition("Ready", ready, "KubeletReady", "KubeletNotReady").WithMessage(message),
	}}
}

// Deploy creates or replaces a Deployment that has that many of its pods ready.
func (s *Server) Deploy(namespace, name string, replicas, ready int) {
	s.DeployImage(namespace, name, name+":latest", replicas, ready)
}

// DeployImage is Deploy with a chosen image.
func (s *Server) DeployImage(namespace, name, image string, replicas, ready int) {
	s.Store.Ensure(s.NewObject(k8s.KindNamespace, "", namespace))
	deployment := s.NewWorkload(k8s.KindDeployment, namespace, name, image)
	deployment.Spec.Replicas = &replicas
	s.Store.Ensure(deployment)
	s.Store.SetStatus(deployment.Key(), DeploymentStatus(s.Store.Merge(deployment.Key(), deployment).Generation, replicas, ready))
}

// DeploymentStatus returns the status of a Deployment whose pods are all up to date.
func DeploymentStatus(generation int64, replicas, ready int) k8s.Status {
	return k8s.Status{
		ObservedGeneration: generation, Replicas: &replicas, UpdatedReplicas: replicas,
		ReadyReplicas: &ready, AvailableReplicas: &ready, UnavailableReplicas: replicas - ready,
	}
}

// InstallCNI returns the key of the plugin's DaemonSet, which has no status yet. An empty image means its usual one.
func (s *Server) InstallCNI(name, image string) k8s.Key {
	cni, ok := cnis[name]
	if !ok {
		panic("sandbox: unknown CNI " + name)
	}
	if name == "cilium" {
		operator := s.NewWorkload(k8s.KindDeployment, cni.namespace, "cilium-operator", "cilium/operator:v1.17.6")
		operator.Spec.Replicas, operator.Status = new(2), DeploymentStatus(1, 2, 2)
		s.Store.Ensure(operator)
	}
	return s.Store.Ensure(s.NewWorkload(k8s.KindDaemonSet, cni.namespace, cni.name, cmp.Or(image, cni.image))).Key()
}

// NewWorkload builds a Deployment or a DaemonSet with one container.
func (s *Server) NewWorkload(kind, namespace, name, image string) k8s.Object {
	o := s.NewObject(kind, namespace, name)
	labels := map[string]string{"k8s-app": name}
	o.Spec.Selector = &metav1.LabelSelector{MatchLabels: labels}
	o.Spec.Template = &k8s.Template{Meta: metav1.ObjectMeta{Labels: labels}, Spec: k8s.TemplateSpec{Containers: []k8s.Container{{Name: name, Image: image}}}}
	return o
}

// PodCount counts the pods of a DaemonSet.
type PodCount struct{ Desired, Ready int }

// Status returns the status of a DaemonSet whose pods are all up to date.
func (p PodCount) Status(generation int64) k8s.Status {
	return k8s.Status{
		ObservedGeneration:     generation,
		DesiredNumberScheduled: p.Desired,
		CurrentNumberScheduled: p.Desired,
		UpdatedNumberScheduled: p.Desired,
		NumberReady:            p.Ready,
		NumberAvailable:        p.Ready,
		NumberUnavailable:      p.Desired - p.Ready,
	}
}

// CountPods counts the pods of a DaemonSet that runs on those Nodes.
func CountPods(nodes []*k8s.Record) PodCount {
	return PodCount{len(nodes), len(sim.Filter(nodes, (*k8s.Record).Ready))}
}
