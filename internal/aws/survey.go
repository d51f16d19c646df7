package aws

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"slipway/internal/display"
	"slipway/internal/fault"
	"slipway/internal/fleet"
	"slipway/internal/safely"
	"slipway/internal/vpc"
)

// survey is one reading of a scope. Each call covers all of its VPCs, and the results are sorted into them here.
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

	// They fill different fields. Side by side, a service that hangs does not use up the other's time.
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

// filters narrows a call to the VPC. A filter, unlike an ID, makes no error of one that is unknown.
func (s *survey) filters(others ...types.Filter) []types.Filter {
	if s.vpcID == "" {
		return others
	}
	return append(others, types.Filter{Name: new("vpc-id"), Values: []string{s.vpcID}})
}

// of names things for a message, as in "the subnets of vpc-1".
func (s *survey) of(things string) string {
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

// sortParts makes equal states give equal values: AWS promises no order.
func sortParts(v vpc.VPC) {
	slices.SortFunc(v.Subnets, func(a, b vpc.Subnet) int { return cmp.Compare(a.ID, b.ID) })
	slices.SortFunc(v.SecurityGroups, func(a, b vpc.SecurityGroup) int { return cmp.Compare(a.ID, b.ID) })
	slices.SortFunc(v.Occupants, func(a, b vpc.Occupant) int { return cmp.Compare(a.Name, b.Name) })
	slices.SortFunc(v.Databases, func(a, b vpc.Database) int { return cmp.Compare(a.ARN, b.ARN) })
	slices.SortFunc(v.Buckets, func(a, b vpc.Bucket) int { return cmp.Compare(a.ARN, b.ARN) })
}
