package aws

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	sdk "github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/eks"
	"github.com/aws/aws-sdk-go-v2/service/eks/types"
	"golang.org/x/sync/errgroup"

	"slipway/internal/fleet"
)

const (
	// A cluster never moves, but between two surveys another can take its name.
	rememberEKS     = time.Hour
	describesAtOnce = 4
)

// eksCluster is where DescribeCluster placed a cluster. The zero value is in no VPC.
type eksCluster struct {
	vpcID, endpoint string
	subnets         []string
	until           time.Time // when to ask again
}

// eksMemory spares a survey of all VPCs a call for each cluster.
type eksMemory struct {
	mu     sync.Mutex
	byName map[string]eksCluster
}

func (m *eksMemory) recall(name string) eksCluster {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.byName[name]
}

func (m *eksMemory) remember(name string, cluster eksCluster) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.byName == nil {
		m.byName = map[string]eksCluster{}
	}
	m.byName[name] = cluster
}

// keep forgets all but these clusters. The names are sorted.
func (m *eksMemory) keep(names []string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	maps.DeleteFunc(m.byName, func(name string, _ eksCluster) bool {
		_, listed := slices.BinarySearch(names, name)
		return !listed
	})
}

func (s *survey) readEKS(ctx context.Context) error {
	client := eks.NewFromConfig(s.settings)
	var names []string
	listErr := eachPage(ctx, eks.NewListClustersPaginator(client, &eks.ListClustersInput{}), func(page *eks.ListClustersOutput) {
		names = append(names, page.Clusters...)
	})
	slices.Sort(names)
	if listErr == nil {
		s.clusters.keep(names)
	}

	clusters, errs := make([]eksCluster, len(names)), make([]error, len(names))
	var describes errgroup.Group
	describes.SetLimit(describesAtOnce)
	for i, name := range names {
		describes.Go(func() error {
			clusters[i], errs[i] = s.describe(ctx, client, name)
			return nil
		})
	}
	_ = describes.Wait() // the errors are kept in order, so that the same failures give the same message

	for i, cluster := range clusters {
		s.settle(s.homeOf(cluster), fleet.Occupant{Type: fleet.EKS, Name: names[i], Endpoint: cluster.endpoint})
	}
	return cmp.Or(s.explain(listErr, "list the EKS clusters"), cmp.Or(errs...))
}

func (s *survey) describe(ctx context.Context, client *eks.Client, name string) (eksCluster, error) {
	// A survey of one VPC decides whether kops may have it, so it takes nothing from memory.
	if known := s.clusters.recall(name); s.vpcID == "" && s.began.Before(known.until) {
		return known, nil
	}
	out, err := client.DescribeCluster(ctx, &eks.DescribeClusterInput{Name: &name})
	if codeOf(err) == "ResourceNotFoundException" {
		return eksCluster{}, nil // deleted since it was listed
	}
	task := "describe the EKS cluster " + fleet.Quote(name)
	if err != nil {
		return eksCluster{}, s.explain(err, task)
	}
	if out.Cluster == nil || out.Cluster.ResourcesVpcConfig == nil {
		return eksCluster{}, fleet.Errorf(fleet.Unavailable, "cannot %s in %s: the answer names no network", task, s.scope)
	}
	network := out.Cluster.ResourcesVpcConfig
	cluster := eksCluster{vpcID: sdk.ToString(network.VpcId), subnets: network.SubnetIds, endpoint: sdk.ToString(out.Cluster.Endpoint)}
	if out.Cluster.Status != types.ClusterStatusCreating { // until then it has no endpoint
		cluster.until = s.began.Add(rememberEKS)
	}
	s.clusters.remember(name, cluster)
	return cluster, nil
}

// homeOf returns the ID of the cluster's VPC, by way of its subnets if the answer left it out.
func (s *survey) homeOf(cluster eksCluster) string {
	if cluster.vpcID != "" {
		return cluster.vpcID
	}
	for id, v := range s.vpcs {
		if slices.ContainsFunc(v.Subnets, func(subnet fleet.Subnet) bool { return slices.Contains(cluster.subnets, subnet.ID) }) {
			return id
		}
	}
	return ""
}
