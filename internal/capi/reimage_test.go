package capi

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"slipway/internal/fault"
	"slipway/internal/fleet"
	"slipway/internal/machineimage"
	"slipway/internal/preflight"
	"slipway/internal/testkit"
)

// store gives each named template its own YAML. No other exists.
func (p *Planner) store(t *testing.T, specs map[string]string) {
	t.Helper()
	p.template = func(from Template) (template, error) {
		spec, exists := specs[from.Name]
		if !exists {
			return template{}, fault.Errorf(fault.NotFound, "not found")
		}
		object := templateOf(t, from.Kind, from.Name, spec)
		if !from.isTemplate() {
			object.Spec = object.document().Value("spec.template.spec").(map[string]any)
		}
		return object, nil
	}
}

func (p *Planner) declare(kind, field string) {
	p.imageFields = machineimage.Kinds{{Group: infrastructureGroup, Kind: kind}: testkit.Must(machineimage.Declare(kind, field))}
}

func expectImageCheck(t *testing.T, plan fleet.Plan, want fleet.Outcome, words ...string) {
	t.Helper()
	got := preflight.Images(plan)
	if text := fmt.Sprint(got); got.Outcome != want || slices.ContainsFunc(words, func(w string) bool { return !strings.Contains(text, w) }) {
		t.Errorf("got %+v, want %s with %q", got, want, words)
	}
}

func TestAVersionAloneIsRefusedWhereAnyProviderPinsAnImage(t *testing.T) {
	t.Parallel()
	for provider, c := range map[string]struct{ spec, image string }{
		"OpenStack": {"image: {filter: {name: ubuntu-2404-kube-v1.33.5}}", "ubuntu-2404-kube-v1.34.1"},
		"GCP":       {"image: projects/p/global/images/kube-v1-33-5", "projects/p/global/images/kube-v1-34-1"},
		"HCloud":    {"imageName: kube-v1.33.5", "kube-v1.34.1"},
		"Metal3":    {"image: {url: 'http://i/v1.33.5.raw', checksum: a}", "http://i/v1.34.1.raw http://i/SHA256SUMS"},
		"Azure":     {"image: {computeGallery: {gallery: g, name: capi, version: 1.33.5}}", "1.34.1"},
	} {
		for _, images := range []fleet.Images{{}, {Default: c.image}, {ByProvider: map[string]string{strings.ToLower(provider): c.image}}} {
			p := newPlanner(t)
			p.provide(t, provider+"MachineTemplate", c.spec)
			p.Request.Images = images
			plan, err := p.plan(noon)
			if images.Default == "" && images.ByProvider == nil {
				expectError(t, err, fault.Invalid, "name the machine image for v1.34.1")
				continue
			}
			check(t, err)
			expectTitles(t, plan, "Copy the template of cp", "Roll the control plane", "Check the CNI", "Copy the template of md", "Roll md", "Verify every Node")
			expectImageCheck(t, plan, fleet.Pass, "agrees")
		}
	}
}

