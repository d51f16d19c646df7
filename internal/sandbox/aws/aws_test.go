package awssim

import (
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/credentials/stscreds"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"github.com/aws/aws-sdk-go-v2/service/eks"
	tagging "github.com/aws/aws-sdk-go-v2/service/resourcegroupstaggingapi"
	"github.com/aws/aws-sdk-go-v2/service/resourcegroupstaggingapi/schemas"
	taggingtypes "github.com/aws/aws-sdk-go-v2/service/resourcegroupstaggingapi/types"
	"github.com/aws/aws-sdk-go-v2/service/secretsmanager"
	"github.com/aws/aws-sdk-go-v2/service/sts"
	"github.com/aws/smithy-go"
	"github.com/aws/smithy-go/transport/http/protocol/awsjson"

	"slipway/internal/sandbox/sim"
	"slipway/internal/sandbox/simtest"
	"slipway/internal/testkit"
)

const otherRole = "arn:aws:iam::222222222222:role/slipway"

// config reaches the default account in eu-west-1, and never retries.
func (a *AWS) config() aws.Config {
	return aws.Config{
		Region: "eu-west-1", BaseEndpoint: &a.URL, RetryMaxAttempts: 1, HTTPClient: http.DefaultClient,
		Credentials: credentials.NewStaticCredentialsProvider("dummy", "dummy", ""),
	}
}

func assuming(config aws.Config, role string) aws.Config {
	config.Credentials = stscreds.NewAssumeRoleProvider(sts.NewFromConfig(config), role)
	return config
}

func startAWS(t *testing.T) (*AWS, *Region) {
	t.Helper()
	a := sim.Must(Start(simtest.NewHost(t)))
	return a, a.Region(DefaultAccountID, "eu-west-1")
}

func errorCode[T any](_ T, err error) string {
	if refusal, ok := errors.AsType[smithy.APIError](err); ok {
		return refusal.ErrorCode()
	}
	return fmt.Sprint(err)
}

func TestPagesAreShortWhateverIsAskedFor(t *testing.T) {
	t.Parallel()
	a, region := startAWS(t)
	a.SetPageSize(2)
	for i := range 5 {
		vpc := region.AddVPC(VPCSpec{})
		vpc.AddEKS(fmt.Sprint("eks-", i), "")
		vpc.AddBucket("test")
	}
	var sizes []int
	for pages := ec2.NewDescribeVpcsPaginator(ec2.NewFromConfig(a.config()), &ec2.DescribeVpcsInput{MaxResults: aws.Int32(1000)}); pages.HasMorePages(); {
		sizes = append(sizes, len(testkit.Must(pages.NextPage(t.Context())).Vpcs))
	}
	for pages := eks.NewListClustersPaginator(eks.NewFromConfig(a.config()), nil); pages.HasMorePages(); {
		sizes = append(sizes, len(testkit.Must(pages.NextPage(t.Context())).Clusters))
	}
	for pages := tagging.NewGetResourcesPaginator(tagging.NewFromConfig(a.config(), inJSON), nil); pages.HasMorePages(); {
		sizes = append(sizes, len(testkit.Must(pages.NextPage(t.Context())).ResourceTagMappingList))
	}
	if !slices.Equal(sizes, slices.Repeat([]int{2, 2, 1}, 3)) {
		t.Errorf("the pages had %v results", sizes)
	}
}

func TestFiltersFindWhatLivesInAVPC(t *testing.T) {
	t.Parallel()
	a, region := startAWS(t)
	ctx, client, vpc := t.Context(), ec2.NewFromConfig(a.config()), region.AddVPC(VPCSpec{})
	region.AddVPC(VPCSpec{}).AddKops("old")
	vpc.AddEKS("new", "https://new.invalid")
	vpc.AddDatabase("plain", "multitenant-rds")
	vpc.AddDatabase("pooled", "multitenant-rds-dbproxy")
	filter := func(name, value string) []ec2types.Filter {
		return []ec2types.Filter{{Name: &name, Values: []string{"other", value}}}
	}

	subnets := testkit.Must(client.DescribeSubnets(ctx, &ec2.DescribeSubnetsInput{Filters: filter("vpc-id", vpc.ID)})).Subnets
	groups := testkit.Must(client.DescribeSecurityGroups(ctx, &ec2.DescribeSecurityGroupsInput{Filters: filter("vpc-id", vpc.ID)})).SecurityGroups
	instances := testkit.Must(client.DescribeInstances(ctx, &ec2.DescribeInstancesInput{Filters: filter("tag-key", "aws:eks:*")})).Reservations
	interfaces := testkit.Must(client.DescribeNetworkInterfaces(ctx, &ec2.DescribeNetworkInterfacesInput{Filters: filter("description", "Amazon EKS *")})).NetworkInterfaces
	cluster := testkit.Must(eks.NewFromConfig(a.config()).DescribeCluster(ctx, &eks.DescribeClusterInput{Name: new("new")})).Cluster
	databases := testkit.Must(tagging.NewFromConfig(a.config(), inJSON).GetResources(ctx, &tagging.GetResourcesInput{
		ResourceTypeFilters: []string{"rds:cluster"},
		TagFilters:          []taggingtypes.TagFilter{{Key: new("Counter")}, {Key: new("DatabaseType"), Values: []string{"multitenant-rds"}}},
	})).ResourceTagMappingList

	got := fmt.Sprintln(len(subnets), *subnets[3].CidrBlock, len(groups), *groups[2].GroupId, len(instances), *instances[0].Instances[0].VpcId,
		*interfaces[0].Description, *cluster.ResourcesVpcConfig.VpcId, len(databases), *databases[0].Tags[0].Key)
	if want := fmt.Sprintln(4, "10.0.192.0/18", 3, vpc.CallsGroup, 1, vpc.ID, "Amazon EKS new", vpc.ID, 1, "Counter"); got != want {
		t.Errorf("got %swant %s", got, want)
	}
	if code := errorCode(client.DescribeVpcs(ctx, &ec2.DescribeVpcsInput{Filters: filter("colour", "red")})); code != "InvalidParameterValue" {
		t.Errorf("an unknown filter got %s", code)
	}
}

