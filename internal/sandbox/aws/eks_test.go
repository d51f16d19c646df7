package awssim

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"github.com/aws/aws-sdk-go-v2/service/eks"
	"github.com/aws/aws-sdk-go-v2/service/eks/types"

	"slipway/internal/sandbox/k8s"
	"slipway/internal/sandbox/sim"
	"slipway/internal/sandbox/simtest"
	"slipway/internal/testkit"
)

const invalidParameter = "InvalidParameterException"

// eksRig is an EKS cluster whose timer is stopped, and an SDK client for it.
type eksRig struct {
	*EKSCluster
	t   *testing.T
	sdk *eks.Client
}

func startEKS(t *testing.T, es EKSSpec) eksRig {
	t.Helper()
	t.Parallel()
	a, region := startAWS(t)
	es.Name = "shop"
	c := region.AddEKSCluster(es)
	c.Hold(true)
	return eksRig{c, t, eks.NewFromConfig(a.config())}
}

func (r eksRig) want(what string, got any, want string) {
	r.t.Helper()
	if fmt.Sprint(got) != want {
		r.t.Errorf("%s: got %v, want %s", what, got, want)
	}
}

func (r eksRig) upgrade(version, token string) (*eks.UpdateClusterVersionOutput, error) {
	return r.sdk.UpdateClusterVersion(r.t.Context(), &eks.UpdateClusterVersionInput{Name: &r.Name, Version: &version, ClientRequestToken: &token})
}

func (r eksRig) roll(group string, in eks.UpdateNodegroupVersionInput) (*eks.UpdateNodegroupVersionOutput, error) {
	in.ClusterName, in.NodegroupName = &r.Name, &group
	return r.sdk.UpdateNodegroupVersion(r.t.Context(), &in)
}

func (r eksRig) updateCNI(version string) (*eks.UpdateAddonOutput, error) {
	return r.sdk.UpdateAddon(r.t.Context(), &eks.UpdateAddonInput{ClusterName: &r.Name, AddonName: new(addonCNI), AddonVersion: &version})
}

func (r eksRig) follow(in eks.DescribeUpdateInput) *types.Update {
	in.Name = &r.Name
	return testkit.Must(r.sdk.DescribeUpdate(r.t.Context(), &in)).Update
}

func TestTheSignalsOfAControlPlaneUpdateChangeAtDifferentSteps(t *testing.T) {
	r := startEKS(t, EKSSpec{})
	id := testkit.Must(r.upgrade("1.34", "a")).Update.Id
	var seen []string
	for range 6 {
		r.Step(1)
		c := testkit.Must(r.sdk.DescribeCluster(t.Context(), &eks.DescribeClusterInput{Name: &r.Name})).Cluster
		seen = append(seen, fmt.Sprintf("%s %s %s %d", c.Status, *c.Version, r.follow(eks.DescribeUpdateInput{UpdateId: id}).Status, r.Server.KubeVersion.Load().Minor()))
	}
	r.want("steps", strings.Join(slices.Compact(seen), ", "),
		"ACTIVE 1.33 InProgress 33, UPDATING 1.33 InProgress 33, UPDATING 1.34 InProgress 33, UPDATING 1.34 Successful 33, ACTIVE 1.34 Successful 34")
}

func TestEKSRefusesWhatAWSDoesAndRollsBack(t *testing.T) {
	r := startEKS(t, EKSSpec{})
	for _, version := range []string{"1.33", "1.35", "1.99", "next"} {
		r.want(version, errorCode(r.upgrade(version, version)), invalidParameter)
	}
	r.SetPatching(true)
	r.want("while patching", errorCode(r.upgrade("1.32", "a")), "ResourceInUseException")
	r.SetPatching(false)

	first := testkit.Must(r.upgrade("1.32", "a")).Update
	r.want("type", first.Type, "VersionRollback")
	r.want("the same token", *testkit.Must(r.upgrade("1.32", "a")).Update.Id, *first.Id)
	r.want("a group meanwhile", errorCode(r.roll("general", eks.UpdateNodegroupVersionInput{})), "ResourceInUseException")
	r.ForgetTokens(true)
	r.want("a forgotten token", errorCode(r.upgrade("1.32", "a")), "ResourceInUseException")
	r.Settle()
	r.want("version", r.Version(), "1.32")
	r.want("updates", len(r.Updates()), "1")
}

