package jobs_test

import (
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"slipway/internal/aws"
	"slipway/internal/eks"
	"slipway/internal/fleet"
	awssim "slipway/internal/sandbox/aws"
	"slipway/internal/testkit"
	"slipway/jobs/clusters"
)

// underPolicies imports a cluster through a role that has only the documented policies, with the change for a partition that docs/reference/permissions.md asks for.
func underPolicies(t *testing.T, partition, region string, spec awssim.EKSSpec) eksFixture {
	role := "arn:" + partition + ":iam::222222222222:role/platform/slipway"
	w := newFixture(t, func(w *fixture) {
		w.options.Cloud = aws.NewAt(w.aws.URL, aws.Config{Regions: []string{region}, Accounts: []aws.Account{{Name: "prod", RoleARN: role}}, Attempts: 1, EKSRate: 1e6})
		w.region = w.aws.Region("222222222222", region)
	})
	var policies []string
	for _, name := range []string{"iam-policy.json", "iam-policy-eks.json"} {
		policies = append(policies, strings.ReplaceAll(string(testkit.Must(os.ReadFile("../docs/"+name))), "arn:aws:", "arn:"+partition+":"))
	}
	testkit.Check(w.aws.SetPolicies(role, policies...))
	f := w.addEKS(spec)
	testkit.Must(f.clusters.Import(f.ctx(), admin, clusters.Import{Name: f.eks.Name, Access: fleet.Access{Scope: fleet.Scope{Account: "prod"}, CloudName: f.eks.Name}}))
	return f
}

func withDNSRole(role string) awssim.EKSSpec {
	return awssim.EKSSpec{Groups: oneGroup, Addons: []awssim.EKSAddon{{Name: "coredns", Role: role}}}
}

func (f eksFixture) overrideBlockers() {
	decision := fleet.Decision{Action: fleet.Override, By: approver, Reason: "known", BlockersHash: f.upgrade().Preflight.Hash()}
	testkit.Must(f.upgrades.Decide(f.ctx(), f.id, decision))
}

func TestAWholeUpgradeRunsUnderTheDocumentedPoliciesInEachPartition(t *testing.T) {
	for partition, region := range map[string]string{"aws": "eu-west-1", "aws-us-gov": "us-gov-west-1", "aws-cn": "cn-north-1"} {
		t.Run(partition, func(t *testing.T) {
			spec := withDNSRole("arn:" + partition + ":iam::222222222222:role/AmazonEKS_DNS_Role")
			spec.Groups, spec.Nodes = customAMI.Groups, map[awssim.NodeKind]int{awssim.Karpenter: 1}
			f := underPolicies(t, partition, region, spec)
			f = f.submit("1.34", templateVersion(f.eks.AddTemplateVersion("general", "1.34")))
			requireWords(t, f.finding(fleet.CausePermission, fleet.Pass), "IAM's simulation allows")
			f.finding(eks.CauseKarpenterAMI, fleet.Pass)
			for _, r := range f.upgrade().Preflight.Results {
				if strings.Contains(r.Message, "IAM denies") {
					t.Errorf("preflight says: %s", r.Message)
				}
			}
			f.decide(fleet.Approve)
			f.awaitState(fleet.Succeeded)
		})
	}
}

func TestARoleThatMayNotBePassedBlocksTheFirstWriteAndIsNamedAtItsOwn(t *testing.T) {
	const role = "arn:aws:iam::222222222222:role/our-dns"
	f := underPolicies(t, "aws", "eu-west-1", withDNSRole(role)).submit("1.34", fleet.Options{})
	requireEqual(t, "blocker", f.finding(fleet.CausePermission, fleet.Blocker), "IAM's simulation denies what the plan needs: iam:PassRole on "+role+": no policy allows it")
	f.decide(fleet.Approve)
	f.awaitState(fleet.NeedsAttention)
	f.requireUpdates()

	f.overrideBlockers()
	f.awaitStatus("IAM denies iam:PassRole on " + role + ": no identity-based policy allows it")
	f.requireUpdates("1.34")
}

func TestALaunchTemplateTakesTheRightToLaunchFromIt(t *testing.T) {
	f := newFixture(t).importEKS(awssim.EKSSpec{Addons: noAddons, Groups: []awssim.EKSGroup{{Name: "general", Nodes: 1, TemplateVersion: "1"}}})
	f.aws.Deny("ec2:RunInstances", "ec2:CreateTags")
	f = f.submit("1.34", fleet.Options{})
	requireWords(t, f.finding(fleet.CausePermission, fleet.Blocker), "ec2:RunInstances on arn:aws:ec2:eu-west-1:111111111111:launch-template/lt-", "ec2:CreateTags on ")
	f.overrideBlockers()
	f.decide(fleet.Approve)
	if u := f.awaitStatus("IAM denies ec2:RunInstances or ec2:CreateTags"); strings.Contains(u.Status, "Encoded") {
		t.Errorf("the status is %q", u.Status)
	}
	f.aws.Deny()
	f.decide(fleet.Retry)
	f.requireSuccess(bothUpdates...)
}

