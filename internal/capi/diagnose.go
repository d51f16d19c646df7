package capi

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"slipway/internal/diagnose"
	"slipway/internal/fault"
	"slipway/internal/fleet"
	"slipway/internal/kube"
)

// explain adds to a wait the causes that can be found, and puts the first into its summary.
func (o objects) explain(ctx context.Context, workload func(context.Context) (*kube.Client, error), step fleet.Step, pending bool, now time.Time, seen *fleet.Observation) {
	ctx, cancel := context.WithTimeout(ctx, diagnose.Timeout)
	defer cancel()
	e := examiner{ctx: ctx, now: now, workload: sync.OnceValues(func() (*kube.Client, error) { return workload(ctx) })}
	if step.Phase == fleet.PhaseCNI || step.Phase == fleet.PhaseVerify {
		e.ask("", func(c *kube.Client) (fleet.Diagnosis, bool, error) { return diagnose.CNI(ctx, c, step.ToleratedKeys) })
	}
	for _, g := range o.holdingUp(step, pending, now) {
		if d, idle := o.idle(g, step.Object); idle {
			e.add(d)
			continue // the state of its machines is stale
		}
		if why := o.ownerStatus().Behind; why != "" && !pending && g.ref == step.Awaits && !g.given(step) {
			d := describe(fleet.CauseUnobserved, step.Object, "%s", why)
			d.Evidence = []string{fmt.Sprintf("%s has the change, and %s does not", step.Object, g.ref)}
			e.add(d)
		}
		for _, each := range g.machines {
			if g.blamable(each, step, seen.Issues) {
				e.examine(g, each)
			}
		}
	}

	slices.SortStableFunc(e.found, func(a, b fleet.Diagnosis) int { return urgency(b) - urgency(a) })
	seen.Diagnoses = e.found[:min(len(e.found), diagnose.Limit)]
	for i, d := range seen.Diagnoses {
		if !addsToTheGate(d) {
			continue
		}
		if awaited, _, ok := strings.Cut(seen.Summary, ": "); ok && i == 0 && len(seen.Issues) < 2 {
			seen.Summary = awaited + ": " + d.Summary
		}
		if j := slices.IndexFunc(seen.Machines, func(tile fleet.Machine) bool { return tile.Name == d.Machine }); j >= 0 {
			seen.Machines[j].Detail = strings.TrimPrefix(d.Summary, d.Machine+" ")
		}
	}
}

// blamable reports whether a machine can be why a step waits. If health issues alone hold it, only theirs are.
func (g group) blamable(m *machine, step fleet.Step, issues []fleet.HealthIssue) bool {
	key := g.issue(m, time.Time{}).Key
	if len(issues) > 0 {
		return slices.ContainsFunc(issues, func(issue fleet.HealthIssue) bool { return issue.Key == key })
	}
	return g.stageOf(m) == leaving || !step.ToleratedKeys[key] && !step.ToleratedKeys[fleet.NodeKey(m.Status.Node.Name)]
}

func urgency(d fleet.Diagnosis) int {
	if d.Alarm {
		return 1
	}
	return 0
}

// addsToTheGate reports whether a diagnosis says more than the gate's own reason does.
func addsToTheGate(d fleet.Diagnosis) bool {
	return !slices.Contains([]fleet.Cause{fleet.CausePaused, fleet.CauseUnobserved, fleet.CauseNoNode, fleet.CauseOutage, fleet.CausePermission}, d.Cause)
}

// holdingUp returns the groups whose state the step's gate asks, so that a sick machine elsewhere is not blamed.
func (o objects) holdingUp(step fleet.Step, pending bool, now time.Time) []group {
	subject := step.Subject()
	return slices.DeleteFunc(o.groups(), func(g group) bool {
		own := g.ref.Kind == subject.Kind && g.ref.Name == subject.Name
		switch {
		case step.Phase == fleet.PhaseCNI, step.Phase == fleet.PhaseVerify:
			return slices.Contains(step.Leaves, g.ref.String())
		case pending && step.Phase == fleet.PhaseWorkers:
			return !g.isControlPlane() && (!own || o.paused(g) == "")
		case pending:
			return !g.isControlPlane() && g.rolling(now) == ""
		}
		return !own
	})
}

// examiner gathers the diagnoses of one look.
type examiner struct {
	ctx      context.Context
	now      time.Time
	workload func() (*kube.Client, error)
	asked    int
	found    []fleet.Diagnosis
}

func (e *examiner) add(d fleet.Diagnosis) {
	if !slices.ContainsFunc(e.found, func(other fleet.Diagnosis) bool { return other.Summary == d.Summary }) {
		e.found = append(e.found, d)
	}
}

func (e *examiner) examine(g group, m *machine) {
	node := m.Status.Node.Name
	switch d, found := g.suspect(m, e.now); {
	case found:
		e.add(d)
	case node == "", m.pastItsNode():
	case m.Meta.Deleted != nil:
		e.ask(m.Meta.Name, func(c *kube.Client) (fleet.Diagnosis, bool, error) {
			return diagnose.Drain(e.ctx, c, node, m.leavingSince(), e.now)
		})
	case m.sick():
		e.ask(m.Meta.Name, func(c *kube.Client) (fleet.Diagnosis, bool, error) { return diagnose.Node(e.ctx, c, node, e.now) })
	}
}

// ask puts a question to the cluster itself. If it may not, or gets no answer, that is a diagnosis too.
func (e *examiner) ask(machine string, question func(*kube.Client) (fleet.Diagnosis, bool, error)) {
	if e.asked++; e.asked > diagnose.Limit {
		return
	}
	var d fleet.Diagnosis
	var found bool
	client, err := e.workload()
	if err == nil {
		d, found, err = question(client)
	}
	if cause := fleet.CauseOf(err); cause != "" {
		e.add(fleet.Diagnosis{Cause: cause, Summary: "the cluster itself cannot be asked why: " + fault.MessageOf(err), Alarm: cause == fleet.CauseCredential})
	} else if found {
		d.Machine = machine
		e.add(d)
	}
}
