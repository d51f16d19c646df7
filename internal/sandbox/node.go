package sandbox

import (
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// cnis says where each network plugin's own manifests put its DaemonSet.
var cnis = map[string]struct{ namespace, name, image string }{
	"cilium":   {metav1.NamespaceSystem, "cilium", "cilium:v1.17.6"},
	"calico":   {"calico-system", "calico-node", "calico/node:v3.30.2"},
	"aws-node": {metav1.NamespaceSystem, "aws-node", "amazon-k8s-cni:v1.19.6"},
	"flannel":  {"kube-flannel", "kube-flannel-ds", "flannel:v0.27.2"},
	"kindnet":  {metav1.NamespaceSystem, "kindnet", "kindnetd:v1.8.5"},
}

// furnish gives a cluster that no controller runs its Nodes and a healthy network.
func (s *Server) furnish(nodes int) {
	for i := range nodes {
		s.store.ensure(s.newNode(fmt.Sprintf("%s-node-%d", s.Name, i+1), "v"+s.version.Load().String(), i == 0, true))
	}
	s.store.setStatus(s.installCNI("calico"), podCount{nodes, nodes}.status(1))
}

// unfurnish undoes furnish, for a cluster whose Nodes are about to come from its Machines.
func (s *Server) unfurnish() {
	for _, kind := range []string{kindNode, kindDaemonSet} {
		records, _ := s.store.list(kind)
		for _, r := range records {
			s.store.remove(r.key())
		}
	}
}

// NodeSpec describes a worker Node.
type NodeSpec struct {
	Name, Version string
	Address       string // its InternalIP; empty means none
	Ready         bool
}

// SetNode creates or replaces a worker Node. One in an EKS node group stays in it.
func (s *Server) SetNode(ns NodeSpec) {
	node := s.newNode(ns.Name, ns.Version, false, ns.Ready)
	if old := s.store.get(node.key()); old != nil && old.Labels[labelNodegroup] != "" {
		node.Labels = old.Labels
	}
	if ns.Address != "" {
		node.Status.Addresses = []nodeAddress{{"InternalIP", ns.Address}}
	}
	must(s.store.write(node.key(), func(*record) ([]byte, error) { return encode(node), nil }))
}

func (s *Server) newNode(name, kubelet string, controlPlane, ready bool) object {
	node := s.newObject(kindNode, "", name)
	node.Labels = map[string]string{"kubernetes.io/hostname": name}
	if controlPlane {
		node.Labels[labelNodeRole] = ""
	}
	node.Status = nodeStatus(kubelet, ready, "").dated(status{})
	return node
}

func nodeStatus(kubelet string, ready bool, message string) status {
	return status{NodeInfo: nodeInfo{kubelet}, Conditions: []condition{
		is("MemoryPressure", false, "", "KubeletHasSufficientMemory"),
		is("DiskPressure", false, "", "KubeletHasNoDiskPressure"),
		is("PIDPressure", false, "", "KubeletHasSufficientPID"),
		is("Ready", ready, "KubeletReady", "KubeletNotReady").saying(message),
	}}
}

// Deploy creates or replaces a Deployment that has that many of its pods ready.
func (s *Server) Deploy(namespace, name string, replicas, ready int) {
	s.store.ensure(s.newObject(kindNamespace, "", namespace))
	deployment := s.newWorkload(kindDeployment, namespace, name, name+":latest")
	deployment.Spec.Replicas = &replicas
	s.store.ensure(deployment)
	s.store.setStatus(deployment.key(), status{
		ObservedGeneration:  s.store.merge(deployment.key(), deployment).Generation,
		Replicas:            &replicas,
		UpdatedReplicas:     replicas,
		ReadyReplicas:       &ready,
		AvailableReplicas:   &ready,
		UnavailableReplicas: replicas - ready,
	})
}

// installCNI returns the key of the plugin's DaemonSet, which has no status yet.
func (s *Server) installCNI(name string) key {
	cni, ok := cnis[name]
	if !ok {
		panic("sandbox: unknown CNI " + name)
	}
	if name == "cilium" {
		operator := s.newWorkload(kindDeployment, cni.namespace, "cilium-operator", "cilium/operator:v1.17.6")
		two := new(2)
		operator.Spec.Replicas = two
		operator.Status = status{ObservedGeneration: 1, Replicas: two, ReadyReplicas: two, AvailableReplicas: two, UpdatedReplicas: *two}
		s.store.ensure(operator)
	}
	return s.store.ensure(s.newWorkload(kindDaemonSet, cni.namespace, cni.name, cni.image)).key()
}

func (s *Server) newWorkload(kind, namespace, name, image string) object {
	o := s.newObject(kind, namespace, name)
	labels := map[string]string{"k8s-app": name}
	o.Spec.Selector = &metav1.LabelSelector{MatchLabels: labels}
	o.Spec.Template = &template{Meta: templateMeta{labels}, Spec: templateSpec{Containers: []container{{name, image}}}}
	return o
}

// podCount counts the pods of a DaemonSet.
type podCount struct{ desired, ready int }

func (p podCount) status(generation int64) status {
	return status{
		ObservedGeneration:     generation,
		DesiredNumberScheduled: p.desired,
		CurrentNumberScheduled: p.desired,
		UpdatedNumberScheduled: p.desired,
		NumberReady:            p.ready,
		NumberAvailable:        p.ready,
		NumberUnavailable:      p.desired - p.ready,
	}
}

// countPods returns what the CNI's status will say once it has caught up with the Nodes.
func (c *Cluster) countPods() podCount {
	nodes, _ := c.store.list(kindNode)
	pods := podCount{desired: len(nodes)}
	for _, node := range nodes {
		if node.Status.holds("Ready") {
			pods.ready++
		}
	}
	if c.trouble.cniBroken {
		pods.ready = max(0, pods.ready-1)
	}
	return pods
}

// reportCNI publishes the count taken a step ago, so that the DaemonSet lags behind the Nodes.
func (c *Cluster) reportCNI() {
	if ds := c.store.get(c.cni); ds != nil {
		c.publish(c.store, ds, c.pods.status(ds.Generation))
	}
	if pods := c.countPods(); pods != c.pods {
		c.pods = pods
		c.wake()
	}
}
