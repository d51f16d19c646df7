package jobs

import (
	"cmp"
	"context"
	"sync"
	"time"

	"slipway/internal/auth"
	"slipway/internal/fleet"
)

// Inspector reads kubeconfigs, and asks a cluster what any cluster can answer.
type Inspector interface {
	Contexts(fleet.Kubeconfig) (names []string, current string, err error)
	// Reduce keeps the allowed fields of one context, and refuses what cannot be used safely.
	Reduce(text fleet.Kubeconfig, context string) (fleet.Kubeconfig, error)
	// OwnKubeconfig returns a reduced kubeconfig for the cluster that Slipway runs in.
	OwnKubeconfig() (fleet.Kubeconfig, error)
	// SignIn puts a token from mint in place of the program that a reduced kubeconfig would run for one.
	SignIn(text fleet.Kubeconfig, mint func(fleet.EKSLogin) (string, error)) (fleet.Kubeconfig, error)
	// Destination returns where a reduced kubeconfig leads, and how it signs in to EKS if it does.
	Destination(fleet.Kubeconfig) fleet.Destination
	// WithProxy returns a reduced kubeconfig with this proxy in place of its own.
	WithProxy(fleet.Kubeconfig, fleet.ProxyURL) (fleet.Kubeconfig, error)
	Inspect(context.Context, fleet.Kubeconfig) (fleet.Report, []fleet.Node, error)
	Utilities(ctx context.Context, text fleet.Kubeconfig, namespaces []string) []fleet.Utility
	// CNI says whether the network plugin is healthy. One that cannot be read is not.
	CNI(ctx context.Context, kubeconfig fleet.Kubeconfig, nodes []fleet.Node, hadCNI bool) fleet.Observation
}

// Discoverer finds the clusters of a management cluster.
type Discoverer interface {
	// Probe checks that Follow has the permissions that it needs, and names the resources that it would watch.
	Probe(context.Context, fleet.Kubeconfig) (resources []string, err error)
	// Follow reports all the clusters, at first, after each change and when its watch breaks, until ctx ends or report fails.
	// Their order is fixed, since it decides which of two namesakes keeps the plain name.
	Follow(ctx context.Context, management fleet.Kubeconfig, report func(fleet.Listing) error) error
	// Kubeconfig returns the means to reach a discovered cluster itself. The error is NotFound if its Secret has gone.
	Kubeconfig(context.Context, fleet.Target) (fleet.Kubeconfig, error)
}

// DefaultUnreachableAfter outlasts the restart of an API server.
const DefaultUnreachableAfter = time.Minute

// ClusterOptions are the parts and the pace of [Clusters].
type ClusterOptions struct {
	Key        *auth.Key
	Inspector  Inspector
	Discoverer Discoverer
	Vault      SecretStore
	EKS        EKS
	VPCs       *VPCs
	Utilities  []string      // checked where a cluster has no list of its own; nil means fleet.DefaultUtilities
	Interval   time.Duration // between two checks of one cluster
	Timeout    time.Duration // for one check; zero means 10 s

	// UnreachableAfter is how long a cluster's checks must fail before it is unreachable. Zero means that one failure is enough.
	UnreachableAfter time.Duration

	Proxies map[string]fleet.ProxyURL // by AWS account, for the clusters that were imported by EKS name with no proxy of their own
}

// Clusters imports clusters and keeps what is known of them current. It only ever reads a cluster.
type Clusters struct {
	Env
	ClusterOptions
	queue     queue
	slots     chan struct{}
	followers *watches
	secrets   secrets
	workloads workloads
	stale     sync.Map // the IDs of clusters that EKS is to describe at their next check
}

// NewClusters returns the clusters in env's database. Nothing is checked until Run.
func NewClusters(env Env, options ClusterOptions) *Clusters {
	options.Timeout = cmp.Or(options.Timeout, 10*time.Second)
	if options.Utilities == nil {
		options.Utilities = fleet.DefaultUtilities
	}
	return &Clusters{
		Env: env, ClusterOptions: options,
		queue: newQueue(), slots: make(chan struct{}, checkSlots), followers: newWatches(env.Log),
		secrets: secrets{byAccess: map[fleet.Access]fleet.Kubeconfig{}}, workloads: workloads{byID: map[string]workload{}},
	}
}

// Run checks every cluster on a schedule and follows the management clusters, until ctx ends.
func (s *Clusters) Run(ctx context.Context) error {
	defer s.queue.ShutDown()
	ids, err := s.DB.ClusterIDs(ctx)
	if err != nil {
		return err
	}
	for _, id := range ids {
		s.queue.Add(id)
	}
	s.queue.work(ctx, s.Log.With("job", "check"), s.check)
	s.followers.running.Wait()
	return nil
}

// Refresh has a cluster and its VPC checked now, without waiting for the result.
func (s *Clusters) Refresh(ctx context.Context, id string) (fleet.Cluster, error) {
	c, err := s.DB.Cluster(ctx, id)
	if err == nil {
		s.checkAfresh(id)
	}
	if c.VPCID != "" {
		s.VPCs.queue.Add(c.VPCID)
	}
	return c, err
}

// checkAfresh has a cluster checked with nothing taken from an earlier check.
func (s *Clusters) checkAfresh(id string) {
	s.stale.Store(id, true)
	s.queue.Add(id)
}
