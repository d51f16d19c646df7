package capisim

import (
	"bytes"
	"cmp"
	"regexp"
	"slices"
	"strconv"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"slipway/internal/sandbox/anywhere"
	"slipway/internal/sandbox/k8s"
	kubesim "slipway/internal/sandbox/kube"
	"slipway/internal/sandbox/sim"
)

func (c *Cluster) addMachine(g group) *k8s.Record {
	owner, labels := g.Record, map[string]string{k8s.LabelCluster: c.Name}
	if g.controlPlane() {
		labels[labelControlPlane], labels[labelControlPlane+"-name"] = "", g.Name
	} else {
		owner = c.ensureSet(g)
		labels[labelDeployment], labels[labelSet] = g.Name, owner.Name
	}
	c.serial++
	m := c.Management.NewObject(kindMachine, c.namespace, sim.WithSuffix(owner.Name, strconv.Itoa(c.serial)))
	m.Labels, m.OwnerReferences = labels, owner.AsOwner()
	// Cluster API keeps this on the infrastructure machine, which is not simulated.
	m.Annotations = map[string]string{annotationTemplate: g.template.Name}
	if g.endpoints() != "" {
		m.Annotations[annotationEndpoints] = g.endpoints()
	}
	infrastructure := g.template
	infrastructure.Kind, infrastructure.Name = strings.TrimSuffix(infrastructure.Kind, "Template"), m.Name
	m.Spec = k8s.Spec{ClusterName: c.Name, Version: g.version, InfrastructureRef: &infrastructure}
	m.Spec.ProviderID = c.provision(m.Name)
	c.booting[m.Name] = c.nodeInfo(g)
	return c.Management.Store.Ensure(m)
}

var (
	versionInImage = regexp.MustCompile(`v\d+\.\d+\.\d+`)
	patchInVersion = regexp.MustCompile(`^(v\d+\.\d+\.)\d+`)
)

// nodeInfo returns what a new machine will run. A version in the image's name overrides the spec.
func (c *Cluster) nodeInfo(g group) k8s.NodeInfo {
	var image []byte
	if t := c.object(g.template.Kind, g.template.Name); t != nil {
		image = sim.Encode(t.Spec.Template)
	}
	kubelet := cmp.Or(string(versionInImage.Find(image)), anywhere.KubeletVersion(g.version))
	if c.Spec.Bottlerocket {
		kubelet = patchInVersion.ReplaceAllString(kubelet, "${1}0")
	}
	var architecture string
	if i := slices.IndexFunc(c.Spec.Workers, func(p Pool) bool { return c.Name+"-"+p.Name == g.Name }); i >= 0 {
		architecture = c.Spec.Workers[i].Arch
	}
	return kubesim.NodeInfo(kubelet+c.Spec.KubeletSuffix, kubelet+string(image), architecture)
}

// hasBrokenImage reports whether a machine template has an image that is broken.
func (c *Cluster) hasBrokenImage(template string) bool {
	t := c.object(c.Spec.TemplateKind, template)
	return t != nil && slices.ContainsFunc(c.brokenImages, func(image string) bool {
		return bytes.Contains(k8s.SplitJSON(t.Raw)["spec"], []byte(image))
	})
}

func (g group) setName() string { return sim.WithSuffix(g.Name, g.version+" "+g.template.Name) }

// ensureSet returns the MachineSet of a MachineDeployment's current template.
func (c *Cluster) ensureSet(g group) *k8s.Record {
	set := c.Management.NewObject(kindMachineSet, c.namespace, g.setName())
	set.Labels = map[string]string{k8s.LabelCluster: c.Name, labelDeployment: g.Name}
	set.OwnerReferences = g.AsOwner()
	set.Spec = k8s.Spec{ClusterName: c.Name, Replicas: new(1), Template: g.Spec.Template}
	return c.Management.Store.Ensure(set)
}

// provision returns a machine's provider ID, or "" if the provider fails.
func (c *Cluster) provision(machine string) string {
	if c.failures.infrastructure != "" {
		return ""
	}
	return "sandbox://" + machine
}

// boot advances a new Machine, or a MachinePool's Node, one step towards ready. It reports false if a failure blocks that.
func (c *Cluster) boot(machine *k8s.Record) (moved bool) {
	switch node, t := c.node(machine), c.failures; {
	case node == nil && machine.Spec.ProviderID == "":
		c.Management.Store.Merge(machine.Key(), k8s.Object{Spec: k8s.Spec{ProviderID: c.provision(machine.Name)}})
		return t.infrastructure == ""
	case node == nil && (t.notJoining || c.hasBrokenImage(machine.Annotations[annotationTemplate])):
	case node == nil:
		c.addNode(machine, false)
		return true
	case kubeletStopped(node):
	case t.cniUnpullable:
		c.keepUnready(node, "container runtime network not ready: NetworkReady=false reason:NetworkPluginNotReady "+
			"message:Network plugin returns error: cni plugin not initialized")
	case t.nodeUnready:
		c.keepUnready(node, "container runtime is down")
	default:
		c.Store.SetStatus(node.Key(), kubesim.NodeStatusWith(c.booting[machine.Name], true, ""))
		delete(c.booting, machine.Name)
		return true
	}
	return false
}

