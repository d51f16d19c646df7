// Package clusters imports clusters, discovers those of a management cluster, and probes them all on a schedule.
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

// Inspector reads kubeconfigs, and asks a cluster what any cluster can answer.
type Inspector interface {
	Contexts(fleet.Kubeconfig) (names []string, current string, err error)
	// Reduce keeps the allowed fields of one context, and refuses what cannot be used safely.
	Reduce(text fleet.Kubeconfig, context string) (fleet.Kubeconfig, error)
	// OwnKubeconfig returns a reduced kubeconfig for the cluster that Slipway runs in.
	OwnKubeconfig() (fleet.Kubeconfig, error)
	// OwnToken returns the source of tokens that goes with OwnKubeconfig.
	OwnToken() fleet.TokenSource
	Inspect(context.Context, fleet.Target) (fleet.Report, []fleet.Node, error)
	Utilities(ctx context.Context, t fleet.Target, namespaces []string) []fleet.Utility
	// CNI says whether the network plugin is healthy. One that cannot be read is not.
	CNI(ctx context.Context, t fleet.Target, nodes []fleet.Node, hadCNI bool) fleet.Observation
	// Forget drops a long-lived client.
	Forget(fleet.ClientKey)
}

// Discoverer finds the clusters of a management cluster.
type Discoverer interface {
	// Probe checks that Follow has the permissions that it needs, and names the resources that it would watch.
	Probe(context.Context, fleet.Target) (resources []string, err error)
	// Follow reports all the clusters, at first, after each change and when its watch breaks, until ctx ends or report fails.
	// Their order is fixed, since it decides which of two namesakes keeps the plain name.
	Follow(ctx context.Context, management fleet.Target, report func(fleet.Listing) error) error
	// Kubeconfig returns the means to reach a discovered cluster itself. The error is NotFound if its Secret has gone.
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

// Requests are the upgrades and rollouts that have been requested.
type Requests interface {
	// RecordPolicies is called before a cluster's labels change, so that a new label cannot loosen a pending request's policy.
	RecordPolicies(context.Context, db.Tx, fleet.Cluster) error
}

// DefaultUnreachableAfter outlasts the restart of an API server.
const DefaultUnreachableAfter = time.Minute

// Options are the dependencies and the settings of [Service].
type Options struct {
	Key           *auth.Key
	Inspector     Inspector
	Discoverer    Discoverer
	Secrets       SecretStore
	Authenticator Authenticator
	Recognizers   []Recognizer
	VPCs          VPCs
	Requests      Requests
	Utilities     []string      // checked where a cluster has no list of its own; nil means fleet.DefaultUtilities
	Interval      time.Duration // between two checks of one cluster
	Timeout       time.Duration // for one check; zero means 10 s

	// UnreachableAfter is how long a cluster's checks must fail before it is unreachable. Zero means that one failure is enough.
	UnreachableAfter time.Duration
}

// Service imports clusters and keeps what is known of them current. It only ever reads a cluster.
type Service struct {
	jobs.Env
	options   Options
	queue     *jobs.Queue
	slots     chan struct{}
	watches   *jobs.Watches
	secrets   secrets
	workloads workloads
	stale     sync.Map // the IDs of clusters that their service is to describe at their next check
}

// New returns the clusters in env's database. Nothing is checked until Run.
func New(env jobs.Env, options Options) *Service {
	options.Timeout = cmp.Or(options.Timeout, 10*time.Second)
	if options.Utilities == nil {
		options.Utilities = fleet.DefaultUtilities
	}
	return &Service{
		Env: env, options: options,
		queue: jobs.NewQueue(), slots: make(chan struct{}, MaxProbes), watches: jobs.NewWatches(env.Log),
		secrets: secrets{byAccess: map[fleet.Access]fleet.Kubeconfig{}}, workloads: workloads{byID: map[string]workload{}},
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
	s.queue.Work(ctx, s.Log.With("job", "check"), s.Reconcile)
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

// Refresh has a cluster and its VPC checked now, without waiting for the result.
func (s *Service) Refresh(ctx context.Context, id string) (fleet.Cluster, error) {
	c, err := s.DB.Cluster(ctx, id)
	if err == nil {
		s.Reprobe(id)
	}
	if c.VPCID != "" {
		s.options.VPCs.Enqueue(c.VPCID)
	}
	return c, err
}

// Reprobe queues a probe of a cluster that reuses nothing from earlier probes.
func (s *Service) Reprobe(id string) {
	s.stale.Store(id, true)
	s.queue.Add(id)
}