func TestTheImageCheckPassesOnlyOnWhatItSaw(t *testing.T) {
	t.Parallel()
	const other = "OtherMachineTemplate"
	own := func(p *Planner) {
		p.Request.ControlPlaneTemplate, p.Request.WorkerTemplates = "mine", map[string]string{"md": "mine"}
	}
	for _, c := range []struct {
		name, kind, spec string
		edit             func(*Planner)
		want             fleet.Outcome
		words            []string
	}{
		{"templates that pin nothing", "AWSMachineTemplate", "{}", func(*Planner) {}, fleet.Pass, nil},
		{"an unknown provider", other, "{}", func(*Planner) {}, fleet.Blocker, []string{other + " cp-template", other + " md-template", "workerTemplates", "machineTemplates"}},
		{"an unknown provider with one template", other, "{}", func(p *Planner) { p.Request.ControlPlaneTemplate = "mine" }, fleet.Blocker, []string{"md-template"}},
		{"an unknown provider with all templates", other, "{}", own, fleet.Unchecked, []string{other + " mine"}},
		{"a kind that pins none", other, "{}", func(p *Planner) { p.declare(other, "none") }, fleet.Unchecked, []string{"pins none"}},
		{"a declared field that is empty", other, "image: a", func(p *Planner) { p.declare(other, "imgae") }, fleet.Unchecked, []string{"nothing in spec.template.spec.imgae"}},
		{"a declared field", other, "image: a", func(p *Planner) { p.declare(other, "image"); p.Request.Images.Default = "v1.34.1" }, fleet.Pass, nil},
		{"a disk that is no containerDisk", "KubevirtMachineTemplate", "{}", func(*Planner) {}, fleet.Blocker, []string{"containerDisk"}},
		{"an older shape of a known kind", "OpenStackMachineTemplate", "image: kube-v1.33.5", func(*Planner) {}, fleet.Blocker, []string{"picks none"}},
		{"another provider's kind of the same name", "ProxmoxMachineTemplate", "image: {url: 'http://i/a.img'}", func(*Planner) {}, fleet.Blocker, []string{"picks none"}},
		{"a user's template with the old image", "VSphereMachineTemplate", "template: kube-v1.33.5", own, fleet.Blocker, []string{"kube-v1.33.5"}},
	} {
		t.Run(c.name, func(t *testing.T) {
			p := newPlanner(t)
			p.provide(t, c.kind, c.spec)
			c.edit(p)
			expectImageCheck(t, p.mustPlan(t), c.want, c.words...)
		})
	}
	expectImageCheck(t, classPlanner(t).mustPlan(t), fleet.Unchecked, "ClusterClass standard sets it")
}

func TestAUsersTemplateChangesWithTheVersionAndWinsOverTheDefault(t *testing.T) {
	t.Parallel()
	p := newPlanner(t)
	p.store(t, map[string]string{"cp-template": "ami: {id: ami-1}", "mine": "ami: {id: ami-mine}"})
	p.Request.Images.Default, p.Request.WorkerTemplates = "ami-2", map[string]string{"md": "mine"}
	plan := p.mustPlan(t)
	expectTitles(t, plan, "Copy the template of cp", "Roll the control plane", "Check the CNI", "Roll md", "Verify every Node")
	want := []fleet.Change{workerStep().Changes[0], {Field: "spec.template.spec.infrastructureRef.name", Old: "md-template", New: "mine"}}
	if diff := cmp.Diff(want, plan.Steps[3].Changes); diff != "" || len(plan.Templates) != 1 || plan.Images[1].Name != "ami-mine" {
		t.Errorf("the templates are %v and the images %v; (-want +got):\n%s", plan.Templates, plan.Images, diff)
	}
}

func TestAUsersTemplateIsRefused(t *testing.T) {
	t.Parallel()
	for want, edit := range map[string]func(*Planner){
		"the namespace default has no AWSMachineTemplate gone": func(p *Planner) { p.Request.ControlPlaneTemplate = "gone" },
		`a template is given for "cp"`:                         func(p *Planner) { p.Request.WorkerTemplates = map[string]string{"cp": "mine"} },
		"both an image and a template are given for cp":        func(p *Planner) { p.Request.ControlPlaneTemplate, p.Request.Images.ControlPlane = "mine", "ami-2" },
		"MachinePool pool has no machine template":             func(p *Planner) { p.addPool(oldVersion); p.Request.WorkerTemplates = map[string]string{"pool": "mine"} },
		"ClusterClass standard makes the templates of cp":      func(p *Planner) { *p = *classPlanner(t); p.Request.ControlPlaneTemplate = "mine" },
	} {
		p := newPlanner(t)
		p.store(t, map[string]string{"cp-template": "{}", "md-template": "{}", "mine": "{}"})
		edit(p)
		_, err := p.plan(noon)
		expectError(t, err, fault.Invalid, want)
	}
}

