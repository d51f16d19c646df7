package aws

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"slipway/internal/fault"
	awssim "slipway/internal/sandbox/aws"
	"slipway/internal/vpc"
)

// addBusyVPCs adds VPCs that have something of each kind, under names that are out of order.
func (w *world) addBusyVPCs(n int) (last *awssim.VPC) {
	for i := range n {
		last = w.home.AddVPC(awssim.VPCSpec{Name: fmt.Sprint("net-", i)})
		last.AddEKS(fmt.Sprint("eks-", i), fmt.Sprint("https://eks-", i))
		last.AddKops(fmt.Sprint("kops-", i))
		last.AddSharedEKS(fmt.Sprint("guest-", i))
		last.AddDatabase(fmt.Sprint("proxied-", i), "multitenant-rds-dbproxy")
		last.AddDatabase(fmt.Sprint("direct-", i), "multitenant-rds")
		last.AddDatabase(fmt.Sprint("unshared-", i), "single-tenant-rds")
		last.AddBucket("test")
		last.AddBucket("dev")
	}
	return last
}

func TestASurveyReadsAllOfAVPCInOrder(t *testing.T) {
	w := newWorld(t)
	network := w.addBusyVPCs(1)
	got := w.survey("")[0]

	bucket := func(env string) vpc.Bucket {
		name := "mattermost-cloud-" + env + "-provisioning-" + network.ID
		return vpc.Bucket{Name: name, ARN: "arn:aws:s3:::" + name}
	}
	const rds = "arn:aws:rds:eu-west-1:111111111111:cluster:"
	equal(t, "the VPC", got, vpc.VPC{
		ID: network.ID, Name: "net-0", Scope: home, AccountID: awssim.DefaultAccountID, CIDRs: []string{"10.0.0.0/16"}, Tags: network.AllTags()[network.ID],
		Subnets: got.Subnets, SecurityGroups: got.SecurityGroups,
		Occupants: []vpc.Occupant{
			{Type: vpc.EKS, Name: "eks-0", Endpoint: "https://eks-0"}, {Type: vpc.EKS, Name: "guest-0"}, {Type: vpc.Kops, Name: "kops-0"},
		},
		Databases: []vpc.Database{
			{ID: "direct-0", ARN: rds + "direct-0", Engine: "PostgreSQL/Aurora", Type: "multitenant-rds"},
			{ID: "proxied-0", ARN: rds + "proxied-0", Engine: "PostgreSQL/Aurora", Type: "multitenant-rds-dbproxy", PgBouncer: true},
		},
		Buckets: []vpc.Bucket{bucket("dev"), bucket("test")},
	})
	equal(t, "what it lacks", got.MissingParts(), nil)
	public := got.Subnets[slices.IndexFunc(got.Subnets, func(s vpc.Subnet) bool { return s.ID == network.PublicSubnets[0] })]
	equal(t, "a subnet", public, vpc.Subnet{
		ID: public.ID, Zone: "eu-west-1a", CIDR: "10.0.128.0/18", FreeAddresses: 15355, Tags: vpc.Tags{"SubnetType": "public"},
	})
	if !slices.IsSortedFunc(got.Subnets, func(a, b vpc.Subnet) int { return strings.Compare(a.ID, b.ID) }) ||
		!slices.IsSortedFunc(got.SecurityGroups, func(a, b vpc.SecurityGroup) int { return strings.Compare(a.ID, b.ID) }) {
		t.Errorf("out of order: %v, %v", got.Subnets, got.SecurityGroups)
	}
}

func TestOnlyBlocksInUseAreListedAndThePrimaryFirst(t *testing.T) {
	w := newWorld(t)
	w.answer("DescribeVpcs", http.StatusOK, `<DescribeVpcsResponse><vpcSet><item><vpcId>vpc-1</vpcId><cidrBlock>172.16.0.0/16</cidrBlock>
		<cidrBlockAssociationSet>
			<item><cidrBlock>100.65.0.0/16</cidrBlock><cidrBlockState><state>associated</state></cidrBlockState></item>
			<item><cidrBlock>100.64.0.0/16</cidrBlock><cidrBlockState><state>disassociated</state></cidrBlockState></item>
		</cidrBlockAssociationSet>
		<ipv6CidrBlockAssociationSet>
			<item><ipv6CidrBlock>2001:db8::/56</ipv6CidrBlock><ipv6CidrBlockState><state>associated</state></ipv6CidrBlockState></item>
		</ipv6CidrBlockAssociationSet></item></vpcSet></DescribeVpcsResponse>`)
	w.addBusyVPCs(1) // missing from that answer, like one that is made during the survey
	equal(t, "blocks", w.survey("")[0].CIDRs, []string{"172.16.0.0/16", "100.65.0.0/16", "2001:db8::/56"})
}

