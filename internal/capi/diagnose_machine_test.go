package capi

import (
	"net/http"
	"strings"
	"testing"
	"time"

	"slipway/internal/diagnose"
	"slipway/internal/fleet"
	"slipway/internal/kube"
)

func (o objects) diagnoses(t *testing.T, step fleet.Step, pending bool) []fleet.Diagnosis {
	var seen fleet.Observation
	o.addDiagnoses(t.Context(), noWorkload, step, pending, noon, &seen)
	return seen.Diagnoses
}

func withoutNode(m *machine, age time.Duration) {
	m.Meta.Created, m.Spec.ProviderID, m.Status = *ago(age), "aws:///i-1", machine{}.Status
}

func TestWhatAHealthyMachineShowsTooIsAnAlarmOnlyLater(t *testing.T) {
	t.Parallel()
	hooked := func(stage string, age time.Duration) func(*machine) {
		return func(m *machine) {
			m.Meta.Deleted, m.Meta.Annotations["pre-terminate.delete.hook.machine.cluster.x-k8s.io/a"] = ago(age), ""
			m.Status.Conditions = kube.Conditions{{Type: "Deleting", Status: kube.True, Reason: stage}}
		}
	}
	unprovisioned := func(age time.Duration, failure string) func(*machine) {
		return func(m *machine) { withoutNode(m, age); m.Spec.ProviderID, m.Status.FailureMessage = "", failure }
	}
	for name, c := range map[string]struct {
		change func(*machine)
		cause  fleet.Cause
		alarm  bool
	}{
		"a hook that has just begun": {hooked("WaitingForPreTerminateHook", hookGrace-1), fleet.CauseHook, false},
		"a hook that lasts":          {hooked("WaitingForPreTerminateHook", hookGrace), fleet.CauseHook, true},
		"a hook after a long drain": {func(m *machine) {
			hooked("WaitingForPreTerminateHook", time.Hour)(m)
			m.Status.Deletion.VolumesSince = *ago(time.Second)
		}, fleet.CauseHook, false},
		"a hook of a later stage":     {hooked("DrainingNode", time.Hour), "", false},
		"a machine that boots":        {func(m *machine) { withoutNode(m, fleet.JoinGrace-1) }, fleet.CauseNoNode, false},
		"an old one that has no Node": {func(m *machine) { withoutNode(m, time.Hour); m.Spec.Version = oldVersion }, "", false},
		"a pool's Node":               {func(m *machine) { withoutNode(m, time.Hour); m.Meta.UID = "" }, "", false},
		"a provider at work":          {unprovisioned(fleet.JoinGrace-1, ""), fleet.CauseInfrastructure, false},
		"a provider that is late":     {unprovisioned(fleet.JoinGrace, ""), fleet.CauseInfrastructure, true},
		"a provider that gave up":     {unprovisioned(0, "no such image"), fleet.CauseInfrastructure, true},
	} {
		g := settled(newVersion, newVersion).groups()[0]
		c.change(g.machines[0])
		if d, _ := g.diagnoseMachine(g.machines[0], noon); d.Cause != c.cause || d.Alarm != c.alarm {
			t.Errorf("%s: got %+v", name, d)
		}
	}
}

func TestOnlyTheGroupsThatAStepWaitsForAreBlamedAndAlarmsComeFirst(t *testing.T) {
	t.Parallel()
	o := settled(newVersion, newVersion)
	for i := range o.machines {
		withoutNode(o.machines[i], time.Minute)
	}
	worker := o.machines[len(o.machines)-1]
	worker.Meta.Created = *ago(time.Hour)

	if found := o.diagnoses(t, fleet.Step{Phase: fleet.PhaseVerify}, false); len(found) != diagnose.Limit || found[0].Machine != worker.Meta.Name {
		t.Errorf("of all groups, got %+v", found)
	}
	for name, found := range map[string][]fleet.Diagnosis{
		"while the control plane rolls": o.diagnoses(t, controlPlaneStep(), false),
		"before the workers start":      o.diagnoses(t, workerStep(), true),
		"if the plan leaves them":       o.diagnoses(t, fleet.Step{Phase: fleet.PhaseVerify, Excludes: []string{"MachineDeployment md"}}, false),
	} {
		if len(found) != 2 || found[0].Alarm {
			t.Errorf("%s, got %+v", name, found)
		}
	}
}

func TestAPauseForEtcdsSakeIsNoFault(t *testing.T) {
	t.Parallel()
	for mark, faulty := range map[string]bool{ownAnnotationValue: false, "true": true} {
		o := settled(oldVersion, oldVersion)
		o.addEtcd()
		o.controlPlane.Meta.Annotations[pausedAnnotation] = mark
		found, result := o.diagnoses(t, controlPlaneStep(), true), o.settledResult(fleet.Plan{}, noon)
		if (len(found) > 0) != faulty || (result.Outcome == fleet.Blocker) != faulty {
			t.Errorf("paused with %q, got %+v and %+v", mark, found, result)
		}
	}
}

func TestTheImageOfEtcdIsNotHeldToTheVersionOfKubernetes(t *testing.T) {
	t.Parallel()
	p := newPlanner(t)
	p.addEtcd()
	p.noteImage(p.Etcd(), "kube-v1.30.1")
	p.noteImage(Machines{Name: "md"}, "kube-v1.34.1")
	if len(p.images) != 1 || p.images[0].Of != "md" {
		t.Errorf("got %+v", p.images)
	}
}

func TestACredentialThatIsRejectedAtTheSecretIsNoOutage(t *testing.T) {
	t.Parallel()
	s := simulate(t, "v1beta2", small)
	s.intercept(func(r *http.Request) int {
		if strings.Contains(r.URL.Path, "/secrets/") {
			return http.StatusUnauthorized
		}
		return 0
	})
	if _, err := (Driver{}).Observe(t.Context(), s.target, fleet.Step{Phase: fleet.PhaseCNI}); fleet.CauseOf(err) != fleet.CauseCredential {
		t.Errorf("got %q: %v", fleet.CauseOf(err), err)
	}
}

func TestTheMachinesOfAnIdleControllerAreNotBlamed(t *testing.T) {
	t.Parallel()
	o := settled(newVersion, oldVersion)
	withoutNode(o.machines[0], time.Hour)
	o.controlPlane.Meta.Generation++
	if found := o.diagnoses(t, controlPlaneStep(), false); len(found) != 1 || found[0].Cause != fleet.CauseUnobserved {
		t.Errorf("got %+v", found)
	}
}

func TestOneObservationQueriesTheClusterAtMostThreeTimes(t *testing.T) {
	t.Parallel()
	asked := 0
	e := diagnoser{workload: func() (*kube.Client, error) { asked++; return noWorkload(t.Context()) }}
	for range 1000 {
		e.query("", nil)
	}
	if asked != diagnose.Limit {
		t.Errorf("it asked %d", asked)
	}
}
