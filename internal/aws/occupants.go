package aws

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"

	sdk "github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"slipway/internal/vpc"
)

const (
	tagEKSCluster = "aws:eks:cluster-name"
	eksInterface  = "Amazon EKS " // and the cluster's name, in the description

	// instancePage is small because an instance takes many kilobytes to describe.
	instancePage int32 = 250
)

// readOccupants finds the clusters in each VPC from every source, and returns the first error: the result may then be incomplete.
func (s *survey) readOccupants(ctx context.Context) error {
	for _, v := range s.vpcs {
		for _, g := range v.SecurityGroups {
			// No other tag on a security group counts: claims write those, and they outlive their clusters.
			if name := g.Tags[tagEKSCluster]; name != "" {
				s.addOccupant(v.ID, vpc.Occupant{Type: vpc.EKS, Name: name})
			}
		}
	}
	return cmp.Or(s.readInstances(ctx), s.readInterfaces(ctx), s.readEKS(ctx))
}

// addOccupant adds a cluster to a VPC once, keeping the most reliable evidence. vpc.ClusterTypes is sorted by reliability.
func (s *survey) addOccupant(vpcID string, o vpc.Occupant) {
	v := s.vpcs[vpcID]
	if v == nil {
		return
	}
	i := slices.IndexFunc(v.Occupants, func(known vpc.Occupant) bool { return known.Name == o.Name })
	switch {
	case i < 0:
		v.Occupants = append(v.Occupants, o)
	case o.Endpoint != "", slices.Index(vpc.ClusterTypes, o.Type) < slices.Index(vpc.ClusterTypes, v.Occupants[i].Type):
		v.Occupants[i] = o
	}
}

func (s *survey) readInstances(ctx context.Context) error {
	alive := types.Filter{Name: new("instance-state-name"), Values: []string{"pending", "running", "shutting-down", "stopping", "stopped"}}
	pages := ec2.NewDescribeInstancesPaginator(s.ec2, &ec2.DescribeInstancesInput{
		Filters: s.filters(alive), MaxResults: new(instancePage),
		IncludeManagedResources: new(true), // an account can hide those of EKS Auto Mode
	})
	err := EachPage(ctx, pages, func(page *ec2.DescribeInstancesOutput) {
		for _, reservation := range page.Reservations {
			for _, instance := range reservation.Instances {
				if o, ok := clusterOf(tagsOf(instance.Tags)); ok {
					s.addOccupant(sdk.ToString(instance.VpcId), o)
				}
			}
		}
	})
	return s.explain(err, s.inVPC("list the instances"))
}

// clusterOf returns the cluster that an instance is a node of.
func clusterOf(tags vpc.Tags) (vpc.Occupant, bool) {
	keys := slices.Sorted(maps.Keys(tags))
	after := func(prefix string) string {
		for _, key := range keys {
			if rest, ok := strings.CutPrefix(key, prefix); ok {
				return rest
			}
		}
		return ""
	}
	eks, capa := cmp.Or(tags[tagEKSCluster], tags["eks:cluster-name"]), after("sigs.k8s.io/cluster-api-provider-aws/cluster/")
	legacy, common := tags["KubernetesCluster"], after("kubernetes.io/cluster/")
	switch {
	case eks != "":
		return vpc.Occupant{Type: vpc.EKS, Name: eks}, true
	case capa != "":
		return vpc.Occupant{Type: vpc.CAPA, Name: capa}, true
	case legacy != "", tags["kops.k8s.io/instancegroup"] != "", after("k8s.io/role/") != "":
		return vpc.Occupant{Type: vpc.Kops, Name: cmp.Or(legacy, common, vpc.Unnamed)}, true
	default:
		return vpc.Occupant{Type: vpc.OtherType, Name: common}, common != ""
	}
}

// readInterfaces finds EKS control planes by their network interfaces, including those of other accounts, which the EKS API does not list.
func (s *survey) readInterfaces(ctx context.Context) error {
	ofEKS := types.Filter{Name: new("description"), Values: []string{eksInterface + "*"}}
	pages := ec2.NewDescribeNetworkInterfacesPaginator(s.ec2, &ec2.DescribeNetworkInterfacesInput{
		Filters: s.filters(ofEKS), MaxResults: new(ec2Page), IncludeManagedResources: new(true),
	})
	err := EachPage(ctx, pages, func(page *ec2.DescribeNetworkInterfacesOutput) {
		for _, n := range page.NetworkInterfaces {
			name := strings.TrimPrefix(sdk.ToString(n.Description), eksInterface)
			s.addOccupant(sdk.ToString(n.VpcId), vpc.Occupant{Type: vpc.EKS, Name: name})
		}
	})
	return s.explain(err, s.inVPC("list the network interfaces"))
}
