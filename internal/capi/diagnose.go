package capi

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"slipway/internal/diagnose"
	"slipway/internal/display"
	"slipway/internal/fault"
	"slipway/internal/fleet"
	"slipway/internal/kube"
)

// addDiagnoses adds diagnoses to a waiting observation, and puts the first one into its summary.
func (o objects) addDiagnoses(ctx context.Context, workload func(context.Context) (*kube.Client, error), step fleet.Step, pending bool, now time.Time, seen *fleet.Observation) {
	ctx, cancel := context.WithTimeout(ctx, diagnose.Timeout)
	defer cancel()
	e := diagnoser{ctx: ctx, now: now, workload: sync.OnceValues(func() (*kube.Client, error) { return workload(ctx) })}
	if step.Phase == fleet.PhaseCNI || step.Phase == fleet.PhaseVerify {
		e.query("", func(c *kube.Client) (fleet.Diagnosis, bool, error) { return diagnose.CNI(ctx, c, step.ToleratedKeys) })
	}
	for _, g := range o.blockingGroups(step, pending, now) {
		if d, idle := o.diagnoseIdle(g, step.Object); idle {
			e.add(d)
			continue // the state of its machines is stale
		}
		if why := o.ownerStatus().Behind; why != "" && !pending && g.ref == step.Awaits && !g.hasChange(step) {
			d := newDiagnosis(fleet.CauseUnobserved, step.Object, "%s", why)
			d.Evidence = []string{fmt.Sprintf("%s has the change, and %s does not", step.Object, g.ref)}
			e.add(d)
		}
		for _, each := range g.machines {
			if g.mayBlock(each, step, seen.Issues) {
				e.diagnose(g, each)
			}
		}
	}

	alarm := func(d fleet.Diagnosis) bool { return d.Alarm }
	alarmsFirst := append(filter(e.found, alarm), slices.DeleteFunc(e.found, alarm)...)
	seen.Diagnoses = alarmsFirst[:min(len(alarmsFirst), diagnose.Limit)]
	for i, d := range seen.Diagnoses {
		if !addsDetail(d) {
			continue
		}
		if awaited, _, ok := strings.Cut(seen.Summary, ": "); ok && i == 0 && len(seen.Issues) < 2 {
			seen.Summary = awaited + ": " + d.Summary
		}
		if j := slices.IndexFunc(seen.Machines, func(m fleet.Machine) bool { return m.Name == d.Machine }); j >= 0 {
			seen.Machines[j].Detail = strings.TrimPrefix(d.Summary, d.Machine+" ")
		}
	}
}

// mayBlock reports whether the machine could be why the step waits. If the step waits on health issues, only their machines could.
func (g group) mayBlock(m *machine, step fleet.Step, issues []fleet.HealthIssue) bool {
	key := g.issue(m, time.Time{}).Key
	if len(issues) > 0 {
		return slices.ContainsFunc(issues, func(issue fleet.HealthIssue) bool { return issue.Key == key })
	}
	return g.stageOf(m) == deleting || !step.ToleratedKeys[key] && !step.ToleratedKeys[fleet.NodeKey(m.Status.Node.Name)]
}

// addsDetail reports whether a diagnosis says more than the gate's own reason does.
func addsDetail(d fleet.Diagnosis) bool {
	return !slices.Contains([]fleet.Cause{fleet.CausePaused, fleet.CauseUnobserved, fleet.CauseNoNode, fleet.CauseOutage, fleet.CausePermission}, d.Cause)
}

// blockingGroups returns the groups that the step's gate depends on, so that an unhealthy machine elsewhere is not blamed.
func (o objects) blockingGroups(step fleet.Step, pending bool, now time.Time) []group {
	subject := step.Subject()
	return slices.DeleteFunc(o.groups(), func(g group) bool {
		own := g.ref.Kind == subject.Kind && g.ref.Name == subject.Name
		switch {
		case step.Phase == fleet.PhaseCNI, step.Phase == fleet.PhaseVerify:
			return slices.Contains(step.Excludes, g.ref.String())
		case pending && step.Phase == fleet.PhaseWorkers:
			return !g.isControlPlane() && (!own || o.paused(g) == "")
		case pending:
			return !g.isControlPlane() && g.rolling(now) == ""
		}
		return !own
	})
}

