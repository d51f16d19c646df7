package capi

import (
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"slipway/internal/fleet"
	"slipway/internal/kube"
)

// parts points into a settled cluster, at one of its two groups.
type parts struct {
	*objects
	meta    *kube.Meta
	status  *groupStatus
	machine *machine
}

// inBothGroups edits a cluster whose upgrade is over, and observes the step of the edited group.
// In the text, NAME stands for the group's name.
func inBothGroups(t *testing.T, edit func(parts), want fleet.Verdict, text string) {
	t.Helper()
	o := settled(newVersion, newVersion)
	edit(parts{&o, &o.controlPlane.Meta, &o.controlPlane.Status, o.machines[0]})
	expect(t, o.observeRoll(controlPlaneStep(), noon), want, strings.ReplaceAll(text, "NAME", "cp"))

	o = settled(newVersion, newVersion)
	edit(parts{&o, &o.deployments[0].Meta, &o.deployments[0].Status, o.machines[2]})
	expect(t, o.observeRoll(workerStep(), noon), want, strings.ReplaceAll(text, "NAME", "md"))
}

func TestOneDoubtAloneHoldsTheGateShut(t *testing.T) {
	t.Parallel()
	type doubt struct {
		name string
		edit func(parts)
		text string
	}
	doubts := []doubt{
		{"the group is being deleted", func(p parts) { p.meta.Deleted = ago(0) }, "NAME is being deleted"},
		{"the group is paused", func(p parts) { p.meta.Annotations[pausedAnnotation] = "" }, "NAME is paused"},
		{"the cluster is paused", func(p parts) { p.cluster.Spec.Paused = true }, "Cluster prod is paused"},
		{"the status is stale", func(p parts) { p.meta.Generation++ }, "has not yet observed generation 3"},
		{"there is no status", func(p parts) { *p.status = groupStatus{} }, "has not yet observed generation 2"},

		{"a machine is draining", func(p parts) { p.machine.Meta.Deleted = ago(2 * time.Minute) }, "NAME-0 is being drained and removed after 2 min"},
		{"a machine has the old spec", func(p parts) { p.machine.Spec.Version = oldVersion }, "NAME-0 is still at v1.33.5"},
		{"a machine booted the old kubelet", func(p parts) { p.machine.Status.NodeInfo.KubeletVersion = oldVersion }, "NAME-0 runs kubelet v1.33.5 instead of v1.34.1"},
		{"a machine is out of date", func(p parts) { p.machine.Status.Conditions = says("UpToDate", kube.False) }, "NAME-0 was made from an earlier template"},
		{"a v1beta1 machine is out of date", func(p parts) { p.machine.Status.Preview.Conditions = says("UpToDate", kube.False) }, "NAME-0 was made from an earlier template"},
		{"a machine has no Node", func(p parts) { p.machine.Status.Node = ref{} }, "NAME-0 has no Node after 1 h"},
		{"a machine's kubelet is unknown", func(p parts) { p.machine.Status.NodeInfo.KubeletVersion = "" }, "NAME-0 has no Node"},
		{"a Node is unhealthy", func(p parts) { p.machine.Status.Conditions = says("NodeHealthy", kube.False) }, "NAME-0 has a Node that is not healthy"},
		{"a Node's health is unknown", func(p parts) { p.machine.Status.Conditions = says("NodeHealthy", "Unknown") }, "NAME-0 has a Node that is not healthy"},
		{"a Node's health is not reported", func(p parts) { p.machine.Status.Conditions = nil }, "NAME-0 has a Node that is not healthy"},
		{"a machine is missing", func(p parts) { *p.machine = machine{} }, "NAME has 1 Machine, and wants 2"},
		{"there is a machine too many", func(p parts) { p.machines = append(p.machines, p.machine) }, "NAME has 3 Machines, and wants 2"},

		{"the status counts a replica too many", func(p parts) { p.status.Replicas = 3 }, "counts 3 replicas with 2 up to date"},
		{"the status counts too few up to date", func(p parts) { p.status.UpToDate = 1 }, "counts 2 replicas with 1 up to date"},
		{"the status counts too few ready", func(p parts) { p.status.Ready = 1 }, "counts 1 of 2 replicas ready"},
		{"the status counts none available", func(p parts) { p.status.Available = new(0) }, "counts 0 of 2 replicas available"},
		{"the status counts one unavailable", func(p parts) { p.status.Unavailable = 1 }, "counts 1 replica unavailable"},
		{"the status has the old version", func(p parts) { p.status.Version = oldVersion }, "still reports version v1.33.5"},
		{"a condition is stale", func(p parts) {
			p.status.Conditions = kube.Conditions{{Type: "Available", Status: kube.True, ObservedGeneration: 1}}
		}, "is from an earlier generation"},
	}
	for _, c := range []string{"Ready=False", "Available=False", "MachinesUpToDate=False", "RollingOut=True", "RollingOut=Unknown", "ScalingUp=True", "ScalingDown=True"} {
		condition, status, _ := strings.Cut(c, "=")
		doubts = append(doubts, doubt{"a condition says " + c, func(p parts) { p.status.Conditions = says(condition, status) }, "reports " + c})
	}
	for _, d := range doubts {
		t.Run(d.name, func(t *testing.T) { inBothGroups(t, d.edit, fleet.Waiting, d.text) })
	}
}

