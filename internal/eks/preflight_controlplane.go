package eks

import (
	"context"
	"fmt"

	sdk "github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"slipway/internal/aws"
	"slipway/internal/fleet"
	"slipway/internal/preflight"
)

const freeAddresses = 5

func (a api) checkSubnets(ctx context.Context, ids []string) ([]fleet.Result, error) {
	if len(ids) == 0 {
		return []fleet.Result{fleet.NewResult(CauseAddresses, fleet.Unchecked, "EKS names no subnet of the cluster")}, nil
	}
	free := map[string]int32{}
	// A filter, unlike an ID, makes no error of a subnet that is gone.
	pages := ec2.NewDescribeSubnetsPaginator(a.EC2, &ec2.DescribeSubnetsInput{Filters: []ec2types.Filter{{Name: new("subnet-id"), Values: ids}}})
	err := aws.EachPage(ctx, pages, func(page *ec2.DescribeSubnetsOutput) {
		for _, subnet := range page.Subnets {
			free[sdk.ToString(subnet.SubnetId)] = sdk.ToInt32(subnet.AvailableIpAddressCount)
		}
	})
	if err != nil {
		return nil, a.Explain(err, "read the subnets of "+a.name)
	}
	var short []fleet.Offender
	for _, id := range ids {
		if n, exists := free[id]; !exists {
			short = append(short, fleet.Offender{Name: "Subnet " + id, Detail: "it does not exist"})
		} else if n < freeAddresses {
			short = append(short, fleet.Offender{Name: "Subnet " + id, Detail: fmt.Sprintf("%d free", n)})
		}
	}
	k := preflight.Check{Cause: CauseAddresses}
	k.Found(fleet.Blocker, "EKS needs five free addresses in each cluster subnet", short)
	return k.OrPass("Each cluster subnet has five free addresses"), nil
}
