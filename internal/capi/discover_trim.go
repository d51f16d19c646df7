package capi

import (
	"crypto/sha256"
	"fmt"

	"k8s.io/utils/lru"

	"slipway/internal/kube"
)

// Discovery keeps only these labels and conditions of a Machine.
var (
	listedLabels     = []string{clusterNameLabel, controlPlaneLabel, deploymentLabel, etcdLabel, etcdReadyLabel}
	listedConditions = []string{"UpToDate", "NodeHealthy", "Deleting", "DrainingSucceeded"}
)

// machineTrimmer shrinks the Machines that discovery caches, which are most of a large fleet's memory.
type machineTrimmer struct{ shared *lru.Cache }

// siblingFields are the same for most Machines of a group, which therefore share one copy.
type siblingFields struct {
	labels     map[string]string
	owners     []kube.Owner
	conditions kube.Conditions
}

func newMachineTrimmer() machineTrimmer {
	const groups = 20_000
	return machineTrimmer{lru.New(groups)}
}

// trim keeps what [objects.source] reads.
func (t machineTrimmer) trim(m *machine) {
	fields := siblingFields{labels: map[string]string{}, owners: m.Meta.Owners}
	for _, key := range listedLabels {
		if value, has := m.Meta.Labels[key]; has {
			fields.labels[key] = value
		}
	}
	for _, kind := range listedConditions {
		if c := m.condition(kind); c.Type != "" {
			fields.conditions = append(fields.conditions, kube.Condition{Type: c.Type, Status: c.Status, Message: c.Message})
		}
	}
	key := sha256.Sum256(fmt.Appendf(nil, "%#v", fields))
	if known, ok := t.shared.Get(key); ok {
		fields = known.(siblingFields)
	} else {
		t.shared.Add(key, fields)
	}

	kept := machine{
		Meta: kube.Meta{Namespace: m.Meta.Namespace, Name: m.Meta.Name, Created: m.Meta.Created, Deleted: m.Meta.Deleted, Labels: fields.labels, Owners: fields.owners},
		Spec: machineSpec{Version: m.Spec.Version},
	}
	kept.Status.Node.Name, kept.Status.NodeInfo, kept.Status.Conditions = m.Status.Node.Name, m.Status.NodeInfo, fields.conditions
	*m = kept
}