func TestAnAddonUpdateDropsWhatIsNotResentAndRollsOutLate(t *testing.T) {
	r := startEKS(t, EKSSpec{Addons: []EKSAddon{{Name: addonCNI, Role: otherRole, Configuration: "{}", Edited: true}}})
	r.want("two minors", errorCode(r.updateCNI("v1.21.1-eksbuild.1")), invalidParameter)
	r.FailNext(EKSResource{Addon: addonCNI}, "ConfigurationConflict")
	testkit.Must(r.updateCNI("v1.20.4-eksbuild.10"))
	r.Settle()
	a := testkit.Must(r.sdk.DescribeAddon(t.Context(), &eks.DescribeAddonInput{ClusterName: &r.Name, AddonName: new(addonCNI)})).Addon
	r.want("after a failure", []any{a.Status, *a.AddonVersion, a.ServiceAccountRoleArn, a.ConfigurationValues, r.Addon(addonCNI).Edited},
		"[UPDATE_FAILED v1.20.4-eksbuild.10 <nil> <nil> false]")

	id := testkit.Must(r.updateCNI("v1.20.4-eksbuild.10")).Update.Id
	r.want("out of scope", errorCode(r.sdk.DescribeUpdate(t.Context(), &eks.DescribeUpdateInput{Name: &r.Name, UpdateId: id})), "ResourceNotFoundException")
	r.Step(3)
	r.want("status", r.follow(eks.DescribeUpdateInput{UpdateId: id, AddonName: new(addonCNI)}).Status, "Successful")
	rolled := func() bool {
		ds := r.Store.Get(k8s.Key{Kind: k8s.KindDaemonSet, Namespace: "kube-system", Name: "aws-node"})
		return ds.Status.ObservedGeneration == 2 && ds.Status.UpdatedNumberScheduled == 5
	}
	r.want("rolled at once", rolled(), "false")
	r.Settle()
	r.want("rolled in the end", rolled(), "true")
}

func TestABlockedDrainFailsAGroupUnlessForced(t *testing.T) {
	r := startEKS(t, EKSSpec{Groups: []EKSGroup{{Name: "general", Nodes: 3, Version: "1.32"}}})
	r.BlockDrain("general", true)
	id := testkit.Must(r.roll("general", eks.UpdateNodegroupVersionInput{})).Update.Id
	r.Settle()
	problem := r.follow(eks.DescribeUpdateInput{UpdateId: id, NodegroupName: new("general")}).Errors[0]
	r.want("error", []any{problem.ErrorCode, problem.ResourceIds}, "[PodEvictionFailure ["+r.Store.Get(blockingPod).Spec.NodeName+"]]")
	r.want("after the failure", []any{r.Group("general").Status, r.Group("general").Version, r.nodesAt("1.32"), r.nodesAt("1.33")}, "[ACTIVE 1.32 2 1]")
	r.want("cordoned after the failure", r.cordoned(), "0")

	testkit.Must(r.roll("general", eks.UpdateNodegroupVersionInput{Force: true}))
	r.Step(3)
	r.want("at success", []any{r.Updates()[1].Status, r.nodesAt("1.32"), r.nodesAt("1.33")}, "[Successful 1 3]")
	r.Settle()
	r.want("old Nodes in the end", r.nodesAt("1.32"), "0")
}

func (r eksRig) cordoned() (n int) {
	for _, node := range r.Store.List(k8s.KindNode) {
		n += sim.Count(node.Spec.Unschedulable)
	}
	return n
}

func TestAGroupsUpdateCordonsEveryOldNodeOnceANewOneIsReady(t *testing.T) {
	r := startEKS(t, EKSSpec{Groups: []EKSGroup{{Name: "general", Nodes: 6, Version: "1.32"}}})
	testkit.Must(r.roll("general", eks.UpdateNodegroupVersionInput{}))
	r.Step(1)
	r.want("before", r.cordoned(), "0")
	r.Step(1)
	r.want("old and cordoned", []int{r.nodesAt("1.32"), r.cordoned()}, "[5 5]")
}

