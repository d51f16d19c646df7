package sandbox

import (
	"cmp"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

const (
	addonRegistry = "602401143452.dkr.ecr.eu-west-1.amazonaws.com/"
	addonReplicas = 2 // of a Deployment
	rolloutSteps  = 2
)

// eksWorkload is a DaemonSet or a Deployment that an add-on runs.
type eksWorkload struct {
	addon, kind, name, image string
	namespace                string // empty means kube-system

	behind int // steps until its rollout is over
}

var addonWorkloads = []eksWorkload{
	{addon: addonCNI, kind: kindDaemonSet, name: "aws-node", image: "amazon-k8s-cni"},
	{addon: addonProxy, kind: kindDaemonSet, name: "kube-proxy", image: "eks/kube-proxy"},
	{addon: addonDNS, kind: kindDeployment, name: "coredns", image: "eks/coredns"},
	{addon: addonEBS, kind: kindDaemonSet, name: "ebs-csi-node", image: "eks/aws-ebs-csi-driver"},
	{addon: addonEBS, kind: kindDeployment, name: "ebs-csi-controller", image: "eks/aws-ebs-csi-driver"},
}

func (c *EKSCluster) manifestOf(w *eksWorkload, tag string) object {
	o := c.newWorkload(w.kind, cmp.Or(w.namespace, metav1.NamespaceSystem), w.name, addonRegistry+w.image+":"+tag)
	if w.kind == kindDeployment {
		o.Spec.Replicas = new(addonReplicas)
	}
	return o
}

func (c *EKSCluster) install(w eksWorkload, tag string) {
	c.workloads = append(c.workloads, &w)
	c.store.ensure(c.manifestOf(&w, tag))
}

// rollOut changes the image. For a step the status is stale and looks complete, and for another pods are being replaced.
func (c *EKSCluster) rollOut(addon, tag string) {
	for _, w := range c.workloads {
		if w.addon == addon {
			o := c.manifestOf(w, tag)
			c.store.merge(o.key(), o)
			w.behind = rolloutSteps
			c.run(func(int) bool { w.behind = max(0, w.behind-1); return w.behind == 0 })
		}
	}
}

func (c *EKSCluster) reportWorkloads() {
	var daemons podCount
	nodes, _ := c.store.list(kindNode)
	for _, node := range nodes {
		if node.Labels[labelComputeType] == "" { // Fargate and Auto Mode run none of these
			daemons.desired++
			daemons.ready += count(node.Status.holds("Ready"))
		}
	}
	for _, w := range c.workloads {
		if r := c.store.get(key{w.kind, cmp.Or(w.namespace, metav1.NamespaceSystem), w.name}); r != nil && w.behind < rolloutSteps {
			c.store.setStatus(r.key(), w.status(r.Generation, daemons))
		}
	}
}

func (w *eksWorkload) status(generation int64, daemons podCount) status {
	if w.kind == kindDaemonSet {
		daemons.ready = max(0, daemons.ready-w.behind)
		st := daemons.status(generation)
		st.UpdatedNumberScheduled = max(0, daemons.desired-w.behind)
		return st
	}
	ready := addonReplicas - w.behind
	return status{
		ObservedGeneration: generation, Replicas: new(addonReplicas), UpdatedReplicas: ready,
		ReadyReplicas: &ready, AvailableReplicas: &ready, UnavailableReplicas: w.behind,
	}
}
