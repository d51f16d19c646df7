package jobs_test

import (
	"slices"
	"sync"
	"testing"

	"slipway/internal/fault"
	"slipway/internal/fleet"
	capisim "slipway/internal/sandbox/capi"
	kubesim "slipway/internal/sandbox/kube"
	"slipway/internal/testkit"
)

func threeInA(s *capisim.ClusterSpec) { s.Workers[0].Replicas = 3 }

// takeDown stops the kubelet of a worker of a group, and returns its name.
func (v upgradeFixture) takeDown(group string) string {
	v.t.Helper()
	node := v.cluster.Nodes(group)[0]
	v.cluster.StopKubelet(node, true)
	return node
}

func (v upgradeFixture) awaitIssue(node string) fleet.Upgrade {
	v.t.Helper()
	return v.awaitUpgrade("the issue of "+node, func(u fleet.Upgrade) bool {
		issues := u.Progress[u.Current()].Issues
		return len(issues) == 1 && issues[0].Key == fleet.NodeKey(node)
	})
}

func (v upgradeFixture) waive() error {
	_, err := v.upgrades.Decide(v.ctx(), v.id, fleet.Decision{Action: fleet.Waive, By: approver, Reason: "its disk has died"})
	return err
}

func TestAWorkerThatWasDownBeforeIsAWarningAndIsReplaced(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		trait   func(*capisim.ClusterSpec)
		request fleet.Request
	}{
		"plain": {trait: threeInA}, "from a class": {trait: fromClass}, "in a pool": {trait: bIsAPool}, "under EKS Anywhere": {onVSphere, newVSphereImage},
	} {
		t.Run(name, func(t *testing.T) {
			v := newFixture(t).discover("v1beta2", prod(c.trait))
			dead := []string{v.takeDown("a"), v.takeDown("b")}
			v = v.submit(c.request)
			for _, node := range dead {
				warns := func(issue fleet.HealthIssue) bool { return issue.Message == "Node "+node+" is not ready" }
				if p := v.upgrade().Preflight; !slices.ContainsFunc(p.Baseline, warns) || len(p.Blockers()) > 0 {
					t.Errorf("preflight does not merely warn of %s: %+v", node, p)
				}
			}
			v.decide(fleet.Approve)
			v.awaitState(fleet.Succeeded)
			if slices.Contains(v.cluster.Nodes("a"), dead[0]) {
				t.Errorf("%s was not replaced", dead[0])
			}
		})
	}
}

func TestAWorkerThatGoesDownAfterTheFirstWriteHoldsTheStepUntilItIsWaived(t *testing.T) {
	v := newFixture(t).request("v1beta2", prod(threeInA), fleet.Request{})
	release := v.approveUntil("Check the CNI")
	node := v.takeDown("a")
	release()
	requireWords(t, v.awaitIssue(node).Status, node)
	v.requireWrites(controlPlaneOnly)

	testkit.Check(v.waive())
	v.awaitState(fleet.Succeeded)
}

func TestVerifyHoldsForANewNodeThatGoesDownAndSaysWhatWasWaived(t *testing.T) {
	v := newFixture(t).request("v1beta1", prod(threeInA), fleet.Request{})
	release := v.approveUntil("Verify every Node")
	node := v.takeDown("a")
	release()
	v.awaitIssue(node)
	testkit.Check(v.waive())
	requireWords(t, v.awaitState(fleet.Succeeded).Status, "Verified 4 Nodes", "as waived: Node "+node+" is not ready")
}

// On bare metal, a Node has the name of its host.
func TestANewMachineDoesNotInheritTheExcuseOfADeadNodeOfItsName(t *testing.T) {
	v := newFixture(t).discover("v1beta2", prod())
	host := v.takeDown("a")
	v = v.submit(fleet.Request{})
	release := v.approveUntil("Verify every Node")
	v.cluster.Freeze(true)
	v.management.Edit("Machine", "default", v.cluster.Nodes("a")[0], `{"status": {"nodeRef": {"name": "`+host+`"}}}`)
	v.cluster.SetNode(kubesim.NodeSpec{Name: host, Version: newVersion})
	release()
	v.awaitIssue(host)
	testkit.Check(v.waive())
	v.awaitState(fleet.Succeeded)
}

func TestACNIThatGoesDuringTheUpgradeHoldsTheWorkers(t *testing.T) {
	v := newFixture(t).request("v1beta2", prod(), fleet.Request{})
	release := v.approveUntil("Check the CNI")
	v.cluster.Freeze(true)
	v.cluster.Delete("DaemonSet", "kube-system", "cilium")
	release()
	v.awaitStatus("the DaemonSet of the CNI has gone")
	v.requireWrites(controlPlaneOnly)
}

