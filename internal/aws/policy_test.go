package aws

import (
	"encoding/json"
	"maps"
	"os"
	"path"
	"slices"
	"strings"
	"testing"

	"slipway/internal/fault"
	awssim "slipway/internal/sandbox/aws"
	"slipway/internal/testkit"
	"slipway/internal/vpc"
)

type statement struct {
	Action    []string
	Condition struct {
		Allowed map[string][]string `json:"ForAllValues:StringLike"`
		Null    map[string]string
	}
}

func documentedPolicy() []statement {
	var policy struct{ Statement []statement }
	testkit.Check(json.Unmarshal(testkit.Must(os.ReadFile("../../docs/iam-policy.json")), &policy))
	return policy.Statement
}

func TestThePolicyAllowsExactlyTheActionsInUse(t *testing.T) {
	w := newWorld(t)
	id := w.addBusyVPCs(1).ID
	w.survey("")
	w.token(prod, blue)
	testkit.Must(w.cloud.Secret(t.Context(), home, w.home.PutSecret("kubeconfig", yamlConfig)))
	for _, remove := range []bool{false, true} {
		testkit.Check(w.cloud.WriteTags(t.Context(), home, vpc.TagWrite{Resources: []string{id}, Tags: vpc.Tags{"a": "b"}, Delete: remove}))
	}

	var allowed []string
	for _, s := range documentedPolicy() {
		allowed = append(allowed, s.Action...)
	}
	slices.Sort(allowed)
	used := w.newCalls()
	used["sts:TagSession"]++ // AWS asks for it on the way, under Pod Identity
	equal(t, "actions", allowed, slices.Sorted(maps.Keys(used)))
}

func TestThePolicyAllowsExactlyTheTagsOfClaims(t *testing.T) {
	policy := documentedPolicy()
	condition := policy[slices.IndexFunc(policy, func(s statement) bool { return slices.Contains(s.Action, "ec2:DeleteTags") })].Condition
	equal(t, "the demand for a key", condition.Null, map[string]string{"aws:TagKeys": "false"})

	w := newWorld(t)
	w.addBusyVPCs(1)
	network, patterns, used := w.survey("")[0], condition.Allowed["aws:TagKeys"], map[string]bool{}
	for _, slot := range []vpc.Slot{vpc.Primary, vpc.Secondary} {
		for _, state := range []vpc.ClaimState{vpc.Claimed, vpc.Releasing} {
			for _, write := range network.Writes(vpc.Claim{ClusterID: "abc", RealName: "prod", Slot: slot, State: state, Owner: "slipway"}) {
				for key := range write.Tags {
					if i := slices.IndexFunc(patterns, func(p string) bool { return testkit.Must(path.Match(p, key)) }); i >= 0 {
						key = patterns[i]
					}
					used[key] = true
				}
			}
		}
	}
	equal(t, "keys", slices.Sorted(slices.Values(patterns)), slices.Sorted(maps.Keys(used)))
}

func document(name string) string { return string(testkit.Must(os.ReadFile("../../docs/" + name))) }

// enterUnderPolicies has Slipway enter the account prod under the documented policies, as edit leaves them.
func (w *world) enterUnderPolicies(edit func(policy string) string) {
	const self = "arn:aws:iam::" + awssim.DefaultAccountID + ":user/sandbox"
	trust := strings.Replace(document("iam-trust-policy.json"), "arn:aws:iam::123456789012:role/slipway", self, 1)
	testkit.Check(w.SetPolicies(self, document("iam-policy.json")))
	testkit.Check(w.SetPolicies(prodRole, document("iam-policy.json"), document("iam-policy-eks.json")))
	testkit.Check(w.SetTrustPolicy(prodRole, edit(trust)))
	w.SetPodIdentity(true)
}

