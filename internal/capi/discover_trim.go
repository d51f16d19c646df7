package capi

import (
	"slices"
	"unique"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"slipway/internal/kube"
)

// Discovery keeps only these labels, owners and conditions of a Machine.
var (
	listedLabels     = [...]string{clusterNameLabel, controlPlaneLabel, deploymentLabel, etcdLabel, etcdReadyLabel}
	listedOwners     = [...]string{"MachineSet", etcdKind}
	listedConditions = [...]string{"UpToDate", "NodeHealthy", "Deleting", "DrainingSucceeded"}
)

// listedMachine is what discovery caches of a Machine. Whole Machines would be most of a large fleet's memory.
type listedMachine struct {
	Name, Node string
	Created    metav1.Time
	Deleted    *metav1.Time
	Traits     unique.Handle[machineTraits]
}

// machineTraits are what most Machines of a group have in common.
type machineTraits struct {
	namespace, version string
	nodeInfo           kube.NodeInfo
	labels             [len(listedLabels)]string
	hasLabel           [len(listedLabels)]bool
	owners             [len(listedOwners)]string
	conditions         [len(listedConditions)]struct{ status, message string }
}

// label takes one of listedLabels.
func (t machineTraits) label(key string) string { return t.labels[slices.Index(listedLabels[:], key)] }

// trimMachine keeps what [objects.source] reads.
func trimMachine(m machine) listedMachine {
	t := machineTraits{namespace: m.Meta.Namespace, version: m.Spec.Version, nodeInfo: m.Status.NodeInfo}
	for i, key := range listedLabels {
		t.labels[i], t.hasLabel[i] = m.Meta.Labels[key]
	}
	for i, kind := range listedOwners {
		t.owners[i] = ownerName(m.Meta, kind)
	}
	for i, kind := range listedConditions {
		t.conditions[i].status, t.conditions[i].message = m.condition(kind).Status, m.condition(kind).Message
	}
	return listedMachine{m.Meta.Name, m.Status.Node.Name, m.Meta.Created, m.Meta.Deleted, unique.Make(t)}
}

// expand undoes trimMachine, for as long as one cluster is described.
func expand(listed []*listedMachine) (machines []*machine) {
	for _, l := range listed {
		t := l.Traits.Value()
		m := &machine{Meta: kube.Meta{Namespace: t.namespace, Name: l.Name, Created: l.Created, Deleted: l.Deleted, Labels: map[string]string{}}}
		m.Spec.Version, m.Status.NodeInfo, m.Status.Node.Name = t.version, t.nodeInfo, l.Node
		for i, key := range listedLabels {
			if t.hasLabel[i] {
				m.Meta.Labels[key] = t.labels[i]
			}
		}
		for i, name := range t.owners {
			if name != "" {
				m.Meta.Owners = append(m.Meta.Owners, kube.Owner{Kind: listedOwners[i], Name: name})
			}
		}
		for i, c := range t.conditions {
			if c.status != "" {
				m.Status.Conditions = append(m.Status.Conditions, kube.Condition{Type: listedConditions[i], Status: c.status, Message: c.message})
			}
		}
		machines = append(machines, m)
	}
	return machines
}
