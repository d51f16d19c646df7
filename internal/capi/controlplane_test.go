package capi

import (
	"slices"
	"strings"
	"testing"

	"slipway/internal/fault"
	"slipway/internal/fleet"
	"slipway/internal/kube"
	"slipway/internal/testkit"
)

const (
	rke2Kind, k3sKind, talosKind = "RKE2ControlPlane", "KThreesControlPlane", "TalosControlPlane"
	kamajiKind, eksKind          = "KamajiControlPlane", "AWSManagedControlPlane"
)

// settledWith is settled for a control plane of the kind, whose spec spells the version as written.
func settledWith(kind, written string) objects {
	version := fullVersion(written)
	o := settled(version, version)
	o.cluster.Spec.ControlPlane.Kind, o.controlPlane.Spec.Version = kind, written
	if p := o.provider(); p.hosted {
		o.machines, o.serverVersion = o.machines[2:], version
		o.controlPlane.Status.Conditions = says(p.readyCondition, kube.True)
	}
	return o
}

func plannerFor(t *testing.T, kind, written, typed string) *Planner {
	t.Helper()
	p := newPlanner(t)
	p.objects, p.Request = settledWith(kind, written), testkit.Must(fleet.ParseRequest(typed, fleet.Images{}, false))
	return p
}

func TestAVersionIsWrittenAsItsProviderSpellsIt(t *testing.T) {
	t.Parallel()
	for _, c := range []struct{ kind, from, typed, to, controlPlane, workers, warning string }{
		{rke2Kind, "v1.33.5+rke2r2", "1.34.1", "v1.34.1+rke2r1", "v1.34.1+rke2r1", "v1.34.1+rke2r1", "names no build"},
		{rke2Kind, "v1.33.5+rke2r1", " v1.33.5+RKE2R2", "v1.33.5+rke2r2", "v1.33.5+rke2r2", "v1.33.5+rke2r2", ""},
		{k3sKind, "v1.33.5+k3s1", "v1.34.1", "v1.34.1+k3s1", "v1.34.1+k3s1", "v1.34.1+k3s1", "names no build"},
		{talosKind, "v1.33.5", "1.34.1", "v1.34.1", "v1.34.1", "v1.34.1", ""},
		{kamajiKind, "1.33.5", "v1.34.0", "v1.34.0", "1.34.0", "v1.34.0", "newer than its own release supports"},
		{kamajiKind, "v1.33.5", "1.34.1", "v1.34.1", "v1.34.1", "v1.34.1", "newer than its own release supports"},
		{eksKind, "1.33", "1.34", "v1.34", "1.34", "v1.34.0", "spec.addons"},
		{eksKind, "v1.33.2", "v1.34.3", "v1.34", "v1.34.0", "v1.34.0", "picks the patch"},
	} {
		plan := plannerFor(t, c.kind, c.from, c.typed).mustPlan(t)
		want := fleet.Change{Field: "spec.version", Old: c.from, New: c.controlPlane}
		warnings := strings.Join(plan.Warnings, "; ")
		if plan.To != c.to || !slices.Equal(plan.Steps[0].Changes, []fleet.Change{want}) || plan.Steps[2].Changes[0].New != c.workers ||
			!strings.Contains(warnings, c.warning) || (warnings == "") != (c.warning == "") {
			t.Errorf("%s from %s to %q: got %+v", c.kind, c.from, c.typed, plan)
		}
	}
}

