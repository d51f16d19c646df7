package jobs_test

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"slipway/internal/eks/ekstypes"
	"slipway/internal/fault"
	"slipway/internal/fleet"
	awssim "slipway/internal/sandbox/aws"
	"slipway/internal/testkit"
)

var (
	inStack     = map[string]string{"aws:cloudformation:stack-name": "prod"}
	inTerraform = map[string]string{"ManagedBy": "terraform"}
	byEksctl    = map[string]string{"alpha.eksctl.io/cluster-name": "prod", "aws:cloudformation:stack-name": "eksctl-prod-cluster"}
)

func tagged(spec awssim.EKSSpec, tags map[string]string) awssim.EKSSpec {
	spec.Tags = tags
	return spec
}

// asks returns what the plan would ask a person for.
func (f eksFixture) asks() (code []string) {
	for _, step := range f.upgrade().Plan.Steps {
		if step.Tool != "" {
			code = append(code, strings.TrimSpace(step.Commit))
		}
	}
	return code
}

// applyWhenAsked plays a person who makes each change of the plan, from a step on, once it is asked for.
func (f eksFixture) applyWhenAsked(from int) {
	f.t.Helper()
	for i, step := range f.upgrade().Plan.Steps {
		if step.Tool != "" && i >= from {
			f.awaitAsk(i)
			f.applyWithTool(step)
		}
	}
}

func (f eksFixture) applyWithTool(step fleet.Step) {
	of := map[string]awssim.EKSResource{"Addon": {Addon: step.Object.Name}, ekstypes.NodeGroupKind: {Group: step.Object.Name}}[step.Object.Kind]
	target := step.Changes[0].New
	if of.Addon == "" {
		target = strings.TrimPrefix(target, "v")
	}
	f.eks.ConsoleUpdate(of, target)
}

// requireQuietSuccess also wants that Slipway wrote nothing, and alarmed nobody.
func (f eksFixture) requireQuietSuccess() {
	f.t.Helper()
	f.awaitState(fleet.Succeeded)
	requireEqual(f.t, "writes", f.calls("eks:Update"), 0)
	for _, line := range auditTrail(f.DB.Reader) {
		if action, _, _ := strings.Cut(line, " "); slices.Contains([]string{"upgrade.needs-attention", "upgrade.early", "upgrade.stall", "upgrade.write"}, action) {
			f.t.Errorf("the trail has %s", line)
		}
	}
}

func TestAClusterThatCodeOwnsIsShownItsValuesAndNeverWritten(t *testing.T) {
	for name, test := range map[string]struct {
		tags map[string]string
		said fleet.Tool
		want []string
	}{
		"CloudFormation": {inStack, "", []string{`Version: "1.34"`, `AddonVersion: "` + newDNS + `"`, `Version: "1.34"`}},
		"Terraform":      {inTerraform, "", []string{`version = "1.34"`, `addon_version = "` + newDNS + `"`, `version = "1.34"`}},
		"Cluster API": {map[string]string{"sigs.k8s.io/cluster-api-provider-aws/cluster/prod": "owned"}, "",
			[]string{"spec:\n  version: v1.34.0", "version: " + newDNS, "spec:\n  template:\n    spec:\n      version: v1.34.0"}},
		"the config": {nil, fleet.Pulumi, []string{`version: "1.34"`, `addonVersion: "` + newDNS + `"`, `version: "1.34"`}},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t, managedBy(test.said)).requestEKS(awssim.EKSSpec{Tags: test.tags, Groups: oneGroup, Addons: []awssim.EKSAddon{{Name: "coredns"}}})
			requireEqual(t, "the changes", f.asks(), test.want)
			u := f.upgrade()
			requireEqual(t, "values to record", len(u.ValuesToRecord()), 0)
			f.decide(fleet.Approve)
			f.applyWhenAsked(0)
			f.requireQuietSuccess()
		})
	}
}

func TestTheGatesHoldUnderAToolAsTheyDoWithout(t *testing.T) {
	f := newFixture(t).requestEKS(tagged(small, inTerraform))
	f.eks.Hold(true)
	f.decide(fleet.Approve)
	f.awaitAsk(0)
	f.eks.ConsoleUpdate(theControlPlane, "1.34")
	f.eks.Step(5) // the update has succeeded, and the API server is still the old one
	u := f.awaitStatus("its API server still answers as v1.33")
	requireEqual(t, "the step", u.Current(), 0)
}