func TestOneDefaultImageReplacesNoDifferentOnes(t *testing.T) {
	t.Parallel()
	type group struct {
		name, version, spec string
		stuck               bool
	}
	ami := func(id string) string { return "ami: {id: ami-" + id + "}" }
	old, done := func(name, spec string) group { return group{name, oldVersion, spec, false} }, func(name, spec string) group { return group{name, newVersion, spec, false} }
	stuck := func(name, spec string) group { return group{name, newVersion, spec, true} }
	// A catalog serves only the pinned images of groups that move.
	beyondACatalog := []string{"one is looked up for arm64", "a GPU group's own image fails", "a group is done with its own"}
	for _, c := range []struct {
		name    string
		groups  []group // cp, md and any more
		own     map[string]string
		refusal string
	}{
		{"all alike", []group{old("cp", ami("a")), old("md", ami("a")), old("gpu", ami("a"))}, nil, ""},
		{"alike but for the version", []group{old("cp", ami("v1.33.5")), old("md", ami("v1.33.2"))}, nil, ""},
		{"one differs", []group{old("cp", ami("a")), old("md", ami("a")), old("x", ami("b"))}, nil, "ami-a of cp and md; ami-b of x"},
		{"the one that differs has its own", []group{old("cp", ami("a")), old("md", ami("a")), old("gpu", ami("b"))}, map[string]string{"gpu": "ami-c"}, ""},
		{"one is looked up for arm64", []group{old("cp", "{}"), old("md", "instanceType: m7g.large")}, nil, "the provider's arm64 image of md"},
		{"the control plane is done", []group{done("cp", ami("new")), old("md", ami("a"))}, nil, ""},
		{"the control plane is done, and the workers differ", []group{done("cp", ami("new")), old("md", ami("a")), old("x", ami("b"))}, nil, "ami-a of md; ami-b of x"},
		{"the control plane has a bad one", []group{done("cp", ami("bad")), old("md", ami("a"))}, nil, ""},
		{"the control plane has a bad one of an earlier patch", []group{{"cp", "v1.34.0", ami("bad"), true}, old("md", ami("a"))}, nil, ""},
		{"some workers have a bad one", []group{done("cp", ami("good")), stuck("md", ami("bad-arm64")), old("x", ami("a"))}, nil, ""},
		{"a GPU group is the last one left", []group{done("cp", ami("new")), done("md", ami("new")), old("gpu", ami("b"))}, nil, "ami-b of gpu"},
		{"only its template shows the last group's GPUs", []group{done("cp", ami("new")), old("md", "{instanceType: p4d.24xlarge, "+ami("b")+"}")}, nil, "ami-b of md"},
		{"GPUs share the others' image", []group{old("cp", ami("a")), old("md", "{instanceType: p4d.24xlarge, "+ami("a")+"}")}, nil, ""},
		{"GPUs share the others' lookup", []group{old("cp", "{}"), old("md", "instanceType: p4d.24xlarge")}, nil, ""},
		{"only a GPU group pins one", []group{old("cp", "{}"), old("md", "{}"), old("gpu", ami("b"))}, nil, "ami-b of gpu"},
		{"only a GPU group has none of its own", []group{old("cp", ami("a")), old("md", ami("a")), old("gpu", ami("b"))}, map[string]string{"cp": "ami-c", "md": "ami-c"}, "ami-b of gpu"},
		{"every group is for arm64", []group{old("cp", ami("arm64")), old("md", ami("arm64"))}, nil, ""},
		{"a GPU group's own image fails", []group{done("cp", ami("good")), stuck("md", ami("nvidia"))}, nil, "ami-nvidia of md"},
		{"a group is done with its own", []group{done("cp", ami("new")), old("md", ami("a")), done("x", ami("b"))}, nil, "ami-a of md; ami-b of x"},
	} {
		for _, images := range []fleet.Images{{Default: "ami-new"}, {ByProvider: map[string]string{"aws": "ami-new"}}} {
			if images.Default == "" && slices.Contains(beyondACatalog, c.name) {
				c.refusal = ""
			}
			t.Run(c.name, func(t *testing.T) {
				p, specs := newPlanner(t), map[string]string{}
				p.objects = settled(c.groups[0].version, c.groups[1].version)
				for i, g := range c.groups {
					if specs[g.name+"-template"] = g.spec; i > 1 {
						p.addWorkers(g.name, g.version)
						p.deployments[i-1].Spec.Template.Spec.Infrastructure.Name = g.name + "-template"
						p.sets[i-1].Spec = p.deployments[i-1].Spec
					}
					for _, m := range p.machines[2*i : 2*i+2] {
						if g.stuck {
							m.Status.NodeInfo.KubeletVersion = ""
						}
					}
				}
				p.store(t, specs)
				p.Request.Images = images
				p.Request.Images.ControlPlane, p.Request.Images.Workers = c.own["cp"], c.own
				for _, g := range p.groups() {
					_, err := p.Reimage(p.machinesOf(g))
					check(t, err)
				}
				if err := p.checkImages(); c.refusal == "" {
					check(t, err)
				} else {
					expectError(t, err, fault.Invalid, c.refusal)
				}
			})
		}
	}
}