func TestThePoliciesAllowASurveyASecretAndAClaimAndNoOtherTag(t *testing.T) {
	w := newWorld(t)
	w.enterUnderPolicies(func(policy string) string { return policy })
	region := w.Region(prodID, prod.Region)
	region.AddVPC(awssim.VPCSpec{}).AddEKS("a", "https://a")
	network := testkit.Must(w.cloud.Survey(t.Context(), prod, ""))[0]
	equal(t, "problem", network.OccupantsProblem, "")
	testkit.Must(w.cloud.Secret(t.Context(), prod, region.PutSecret("kubeconfig-prod", yamlConfig)))
	_, err := w.cloud.Secret(t.Context(), prod, region.PutSecret("database", yamlConfig))
	fails(t, err, fault.Refused, "IAM denies secretsmanager:GetSecretValue on arn:aws:secretsmanager:us-east-1:"+prodID+":secret:database-")

	writes := network.Writes(vpc.Claim{ClusterID: "abc", Slot: vpc.Primary, State: vpc.Claimed, Owner: "slipway"})
	equal(t, "a claim writes", len(writes) > 0, true)
	for _, write := range writes {
		testkit.Check(w.cloud.WriteTags(t.Context(), prod, write))
	}
	// The statement for launch templates must not undo that of claims.
	err = w.cloud.WriteTags(t.Context(), prod, vpc.TagWrite{Resources: []string{network.ID}, Tags: vpc.Tags{"Name": "mine"}})
	fails(t, err, fault.Refused, "IAM denies ec2:CreateTags on arn:aws:ec2:us-east-1:"+prodID+":vpc/"+network.ID)
}

func TestUnderPodIdentityARoleMustTrustTheTagsOfTheSession(t *testing.T) {
	w := newWorld(t)
	w.enterUnderPolicies(func(policy string) string { return strings.Replace(policy, `, "sts:TagSession"`, "", 1) })
	_, err := w.cloud.Survey(t.Context(), prod, "")
	fails(t, err, fault.Refused, "IAM denies sts:TagSession on "+prodRole)
}

func TestThePolicyPassesTheUsualRolesOfAddonsAndNoOthers(t *testing.T) {
	w := newWorld(t)
	w.enterUnderPolicies(func(policy string) string { return policy })
	passes := func(role, service string) bool {
		return len(testkit.Must(w.simulate(Permission{
			Actions: []string{"iam:PassRole"}, Resource: "arn:aws:iam::" + prodID + ":role/" + role, Context: map[string]string{"iam:PassedToService": service},
		}))) == 0
	}
	for role, want := range map[string]bool{
		"AmazonEKS_EBS_CSI_DriverRole": true, "AmazonEKS_EFS_CSI_DriverRole": true, "AmazonEKS_Observability_Role": true, "AmazonEKSVPCCNIRole": true,
		"eksctl-prod-addon-coredns-Role1-1A2B": true, "irsa/prod-ebs-csi-20260101": true, "eks-addon-dns": true, "AmazonEKSFSxLustreCSIDriverFullAccess": true,
		"AmazonEKSNodeRole": false, "AmazonEKSAutoClusterRole": false, "eksctl-prod-nodegroup-a-NodeInstanceRole-1A2B": false, "Admin": false,
	} {
		equal(t, role, passes(role, "eks.amazonaws.com"), want)
	}
	equal(t, "to another service", passes("AmazonEKSVPCCNIRole", "lambda.amazonaws.com"), false)
}

func TestEachPolicyFitsAnotherPartitionOnlyOnceItIsRewritten(t *testing.T) {
	w := newWorld(t)
	const role = "arn:aws-cn:iam::" + prodID + ":role/slipway"
	for _, name := range []string{"iam-policy.json", "iam-policy-eks.json", "iam-trust-policy.json"} {
		equal(t, name+" is refused as it is", w.SetPolicies(role, document(name)) != nil, true)
		testkit.Check(w.SetPolicies(role, strings.ReplaceAll(document(name), "arn:aws:", "arn:aws-cn:")))
	}
}
