package jobs_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"slipway/internal/fault"
	"slipway/internal/fleet"
	capisim "slipway/internal/sandbox/capi"
)

const (
	badImage  = "ami-bad-" + newVersion
	goodImage = "ami-" + newVersion
)

// warningsOf returns the subjects of a check's warnings.
func (v upgradeFixture) warningsOf(check fleet.Check) (subjects []string) {
	for _, w := range v.named(v.cluster.Name).Warnings {
		if w.Check == check {
			subjects = append(subjects, w.Subject)
		}
	}
	slices.Sort(subjects)
	return subjects
}

func (v upgradeFixture) awaitUnfinished(groups ...string) {
	v.t.Helper()
	v.await("warnings of "+strings.Join(groups, ", "), func() bool { return slices.Equal(v.warningsOf(fleet.CheckRoll), groups) })
}

// getStuck approves, and returns once the step of that title waits for a machine that will never join.
func (v upgradeFixture) getStuck(title string) {
	v.t.Helper()
	v.cluster.BreakImage("bad")
	v.decide(fleet.Approve)
	v.awaitUpgrade(title+" to be stuck", func(u fleet.Upgrade) bool {
		return u.Plan.Steps[u.Current()].Title == title && strings.Contains(u.Status, "has no Node")
	})
}

func (v upgradeFixture) requireRepaired() {
	v.t.Helper()
	requireEqual(v.t, "the blockers", v.upgrade().Preflight.Blockers(), []fleet.Result{})
	v.decide(fleet.Approve)
	v.awaitState(fleet.Succeeded)
	for group, versions := range v.cluster.Versions() {
		if group != "etcd" && slices.ContainsFunc(versions, func(version string) bool { return !fleet.SameMinor(version, newVersion) }) {
			v.t.Errorf("%s runs %v", group, versions)
		}
	}
	v.awaitUnfinished()
}

func TestWorkersThatAreStuckAfterACancelAreAWarningAndARequestRepairsThem(t *testing.T) {
	inBothVersions(t, func(t *testing.T, apiVersion string) {
		v := newFixture(t).request(apiVersion, prod(pinsImage), fleet.Request{Images: fleet.Images{Default: badImage, ControlPlane: goodImage}})
		v.getStuck("Roll prod-a")
		requireEqual(t, "the warnings while the upgrade runs", v.warningsOf(fleet.CheckRoll), nil)
		v.decide(fleet.Cancel)
		v.awaitUnfinished("MachineDeployment prod-a", "MachineDeployment prod-b")

		_, err := v.try(fleet.Request{Images: fleet.Images{Workers: map[string]string{"b": goodImage}}})
		requireError(t, err, fault.Conflict, "prod-a is already rolling")
		_, err = v.try(fleet.Request{Version: parsed("v1.34.9"), Images: fleet.Images{Default: "ami-v1.34.9"}})
		requireError(t, err, fault.Conflict, "repair it first")
		v.submit(withImage(goodImage)).requireRepaired()
	})
}

