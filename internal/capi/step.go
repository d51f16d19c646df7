package capi

import (
	"cmp"
	"context"
	"encoding/json"
	"slices"
	"sync"
	"time"

	"slipway/internal/fault"
	"slipway/internal/fleet"
	"slipway/internal/kube"
)

// Observe reports the state of a step. It only reads.
func (d Driver) Observe(ctx context.Context, t fleet.Target, step fleet.Step) (fleet.Observation, error) {
	m, err := d.connectForStep(ctx, t, step)
	if err != nil {
		return fleet.Observation{}, err
	}
	return d.observe(ctx, m, t.Cluster, step)
}

func (d Driver) observe(ctx context.Context, m management, c fleet.Cluster, step fleet.Step) (fleet.Observation, error) {
	if why := m.unserved(step.Object); why != "" && step.Object.Name != "" {
		return fleet.Drifted.Because("%s", why), nil
	}
	var object kube.Document
	var o objects
	network := sync.OnceValues(func() (nodesAndCNI, error) { return m.readNetwork(ctx, c.Source) })
	reads := []func() error{func() (err error) {
		// The step's object is read first, so that the objects it owns are at least as fresh as its status.
		o, err = d.read(ctx, m, c, func() (err error) { object, err = m.readDocument(ctx, step); return err })
		return err
	}}
	// An owner upgrades the CNI, so under one the CNI must be read after the owner.
	if step.Phase == fleet.PhaseCNI && !step.Owned {
		reads = append(reads, func() error { _, _ = network(); return nil }) // observeNodes gets its error
	}
	err := m.client.AtOnce(reads...)
	if fault.CodeOf(err) == fault.NotFound { // this is no outage, so a retry would not help
		return fleet.Drifted.Because("%s", fault.MessageOf(err)), nil
	} else if err != nil {
		return fleet.Observation{}, err
	}

	if object != nil && object.Get("metadata.uid") == step.Object.UID && o.omits(step.Object) { // the step would take it for deleted, and skip its write
		return fleet.Waiting.Because("Waiting for %s to be listed among the cluster's objects, or to be gone", step.Object), nil
	}

	o.reverts = step.Reverts
	machines := o.machinesByIssue()
	step = step.Tolerating(step.ToleratedIssues, machines)
	o.repairsOwner = step.Repairs && (step.Copies() || len(step.Changes) == 0 || writeStateOf(object, step).pending)
	var seen fleet.Observation
	switch {
	case step.Copies() && len(step.Switches) > 0:
		seen, err = m.observeToolCopy(ctx, o, step)
	case step.Copies():
		seen, err = m.observeCopy(ctx, o, step)
	case step.Phase == fleet.PhaseCNI, step.Phase == fleet.PhaseVerify:
		seen, err = o.observeNodes(step, object, network)
	case len(step.Switches) > 0:
		step, seen, err = m.observeSwitch(ctx, o, step, object)
	default:
		seen = o.observe(step, object, time.Now())
	}
	if step.Tool == fleet.Flux && !step.Copies() && writeStateOf(object, step).pending {
		var unread error
		if seen.Sync, unread = m.syncOf(ctx, object); unread != nil && step.PullRequest != nil { // Flux may be suspended, which holds a merge
			return fleet.Observation{}, unread
		}
	}
	// An owner's failure may be transient: its next successful reconcile clears it. So the step waits.
	if failure := o.ownerStatus().Failure; failure != "" && seen.Verdict != fleet.Drifted {
		return fleet.Observation{Verdict: fleet.Waiting, Failing: true, Summary: failure, Machines: seen.Machines, Want: seen.Want, Sync: seen.Sync}, nil
	}
	if err == nil && seen.Verdict == fleet.Waiting && !seen.Failing {
		workload := func(ctx context.Context) (*kube.Client, error) { return m.workload(ctx, c.Source) }
		o.addDiagnoses(ctx, workload, step, step.Copies() || writeStateOf(object, step).pending, time.Now(), &seen)
	}
	setIssueMachines(seen.Issues, machines)
	seen.Workers = o.workerVersions()
	if err == nil && seen.Verdict == fleet.NotStarted && object != nil {
		seen.Object, err = json.Marshal(object)
	}
	return seen, err
}

// omits reports whether a Machine or a group of workers is missing from the lists that were read.
func (o objects) omits(r fleet.Ref) bool {
	switch r.Kind {
	case machineKind:
		return !slices.ContainsFunc(o.machines, func(m *machine) bool { return m.Meta.Name == r.Name })
	case deploymentKind, poolKind:
		return !slices.ContainsFunc(slices.Concat(o.deployments, o.pools), func(d deployment) bool { return d.Meta.Name == r.Name })
	}
	return false
}

// readDocument returns the object that a step changes or depends on, or nil if there is none or it was deleted.
func (m management) readDocument(ctx context.Context, step fleet.Step) (kube.Document, error) {
	if step.Copies() || step.Object.Name == "" {
		return nil, nil
	}
	q, err := m.query(ctx, step.Object)
	if err != nil {
		return nil, err
	}
	object, err := m.client.Read(ctx, q)
	if fault.CodeOf(err) == fault.NotFound {
		return nil, nil
	}
	return object, err
}

// nodesAndCNI is what the CNI and verify steps read in the workload cluster.
type nodesAndCNI struct {
	nodes []fleet.Node
	kube.Network
}

func (m management) readNetwork(ctx context.Context, source fleet.Source) (n nodesAndCNI, err error) {
	workload, err := m.workload(ctx, source)
	if err == nil {
		n.nodes, err = readNodes(ctx, workload)
	}
	if err == nil {
		n.Network, err = workload.ReadNetwork(ctx, n.nodes)
	}
	return n, err
}

// observeNodes evaluates the CNI and verify steps, which read the workload cluster.
func (o objects) observeNodes(step fleet.Step, owner kube.Document, read func() (nodesAndCNI, error)) (fleet.Observation, error) {
	if drift := writeStateOf(owner, step).drift; drift != "" && len(step.Requires) > 0 {
		return fleet.Drifted.Because("%s", drift), nil
	}
	// An owner upgrades the CNI after the control plane. Until the owner has finished, a healthy CNI may still be the old one.
	if why := o.ownerStatus().Behind; why != "" {
		return fleet.Waiting.Because("Waiting for the cluster's owner: %s", cmp.Or(o.paused(), why)), nil
	}
	network, err := read()
	if err != nil {
		return fleet.Observation{}, err
	}
	o.markLeaving(network.nodes) // the Network has the same slice
	cni := network.Gate(step)
	if step.Phase == fleet.PhaseCNI {
		return cni, nil
	}
	verified := o.verify(step, network.nodes, network.Issues(step), time.Now()) // the new workers need their network too
	verified.NewestNode, verified.Score = cni.NewestNode, cni.Score
	return verified, nil
}

func (m management) observeCopy(ctx context.Context, o objects, step fleet.Step) (fleet.Observation, error) {
	t, err := m.readTemplate(ctx, step.Object)
	if fault.CodeOf(err) == fault.NotFound {
		return o.mayStart(step, time.Now()), nil
	} else if err != nil {
		return fleet.Observation{}, err
	}
	return t.observe(step), nil
}
