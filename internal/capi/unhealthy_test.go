package capi

import (
	"slices"
	"strings"
	"testing"

	"slipway/internal/fault"
	"slipway/internal/fleet"
	"slipway/internal/kube"
)

// scaleUp adds a worker that has yet to join, at a generation that the controller has not observed.
func (o *objects) scaleUp() *machine {
	m := joined("md-new", newVersion)
	m.Status.Node, m.Status.NodeInfo.KubeletVersion, m.Status.Conditions = ref{}, "", nil
	m.Meta.Labels[deploymentLabel], m.Meta.Created = "md", *ago(0)
	o.machines = append(o.machines, m)
	o.deployments[0].Spec.Replicas++
	o.deployments[0].Meta.Generation++
	o.deployments[0].Status.Conditions = says("ScalingUp", kube.True)
	return m
}

func (o objects) listNodes() (nodes []fleet.Node) {
	for _, m := range o.machines {
		if name := m.Status.Node.Name; name != "" {
			nodes = append(nodes, fleet.Node{Name: name, Version: m.Status.NodeInfo.KubeletVersion, Ready: !m.unhealthy(), Created: m.Meta.Created.Time})
		}
	}
	o.markLeaving(nodes)
	return nodes
}

func TestTheGateWaitsForTheRollsOwnMachinesAndNotForAScaleUp(t *testing.T) {
	t.Parallel()
	o, step := settled(newVersion, newVersion), workerStep()
	added := o.scaleUp()
	step.Size = 3 // it replaces the last old one
	expect(t, o.observeRoll(step, noon), fleet.Waiting, "md-new has no Node")
	step.Size = 2
	expect(t, o.observeRoll(step, noon), fleet.Done, "2 machines ready")

	added.Status.Node.Name, added.Status.NodeInfo.KubeletVersion = "md-new", newVersion
	expect(t, o.observeRoll(step, noon), fleet.Done, "2 machines ready")
	added.Status.NodeInfo.KubeletVersion = oldVersion
	expect(t, o.observeRoll(step, noon), fleet.Waiting, "md-new runs kubelet v1.33.5")
}

func TestScalingExcusesAStaleStatusOnlyOnceTheTemplateHasAMachineSet(t *testing.T) {
	t.Parallel()
	o := settled(newVersion, newVersion)
	d := &o.deployments[0]
	d.Meta.Annotations[autoscalerAnnotation], d.Spec.Replicas, o.machines = "5", 0, o.machines[:2]
	d.Meta.Generation++
	o.sets[0].Spec.Replicas, o.sets[0].Status.Replicas = 0, 0
	expect(t, o.observeRoll(workerStep(), noon), fleet.Done, "0 machines")
	o.sets[0].Spec.Template.Spec.Version = oldVersion
	expect(t, o.observeRoll(workerStep(), noon), fleet.Waiting, "has not yet observed generation 3")
}

func TestARollForAFieldThatSlipwayDoesNotReadIsStillARoll(t *testing.T) {
	t.Parallel()
	o := settled(newVersion, newVersion)
	o.deployments[0].Meta.Annotations[autoscalerAnnotation] = "5"
	o.sets = append(o.sets, o.sets[0])
	o.sets[1].Meta.Name = "md-next"
	expect(t, o.observeRoll(workerStep(), noon), fleet.Waiting, "the MachineSets md-next and md-set each have replicas")
}

func TestVerifyWaitsForNoMachineThatComesOrGoes(t *testing.T) {
	t.Parallel()
	o, step := settled(newVersion, newVersion), fleet.Step{Version: newVersion, NewestNode: ago(1).Time}
	added := o.scaleUp()
	o.machines[2].Meta.Deleted, o.machines[2].Status.Conditions = ago(0), nil
	expect(t, o.verify(step, o.listNodes(), nil, noon), fleet.Done, "Verified 3 Nodes")
	if seen := o.verify(step, o.listNodes(), nil, noon.Add(fleet.JoinGrace)); len(seen.Issues) != 1 {
		t.Errorf("a machine that is overdue is no issue: %+v", seen)
	}
	added.Status.Node.Name, added.Status.NodeInfo.KubeletVersion = "md-new", newVersion
	expect(t, o.verify(step, o.listNodes(), nil, noon), fleet.Done, "Verified 3 Nodes")
}