func TestWithoutASimulationPreflightSaysOnceWhatIsUnchecked(t *testing.T) {
	const role = "arn:aws:iam::111111111111:role/our-dns"
	f := newFixture(t).importEKS(withDNSRole(role))
	f.aws.Deny("iam:SimulatePrincipalPolicy")
	f = f.submit("1.34", fleet.Options{})
	requireWords(t, f.finding(fleet.CausePermission, fleet.Unchecked),
		"IAM denies iam:SimulatePrincipalPolicy", "eks:UpdateClusterVersion", "eks:UpdateAddon", "eks:UpdateNodegroupVersion", "iam:PassRole on "+role)
	others := func(r fleet.Result) bool { return r.Cause != fleet.CausePermission }
	requireEqual(t, "results", len(slices.DeleteFunc(f.upgrade().Preflight.Results, others)), 1)
	f.decide(fleet.Approve)
	f.awaitState(fleet.Succeeded)
}

func TestARightThatIsNoLongerNeededDoesNotHoldTheWorkers(t *testing.T) {
	f := newFixture(t).requestEKS(withDNSRole("arn:aws:iam::111111111111:role/our-dns"))
	f.driver.onApply(func(step fleet.Step, apply func() error) error {
		err := apply()
		if step.Object.Name == "coredns" && err == nil {
			f.aws.Deny("eks:UpdateClusterVersion", "eks:UpdateAddon", "iam:PassRole")
		}
		return err
	})
	f.decide(fleet.Approve)
	f.awaitState(fleet.Succeeded)
}

func TestADenialIsKeptIfTheSimulationThenFails(t *testing.T) {
	f := newFixture(t).importEKS(small)
	f.aws.Deny("eks:UpdateClusterVersion")
	var simulations atomic.Int64
	f.aws.Intercept(func(c awssim.Call) awssim.Outcome {
		if c.Action == "iam:SimulatePrincipalPolicy" && simulations.Add(1) > 1 {
			return awssim.Fail
		}
		return awssim.Serve
	})
	f = f.submit("1.34", fleet.Options{})
	requireWords(t, f.finding(fleet.CausePermission, fleet.Blocker), "eks:UpdateClusterVersion")
	requireWords(t, f.finding(fleet.CausePermission, fleet.Unchecked), "AWS answered 500")
}

func TestTheFirstWriteWaitsTenMinutesForIAMAndSSM(t *testing.T) {
	for _, action := range []string{"iam:SimulatePrincipalPolicy", "ssm:GetParameter"} {
		t.Run(action, func(t *testing.T) {
			f := newFixture(t).importEKS(withKarpenter("1.33", "", awssim.Karpenter))
			f.eks.Hold(true)
			f.aws.Intercept(func(c awssim.Call) awssim.Outcome { return map[string]awssim.Outcome{action: awssim.Fail}[c.Action] })
			f = f.submit("1.34", fleet.Options{})
			f.decide(fleet.Approve)
			f.awaitStatus("Waiting before the first write", "AWS answered 500")
			f.requireUpdates()
			f.skew.Add(int64(11 * time.Minute))
			f.awaitStatus("is in progress")
		})
	}
}

func TestTheSimulationKnowsTheTagsOfWhatItUpdates(t *testing.T) {
	tags := map[string]string{"env": "prod"}
	spec := awssim.EKSSpec{Tags: tags, Groups: []awssim.EKSGroup{{Name: "general", Nodes: 1, Tags: tags}}, Addons: []awssim.EKSAddon{{Name: "coredns", Tags: tags}}}
	f := underPolicies(t, "aws", "eu-west-1", spec)
	testkit.Check(f.aws.SetPolicies("arn:aws:iam::222222222222:role/platform/slipway", `{"Statement": [
		{"Effect": "Allow", "Action": "*", "Resource": "*"},
		{"Effect": "Deny", "Action": "eks:Update*", "Resource": "*", "Condition": {"StringEquals": {"aws:ResourceTag/env": "prod"}}}]}`))
	requireWords(t, f.submit("1.34", fleet.Options{}).finding(fleet.CausePermission, fleet.Blocker), "eks:UpdateClusterVersion", "eks:UpdateAddon", "eks:UpdateNodegroupVersion")
}

func TestABlockerStandsWhileItsCheckGetsNoAnswer(t *testing.T) {
	f := newFixture(t).importEKS(withKarpenter("1.33", "al2023@v20200101", awssim.Karpenter))
	f.eks.SetInsights(deprecatedAPIs)
	f = f.submit("1.34", fleet.Options{})
	f.aws.Deny("ssm:GetParameter", "eks:ListInsights")
	f.decide(fleet.Approve)
	requireWords(t, f.awaitState(fleet.NeedsAttention).Status, "has no AMI", "Deprecated APIs")
	requireWords(t, f.finding(eks.CauseKarpenterAMI, fleet.Unchecked), "ssm:GetParameter")
	f.requireUpdates()

	f.aws.Deny("ssm:GetParameter")
	f.eks.SetInsights(awssim.EKSInsight{Name: deprecatedAPIs.Name, Status: "PASSING"})
	f.decide(fleet.Retry)
	u := f.awaitState(fleet.NeedsAttention)
	requireEqual(t, "blockers", len(u.Preflight.Blockers()), 1)
	f.override()
	f.awaitStatus("Waiting for Nodes that are not at v1.34")
}
