package jobs_test

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"runtime"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"slipway/internal/aws"
	"slipway/internal/eks"
	"slipway/internal/eks/ekstypes"
	"slipway/internal/fault"
	"slipway/internal/fleet"
	awssim "slipway/internal/sandbox/aws"
	"slipway/internal/testkit"
)

// This holds three reports: terraform-aws-modules/terraform-aws-eks#2749 (vpc-cni refuses to skip a minor),
// hashicorp/terraform-provider-aws#19402 (an update drops the role), and aws/amazon-vpc-cni-k8s#2268 (and the settings).
func TestAnEKSClusterGoesUpOneMinorThroughThrottlingAndShortPages(t *testing.T) {
	w := newFixture(t, func(w *fixture) {
		w.options.Cloud = aws.NewAt(w.aws.URL, aws.Config{Regions: []string{"eu-west-1"}, EKSRate: 1e6})
	})
	w.aws.SetPageSize(1)
	w.aws.SetThrottle(4)
	cni := awssim.EKSAddon{Name: "vpc-cni", Role: "arn:aws:iam::111111111111:role/cni", Configuration: `{"password":"hunter2"}`, Edited: true}
	f := w.requestEKS(awssim.EKSSpec{Addons: []awssim.EKSAddon{cni, {Name: "coredns"}, {Name: "kube-proxy"}}})
	f.decide(fleet.Approve)
	u := f.requireSuccess(everyUpdate...)

	var phases []fleet.PhaseName
	for _, p := range u.Phases() {
		phases = append(phases, p.Name)
	}
	requireEqual(t, "phases", phases, []fleet.PhaseName{"control-plane", "cni", "addons", "workers", "verify"})
	after := f.eks.Addon("vpc-cni")
	after.Version, after.Status = "", ""
	requireEqual(t, "the add-on's role, configuration and edits", after, cni)
	requireEqual(t, "the configuration is stored", strings.Contains(fmt.Sprint(u), "hunter2"), false)
	requireEqual(t, "an update is forced", slices.ContainsFunc(f.eks.Updates(), func(u awssim.EKSUpdate) bool { return u.Force }), false)
	f.await("the groups to show their version", func() bool { return ekstypes.Decode(f.named("prod").Hosted).Groups[1].Version == "v1.34" })
}

// The test advances EKS by hand, so that each step is observed at every moment at which a status is misleading.
func TestNoStepIsDoneBeforeBothItsUpdateAndTheClusterSaySo(t *testing.T) {
	f := newFixture(t).requestEKS(awssim.EKSSpec{})
	f.eks.Hold(true)
	target, driver := testkit.Must(f.clusters.Target(f.ctx(), f.named("prod"))), eks.NewDriver(f.options.Cloud, 0)
	for _, step := range f.upgrade().Plan.Steps {
		observe := func() fleet.Observation { return testkit.Must(driver.Observe(f.ctx(), target, step)) }
		if len(step.Changes) > 0 {
			requireEqual(t, step.Title, observe().Verdict, fleet.NotStarted)
			step.Attempt.Token = fleet.NewID()
			step.Attempt.Job = testkit.Must(driver.Apply(f.ctx(), target, step))
			if job, err := driver.Apply(f.ctx(), target, step); job != step.Attempt.Job && fault.CodeOf(err) != fault.Conflict {
				t.Errorf("a repeated write gave %q, %v", job, err)
			}
		}
		for ticks := 0; observe().Verdict != fleet.Done; ticks++ {
			if f.eks.Step(1); ticks > 50 {
				t.Fatalf("%s: %s", step.Title, observe().Summary)
			}
		}
		// Only the control plane leaves a task behind, which looks for Nodes that replace themselves.
		if left := f.eks.Settle(); left > map[bool]int{true: 2}[step.Phase == fleet.PhaseControlPlane] {
			t.Errorf("%s was done %d ticks early", step.Title, left)
		}
	}
	f.requireUpdates(everyUpdate...)
}

// As reported in rancher/eks-operator#547, where an upgrade was submitted twice.
func TestKilledBeforeAndAfterEachWriteItCreatesEachUpdateOnce(t *testing.T) {
	for _, forgets := range []bool{false, true} {
		t.Run(fmt.Sprint("EKS forgets tokens: ", forgets), func(t *testing.T) {
			f := newFixture(t).requestEKS(awssim.EKSSpec{})
			f.eks.ForgetTokens(forgets)
			f.decide(fleet.Approve)
			f.stop()
			f.killAroundEachWrite()
			f.start()
			u := f.requireSuccess(everyUpdate...)

			var stored, made []fleet.WriteAttempt
			for _, p := range u.Progress {
				if p.Write != "" {
					stored = append(stored, fleet.WriteAttempt{Token: p.Attempt.Token, Job: p.Attempt.Job})
				}
			}
			for _, each := range f.eks.Updates() {
				made = append(made, fleet.WriteAttempt{Token: strings.TrimPrefix(each.Token, "slipway-"), Job: each.ID})
			}
			requireEqual(t, "tokens and IDs", stored, made)
		})
	}
}

