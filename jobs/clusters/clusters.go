// Package clusters imports clusters, discovers the workload clusters of management clusters, and probes them all on a schedule.
//
// An entry is a cluster's row in the database. A cluster that is both imported and discovered has one entry.
package clusters

import (
	"cmp"
	"context"
	"sync"
	"time"

	"slipway/db"
	"slipway/internal/account"
	"slipway/internal/auth"
	"slipway/internal/fleet"
	"slipway/internal/vpc"
	"slipway/jobs"
)

// Inspector parses kubeconfigs, and makes the reads that work on any Kubernetes cluster.
type Inspector interface {
	Contexts(fleet.Kubeconfig) (names []string, current string, err error)
	// Reduce returns a kubeconfig with only one context and the allowed fields. It refuses an unsafe kubeconfig.
	Reduce(text fleet.Kubeconfig, context string) (fleet.Kubeconfig, error)
	// OwnKubeconfig returns a reduced kubeconfig for the cluster that Slipway runs in.
	OwnKubeconfig() (fleet.Kubeconfig, error)
	// OwnToken returns the source of tokens that goes with OwnKubeconfig.
	OwnToken() fleet.TokenSource
	Inspect(context.Context, fleet.Target) (fleet.Report, []fleet.Node, error)
	// Utilities reads the health of the Deployments in each namespace of shared services.
	Utilities(ctx context.Context, t fleet.Target, namespaces []string) []fleet.Utility
	// Nodes reads more of each Node than Inspect may.
	Nodes(context.Context, fleet.Target) ([]fleet.Node, error)
	// CNI observes the network plugin's health. A failed read counts as unhealthy.
	CNI(ctx context.Context, t fleet.Target, nodes []fleet.Node, hadCNI bool) fleet.Observation
	// Forget drops a cached client.
	Forget(fleet.ClientKey)
}

// Discoverer finds the clusters of a management cluster.
type Discoverer interface {
	// CheckAccess checks that WatchClusters has the permissions that it needs, and names the resources that it would watch.
	CheckAccess(context.Context, fleet.Target) (resources []string, err error)
	// WatchClusters lists and watches the clusters until ctx ends or report fails. It calls report at the start, after each change, and when the watch breaks.
	// The order of the clusters is stable, since the first of two with the same name keeps that name.
	WatchClusters(ctx context.Context, management fleet.Target, report func(fleet.Listing) error) error
	// Kubeconfig reads a discovered cluster's kubeconfig Secret. The error is NotFound if the Secret is gone.
	Kubeconfig(context.Context, fleet.Target) (fleet.Kubeconfig, error)
}

// VPCs claims and releases VPCs.
type VPCs interface {
	Claim(ctx context.Context, by account.User, c fleet.Cluster, r vpc.ClaimRequest, admit func(db.Tx) error) error
	Release(ctx context.Context, by account.User, c fleet.Cluster) error
	AwaitRelease(ctx context.Context, removed fleet.Cluster) (released bool, err error)
	Reconcile(ctx context.Context, id string) (vpc.VPC, error)
	Enqueue(id string)
}

// Requests is the service that holds the pending requests for upgrades and rollouts.
type Requests interface {
	// RecordPolicies is called before a cluster's labels change, so that a new label cannot loosen a pending request's policy.
	RecordPolicies(context.Context, db.Tx, fleet.Cluster) error
}

// DefaultUnreachableAfter is longer than a restart of an API server takes.
const DefaultUnreachableAfter = time.Minute

// Options are the dependencies and the settings of [Service].
type Options struct {
	Key           *auth.Key
	Inspector     Inspector
	Discoverer    Discoverer
	Addons        AddonFinder
	Secrets       SecretStore
	Authenticator Authenticator
	Recognizers   []Recognizer
	VPCs          VPCs
	Requests      Requests
	Refreshed     func(id string) // called when a person asks for a cluster to be read again
	Utilities     []string        // the namespaces to check if a cluster lists none; nil means fleet.DefaultUtilities
	Interval      time.Duration   // the time between two probes of a cluster
	Timeout       time.Duration   // the timeout for each read of a probe; zero means 10 s

	// UnreachableAfter is how long a cluster's probes must fail before it is unreachable. Zero means that one failure is enough.
	UnreachableAfter time.Duration
}

// Service imports clusters and keeps their stored state up to date. It never writes to a cluster.
type Service struct {
	jobs.Env
	options   Options
	queue     *jobs.Queue
	watches   *jobs.Watches
	secrets   cache[fleet.Access, fleet.Kubeconfig] // from the secret store; probes of workload clusters reuse their management cluster's
	workloads cache[string, workloadSecret]         // kubeconfig Secrets by cluster ID, so that probes continue while a management cluster is down
	reprobes  sync.Map                              // IDs of the clusters that Reprobe has queued
}

// New returns the service for the clusters in env's database. Nothing is probed until Run.
func New(env jobs.Env, options Options) *Service {
	options.Timeout = cmp.Or(options.Timeout, 10*time.Second)
	if options.Utilities == nil {
		options.Utilities = fleet.DefaultUtilities
	}
	return &Service{
		Env: env, options: options,
		queue: jobs.NewQueue(), watches: jobs.NewWatches(env.Log),
	}
}

// Run probes every cluster on a schedule and watches the management clusters, until ctx ends.
func (s *Service) Run(ctx context.Context) error {
	defer s.queue.ShutDown()
	defer s.watches.Close()
	ids, err := s.DB.ClusterIDs(ctx)
	if err != nil {
		return err
	}
	for _, id := range ids {
		s.queue.Add(id)
	}
	s.queue.WorkInSlots(ctx, s.Log.With("job", "check"), MaxProbes, s.reconcile)
	return nil
}

// Load says how many probes are due or under way.
func (s *Service) Load() jobs.Load { return s.queue.Load() }

// DefaultUtilities returns the namespaces that are checked where a cluster has no list of its own.
func (s *Service) DefaultUtilities() []string { return s.options.Utilities }

// Contexts lists the contexts of a kubeconfig, for a person to choose from.
func (s *Service) Contexts(kubeconfig fleet.Kubeconfig) (names []string, current string, err error) {
	return s.options.Inspector.Contexts(kubeconfig)
}

// Refresh queues a probe of a cluster and a read of its VPC, without waiting for the results.
func (s *Service) Refresh(ctx context.Context, id string) (fleet.Cluster, error) {
	c, err := s.DB.Cluster(ctx, id)
	if err == nil {
		s.Reprobe(id)
		s.options.Refreshed(id)
	}
	if c.VPCID != "" {
		s.options.VPCs.Enqueue(c.VPCID)
	}
	return c, err
}

// Reprobe queues a probe that ignores the cached description from the cluster's cloud service.
func (s *Service) Reprobe(id string) {
	s.reprobes.Store(id, true)
	s.queue.Add(id)
}