// Terraform takes the control plane first, and then the add-ons and the groups side by side, each straight to the version in its code.
func TestOneApplyThatMakesEveryStepRaisesNoAlarm(t *testing.T) {
	spec := awssim.EKSSpec{Tags: inTerraform, Addons: []awssim.EKSAddon{{Name: "coredns", Version: oldDNS}, {Name: "kube-proxy"}}}
	f := newFixture(t).requestEKS(spec)
	requireEqual(t, "the first phase", f.upgrade().Plan.Steps[0].Phase, fleet.PhaseEarlyAddons)
	f.eks.Hold(true)
	f.decide(fleet.Approve)
	f.awaitAsk(0)
	f.eks.ConsoleUpdate(theControlPlane, "1.34")
	f.eks.Step(2)
	f.awaitStatus("the cluster's status is UPDATING")
	f.eks.Settle()
	f.awaitAsk(0)
	f.stop()
	f.eks.SetGroupStatus("memory", "UPDATING") // and still so when preflight runs for the workers
	f.eks.ConsoleUpdate(theDNS, newDNS)
	f.eks.ConsoleUpdate(awssim.EKSResource{Addon: "kube-proxy"}, "v1.34.1-eksbuild.2") // past the plan's
	f.eks.Settle()
	f.start()
	f.awaitAsk(slices.IndexFunc(f.upgrade().Plan.Steps, func(s fleet.Step) bool { return s.Object.Name == "general" }))
	f.eks.ConsoleUpdate(awssim.EKSResource{Group: "memory"}, "1.34") // before its turn
	f.eks.ConsoleUpdate(theGroup, "1.34")
	f.eks.Hold(false)
	f.requireQuietSuccess()
}

func TestAToolMayTakeAnAddonThereInStagesAndMakeAGroupAnew(t *testing.T) {
	f := newFixture(t).requestEKS(awssim.EKSSpec{Tags: inTerraform, Groups: oneGroup, Addons: []awssim.EKSAddon{{Name: "coredns"}}})
	f.decide(fleet.Approve)
	f.awaitAsk(0)
	f.eks.ConsoleUpdate(theControlPlane, "1.34")
	f.awaitAsk(2)
	f.eks.ConsoleUpdate(theDNS, "v1.12.3-eksbuild.9")
	f.awaitUpgrade("the stage to be seen", func(u fleet.Upgrade) bool {
		return strings.HasSuffix(u.Progress[2].Summary, "is at v1.12.3-eksbuild.9")
	})
	f.eks.ConsoleUpdate(theDNS, newDNS)
	f.awaitAsk(3)
	f.stop()
	f.eks.DeleteGroup("general")
	f.eks.AddGroup(awssim.EKSGroup{Name: "general", Nodes: 2})
	f.start()
	f.requireQuietSuccess()
}

// An add-on shows its new version, and is still ACTIVE, as soon as an update begins. Slipway knows no workload of this one.
func TestAnUpdateThatBeginsBetweenTwoReadsIsNotTakenForDone(t *testing.T) {
	const next = "v0.131.0-eksbuild.1"
	w := newFixture(t)
	w.aws.SetAddonVersions("adot", release("v0.117.0-eksbuild.1", "1.33*", "1.34"), release(next, "1.34*"))
	f := w.requestEKS(awssim.EKSSpec{Tags: inTerraform, Groups: oneGroup, Addons: []awssim.EKSAddon{{Name: "adot"}}})
	f.decide(fleet.Approve)
	f.awaitAsk(0)
	f.eks.ConsoleUpdate(theControlPlane, "1.34")
	f.awaitAsk(2)

	f.eks.Hold(true)
	apply := sync.OnceFunc(func() { f.eks.ConsoleUpdate(awssim.EKSResource{Addon: "adot"}, next) })
	f.aws.Intercept(func(c awssim.Call) awssim.Outcome {
		if c.Action == "eks:DescribeAddon" {
			apply()
		}
		return awssim.Serve
	})
	u := f.awaitUpgrade("the change to be seen", func(u fleet.Upgrade) bool { return u.Current() > 2 || u.Progress[2].Attempt.Job != "" })
	requireWords(t, u.Progress[2].Summary, "is in progress")

	f.eks.Hold(false)
	f.applyWhenAsked(3)
	f.requireQuietSuccess()
}

func TestAToolNumbersItsOwnLaunchTemplate(t *testing.T) {
	f := newFixture(t).requestEKS(tagged(customAMI, inTerraform))
	requireWords(t, f.asks()[1], "An AMI that was built for v1.34")
	requireWords(t, f.finding(fleet.CauseImage, fleet.Unchecked), "you will set it with Terraform")
	f.decide(fleet.Approve)
	f.awaitAsk(0)
	f.eks.ConsoleUpdate(theControlPlane, "1.34")
	f.awaitAsk(2)
	f.eks.AddTemplateVersion("general", "1.33")
	f.eks.ConsoleUpdate(theGroup, f.eks.AddTemplateVersion("general", "1.34"))
	f.requireQuietSuccess()
}

