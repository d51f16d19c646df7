package jobs_test

import (
	"slices"
	"strings"
	"testing"

	"slipway/internal/eks"
	"slipway/internal/eks/ekstypes"
	"slipway/internal/fault"
	"slipway/internal/fleet"
	awssim "slipway/internal/sandbox/aws"
	"slipway/internal/testkit"
)

var customAMI = awssim.EKSSpec{Addons: noAddons, Groups: []awssim.EKSGroup{{Name: "general", Nodes: 2, AMIType: "CUSTOM"}}}

func templateVersion(n string) fleet.Options {
	return fleet.Options{Fields: ekstypes.Options{LaunchTemplates: map[string]string{"General": n}}.Fields()}
}

func TestARequestThatEKSShouldNeverSeeIsRefused(t *testing.T) {
	w := newFixture(t)
	plain, newest := w.importEKS(small), w.importEKS(awssim.EKSSpec{Name: "newest", Version: "1.35"})
	spec := customAMI
	spec.Name = "custom"
	custom := w.importEKS(spec)
	for _, test := range []struct {
		eksFixture
		version string
		options fleet.Options
		words   string
	}{
		{plain, "1.32", fleet.Options{}, "would be a downgrade"},
		{plain, "v1.32.9", fleet.Options{}, "would be a downgrade"},
		{plain, "1.35", fleet.Options{}, "would skip a minor version: upgrade to v1.34 first"},
		{plain, "2.34", fleet.Options{}, "would skip a minor"},
		{plain, "1.33", fleet.Options{}, "already at v1.33"},
		{newest, "1.36", fleet.Options{}, "EKS does not offer v1.36 in eu-west-1"},
		{plain, "1.34", fleet.Options{Fields: ekstypes.Options{Force: []string{"nope"}}.Fields()}, `no single node group named "nope"`},
		{plain, "1.34", fleet.Options{EtcdVersion: "3.5.21"}, "EKS upgrades etcd itself"},
		{plain, "1.34", templateVersion("2"), "takes no launch template version"},
		{custom, "1.34", fleet.Options{}, "has a custom AMI"},
		{custom, "1.34", templateVersion("1"), "already runs"},
		{custom, "1.34", templateVersion("9"), "version 9"},
	} {
		_, err := test.try(test.version, test.options)
		requireError(t, err, fault.Invalid, test.words)
	}
	requireEqual(t, "writes", plain.calls("eks:Update"), 0)
}

// As reported in eksctl-io/eksctl#5999, where a version was sent for a custom AMI.
func TestACustomAMITakesALaunchTemplateVersion(t *testing.T) {
	f := newFixture(t).importEKS(customAMI)
	f = f.submit("1.34", templateVersion(f.eks.AddTemplateVersion("general", "1.34")))
	f.decide(fleet.Approve)
	f.requireSuccess("1.34", "general 2")

	_, err := f.try("1.34", templateVersion("1"))
	requireError(t, err, fault.Invalid, "already runs v1.34 from version 2")
	_, err = f.try("1.35", templateVersion("1"))
	requireError(t, err, fault.Invalid, "1 could be a downgrade")
}

func TestACustomAMIThatWouldPassTheControlPlaneIsBlocked(t *testing.T) {
	f := newFixture(t).importEKS(customAMI)
	f = f.submit("1.34", templateVersion(f.eks.AddTemplateVersion("general", "1.35")))
	requireWords(t, f.finding(fleet.CauseImage, fleet.Blocker), "amazon-eks-node-al2023-1.35")
}

func TestACustomAMIWithTheOldKubeletIsNoSuccessWhateverEKSSays(t *testing.T) {
	f := newFixture(t).importEKS(customAMI)
	f.aws.Deny("ec2:DescribeImages") // or preflight would tell by its name
	f = f.submit("1.34", templateVersion(f.eks.AddTemplateVersion("general", "1.33")))
	f.decide(fleet.Approve)
	u := f.awaitUpgrade("the kubelet to be blamed", func(u fleet.Upgrade) bool { return diagnosis(u).Cause == fleet.CauseKubelet })
	requireEqual(t, "phase", u.Plan.Steps[u.Current()].Phase, fleet.PhaseWorkers)
}

