package sandbox

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/base32"
	"regexp"
	"slices"
	"strconv"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"slipway/internal/sandbox/anywhere"
)

func (c *Cluster) addMachine(g group) *record {
	owner, labels := g.record, map[string]string{labelCluster: c.Name}
	if g.controlPlane() {
		labels[labelControlPlane], labels[labelControlPlane+"-name"] = "", g.Name
	} else {
		owner = c.ensureSet(g)
		labels[labelDeployment], labels[labelSet] = g.Name, owner.Name
	}
	c.serial++
	m := c.mgmt.newObject(kindMachine, c.namespace, withSuffix(owner.Name, strconv.Itoa(c.serial)))
	m.Labels, m.OwnerReferences = labels, owner.asOwner()
	// Cluster API keeps this on the provider's machine, which the sandbox does without.
	m.Annotations = map[string]string{annotationTemplate: g.template.Name}
	if g.endpoints() != "" {
		m.Annotations[annotationEndpoints] = g.endpoints()
	}
	infrastructure := g.template
	infrastructure.Kind, infrastructure.Name = strings.TrimSuffix(infrastructure.Kind, "Template"), m.Name
	m.Spec = spec{ClusterName: c.Name, Version: g.version, InfrastructureRef: &infrastructure}
	m.Spec.ProviderID = c.provision(m.Name)
	c.booting[m.Name] = c.kubelet(g)
	return c.mgmt.store.ensure(m)
}

var (
	versionInImage = regexp.MustCompile(`v\d+\.\d+\.\d+`)
	patchInVersion = regexp.MustCompile(`^(v\d+\.\d+\.)\d+`)
)

// kubelet returns the version that a new machine will run. An image brings its own.
func (c *Cluster) kubelet(g group) string {
	var brought []byte
	if t := c.object(g.template.Kind, g.template.Name); t != nil {
		brought = versionInImage.Find(encode(t.Spec.Template))
	}
	kubelet := cmp.Or(string(brought), anywhere.KubeletVersion(g.version))
	if c.spec.Bottlerocket {
		kubelet = patchInVersion.ReplaceAllString(kubelet, "${1}0")
	}
	return kubelet + c.spec.KubeletSuffix
}

// neverJoins reports whether a machine template has an image that is broken.
func (c *Cluster) neverJoins(template string) bool {
	t := c.object(c.spec.TemplateKind, template)
	return t != nil && slices.ContainsFunc(c.brokenImages, func(image string) bool {
		return bytes.Contains(topLevel(t.raw)["spec"], []byte(image))
	})
}

func (g group) setName() string { return withSuffix(g.Name, g.version+" "+g.template.Name) }

// ensureSet returns the MachineSet of a MachineDeployment's current template.
func (c *Cluster) ensureSet(g group) *record {
	set := c.mgmt.newObject(kindMachineSet, c.namespace, g.setName())
	set.Labels = map[string]string{labelCluster: c.Name, labelDeployment: g.Name}
	set.OwnerReferences = g.asOwner()
	set.Spec = spec{ClusterName: c.Name, Replicas: new(1), Template: g.Spec.Template}
	return c.mgmt.store.ensure(set)
}

// provision returns a machine's provider ID, or "" if the provider fails.
func (c *Cluster) provision(machine string) string {
	if c.trouble.infrastructure != "" {
		return ""
	}
	return "sandbox://" + machine
}

// boot takes a new Machine, or a MachinePool's Node, one move nearer to ready if the
// trouble lets it, and reports whether it did.
func (c *Cluster) boot(machine *record) (moved bool) {
	switch node, t := c.node(machine), c.trouble; {
	case node == nil && machine.Spec.ProviderID == "":
		c.mgmt.store.merge(machine.key(), object{Spec: spec{ProviderID: c.provision(machine.Name)}})
		return t.infrastructure == ""
	case node == nil && (t.notJoining || c.neverJoins(machine.Annotations[annotationTemplate])):
	case node == nil:
		c.addNode(machine, false)
		return true
	case silent(node):
	case t.cniUnpullable:
		c.holdBack(node, "container runtime network not ready: NetworkReady=false reason:NetworkPluginNotReady "+
			"message:Network plugin returns error: cni plugin not initialized")
	case t.nodeUnready:
		c.holdBack(node, "container runtime is down")
	default:
		c.store.setStatus(node.key(), nodeStatus(c.booting[machine.Name], true, ""))
		delete(c.booting, machine.Name)
		return true
	}
	return false
}

func (c *Cluster) holdBack(node *record, message string) {
	c.store.setStatus(node.key(), nodeStatus(c.booting[node.Name], false, message))
}

func (c *Cluster) addNode(machine *record, ready bool) {
	node := c.newNode(machine.Name, c.booting[machine.Name], metav1.HasLabel(machine.ObjectMeta, labelControlPlane), ready)
	node.Annotations = map[string]string{annotationMachine: machine.Name, labelCluster: c.Name}
	node.Spec.ProviderID = machine.Spec.ProviderID
	c.store.ensure(node)
}

// withSuffix looks like a generated name, but is the same on every run.
func withSuffix(name, seed string) string {
	sum := sha256.Sum256([]byte(name + seed))
	return name + "-" + strings.ToLower(base32.StdEncoding.EncodeToString(sum[:])[:5])
}
