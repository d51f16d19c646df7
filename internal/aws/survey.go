package aws

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	sdk "github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"slipway/internal/display"
	"slipway/internal/fault"
	"slipway/internal/fleet"
	"slipway/internal/safely"
	"slipway/internal/vpc"
)

// survey reads the VPCs of one scope. Each AWS call covers all of them, and its results are assigned to their VPCs.
type survey struct {
	*session
	ec2   *ec2.Client
	vpcID string // empty for all
	began time.Time
	vpcs  map[string]*vpc.VPC
}

// Survey reads one VPC, or with an empty vpcID all of them. An unknown VPC gives an empty result.
func (c *Cloud) Survey(ctx context.Context, scope fleet.Scope, vpcID string) ([]vpc.VPC, error) {
	session, err := c.session(ctx, scope)
	if err != nil {
		return nil, err
	}
	s := &survey{session: session, ec2: ec2.NewFromConfig(session.settings), vpcID: vpcID, began: c.now(), vpcs: map[string]*vpc.VPC{}}
	if err := s.readVPCs(ctx); err != nil || len(s.vpcs) == 0 {
		return nil, err
	}
	if err := s.readSubnets(ctx); err != nil {
		return nil, err
	}
	if err := s.readGroups(ctx); err != nil {
		return nil, err
	}

	// The two lookups fill different fields. They run concurrently, so a hanging service does not use up the other's deadline.
	var occupantsErr, sharedErr error
	var lookups safely.Group
	lookups.Go(func() { occupantsErr = s.readOccupants(ctx) })
	lookups.Go(func() { sharedErr = cmp.Or(s.readDatabases(ctx), s.readBuckets(ctx)) })
	lookups.Wait()

	vpcs := make([]vpc.VPC, 0, len(s.vpcs))
	for _, id := range slices.Sorted(maps.Keys(s.vpcs)) {
		v := *s.vpcs[id]
		v.Scope, v.OccupantsProblem, v.SharedProblem = scope, problem(occupantsErr), problem(sharedErr)
		sortParts(v)
		vpcs = append(vpcs, v)
	}
	return vpcs, nil
}

// filters narrows a call to the VPC. Unlike an ID parameter, a filter does not fail for an unknown VPC.
func (s *survey) filters(others ...types.Filter) []types.Filter {
	if s.vpcID == "" {
		return others
	}
	return append(others, types.Filter{Name: new("vpc-id"), Values: []string{s.vpcID}})
}

// inVPC names things for a message, as in "the subnets of vpc-1".
func (s *survey) inVPC(things string) string {
	if s.vpcID == "" {
		return things
	}
	return things + " of " + display.Sanitize(s.vpcID)
}

func problem(err error) string {
	if err == nil {
		return ""
	}
	return fault.MessageOf(err)
}

// sortParts sorts a VPC's lists so that surveys can be compared: AWS guarantees no order.
func sortParts(v vpc.VPC) {
	slices.SortFunc(v.Subnets, func(a, b vpc.Subnet) int { return cmp.Compare(a.ID, b.ID) })
	slices.SortFunc(v.SecurityGroups, func(a, b vpc.SecurityGroup) int { return cmp.Compare(a.ID, b.ID) })
	slices.SortFunc(v.Occupants, func(a, b vpc.Occupant) int { return cmp.Compare(a.Name, b.Name) })
	slices.SortFunc(v.Databases, func(a, b vpc.Database) int { return cmp.Compare(a.ARN, b.ARN) })
	slices.SortFunc(v.Buckets, func(a, b vpc.Bucket) int { return cmp.Compare(a.ARN, b.ARN) })
}

// ec2Page is EC2's largest page size. Without a size, EC2 tries to send everything at once.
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

// blocksOf returns the VPC's primary CIDR block, then its other associated blocks.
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
			// A VPC that was created after the VPCs were listed waits for the next survey.
			if v := s.vpcs[sdk.ToString(subnet.VpcId)]; v != nil {
				v.Subnets = append(v.Subnets, subnetOf(subnet))
			}
		}
	})
	return s.explain(err, s.inVPC("list the subnets"))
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
	return s.explain(err, s.inVPC("list the security groups"))
}

func tagsOf(list []types.Tag) vpc.Tags {
	tags := make(vpc.Tags, len(list))
	for _, tag := range list {
		tags[sdk.ToString(tag.Key)] = sdk.ToString(tag.Value)
	}
	return tags
}