// diagnoser collects the diagnoses of one observation.
type diagnoser struct {
	ctx      context.Context
	now      time.Time
	workload func() (*kube.Client, error)
	queries  int
	found    []fleet.Diagnosis
}

func (e *diagnoser) add(d fleet.Diagnosis) {
	if !slices.ContainsFunc(e.found, func(other fleet.Diagnosis) bool { return other.Summary == d.Summary }) {
		e.found = append(e.found, d)
	}
}

func (e *diagnoser) diagnose(g group, m *machine) {
	node := m.Status.Node.Name
	switch d, found := g.diagnoseMachine(m, e.now); {
	case found:
		e.add(d)
	case node == "", m.drainFinished():
	case m.Meta.Deleted != nil:
		e.query(m.Meta.Name, func(c *kube.Client) (fleet.Diagnosis, bool, error) {
			return diagnose.Drain(e.ctx, c, node, m.deletionStageSince(), e.now)
		})
	case m.unhealthy():
		e.query(m.Meta.Name, func(c *kube.Client) (fleet.Diagnosis, bool, error) { return diagnose.Node(e.ctx, c, node, e.now) })
	}
}

// query runs one query against the workload cluster, up to the limit. A denied or failed query is reported as a diagnosis too.
func (e *diagnoser) query(machine string, read func(*kube.Client) (fleet.Diagnosis, bool, error)) {
	if e.queries++; e.queries > diagnose.Limit {
		return
	}
	var d fleet.Diagnosis
	var found bool
	client, err := e.workload()
	if err == nil {
		d, found, err = read(client)
	}
	if cause := fleet.CauseOf(err); cause != "" {
		e.add(fleet.Diagnosis{Cause: cause, Summary: "cannot query the cluster for the cause: " + fault.MessageOf(err), Alarm: cause == fleet.CauseCredential})
	} else if found {
		d.Machine = machine
		e.add(d)
	}
}

// hookGrace is how long a healthy machine may take to get past a deletion hook.
const hookGrace = 5 * time.Minute

// newDiagnosis returns a diagnosis whose command describes an object on the management cluster.
func newDiagnosis(cause fleet.Cause, r fleet.Ref, format string, args ...any) fleet.Diagnosis {
	group, _, _ := strings.Cut(r.APIVersion, "/")
	return fleet.Diagnosis{
		Cause: cause, Summary: fmt.Sprintf(format, args...), OnManagement: true,
		Command: fleet.Kubectl("describe", strings.ToLower(r.Kind)+"."+group, r.Name, "-n", r.Namespace),
	}
}

// diagnoseIdle reports whether no controller is acting on the group, because it is paused or its generation is unobserved.
func (o objects) diagnoseIdle(g group, owner fleet.Ref) (d fleet.Diagnosis, found bool) {
	if why := o.paused(o.exceptEtcdPause([]group{g})...); why != "" {
		r, mark := o.pauseOf(g, owner)
		d = newDiagnosis(fleet.CausePaused, r, "%s", why)
		d.Alarm, d.Evidence = true, []string{fmt.Sprintf("%s has %s", r, mark)}
		return d, true
	}
	d = newDiagnosis(fleet.CauseUnobserved, g.ref, "%s has not yet observed generation %d", g.ref, g.meta.Generation)
	d.Evidence = []string{fmt.Sprintf("status.observedGeneration is %d", g.status.ObservedGeneration)}
	return d, g.stale()
}

