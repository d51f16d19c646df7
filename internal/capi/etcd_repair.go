package capi

import (
	"fmt"
	"slices"
	"time"

	"slipway/internal/display"
	"slipway/internal/fault"
	"slipway/internal/fleet"
)

// stuckEtcdMember returns a roll's first new member if it has never been healthy while the others are, and nil otherwise.
// A roll that is further along cannot be restarted, because etcdadm allows only twice as many Machines as members.
func (o objects) stuckEtcdMember() *machine {
	waiting := slices.DeleteFunc(slices.Clone(o.etcdMachines), func(m *machine) bool {
		return hasKey(m.Meta.Labels, etcdReadyLabel) || replaced(m) || m.Meta.Deleted != nil
	})
	if o.etcd == nil || len(waiting) != 1 || len(o.oldEtcdMembers()) != 1 || o.etcd.Status.Replicas < o.etcd.Spec.Replicas-1 {
		return nil
	}
	return waiting[0]
}

func (e etcdCluster) template() string { return e.Spec.Template.Kind + " " + e.Spec.Template.Name }

// supersedeEtcd makes the plan take over a stuck etcd roll. It refuses a plan that would not repair the roll.
func (p *Planner) supersedeEtcd(now time.Time) error {
	stuck := p.stuckEtcdMember()
	if stuck == nil {
		return nil
	}
	// If the member is only slow and joins later, a second roll would exceed etcdadm's limit on Machines.
	if now.Sub(stuck.Meta.Created.Time) < fleet.JoinGrace {
		return fault.Errorf(fault.Conflict, "etcd is already rolling, and %s may still be booting; ask again once it has settled, or once that Machine is %s old",
			stuck.Meta.Name, display.Duration(fleet.JoinGrace))
	}
	i := slices.IndexFunc(p.steps, func(s fleet.Step) bool { return s.Subject() == p.etcd.ref() && len(s.Replaces) > 0 })
	if i < 0 {
		return fault.Errorf(fault.Conflict, "etcd is already rolling: %s; ask again once it has settled, or repair it with another image for etcd", p.etcdUnsettled(nil))
	}
	if slices.ContainsFunc(p.steps[i].Changes, func(c fleet.Change) bool { return c.Field == etcdTemplateField }) || p.owner != nil {
		p.steps[i].Replaces = append(p.steps[i].Replaces, p.etcd.template())
	}
	p.superseded = append(p.superseded, p.etcd.ref().String())
	p.Warn("%s has not finished its last roll, and this plan takes that over. It will ask you to delete Machine %s, which has never been a healthy member", p.etcd.ref(), stuck.Meta.Name)
	return nil
}

// repairsEtcd reports whether the step is part of repairing a stuck etcd roll, and so must not wait for etcd to settle.
func (o objects) repairsEtcd(step fleet.Step) bool {
	return step.Phase == fleet.PhaseEtcd && o.stuckEtcdMember() != nil && slices.Contains(step.Supersedes, o.etcd.ref().String())
}

// awaitedDeletion asks the user to delete the stuck member, once its replacement would be created from the new spec.
// etcdadm ignores the delete-machine annotation, and Slipway never deletes a Machine.
func (o objects) awaitedDeletion(step fleet.Step) string {
	stuck := o.stuckEtcdMember()
	if stuck == nil || !o.repairsEtcd(step) || !slices.Contains(step.Replaces, stuck.Meta.Name) ||
		slices.Contains(step.Replaces, o.etcd.template()) || o.etcd.Status.ObservedGeneration != o.etcd.Meta.Generation {
		return ""
	}
	return fmt.Sprintf("Waiting for you to delete Machine %s, which has never been a healthy member of etcd. In the management cluster: %s",
		stuck.Meta.Name, fleet.Kubectl("delete", "machine.cluster.x-k8s.io", stuck.Meta.Name, "-n", stuck.Meta.Namespace))
}
