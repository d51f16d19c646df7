package capi

import (
	"testing"

	"github.com/google/go-cmp/cmp"

	"slipway/internal/fault"
	"slipway/internal/fleet"
	"slipway/internal/kube"
)

func withEtcd(controlPlaneVersion string) objects {
	o := settled(controlPlaneVersion, oldVersion)
	o.addEtcd()
	return o
}

func etcdStep() fleet.Step {
	return fleet.Step{Phase: fleet.PhaseEtcd, Version: newVersion, Object: etcdCluster{Meta: metaOf("etcd")}.ref()}
}

func (o *objects) addOldMember() {
	old := member("etcd-old")
	old.Meta.Owners = nil
	o.etcdMachines = append(o.etcdMachines, old)
}

func TestOneDoubtAloneHoldsEtcdsGateShutAndTheControlPlaneBack(t *testing.T) {
	t.Parallel()
	for text, edit := range map[string]func(*objects){
		"etcd is being deleted":              func(o *objects) { o.etcd.Meta.Deleted = ago(0) },
		"has not yet observed generation 3":  func(o *objects) { o.etcd.Meta.Generation++ },
		"etcd is marked as upgrading":        func(o *objects) { o.etcd.Meta.Annotations[upgradingAnnotation] = "" },
		"etcd is not ready":                  func(o *objects) { o.etcd.Status.Ready = false },
		"etcd counts 1 of 2 members healthy": func(o *objects) { o.etcd.Status.Replicas = 1 },
		"etcd has 1 member, and wants 2":     func(o *objects) { o.etcdMachines[0].Meta.Owners = nil },
		"etcd has 3 members, and wants 2":    func(o *objects) { o.etcdMachines = append(o.etcdMachines, member("etcd-2")) },
		"etcd-0 is not a healthy member":     func(o *objects) { clear(o.etcdMachines[0].Meta.Labels) },
		"etcd-1 is not a healthy member":     func(o *objects) { o.etcdMachines[1].Meta.Deleted = ago(0) },
		// aws/eks-anywhere#6682: the status stays ready while the roll is stuck at its cap.
		"is replacing its members (MaxNumberOfEtcdMachinesReached)": func(o *objects) {
			o.etcd.Status.Conditions = kube.Conditions{{Type: "EtcdMachinesSpecUpToDate", Status: kube.False, Reason: "MaxNumberOfEtcdMachinesReached"}}
		},
	} {
		t.Run(text, func(t *testing.T) {
			o := withEtcd(oldVersion)
			edit(&o)
			expect(t, o.observeRoll(etcdStep(), noon), fleet.Waiting, text)
			expect(t, o.observeRoll(controlPlaneStep(), noon), fleet.Waiting, text)
			expect(t, o.verify(fleet.Step{Version: oldVersion}, nil, nil, noon), fleet.Waiting, text)
		})
	}
}

func TestEtcdsGateOpensWhileItsReadyConditionWaitsForTheControlPlane(t *testing.T) {
	t.Parallel()
	o := withEtcd(oldVersion)
	o.addOldMember()
	o.etcd.Status.Conditions = says("Ready", kube.False)
	expect(t, o.observeRoll(etcdStep(), noon), fleet.Done, "2 members healthy at 3.5.15")
	expect(t, o.observeRoll(controlPlaneStep(), noon), fleet.NotStarted, "")

	o.etcd.Meta.Annotations[pausedAnnotation] = ""
	expect(t, o.observeRoll(controlPlaneStep(), noon), fleet.Waiting, "EtcdadmCluster etcd is paused")
}

func TestEtcdThatLooksSettledHasNotRolledWhileAnOutgoingMemberIsLeft(t *testing.T) {
	t.Parallel()
	step := etcdStep()
	step.Replaces = []string{"etcd-1", "etcd-gone"}
	expect(t, withEtcd(oldVersion).observeRoll(step, noon), fleet.Waiting, "has yet to replace etcd-1")
}

func TestEtcdUnderAnOwnerIsDoneOnlyOnceTheOwnerHasMovedOn(t *testing.T) {
	t.Parallel()
	step := etcdStep()
	step.Awaits, step.Object = step.Object, refTo("", "Cluster", metaOf("prod"))
	expect(t, withEtcd(oldVersion).observeRoll(step, noon), fleet.Waiting, "has yet to move on to the control plane")
	expect(t, withEtcd(newVersion).observeRoll(step, noon), fleet.Done, "")
}

// aws/eks-anywhere#8682: the control plane kept the endpoints of members that were gone.
func TestAControlPlaneWithStaleEndpointsIsNotDoneAndReleasesNoWorkers(t *testing.T) {
	t.Parallel()
	o := withEtcd(newVersion)
	expect(t, o.observeRoll(controlPlaneStep(), noon), fleet.Done, "")
	o.etcd.Status.Endpoints = "https://a,https://c"
	const stale = "uses etcd at https://a,https://b, but EtcdadmCluster etcd is at https://a,https://c"
	expect(t, o.observeRoll(controlPlaneStep(), noon), fleet.Waiting, stale)
	expect(t, o.observeRoll(workerStep(), noon), fleet.Waiting, stale)
	expect(t, o.verify(fleet.Step{Version: newVersion}, nil, nil, noon), fleet.Waiting, stale)
}