func TestARequestThatAProviderCannotTakeIsRefused(t *testing.T) {
	t.Parallel()
	for _, c := range []struct{ kind, from, typed, want string }{
		{rke2Kind, "v1.33.5+rke2r1", "v1.34.1+k3s1", "is a version for a KThreesControlPlane"},
		{k3sKind, "v1.33.5+k3s1", "v1.34.1+rke2r1", "is a version for a RKE2ControlPlane"},
		{kubeadmKind, "v1.33.5", "v1.34.1+rke2r1", "is a version for a RKE2ControlPlane"},
		{rke2Kind, "v1.33.5+rke2r1", "v1.34.1+rke2", "end like +rke2r1"},
		{k3sKind, "v1.33.5+k3s1", "v1.34.1+k3sx", "end like +k3s1"},
		{rke2Kind, "v1.33.5+rke2r1", "1.34", "not a full Kubernetes version"},
		{kamajiKind, "v1.33.5", "1.34", "not a full Kubernetes version"},
		{rke2Kind, "v1.33.5+rke2r2", "v1.33.5+rke2r1", "would be a downgrade"},
		{rke2Kind, "v1.33.5+rke2r2", "1.33.5", "already at v1.33.5+rke2r2"},
		{eksKind, "1.33", "v1.33.9", "already at v1.33,"},
		{eksKind, "1.33", "1.35", "would skip a minor"},
		{eksKind, "1.33", "1.32", "would be a downgrade"},
	} {
		_, err := plannerFor(t, c.kind, c.from, c.typed).plan(noon)
		expectError(t, err, fault.Invalid, c.want)
	}
	p := plannerFor(t, kamajiKind, oldVersion, newVersion)
	p.Request.Images.ControlPlane = "ami-1"
	_, err := p.plan(noon)
	expectError(t, err, fault.Invalid, "has no machines")
}

func TestAControlPlaneThatSlipwayCannotJudgeIsRefusedByName(t *testing.T) {
	t.Parallel()
	for want, edit := range map[string]func(*objects){
		"is a K0sControlPlane, and Slipway upgrades only":    func(o *objects) { o.cluster.Spec.ControlPlane.Kind = "K0sControlPlane" },
		"is a KamajiControlPlane, and Slipway upgrades only": func(o *objects) { o.cluster.Spec.ControlPlane.APIGroup = "example.com" },
		"KamajiControlPlane cp cannot be read: denied":       func(o *objects) { o.controlPlane, o.controlPlaneDenied = nil, "denied" },
		"has no status.version":                              func(o *objects) { o.controlPlane.Status.Version = "" },
		"only with a KubeadmControlPlane":                    (*objects).addEtcd,
	} {
		p := plannerFor(t, kamajiKind, oldVersion, newVersion)
		edit(&p.objects)
		_, err := p.plan(noon)
		expectError(t, err, fault.Conflict, want)
	}
}

func TestTheTemplateIsSwitchedInTheFieldThatHasIt(t *testing.T) {
	t.Parallel()
	for field, place := range map[string]func(*controlPlane) *ref{
		"spec.machineTemplate.infrastructureRef.name": func(cp *controlPlane) *ref { return &cp.Spec.MachineTemplate.Infrastructure },
		"spec.infrastructureTemplate.name":            func(cp *controlPlane) *ref { return &cp.Spec.InfrastructureTemplate },
		"spec.infrastructureRef.name":                 func(cp *controlPlane) *ref { return &cp.Spec.Infrastructure },
	} {
		p := plannerFor(t, rke2Kind, "v1.33.5+rke2r1", newVersion)
		*place(p.controlPlane), p.controlPlane.Spec.MachineTemplate.Spec = p.controlPlane.Spec.MachineTemplate.Spec.Infrastructure, machineSpec{}
		p.Request.Images.ControlPlane = "ami-2"
		if got := p.mustPlan(t).Steps[1].Changes[1]; got.Field != field || got.Old != "cp-template" {
			t.Errorf("got %+v, want a change to %s", got, field)
		}
	}
}

func TestTheCatalogsKubeadmImageNeverReachesAnotherDistribution(t *testing.T) {
	t.Parallel()
	for _, c := range []struct{ kind, from, typed, want string }{
		{talosKind, oldVersion, newVersion, "ami-old"},
		{talosKind, oldVersion, "v1.34.1-rc.1", "ami-old"},
		{rke2Kind, "v1.33.5+rke2r1", newVersion, "ami-old"},
		{rke2Kind, "v1.33.5+rke2r1", "v1.34.1+rke2r1", "ami-new"},
		{kamajiKind, oldVersion, newVersion, "ami-new"},
		{eksKind, "1.33", newVersion, "name the machine image"},
	} {
		p := plannerFor(t, c.kind, c.from, c.typed)
		p.provide(t, "AWSMachineTemplate", "ami: {id: ami-old}")
		p.Request.Images.ByProvider = map[string]string{"aws": "ami-new"}
		plan, err := p.plan(noon)
		got := fault.MessageOf(err)
		if err == nil {
			got = plan.Images[0].Name
		}
		if !strings.Contains(got, c.want) {
			t.Errorf("%s to %s: got %q, want %q", c.kind, c.typed, got, c.want)
		}
	}
}

