//go:build e2e

package e2e

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/eks"
	ekstypes "github.com/aws/aws-sdk-go-v2/service/eks/types"
	"github.com/aws/aws-sdk-go-v2/service/secretsmanager"
	"github.com/google/go-cmp/cmp"

	"slipway/internal/aws"
	"slipway/internal/e2e/rig"
	"slipway/internal/fault"
	"slipway/internal/fleet"
	"slipway/internal/testkit"
	"slipway/internal/vpc"
)

func TestTheAWSAdapterOnMoto(t *testing.T) {
	t.Parallel()
	moto := management.StartMoto(t)
	cloud := aws.NewAt(moto.URL, aws.Config{
		Regions:  []string{rig.MotoRegion},
		Accounts: []aws.Account{{Name: "prod", RoleARN: "arn:aws:iam::222222222222:role/slipway", ExternalID: "shibboleth"}},
	})
	t.Run("a survey finds who lives in a VPC and what they share", func(t *testing.T) { testMotoSurvey(t, moto, cloud) })
	t.Run("EKS clusters are discovered", func(t *testing.T) { testMotoDiscovery(t, moto, cloud) })
	t.Run("a tag is removed only where it has the value", func(t *testing.T) { testMotoTags(t, moto, cloud) })
	t.Run("a claim adds real names, and its release removes only those", func(t *testing.T) { testMotoRealNames(t, moto, cloud) })
	t.Run("a secret is read in each form", func(t *testing.T) { testMotoSecrets(t, moto, cloud) })
	t.Run("a named account sees only its own VPCs", func(t *testing.T) {
		elsewhere := moto.AddVPC(t, "elsewhere")
		vpcs, err := cloud.Survey(t.Context(), fleet.Scope{Account: "prod"}, "")
		must(t, err)
		if len(vpcs) != 1 || vpcs[0].ID == elsewhere.ID || vpcs[0].AccountID != "222222222222" {
			t.Errorf("want only the default VPC of that account, got %+v", vpcs)
		}
	})
}

func testMotoSurvey(t *testing.T, moto *rig.Moto, cloud *aws.Cloud) {
	network, empty := moto.AddVPC(t, "busy"), moto.AddVPC(t, "empty")
	cluster := testkit.Must(eks.NewFromConfig(moto.Config).CreateCluster(t.Context(), &eks.CreateClusterInput{
		Name: new("blue"), RoleArn: new("arn:aws:iam::123456789012:role/eks"),
		ResourcesVpcConfig: &ekstypes.VpcConfigRequest{SubnetIds: []string{network.PrivateSubnet}},
	})).Cluster
	compute := ec2.NewFromConfig(moto.Config)
	testkit.Must(compute.CreateNetworkInterface(t.Context(), &ec2.CreateNetworkInterfaceInput{SubnetId: &network.PrivateSubnet, Description: new("Amazon EKS guest")}))
	kopsNode := func(name string) string {
		id := *testkit.Must(compute.RunInstances(t.Context(), &ec2.RunInstancesInput{
			ImageId: new("ami-12c6146b"), SubnetId: &network.PrivateSubnet, MinCount: new(int32(1)), MaxCount: new(int32(1)),
		})).Instances[0].InstanceId
		moto.SetTags(t, id, map[string]string{"KubernetesCluster": name, "kops.k8s.io/instancegroup": "nodes"})
		return id
	}
	kopsNode("old.k8s.local")
	testkit.Must(compute.TerminateInstances(t.Context(), &ec2.TerminateInstancesInput{InstanceIds: []string{kopsNode("gone.k8s.local")}}))
	addMotoDatabase(t, moto, "shared", network.ID)
	addMotoBucket(t, moto, "files", network.ID)

	all, err := cloud.Survey(t.Context(), fleet.Scope{}, "")
	must(t, err)
	listed := func(id string) vpc.VPC {
		return all[slices.IndexFunc(all, func(v vpc.VPC) bool { return v.ID == id })]
	}
	got := listed(network.ID)
	want := vpc.VPC{
		ID: network.ID, Name: "busy", AccountID: "123456789012", CIDRs: []string{"10.0.0.0/16"}, Tags: moto.Tags(t, network.ID),
		Subnets: got.Subnets, SecurityGroups: got.SecurityGroups,
		Occupants: []vpc.Occupant{
			{Type: vpc.EKS, Name: "blue", Endpoint: fleet.EndpointKey(*cluster.Endpoint)}, {Type: vpc.EKS, Name: "guest"}, {Type: vpc.Kops, Name: "old.k8s.local"},
		},
		Databases: []vpc.Database{{
			ID: "shared", ARN: "arn:aws:rds:eu-west-1:123456789012:cluster:shared", Engine: "PostgreSQL/Aurora", Type: "multitenant-rds-dbproxy", PgBouncer: true,
		}},
		Buckets: []vpc.Bucket{{Name: "files", ARN: "arn:aws:s3:::files"}},
	}
	if diff := cmp.Diff(want, got); diff != "" || len(got.MissingParts()) > 0 {
		t.Errorf("the VPC lacks %q, and differs (-want +got):\n%s", got.MissingParts(), diff)
	}
	if other := listed(empty.ID); len(other.Occupants)+len(other.Databases)+len(other.Buckets) > 0 {
		t.Errorf("the empty VPC is %+v", other)
	}
	for id, want := range map[string][]vpc.VPC{network.ID: {got}, "vpc-0123": nil} {
		one, err := cloud.Survey(t.Context(), fleet.Scope{}, id)
		must(t, err)
		if diff := cmp.Diff(want, one); diff != "" {
			t.Errorf("the survey of %s differs (-want +got):\n%s", id, diff)
		}
	}
}