func TestEtcdRollsOnlyBehindSlipwaysPause(t *testing.T) {
	t.Parallel()
	p := newPlanner(t)
	p.addEtcd()
	p.Request.EtcdVersion = "3.5.21"
	roll := p.mustPlan(t).Steps[1]
	const lifted = "of KubeadmControlPlane cp to (unset), where the plan expects slipway"
	expect(t, p.observeRoll(roll, noon), fleet.Drifted, lifted)
	p.etcd.Spec.Config.CloudInit.Version = "3.5.21"
	expect(t, p.observeRoll(roll, noon), fleet.Drifted, lifted)
	p.etcdMachines = []*machine{member("etcd-2"), member("etcd-3")}
	expect(t, p.observeRoll(roll, noon), fleet.Done, "")
}

func TestOnlyADirectWriteMarksEtcdAsUpgrading(t *testing.T) {
	t.Parallel()
	for tool, want := range map[string]int{"": 2, "x": 1} {
		p := newPlanner(t)
		p.addEtcd()
		p.Request.EtcdVersion, p.cluster.Meta.Labels["helm.toolkit.fluxcd.io/name"] = "3.5.21", tool
		if changes := p.mustPlan(t).Steps[1].Changes; len(changes) != want {
			t.Errorf("with the Flux label %q, got %v", tool, changes)
		}
	}
}

func TestANewVersionOfEtcdGoesWhereItsSystemKeepsIt(t *testing.T) {
	t.Parallel()
	const config, image = "spec.etcdadmConfigSpec.", "registry:5000/etcd"
	for _, c := range []struct {
		name                string
		version, url, image string
		to, toURL           string
		want                []fleet.Change
		refusal             string
	}{
		{name: "cloud-init", version: "3.5.15", to: "3.5.21", want: []fleet.Change{{Field: config + "cloudInitConfig.version", Old: "3.5.15", New: "3.5.21"}}},
		{name: "with a release URL", version: "v3.5.15", url: "old", to: "3.6.0", toURL: "new", want: []fleet.Change{
			{Field: config + "cloudInitConfig.version", Old: "v3.5.15", New: "v3.6.0"},
			{Field: config + "cloudInitConfig.etcdReleaseURL", Old: "old", New: "new"},
		}},
		{name: "Bottlerocket", image: image + ":v3.5.15-eks-1-33-9", to: "3.5.21-eks-1-34-2", want: []fleet.Change{
			{Field: config + "bottlerocketConfig.etcdImage", Old: image + ":v3.5.15-eks-1-33-9", New: image + ":v3.5.21-eks-1-34-2"},
		}},
		{name: "the present version", version: "v3.5.15", url: "old", to: "3.5.15"},
		{name: "no new release URL", version: "3.5.15", url: "old", to: "3.5.21", refusal: "name the one for 3.5.21"},
		{name: "the old release URL", version: "3.5.15", url: "old", to: "3.5.21", toURL: "old", refusal: "name the one for 3.5.21"},
		{name: "a release URL for Bottlerocket", image: image + ":v3.5.15", to: "3.5.21", toURL: "new", refusal: "no use for a release URL"},
		{name: "an image with no tag", image: image, to: "3.5.21", refusal: "names no version"},
		{name: "an image by digest", image: image + ":v3.5.15@sha256:0123", to: "3.5.21", refusal: "names no version"},
		{name: "a downgrade", version: "3.5.15", to: "3.5.9", refusal: "would be a downgrade"},
		{name: "a skipped minor", version: "3.4.15", to: "3.6.0", refusal: "would skip a minor"},
	} {
		t.Run(c.name, func(t *testing.T) {
			var e etcdCluster
			e.Spec.Config.CloudInit.Version, e.Spec.Config.CloudInit.ReleaseURL, e.Spec.Config.Bottlerocket.Image = c.version, c.url, c.image
			changes, err := e.versionChanges(fleet.Options{EtcdVersion: c.to, EtcdReleaseURL: c.toURL})
			if c.refusal == "" {
				check(t, err)
			} else {
				expectError(t, err, fault.CodeOf(err), c.refusal)
			}
			if diff := cmp.Diff(c.want, changes); diff != "" {
				t.Errorf("(-want +got):\n%s", diff)
			}
		})
	}
}

func TestAStatusThatSlipwaysOwnPauseHasFrozenDoesNotBlockThePlanThatLiftsIt(t *testing.T) {
	t.Parallel()
	o := withEtcd(oldVersion)
	o.controlPlane.Status.Ready, o.controlPlane.Status.Conditions = 1, says("ControlPlaneComponentsHealthy", kube.False)
	want := func(outcome fleet.Outcome) {
		t.Helper()
		if got := o.settledResult(fleet.Plan{}, noon); got.Outcome != outcome {
			t.Errorf("got %+v, want %s", got, outcome)
		}
	}
	want(fleet.Blocker)
	o.controlPlane.Meta.Annotations[pausedAnnotation] = ownAnnotationValue
	want(fleet.Warn)
	o.machines[0].Status.Conditions = says("NodeHealthy", kube.False)
	want(fleet.Blocker)
}