func TestADefaultImageIsJudgedByTagsAndNames(t *testing.T) {
	t.Parallel()
	const amd64, arm64 = "image: {filter: {name: kube-v1.33.5, tags: [amd64]}}", "image: {filter: {name: kube-v1.33.5, tags: [arm64]}}"
	for _, c := range []struct {
		name, provider, cp, md string
		images                 fleet.Images
		refusal                string
	}{
		{"a UUID drops the tags", "OpenStack", amd64, arm64, fleet.Images{Default: "12345678-1234-1234-1234-123456789012"}, "kube-v1.33.5 tags:arm64 of md"},
		{"a name keeps them", "OpenStack", amd64, arm64, fleet.Images{Default: "noble-v1.34.1"}, ""},
		{"another name with other tags", "OpenStack", amd64, "image: {filter: {name: flatcar, tags: [b]}}", fleet.Images{Default: "noble-v1.34.1"}, "flatcar tags:b of md"},
		{
			"a tag that stays says nothing of the new name", "OpenStack", amd64, "image: {filter: {name: drivers, tags: [gpu]}}",
			fleet.Images{ControlPlane: "noble-v1.34.1", Default: "noble-v1.34.1"}, "drivers tags:gpu of md",
		},
		{"a default for Windows", "VSphere", "template: ubuntu", "template: windows-2019", fleet.Images{ControlPlane: "ubuntu-2", Default: "windows-2022"}, ""},
		{"a default for Linux", "VSphere", "template: ubuntu", "template: windows-2019", fleet.Images{ControlPlane: "ubuntu-2", Default: "ubuntu-2"}, "windows-2019 of md"},
		{
			"each gallery's own next version", "Azure", "image: {computeGallery: {gallery: g, name: a, version: 1.33.5}}",
			"{vmSize: Standard_NC6, image: {computeGallery: {gallery: g, name: b, version: 1.33.5}}}", fleet.Images{Default: "1.34.1"}, "",
		},
	} {
		t.Run(c.name, func(t *testing.T) {
			p := newPlanner(t)
			p.provide(t, c.provider+"MachineTemplate", "{}")
			p.store(t, map[string]string{"cp-template": c.cp, "md-template": c.md})
			p.Request.Images = c.images
			if _, err := p.plan(noon); c.refusal == "" {
				check(t, err)
			} else {
				expectError(t, err, fault.Invalid, c.refusal)
			}
		})
	}
}

func TestAGroupWhoseMachinesHaveJoinedAndDiedKeepsItsImage(t *testing.T) {
	t.Parallel()
	p := newPlanner(t)
	p.objects = settled(newVersion, newVersion)
	p.store(t, map[string]string{"cp-template": "ami: {id: ami-a}", "md-template": "ami: {id: ami-b}"})
	for _, m := range p.machines[2:] {
		m.Status.Conditions = nil
	}
	p.Request.Images.Default = "ami-c"
	_, err := p.plan(noon)
	expectError(t, err, fault.Invalid, "ami-a of cp; ami-b of md")
}

