package fleet_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"slipway/internal/fault"
	"slipway/internal/fleet"
	"slipway/internal/testkit"
	"slipway/internal/vpc"
)

// checkup is all that the health checks look at.
type checkup struct {
	fleet.Report
	nodes []fleet.Node
	vpc   vpc.VPC
}

const checkupEndpoint = "https://0A1B.gr7.eu-west-1.eks.amazonaws.com"

// cleanCheckup is of a cluster that claimed its VPC at noon, and has no problem.
func cleanCheckup() *checkup {
	const shared = "kubernetes.io/cluster/c1-external-k8s"
	return &checkup{
		Report: fleet.Report{Endpoint: "https://prod.invalid", Version: "v1.33.5-eks-036c24b", Utilities: []fleet.Utility{{Namespace: "bifrost", Deployments: 1}}},
		nodes:  []fleet.Node{{Name: "a", Version: "v1.33.5", Ready: true, Address: "10.0.0.1"}, {Name: "b", Version: "v1.33.1+k3s1", Ready: true}},
		vpc: vpc.VPC{
			ID: "vpc-1", CIDRs: []string{"10.0.0.0/16", "fd00::/56"}, ReadAt: noon,
			Tags:    vpc.Tags{"Available": "false", "CloudClusterID": "c1"},
			Subnets: []vpc.Subnet{{ID: "s1", Tags: vpc.Tags{"SubnetType": "Private"}}, {ID: "s2", Tags: vpc.Tags{"SubnetType": "Utility", shared: "shared"}}},
			SecurityGroups: []vpc.SecurityGroup{
				{ID: "g1", Tags: vpc.Tags{"NodeType": "master"}},
				{ID: "g2", Tags: vpc.Tags{"NodeType": "worker"}},
				{ID: "g3", Tags: vpc.Tags{"NodeType": "calls", shared: "shared"}},
			},
			Claims: []vpc.Claim{{ClusterID: "c1", Slot: vpc.Primary, State: vpc.Claimed, ChangedAt: noon}},
		},
	}
}

func (c *checkup) findings() []fleet.Finding {
	cluster := fleet.Cluster{ID: "c1", Report: c.Report, SeenAt: noon.Add(-time.Hour)}
	return append(cluster.HealthFindings(c.nodes, noon), c.vpc.Findings(cluster, c.nodes)...)
}

// checkupCases each change a clean checkup, and give the one message that this leads to, or none.
type checkupCases []struct {
	name   string
	change func(*checkup)
	want   string
}

func (cases checkupCases) run(t *testing.T, check fleet.Check) {
	t.Helper()
	for _, c := range cases {
		t.Run(c.name, func(t *testing.T) {
			seen := cleanCheckup()
			c.change(seen)
			var got, want []string
			for _, f := range seen.findings() {
				got = append(got, string(f.Check), f.Message)
			}
			if c.want != "" {
				want = []string{string(check), "Health Check: " + c.want}
			}
			testkit.WantEqual(t, got, want)
		})
	}
}

func TestAUtilityIsWarnedOfUnlessItWasSeenReady(t *testing.T) {
	checkupCases{
		{"ready", func(*checkup) {}, ""},
		{"empty", func(c *checkup) { c.Utilities[0].Deployments = 0 }, "failed to find any deployments in namespace bifrost"},
		{"not ready", func(c *checkup) { c.Utilities[0].NotReady = []string{"bifrost (0 of 2 pods)"} }, "1 deployment not ready in namespace bifrost: bifrost (0 of 2 pods)"},
		{"forbidden", func(c *checkup) { c.Utilities[0] = fleet.Utility{Namespace: "bifrost", Problem: "forbidden"} }, "could not check the deployments in namespace bifrost: forbidden"},
	}.run(t, fleet.CheckUtility)
}

func TestNodesAreWarnedOfUnlessTheyWereSeenReady(t *testing.T) {
	checkupCases{
		{"not ready", func(c *checkup) { c.nodes[1].Ready = false }, "1 of 2 Nodes not ready: b"},
		{"yet to report", func(c *checkup) { c.nodes[1] = fleet.Node{Name: "b"} }, "1 of 2 Nodes not ready: b"},
		{"forbidden", func(c *checkup) { c.nodes, c.NodesProblem = nil, "forbidden" }, "could not check the Nodes or their kubelets: forbidden"},
	}.run(t, fleet.CheckNodes)
}

