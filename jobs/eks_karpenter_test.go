package jobs_test

import (
	"slices"
	"strings"
	"testing"

	"slipway/internal/eks"
	"slipway/internal/fleet"
	awssim "slipway/internal/sandbox/aws"
)

func withKarpenter(version, alias string, kind awssim.NodeKind) awssim.EKSSpec {
	spec := small
	spec.Version, spec.Alias, spec.Nodes = version, alias, map[awssim.NodeKind]int{kind: 2}
	return spec
}

func TestAnAL2AliasBlocksAnUpgradePast132UntilItIsChanged(t *testing.T) {
	f := newFixture(t).importEKS(withKarpenter("1.32", "al2@latest", awssim.Karpenter)).submit("1.33", fleet.Options{})
	requireWords(t, f.finding(eks.CauseKarpenterAMI, fleet.Blocker), "has no AMI for v1.33", "EC2NodeClass default: al2@latest: Amazon Linux 2 ends at v1.32")
	f.decide(fleet.Approve)
	f.awaitState(fleet.NeedsAttention)
	f.requireUpdates()

	f.eks.SetAlias("al2023@latest")
	f.decide(fleet.Retry)
	f.requireSuccess("1.33", "general 1.33")
}

func TestAnAliasThatLosesItsAMIAfterTheControlPlaneHoldsOnlyVerify(t *testing.T) {
	f := newFixture(t).requestEKS(withKarpenter("1.33", "al2023@v20251007", awssim.Karpenter))
	f.before("Cluster", func() { f.eks.SetAlias("al2023@v20250610") })
	f.decide(fleet.Approve)
	u := f.awaitUpgrade("the class to be blamed", func(u fleet.Upgrade) bool { return diagnosis(u).Cause == eks.CauseKarpenterAMI })
	f.requireUpdates(bothUpdates...)
	requireWords(t, f.finding(eks.CauseKarpenterAMI, fleet.Warn), "SSM has no /aws/service/eks/optimized-ami/1.34/")
	requireWords(t, diagnosis(u).Summary, "still resolves al2023@v20250610 to the AMI of its old Nodes")
	requireEqual(t, "an alarm so soon after the control plane", diagnosis(u).Alarm, false)

	f.eks.SetAlias("al2023@v20251007")
	f.awaitState(fleet.Succeeded)
}

func TestFixedAMIsAndABlockingPDBAreWarnedOfAndThenExplainTheWait(t *testing.T) {
	f := newFixture(t).importEKS(withKarpenter("1.33", "", awssim.KarpenterPinned))
	f.eks.SetDisruptionBudget(awssim.KarpenterPinned, "0")
	f = f.submit("1.34", fleet.Options{})
	requireWords(t, f.finding(eks.CauseKarpenterAMI, fleet.Warn), "are fixed", "EC2NodeClass pinned: it selects AMIs by ami-")
	requireWords(t, f.finding(eks.CauseKarpenterBlocked, fleet.Warn), "NodePool pinned")
	f.decide(fleet.Approve)
	requireEqual(t, "alarm", diagnosis(f.awaitStatus("2 Karpenter Nodes; EC2NodeClass pinned selects AMIs by ami-")).Alarm, true)
	f.eks.PinAMI("1.34")
	f.awaitStatus("the disruption budgets of NodePool pinned allow no drifted Node to be replaced")
	f.eks.SetDisruptionBudget(awssim.KarpenterPinned, "1")
	f.requireSuccess(bothUpdates...)
}

func TestPreflightSaysNothingOfKarpenterWhereItDoesNotRun(t *testing.T) {
	w := newFixture(t)
	for name, nodes := range map[string]map[awssim.NodeKind]int{"plain": nil, "auto": {awssim.AutoMode: 1}} {
		f := w.importEKS(awssim.EKSSpec{Name: name, Nodes: nodes})
		f.eks.Forbid("nodepools", "nodeclaims")
		before := f.calls("ssm:")
		results := f.submit("1.34", fleet.Options{}).upgrade().Preflight.Results
		if slices.ContainsFunc(results, func(r fleet.Result) bool { return strings.Contains(string(r.Cause)+r.Message, "arpenter") }) || f.calls("ssm:") > before {
			t.Errorf("%s has %+v", name, results)
		}
	}
}

func TestADeniedReadOfKarpenterOrSSMIsUncheckedAndNamesTheRule(t *testing.T) {
	f := newFixture(t).importEKS(withKarpenter("1.33", "", awssim.Karpenter))
	f.aws.Deny("ssm:GetParameter")
	f = f.submit("1.34", fleet.Options{})
	requireWords(t, f.finding(eks.CauseKarpenterAMI, fleet.Unchecked), "IAM denies ssm:GetParameter on arn:aws:ssm:eu-west-1::parameter/aws/service/", "EC2NodeClass default")
	f.decide(fleet.Cancel)

	f.eks.Forbid("ec2nodeclasses")
	f = f.submit("1.34", fleet.Options{})
	requireWords(t, f.finding(eks.CauseKarpenterAMI, fleet.Unchecked), `verb list, resource ec2nodeclasses, API group "karpenter.k8s.aws"`)
	f.decide(fleet.Approve)
	f.requireSuccess(bothUpdates...)
}
