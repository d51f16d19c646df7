package capi

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"slipway/internal/display"
	"slipway/internal/fleet"
	"slipway/internal/kube"
)

// hookGrace is how long a healthy machine may take to get past a deletion hook.
const hookGrace = 5 * time.Minute

// describe returns a diagnosis whose command shows an object of the management cluster.
func describe(cause fleet.Cause, r fleet.Ref, format string, args ...any) fleet.Diagnosis {
	group, _, _ := strings.Cut(r.APIVersion, "/")
	return fleet.Diagnosis{
		Cause: cause, Summary: fmt.Sprintf(format, args...), OnManagement: true,
		Command: fleet.Kubectl("describe", strings.ToLower(r.Kind)+"."+group, r.Name, "-n", r.Namespace),
	}
}

// idle says why no controller is acting on the group, if none is.
func (o objects) idle(g group, owner fleet.Ref) (d fleet.Diagnosis, found bool) {
	if why := o.paused(o.besidesHandOff([]group{g})...); why != "" {
		r, mark := o.pauseOf(g, owner)
		d = describe(fleet.CausePaused, r, "%s", why)
		d.Alarm, d.Evidence = true, []string{fmt.Sprintf("%s has %s", r, mark)}
		return d, true
	}
	d = describe(fleet.CauseUnobserved, g.ref, "%s has not yet observed generation %d", g.ref, g.meta.Generation)
	d.Evidence = []string{fmt.Sprintf("status.observedGeneration is %d", g.status.ObservedGeneration)}
	return d, g.stale()
}

// suspect says what the Machine itself shows to be holding it up, if anything.
func (g group) suspect(m *machine, now time.Time) (d fleet.Diagnosis, found bool) {
	r, kubelet := refTo(kube.ClusterAPIGroup+"/", machineKind, m.Meta), m.Status.NodeInfo.KubeletVersion
	infrastructure, overdue := m.condition("InfrastructureReady"), now.Sub(m.Meta.Created.Time) >= fleet.JoinGrace
	switch {
	case m.Meta.UID == "": // it stands in for a pool's Node
		return d, false
	case m.Meta.Deleted != nil && m.awaitedHooks() != nil:
		d = describe(fleet.CauseHook, r, "%s waits for the deletion hook %s", m.Meta.Name, display.Sanitize(display.ListNames(m.awaitedHooks())))
		d.Alarm, d.Evidence = now.Sub(m.leavingSince()) >= hookGrace, m.evidence("Deleting", "PreDrainDeleteHookSucceeded", "PreTerminateDeleteHookSucceeded")
	case m.Meta.Deleted != nil, m.Spec.Version != g.spec.Version:
		return d, false
	case kubelet != "" && !g.runs(kubelet):
		d = describe(fleet.CauseKubelet, r, "%s runs kubelet %s instead of %s, so its image may be wrong", m.Meta.Name, display.Sanitize(kubelet), g.spec.Version)
		d.Alarm, d.Evidence = true, []string{"It was made from " + display.Sanitize(g.spec.Infrastructure.Kind+" "+g.spec.Infrastructure.Name)}
	case m.Status.Node.Name != "":
		return d, false
	case m.Spec.ProviderID == "" || infrastructure.Status == kube.False:
		message := cmp.Or(m.Status.FailureMessage, infrastructure.Message)
		d = describe(fleet.CauseInfrastructure, r, "%s is not provisioned%s%s", m.Meta.Name, after(m.Meta.Created.Time, now), because(kube.Condition{Message: message}))
		d.Alarm = overdue || m.Status.FailureMessage != "" || strings.HasSuffix(infrastructure.Reason, "Failed")
		d.Evidence = m.evidence("InfrastructureReady", "BootstrapConfigReady", "BootstrapReady")
	default:
		d = describe(fleet.CauseNoNode, r, "%s has no Node%s", m.Meta.Name, after(m.Meta.Created.Time, now))
		d.Alarm, d.Evidence = overdue, append([]string{"It is provisioned as " + display.Sanitize(m.Spec.ProviderID)}, m.evidence("NodeHealthy")...)
	}
	d.Machine = m.Meta.Name
	return d, true
}

// leavingSince returns when a deletion came to its present stage, so that a long drain does not make the next one overdue.
func (m *machine) leavingSince() time.Time {
	return cmp.Or(m.Status.Deletion.VolumesSince.Time, m.Meta.Deleted.Time)
}

// pastItsNode reports whether a deletion has gone beyond the drain and the volumes, whatever is still on the Node.
func (m *machine) pastItsNode() bool {
	return slices.Contains([]string{"WaitingForInfrastructureDeletion", "WaitingForBootstrapDeletion", "DeletingNode", "DeletionCompleted"}, m.condition("Deleting").Reason)
}

// awaitedHooks names the hooks of the stage that a deletion has reached. One for a later stage holds nothing up yet.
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

// evidence quotes those of the conditions that give a reason.
func (m *machine) evidence(conditions ...string) (lines []string) {
	for _, name := range conditions {
		if c := m.condition(name); c.Reason != "" {
			lines = append(lines, display.Sanitize(fmt.Sprintf("%s=%s, %s%s", name, c.Status, c.Reason, because(c))))
		}
	}
	return lines
}