func testMotoTags(t *testing.T, moto *rig.Moto, cloud *aws.Cloud) {
	network := moto.AddVPC(t, "tagged")
	on := []string{network.PublicSubnet, network.CallsGroup}
	must(t, cloud.WriteTags(t.Context(), fleet.Scope{}, vpc.TagWrite{Resources: on, Tags: vpc.Tags{"a": "ours", "b": "theirs"}}))
	must(t, cloud.WriteTags(t.Context(), fleet.Scope{}, vpc.TagWrite{Resources: on, Tags: vpc.Tags{"a": "ours", "b": "ours"}, Delete: true}))
	if got := moto.Tags(t, network.CallsGroup); !maps.Equal(got, map[string]string{"NodeType": "calls", "b": "theirs"}) {
		t.Errorf("the group's tags are %v", got)
	}
	err := cloud.WriteTags(t.Context(), fleet.Scope{}, vpc.TagWrite{Resources: []string{"vpc-0123"}, Tags: vpc.Tags{"a": "b"}})
	if fault.CodeOf(err) != fault.Refused || !strings.Contains(err.Error(), "vpc-0123") {
		t.Errorf("tagging an unknown VPC gave %v", err)
	}
}

func testMotoRealNames(t *testing.T, moto *rig.Moto, cloud *aws.Cloud) {
	network := moto.AddVPC(t, "named")
	testkit.Must(ec2.NewFromConfig(moto.Config).CreateNetworkInterface(t.Context(), &ec2.CreateNetworkInterfaceInput{
		SubnetId: &network.PrivateSubnet, Description: new("Amazon EKS neighbour"),
	}))
	settle := func(state vpc.ClaimState) map[string]string {
		v := testkit.Must(cloud.Survey(t.Context(), fleet.Scope{}, network.ID))[0]
		v.Claims = []vpc.Claim{{ClusterID: "abc", RealName: "prod", Slot: vpc.Primary, State: state}}
		for _, w := range v.Writes(v.Claims[0]) {
			must(t, cloud.WriteTags(t.Context(), fleet.Scope{}, w))
		}
		return moto.Tags(t, network.PublicSubnet)
	}
	// At first the subnet is open to all. Then it is set aside for prod, by a tag that is not Slipway's.
	for _, neighbour := range []string{"shared", ""} {
		before := moto.Tags(t, network.PublicSubnet)
		if got := settle(vpc.Claiming); got["kubernetes.io/cluster/prod"] != "shared" || got["kubernetes.io/cluster/neighbour"] != neighbour {
			t.Errorf("a claim turned %v into %v", before, got)
		}
		if got := settle(vpc.Releasing); !maps.Equal(got, before) {
			t.Errorf("a release left %v of %v", got, before)
		}
		moto.SetTags(t, network.PublicSubnet, map[string]string{"kubernetes.io/cluster/prod": "shared"})
	}
}