// As reported in aws/containers-roadmap#1693, where small subnets blocked an upgrade.
func TestPreflightBlocksWhatEKSWouldAcceptAndThenFail(t *testing.T) {
	f := newFixture(t).importEKS(small)
	subnets := f.eks.VPC.Subnets()
	f.eks.VPC.SetFreeAddresses(subnets[0], 4)
	f.eks.VPC.SetFreeAddresses(subnets[1], 5)
	f.eks.SetInsights(
		awssim.EKSInsight{Name: "Deprecated APIs", Status: "ERROR", Reason: "in use"}, awssim.EKSInsight{Name: "Skew", Status: "WARNING"},
		awssim.EKSInsight{Name: "Later", Status: "ERROR", Version: "1.35"}, awssim.EKSInsight{Name: "Health", Status: "UNKNOWN"},
	)
	f = f.submit("1.34", fleet.Options{})
	requireEqual(t, "addresses", f.finding(eks.CauseAddresses, fleet.Blocker), "EKS needs five free addresses in each cluster subnet: Subnet "+subnets[0]+": 4 free")
	requireWords(t, f.finding(eks.CauseInsight, fleet.Blocker), "EKS reports errors for v1.34, as of ", "before this check): Insight “Deprecated APIs”: in use")
	requireWords(t, f.finding(eks.CauseInsight, fleet.Warn), "Skew")
	requireWords(t, f.finding(eks.CauseInsight, fleet.Unchecked), "Health")
	f.finding(fleet.CausePDB, fleet.Pass) // one of those that any cluster gets

	f.decide(fleet.Approve)
	f.awaitState(fleet.NeedsAttention)
	f.requireUpdates()
}

func TestADeniedCheckNamesItsActionAndIsNoPass(t *testing.T) {
	f := newFixture(t).importEKS(small)
	f.aws.Deny("eks:ListInsights", "ec2:DescribeSubnets")
	f = f.submit("1.34", fleet.Options{})
	requireWords(t, f.finding(eks.CauseInsight, fleet.Unchecked), "IAM denies eks:ListInsights")
	requireWords(t, f.finding(eks.CauseAddresses, fleet.Unchecked), "IAM denies ec2:DescribeSubnets")
}

func TestAnAL2GroupBlocksOnlyPast132(t *testing.T) {
	w := newFixture(t)
	groups := []awssim.EKSGroup{{Name: "general", Nodes: 1, AMIType: "AL2_ARM_64"}, {Name: "new", Nodes: 1}}
	w.importEKS(awssim.EKSSpec{Name: "a", Version: "1.31", Groups: groups}).submit("1.32", fleet.Options{}).finding(eks.CauseAL2, fleet.Pass)
	f := w.importEKS(awssim.EKSSpec{Name: "b", Version: "1.32", Groups: groups}).submit("1.33", fleet.Options{})
	requireEqual(t, "blocker", f.finding(eks.CauseAL2, fleet.Blocker), "EKS has no AMI on Amazon Linux 2 for v1.33: Nodegroup general: AL2_ARM_64")
}

func TestALaggingGroupBlocksUntilAPlanHasBroughtItUp(t *testing.T) {
	spec := awssim.EKSSpec{Addons: noAddons, Groups: []awssim.EKSGroup{{Name: "general", Nodes: 1, Version: "1.32"}, {Name: "new", Nodes: 1}}}
	f := newFixture(t).requestEKS(spec)
	requireWords(t, f.finding(eks.CauseLaggingGroup, fleet.Blocker), "request v1.33", "Nodegroup general: at v1.32")
	requireWords(t, strings.Join(messages(f.named("prod")), ""), "1 Node not yet at the control plane's v1.33")
	f.decide(fleet.Cancel)

	f = f.submit("1.33", fleet.Options{})
	f.decide(fleet.Approve)
	f.requireSuccess("general 1.33")
	requireEqual(t, "blockers", len(f.submit("1.34", fleet.Options{}).upgrade().Preflight.Blockers()), 0)
}