func TestTheGateOpensForASettledGroup(t *testing.T) {
	t.Parallel()
	for name, edit := range map[string]func(parts){
		"as it is":              func(parts) {},
		"with v1beta1's counts": func(p parts) { p.status.Updated, p.status.UpToDate, p.status.Available = 2, 0, nil },
		"with a stale condition that does not matter": func(p parts) {
			p.status.Conditions = kube.Conditions{{Type: "EtcdClusterHealthy", Status: "Unknown", ObservedGeneration: 1}}
		},
		"whose kubelets spell the version their own way": func(p parts) {
			p.machine.Status.NodeInfo.KubeletVersion, p.status.Version = "v1.34.1-eks-036c24b", "v1.34.1-eks-036c24b"
		},
	} {
		t.Run(name, func(t *testing.T) { inBothGroups(t, edit, fleet.Done, "NAME is done: 2 machines ready at v1.34.1") })
	}
}

func TestAMachineSetOfAnotherTemplateHoldsTheWorkersGateShut(t *testing.T) {
	t.Parallel()
	for name, change := range map[string]func(*machineSpec){
		"version":   func(s *machineSpec) { s.Version = oldVersion },
		"image":     func(s *machineSpec) { s.Infrastructure.Name = "earlier" },
		"bootstrap": func(s *machineSpec) { s.Bootstrap.Config.Name = "earlier" },
	} {
		t.Run("with another "+name, func(t *testing.T) {
			o := settled(newVersion, newVersion)
			o.sets = append(o.sets, o.sets[0])
			old := &o.sets[1]
			old.Meta.Name = "md-old"
			change(&old.Spec.Template.Spec)

			old.Spec.Replicas, old.Status.Replicas = 1, 0
			expect(t, o.observeRoll(workerStep(), noon), fleet.Waiting, "the old MachineSet md-old still has 1 replica")
			old.Spec.Replicas, old.Status.Replicas = 0, 1
			expect(t, o.observeRoll(workerStep(), noon), fleet.Waiting, "the old MachineSet md-old still has 1 replica")
			old.Status.Replicas = 0
			expect(t, o.observeRoll(workerStep(), noon), fleet.Done, "")
			o.machines[2].Meta.Owners[0].Name = "md-old"
			expect(t, o.observeRoll(workerStep(), noon), fleet.Waiting, "md-0 was made from an earlier template")
		})
	}
}

func TestEachStepIsJudgedByItsOwnGroup(t *testing.T) {
	t.Parallel()
	o := settled(newVersion, newVersion)
	o.addWorkers("cp", oldVersion) // it sorts before md, and has the control plane's name
	namesake := workerStep()
	namesake.Object.Name, namesake.Object.UID = "cp", "uid-cp"
	expect(t, o.observeRoll(namesake, noon), fleet.NotStarted, "MachineDeployment cp")
	expect(t, o.observeRoll(workerStep(), noon), fleet.Done, "MachineDeployment md")
}