func (c *Cluster) keepUnready(node *k8s.Record, message string) {
	c.Store.SetStatus(node.Key(), kubesim.NodeStatusWith(c.booting[node.Name], false, message))
}

func (c *Cluster) addNode(machine *k8s.Record, ready bool) {
	info := c.booting[machine.Name]
	node := c.NewNode(machine.Name, info.KubeletVersion, metav1.HasLabel(machine.ObjectMeta, labelControlPlane), ready)
	node.Status.NodeInfo = info
	node.Annotations = map[string]string{annotationMachine: machine.Name, k8s.LabelCluster: c.Name}
	for _, owner := range machine.OwnerReferences {
		node.Annotations[annotationOwnerKind], node.Annotations[annotationOwnerName] = owner.Kind, owner.Name
	}
	node.Spec.ProviderID = machine.Spec.ProviderID
	c.Store.Ensure(node)
}

// machineSpecID identifies a group's version and machine template.
func (g group) machineSpecID() string { return g.version + "/" + g.template.Name }

func (g group) nodeOutdated(node *k8s.Record) bool {
	return node.Annotations[annotationTemplate] != g.machineSpecID()
}

func (c *Cluster) poolNodes(g group) []*k8s.Record {
	return slices.DeleteFunc(c.Store.List(k8s.KindNode), func(n *k8s.Record) bool { return poolOf(n) != g.Name })
}

// poolOf names a Node's MachinePool, or returns "".
func poolOf(node *k8s.Record) string {
	if node.Annotations[annotationOwnerKind] != kindMachinePool {
		return ""
	}
	return node.Annotations[annotationOwnerName]
}

func (c *Cluster) addPoolNode(g group, ready bool) {
	c.serial++
	info := c.nodeInfo(g)
	node := c.NewNode(sim.WithSuffix(g.Name, strconv.Itoa(c.serial)), info.KubeletVersion, false, ready)
	node.Status.NodeInfo = info
	node.Annotations = map[string]string{annotationOwnerKind: kindMachinePool, annotationOwnerName: g.Name, annotationTemplate: g.machineSpecID(), k8s.LabelCluster: c.Name}
	c.Store.Ensure(node)
	if !ready {
		c.booting[node.Name] = info
	}
}

// rollPool takes one step. A replacement takes three: a Node joins, it turns ready, and an old one is removed.
func (c *Cluster) rollPool(g group) {
	nodes := c.poolNodes(g)
	booting := slices.IndexFunc(nodes, func(n *k8s.Record) bool { return c.booting[n.Name] != k8s.NodeInfo{} })
	outdated := slices.IndexFunc(nodes, g.nodeOutdated)
	switch {
	case booting >= 0:
		c.boot(nodes[booting])
	case len(nodes) > g.replicas:
		if !c.failures.drainBlocked {
			c.Store.Remove(nodes[max(outdated, 0)].Key())
		}
	case len(nodes) == g.replicas && outdated < 0, c.hasBrokenImage(g.template.Name):
	case c.object(g.template.Kind, g.template.Name) == nil:
		c.requeue() // wait for the template, as scaleUp does
	default:
		c.addPoolNode(g, false)
	}
}

// reportPool copies its counts from the spec, as Cluster API does for a pool without Machines.
// Only the Nodes tell how far a roll has come.
func (c *Cluster) reportPool(g group) {
	st := k8s.Status{Phase: "Running", Replicas: &g.replicas, ReadyReplicas: &g.replicas, AvailableReplicas: &g.replicas}
	if c.Management.v1beta1 {
		st.Conditions = []k8s.Condition{k8s.NewCondition("Ready", true, "", ""), k8s.NewCondition("ReplicasReady", true, "", "")}
	} else {
		st.UpToDateReplicas, st.Conditions = &g.replicas, []k8s.Condition{k8s.SimpleCondition("Paused", false)}
	}
	st.NodeRefs = sim.Map(c.poolNodes(g), func(node *k8s.Record) k8s.Reference {
		return k8s.Reference{APIVersion: "v1", Kind: k8s.KindNode, Name: node.Name}
	})
	c.writeStatus(c.Management.Store, g.Record, c.observed(st, g.Generation))
}