func TestASickNewMachineCanBeWaivedOnlyOnceOthersShowThatTheRollWorked(t *testing.T) {
	t.Parallel()
	o, step := settled(newVersion, newVersion), workerStep()
	down := func(i int) { o.machines[i].Status.Conditions = says("NodeHealthy", "Unknown") }
	waivable := func(step fleet.Step, want int) {
		t.Helper()
		seen := o.observeRoll(step, noon)
		if expect(t, seen, fleet.Waiting, "has a Node that is not healthy"); len(seen.Issues) != want {
			t.Errorf("got the issues %v, want %d", seen.Issues, want)
		}
	}
	down(2)
	o.deployments[0].Status.Ready, o.deployments[0].Status.Conditions = 1, says("Available", kube.False)
	waivable(step, 1)
	step.ToleratedKeys = map[string]bool{fleet.NodeKey("md-0"): true}
	expect(t, o.observeRoll(step, noon), fleet.Done, "1 machine ready")
	down(3)
	waivable(step, 0)
	down(0) // one of two is no majority
	waivable(controlPlaneStep(), 0)
}

func TestOnlyAKubeletOfTheRightMinorCanBePartOfTheBaseline(t *testing.T) {
	t.Parallel()
	for kubelet, want := range map[string]fleet.Verdict{"v1.34.0": fleet.Done, oldVersion: fleet.Waiting} {
		o, step := settled(newVersion, newVersion), workerStep()
		o.machines[2].Status.NodeInfo.KubeletVersion = kubelet
		expect(t, o.observeRoll(step, noon), fleet.Waiting, "md-0 runs kubelet")

		var u fleet.Upgrade
		u.Plan.Steps, u.Progress = []fleet.Step{step}, make([]fleet.Progress, 1)
		u.Preflight.Set(o.baseline(o.listNodes(), noon), noon)
		expect(t, o.observeRoll(u.Step(0), noon), want, "md")

		o.minorOnly = true
		expect(t, o.observeRoll(step, noon), want, "md")
	}
}

func TestAMachineWhoseNodeIsReadyButUnhealthyIsAWarning(t *testing.T) {
	t.Parallel()
	o := settled(oldVersion, oldVersion)
	nodes := o.listNodes()
	o.machines[2].Status.Conditions = says("NodeHealthy", kube.False)
	if r := o.baseline(nodes, noon); len(r) != 1 || r[0].Outcome != fleet.Warn || r[0].Objects[0] != "md-0 has a Node that is not healthy" {
		t.Errorf("got %+v", r)
	}
}

func TestANodeThatNoGroupOwnsIsReportedAndItsBlockerCanBeOverridden(t *testing.T) {
	t.Parallel()
	o := settled(oldVersion, oldVersion)
	for version, want := range map[string][]string{
		oldVersion: {"version-skew pass", "unowned-node warning"},
		"v1.30.1":  {"version-skew pass", "unowned-node blocker", "unowned-node warning"},
	} {
		var got []string
		for _, r := range o.skew(newVersion, append(o.listNodes(), fleet.Node{Name: "edge", Version: version}), nil) {
			got = append(got, string(r.Cause)+" "+string(r.Outcome))
		}
		if !slices.Equal(got, want) {
			t.Errorf("%s: got %q, want %q", version, got, want)
		}
	}
}

// stuckPlanner asks for a good image for a control plane whose third machine has never joined.
func stuckPlanner(t *testing.T) *Planner {
	t.Helper()
	p := newPlanner(t)
	p.provide(t, "AWSMachineTemplate", "{ami: {id: ami-bad}}")
	p.Request.Images.Default = "ami-good"
	p.controlPlane.Spec.Version = newVersion
	stuck := &machine{Meta: metaOf("cp-2"), Spec: machineSpec{Version: newVersion}}
	stuck.Meta.Labels[controlPlaneLabel] = ""
	p.machines = append(p.machines, stuck)
	return p
}