// killAroundEachWrite drives the runner by hand, and restarts it after each kill. A goroutine that exits stores nothing more.
func (f eksFixture) killAroundEachWrite() {
	deaths := map[string]int{}
	for len(f.updates()) < len(everyUpdate) {
		f.build()
		dead := make(chan struct{})
		f.driver.onApply(func(step fleet.Step, apply func() error) error {
			if u := f.upgrade(); step.Attempt.Token == "" || u.Progress[u.Current()].Attempt.Token != step.Attempt.Token {
				f.t.Errorf("%s is written with no token stored", step.Object)
			}
			if deaths[step.Title]++; deaths[step.Title] > 1 {
				testkit.Check(apply())
			}
			runtime.Goexit()
			return nil
		})
		ctx, cancel := context.WithCancel(f.ctx())
		go func() {
			defer close(dead)
			testkit.Eventually(waitTimeout, func() bool { testkit.Check(f.upgrades.Reconcile(ctx, f.id)); return false })
		}()
		<-dead
		cancel()
		f.discard()
		if len(deaths) == 0 {
			f.t.Fatal("nothing was written")
		}
	}
	f.driver.apply.Store(nil)
}

func TestAWriteWhoseAnswerIsLostIsNotMadeAgain(t *testing.T) {
	f := newFixture(t).requestEKS(small)
	f.eks.ForgetTokens(true)
	f.aws.Intercept(func(c awssim.Call) awssim.Outcome {
		return map[bool]awssim.Outcome{true: awssim.LoseReply}[strings.HasPrefix(c.Action, "eks:Update")]
	})
	f.decide(fleet.Approve)
	f.requireSuccess(bothUpdates...)
}

// As reported in aws/containers-roadmap#1500, where an active cluster refused updates while AWS patched it.
func TestA409IsWaitedOutWithTheSameToken(t *testing.T) {
	f := newFixture(t).requestEKS(small)
	f.eks.SetPatching(true)
	f.decide(fleet.Approve)
	u := f.awaitUpgrade("the 409 to be explained", func(u fleet.Upgrade) bool { return diagnosis(u).Cause == aws.CauseBusy })
	f.await("a second try", func() bool { return f.calls("eks:UpdateClusterVersion") > 1 })
	f.eks.SetPatching(false)
	f.requireSuccess(bothUpdates...)
	requireEqual(t, "token", f.eks.Updates()[0].Token, "slipway-"+u.Progress[0].Attempt.Token)
}

// As reported in rancher/rancher#24171, where 1.14 was requested again and again after an upgrade in the console.
func TestAnUpdateFromTheConsoleIsFollowedAndNotRepeated(t *testing.T) {
	for _, finished := range []bool{false, true} {
		t.Run(fmt.Sprint("finished: ", finished), func(t *testing.T) {
			f := newFixture(t).requestEKS(small)
			f.eks.Hold(true)
			id := f.eks.ConsoleUpdate(theControlPlane, "1.34")
			if finished {
				f.eks.Settle()
			}
			f.decide(fleet.Approve)
			f.awaitUpgrade("it to be followed", func(u fleet.Upgrade) bool { return u.Progress[0].Attempt.Job == id })
			f.eks.Hold(false)
			f.requireSuccess("1.34 (console)", "general 1.34")
			requireEqual(t, "calls", f.calls("eks:UpdateClusterVersion"), 0)
		})
	}
}

func TestAStalePlanIsNeverSentAsARollback(t *testing.T) {
	overtake := func(f eksFixture) {
		for _, version := range []string{"1.34", "1.35"} {
			f.eks.ConsoleUpdate(theControlPlane, version)
			f.eks.Settle()
		}
	}
	for name, arrange := range map[string]func(eksFixture){
		"before the approval":            overtake,
		"between the look and the write": func(f eksFixture) { f.before("Cluster", func() { overtake(f) }) },
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t).requestEKS(small)
			arrange(f)
			f.decide(fleet.Approve)
			requireWords(t, f.awaitState(fleet.NeedsAttention).Status, "has version v1.35")
			f.requireUpdates("1.34 (console)", "1.35 (console)")
		})
	}
}