func TestPreflightSaysWhichAddonsDoNotSupportTheTarget(t *testing.T) {
	w := newFixture(t)
	w.aws.SetAddonVersions("coredns", awssim.AddonVersion{Version: "v1.12.1-eksbuild.2", Kubernetes: []string{"1.33"}, DefaultFor: []string{"1.33"}})
	w.aws.SetAddonVersions("vpc-cni", release("v1.18.6-eksbuild.1", "1.33"), release("v1.19.0-eksbuild.1", "1.34*"))
	f := w.requestEKS(awssim.EKSSpec{Addons: []awssim.EKSAddon{{Name: "coredns"}, {Name: "vpc-cni", Version: "v1.18.6-eksbuild.1"}}})
	requireWords(t, f.finding(eks.CauseAddon, fleet.Blocker), "Addon coredns: EKS offers no version")
	requireWords(t, f.finding(eks.CauseAddon, fleet.Warn), "Addon vpc-cni: v1.18.6-eksbuild.1, to become v1.19.0-eksbuild.1")
	requireWords(t, strings.Join(f.upgrade().Plan.Warnings, ""), "yours to upgrade if you run them: kube-proxy")
}

func TestTheUpgradeStaysOpenWhileNodesThatEKSDoesNotManageAreOld(t *testing.T) {
	spec := small
	spec.Nodes = map[awssim.NodeKind]int{awssim.AutoMode: 1, awssim.Karpenter: 1, awssim.Fargate: 2, awssim.SelfManaged: 1}
	f := newFixture(t).requestEKS(spec)
	requireWords(t, strings.Join(f.upgrade().Plan.Warnings, "\n"),
		"Auto Mode Nodes. EKS replaces them by itself", "Karpenter Nodes. If", "Fargate Nodes. You must restart", "self-managed Nodes. You must replace")
	f.decide(fleet.Approve)
	u := f.awaitStatus("not at v1.34: 1 self-managed Node and 2 Fargate Nodes")
	requireEqual(t, "alarm", diagnosis(u).Alarm, true)
	f.eks.ReplaceNodes(awssim.Fargate)
	f.awaitUpgrade("only one to be left", func(u fleet.Upgrade) bool { return strings.HasSuffix(u.Status, ": 1 self-managed Node") })
	f.eks.ReplaceNodes(awssim.SelfManaged)
	f.requireSuccess(bothUpdates...)
}

func TestAnEmptyGroupThatIsAddedLaterKeepsTheUpgradeOpen(t *testing.T) {
	f := newFixture(t).requestEKS(small)
	f.eks.AddGroup(awssim.EKSGroup{Name: "late"})
	f.decide(fleet.Approve)
	f.awaitStatus("upgrade or delete Nodegroup late")
	f.eks.DeleteGroup("late")
	f.requireSuccess(bothUpdates...)
}

func TestGroupsGoInTheOrderAskedForAndWaitForASecondApproval(t *testing.T) {
	f := newFixture(t).importEKS(awssim.EKSSpec{Addons: noAddons})
	request := testkit.Must(fleet.ParseRequest("v1.34.1", fleet.Images{}, true))
	request.Order = []string{"memory"}
	u := testkit.Must(f.upgrades.Request(f.ctx(), operator, f.named("prod").ID, request))
	requireEqual(t, "the patch is warned of", slices.Contains(u.Plan.Warnings, "EKS picks the patch of v1.34 itself, so it may not be v1.34.1"), true)
	f.id = u.ID
	f.decide(fleet.Approve)
	f.awaitStatus("second approval")
	f.requireUpdates("1.34")
	f.decide(fleet.Approve)
	f.requireSuccess("1.34", "memory 1.34", "general 1.34")
}