func TestASickMachineThatMustBeReplacedIsARoll(t *testing.T) {
	t.Parallel()
	for text, edit := range map[string]func(*machine){
		"is being drained":    func(m *machine) { m.Meta.Deleted, m.Spec.Version = ago(0), "v1.33.4" },
		"is still at v1.33.4": func(m *machine) { m.Spec.Version = "v1.33.4" },
		"was made from":       func(m *machine) { m.Status.Preview.Conditions = says("UpToDate", kube.False) },
	} {
		o := settled(oldVersion, oldVersion)
		o.machines[2].Status.Conditions = says("NodeHealthy", kube.False)
		edit(o.machines[2])
		expect(t, o.observeRoll(controlPlaneStep(), noon), fleet.Waiting, "stopped rolling: md-0 "+text)
	}
}

func TestAGroupWhoseMachinesAreAllReadyIsSaidToBeSettling(t *testing.T) {
	t.Parallel()
	o := settled(newVersion, newVersion)
	o.controlPlane.Status.Ready, o.deployments[0].Status.Ready = 1, 1
	confirm := workerStep()
	confirm.Changes = nil
	seen := o.observeRoll(confirm, noon)
	expect(t, seen, fleet.Waiting, "Waiting for md to settle: ")
	if ready := (fleet.Progress{Machines: seen.Machines}).Ready(); ready != 2 {
		t.Errorf("%d tiles are ready, want 2", ready)
	}
	expect(t, o.observeRoll(controlPlaneStep(), noon), fleet.Waiting, "Waiting for the control plane to settle: ")
}

func TestAWorkerWhoseMachineSetIsGoneStillCounts(t *testing.T) {
	t.Parallel()
	o, orphan := settled(newVersion, newVersion), joined("orphan", oldVersion)
	orphan.Meta.Labels[deploymentLabel] = "md"
	o.machines = append(o.machines, orphan)
	expect(t, o.observeRoll(workerStep(), noon), fleet.Waiting, "orphan is still at v1.33.5")
}

func TestWorkersScaledToZeroAreDoneWhateverTheirConditions(t *testing.T) {
	t.Parallel()
	o := settled(newVersion, newVersion)
	o.machines, o.deployments[0].Spec.Replicas = o.machines[:2], 0
	o.deployments[0].Status = groupStatus{ObservedGeneration: 2, Conditions: says("Available", "Unknown")}
	expect(t, o.observeRoll(workerStep(), noon), fleet.Done, "0 machines")
}

func TestTilesShowEachMachinesPartAndTheSummaryNamesTheOneThatMoves(t *testing.T) {
	t.Parallel()
	o := settled(newVersion, oldVersion)
	for _, tile := range o.observeRoll(workerStep(), noon).Machines {
		if tile.State != fleet.MachineOld {
			t.Errorf("before the write, got %+v, want it old", tile)
		}
	}

	o.deployments[0].Spec.Template.Spec.Version = newVersion
	o.machines[3].Meta.Deleted = ago(0)
	o.machines[3].Status.Conditions = kube.Conditions{{Type: "Deleting", Message: "a budget\nblocks it"}}
	o.machines = append(o.machines, joined("md-2", newVersion), joined("md-3", newVersion))
	o.machines[4].Meta.Labels[deploymentLabel], o.machines[5].Meta.Labels[deploymentLabel] = "md", "md"
	o.machines[5].Status.Node = ref{}
	want := fleet.Observation{
		Summary: "Waiting for 1 of 2 machines in md: md-1 is being drained and removed (a budget blocks it)",
		Want:    2,
		Machines: []fleet.Machine{
			{Name: "md-0", State: fleet.MachineOld, Version: oldVersion, Detail: "is still at v1.33.5"},
			{Name: "md-1", State: fleet.MachineDraining, Version: oldVersion, Detail: "is being drained and removed (a budget blocks it)"},
			{Name: "md-2", State: fleet.MachineReady, Version: newVersion},
			{Name: "md-3", State: fleet.MachineJoining, Version: newVersion, Detail: "has no Node after 1 h 0 min"},
		},
	}
	if diff := cmp.Diff(want, o.observeRoll(workerStep(), noon)); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}