func testMotoSecrets(t *testing.T, moto *rig.Moto, cloud *aws.Cloud) {
	const kubeconfig = "apiVersion: v1\nkind: Config\nclusters: []\n"
	secrets := secretsmanager.NewFromConfig(moto.Config)
	moto.PutSecret(t, "text", "before the rotation")
	arn := moto.PutSecret(t, "text", kubeconfig)
	moto.PutSecret(t, "pair", string(testkit.Must(json.Marshal(map[string]string{"kubeconfig": kubeconfig}))))
	testkit.Must(secrets.CreateSecret(t.Context(), &secretsmanager.CreateSecretInput{Name: new("binary"), SecretBinary: []byte(kubeconfig)}))
	for _, name := range []string{"text", arn, "pair", "binary"} {
		if got, err := cloud.Secret(t.Context(), fleet.Scope{}, name); err != nil || string(got) != kubeconfig {
			t.Errorf("the secret %s gave %q, %v", name, string(got), err)
		}
	}

	testkit.Must(secrets.DeleteSecret(t.Context(), &secretsmanager.DeleteSecretInput{SecretId: new("text")}))
	for name, why := range map[string]string{"text": "scheduled for deletion", "missing": "does not exist"} {
		if _, err := cloud.Secret(t.Context(), fleet.Scope{}, name); fault.CodeOf(err) != fault.Invalid || !strings.Contains(err.Error(), why) {
			t.Errorf("the secret %s gave %v", name, err)
		}
	}
}

func addMotoDatabase(t *testing.T, moto *rig.Moto, name, vpcID string) {
	form := url.Values{
		"Action": {"CreateDBCluster"}, "Version": {"2014-10-31"}, "DBClusterIdentifier": {name},
		"Engine": {"aurora-postgresql"}, "MasterUsername": {"dummy"}, "MasterUserPassword": {"dummy-password"},
	}
	for i, tag := range [][2]string{
		{"VpcID", vpcID}, {"DatabaseType", "multitenant-rds-dbproxy"}, {"MattermostCloudInstallationDatabase", "PostgreSQL/Aurora"},
		{"Purpose", "provisioning"}, {"Owner", "cloud-team"}, {"Terraform", "true"}, {"Counter", "0"}, {"MultitenantDatabaseID", name},
	} {
		form.Set(fmt.Sprintf("Tags.Tag.%d.Key", i+1), tag[0])
		form.Set(fmt.Sprintf("Tags.Tag.%d.Value", i+1), tag[1])
	}
	callMoto(t, "rds", http.MethodPost, moto.URL, "application/x-www-form-urlencoded", form.Encode())
}

func addMotoBucket(t *testing.T, moto *rig.Moto, name, vpcID string) {
	callMoto(t, "s3", http.MethodPut, moto.URL+"/"+name, "application/xml",
		"<CreateBucketConfiguration><LocationConstraint>"+rig.MotoRegion+"</LocationConstraint></CreateBucketConfiguration>")
	callMoto(t, "s3", http.MethodPut, moto.URL+"/"+name+"?tagging", "application/xml",
		"<Tagging><TagSet><Tag><Key>VpcID</Key><Value>"+vpcID+"</Value></Tag><Tag><Key>Filestore</Key><Value>Multitenant</Value></Tag></TagSet></Tagging>")
}

// callMoto calls a service whose SDK Slipway does not depend on. moto routes by the signature's scope, and checks no more of it.
func callMoto(t *testing.T, service, method, target, contentType, body string) {
	t.Helper()
	request := testkit.Must(http.NewRequestWithContext(t.Context(), method, target, strings.NewReader(body)))
	request.Header.Set("Content-Type", contentType)
	request.Header.Set("Authorization", "AWS4-HMAC-SHA256 Credential=dummy/20260101/"+rig.MotoRegion+"/"+service+"/aws4_request, SignedHeaders=host, Signature=0")
	response, err := http.DefaultClient.Do(request)
	must(t, err)
	must(t, response.Body.Close())
	if response.StatusCode >= http.StatusMultipleChoices {
		t.Fatalf("%s %s: moto answered %s", method, target, response.Status)
	}
}
