package capi

import (
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/util/validation"

	"slipway/internal/fault"
	"slipway/internal/fleet"
	"slipway/internal/machineimage"
)

// newPlanner asks for newVersion of a settled cluster whose templates pin no image.
func newPlanner(t *testing.T) *Planner {
	t.Helper()
	p := &Planner{objects: settled(oldVersion, oldVersion), Request: fleet.Request{Version: version(t, newVersion)}}
	p.provide(t, "AWSMachineTemplate", "{}")
	p.copies, p.moves = map[fleet.Ref]machineimage.Pin{}, map[string]imageMove{}
	p.mayPatch = func(fleet.Ref) error { return nil }
	return p
}

// provide gives both groups a template of the kind, with the YAML under spec.template.spec.
func (p *Planner) provide(t *testing.T, kind, spec string) {
	t.Helper()
	p.template = func(from Template) (template, error) { return templateOf(t, from.Kind, from.Name, spec), nil }
	p.controlPlane.Spec.MachineTemplate.Spec.Infrastructure.Kind = kind
	p.deployments[0].Spec.Template.Spec.Infrastructure.Kind = kind
}

func (p *Planner) mustPlan(t *testing.T) fleet.Plan {
	t.Helper()
	plan, err := p.plan(noon)
	check(t, err)
	return plan
}

func expectTitles(t *testing.T, plan fleet.Plan, want ...string) {
	t.Helper()
	var titles []string
	for _, step := range plan.Steps {
		titles = append(titles, step.Title)
	}
	if !slices.Equal(titles, want) {
		t.Fatalf("got the steps %q, want %q", titles, want)
	}
}

func TestAPlanIsTheSameHoweverTheVersionIsSpelled(t *testing.T) {
	t.Parallel()
	want := fleet.Plan{From: oldVersion, To: newVersion, HoldWorkers: true, Steps: []fleet.Step{
		controlPlaneStep(),
		{Phase: fleet.PhaseCNI, Title: "Check the CNI", Version: newVersion},
		workerStep(),
		{Phase: fleet.PhaseVerify, Title: "Verify every Node", Version: newVersion},
	}}
	for _, spelling := range []string{"v1.34.1", "1.34.1", " V1.34.1\n"} {
		p := newPlanner(t)
		p.Request = fleet.Request{Version: version(t, spelling), HoldWorkers: true}
		if diff := cmp.Diff(want, p.mustPlan(t)); diff != "" {
			t.Errorf("%q (-want +got):\n%s", spelling, diff)
		}
	}
}

func TestWorkersRollInOrderOfNameAndGroupsAtTheTargetAreOnlyConfirmed(t *testing.T) {
	t.Parallel()
	p := newPlanner(t)
	p.objects = settled(newVersion, oldVersion)
	p.addWorkers("batch", oldVersion)
	plan := p.mustPlan(t)
	expectTitles(t, plan, "Confirm that cp is at v1.34.1", "Check the CNI", "Roll batch", "Roll md", "Verify every Node")
	if changes := plan.Steps[0].Changes; changes != nil {
		t.Errorf("the control plane would be written: %v", changes)
	}
}

