package capi

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"slipway/internal/fault"
	"slipway/internal/fleet"
)

const (
	nextPatch = "v1.33.6"

	controlPlaneKey = kubeadmKind + " cp"
	workersKey      = deploymentKind + " md"
)

// pin gives the control plane and the workers each an AMI.
func (p *Planner) pin(t *testing.T, controlPlane, workers string) {
	p.template = func(from Template) (template, error) {
		image := map[string]string{"cp-template": controlPlane, "md-template": workers}[from.Name]
		if image == "" {
			return template{}, fault.Errorf(fault.NotFound, "it is gone")
		}
		return templateOf(t, from.Kind, from.Name, "ami: {id: "+image+"}"), nil
	}
}

// patchPlanner asks for the catalog's image ami-new, at the cluster's own version.
func patchPlanner(t *testing.T, controlPlane, workers string) *Planner {
	t.Helper()
	p := newPlanner(t)
	p.pin(t, controlPlane, workers)
	p.Request = fleet.Request{Patch: true, Version: version(t, oldVersion), Images: fleet.Images{ByProvider: map[string]string{"aws": "ami-new"}}}
	return p
}

func TestAGroupsOwnCatalogImageWinsOverItsProvidersAndLosesToAPersons(t *testing.T) {
	t.Parallel()
	for want, named := range map[string]map[string]string{"ami-target": nil, "ami-named": {"md": "ami-named"}} {
		p := patchPlanner(t, "ami-old", "ami-gpu")
		p.Request.Targets, p.Request.Images.Workers = map[string]fleet.GroupImage{workersKey: {Image: "ami-target"}}, named
		if changes := p.mustPlan(t).ImageChanges; changes[0].To.Image != "ami-new" || changes[1].To.Image != want {
			t.Errorf("got %+v, want %s", changes, want)
		}
	}

	p := patchPlanner(t, "ami-old", "ami-gpu")
	p.Request.Targets = map[string]fleet.GroupImage{workersKey: {Image: "ami-new"}}
	p.mustPlan(t)
}

func TestWithoutPatchTheCatalogReachesOnlyGroupsThatMove(t *testing.T) {
	t.Parallel()
	p := patchPlanner(t, "ami-old", "ami-old")
	p.Request.Patch, p.Request.Targets = false, map[string]fleet.GroupImage{workersKey: {Image: "ami-target"}}
	_, err := p.plan(noon)
	expectError(t, err, fault.Invalid, "nothing to change")
}

func TestAPatchKeepsTheMinor(t *testing.T) {
	t.Parallel()
	p := patchPlanner(t, "ami-old", "ami-old")
	p.Request.Version = version(t, newVersion)
	_, err := p.plan(noon)
	expectError(t, err, fault.Invalid, "a patch keeps the minor")
}

func TestOnlyAnEarlierPlanShowsThatTwoImageIDsAreOfOneLine(t *testing.T) {
	t.Parallel()
	for _, controlPlane := range []string{"ami-new", "ami-between"} {
		_, err := patchPlanner(t, controlPlane, "ami-old").plan(noon)
		expectError(t, err, fault.Invalid, "would replace different images")

		p := patchPlanner(t, controlPlane, "ami-old")
		p.Request.Earlier = []fleet.Change{{Old: "ami-old", New: controlPlane}}
		p.mustPlan(t)
	}
}

func TestAPatchIsNotAlreadyThereWhileAGroupIsOffTheCatalogsImage(t *testing.T) {
	t.Parallel()
	for words, change := range map[string]func(*Planner){
		"the catalog has none for aws": func(p *Planner) { p.Request.Images.ByProvider = nil },
		"built for kubeadm":            func(p *Planner) { p.objects = settledWith(talosKind, oldVersion) },
		"MachinePool pool does not get": func(p *Planner) {
			p.pin(t, "ami-new", "ami-new")
			p.addPool(oldVersion)
		},
		"only the ClusterClass can change it": func(p *Planner) {
			p.objects = classPlanner(t).objects
			p.provide(t, "VSphereMachineTemplate", "template: old")
			p.Request.Images.ByProvider["vsphere"] = "new"
		},
	} {
		p := patchPlanner(t, "ami-old", "ami-old")
		change(p)
		_, err := p.plan(noon)
		if expectError(t, err, fault.Invalid, words); fleet.IsAlreadyThere(err) {
			t.Errorf("%v counts as already there", err)
		}
	}
	if _, err := patchPlanner(t, "ami-new", "ami-new").plan(noon); !fleet.IsAlreadyThere(err) {
		t.Errorf("got %v for a cluster on the catalog's image", err)
	}
}

