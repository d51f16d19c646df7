//go:build e2e

package rig

import (
	"context"
	"fmt"
	"net/http"
	"os"
	"strconv"
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"github.com/aws/aws-sdk-go-v2/service/secretsmanager"
)

// MotoRegion is where the helpers of Moto put things.
const MotoRegion = "eu-west-1"

// Moto is a running moto, which imitates AWS. It begins with an untagged default VPC in each region.
type Moto struct {
	URL string
	// Config reaches its default account in MotoRegion.
	Config aws.Config
}

// MotoVPC is a VPC in moto.
type MotoVPC struct {
	ID                          string
	PrivateSubnet, PublicSubnet string
	CallsGroup                  string
}

// StartMoto runs a moto for one test. SLIPWAY_E2E_MOTO, which "make e2e" sets, is the path of moto_server.
func (r *Rig) StartMoto(t testing.TB) *Moto {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), waitTimeout)
	defer cancel()
	port, err := freePort(ctx)
	must(t, err)
	p := r.spawn(fmt.Sprint("moto-", port), program(t, "SLIPWAY_E2E_MOTO"), "--host", loopback, "--port", strconv.Itoa(port))
	t.Cleanup(func() { must(t, p.stop()) })

	url := "http://" + address(port)
	must(t, p.awaitReady(ctx, http.DefaultClient, url+"/moto-api/"))
	return &Moto{URL: url, Config: aws.Config{
		BaseEndpoint: &url, Region: MotoRegion, HTTPClient: http.DefaultClient,
		Credentials: credentials.NewStaticCredentialsProvider("dummy", "dummy", ""),
	}}
}

// Env returns the variables that point a program at moto, and keep it from any real credentials.
func (m *Moto) Env() []string {
	return []string{
		"AWS_ENDPOINT_URL=" + m.URL, "AWS_ENDPOINT_URL_STS=" + m.URL, "AWS_REGION=" + MotoRegion,
		"AWS_ACCESS_KEY_ID=dummy", "AWS_SECRET_ACCESS_KEY=dummy", "AWS_SESSION_TOKEN=", "AWS_PROFILE=",
		"AWS_CONFIG_FILE=" + os.DevNull, "AWS_SHARED_CREDENTIALS_FILE=" + os.DevNull, "AWS_EC2_METADATA_DISABLED=true",
	}
}

// AddVPC adds a VPC at 10.0.0.0/16 that is free to claim, with the subnets and security groups that provisioners expect.
func (m *Moto) AddVPC(t testing.TB, name string) MotoVPC {
	t.Helper()
	client := ec2.NewFromConfig(m.Config)
	vpc, err := client.CreateVpc(t.Context(), &ec2.CreateVpcInput{CidrBlock: new("10.0.0.0/16")})
	must(t, err)
	id := vpc.Vpc.VpcId
	m.SetTags(t, *id, map[string]string{
		"Name": name, "Available": "true", "CloudClusterID": "none", "CloudClusterOwner": "none", "CloudSecondaryClusterID": "none",
	})

	subnet := func(kind, block string) string {
		out, err := client.CreateSubnet(t.Context(), &ec2.CreateSubnetInput{VpcId: id, CidrBlock: &block, AvailabilityZone: new(MotoRegion + "a")})
		must(t, err)
		m.SetTags(t, *out.Subnet.SubnetId, map[string]string{"SubnetType": kind})
		return *out.Subnet.SubnetId
	}
	group := func(kind string) string {
		out, err := client.CreateSecurityGroup(t.Context(), &ec2.CreateSecurityGroupInput{VpcId: id, GroupName: &kind, Description: &kind})
		must(t, err)
		m.SetTags(t, *out.GroupId, map[string]string{"NodeType": kind})
		return *out.GroupId
	}
	group("master")
	group("worker")
	return MotoVPC{ID: *id, PrivateSubnet: subnet("private", "10.0.0.0/24"), PublicSubnet: subnet("public", "10.0.1.0/24"), CallsGroup: group("calls")}
}

// SetTags adds or overwrites tags of anything in EC2.
func (m *Moto) SetTags(t testing.TB, resourceID string, tags map[string]string) {
	t.Helper()
	in := &ec2.CreateTagsInput{Resources: []string{resourceID}}
	for key, value := range tags {
		in.Tags = append(in.Tags, types.Tag{Key: &key, Value: &value})
	}
	_, err := ec2.NewFromConfig(m.Config).CreateTags(t.Context(), in)
	must(t, err)
}

// Tags returns the tags of anything in EC2.
func (m *Moto) Tags(t testing.TB, resourceID string) map[string]string {
	t.Helper()
	out, err := ec2.NewFromConfig(m.Config).DescribeTags(t.Context(), &ec2.DescribeTagsInput{
		Filters: []types.Filter{{Name: new("resource-id"), Values: []string{resourceID}}},
	})
	must(t, err)
	tags := map[string]string{}
	for _, tag := range out.Tags {
		tags[*tag.Key] = aws.ToString(tag.Value)
	}
	return tags
}

// PutSecret creates a secret that holds text, or gives it a new version.
func (m *Moto) PutSecret(t testing.TB, name, text string) (arn string) {
	t.Helper()
	client := secretsmanager.NewFromConfig(m.Config)
	if created, err := client.CreateSecret(t.Context(), &secretsmanager.CreateSecretInput{Name: &name, SecretString: &text}); err == nil {
		return *created.ARN
	}
	rotated, err := client.PutSecretValue(t.Context(), &secretsmanager.PutSecretValueInput{SecretId: &name, SecretString: &text})
	must(t, err)
	return *rotated.ARN
}
