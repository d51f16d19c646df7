package aws

import (
	"cmp"
	"context"
	"slices"
	"time"

	sdk "github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/eks"
	"github.com/aws/aws-sdk-go-v2/service/eks/types"

	"slipway/internal/display"
	"slipway/internal/eks/ekstypes"
	"slipway/internal/fault"
	"slipway/internal/fleet"
	"slipway/internal/safely"
	"slipway/internal/vpc"
)

const (
	// A cluster never changes its VPC, but between two surveys another cluster can take its name.
	eksCacheTTL            = time.Hour
	maxConcurrentDescribes = 4
)

// eksCluster is a result of DescribeCluster. The zero value is in no VPC.
type eksCluster struct {
	ekstypes.Cluster
	subnets []string
	until   time.Time // when the cache entry expires
}

// HostedClusters lists a scope's EKS clusters. With an error it returns nil, or a list in which the unreadable clusters have a Problem.
func (c *Cloud) HostedClusters(ctx context.Context, scope fleet.Scope) ([]fleet.HostedCluster, error) {
	s, err := c.session(ctx, scope)
	if err != nil {
		return nil, err
	}
	found, listed, err := s.listEKS(ctx, c.now(), true)
	if !listed {
		return nil, err
	}
	var clusters []fleet.HostedCluster
	for _, each := range found {
		if each.Name != "" {
			clusters = append(clusters, each.Encode())
		}
	}
	return clusters, err
}

func (s *survey) readEKS(ctx context.Context) error {
	// A survey of one VPC decides whether kops may claim it, so it bypasses the cache.
	clusters, _, err := s.listEKS(ctx, s.began, s.vpcID == "")
	for _, cluster := range clusters {
		s.addOccupant(s.vpcOf(cluster), vpc.Occupant{Type: vpc.EKS, Name: cluster.Name, Endpoint: cluster.Endpoint})
	}
	return err
}

// listEKS describes every cluster, and reports whether it got all the names. A cluster that cannot be described has only its Name and Problem.
func (s *session) listEKS(ctx context.Context, now time.Time, useCache bool) (_ []eksCluster, listed bool, _ error) {
	client := s.eks()
	var names []string
	listErr := EachPage(ctx, eks.NewListClustersPaginator(client, &eks.ListClustersInput{}), func(page *eks.ListClustersOutput) {
		names = append(names, page.Clusters...)
	})
	slices.Sort(names)
	for name := range s.clusters.Range {
		if _, found := slices.BinarySearch(names, name.(string)); !found && listErr == nil {
			s.clusters.Delete(name)
		}
	}

	clusters, errs := make([]eksCluster, len(names)), make([]error, len(names))
	var describes safely.Group
	describes.SetLimit(maxConcurrentDescribes)
	for i, name := range names {
		if cached, ok := s.clusters.Load(name); ok && useCache && now.Before(cached.(eksCluster).until) {
			clusters[i] = cached.(eksCluster)
			continue
		}
		describes.Go(func() {
			if clusters[i], errs[i] = s.describe(ctx, client, name, now); errs[i] != nil {
				clusters[i].Name, clusters[i].Problem = display.Sanitize(name), fault.MessageOf(errs[i])
			}
		})
	}
	describes.Wait() // the errors are kept in order, so that the same failures give the same message
	return clusters, listErr == nil, cmp.Or(s.explain(listErr, "list the EKS clusters"), cmp.Or(errs...))
}

func (s *session) describe(ctx context.Context, client *eks.Client, name string, now time.Time) (eksCluster, error) {
	out, err := client.DescribeCluster(ctx, &eks.DescribeClusterInput{Name: &name})
	if notFound(err) {
		return eksCluster{}, nil // deleted since it was listed
	}
	task := "describe the EKS cluster " + display.Sanitize(name)
	if err != nil {
		return eksCluster{}, s.explain(err, task)
	}
	if out.Cluster == nil || out.Cluster.ResourcesVpcConfig == nil {
		return eksCluster{}, fault.Errorf(fault.Unavailable, "cannot %s in %s: the answer names no network", task, s.scope)
	}
	cluster := eksCluster{Cluster: EKSClusterOf(s.scope, out.Cluster), subnets: out.Cluster.ResourcesVpcConfig.SubnetIds}
	cluster.ReadAt = now
	if out.Cluster.Status != types.ClusterStatusCreating { // until then it has no endpoint
		cluster.until = now.Add(eksCacheTTL)
	}
	s.clusters.Store(name, cluster)
	return cluster, nil
}

// EKSClusterOf converts a result of DescribeCluster.
func EKSClusterOf(scope fleet.Scope, c *types.Cluster) ekstypes.Cluster {
	network := cmp.Or(c.ResourcesVpcConfig, &types.VpcConfigResponse{})
	var e ekstypes.Cluster
	e.HostedCluster = fleet.HostedCluster{
		Scope: scope, Name: Text(c.Name), Version: "v" + Text(c.Version), Endpoint: fleet.EndpointKey(Text(c.Endpoint)), VPCID: Text(network.VpcId), Tags: c.Tags,
		Support: fleet.SupportDates{Declined: c.UpgradePolicy != nil && c.UpgradePolicy.SupportType == types.SupportTypeStandard},
	}
	e.Status, e.AutoMode = display.Sanitize(string(c.Status)), c.ComputeConfig != nil && sdk.ToBool(c.ComputeConfig.Enabled)
	e.EndpointAccess = ekstypes.EndpointAccess{
		Private:       network.EndpointPrivateAccess && !network.EndpointPublicAccess,
		SecurityGroup: Text(network.ClusterSecurityGroupId),
		ConfigMapOnly: c.AccessConfig != nil && c.AccessConfig.AuthenticationMode == types.AuthenticationModeConfigMap,
	}
	if !slices.Contains(network.PublicAccessCidrs, "0.0.0.0/0") {
		e.EndpointAccess.PublicCIDRs = network.PublicAccessCidrs
	}
	return e
}

// Text returns a string field of a response, sanitized for display.
func Text(field *string) string { return display.Sanitize(sdk.ToString(field)) }

// vpcOf returns the ID of the cluster's VPC, using its subnets if the response has no VPC ID.
func (s *survey) vpcOf(cluster eksCluster) string {
	if cluster.VPCID != "" {
		return cluster.VPCID
	}
	for id, v := range s.vpcs {
		if slices.ContainsFunc(v.Subnets, func(subnet vpc.Subnet) bool { return slices.Contains(cluster.subnets, subnet.ID) }) {
			return id
		}
	}
	return ""
}
