package capi

import (
	"cmp"
	"context"
	"time"

	"slipway/internal/fault"
	"slipway/internal/fleet"
	"slipway/internal/kube"
	"slipway/internal/machineimage"
	"slipway/internal/preflight"
)

// Driver upgrades clusters with a supported control plane provider. It writes to the topmost object that sets the version:
// the owner (a ClusterClass topology, or an object outside Cluster API) if there is one, and otherwise each group.
// It keeps no state: each call reads what it needs from the API server.
type Driver struct {
	Clients       *kube.Clients
	OwnerResolver OwnerResolver // nil for clusters that nothing owns from outside Cluster API
	// Guard, if set, is called on every read. It returns why this driver must not write to the cluster, or "".
	Guard func(context.Context, *kube.Client, fleet.Source) (refusal string, err error)
	// ImageFields are the config's image fields, in addition to the built-in ones.
	ImageFields machineimage.Kinds
	Lifecycle   fleet.Lifecycle
}

// Plan computes every write that the request needs. It stores nothing.
func (d Driver) Plan(ctx context.Context, t fleet.Target, request fleet.Request) (fleet.Plan, error) {
	m, err := connect(ctx, d.Clients, t)
	if err != nil {
		return fleet.Plan{}, err
	}
	p := d.planner(ctx, m, request)
	if p.objects, err = d.read(ctx, m, t.Cluster); err != nil {
		return fleet.Plan{}, err
	}
	plan, err := p.plan(time.Now())
	if err == nil {
		err = m.dryRunImages(ctx, p, plan)
	}
	if err == nil {
		err = m.showAsApplied(ctx, &plan)
	}
	if err == nil {
		err = m.locateEdits(ctx, &plan)
	}
	if err == nil && (p.owner != nil || p.controlPlaneKind() != kubeadmKind) {
		err = m.dryRun(ctx, plan)
	}
	return plan, err
}

func (d Driver) planner(ctx context.Context, m management, request fleet.Request) *Planner {
	return &Planner{
		Request:   request,
		Lifecycle: d.Lifecycle,
		config:    func(g group) (preflight.Config, error) { return m.readConfig(ctx, g) },
		template:  func(t Template) (template, error) { return m.findTemplate(ctx, t) },
		mayPatch:  func(r fleet.Ref) error { return m.mayPatch(ctx, r) },
	}
}

// Observe reports the state of a step. It only reads.
func (d Driver) Observe(ctx context.Context, t fleet.Target, step fleet.Step) (fleet.Observation, error) {
	m, err := d.connectForStep(ctx, t, step)
	if err != nil {
		return fleet.Observation{}, err
	}
	if why := m.unserved(step.Object); why != "" && step.Object.Name != "" {
		return fleet.Drifted.Because("%s", why), nil
	}
	// The step's object is read first, so that the objects it owns are at least as fresh as its status.
	object, err := m.readDocument(ctx, step)
	if err != nil {
		return fleet.Observation{}, err
	}
	o, err := d.read(ctx, m, t.Cluster)
	if fault.CodeOf(err) == fault.NotFound { // this is no outage, so a retry would not help
		return fleet.Drifted.Because("%s", fault.MessageOf(err)), nil
	} else if err != nil {
		return fleet.Observation{}, err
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
		seen, err = m.observeNodes(ctx, t.Cluster.Source, o, step, object)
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
		workload := func(ctx context.Context) (*kube.Client, error) { return m.workload(ctx, t.Cluster.Source) }
		o.addDiagnoses(ctx, workload, step, step.Copies() || writeStateOf(object, step).pending, time.Now(), &seen)
	}
	setIssueMachines(seen.Issues, machines)
	seen.Workers = o.workerVersions()
	return seen, err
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

// observeNodes evaluates the CNI and verify steps, which read the workload cluster.
func (m management) observeNodes(ctx context.Context, source fleet.Source, o objects, step fleet.Step, owner kube.Document) (fleet.Observation, error) {
	if drift := writeStateOf(owner, step).drift; drift != "" && len(step.Requires) > 0 {
		return fleet.Drifted.Because("%s", drift), nil
	}
	// An owner upgrades the CNI after the control plane. Until the owner has finished, a healthy CNI may still be the old one.
	if why := o.ownerStatus().Behind; why != "" {
		return fleet.Waiting.Because("Waiting for the cluster's owner: %s", cmp.Or(o.paused(), why)), nil
	}
	workload, err := m.workload(ctx, source)
	if err != nil {
		return fleet.Observation{}, err
	}
	nodes, err := workload.Nodes(ctx)
	if err != nil {
		return fleet.Observation{}, err
	}
	o.markLeaving(nodes)
	network, err := workload.ReadNetwork(ctx, nodes)
	if err != nil {
		return fleet.Observation{}, err
	}
	cni := network.Gate(step)
	if step.Phase == fleet.PhaseCNI {
		return cni, nil
	}
	verified := o.verify(step, nodes, network.Issues(step), time.Now()) // the new workers need their network too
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

// Info describes the kind.
func (Driver) Info() fleet.KindInfo { return fleet.KindInfo{Kind: fleet.CAPI, Name: "Cluster API"} }

// Describe says how a cluster is upgraded. Its groups are in its Source.
func (Driver) Describe(c fleet.Cluster, _ []fleet.Node) fleet.Inventory {
	inventory := fleet.Inventory{
		Writes: "Slipway writes to the control plane and to each group directly.",
		Form:   fleet.RequestForm{ImageHint: "Needed where a template or a variable pins an image. No template is edited in place."},
	}
	if c.Source.Owner != "" {
		inventory.HasClass, inventory.Writes = true, "Slipway writes to the Cluster's topology, and releases one group at a time."
	}
	if c.Source.MinorOnly {
		inventory.PatchPicker = "the control plane's provider"
	}
	return inventory
}