func TestARollbackInTheConsoleStopsTheGroups(t *testing.T) {
	f := newFixture(t).importEKS(customAMI) // EKS would not refuse its update, since that names no version
	f = f.submit("1.34", templateVersion(f.eks.AddTemplateVersion("general", "1.34")))
	f.before(ekstypes.NodeGroupKind, func() { f.eks.ConsoleUpdate(theControlPlane, "1.33"); f.eks.Settle() })
	f.decide(fleet.Approve)
	requireWords(t, f.awaitState(fleet.NeedsAttention).Status, "The control plane is at v1.33 instead of v1.34")
	f.requireUpdates("1.34", "1.33 (console)")
}

// As reported in rancher/rancher#54594, where launch template upgrades by Terraform were reverted.
func TestALaunchTemplateThatSomeoneMovedIsNotPutBack(t *testing.T) {
	f := newFixture(t).importEKS(customAMI)
	f = f.submit("1.34", templateVersion(f.eks.AddTemplateVersion("general", "1.34")))
	f.before(ekstypes.NodeGroupKind, func() { f.eks.SetTemplateVersion("general", f.eks.AddTemplateVersion("general", "1.34")) })
	f.decide(fleet.Approve)
	requireWords(t, f.awaitState(fleet.NeedsAttention).Status, "has launchTemplate.version 3")
	f.requireUpdates("1.34")
}

func TestAGroupThatIsDeletedIsSkippedAndOneThatIsReplacedStops(t *testing.T) {
	f := newFixture(t).requestEKS(awssim.EKSSpec{Addons: noAddons})
	f.eks.DeleteGroup("general")
	f.eks.DeleteGroup("memory")
	f.eks.AddGroup(awssim.EKSGroup{Name: "memory", Nodes: 1})
	f.decide(fleet.Approve)
	requireWords(t, f.awaitState(fleet.NeedsAttention).Status, "Nodegroup memory was replaced")
	f.requireUpdates("1.34")
}

func TestAnAddonThatSomeoneTookFurtherIsNotTakenBack(t *testing.T) {
	f := newFixture(t).requestEKS(awssim.EKSSpec{Groups: oneGroup, Addons: []awssim.EKSAddon{{Name: "kube-proxy"}}})
	f.before("Addon", func() {
		f.eks.ConsoleUpdate(awssim.EKSResource{Addon: "kube-proxy"}, "v1.34.1-eksbuild.2")
		f.eks.Settle()
	})
	f.decide(fleet.Approve)
	f.requireSuccess("1.34", "kube-proxy v1.34.1-eksbuild.2 (console)", "general 1.34")
}

func TestAFailedUpdateIsExplainedAndRetriedFromItsStep(t *testing.T) {
	f := newFixture(t).requestEKS(awssim.EKSSpec{Groups: oneGroup, Addons: []awssim.EKSAddon{{Name: "coredns"}}})
	f.eks.FailNext(theControlPlane, "EniLimitReached")
	f.eks.FailNext(theDNS, "ConfigurationConflict")
	f.eks.FailNext(theGroup, "SomethingNew")
	f.decide(fleet.Approve)
	for _, want := range []fleet.Cause{eks.CauseInterfaces, eks.CauseAddonConflict, eks.CauseUpdateFailed} {
		u := f.awaitState(fleet.NeedsAttention)
		requireEqual(t, "cause", diagnosis(u).Cause, want)
		requireWords(t, diagnosis(u).Command, "aws eks describe-update", u.Progress[u.Current()].Attempt.Job)
		f.restart()
		f.decide(fleet.Retry)
	}
	const dns = "coredns v1.12.3-eksbuild.10"
	f.requireSuccess("1.34", "1.34", dns, dns, "general 1.34", "general 1.34")
}

func TestANewPlanRepeatsTheUpdateOfAnAddonThatFailedBeforeItGoesOn(t *testing.T) {
	f := newFixture(t).requestEKS(awssim.EKSSpec{Groups: oneGroup, Addons: []awssim.EKSAddon{{Name: "vpc-cni"}}})
	f.eks.FailNext(awssim.EKSResource{Addon: "vpc-cni"}, "AdmissionRequestDenied")
	f.decide(fleet.Approve)
	f.awaitState(fleet.NeedsAttention)
	f.decide(fleet.Cancel)
	f = f.submit("1.34", fleet.Options{})
	f.decide(fleet.Approve)
	f.requireSuccess("1.34", everyUpdate[1], everyUpdate[1], everyUpdate[2], "general 1.34")
}

func TestAFailureWhoseWriteWasNeverAnsweredStillWaitsForAPerson(t *testing.T) {
	f := newFixture(t).requestEKS(small)
	f.eks.ForgetTokens(true)
	f.eks.FailNext(theControlPlane, "Unknown")
	f.driver.onApply(func(_ fleet.Step, apply func() error) error {
		testkit.Check(apply())
		f.eks.Settle()
		return fault.Errorf(fault.Unavailable, "no answer")
	})
	f.decide(fleet.Approve)
	requireWords(t, f.awaitState(fleet.NeedsAttention).Status, "failed")
	f.requireUpdates("1.34")
}