func TestAGroupsAMITypeDecidesWhichUpdatesItAccepts(t *testing.T) {
	r := startEKS(t, EKSSpec{Groups: []EKSGroup{
		{Name: "old", Nodes: 1, Version: "1.32", AMIType: "AL2_x86_64"}, {Name: "own", Nodes: 2, Version: "1.32", AMIType: amiCustom},
	}})
	r.want("AL2", errorCode(r.roll("old", eks.UpdateNodegroupVersionInput{})), invalidParameter)
	r.want("a version for a custom AMI", errorCode(r.roll("own", eks.UpdateNodegroupVersionInput{Version: new("1.33")})), invalidParameter)

	id := testkit.Must(r.sdk.DescribeNodegroup(t.Context(), &eks.DescribeNodegroupInput{ClusterName: &r.Name, NodegroupName: new("own")})).Nodegroup.LaunchTemplate.Id
	client, second := ec2.NewFromConfig(r.aws.config()), &ec2.DescribeLaunchTemplateVersionsInput{LaunchTemplateId: id, Versions: []string{"2"}}
	r.want("no such version", errorCode(client.DescribeLaunchTemplateVersions(t.Context(), second)), "InvalidLaunchTemplateId.VersionNotFound")
	number := r.AddTemplateVersion("own", "1.33")
	r.want("image", (*testkit.Must(client.DescribeLaunchTemplateVersions(t.Context(), second)).LaunchTemplateVersions[0].LaunchTemplateData.ImageId)[:4], "ami-")
	testkit.Must(r.roll("own", eks.UpdateNodegroupVersionInput{LaunchTemplate: &types.LaunchTemplateSpecification{Id: id, Version: &number}}))
	r.Settle()
	r.want("new Nodes", r.nodesAt("1.33"), "2")
}

func TestOnlyKarpenterAndAutoModeNodesFollowTheControlPlane(t *testing.T) {
	r := startEKS(t, EKSSpec{Groups: []EKSGroup{}, Nodes: map[NodeKind]int{Karpenter: 2, AutoMode: 1, KarpenterPinned: 1, Fargate: 1, SelfManaged: 1}})
	r.ConsoleUpdate(EKSResource{}, "1.34")
	r.SetTick(time.Millisecond)
	r.Hold(false)
	for deadline := time.Now().Add(time.Minute); r.nodesAt("1.34") < 3 && time.Now().Before(deadline); {
		time.Sleep(time.Millisecond)
	}
	r.Settle()
	r.want("old Nodes", r.nodesAt("1.33"), "3")
	r.ReplaceNodes(Fargate)
	r.want("old Nodes without Fargate's", r.nodesAt("1.33"), "2")
	r.want("calls", len(r.aws.CallTimes("eks:")), "0")
}

func TestTheSDKReadsVersionsInsightsAndSubnets(t *testing.T) {
	r := startEKS(t, EKSSpec{})
	versions := testkit.Must(r.sdk.DescribeClusterVersions(t.Context(), &eks.DescribeClusterVersionsInput{ClusterVersions: []string{"1.31", "1.32"}})).ClusterVersions
	r.want("support", []any{versions[0].VersionStatus, time.Until(*versions[0].EndOfStandardSupportDate) < 46*24*time.Hour, versions[1].VersionStatus},
		"[STANDARD_SUPPORT true EXTENDED_SUPPORT]")
	dns := testkit.Must(r.sdk.DescribeAddonVersions(t.Context(), &eks.DescribeAddonVersionsInput{AddonName: new(addonDNS), KubernetesVersion: new("1.34")})).Addons[0].AddonVersions
	r.want("coredns", []any{len(dns), *dns[1].AddonVersion, dns[1].Compatibilities[0].DefaultVersion}, "[3 v1.12.3-eksbuild.10 true]")

	r.SetInsights(EKSInsight{Name: "a", Status: "ERROR"}, EKSInsight{Name: "b", Status: "ERROR", Category: "MISCONFIGURATION"})
	filter := &types.InsightsFilter{Categories: []types.Category{types.CategoryUpgradeReadiness}, KubernetesVersions: []string{"1.34"}}
	insights := testkit.Must(r.sdk.ListInsights(t.Context(), &eks.ListInsightsInput{ClusterName: &r.Name, Filter: filter})).Insights
	r.want("insights", []any{len(insights), insights[0].InsightStatus.Status}, "[1 ERROR]")

	ids := r.VPC.Subnets()[:2]
	r.VPC.SetFreeAddresses(ids[0], 0)
	r.VPC.RemoveSubnet(ids[1])
	subnets := testkit.Must(ec2.NewFromConfig(r.aws.config()).DescribeSubnets(t.Context(),
		&ec2.DescribeSubnetsInput{Filters: []ec2types.Filter{{Name: aws.String("subnet-id"), Values: ids}}})).Subnets
	r.want("subnets", []any{len(subnets), *subnets[0].AvailableIpAddressCount}, "[1 0]")
	id := testkit.Must(r.upgrade("1.34", "a")).Update.Id
	r.Settle()
	r.want("the update", r.follow(eks.DescribeUpdateInput{UpdateId: id}).Errors[0].ErrorCode, "InsufficientFreeAddresses")
}

func (r eksRig) nodesAt(minor string) int { return simtest.CountNodes(r.Server, EKSBuild(minor)) }