func TestAPoolWithAPinnedImageGetsANewOneOrIsLeftOut(t *testing.T) {
	t.Parallel()
	const pinned = "awsLaunchTemplate: {ami: {id: ami-1}}"
	own := fleet.Images{ControlPlane: "ami-2", Workers: map[string]string{"md": "ami-2"}}
	denied := fault.Errorf(fault.Refused, "forbidden")
	for _, c := range []struct {
		name, spec string
		images     fleet.Images
		edit       func(*Planner)
		steps      []string
		warning    string
	}{
		{"the default", pinned, fleet.Images{Default: "ami-2"}, nil, []string{"Set the image of pool", "Roll pool"}, ""},
		{"the catalog's", pinned, fleet.Images{ByProvider: map[string]string{"aws": "ami-2"}}, nil, []string{"Set the image of pool", "Roll pool"}, ""},
		{"a lookup takes no default", "awsLaunchTemplate: {}", fleet.Images{Default: "ami-2"}, nil, []string{"Roll pool"}, ""},
		{"no image", pinned, own, nil, nil, "pool stays at v1.33.5: AWSMachinePool asg pins ami-1, and the request names no image"},
		{"no right to patch", pinned, fleet.Images{Default: "ami-2"}, func(p *Planner) {
			p.mayPatch = func(r fleet.Ref) error { return map[string]error{"asg": denied}[r.Name] }
		}, nil, "may not patch AWSMachinePool asg"},
		{"no right to read", pinned, own, func(p *Planner) {
			read := p.template
			p.template = func(from Template) (template, error) {
				if from.Name == "asg" {
					return template{}, denied
				}
				return read(from)
			}
		}, nil, "cannot read its image"},
	} {
		t.Run(c.name, func(t *testing.T) {
			p := newPlanner(t)
			p.addPool(oldVersion)
			p.store(t, map[string]string{"cp-template": "ami: {id: ami-1}", "md-template": "ami: {id: ami-1}", "asg": c.spec})
			if p.Request.Images = c.images; c.edit != nil {
				c.edit(p)
			}
			plan := p.mustPlan(t)
			before := []string{"Copy the template of cp", "Roll the control plane", "Check the CNI", "Copy the template of md", "Roll md"}
			expectTitles(t, plan, slices.Concat(before, c.steps, []string{"Verify every Node"})...)
			if got := strings.Join(plan.Warnings, "\n"); !strings.Contains(got, c.warning) || (got == "") != (c.warning == "") {
				t.Errorf("got the warnings %q, want %q", got, c.warning)
			}
			if verified := len(plan.Steps[0].Pools) > 0; verified != (c.steps != nil) || !verified && len(plan.Images) != 2 {
				t.Errorf("the plan has the pools %v and the images %v", plan.Steps[0].Pools, plan.Images)
			}
		})
	}
}

func TestANewImageAloneIsRefusedForAPoolWhoseNodesWouldNotShowIt(t *testing.T) {
	t.Parallel()
	p := newPlanner(t)
	p.addPool(newVersion)
	p.Request.Images.Workers = map[string]string{"pool": "ami-2"}
	_, err := p.plan(noon)
	expectError(t, err, fault.Invalid, "could not tell when a new image alone has reached them")
}

func TestANewImageRepairsAPoolThatIsStuck(t *testing.T) {
	t.Parallel()
	p := newPlanner(t)
	p.objects = settled(newVersion, newVersion)
	p.addPool(newVersion)
	p.nodes = []fleet.Node{{Name: "n", Version: oldVersion, Ready: true}, {Name: "sick", Version: newVersion}}
	p.pools[0].Spec.Replicas, p.pools[0].Status.Nodes = 2, []ref{{Name: "n"}, {Name: "sick"}}
	p.store(t, map[string]string{"cp-template": "ami: {id: ami-good}", "md-template": "ami: {id: ami-good}", "asg": "awsLaunchTemplate: {ami: {id: ami-bad}}"})
	p.Request.Images.Default = "ami-good"
	expectTitles(t, p.mustPlan(t), "Confirm that cp is at v1.34.1", "Check the CNI", "Confirm that md is at v1.34.1", "Set the image of pool", "Confirm that pool is at v1.34.1", "Verify every Node")
}

