package jobs_test

import (
	"slices"
	"strings"
	"testing"

	"slipway/internal/eks/ekstypes"
	"slipway/internal/fault"
	"slipway/internal/fleet"
	awssim "slipway/internal/sandbox/aws"
	"slipway/internal/testkit"
)

func withGroups(groups ...awssim.EKSGroup) awssim.EKSSpec {
	return awssim.EKSSpec{Addons: noAddons, Groups: groups}
}

var emptyGPUs = withGroups(awssim.EKSGroup{Name: "general", Nodes: 1}, awssim.EKSGroup{Name: "gpu", AMIType: "CUSTOM"})

func TestCordonedNodesAreWaitingAndTheStuckDrainIsFoundAmongThemAll(t *testing.T) {
	f := newFixture(t).requestEKS(withGroups(awssim.EKSGroup{Name: "general", Nodes: 12}))
	f.before(ekstypes.NodeGroupKind, func() { f.eks.Settle(); f.eks.Hold(true) })
	f.decide(fleet.Approve)
	f.awaitStatus("to replace the Nodes")
	f.eks.Step(2)
	var waiting []string
	f.awaitUpgrade("every old Node to be waiting", func(u fleet.Upgrade) bool {
		waiting = nil
		for _, m := range u.Progress[u.Current()].Machines {
			if m.State == fleet.MachineWaiting {
				waiting = append(waiting, m.Name)
			}
		}
		return len(waiting) == 11
	})
	last := slices.Max(waiting)
	f.eks.BlockDrainOf(last)
	u := f.awaitStatus("PodDisruptionBudget shop/web blocks the eviction of pod shop/web-0 from Node " + last)
	requireEqual(t, "the diagnosis", []any{diagnosis(u).Machine, diagnosis(u).Alarm}, []any{last, true})
}

func TestAGroupThatIsNotActiveBlocks(t *testing.T) {
	f := newFixture(t).requestEKS(withGroups(awssim.EKSGroup{Name: "general", Nodes: 1}, awssim.EKSGroup{Name: "spot", Nodes: 1, Status: "UPDATING"}))
	f.decide(fleet.Approve)
	requireWords(t, f.awaitState(fleet.NeedsAttention).Status, "not ACTIVE (Nodegroup spot: UPDATING)")
	f.requireUpdates()

	f.eks.SetGroupStatus("spot", "ACTIVE")
	f.before("Cluster", func() { f.eks.SetGroupStatus("spot", "DEGRADED") })
	f.decide(fleet.Retry)
	requireWords(t, f.awaitState(fleet.NeedsAttention).Status, "Preflight blocks the workers", "Nodegroup spot: DEGRADED")
	f.override()
	f.requireSuccess("1.34", "general 1.34", "spot 1.34")
}

// As aws/containers-roadmap#2250 says, a managed group may be three minors behind.
func TestALaggingGroupMayBeOverriddenOnlyWithinTheSkew(t *testing.T) {
	w := newFixture(t)
	f := w.requestEKS(withGroups(awssim.EKSGroup{Name: "general", Nodes: 1, Version: "1.31"}))
	f.override()
	f.decide(fleet.Approve)
	f.requireSuccess(bothUpdates...)

	spec := withGroups(awssim.EKSGroup{Name: "general", Nodes: 1}, awssim.EKSGroup{Name: "idle", Version: "1.30"})
	spec.Name = "far"
	f = w.requestEKS(spec)
	_, err := f.upgrades.Decide(f.ctx(), f.id, fleet.Decision{Action: fleet.Override, By: approver, Reason: "known", BlockersHash: f.upgrade().Preflight.Hash()})
	requireError(t, err, fault.Conflict, "version skew cannot be overridden")
}

// leaveOldAMI takes the cluster to 1.34, and gives the empty group new user data. EKS then has it at 1.34 too.
func (f eksFixture) leaveOldAMI() {
	f.eks.ConsoleUpdate(theControlPlane, "1.34")
	f.eks.Settle()
	f.eks.SetTemplateVersion("gpu", f.eks.CopyTemplateVersion("gpu"))
}