func TestAStuckRollIsSupersededUnderEveryOwner(t *testing.T) {
	t.Parallel()
	threeInControlPlane := func(s *capisim.ClusterSpec) { s.ControlPlane = 3 }
	const good, bad = "ami-good-1-34", "ami-bad-1-34"
	for name, c := range map[string]struct {
		spec      capisim.ClusterSpec
		images    fleet.Images
		stuckAt   string
		wantMarks int
	}{
		"a control plane":                       {prod(pinsImage, threeInControlPlane), fleet.Images{Default: bad}, "Roll the control plane", 1},
		"a control plane with managed etcd":     {prod(pinsImage, managedEtcd), fleet.Images{Default: bad}, "Roll the control plane", 1},
		"a control plane from a class":          {prod(pinsImage, fromClass), fleet.Images{Default: bad}, "Roll the control plane", 1},
		"a control plane under EKS Anywhere":    {prod(onVSphere), fleet.Images{Default: bad}, "Roll the control plane", 1},
		"the same, with etcd":                   {prod(onVSphere, managedEtcd), fleet.Images{Default: bad, Etcd: good}, "Roll the control plane", 1},
		"the second workers under EKS Anywhere": {prod(onVSphere), fleet.Images{Default: good, Workers: map[string]string{"b": bad}}, "Roll prod-b", 0},
		"the first workers under EKS Anywhere":  {prod(onVSphere), fleet.Images{Default: bad, ControlPlane: good}, "Roll prod-a", 0},
	} {
		t.Run(name, func(t *testing.T) {
			stuck := newFixture(t).request("v1beta2", c.spec, fleet.Request{Images: c.images})
			stuck.getStuck(c.stuckAt)
			v := stuck.submit(fleet.Request{Images: fleet.Images{Default: good}, Supersedes: " " + strings.ToUpper(stuck.id)})
			requireEqual(t, "the stuck upgrade", stuck.upgrade().State, fleet.Cancelled)
			v.requireRepaired()
			marks := slices.DeleteFunc(v.writes(), func(write string) bool { return write != "patch machines" })
			requireEqual(t, "the marks", len(marks), c.wantMarks)
		})
	}
}

func TestARepairThatIsCancelledBeforeItsMarkIsFinishedWithTheSameImage(t *testing.T) {
	t.Parallel()
	const good, bad = "ami-good-1-34", "ami-bad-1-34"
	for name, spec := range map[string]capisim.ClusterSpec{
		"v1beta1": prod(pinsImage), "v1beta2": prod(pinsImage), "v1beta2 ClusterClass": prod(pinsImage, fromClass), "v1beta2 EKS Anywhere": prod(onVSphere),
	} {
		t.Run(name, func(t *testing.T) {
			stuck := newFixture(t).request(strings.Fields(name)[0], spec, withImage(bad))
			stuck.getStuck("Roll the control plane")
			first := stuck.submit(fleet.Request{Images: fleet.Images{Default: good}, Supersedes: stuck.id})
			first.driver.onObserve(func(step fleet.Step, call func() error) error {
				if step.Object.Kind == "Machine" && !first.upgrade().State.Final() {
					first.decide(fleet.Cancel)
				}
				return call()
			})
			first.decide(fleet.Approve)
			first.awaitState(fleet.Cancelled)
			first.awaitWarning("prod", "has not finished")
			first.submit(withImage(good)).requireRepaired()
		})
	}
}

func TestAVersionThatDoesNotExistGivesWayToAnEarlierPatch(t *testing.T) {
	stuck := newFixture(t).request("v1beta2", prod(), fleet.Request{Version: parsed("v1.34.99")})
	stuck.cluster.StopJoining(true)
	stuck.getStuck("Roll the control plane")
	stuck.cluster.Freeze(true)
	_, err := stuck.try(fleet.Request{Version: parsed("v1.33.9"), Supersedes: stuck.id})
	requireError(t, err, fault.Invalid, "downgrade")

	v := stuck.submit(fleet.Request{Supersedes: stuck.id})
	v.decide(fleet.Approve)
	v.cluster.Freeze(false)
	v.awaitUpgrade("the mark", func(u fleet.Upgrade) bool { return u.Plan.Steps[u.Current()].Title == "Roll the control plane" })
	v.cluster.StopJoining(false)
	v.awaitState(fleet.Succeeded)
}

