package jobs_test

import (
	"cmp"
	"slices"
	"strings"

	"slipway/internal/fleet"
	awssim "slipway/internal/sandbox/aws"
	"slipway/internal/testkit"
	"slipway/jobs/clusters"
)

var (
	theControlPlane = awssim.EKSResource{}
	theDNS          = awssim.EKSResource{Addon: "coredns"}
	theGroup        = awssim.EKSResource{Group: "general"}

	// everyUpdate takes the sandbox's ordinary cluster from 1.33 to 1.34.
	everyUpdate = []string{
		"1.34", "vpc-cni v1.20.4-eksbuild.10", "vpc-cni v1.21.1-eksbuild.1", "coredns v1.12.3-eksbuild.10", "kube-proxy v1.34.0-eksbuild.2",
		"general 1.34", "memory 1.34",
	}
	noAddons = []awssim.EKSAddon{}
	oneGroup = []awssim.EKSGroup{{Name: "general", Nodes: 2}}
	// small takes only the updates of bothUpdates.
	small       = awssim.EKSSpec{Groups: oneGroup, Addons: noAddons}
	bothUpdates = []string{"1.34", "general 1.34"}
)

// eksFixture is an upgradeFixture of an EKS cluster.
type eksFixture struct {
	upgradeFixture
	eks *awssim.EKSCluster
}

func (w *fixture) addEKS(spec awssim.EKSSpec) eksFixture {
	spec.Name = cmp.Or(spec.Name, "prod")
	return eksFixture{upgradeFixture{fixture: w}, w.region.AddEKSCluster(spec)}
}

func (f eksFixture) tryImport() (fleet.Cluster, error) {
	return f.clusters.Import(f.ctx(), admin, clusters.Import{Name: f.eks.Name, Access: fleet.Access{CloudName: f.eks.Name}})
}

func (w *fixture) importEKS(spec awssim.EKSSpec) eksFixture {
	f := w.addEKS(spec)
	testkit.Must(f.tryImport())
	return f
}

func (f eksFixture) try(version string, options fleet.Options) (fleet.Upgrade, error) {
	request := testkit.Must(fleet.ParseRequest(version, fleet.Images{}, false))
	request.Options = testkit.Must(fleet.ParseOptions(options, f.DB.Drivers))
	return f.upgrades.Request(f.ctx(), operator, f.named(f.eks.Name).ID, request)
}

func (f eksFixture) submit(version string, options fleet.Options) eksFixture {
	f.t.Helper()
	u, err := f.try(version, options)
	if err != nil {
		f.t.Fatal(err)
	}
	f.id = u.ID
	return f
}

func (w *fixture) requestEKS(spec awssim.EKSSpec) eksFixture {
	w.t.Helper()
	return w.importEKS(spec).submit("1.34", fleet.Options{})
}

// updates lists those that EKS accepted, and marks the ones from the console.
func (f eksFixture) updates() (all []string) {
	for _, u := range f.eks.Updates() {
		line := strings.TrimSpace(u.Resource.Group + u.Resource.Addon + " " + u.Target)
		if u.Console {
			line += " (console)"
		}
		all = append(all, line)
	}
	return all
}

func (f eksFixture) requireUpdates(want ...string) {
	f.t.Helper()
	requireEqual(f.t, "updates", f.updates(), want)
}

func (f eksFixture) requireSuccess(want ...string) fleet.Upgrade {
	f.t.Helper()
	u := f.awaitState(fleet.Succeeded)
	f.requireUpdates(want...)
	return u
}

// before runs do once, after the observation that allows the first write to a kind of resource.
func (f eksFixture) before(kind string, do func()) {
	done := false
	f.driver.onApply(func(step fleet.Step, apply func() error) error {
		if step.Object.Kind == kind && !done {
			done = true
			do()
		}
		return apply()
	})
}

func (f eksFixture) calls(action string) int {
	return len(slices.DeleteFunc(f.aws.Calls(), func(c awssim.Call) bool { return !strings.HasPrefix(c.Action, action) }))
}

// finding returns the first of preflight's results with that cause and outcome, as text.
func (f eksFixture) finding(cause fleet.Cause, outcome fleet.Outcome) string {
	f.t.Helper()
	results := f.upgrade().Preflight.Results
	i := slices.IndexFunc(results, func(r fleet.Result) bool { return r.Cause == cause && r.Outcome == outcome })
	if i < 0 {
		f.t.Fatalf("preflight has no %s for %s: %+v", outcome, cause, results)
	}
	return results[i].Message + ": " + strings.Join(results[i].Objects, "; ")
}

func diagnosis(u fleet.Upgrade) fleet.Diagnosis {
	return append(u.Progress[u.Current()].Diagnoses, fleet.Diagnosis{})[0]
}

func (f eksFixture) override() {
	testkit.Must(f.upgrades.Decide(f.ctx(), f.id, fleet.Decision{Action: fleet.Override, By: approver, Reason: "known", BlockersHash: f.upgrade().Preflight.Hash()}))
}

// release is a version of an add-on for some minors. A * marks those that it is the default for.
func release(version string, minors ...string) (v awssim.AddonVersion) {
	v.Version = version
	for _, minor := range minors {
		minor, byDefault := strings.CutSuffix(minor, "*")
		if v.Kubernetes = append(v.Kubernetes, minor); byDefault {
			v.DefaultFor = append(v.DefaultFor, minor)
		}
	}
	return v
}

// oldDNS is a version that supports 1.33 and not 1.34, so it moves before the control plane: to newDNS, which supports both.
const oldDNS, newDNS = "v1.11.4-eksbuild.2", "v1.12.3-eksbuild.10"

func withOldDNS() awssim.EKSSpec {
	return awssim.EKSSpec{Groups: oneGroup, Addons: []awssim.EKSAddon{{Name: "coredns", Version: oldDNS}}}
}