func TestAControlPlaneIsChangedBeforeItsStuckMachineIsMarkedAndNoOtherIs(t *testing.T) {
	t.Parallel()
	p := stuckPlanner(t)
	p.machines[0].Status.Conditions = says("NodeHealthy", kube.False) // an old member of etcd
	plan := p.mustPlan(t)
	expectTitles(t, plan, "Copy the template of cp", "Change the control plane", "Mark Machine cp-2 for deletion", "Roll the control plane",
		"Check the CNI", "Copy the template of md", "Roll md", "Verify every Node")
	if r := p.settledResult(plan, noon); r.Outcome != fleet.Blocker || len(r.Objects) != 1 || plan.From != oldVersion {
		t.Errorf("from %s, got %+v, want only cp-0 to block", plan.From, r)
	}

	patch, mark := plan.Steps[1], plan.Steps[2]
	expect(t, p.observeRoll(patch, noon), fleet.NotStarted, "")
	p.controlPlane.Spec.MachineTemplate.Spec.Infrastructure.Name = patch.Changes[0].New
	p.controlPlane.Meta.Generation++
	expect(t, p.observeRoll(patch, noon), fleet.Waiting, "has not yet observed the change")
	p.controlPlane.Status.ObservedGeneration++
	expect(t, p.observeRoll(patch, noon), fleet.Done, "")

	expect(t, p.observeRoll(mark, noon), fleet.NotStarted, "")
	p.machines[4].Status = joined("cp-2", newVersion).Status
	expect(t, p.observeRoll(mark, noon), fleet.Skipped, "has come up")
	p.machines[4].Meta.UID = "another"
	expect(t, p.observeRoll(mark, noon), fleet.Done, "is gone")
}

func TestNoPatchGoesBackOnceAMachineHasRunTheLaterOne(t *testing.T) {
	t.Parallel()
	p := stuckPlanner(t)
	p.Request.Version = version(t, "v1.34.0")
	p.mustPlan(t)

	p = stuckPlanner(t)
	p.Request.Version, p.machines[4].Status = version(t, "v1.34.0"), joined("cp-2", newVersion).Status
	if _, err := p.plan(noon); fault.CodeOf(err) != fault.Invalid {
		t.Errorf("got %v, want a downgrade refused", err)
	}

	empty := settled(newVersion, "v1.34.2")
	empty.machines = empty.machines[:2]
	if err := checkHops(empty.groups(), newVersion); fault.CodeOf(err) != fault.Invalid {
		t.Errorf("got %v, want a downgrade refused for a group with no machines too", err)
	}
}

func TestAScaleUpOfAGroupWithAnotherPatchIsAsTolerableAsTheGroupWas(t *testing.T) {
	t.Parallel()
	o := settled(newVersion, newVersion)
	o.machines[2].Status.NodeInfo.KubeletVersion = "v1.34.0"
	u := fleet.Upgrade{Plan: fleet.Plan{Steps: []fleet.Step{{Version: newVersion}}}, Progress: make([]fleet.Progress, 1)}
	u.Preflight.Set(o.baseline(o.listNodes(), noon), noon)

	o.scaleUp().Status = joined("md-new", "v1.34.0").Status
	expect(t, o.verify(u.Step(0), o.listNodes(), nil, noon), fleet.Done, "")
	o.deployments[0].Spec.Template.Spec.Infrastructure.Name, o.sets[0].Spec.Template.Spec.Infrastructure.Name = "copy", "copy"
	expect(t, o.verify(u.Step(0), o.listNodes(), nil, noon), fleet.Waiting, "runs kubelet v1.34.0") // a roll has made these
}