func TestAGroupThatSomeoneFinishesJustBeforeTheWriteIsNotUpdatedAgain(t *testing.T) {
	f := newFixture(t).requestEKS(small)
	f.before(ekstypes.NodeGroupKind, func() { f.eks.ConsoleUpdate(theGroup, "1.34"); f.eks.Settle() })
	f.decide(fleet.Approve)
	f.requireSuccess("1.34", "general 1.34 (console)")
}

// As reported in aws/containers-roadmap#1282, where a failed eviction names only the Node.
func TestAFailedEvictionNamesThePodAndThePDBAndOnlyAnApprovedPlanForcesIt(t *testing.T) {
	f := newFixture(t).requestEKS(small)
	f.before(ekstypes.NodeGroupKind, func() { f.eks.BlockDrain("general", true) })
	f.decide(fleet.Approve)
	u := f.awaitState(fleet.NeedsAttention)
	requireEqual(t, "cause", diagnosis(u).Cause, eks.CauseEviction)
	requireWords(t, u.Status, "PodDisruptionBudget shop/web blocks the eviction of pod shop/web-0")
	f.decide(fleet.Retry)
	f.awaitState(fleet.NeedsAttention)
	f.decide(fleet.Cancel)

	f = f.submit("1.34", fleet.Options{Fields: ekstypes.Options{Force: []string{" general "}}.Fields()})
	u = f.upgrade()
	requireWords(t, strings.Join(u.Plan.Warnings, ""), "Nodegroup general is forced")
	f.override()
	f.decide(fleet.Approve)
	f.awaitState(fleet.Succeeded)
	var forced []bool
	for _, each := range f.eks.Updates() {
		forced = append(forced, each.Force)
	}
	requireEqual(t, "forced", forced, []bool{false, false, false, true})
}

func TestADeniedCallNamesItsActionAndTheUpgradeGoesOnOnceItIsGranted(t *testing.T) {
	f := newFixture(t).requestEKS(small)
	f.aws.Deny("eks:UpdateClusterVersion", "iam:SimulatePrincipalPolicy") // or preflight would tell
	f.decide(fleet.Approve)
	requireWords(t, f.awaitState(fleet.NeedsAttention).Status, "IAM denies eks:UpdateClusterVersion")
	f.aws.Deny("eks:DescribeUpdate", "iam:SimulatePrincipalPolicy")
	f.decide(fleet.Retry)
	requireEqual(t, "cause", diagnosis(f.awaitStatus("IAM denies eks:DescribeUpdate")).Cause, fleet.CauseAWS)
	f.aws.Deny()
	f.requireSuccess(bothUpdates...)
}

func TestReadsOfAnUpdateBackOffHoweverOftenTheRunnerAsks(t *testing.T) {
	f := newFixture(t, resyncsOften, func(w *fixture) { w.options.EKSPoll = time.Hour }).requestEKS(small)
	f.eks.Hold(true)
	f.decide(fleet.Approve)
	f.awaitStatus("is in progress")
	var reads atomic.Int32
	f.driver.onObserve(func(_ fleet.Step, observe func() error) error { reads.Add(1); return observe() })
	f.await("five more looks", func() bool { return reads.Load() > 5 })
	requireEqual(t, "calls", f.calls("eks:DescribeUpdate"), 1)
}

func TestThePolicyForEKSAllowsExactlyTheActionsInUse(t *testing.T) {
	spec := customAMI
	spec.Addons = []awssim.EKSAddon{{Name: "coredns", Configuration: "{}"}}
	spec.Nodes = map[awssim.NodeKind]int{awssim.Karpenter: 1}
	f := newFixture(t).importEKS(spec)
	f.eks.AgeInsights(20 * time.Hour)
	f = f.submit("1.34", templateVersion(f.eks.AddTemplateVersion("general", "1.34")))
	f.decide(fleet.Approve)
	f.awaitState(fleet.Succeeded)
	// AWS asks for the first three on the way, with no call of Slipway's. Only a role calls the last.
	used := []string{"iam:PassRole", "ec2:RunInstances", "ec2:CreateTags", "iam:GetRole"}
	for _, c := range f.aws.Calls() {
		used = append(used, c.Action)
	}

	var policy struct{ Statement []struct{ Action []string } }
	testkit.Check(json.Unmarshal(testkit.Must(os.ReadFile("../docs/iam-policy-eks.json")), &policy))
	allowed := []string{"sts:GetCallerIdentity"} // which needs no statement
	for _, s := range policy.Statement {
		allowed = append(allowed, s.Action...)
	}
	slices.Sort(used)
	slices.Sort(allowed)
	requireEqual(t, "actions", allowed, slices.Compact(used))
}