func TestAMachineThatDoesNotJoinCannotBeWaived(t *testing.T) {
	v := newFixture(t).request("v1beta2", prod(), fleet.Request{})
	v.cluster.StopJoining(true)
	v.decide(fleet.Approve)
	v.awaitStatus("has no Node")
	requireError(t, v.waive(), fault.Conflict, "cannot be waived")
}

func TestAGroupThatIsNeverStillIsRequestedRolledAndVerified(t *testing.T) {
	inBothVersions(t, func(t *testing.T, apiVersion string) {
		v := newFixture(t).discover(apiVersion, prod())
		size := 1
		grow := func() { size++; v.cluster.Scale("a", size) }
		grow()
		v = v.submit(fleet.Request{})
		// From its roll on, each read finds a group that has just been scaled again.
		var scaling sync.Mutex
		v.driver.onObserve(func(step fleet.Step, observe func() error) error {
			scaling.Lock()
			defer scaling.Unlock()
			if step.Title != "Roll prod-a" || size < 12 {
				v.cluster.Scale("b", 1+size%2)
				grow()
			}
			size = min(size, 12)
			return observe()
		})
		v.decide(fleet.Approve)
		v.awaitState(fleet.Succeeded)
	})
}

func TestUnderEKSAnywhereAKubeletNeedOnlyBeOfTheMinor(t *testing.T) {
	v := newFixture(t).request("v1beta1", prod(onVSphere, func(s *capisim.ClusterSpec) { s.Bottlerocket = true }), newVSphereImage)
	requireEqual(t, "the baseline", len(v.upgrade().Preflight.Baseline), 0)
	requireEqual(t, "the warnings of kubelets", v.warningsOf(fleet.CheckSkew), nil)
	v.decide(fleet.Approve)
	v.awaitState(fleet.Succeeded)
}

func TestAKubeletOfAnotherPatchAtRestIsAWarningAndNoRoll(t *testing.T) {
	inBothVersions(t, func(t *testing.T, apiVersion string) {
		v := newFixture(t).discover(apiVersion, prod(func(s *capisim.ClusterSpec) { s.Image = "ami-v1.33.2" }))
		v.await("a warning for each group", func() bool { return len(v.warningsOf(fleet.CheckSkew)) == 3 })
		requireEqual(t, "the roll", v.named("prod").Source.Rolling, "")

		v = v.submit(withImage("ami-" + newVersion))
		requireEqual(t, "the baseline", len(v.upgrade().Preflight.Baseline), 3)
		v.decide(fleet.Approve)
		v.awaitState(fleet.Succeeded)
	})
}

func TestAKubeletThatOnlySpellsItsVersionOtherwiseHoldsNoGate(t *testing.T) {
	inBothVersions(t, func(t *testing.T, apiVersion string) {
		v := newFixture(t).request(apiVersion, prod(func(s *capisim.ClusterSpec) { s.KubeletSuffix = "+vmware.1" }), fleet.Request{})
		v.decide(fleet.Approve)
		v.requireSuccess([]string{patchControlPlane, patchWorkers, patchWorkers})
	})
}

func TestAFailureOfEKSAnywhereThatClearsNeedsNoRetry(t *testing.T) {
	v := newFixture(t).request("v1beta2", prod(onVSphere), newVSphereImage)
	release := v.approveUntil("Roll prod-a")
	v.cluster.FailEKSAnywhere("vCenter is away")
	v.awaitSource("the failure", func(s fleet.Source) bool { return s.Refusal != "" })
	release()
	requireWords(t, v.awaitState(fleet.NeedsAttention).Status, "vCenter is away")
	v.cluster.FailEKSAnywhere("")
	v.await("the upgrade to succeed", func() bool { return v.upgrade().State == fleet.Succeeded })
}

func TestAPDBMadeDuringTheControlPlanesRollBlocksTheWorkers(t *testing.T) {
	v := newFixture(t).request("v1beta2", prod(), fleet.Request{})
	release := v.approveUntil("Check the CNI")
	v.cluster.AddBudget("shop", "web", 1, 1)
	release()
	requireWords(t, v.awaitState(fleet.NeedsAttention).Status, "Preflight blocks the workers", "shop/web")
	v.requireWrites(controlPlaneOnly)

	v.cluster.RemoveBudget("shop", "web")
	v.decide(fleet.Retry)
	v.awaitState(fleet.Succeeded)
}