func TestMachinesThatBootedTheOldKubeletAreAWarningUntilAnotherImageReplacesThem(t *testing.T) {
	v := newFixture(t).request("v1beta2", prod(pinsImage), fleet.Request{Images: fleet.Images{Default: goodImage, Workers: map[string]string{"a": "ami-" + oldVersion}}})
	u := v.upgrade()
	if _, err := v.upgrades.Decide(v.ctx(), v.id, fleet.Decision{Action: fleet.Override, By: approver, Reason: "trust me", BlockersHash: u.Preflight.Hash()}); err != nil {
		t.Fatal(err)
	}
	v.decide(fleet.Approve)
	v.awaitStatus("so its image may be wrong")
	v.decide(fleet.Cancel)
	v.awaitSource("the roll to end", func(s fleet.Source) bool { return s.Groups[1].Version == newVersion && s.Rolling == "" })
	v.awaitUnfinished("MachineDeployment prod-a", "MachineDeployment prod-b")

	_, err := v.try(fleet.Request{Images: fleet.Images{Workers: map[string]string{"b": goodImage}}})
	requireError(t, err, fault.Conflict, "name another image or template for MachineDeployment prod-a")
	v.submit(withImage(goodImage)).requireRepaired()
}

func TestHeldWorkersThatAreRejectedAreAWarningAndARequestFinishesThem(t *testing.T) {
	v := newFixture(t).request("v1beta2", prod(bIsAPool), fleet.Request{HoldWorkers: true})
	v.decide(fleet.Approve)
	v.awaitUpgrade("the second approval", func(u fleet.Upgrade) bool {
		return u.Stage() == fleet.StageWorkers && u.State == fleet.AwaitingApproval
	})
	v.decide(fleet.Reject)
	v.cluster.Scale("a", 3) // which cannot succeed at the old minor, so the group never settles
	v.awaitUnfinished("MachineDeployment prod-a", "MachinePool prod-b")

	repair, offered := v.named("prod").Repair(v.Now())
	requireEqual(t, "the way out", []any{offered, repair.Version, repair.HasStuckGroup()}, []any{true, newVersion, false})
	v.submit(fleet.Request{}).requireRepaired()
}

func TestARequestThatIsRefusedSupersedesNothing(t *testing.T) {
	v := newFixture(t).request("v1beta2", prod(pinsImage), withImage(badImage))
	v.getStuck("Roll the control plane")
	other := v.request("v1beta2", smallCluster("other"), fleet.Request{})

	_, err := v.try(withImage(goodImage))
	requireError(t, err, fault.Conflict, "already has an active upgrade")
	_, err = v.try(fleet.Request{Images: fleet.Images{Default: goodImage}, Supersedes: other.id})
	requireError(t, err, fault.Invalid, "no upgrade of this cluster")
	_, err = v.try(fleet.Request{Images: fleet.Images{Default: badImage}, Supersedes: v.id})
	requireError(t, err, fault.Conflict, "already rolling")
	requireEqual(t, "the states", []fleet.UpgradeState{v.upgrade().State, other.upgrade().State}, []fleet.UpgradeState{fleet.Running, fleet.AwaitingApproval})
}

// The webhook lets in an image that vCenter lacks, and the controller then fails without touching Cluster API's objects.
func TestAnImageThatEKSAnywhereFailsOnIsRepaired(t *testing.T) {
	t.Parallel()
	const good, missing = "ubuntu-1-34", "ubuntu-missing"
	for name, c := range map[string]struct {
		spec   capisim.ClusterSpec
		images fleet.Images
		group  string
	}{
		"of the control plane": {prod(onVSphere), fleet.Images{Default: good, ControlPlane: missing}, "KubeadmControlPlane prod"},
		"of etcd":              {prod(onVSphere, managedEtcd), fleet.Images{Default: good, Etcd: missing}, "KubeadmControlPlane prod"},
		"of workers":           {prod(onVSphere, managedEtcd), fleet.Images{Default: good, Workers: map[string]string{"a": missing}}, "MachineDeployment prod-a"},
	} {
		t.Run(name, func(t *testing.T) {
			stuck := newFixture(t).request("v1beta2", c.spec, fleet.Request{Images: c.images})
			stuck.decide(fleet.Approve)
			u := stuck.awaitState(fleet.NeedsAttention)
			var repair fleet.Repair
			stuck.await("the way out", func() (offered bool) {
				repair, offered = u.Repair(stuck.named("prod"), stuck.Now())
				return offered && repair.Groups[0].Rejected != ""
			})
			requireEqual(t, "the way out", []string{repair.Version, repair.Groups[0].String(), stuck.named("prod").WhyNotUpgradable()}, []string{"v1.34", c.group, ""})

			_, err := stuck.try(fleet.Request{Images: c.images, Supersedes: stuck.id})
			requireError(t, err, fault.Conflict, missing)
			v := stuck.submit(fleet.Request{Images: fleet.Images{Default: good}, Supersedes: stuck.id})
			v.decide(fleet.Approve)
			v.await("the upgrade to succeed", func() bool { return v.upgrade().State == fleet.Succeeded }) // the failure outlasts the write for a moment
			v.awaitUnfinished()
		})
	}
}