func TestEachControlPlaneHoldsTheWorkersUntilItsEvidenceIsComplete(t *testing.T) {
	t.Parallel()
	condition := func(name, status, message string) func(*objects) {
		return func(o *objects) {
			o.controlPlane.Status.Conditions = slices.Insert(o.controlPlane.Status.Conditions, 0, kube.Condition{Type: name, Status: status, Message: message})
		}
	}
	for _, c := range []struct {
		kind, version string
		edit          func(*objects)
		want          string // "" if the gate is open
	}{
		{eksKind, "1.34", func(o *objects) { o.serverVersion = "v1.34.2-eks-036c24b" }, ""},
		{eksKind, "1.34", func(o *objects) { o.controlPlane.Status.ObservedGeneration = 0 }, ""},
		{eksKind, "1.34", func(o *objects) { o.serverVersion = "v1.33.5-eks-036c24b" }, "the API server reports version v1.33.5"},
		{eksKind, "1.34", func(o *objects) { o.serverVersion = "" }, "the API server reports version (unset)"},
		{eksKind, "1.34", func(o *objects) { o.controlPlane.Status.Version = "1.33" }, "still reports version v1.33.0"},
		{eksKind, "1.34", func(o *objects) { o.controlPlane.Status.Version = "1.35" }, "reports version v1.35.0 instead"},
		{eksKind, "1.34", func(o *objects) { o.controlPlane.Status.FailureMessage = "FAILED" }, "reports a failure: FAILED"},
		{eksKind, "1.34", condition("EKSControlPlaneUpdating", kube.True, ""), "reports EKSControlPlaneUpdating=True"},
		{eksKind, "1.34", condition("EKSControlPlaneReady", kube.False, "throttled"), "does not report EKSControlPlaneReady=True (throttled)"},
		{eksKind, "1.34", func(o *objects) {
			o.controlPlane.Meta.Generation++
			condition("EKSAddonsConfigured", kube.False, "no such add-on")(o)
		}, "its status is stale (no such add-on)"},
		{kamajiKind, "1.34.1", func(*objects) {}, ""},
		{kamajiKind, "1.34.1", func(o *objects) { o.serverVersion = "v1.34.0" }, "the API server reports version v1.34.0"},
		{kamajiKind, "1.34.1", func(o *objects) { o.controlPlane.Status.Conditions = nil }, "does not report KamajiControlPlaneIsReady=True"},
		{kamajiKind, "1.34.1", func(o *objects) { o.controlPlane.Status.Replicas = 3 }, "2 of 3 replicas up to date"},
		{kamajiKind, "1.34.1", func(o *objects) { o.controlPlane.Status.Ready = 1 }, "1 of 2 replicas ready"},
		{kamajiKind, "1.34.1", func(o *objects) {
			o.controlPlane.Status.ObservedGeneration, o.controlPlane.Status.Conditions[0].ObservedGeneration = 0, 1
		}, "its status is stale"},
		{talosKind, newVersion, func(o *objects) { o.controlPlane.Status.UpToDate = 0 }, ""},
		{talosKind, newVersion, condition("MachinesSpecUpToDate", kube.False, ""), "reports MachinesSpecUpToDate=False"},
		{k3sKind, "v1.34.1+k3s2", func(o *objects) { o.controlPlane.Status.UpToDate = 0 }, "with 0 up to date"},
		{rke2Kind, "v1.34.1+rke2r2", func(*objects) {}, ""},
		{rke2Kind, "v1.34.1+rke2r2", func(o *objects) { o.machines[0].Status.NodeInfo.KubeletVersion = "v1.34.1+rke2r1" }, "runs kubelet v1.34.1+rke2r1"},
	} {
		o, step, verdict := settledWith(c.kind, c.version), workerStep(), fleet.Waiting
		step.Version = fullVersion(c.version)
		if c.edit(&o); c.want == "" {
			verdict = fleet.NotStarted
		}
		expect(t, o.mayStart(step, noon), verdict, c.want)
	}
}