func TestAToolsUpdateThatFailsIsExplainedAndAskedForAgain(t *testing.T) {
	f := newFixture(t).requestEKS(tagged(small, inStack))
	f.eks.Hold(true)
	f.eks.FailNext(theControlPlane, "EniLimitReached")
	f.decide(fleet.Approve)
	f.awaitAsk(0)
	f.eks.ConsoleUpdate(theControlPlane, "1.34")
	f.awaitStatus("is in progress")
	f.eks.Hold(false)
	requireWords(t, f.awaitState(fleet.NeedsAttention).Status, "EniLimitReached", "Retry asks for it again")
	f.decide(fleet.Retry)
	f.applyWhenAsked(0)
	f.requireSuccess("1.34 (console)", "1.34 (console)", "general 1.34 (console)")
}

func TestUnderEksctlOnlyAGroupInAStackIsLeftToIt(t *testing.T) {
	groups := []awssim.EKSGroup{{Name: "general", Nodes: 1, Tags: map[string]string{"alpha.eksctl.io/nodegroup-name": "general"}}, {Name: "other", Nodes: 1}}
	f := newFixture(t).importEKS(awssim.EKSSpec{Tags: byEksctl, Groups: groups, Addons: []awssim.EKSAddon{{Name: "coredns"}}})
	f = f.submit("1.34", fleet.Options{Fields: ekstypes.Options{Force: []string{"general"}}.Fields()})
	requireEqual(t, "the command", f.asks(), []string{"eksctl upgrade nodegroup --region eu-west-1 --cluster prod --name general --kubernetes-version 1.34 --force-upgrade"})
	f.decide(fleet.Approve)
	f.applyWhenAsked(0)
	f.requireSuccess("1.34", "coredns "+newDNS, "general 1.34 (console)", "other 1.34")
}

func TestNoneRestoresTheWritesAndThePlanSaysWhatToRecord(t *testing.T) {
	f := newFixture(t, managedBy(fleet.NoTool)).requestEKS(awssim.EKSSpec{Tags: inStack, Groups: oneGroup, Addons: []awssim.EKSAddon{{Name: "vpc-cni"}}})
	requireWords(t, strings.Join(f.upgrade().Plan.Warnings, ""), "CloudFormation seems to own this cluster, since it has the tag aws:cloudformation:stack-name=prod")
	recorded := func(u fleet.Upgrade) string { return fmt.Sprint(u.ValuesToRecord()) }
	const cluster, cni = "{Cluster prod version 1.34} ", "{Addon vpc-cni addonVersion v1.21.1-eksbuild.1}"
	requireEqual(t, "the plan's values", recorded(f.upgrade()), "["+cluster+cni+" {Nodegroup general version 1.34}]")

	f.eks.FailNext(theGroup, "NodeCreationFailure")
	f.decide(fleet.Approve)
	f.awaitState(fleet.NeedsAttention)
	f.decide(fleet.Cancel)
	requireEqual(t, "the values that took effect", recorded(f.upgrade()), "["+cluster+cni+"]")
}

func TestAPlanFromBeforeAToolOwnedTheClusterIsNotWritten(t *testing.T) {
	for name, own := range map[string]func(eksFixture){
		"the config says so":                   func(f eksFixture) { f.restartWith(managedBy(fleet.CloudFormation)) },
		"it is tagged":                         func(f eksFixture) { f.eks.SetTags(inStack) },
		"it is tagged after the step was read": func(f eksFixture) { f.before("Cluster", func() { f.eks.SetTags(inStack) }) },
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t).requestEKS(small)
			own(f)
			f.decide(fleet.Approve)
			requireWords(t, f.awaitState(fleet.NeedsAttention).Status, "may no longer write to Cluster prod: CloudFormation owns", "Request the upgrade again")
			f.requireUpdates()
		})
	}
}

func TestAWaitForAPersonBacksOffFromAWS(t *testing.T) {
	f := newFixture(t, resyncsOften, func(w *fixture) { w.options.EKSPoll = time.Hour }).requestEKS(tagged(small, inStack))
	f.decide(fleet.Approve)
	f.awaitAsk(0)
	var reads atomic.Int32
	f.driver.onObserve(func(_ fleet.Step, observe func() error) error { reads.Add(1); return observe() })
	f.await("five more looks", func() bool { return reads.Load() > 5 })
	requireEqual(t, "calls", f.calls("eks:ListUpdates"), 1)
}

