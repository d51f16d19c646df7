package sandbox

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

const annotationHook = "pre-drain.delete.hook.machine.cluster.x-k8s.io/backup"

// stage is how far the deletion of a Machine can get. They are in Cluster API's order.
type stage int

const (
	atHook stage = iota
	atDrain
	atVolumes
	atEnd
)

func (c *Cluster) stageOf(g group) stage {
	switch t := c.trouble; {
	case t.hooked:
		return atHook
	case g.controlPlane():
		return atEnd
	case t.drainBlocked || t.podStuck:
		return atDrain
	case t.volumeStuck:
		return atVolumes
	default:
		return atEnd
	}
}

func (c *Cluster) drain(machine *record) {
	c.mgmt.store.merge(machine.key(), object{ObjectMeta: metav1.ObjectMeta{DeletionTimestamp: new(metav1.Now())}})
	c.hook(machine)
	c.store.merge(key{kind: kindNode, name: machine.Name}, object{Spec: spec{Unschedulable: true}})
}

// hook puts the annotation on a deleting Machine, or takes it off, as its owner would.
func (c *Cluster) hook(machine *record) {
	owner := "null"
	if c.trouble.hooked {
		owner = `"backup-controller"`
	}
	c.mgmt.store.patch(machine.key(), fmt.Appendf(nil, `{"metadata": {"annotations": {%q: %s}}}`, annotationHook, owner))
}

// leaving names the Node that a group of workers takes away next, and says whether it has begun to.
func (c *Cluster) leaving(g group) (node string, begun bool) {
	members, outdated := c.machinesOf(g), func(m *record) bool { return !g.wants(m) }
	if g.Kind == kindMachinePool {
		members, outdated = c.poolNodes(g), g.outgrew
		begun = len(members) > g.replicas
	}
	if i := slices.IndexFunc(members, (*record).deleting); i >= 0 {
		return members[i].Name, true
	}
	if len(members) == 0 {
		return "", false
	}
	return members[max(0, slices.IndexFunc(members, outdated))].Name, begun
}

// trackDrains updates c.draining, and returns the worker that is likeliest to join it.
func (c *Cluster) trackDrains() (next string) {
	var now []string
	for _, workers := range c.workers() {
		node, begun := c.leaving(newGroup(workers))
		if next = cmp.Or(next, node); begun {
			now = append(now, node)
		}
	}
	c.draining = slices.DeleteFunc(c.draining, func(node string) bool { return !slices.Contains(now, node) })
	c.draining = append(c.draining, slices.DeleteFunc(now, func(node string) bool { return slices.Contains(c.draining, node) })...)
	return next
}

func (c *Cluster) drainEvidence() (evidence []manifest) {
	next, t := c.trackDrains(), c.trouble
	if t.drainBlocked {
		nodes := c.draining
		if len(nodes) == 0 {
			nodes = []string{next}
		}
		evidence = c.newBudget("shop", "web", nodes, len(nodes))
	}
	for i, node := range c.draining {
		switch m := c.object(kindMachine, node); {
		case m == nil || !m.deleting() || t.hooked:
		case t.podStuck:
			pod := c.newReplica("shop", "queue", i, node)
			pod.Finalizers = []string{"example.com/flush"}
			pod.DeletionTimestamp, pod.DeletionGracePeriodSeconds = &metav1.Time{Time: m.DeletionTimestamp.Add(-time.Hour)}, new(int64(30))
			evidence = append(evidence, pod)
		case t.volumeStuck && !t.drainBlocked:
			evidence = append(evidence, c.newAttachment(m))
		}
	}
	return evidence
}

func (c *Cluster) newAttachment(machine *record) manifest {
	o := c.newObject(kindVolumeAttachment, "", withSuffix("csi", machine.Name))
	o.Spec.NodeName, o.DeletionTimestamp = machine.Name, machine.DeletionTimestamp
	o.Finalizers = []string{"external-attacher/ebs-csi-aws-com"}
	return manifest{o, fmt.Sprintf(`{
		"spec": {"attacher": "ebs.csi.aws.com", "source": {"persistentVolumeName": %q}},
		"status": {"attached": true, "detachError": {"time": %s, "message": %q}}
	}`, withSuffix("pvc", machine.Name), encode(o.DeletionTimestamp), "rpc error: code = DeadlineExceeded desc = context deadline exceeded")}
}

// deletion returns what a deleting Machine says of its progress, in Cluster API's words.
func (c *Cluster) deletion(g group, m *record) []condition {
	started := "(started at " + m.DeletionTimestamp.UTC().Format(time.RFC3339) + ")"
	deleting := is("Deleting", true, "DrainingNode", "")
	var v1beta1 []condition
	switch c.stageOf(g) {
	case atHook:
		deleting.Reason, deleting.Message = "WaitingForPreDrainHook", "Waiting for pre-drain hooks to succeed (hooks: "+annotationHook+")"
		v1beta1 = []condition{is("PreDrainDeleteHookSucceeded", false, "", "WaitingExternalHook")}
	case atVolumes:
		deleting.Reason = "WaitingForVolumeDetach"
		deleting.Message = "Waiting for Node volumes to be detached " + started + "\n* PersistentVolumeClaims: shop/data-db-0"
		v1beta1 = []condition{
			is("DrainingSucceeded", true, "", ""),
			is("VolumeDetachSucceeded", false, "", deleting.Reason).saying("Waiting for node volumes to be detached"),
		}
	case atDrain:
		deleting.Message = "Drain not completed yet " + started + ":" + c.podsLeftOn(m.Name)
		fallthrough
	case atEnd:
		v1beta1 = []condition{is("DrainingSucceeded", false, "", "Draining").saying(deleting.Message)}
	}
	if c.mgmt.v1beta1 {
		return v1beta1
	}
	return []condition{deleting}
}

func (c *Cluster) podsLeftOn(node string) (lines string) {
	i := max(0, slices.Index(c.draining, node))
	if c.trouble.podStuck {
		lines = fmt.Sprintf("\n* Pod shop/queue-%d: deletionTimestamp set, but still not removed from the Node", i)
	}
	if c.trouble.drainBlocked {
		lines += fmt.Sprintf("\n* Pod shop/web-%d: cannot evict pod as it would violate the pod's disruption budget. "+
			"The disruption budget web needs %[2]d healthy pods and has %[2]d currently", i, len(c.draining))
	}
	return lines
}