func TestWorkersCatchUpWithAHostedControlPlaneHoweverItSpellsItsVersion(t *testing.T) {
	t.Parallel()
	for kind, written := range map[string]string{eksKind: "1.34", kamajiKind: "1.34.1"} {
		p := plannerFor(t, kind, written, newVersion)
		p.addWorkers("old", oldVersion)
		plan := p.mustPlan(t)
		expectTitles(t, plan, "Confirm that cp is at "+plan.To, "Check the CNI", "Confirm that md is at "+plan.To, "Roll old", "Verify every Node")
		expect(t, p.observeRoll(plan.Steps[0], noon), fleet.Done, "its API server reports")
		expect(t, p.observeRoll(plan.Steps[2], noon), fleet.Done, "")
		p.controlPlane.Spec.Version = "1.35.0"
		expect(t, p.observeRoll(plan.Steps[0], noon), fleet.Drifted, "Someone set spec.version")
	}
}

func TestAHostedControlPlaneThatIsStuckOrAheadCanStillBeUpgraded(t *testing.T) {
	t.Parallel()
	stuck := plannerFor(t, kamajiKind, newVersion, "v1.34.2")
	stuck.controlPlane.Status.Version = oldVersion
	expect(t, stuck.observeRoll(stuck.mustPlan(t).Steps[0], noon), fleet.NotStarted, "")

	ahead := plannerFor(t, eksKind, "1.33", "1.34")
	ahead.controlPlane.Status.Version = "1.34"
	expect(t, ahead.observeRoll(ahead.mustPlan(t).Steps[0], noon), fleet.NotStarted, "")
}

func TestATargetBelowWhatAHostedControlPlaneRunsIsRefused(t *testing.T) {
	t.Parallel()
	for _, c := range []struct{ kind, spec, running, typed string }{
		{eksKind, "1.33", "1.34", "1.33"},
		{eksKind, "1.32", "1.34", "1.33"},
		{kamajiKind, "v1.33.1", "v1.33.5", "v1.33.2"},
	} {
		p := plannerFor(t, c.kind, c.spec, c.typed)
		p.controlPlane.Status.Version = c.running
		p.addWorkers("old", "v1.32.0")
		_, err := p.plan(noon)
		expectError(t, err, fault.Invalid, "already runs "+fullVersion(c.running))
	}
}

func TestAHostedControlPlaneThatReportsAFailureBlocksBeforeTheFirstWrite(t *testing.T) {
	t.Parallel()
	o := settledWith(eksKind, "1.33")
	o.controlPlane.Status.FailureMessage = "FAILED"
	if r := o.settledResult(fleet.Plan{}, noon); r.Outcome != fleet.Blocker || !strings.Contains(r.Objects[0], "reports a failure: FAILED") {
		t.Errorf("got %+v", r)
	}
}

func TestATopologyGetsTheProvidersSpelling(t *testing.T) {
	t.Parallel()
	for _, c := range []struct{ kind, from, typed, want string }{
		{eksKind, "v1.33.0", "1.34", "v1.34.0"},
		{rke2Kind, "v1.33.5+rke2r1", "1.34.1", "v1.34.1+rke2r1"},
	} {
		p := plannerFor(t, c.kind, c.from, c.typed)
		p.cluster.Spec.Topology = &topologySpec{Class: "standard", Version: c.from}
		p.cluster.Spec.Topology.Workers.Deployments = []entry{{Name: "md"}}
		p.deployments[0].Meta.Labels["topology.cluster.x-k8s.io/deployment-name"] = "md"
		p.setOwner(nil)
		plan := p.mustPlan(t)
		expectTitles(t, plan, "Roll the control plane", "Check the CNI", "Roll md", "Verify every Node")
		if got := plan.Steps[0].Changes[0]; got.Field != "spec.topology.version" || got.New != c.want {
			t.Errorf("%s: got %+v", c.kind, got)
		}
	}
}

func TestAnEKSControlPlaneIsDescribedAsTakingAMinor(t *testing.T) {
	t.Parallel()
	for kind, want := range map[string]bool{eksKind: true, kamajiKind: false} {
		source, _ := settledWith(kind, oldVersion).source(noon)
		inventory := Driver{}.Describe(fleet.Cluster{Source: source}, nil)
		if (inventory.PatchPicker != "") != want || source.Version != "" || !source.Groups[0].Hosted || source.Refusal+source.Rolling != "" {
			t.Errorf("%s: got %+v and %+v", kind, source, inventory)
		}
	}
}
