package capisim

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"slipway/internal/sandbox/k8s"
	"slipway/internal/sandbox/sim"
)

const annotationHook = "pre-drain.delete.hook.machine.cluster.x-k8s.io/backup"

// deletionStage is where the deletion of a Machine stops. The stages are in Cluster API's order.
type deletionStage int

const (
	atHook deletionStage = iota
	atDrain
	atVolumes
	atEnd
)

func (c *Cluster) stageOf(g group) deletionStage {
	switch t := c.failures; {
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

func (c *Cluster) drain(machine *k8s.Record) {
	c.Management.Store.Merge(machine.Key(), k8s.Object{ObjectMeta: metav1.ObjectMeta{DeletionTimestamp: new(metav1.Now())}})
	c.syncHook(machine)
	c.Store.Merge(k8s.NodeKey(machine.Name), k8s.Object{Spec: k8s.Spec{Unschedulable: true}})
}

// syncHook adds or removes the pre-drain hook's annotation on a deleting Machine, as the hook's controller would.
func (c *Cluster) syncHook(machine *k8s.Record) {
	owner := "null"
	if c.failures.hooked {
		owner = `"backup-controller"`
	}
	c.Management.Store.Patch(machine.Key(), fmt.Appendf(nil, `{"metadata": {"annotations": {%q: %s}}}`, annotationHook, owner))
}

// nextToDrain names the Node that a worker group removes next, and reports whether its drain has begun.
func (c *Cluster) nextToDrain(g group) (node string, begun bool) {
	members, outdated := c.machinesOf(g), func(m *k8s.Record) bool { return !g.isCurrent(m) }
	if g.Kind == kindMachinePool {
		members, outdated = c.poolNodes(g), g.nodeOutdated
		begun = len(members) > g.replicas
	}
	if i := slices.IndexFunc(members, (*k8s.Record).Deleting); i >= 0 {
		return members[i].Name, true
	}
	if len(members) == 0 {
		return "", false
	}
	return members[max(0, slices.IndexFunc(members, outdated))].Name, begun
}

// trackDrains updates c.draining, and returns the Node that is most likely to drain next.
func (c *Cluster) trackDrains() (next string) {
	var now []string
	for _, workers := range c.workers() {
		node, begun := c.nextToDrain(newGroup(workers))
		if next = cmp.Or(next, node); begun {
			now = append(now, node)
		}
	}
	c.draining = slices.DeleteFunc(c.draining, func(node string) bool { return !slices.Contains(now, node) })
	c.draining = append(c.draining, slices.DeleteFunc(now, func(node string) bool { return slices.Contains(c.draining, node) })...)
	return next
}

func (c *Cluster) drainSymptoms() (symptoms []k8s.Manifest) {
	next, t := c.trackDrains(), c.failures
	if t.drainBlocked {
		nodes := c.draining
		if len(nodes) == 0 {
			nodes = []string{next}
		}
		symptoms = c.NewBudget("shop", "web", nodes, len(nodes))
	}
	for i, node := range c.draining {
		switch m := c.object(kindMachine, node); {
		case m == nil || !m.Deleting() || t.hooked:
		case t.podStuck:
			pod := c.NewStatefulPod("shop", "queue", i, node)
			pod.Finalizers = []string{"example.com/flush"}
			pod.DeletionTimestamp, pod.DeletionGracePeriodSeconds = &metav1.Time{Time: m.DeletionTimestamp.Add(-time.Hour)}, new(int64(30))
			symptoms = append(symptoms, pod)
		case t.volumeStuck && !t.drainBlocked:
			symptoms = append(symptoms, c.newAttachment(m))
		}
	}
	return symptoms
}

func (c *Cluster) newAttachment(machine *k8s.Record) k8s.Manifest {
	o := c.NewObject(k8s.KindVolumeAttachment, "", sim.WithSuffix("csi", machine.Name))
	o.Spec.NodeName, o.DeletionTimestamp = machine.Name, machine.DeletionTimestamp
	o.Finalizers = []string{"external-attacher/ebs-csi-aws-com"}
	return k8s.Manifest{Object: o, Body: fmt.Sprintf(`{
		"spec": {"attacher": "ebs.csi.aws.com", "source": {"persistentVolumeName": %q}},
		"status": {"attached": true, "detachError": {"time": %s, "message": %q}}
	}`, sim.WithSuffix("pvc", machine.Name), sim.Encode(o.DeletionTimestamp), "rpc error: code = DeadlineExceeded desc = context deadline exceeded")}
}

// deletionConditions returns a deleting Machine's conditions, with Cluster API's reasons and messages.
func (c *Cluster) deletionConditions(g group, m *k8s.Record) []k8s.Condition {
	started := "(started at " + m.DeletionTimestamp.UTC().Format(time.RFC3339) + ")"
	deleting := k8s.NewCondition("Deleting", true, "DrainingNode", "")
	var v1beta1 []k8s.Condition
	switch c.stageOf(g) {
	case atHook:
		deleting.Reason, deleting.Message = "WaitingForPreDrainHook", "Waiting for pre-drain hooks to succeed (hooks: "+annotationHook+")"
		v1beta1 = []k8s.Condition{k8s.NewCondition("PreDrainDeleteHookSucceeded", false, "", "WaitingExternalHook")}
	case atVolumes:
		deleting.Reason = "WaitingForVolumeDetach"
		deleting.Message = "Waiting for Node volumes to be detached " + started + "\n* PersistentVolumeClaims: shop/data-db-0"
		v1beta1 = []k8s.Condition{
			k8s.NewCondition("DrainingSucceeded", true, "", ""),
			k8s.NewCondition("VolumeDetachSucceeded", false, "", deleting.Reason).WithMessage("Waiting for node volumes to be detached"),
		}
	case atDrain:
		deleting.Message = "Drain not completed yet " + started + ":" + c.podsLeftOn(m.Name)
		fallthrough
	case atEnd:
		v1beta1 = []k8s.Condition{k8s.NewCondition("DrainingSucceeded", false, "", "Draining").WithMessage(deleting.Message)}
	}
	if c.Management.v1beta1 {
		return v1beta1
	}
	return []k8s.Condition{deleting}
}

func (c *Cluster) podsLeftOn(node string) (lines string) {
	i := max(0, slices.Index(c.draining, node))
	if c.failures.podStuck {
		lines = fmt.Sprintf("\n* Pod shop/queue-%d: deletionTimestamp set, but still not removed from the Node", i)
	}
	if c.failures.drainBlocked {
		lines += fmt.Sprintf("\n* Pod shop/web-%d: cannot evict pod as it would violate the pod's disruption budget. "+
			"The disruption budget web needs %[2]d healthy pods and has %[2]d currently", i, len(c.draining))
	}
	return lines
}