func TestAKubeletMayBeOneMinorBehindAndNoneAhead(t *testing.T) {
	at := func(version string) func(*checkup) { return func(c *checkup) { c.nodes[0].Version = version } }
	checkupCases{
		{"a patch ahead", at("v1.33.9"), ""},
		{"a minor ahead", at("v1.34.0"), "1 kubelet newer than the API server's v1.33: a (v1.34.0)"},
		{"a minor behind", at("v1.32.0"), ""},
		{"two minors behind", at("v1.31.14"), "1 kubelet two or more minors behind the API server's v1.33: a (v1.31.14)"},
		{"nothing to compare with", func(c *checkup) { c.Version = "dev" }, `could not check the kubelets: the API server's version "dev" cannot be read`},
	}.run(t, fleet.CheckSkew)
}

func TestACredentialIsWarnedOfFromThirtyDaysBeforeItsEnd(t *testing.T) {
	in := func(left time.Duration) func(*checkup) {
		return func(c *checkup) { c.CredentialExpires = noon.Add(left).In(time.FixedZone("", 3600)) }
	}
	checkupCases{
		{"a second more", in(30*24*time.Hour + time.Second), ""},
		{"thirty days", in(30 * 24 * time.Hour), "the credential expires on 2026-04-01 12:00 UTC"},
		{"a second", in(time.Second), "the credential expires on 2026-03-02 12:00 UTC"},
		{"no time", in(0), "the credential expired on 2026-03-02 12:00 UTC"},
	}.run(t, fleet.CheckCredential)
}

func TestAVPCIsWarnedOfIfItLacksPartsOrTheClusterLivesElsewhere(t *testing.T) {
	const seems = "the cluster seems to live in another VPC than vpc-1: "
	onEKS := func(address, endpoint, problem string) func(*checkup) {
		return func(c *checkup) {
			c.Endpoint, c.nodes[0].Address = checkupEndpoint+":443", address
			c.vpc.Occupants, c.vpc.OccupantsProblem = []vpc.Occupant{{Type: vpc.EKS, Endpoint: endpoint}}, problem
		}
	}
	checkupCases{
		{"no subnets", func(c *checkup) { c.vpc.Subnets = nil }, "vpc-1 has no subnet tagged SubnetType=private, no subnet tagged SubnetType=public"},
		{"no calls group", func(c *checkup) { c.vpc.SecurityGroups = c.vpc.SecurityGroups[:2] }, "vpc-1 has no security group tagged NodeType=calls"},
		{"released", func(c *checkup) { c.vpc.Subnets, c.vpc.Claims[0].State = nil, vpc.Releasing }, ""},
		{"held by another cluster", func(c *checkup) { c.vpc.Subnets, c.vpc.Claims[0].ClusterID = nil, "c2" }, ""},
		{"every Node outside", func(c *checkup) { c.nodes[0].Address = "10.1.0.0" }, seems + "its Nodes are at 10.1.0.0, outside 10.0.0.0/16 and fd00::/56"},
		{"one Node inside", func(c *checkup) { c.nodes[0].Address, c.nodes[1].Address = "10.1.0.0", "fd00::1" }, ""},
		{"EKS lists it, with its Nodes on premises", onEKS("10.1.0.0", checkupEndpoint, ""), ""},
		{"EKS lists another, with the same addresses", onEKS("10.0.0.1", "https://other.eks.amazonaws.com", ""), seems + "no EKS cluster there has its endpoint"},
		{"EKS cannot be asked, and the addresses fit", onEKS("10.0.0.1", "", "denied"), "could not check that the cluster lives in vpc-1: denied"},
		{"it may be another account's", onEKS("10.0.0.1", "", ""), ""},
		{"EKS cannot be asked", onEKS("10.1.0.0", "", "denied"), seems + "its Nodes are at 10.1.0.0, outside 10.0.0.0/16 and fd00::/56"},
	}.run(t, fleet.CheckVPC)
}