func TestThePlannerRefuses(t *testing.T) {
	t.Parallel()
	to := func(text string) func(*Planner) { return func(p *Planner) { p.Request.Version = version(t, text) } }
	for _, c := range []struct {
		name string
		edit func(*Planner)
		code fault.Code
		text string
	}{
		{"a downgrade by a minor", to("v1.32.9"), fault.Invalid, "cp is at v1.33.5, so v1.32.9 would be a downgrade"},
		{"a downgrade by a patch", to("v1.33.4"), fault.Invalid, "would be a downgrade"},
		{"a skipped minor", to("v1.35.0"), fault.Invalid, "upgrade to v1.34 first"},
		{"another major", to("v2.33.5"), fault.Invalid, "would skip a minor"},
		{"the present version", to(oldVersion), fault.Invalid, "already at v1.33.5"},
		{"a minor that the workers would skip", func(p *Planner) { p.addWorkers("legacy", "v1.32.9") }, fault.Invalid, "legacy is at v1.32.9"},
		{"a downgrade of the workers", func(p *Planner) { p.addWorkers("ahead", "v1.34.2") }, fault.Invalid, "ahead is at v1.34.2"},
		{"workers without a version", func(p *Planner) { p.addWorkers("blank", "") }, fault.Conflict, "no usable version in spec.template.spec.version"},
		{"to leave a MachinePool four minors behind", func(p *Planner) { p.addPool("v1.30.9") }, fault.Invalid, "more than 3 minors behind"},

		{"a paused cluster", func(p *Planner) { p.cluster.Spec.Paused = true }, fault.Conflict, "Cluster prod is paused"},
		{"a cluster paused by annotation", func(p *Planner) { p.cluster.Meta.Annotations[pausedAnnotation] = "" }, fault.Conflict, "Cluster prod is paused"},
		{"a paused control plane", func(p *Planner) { p.controlPlane.Meta.Annotations[pausedAnnotation] = "" }, fault.Conflict, "cp is paused"},
		{"paused workers", func(p *Planner) { p.deployments[0].Spec.Paused = true }, fault.Conflict, "md is paused"},
		{"a rolling control plane", func(p *Planner) { p.controlPlane.Meta.Generation++ }, fault.Conflict, "cp is already rolling"},
		{"rolling workers", func(p *Planner) { p.machines[2].Status.Node, p.machines[3].Spec.Version = ref{}, "v1.33.4" }, fault.Conflict, "md is already rolling: md-0 has no Node"},

		{"a missing etcd", func(p *Planner) { p.cluster.Spec.ManagedEtcd = ref{Kind: etcdKind, Name: "e"} }, fault.Conflict, "EtcdadmCluster e, which manages its etcd, does not exist"},
		{"an unknown kind of etcd", func(p *Planner) { p.cluster.Spec.ManagedEtcd = ref{Kind: "Other", Name: "e"} }, fault.Conflict, "etcd is managed by Other e"},
		{"a version for a stacked etcd", func(p *Planner) { p.Request.EtcdVersion = "3.5.21" }, fault.Invalid, "no EtcdadmCluster manages"},
		{"a minor alone", func(p *Planner) { p.Request.AnyPatch = true }, fault.Invalid, "v1.34 is not a full Kubernetes version"},
		{"to go past the guard", func(p *Planner) { p.guardRefusal = "another driver owns it" }, fault.Conflict, "another driver owns it"},
		{"an order with an unknown group", func(p *Planner) { p.Request.Order = []string{"cp"} }, fault.Invalid, `the order names "cp"`},
		{"an order with a group twice", func(p *Planner) { p.Request.Order = []string{"md", "md"} }, fault.Invalid, `the order names "md" twice`},
		{"an image for workers with no name", func(p *Planner) { p.Request.Images.Workers = map[string]string{"": "x"} }, fault.Invalid, "no workers of that name"},
		{"a cluster that is being deleted", func(p *Planner) { p.cluster.Meta.Deleted = ago(0) }, fault.Conflict, "prod is being deleted"},
		{"another kind of control plane", func(p *Planner) { p.cluster.Spec.ControlPlane.Kind = "K0sControlPlane" }, fault.Conflict, "is a K0sControlPlane"},
		{"a cluster that names no control plane", func(p *Planner) { p.cluster.Spec.ControlPlane = ref{} }, fault.Conflict, "names no control plane"},
		{"a missing control plane", func(p *Planner) { p.controlPlane = nil }, fault.Conflict, "cp does not exist"},

		{"a pinned image with none named", func(p *Planner) { p.provide(t, "AWSMachineTemplate", "ami: {id: ami-1}") }, fault.Invalid, "cp pins ami-1 and md pins ami-1"},
		{"a pinned image named for one group only", func(p *Planner) {
			p.provide(t, "AWSMachineTemplate", "ami: {id: ami-1}")
			p.Request.Images = fleet.Images{ControlPlane: "ami-2", Default: " "}
		}, fault.Invalid, "old kubelet: md pins ami-1"},
		{"an image for workers that do not exist", func(p *Planner) { p.Request.Images.Workers = map[string]string{"cp": "x"} }, fault.Invalid, "no workers of that name"},
		{"an image for an unknown provider", func(p *Planner) {
			p.provide(t, "FakeMachineTemplate", "")
			p.Request.Images.Default = "x"
		}, fault.Invalid, "does not know where FakeMachineTemplate cp-template keeps its image"},
		{"an image of two lines", func(p *Planner) { p.Request.Images.Default = "a\nb" }, fault.Invalid, "cannot hold"},
		{"an image that would break a workflow", func(p *Planner) {
			p.provide(t, "TinkerbellMachineTemplate", `templateOverride: "IMG_URL: old"`)
			p.Request.Images.Default = `a"b`
		}, fault.Invalid, "cannot hold"},
		{"an image with no workflow to hold it", func(p *Planner) {
			p.provide(t, "TinkerbellMachineTemplate", "{}")
			p.Request.Images.Default = "x"
		}, fault.Invalid, "has no IMG_URL"},
	} {
		t.Run(c.name, func(t *testing.T) {
			p := newPlanner(t)
			c.edit(p)
			_, err := p.plan(noon)
			expectError(t, err, c.code, c.text)
		})
	}
}