func TestEachServiceThrottlesDeniesAndFailsWithItsOwnCodes(t *testing.T) {
	t.Parallel()
	a, _ := startAWS(t)
	ctx, config := t.Context(), a.config()
	expect := func(want string) {
		t.Helper()
		got := fmt.Sprint([]string{
			errorCode(ec2.NewFromConfig(config).DescribeVpcs(ctx, nil)),
			errorCode(eks.NewFromConfig(config).ListClusters(ctx, nil)),
			errorCode(tagging.NewFromConfig(config, inJSON).GetResources(ctx, nil)),
			errorCode(secretsmanager.NewFromConfig(config).GetSecretValue(ctx, &secretsmanager.GetSecretValueInput{SecretId: new("s")})),
			errorCode(assuming(config, otherRole).Credentials.Retrieve(ctx)),
		})
		if got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
	a.Intercept(func(Call) Outcome { return Fail })
	expect("[InternalError ServerException InternalServiceException InternalServiceError InternalFailure]")
	a.Deny("ec2:DescribeVpcs", "eks:ListClusters", "tag:GetResources", "secretsmanager:GetSecretValue", "sts:AssumeRole")
	expect("[UnauthorizedOperation AccessDeniedException AccessDeniedException AccessDeniedException AccessDenied]")
	a.SetThrottle(1)
	expect("[RequestLimitExceeded ThrottlingException ThrottledException ThrottlingException Throttling]")
}

func TestTagWritesLagAndDeletesAreConditional(t *testing.T) {
	t.Parallel()
	a, region := startAWS(t)
	ctx, client := t.Context(), ec2.NewFromConfig(a.config())
	vpc := region.AddVPC(VPCSpec{Tags: map[string]string{"a": "1", "b": "1", "c": "1"}})
	ids, tag := []string{vpc.ID}, func(key, value string) ec2types.Tag { return ec2types.Tag{Key: &key, Value: &value} }
	expect := func(when, visible, truth string) {
		t.Helper()
		var read string
		for _, tag := range testkit.Must(client.DescribeVpcs(ctx, nil)).Vpcs[0].Tags {
			read += *tag.Key
		}
		if all := slices.Sorted(maps.Keys(vpc.AllTags()[vpc.ID])); read != visible || fmt.Sprint(all) != truth {
			t.Errorf("%s: read %q of %v, want %q of %s", when, read, all, visible, truth)
		}
	}

	a.SetLag(time.Hour)
	testkit.Must(client.DeleteTags(ctx, &ec2.DeleteTagsInput{Resources: ids, Tags: []ec2types.Tag{tag("a", "2"), tag("b", "1"), {Key: new("c")}}}))
	expect("while it lags", "abc", "[a]")
	a.CatchUp()
	a.SetLag(0)
	expect("once it has caught up", "a", "[a]")

	create := &ec2.CreateTagsInput{Resources: []string{vpc.ID, "subnet-0"}, Tags: []ec2types.Tag{tag("d", "1")}}
	expect(errorCode(client.CreateTags(ctx, create)), "a", "[a]")
	create.Resources = ids
	a.Intercept(func(Call) Outcome { return LoseReply })
	lost := errorCode(client.CreateTags(ctx, create))
	a.Intercept(nil)
	expect(lost, "ad", "[a d]")
	testkit.Must(client.DeleteTags(ctx, &ec2.DeleteTagsInput{Resources: ids}))
	expect("after a delete that names no tag", "", "[]")
}

func TestAnAssumedRoleActsInItsOwnAccount(t *testing.T) {
	t.Parallel()
	a, _ := startAWS(t)
	arn, partner := a.Region("222222222222", "eu-west-1").PutBinarySecret("s", []byte{0xff}), assuming(a.config(), otherRole)
	get := func(config aws.Config, id string) (*secretsmanager.GetSecretValueOutput, error) {
		return secretsmanager.NewFromConfig(config).GetSecretValue(t.Context(), &secretsmanager.GetSecretValueInput{SecretId: &id})
	}
	if account := *testkit.Must(sts.NewFromConfig(partner).GetCallerIdentity(t.Context(), nil)).Account; account != "222222222222" {
		t.Errorf("the role is in account %s", account)
	}
	if s := testkit.Must(get(partner, "s")); s.SecretString != nil || string(s.SecretBinary) != "\xff" {
		t.Errorf("the secret is %+v", s)
	}
	if byName, byARN := errorCode(get(a.config(), "s")), errorCode(get(a.config(), arn)); byName != "ResourceNotFoundException" || byARN != "<nil>" {
		t.Errorf("another account got %s by name and %s by ARN", byName, byARN)
	}
}

func inJSON(o *tagging.Options) {
	o.Protocol = awsjson.New11(schemas.ResourceGroupsTaggingAPI_20170126)
}