func TestAGroupThatThePlanCouldOnlyWaitForIsLeftOut(t *testing.T) {
	t.Parallel()
	for why, spoil := range map[string]func(*Planner){
		"MachineDeployment md stays at v1.34.1: none of its machines is ready": func(p *Planner) {
			p.machines[2].Status, p.machines[3].Status.Conditions = machine{}.Status, nil
		},
		"MachinePool pool stays at v1.34.1: its Nodes have another version": func(p *Planner) {
			p.addPool(newVersion)
			p.pools[0].Spec.Replicas, p.pools[0].Status.Nodes, p.nodes = 1, []ref{{Name: "n"}}, []fleet.Node{{Name: "n", Version: oldVersion, Ready: true}}
		},
	} {
		p := newPlanner(t)
		p.objects = settled(newVersion, newVersion)
		p.addWorkers("z", oldVersion)
		spoil(p)
		plan := p.mustPlan(t)
		left := plan.Steps[0].Excludes
		if len(left) != 1 || !strings.HasPrefix(why, left[0]) || !strings.Contains(strings.Join(plan.Warnings, "\n"), why) ||
			slices.ContainsFunc(plan.Steps, func(s fleet.Step) bool { return s.Object.String() == left[0] }) {
			t.Errorf("got %+v, want it to say %q", plan, why)
		}
	}
}

type unreadyOwner struct {
	Owner
	onlyWorkers bool
}

func (o unreadyOwner) OwnerStatus() OwnerStatus {
	return OwnerStatus{Unready: "it is not ready", OnlyWorkersUnready: o.onlyWorkers}
}

func TestAnAutoscalerExcusesAnOwnersDoubtOnlyIfThatIsOfTheWorkers(t *testing.T) {
	t.Parallel()
	o, step := settled(newVersion, newVersion), fleet.Step{Version: newVersion}
	o.minorOnly, o.owner = true, unreadyOwner{onlyWorkers: true}
	expect(t, o.verify(step, o.listNodes(), nil, noon), fleet.Waiting, "it is not ready")
	o.deployments[0].Meta.Annotations[autoscalerAnnotation] = "5"
	expect(t, o.verify(step, o.listNodes(), nil, noon), fleet.Done, "")
	o.owner = unreadyOwner{}
	expect(t, o.verify(step, o.listNodes(), nil, noon), fleet.Waiting, "it is not ready")
}

func TestAWorkerWhoseDeletionDoesNotEndBlocks(t *testing.T) {
	t.Parallel()
	p := newPlanner(t)
	plan := p.mustPlan(t)
	p.machines[2].Meta.Deleted = ago(deletionGrace / 2)
	if got := p.stuckDeletions(plan, noon); got != nil {
		t.Errorf("a drain that may still end gives %+v", got)
	}
	p.machines[2].Meta.Deleted = ago(deletionGrace)
	if got := p.stuckDeletions(plan, noon); len(got) != 1 || got[0].Outcome != fleet.Blocker || !strings.Contains(got[0].Objects[0], p.machines[2].Meta.Name) {
		t.Errorf("got %+v, want a blocker that names the Machine", got)
	}
	if got := p.stuckDeletions(fleet.Plan{Steps: plan.Steps[:1]}, noon); got != nil {
		t.Errorf("a plan that leaves the group out gives %+v", got)
	}
	fix := workerStep()
	fix.Supersedes = []string{fix.Object.String()}
	if got := p.stuckDeletions(fleet.Plan{Steps: []fleet.Step{fix}}, noon); got != nil {
		t.Errorf("a plan that repairs the group gives %+v", got)
	}
}

func TestAPoolWithANodeOfALaterPatchIsNotRolling(t *testing.T) {
	t.Parallel()
	p := newPlanner(t)
	p.addPool(oldVersion)
	p.pools[0].Spec.Replicas, p.pools[0].Status.Nodes = 2, []ref{{Name: "n"}, {Name: "m"}}
	p.nodes = []fleet.Node{{Name: "n", Version: oldVersion, Ready: true}, {Name: "m", Version: "v1.33.7", Ready: true}}
	p.mustPlan(t)
}