func TestAPoolWhoseInfrastructureHasNoSpecTakesItsOwnImage(t *testing.T) {
	t.Parallel()
	p := newPlanner(t)
	p.addPool(oldVersion)
	p.template = func(Template) (template, error) { return template{}, nil }
	p.Request.Images.Workers = map[string]string{"pool": "ami-2"}
	if got, want := p.mustPlan(t).Steps[3].Changes, (fleet.Change{Field: "spec.awsLaunchTemplate.ami.id", New: "ami-2"}); len(got) != 1 || got[0] != want {
		t.Errorf("got %v", got)
	}
}

func TestATopologysVariablesMoveAChecksumAndANumber(t *testing.T) {
	t.Parallel()
	const metal3 = "image: {url: 'http://i/old', checksum: 'http://i/a.md5', checksumType: md5}"
	for _, c := range []struct {
		kind, spec, image string
		value             map[string]any
		want              string
	}{
		{"Metal3", metal3, "http://i/new http://i/b.md5", map[string]any{"url": "http://i/old", "sum": "http://i/a.md5"}, `["url"] http://i/old → http://i/new, ["sum"] http://i/a.md5 → http://i/b.md5`},
		{"Metal3", metal3, "http://i/new http://i/b.md5", map[string]any{"url": "http://i/old"}, "also changes spec.template.spec.image.checksum"},
		{"Proxmox", "{templateID: 100, sourceNode: a}", "101", map[string]any{"diskSize": int64(100), "templateID": int64(100)}, `["templateID"] 100 → 101`},
	} {
		p := classPlanner(t, variable{"machine", c.value})
		p.provide(t, c.kind+"MachineTemplate", c.spec)
		p.setOwner(nil)
		p.Request.Images.Default = c.image
		plan, err := p.plan(noon)
		if err != nil {
			expectError(t, err, fault.Invalid, c.want)
			continue
		}
		var got []string
		for _, change := range plan.Steps[0].Changes {
			if rest, ok := strings.CutPrefix(change.String(), "spec.topology.variables[name=machine].value"); ok && change.JSON == (c.kind == "Proxmox") {
				got = append(got, rest)
			}
		}
		if strings.Join(got, ", ") != c.want {
			t.Errorf("got %q, want %q", got, c.want)
		}
	}
}

func TestUnderAClassANewImageAloneRepairsAControlPlaneWhoseWorkersAreStillHeld(t *testing.T) {
	t.Parallel()
	p := classPlanner(t, variable{"image", "bad"})
	class, labels := p.cluster.Spec.Topology, p.deployments[0].Meta.Labels
	p.objects = settled(newVersion, oldVersion)
	p.provide(t, "VSphereMachineTemplate", "")
	p.store(t, map[string]string{"cp-template": "template: bad", "md-template": "template: old"})
	class.Version, class.Workers.Deployments[0].Meta.Annotations = newVersion, map[string]string{deferAnnotation: ownAnnotationValue}
	p.cluster.Spec.Topology, p.deployments[0].Meta.Labels = class, labels
	p.setOwner(nil)
	p.Request.Images.Default = "good"
	step := p.mustPlan(t).Steps[0]
	want := []fleet.Change{{Field: "spec.topology.variables[name=image].value", Old: "bad", New: "good"}}
	if !slices.Equal(step.Changes, want) || !slices.Equal(step.Replaces, []string{"cp-template"}) {
		t.Errorf("the step changes %v, and waits for the end of %v", step.Changes, step.Replaces)
	}
}