func TestCallsDoNotGrowWithVPCs(t *testing.T) {
	for _, n := range []int{3, 60} {
		w := newWorld(t)
		w.SetPageSize(1000)
		w.addBusyVPCs(n)
		want := map[string]int{
			"ec2:DescribeVpcs": 1, "ec2:DescribeSubnets": 1, "ec2:DescribeSecurityGroups": 1, "ec2:DescribeInstances": 1,
			"ec2:DescribeNetworkInterfaces": 1, "eks:ListClusters": 1, "eks:DescribeCluster": n, "tag:GetResources": 2,
		}
		first := w.survey("")
		equal(t, "calls of the first pass", w.newCalls(), want)
		delete(want, "eks:DescribeCluster")
		equal(t, "the second pass", w.survey(""), first)
		equal(t, "calls of the second pass", w.newCalls(), want)
	}
}

func TestShortPagesAndThrottlingChangeNothing(t *testing.T) {
	w := newWorld(t)
	w.addBusyVPCs(7)
	w.SetPageSize(1000)
	want := w.survey("")

	w.allowAttempts(50)
	w.SetPageSize(2)
	w.SetThrottle(2)
	equal(t, "VPCs", w.survey(""), want)
}

func TestACallIsTriedAsOftenAsTheConfigSays(t *testing.T) {
	w := newWorld(t)
	w.Intercept(func(awssim.Call) awssim.Outcome { return awssim.Fail })
	// 40 is more than the SDK's own quota of retries allows.
	for attempts, want := range map[int]int{0: defaultAttempts, 40: 40} {
		w.allowAttempts(attempts)
		_, err := w.cloud.Survey(t.Context(), home, "")
		fails(t, err, fault.Unavailable)
		equal(t, "tries", w.newCalls()["ec2:DescribeVpcs"], want)
	}
}

func TestASurveyOfOneVPC(t *testing.T) {
	w := newWorld(t)
	id := w.addBusyVPCs(3).ID
	want := slices.DeleteFunc(w.survey(""), func(v vpc.VPC) bool { return v.ID != id })
	equal(t, "the VPC", w.survey(id), want)

	w.newCalls()
	equal(t, "an unknown VPC", w.survey("vpc-0"), nil)
	equal(t, "its calls", w.newCalls(), map[string]int{"ec2:DescribeVpcs": 1})
}

func TestADeniedReadOfTheNetworkFailsTheSurvey(t *testing.T) {
	w := newWorld(t)
	id := w.addBusyVPCs(1).ID
	for _, action := range []string{"ec2:DescribeVpcs", "ec2:DescribeSubnets", "ec2:DescribeSecurityGroups"} {
		w.Deny(action)
		_, err := w.cloud.Survey(t.Context(), home, id)
		fails(t, err, fault.Refused, id, "default/eu-west-1", "IAM denies "+action)
	}
}

func TestADeniedLookUpIsAProblemOfEveryVPCAndTheRestIsListed(t *testing.T) {
	for _, action := range []string{"ec2:DescribeInstances", "ec2:DescribeNetworkInterfaces", "eks:ListClusters", "eks:DescribeCluster", "tag:GetResources"} {
		t.Run(action, func(t *testing.T) {
			w := newWorld(t)
			w.addBusyVPCs(2)
			w.Deny(action)
			for _, v := range w.survey("") {
				problem, other := v.OccupantsProblem, v.SharedProblem
				if action == "tag:GetResources" {
					problem, other = other, problem
				}
				says(t, problem, "default/eu-west-1", "IAM denies "+action)
				if other != "" || len(v.Occupants) < 2 {
					t.Errorf("the rest of the survey suffered: %q, %v", other, v.Occupants)
				}
			}
		})
	}
}