// diagnoseMachine returns a diagnosis if the Machine's own status shows what blocks it.
func (g group) diagnoseMachine(m *machine, now time.Time) (d fleet.Diagnosis, found bool) {
	r, kubelet := refTo(kube.ClusterAPIGroup+"/", machineKind, m.Meta), m.Status.NodeInfo.KubeletVersion
	infrastructure, overdue := m.condition("InfrastructureReady"), now.Sub(m.Meta.Created.Time) >= fleet.JoinGrace
	switch {
	case m.Meta.UID == "": // a synthetic machine for a pool's Node
		return d, false
	case m.Meta.Deleted != nil && m.awaitedHooks() != nil:
		d = newDiagnosis(fleet.CauseHook, r, "%s waits for the deletion hook %s", m.Meta.Name, display.Sanitize(display.ListNames(m.awaitedHooks())))
		d.Alarm, d.Evidence = now.Sub(m.deletionStageSince()) >= hookGrace, m.evidence("Deleting", "PreDrainDeleteHookSucceeded", "PreTerminateDeleteHookSucceeded")
	case m.Meta.Deleted != nil, m.Spec.Version != g.spec.Version:
		return d, false
	case kubelet != "" && !g.runs(kubelet):
		d = newDiagnosis(fleet.CauseKubelet, r, "%s runs kubelet %s instead of %s, so its image may be wrong", m.Meta.Name, display.Sanitize(kubelet), g.spec.Version)
		d.Alarm, d.Evidence = true, []string{"It was made from " + display.Sanitize(g.spec.Infrastructure.Kind+" "+g.spec.Infrastructure.Name)}
	case m.Status.Node.Name != "":
		return d, false
	case m.Spec.ProviderID == "" || infrastructure.Status == kube.False:
		message := cmp.Or(m.Status.FailureMessage, infrastructure.Message)
		d = newDiagnosis(fleet.CauseInfrastructure, r, "%s is not provisioned%s%s", m.Meta.Name, elapsed(m.Meta.Created.Time, now), because(kube.Condition{Message: message}))
		d.Alarm = overdue || m.Status.FailureMessage != "" || strings.HasSuffix(infrastructure.Reason, "Failed")
		d.Evidence = m.evidence("InfrastructureReady", "BootstrapConfigReady", "BootstrapReady")
	default:
		d = newDiagnosis(fleet.CauseNoNode, r, "%s has no Node%s", m.Meta.Name, elapsed(m.Meta.Created.Time, now))
		d.Alarm, d.Evidence = overdue, append([]string{"It is provisioned as " + display.Sanitize(m.Spec.ProviderID)}, m.evidence("NodeHealthy")...)
	}
	d.Machine = m.Meta.Name
	return d, true
}

// deletionStageSince returns when the deletion's current stage began, so that a long drain does not make the next stage overdue.
func (m *machine) deletionStageSince() time.Time {
	return cmp.Or(m.Status.Deletion.VolumesSince.Time, m.Meta.Deleted.Time)
}

// drainFinished reports whether the deletion is past draining the Node and detaching its volumes.
func (m *machine) drainFinished() bool {
	return slices.Contains([]string{"WaitingForInfrastructureDeletion", "WaitingForBootstrapDeletion", "DeletingNode", "DeletionCompleted"}, m.condition("Deleting").Reason)
}

// awaitedHooks names the hooks of the deletion's current stage. Hooks of later stages block nothing yet.
func (m *machine) awaitedHooks() (hooks []string) {
	for stage, prefix := range map[string]string{"PreDrain": "pre-drain", "PreTerminate": "pre-terminate"} {
		if m.condition("Deleting").Reason != "WaitingFor"+stage+"Hook" && m.condition(stage+"DeleteHookSucceeded").Status != kube.False {
			continue
		}
		for _, key := range slices.Sorted(maps.Keys(m.Meta.Annotations)) {
			if strings.HasPrefix(key, prefix+".delete.hook.machine.cluster.x-k8s.io") {
				hooks = append(hooks, key)
			}
		}
	}
	return hooks
}

// evidence quotes each of the named conditions that has a reason.
func (m *machine) evidence(conditions ...string) (lines []string) {
	for _, name := range conditions {
		if c := m.condition(name); c.Reason != "" {
			lines = append(lines, display.Sanitize(fmt.Sprintf("%s=%s, %s%s", name, c.Status, c.Reason, because(c))))
		}
	}
	return lines
}
