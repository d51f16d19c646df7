package aws

import (
	"cmp"
	"context"
	"slices"

	sdk "github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"slipway/internal/display"
	"slipway/internal/vpc"
)

// ec2Page is the largest page that EC2 gives. Asked for no size, it tries to send everything at once.
const ec2Page int32 = 1000

func (s *survey) readVPCs(ctx context.Context) error {
	pages := ec2.NewDescribeVpcsPaginator(s.ec2, &ec2.DescribeVpcsInput{Filters: s.filters(), MaxResults: new(ec2Page)})
	err := EachPage(ctx, pages, func(page *ec2.DescribeVpcsOutput) {
		for _, network := range page.Vpcs {
			id, tags := sdk.ToString(network.VpcId), tagsOf(network.Tags)
			s.vpcs[id] = &vpc.VPC{ID: id, Name: tags["Name"], AccountID: sdk.ToString(network.OwnerId), CIDRs: blocksOf(network), Tags: tags}
		}
	})
	return s.explain(err, "read "+cmp.Or(display.Sanitize(s.vpcID), "the VPCs"))
}

// blocksOf returns the primary block, then the others that are in use.
func blocksOf(vpc types.Vpc) []string {
	primary := sdk.ToString(vpc.CidrBlock)
	var others []string
	add := func(block *string, state *types.VpcCidrBlockState) {
		if sdk.ToString(block) != primary && state != nil && state.State == types.VpcCidrBlockStateCodeAssociated {
			others = append(others, sdk.ToString(block))
		}
	}
	for _, a := range vpc.CidrBlockAssociationSet {
		add(a.CidrBlock, a.CidrBlockState)
	}
	for _, a := range vpc.Ipv6CidrBlockAssociationSet {
		add(a.Ipv6CidrBlock, a.Ipv6CidrBlockState)
	}
	slices.Sort(others)
	return append([]string{primary}, others...)
}

func (s *survey) readSubnets(ctx context.Context) error {
	pages := ec2.NewDescribeSubnetsPaginator(s.ec2, &ec2.DescribeSubnetsInput{Filters: s.filters(), MaxResults: new(ec2Page)})
	err := EachPage(ctx, pages, func(page *ec2.DescribeSubnetsOutput) {
		for _, subnet := range page.Subnets {
			// A VPC that was made since the first call waits for the next survey.
			if v := s.vpcs[sdk.ToString(subnet.VpcId)]; v != nil {
				v.Subnets = append(v.Subnets, subnetOf(subnet))
			}
		}
	})
	return s.explain(err, s.of("list the subnets"))
}

func subnetOf(subnet types.Subnet) vpc.Subnet {
	block := subnet.CidrBlock
	if block == nil && len(subnet.Ipv6CidrBlockAssociationSet) > 0 {
		block = subnet.Ipv6CidrBlockAssociationSet[0].Ipv6CidrBlock
	}
	return vpc.Subnet{
		ID:            sdk.ToString(subnet.SubnetId),
		Zone:          sdk.ToString(subnet.AvailabilityZone),
		CIDR:          sdk.ToString(block),
		FreeAddresses: int(sdk.ToInt32(subnet.AvailableIpAddressCount)),
		Tags:          tagsOf(subnet.Tags),
	}
}

func (s *survey) readGroups(ctx context.Context) error {
	pages := ec2.NewDescribeSecurityGroupsPaginator(s.ec2, &ec2.DescribeSecurityGroupsInput{Filters: s.filters(), MaxResults: new(ec2Page)})
	err := EachPage(ctx, pages, func(page *ec2.DescribeSecurityGroupsOutput) {
		for _, g := range page.SecurityGroups {
			if v := s.vpcs[sdk.ToString(g.VpcId)]; v != nil {
				v.SecurityGroups = append(v.SecurityGroups, vpc.SecurityGroup{ID: sdk.ToString(g.GroupId), Name: sdk.ToString(g.GroupName), Tags: tagsOf(g.Tags)})
			}
		}
	})
	return s.explain(err, s.of("list the security groups"))
}

func tagsOf(list []types.Tag) vpc.Tags {
	tags := make(vpc.Tags, len(list))
	for _, tag := range list {
		tags[sdk.ToString(tag.Key)] = sdk.ToString(tag.Value)
	}
	return tags
}