func TestThePlannerGoesOn(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		name    string
		edit    func(*Planner)
		warning string // "" means none
	}{
		{"when asked to keep a pinned image", func(p *Planner) {
			p.provide(t, "AWSMachineTemplate", "ami: {id: ami-1}")
			p.Request.Images.Default = "ami-1"
		}, "keeps the image ami-1"},
		{"when Tinkerbell looks its image up", func(p *Planner) { p.provide(t, "TinkerbellMachineTemplate", "{}") }, ""},
		{"with a MachinePool of no version", func(p *Planner) { p.addPool("") }, "MachinePool pool stays at (unset)"},
		{"with a MachinePool three minors behind", func(p *Planner) { p.addPool("v1.31.0") }, "MachinePool pool stays at v1.31.0"},
		{"with OnDelete in v1beta1", func(p *Planner) { p.deployments[0].Spec.Strategy.Type = "OnDelete" }, "strategy OnDelete"},
		{"with OnDelete in v1beta2", func(p *Planner) { p.deployments[0].Spec.Rollout.Strategy.Type = "OnDelete" }, "strategy OnDelete"},
		{"when the suffix is dropped", func(p *Planner) { p.addWorkers("vmware", "v1.33.5+vmware.1") }, "has no such suffix"},
		{"with a label that may be Argo CD's", func(p *Planner) { p.cluster.Meta.Labels["app.kubernetes.io/instance"] = "x" }, "Helm and Argo CD 2"},
		{"when Flux is told to keep off", func(p *Planner) {
			p.cluster.Meta.Labels["kustomize.toolkit.fluxcd.io/name"] = "x"
			p.cluster.Meta.Annotations["kustomize.toolkit.fluxcd.io/reconcile"] = "disabled"
		}, ""},
		{"when the suffix is kept", func(p *Planner) {
			p.addWorkers("vmware", "v1.33.5+vmware.1")
			p.Request.Version.Suffix = "+vmware.1"
		}, ""},
	} {
		t.Run(c.name, func(t *testing.T) {
			p := newPlanner(t)
			c.edit(p)
			plan := p.mustPlan(t)
			if got := strings.Join(plan.Warnings, "\n"); !strings.Contains(got, c.warning) || (got == "") != (c.warning == "") {
				t.Errorf("got the warnings %q, want %q", got, c.warning)
			}
			if slices.ContainsFunc(plan.Steps, fleet.Step.Copies) {
				t.Error("it copies a template for no reason")
			}
		})
	}
}

func TestOneObjectInGitTurnsEveryWriteIntoACommit(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		tool fleet.Tool
		mark func(*Planner)
	}{
		{"Flux", func(p *Planner) { p.cluster.Meta.Labels["kustomize.toolkit.fluxcd.io/name"] = "x" }},
		{"Flux", func(p *Planner) { p.controlPlane.Meta.Labels["helm.toolkit.fluxcd.io/name"] = "x" }},
		{"Flux", func(p *Planner) { p.addEtcd(); p.etcd.Meta.Labels["helm.toolkit.fluxcd.io/name"] = "x" }},
		{"Argo CD", func(p *Planner) { p.deployments[0].Meta.Annotations["argocd.argoproj.io/tracking-id"] = "x" }},
		{"Argo CD", func(p *Planner) { p.cluster.Meta.Labels["argocd.argoproj.io/instance"] = "x" }},
	} {
		p := newPlanner(t)
		c.mark(p)
		for _, step := range p.mustPlan(t).Steps {
			if len(step.Changes) == 0 {
				continue
			}
			if step.Tool != c.tool || !strings.Contains(step.Commit, "version: "+newVersion) {
				t.Errorf("%s asks %q for %q, want %s to apply the version", step.Title, step.Tool, step.Commit, c.tool)
			}
			_, err := Driver{}.Apply(t.Context(), fleet.Target{}, step)
			expectError(t, err, fault.Refused, "the change belongs in Git")
		}
	}
}