func TestDriftIsWarnedOfOnceLagCannotExplainIt(t *testing.T) {
	const drifted = "the tags of vpc-1 have drifted: vpc-1 has Available=true, not false"
	freed := func(after time.Duration, confirmed bool) func(*checkup) {
		return func(c *checkup) {
			c.vpc.Tags["Available"], c.vpc.ReadAt, c.vpc.Claims[0].Confirmed = "true", noon.Add(after), confirmed
		}
	}
	checkupCases{
		{"within the lag", freed(vpc.TagLag-time.Second, false), ""},
		{"after the lag", freed(vpc.TagLag, false), drifted},
		{"once confirmed", freed(time.Second, true), drifted},
		{"not written", func(c *checkup) { c.vpc.Claims[0].State, c.vpc.Claims[0].Problem = vpc.Claiming, "denied" }, "the tags of vpc-1 are not written yet: denied"},
		{"forbidden", func(c *checkup) { c.vpc.Problem = "denied" }, "could not check the tags of vpc-1: denied"},
	}.run(t, fleet.CheckDrift)
}

func TestEachFindingHasItsOwnSubjectAndTheAgeOfItsEvidence(t *testing.T) {
	c := cleanCheckup()
	c.Utilities = []fleet.Utility{{Namespace: "a"}, {Namespace: "b"}}
	c.nodes[0].Version, c.nodes[1].Version, c.nodes[0].Address, c.vpc.Subnets = "v1.34.0", "v1.30.0", "10.1.0.0", nil
	var got []string
	for _, f := range c.findings() {
		got = append(got, f.Subject+f.SeenAt.Format(" at 15"))
	}
	testkit.WantEqual(t, got, []string{"a at 11", "b at 11", "ahead at 11", "behind at 11", "vpc-1 parts at 12", "vpc-1 home at 12"})
}

func TestUtilitiesAreReadAsTyped(t *testing.T) {
	longest := strings.Repeat("a", 63)
	for _, c := range []struct{ typed, want []string }{
		{nil, nil},
		{[]string{}, []string{}},
		{[]string{" Bifrost ", longest, "bifrost"}, []string{"bifrost", longest}},
		{slices.Repeat([]string{"a"}, 32), []string{"a"}},
	} {
		got, err := fleet.CleanUtilities(c.typed)
		testkit.WantEqual(t, err, nil)
		testkit.WantEqual(t, got, c.want)
	}
	for _, name := range []string{"", "a/b", "-a", "a-", "a.b", longest + "a"} {
		_, err := fleet.CleanUtilities([]string{name})
		testkit.WantError(t, err, fault.Invalid, `"`+name+`" is not the name of a namespace`)
	}
	_, err := fleet.CleanUtilities(slices.Repeat([]string{"a"}, 33))
	testkit.WantError(t, err, fault.Invalid, "limit of 32")
}

func TestTheDefaultUtilitiesAreForAClusterThatMayRunInstallations(t *testing.T) {
	defaults, own := []string{"bifrost"}, []string{"mine"}
	for _, c := range []struct {
		cluster fleet.Cluster
		want    []string
	}{
		{fleet.Cluster{}, nil},
		{fleet.Cluster{VPCID: "vpc-1"}, defaults},
		{fleet.Cluster{Settings: fleet.Settings{AllowInstallations: true}}, defaults},
		{fleet.Cluster{Settings: fleet.Settings{Utilities: own}}, own},
		{fleet.Cluster{VPCID: "vpc-1", Settings: fleet.Settings{Utilities: []string{}}}, []string{}},
	} {
		testkit.WantEqual(t, c.cluster.UtilitiesToCheck(defaults), c.want)
	}
}

func TestASnoozeNeedsAReasonAndAnEnd(t *testing.T) {
	longest := strings.Repeat("é", fleet.MaxReason)
	snooze, err := fleet.NewSnooze(operator, " "+longest+"\n", fleet.MaxSnooze, noon)
	testkit.WantEqual(t, err, nil)
	testkit.WantEqual(t, snooze, fleet.Snooze{Until: noon.Add(fleet.MaxSnooze), By: "olga", Reason: longest})
	testkit.WantEqual(t, []bool{snooze.Active(snooze.Until.Add(-1)), snooze.Active(snooze.Until)}, []bool{true, false})

	for _, c := range []struct {
		reason string
		length time.Duration
		cause  string
	}{
		{" \n", time.Hour, "needs a reason"},
		{longest + "e", time.Hour, "longer than"},
		{"known", 0, "must end in the future"},
		{"known", fleet.MaxSnooze + 1, "within 90 d"},
	} {
		_, err := fleet.NewSnooze(operator, c.reason, c.length, noon)
		testkit.WantError(t, err, fault.Invalid, c.cause)
	}
}
