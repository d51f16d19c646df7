package capi

import (
	"cmp"
	"context"
	"slices"
	"time"

	"slipway/internal/fault"
	"slipway/internal/fleet"
	"slipway/internal/kube"
	"slipway/internal/machineimage"
	"slipway/internal/preflight"
)

// Driver upgrades clusters whose control plane is among the providers, by writing to their topmost owner.
// It keeps no state: each call reads what it needs from the API server.
type Driver struct {
	Clients       *kube.Clients
	OwnerResolver OwnerResolver // nil for clusters that nothing owns from outside Cluster API
	// Guard, if set, is asked on every read. It returns why this driver must not write to the cluster, or "".
	Guard func(context.Context, *kube.Client, fleet.Source) (refusal string, err error)
	// ImageFields are those that the config declares, beside the ones that are built in.
	ImageFields machineimage.Kinds
	Lifecycle   fleet.Lifecycle
}

// Plan works out every write that the request takes. It stores nothing.
func (d Driver) Plan(ctx context.Context, t fleet.Target, request fleet.Request) (fleet.Plan, error) {
	m, err := connect(ctx, d.Clients, t)
	if err != nil {
		return fleet.Plan{}, err
	}
	p := Planner{
		Request:   request,
		Lifecycle: d.Lifecycle,
		config:    func(g group) (preflight.Config, error) { return m.readConfig(ctx, g) },
		template:  func(t Template) (template, error) { return m.findTemplate(ctx, t) },
		mayPatch:  func(r fleet.Ref) error { return m.mayPatch(ctx, r) },
	}
	if p.objects, err = d.read(ctx, m, t.Cluster); err != nil {
		return fleet.Plan{}, err
	}
	plan, err := p.plan(time.Now())
	if err == nil {
		err = m.tryImages(ctx, &p, plan)
	}
	if err == nil {
		err = m.showAsApplied(ctx, &plan)
	}
	if err == nil && (p.owner != nil || p.controlPlaneKind() != kubeadmKind) {
		err = m.dryRun(ctx, plan)
	}
	return plan, err
}

// dryRun has the schema and the webhook of the owner or the provider judge the first patch, by rules that differ from release to release.
// The later patches rest on that one, so they cannot be tried.
func (m management) dryRun(ctx context.Context, plan fleet.Plan) error {
	step := plan.Steps[slices.IndexFunc(plan.Steps, func(s fleet.Step) bool { return len(s.Changes) > 0 && !s.Copies() })]
	if step.Tool != "" {
		return nil // where it may not write, Slipway may not try to either
	}
	q, err := m.query(ctx, step.Object)
	if err == nil {
		err = m.client.Edit(ctx, q, true, change(step))
	}
	if fault.CodeOf(err) == fault.Refused && !step.Owned && m.denies(ctx, "patch", q) {
		return nil
	} else if fault.CodeOf(err) == fault.Refused {
		return fault.Errorf(fault.Invalid, "a dry run of the change to %s was refused: %s", step.Object, fault.MessageOf(err))
	}
	return err
}

// Observe says where a step stands. It only reads.
func (d Driver) Observe(ctx context.Context, t fleet.Target, step fleet.Step) (fleet.Observation, error) {
	m, err := d.connectForStep(ctx, t, step)
	if err != nil {
		return fleet.Observation{}, err
	}
	if why := m.unserved(step.Object); why != "" && step.Object.Name != "" {
		return fleet.Drifted.Because("%s", why), nil
	}
	// The step's object is read first, so nothing that it owns is older than what it says.
	object, err := m.readDocument(ctx, step)
	if err != nil {
		return fleet.Observation{}, err
	}
	o, err := d.read(ctx, m, t.Cluster)
	if fault.CodeOf(err) == fault.NotFound { // no outage, so waiting would not end it
		return fleet.Drifted.Because("%s", fault.MessageOf(err)), nil
	} else if err != nil {
		return fleet.Observation{}, err
	}

	machines := o.machinesByIssue()
	step = step.Tolerating(step.ToleratedIssues, machines)
	o.excused = step.Repairs && (step.Copies() || len(step.Changes) == 0 || locateStep(object, step).pending)
	var seen fleet.Observation
	switch {
	case step.Copies() && len(step.Switches) > 0:
		seen, err = m.observeAskedCopy(ctx, o, step)
	case step.Copies():
		seen, err = m.observeCopy(ctx, o, step)
	case step.Phase == fleet.PhaseCNI, step.Phase == fleet.PhaseVerify:
		seen, err = m.observeNodes(ctx, t.Cluster.Source, o, step, object)
	case len(step.Switches) > 0:
		step, seen, err = m.observeSwitch(ctx, o, step, object)
	default:
		seen = o.observe(step, object, time.Now())
	}
	// An owner checks its provider on every reconcile, and clears a failure at the next good one.
	if failure := o.ownerStatus().Failure; failure != "" && seen.Verdict != fleet.Drifted {
		return fleet.Observation{Verdict: fleet.Waiting, Failing: true, Summary: failure, Machines: seen.Machines, Want: seen.Want}, nil
	}
	if err == nil && seen.Verdict == fleet.Waiting && !seen.Failing {
		workload := func(ctx context.Context) (*kube.Client, error) { return m.workload(ctx, t.Cluster.Source) }
		o.explain(ctx, workload, step, step.Copies() || locateStep(object, step).pending, time.Now(), &seen)
	}
	attribute(seen.Issues, machines)
	seen.Workers = o.workerVersions()
	return seen, err
}

// readDocument returns the object that a step changes or relies on, or nil if it has none, or that is gone.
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

// observeNodes judges the two steps that ask the cluster itself.
func (m management) observeNodes(ctx context.Context, source fleet.Source, o objects, step fleet.Step, owner kube.Document) (fleet.Observation, error) {
	if drift := locateStep(owner, step).drift; drift != "" && len(step.Requires) > 0 {
		return fleet.Drifted.Because("%s", drift), nil
	}
	// An owner that upgrades the CNI does so after the control plane, so until it is through, a healthy CNI may be the old one.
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