func hidesAMINames(w *fixture) { w.aws.Deny("ec2:DescribeImages") }

func gpuTemplate(version string) fleet.Options {
	return fleet.Options{Fields: ekstypes.Options{LaunchTemplates: map[string]string{"gpu": version}}.Fields()}
}

func TestAnEmptyGroupOnItsOldAMIIsNotTakenForUpgraded(t *testing.T) {
	f := newFixture(t).importEKS(emptyGPUs)
	f.leaveOldAMI()
	_, err := f.try("1.34", fleet.Options{})
	requireError(t, err, fault.Invalid, "Nodegroup gpu has a custom AMI")

	f = f.submit("1.34", gpuTemplate(f.eks.AddTemplateVersion("gpu", "1.34")))
	f.decide(fleet.Approve)
	u := f.requireSuccess("1.34 (console)", "general 1.34", "gpu 3")
	requireWords(t, u.Progress[3].Summary, "has no Node, and its AMI amazon-eks-node-al2023-1.34")
}

func TestAnEmptyGroupThatJoinsLateWithAnOldAMIHoldsTheLastStep(t *testing.T) {
	f := newFixture(t).requestEKS(small)
	f.before(ekstypes.NodeGroupKind, func() {
		f.eks.AddGroup(awssim.EKSGroup{Name: "gpu", AMIType: "CUSTOM", Version: "1.33"})
		f.eks.SetTemplateVersion("gpu", "1")
	})
	f.decide(fleet.Approve)
	requireEqual(t, "alarm", diagnosis(f.awaitStatus("would start them from amazon-eks-node-al2023-1.33")).Alarm, true)
	f.eks.SetTemplateVersion("gpu", f.eks.AddTemplateVersion("gpu", "1.34"))
	f.requireSuccess(bothUpdates...)
}

func TestAnEmptyGroupWhoseAMITellsNothingTakesAWaiver(t *testing.T) {
	f := newFixture(t, hidesAMINames).importEKS(emptyGPUs)
	f.leaveOldAMI()
	f = f.submit("1.34", fleet.Options{})
	requireWords(t, strings.Join(f.upgrade().Plan.Warnings, ""), "Nodegroup gpu is left out, though nothing tells")
	f.decide(fleet.Approve)
	f.awaitStatus("scale it to one, or waive this")
	testkit.Check(f.waive())
	f.awaitState(fleet.Succeeded)
}

func TestAToolsNewTemplateWithTheOldAMIDoesNotPassAnEmptyGroup(t *testing.T) {
	f := newFixture(t, hidesAMINames).importEKS(tagged(emptyGPUs, inTerraform))
	f = f.submit("1.34", fleet.Options{Order: []string{"gpu"}})
	f.decide(fleet.Approve)
	f.awaitAsk(0)
	f.leaveOldAMI()
	f.awaitStatus("Waiting for you to give Nodegroup gpu an AMI for v1.34")
	f.eks.SetTemplateVersion("gpu", f.eks.AddTemplateVersion("gpu", "1.34"))
	f.applyWhenAsked(3)
	requireWords(t, f.awaitState(fleet.Succeeded).Progress[2].Summary, "Its kubelet was not checked")
}

func TestAnEmptyGroupThatAToolMakesAnewIsNotHeldAgainstItsOwnAMI(t *testing.T) {
	f := newFixture(t, hidesAMINames).importEKS(tagged(emptyGPUs, inTerraform)).submit("1.34", fleet.Options{Order: []string{"gpu"}})
	f.decide(fleet.Approve)
	f.awaitAsk(0)
	f.eks.ConsoleUpdate(theControlPlane, "1.34")
	f.awaitAsk(2)
	f.stop()
	f.eks.DeleteGroup("gpu")
	f.eks.AddGroup(awssim.EKSGroup{Name: "gpu", AMIType: "CUSTOM"})
	f.start()
	f.awaitStatus("scale it to one, or waive this")
}