func TestAToolsUpdateThatFailsUnseenIsExplainedToo(t *testing.T) {
	f := newFixture(t).requestEKS(awssim.EKSSpec{Tags: inTerraform, Groups: oneGroup, Addons: []awssim.EKSAddon{{Name: "coredns"}}})
	f.decide(fleet.Approve)
	f.awaitAsk(0)
	f.stop()
	f.eks.ConsoleUpdate(theControlPlane, "1.34")
	f.eks.Settle()
	f.eks.FailNext(theDNS, "ConfigurationConflict")
	f.eks.FailNext(theGroup, "NodeCreationFailure")
	f.eks.ConsoleUpdate(theDNS, newDNS)
	f.eks.ConsoleUpdate(theGroup, "1.34")
	f.eks.Settle()
	f.start()
	requireWords(t, f.awaitState(fleet.NeedsAttention).Status, "Addon coredns failed", "ConfigurationConflict")
	f.decide(fleet.Retry)
	f.awaitAsk(2)
	f.eks.ConsoleUpdate(theDNS, newDNS)
	requireWords(t, f.awaitState(fleet.NeedsAttention).Status, "Nodegroup general failed", "NodeCreationFailure")

	f.decide(fleet.Cancel) // that failure is no news to the next request
	f = f.submit("1.34", fleet.Options{})
	f.decide(fleet.Approve)
	f.applyWhenAsked(0)
	f.awaitState(fleet.Succeeded)
}

func TestAToolMayMakeAGroupAnewWithALaunchTemplateOfItsOwn(t *testing.T) {
	f := newFixture(t).requestEKS(tagged(customAMI, inTerraform))
	f.decide(fleet.Approve)
	f.awaitAsk(0)
	f.eks.ConsoleUpdate(theControlPlane, "1.34")
	f.awaitAsk(2)
	f.stop()
	f.eks.DeleteGroup("general")
	f.eks.AddGroup(awssim.EKSGroup{Name: "general", Nodes: 2, AMIType: "CUSTOM"}) // its template is at version 1, as the old one was
	f.start()
	f.requireQuietSuccess()
}

func TestAGroupThatReplacesAnotherMustComeUp(t *testing.T) {
	f := newFixture(t).requestEKS(tagged(small, inTerraform))
	f.decide(fleet.Approve)
	f.awaitAsk(0)
	f.eks.ConsoleUpdate(theControlPlane, "1.34")
	f.awaitAsk(2)
	f.eks.AddGroup(awssim.EKSGroup{Name: "general-2", Status: "CREATING"})
	f.eks.DeleteGroup("general")
	f.awaitStatus("Nodegroup general-2 is being created")
	f.eks.SetGroupStatus("general-2", "CREATE_FAILED")
	f.awaitStatus("the status of Nodegroup general-2 is CREATE_FAILED")
	f.eks.DeleteGroup("general-2")
	f.eks.AddGroup(awssim.EKSGroup{Name: "general-3", Nodes: 2})
	f.requireQuietSuccess()
}

func TestAGroupThatAToolDeletesHoldsTheLastStepUntilItIsReplacedOrWaived(t *testing.T) {
	for name, wayOn := range map[string]func(eksFixture){
		"under its name": func(f eksFixture) { f.eks.AddGroup(awssim.EKSGroup{Name: "general", Nodes: 2}) },
		"under another":  func(f eksFixture) { f.eks.AddGroup(awssim.EKSGroup{Name: "general-2", Nodes: 2}) },
		"waived":         func(f eksFixture) { testkit.Check(f.waive()) },
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t).requestEKS(tagged(withGroups(oneGroup[0], awssim.EKSGroup{Name: "system", Nodes: 1}), inTerraform))
			f.decide(fleet.Approve)
			f.awaitAsk(0)
			f.eks.ConsoleUpdate(theControlPlane, "1.34")
			f.awaitAsk(2)
			f.eks.DeleteGroup("general")
			f.applyWhenAsked(3)
			f.awaitStatus("Nodegroup general is deleted, and no group has taken its place")
			wayOn(f)
			f.requireQuietSuccess()
		})
	}
}

func TestADeletedGroupThatNoToolOwnsHoldsNothing(t *testing.T) {
	f := newFixture(t).requestEKS(awssim.EKSSpec{Addons: noAddons})
	f.eks.DeleteGroup("general")
	f.decide(fleet.Approve)
	f.requireSuccess("1.34", "memory 1.34")
}

func TestClusterAPIIsNotAskedToForce(t *testing.T) {
	f := newFixture(t).importEKS(tagged(small, map[string]string{"sigs.k8s.io/cluster-api-provider-aws/cluster/prod": "owned"}))
	_, err := f.try("1.34", fleet.Options{Fields: ekstypes.Options{Force: []string{"general"}}.Fields()})
	requireError(t, err, fault.Invalid, "Cluster API cannot force the update of Nodegroup general")
}