func TestARollOfEtcdThatIsStuckAtItsFirstMemberIsSuperseded(t *testing.T) {
	t.Parallel()
	const good, bad = "ami-good-1-34", "ami-bad-1-34"
	for name, trait := range map[string]func(*capisim.ClusterSpec){"plain": pinsImage, "under EKS Anywhere": onVSphere} {
		t.Run(name, func(t *testing.T) {
			images := fleet.Images{Default: good, Etcd: bad}
			stuck := newFixture(t).request("v1beta2", prod(trait, managedEtcd), fleet.Request{Images: images})
			stuck.cluster.StickEtcdMember(true)
			stuck.decide(fleet.Approve)
			stuck.awaitStatus("prod-etcd-4 is not a healthy member")
			stuck.decide(fleet.Cancel)
			stuck.awaitWarning("prod", "EtcdadmCluster prod-etcd has not finished its roll")
			repair, _ := new(stuck.upgrade()).Repair(stuck.named("prod"), stuck.Now())
			requireEqual(t, "the version to ask for", repair.Version, stuck.upgrade().Plan.To)

			fix := fleet.Request{Images: fleet.Images{Default: good, Etcd: good}}
			_, err := stuck.try(fix)
			requireError(t, err, fault.Conflict, "prod-etcd-4 may still be booting")
			namespace, made := stuck.named("prod").Source.Namespace, time.Now().Add(-fleet.JoinGrace).Format(time.RFC3339)
			stuck.management.Edit("Machine", namespace, "prod-etcd-4", `{"metadata": {"creationTimestamp": "`+made+`"}}`)
			_, err = stuck.try(fleet.Request{Images: images})
			requireError(t, err, fault.Conflict, "repair it with another image for etcd")
			v := stuck.submit(fix)
			v.decide(fleet.Approve)
			requireWords(t, v.awaitState(fleet.NeedsAttention).Status, "kubectl delete machine.cluster.x-k8s.io prod-etcd-4")

			v.management.Delete("Machine", namespace, "prod-etcd-4")
			v.cluster.StickEtcdMember(false)
			v.await("the upgrade to succeed", func() bool { return v.upgrade().State == fleet.Succeeded })
			v.awaitUnfinished()
		})
	}
}

// The runner stands still here, so no check follows a decision, as when the cluster is slow to answer one.
func TestTheWarningOfAnUnfinishedRollComesAndGoesWithTheDecision(t *testing.T) {
	v := newFixture(t).request("v1beta2", prod(), fleet.Request{HoldWorkers: true})
	v.decide(fleet.Approve)
	v.awaitUpgrade("the second approval", func(u fleet.Upgrade) bool {
		return u.Stage() == fleet.StageWorkers && u.State == fleet.AwaitingApproval
	})
	v.awaitSource("the roll to end", func(s fleet.Source) bool { return s.Groups[0].Version == newVersion && s.Rolling == "" })
	v.stop()

	v.decide(fleet.Cancel)
	requireEqual(t, "the warnings after the cancel", v.warningsOf(fleet.CheckRoll), []string{"MachineDeployment prod-a", "MachineDeployment prod-b"})
	v.submit(fleet.Request{}).decide(fleet.Approve)
	requireEqual(t, "the warnings once another upgrade has started", v.warningsOf(fleet.CheckRoll), nil)
}