func TestAPatchNeverRollsEveryGroupOfAClassAtOnce(t *testing.T) {
	t.Parallel()
	p := classPlanner(t, variable{"image", "old"})
	p.machines[3].Status.Node.Name, p.machines[3].Status.NodeInfo.KubeletVersion = "", "" // a scale-up, which looks like a roll to repair
	p.Request = fleet.Request{Patch: true, Version: version(t, oldVersion), Images: fleet.Images{ByProvider: map[string]string{"vsphere": "new"}}}
	_, err := p.plan(noon)
	expectError(t, err, fault.Invalid, "every group at once")
}

func TestOnlyAPlanWithinTheMinorRecordsItsImageChanges(t *testing.T) {
	t.Parallel()
	const oldSum, newSum = "0123456789abcdef0123456789abcdef", "fedcba9876543210fedcba9876543210"
	planTo := func(target string) fleet.Plan {
		p := newPlanner(t)
		p.provide(t, "Metal3MachineTemplate", "image: {url: 'http://images.invalid/old', checksum: "+oldSum+"}")
		p.Request = fleet.Request{Version: version(t, target), Images: fleet.Images{Default: "http://images.invalid/new " + newSum}}
		return p.mustPlan(t)
	}
	plan := planTo(nextPatch)
	want := fleet.ImageChange{
		Group: controlPlaneKey,
		From:  fleet.GroupImage{Version: oldVersion, Image: "http://images.invalid/old " + oldSum, Template: "cp-template"},
		To:    fleet.GroupImage{Version: nextPatch, Image: "http://images.invalid/new " + newSum, Template: plan.Steps[0].Object.Name},
	}
	if diff := cmp.Diff(want, plan.ImageChanges[0]); diff != "" || plan.NoWayBack != "" {
		t.Errorf("no way back %q (-want +got):\n%s", plan.NoWayBack, diff)
	}
	if plan := planTo(newVersion); plan.ImageChanges != nil || plan.NoWayBack != "" {
		t.Errorf("a new minor has %+v and %q", plan.ImageChanges, plan.NoWayBack)
	}
}

func TestImageChangesShowNoCredential(t *testing.T) {
	t.Parallel()
	p := newPlanner(t)
	p.provide(t, "HCloudMachineTemplate", "imageURL: 'https://me:secret@images.invalid/a'")
	p.Request = fleet.Request{Version: version(t, oldVersion), Options: fleet.Options{ControlPlaneTemplate: "mine"}}
	if c := p.mustPlan(t).ImageChanges[0]; strings.Contains(c.From.Image+c.To.Image, "secret") || c.To.Template != "mine" {
		t.Errorf("got %+v", c)
	}
}

func TestAPlanSaysWhenThereWillBeNoWayBack(t *testing.T) {
	t.Parallel()
	for words, change := range map[string]func(*Planner){
		"refuses a lower version": func(p *Planner) {
			p.objects, p.Request.Version = settledWith(kamajiKind, oldVersion), version(t, nextPatch)
		},
		"no machine of MachineDeployment md has come up": func(p *Planner) {
			for _, m := range p.machines[2:] {
				m.Status.Node.Name, m.Status.NodeInfo.KubeletVersion = "", ""
			}
		},
	} {
		p := patchPlanner(t, "ami-old", "ami-old")
		change(p)
		if why := p.mustPlan(t).NoWayBack; !strings.Contains(why, words) {
			t.Errorf("got %q, want %q", why, words)
		}
	}
}