func TestTheVersionAndTheTemplateChangeInOneStep(t *testing.T) {
	t.Parallel()
	p := newPlanner(t)
	p.Request.Images = fleet.Images{Default: "ami-unused", ControlPlane: " ami-cp\n", Workers: map[string]string{"md": "ami-md"}}
	plan := p.mustPlan(t)
	expectTitles(t, plan, "Copy the template of cp", "Roll the control plane", "Check the CNI", "Copy the template of md", "Roll md", "Verify every Node")

	var got [][]fleet.Change
	for _, step := range plan.Steps {
		got = append(got, step.Changes)
	}
	want := [][]fleet.Change{
		{{Field: "spec.template.spec.ami.id", New: "ami-cp"}},
		{controlPlaneStep().Changes[0], {Field: "spec.machineTemplate.spec.infrastructureRef.name", Old: "cp-template", New: plan.Steps[0].Object.Name}},
		nil,
		{{Field: "spec.template.spec.ami.id", New: "ami-md"}},
		{workerStep().Changes[0], {Field: "spec.template.spec.infrastructureRef.name", Old: "md-template", New: plan.Steps[3].Object.Name}},
		nil,
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("changes (-want +got):\n%s", diff)
	}
}

func TestAShortNameStandsForAGroupUnlessAnotherHasIt(t *testing.T) {
	t.Parallel()
	p := newPlanner(t)
	p.addWorkers("prod-gpu", oldVersion)
	p.addWorkers("prod-md", oldVersion)
	p.Request.Images = fleet.Images{Default: "ami-all", Workers: map[string]string{"gpu": "ami-gpu", "md": "ami-md"}}
	want := []fleet.Image{{Of: "cp", Name: "ami-all"}, {Of: "md", Name: "ami-md"}, {Of: "prod-gpu", Name: "ami-gpu"}, {Of: "prod-md", Name: "ami-all"}}
	if diff := cmp.Diff(want, p.mustPlan(t).Images); diff != "" {
		t.Errorf("images (-want +got):\n%s", diff)
	}
}

func TestANewImageAloneRollsOnlyItsGroup(t *testing.T) {
	t.Parallel()
	p := newPlanner(t)
	p.provide(t, "AWSMachineTemplate", "ami: {id: ami-1}")
	p.Request = fleet.Request{Version: version(t, oldVersion), Images: fleet.Images{Workers: map[string]string{"md": "ami-2"}}}
	plan := p.mustPlan(t)
	expectTitles(t, plan, "Confirm that cp is at v1.33.5", "Check the CNI", "Copy the template of md", "Roll md", "Verify every Node")
	if plan.Warnings != nil {
		t.Errorf("got the warnings %q", plan.Warnings)
	}
}

func TestACopysNameIsValidRepeatableAndDoesNotGrow(t *testing.T) {
	t.Parallel()
	name := func(original, uid, image string) string {
		return copyName(fleet.Ref{Name: original, UID: uid}, "v1.34.1+k3s1", image)
	}
	first := name("md", "1", "a")
	if !strings.HasPrefix(first, "md-v1-34-1-") || name(first, "1", "a") != first {
		t.Errorf("got %q, and then %q", first, name(first, "1", "a"))
	}
	if minor := copyName(fleet.Ref{Name: first}, "v1.35", "a"); len(minor) != len("md-v1-35-abcdef") || len(name(minor, "1", "a")) != len(first) {
		t.Errorf("a copy for a minor is named %q, and its copy %q", minor, name(minor, "1", "a"))
	}
	if name("md", "1", "b") == first || name("md", "2", "a") == first {
		t.Errorf("different copies are both named %q", first)
	}
	for _, long := range []string{strings.Repeat("a.", 126) + "a", "b" + strings.Repeat("a.", 125) + "a"} {
		if problems := validation.IsDNS1123Subdomain(name(long, "1", "a")); problems != nil {
			t.Error(problems)
		}
	}
}
