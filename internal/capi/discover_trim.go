package capi

import (
	"crypto/sha256"
	"encoding/json"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/lru"

	"slipway/internal/kube"
)

// Discovery keeps only these labels and conditions of a Machine.
var (
	listedLabels     = []string{clusterNameLabel, controlPlaneLabel, deploymentLabel, etcdLabel, etcdReadyLabel}
	listedConditions = []string{"UpToDate", "NodeHealthy", "Deleting", "DrainingSucceeded"}
)

// listedMachine is what discovery caches of a Machine. Whole Machines would be most of a large fleet's memory.
type listedMachine struct {
	Name, Node string
	Created    metav1.Time
	Deleted    *metav1.Time
	Common     *machine // all else, which most Machines of a group share
}

// machineTrimmer remembers the common parts that it has seen.
type machineTrimmer struct{ common *lru.Cache }

func newMachineTrimmer() machineTrimmer {
	const groups = 20_000
	return machineTrimmer{lru.New(groups)}
}

// trim keeps what [objects.source] reads.
func (t machineTrimmer) trim(m machine) listedMachine {
	common := &machine{Meta: kube.Meta{Namespace: m.Meta.Namespace, Labels: map[string]string{}, Owners: m.Meta.Owners}, Spec: machineSpec{Version: m.Spec.Version}}
	common.Status.NodeInfo = m.Status.NodeInfo
	for _, key := range listedLabels {
		if value, has := m.Meta.Labels[key]; has {
			common.Meta.Labels[key] = value
		}
	}
	for _, kind := range listedConditions {
		if c := m.condition(kind); c.Type != "" {
			common.Status.Conditions = append(common.Status.Conditions, kube.Condition{Type: c.Type, Status: c.Status, Message: c.Message})
		}
	}
	text, _ := json.Marshal(common) // it was decoded from JSON
	key := sha256.Sum256(text)
	if known, ok := t.common.Get(key); ok {
		common = known.(*machine)
	} else {
		t.common.Add(key, common)
	}
	return listedMachine{m.Meta.Name, m.Status.Node.Name, m.Meta.Created, m.Meta.Deleted, common}
}

// expand returns Machines for as long as one cluster is described.
func expand(listed []*listedMachine) []*machine {
	values, machines := make([]machine, len(listed)), make([]*machine, len(listed))
	for i, l := range listed {
		m := &values[i]
		*m, machines[i] = *l.Common, m
		m.Meta.Name, m.Meta.Created, m.Meta.Deleted, m.Status.Node.Name = l.Name, l.Created, l.Deleted, l.Node
	}
	return machines
}
