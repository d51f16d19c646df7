// Package readiness keeps each cluster's add-ons and its verdicts for coming minors up to date. It only reads clusters, and locks none.
package readiness

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"slipway/db"
	"slipway/internal/fault"
	"slipway/internal/fleet"
	"slipway/jobs"
)

// Assessor runs preflight without a plan. It makes no write, not even as a dry run, and returns an error only if the checks cannot run now.
type Assessor interface {
	Assess(context.Context, fleet.Target, fleet.Outlook) ([]fleet.Result, error)
}

// Clusters gives access to clusters.
type Clusters interface {
	Target(context.Context, fleet.Cluster) (fleet.Target, error)
	WorkloadTarget(context.Context, fleet.Cluster) (fleet.Target, error)
	CheckReachable(context.Context, fleet.Cluster) error
	Addons(context.Context, fleet.Cluster) (fleet.AddonScan, error)
}

// Options are the dependencies and the settings of [Service].
type Options struct {
	Clusters Clusters
	Drivers  map[fleet.Kind]Assessor
	// AnyCluster checks the clusters that no driver does. Its target is the cluster's own API server.
	AnyCluster Assessor
	// ScanEvery is the time between two scans of a cluster for add-ons. Zero means 30 minutes.
	ScanEvery time.Duration
	// PerSecond is how many scheduled checks may start in a second. Zero means 10.
	PerSecond float64
}

// Service scans clusters for add-ons, and runs preflight on them daily and on demand.
type Service struct {
	jobs.Env
	options          Options
	asked, scheduled *lane
	pace             *rate.Limiter
	scans            scanTimes
}

// New returns the service for the clusters in env's database. Nothing is checked until Run.
func New(env jobs.Env, options Options) *Service {
	options.ScanEvery = cmp.Or(options.ScanEvery, 30*time.Minute)
	pace := rate.NewLimiter(rate.Limit(cmp.Or(options.PerSecond, 10)), MaxChecks)
	return &Service{Env: env, options: options, asked: newLane(), scheduled: newLane(), pace: pace}
}

// Load says how many checks are due or under way.
func (s *Service) Load() jobs.Load { return s.asked.Load().Plus(s.scheduled.Load()) }

// Ask has the clusters checked for a minor, which may be fleet.NextMinor. It does not wait, and returns how many are not there already.
func (s *Service) Ask(ctx context.Context, clusters []*fleet.ClusterReadiness, minor int) (asked int, err error) {
	const batch = 50 // so that no upgrade waits long for the database
	for some := range slices.Chunk(clusters, batch) {
		var ids []string
		err := s.DB.Update(ctx, func(tx db.Tx) error {
			for _, c := range some {
				err := tx.ChangeReadiness(ctx, c.ID, func(c *fleet.ClusterReadiness) {
					if c.Ask(minor, s.Now()) {
						ids = append(ids, c.ID)
					}
				})
				if fault.IgnoreNotFound(err) != nil {
					return err
				}
			}
			return nil
		})
		if err != nil {
			return asked, err
		}
		for _, id := range ids {
			s.asked.Add(id)
		}
		asked += len(ids)
	}
	return asked, nil
}

// Rescan has a cluster scanned for add-ons soon. If they have changed, its verdicts are renewed too.
func (s *Service) Rescan(id string) {
	s.scans.set(id, scanTime{wanted: true})
	s.asked.Add(id)
}

// Run checks what is due until ctx ends. What is due follows from the database, so a restart loses no request.
func (s *Service) Run(ctx context.Context) error {
	var running sync.WaitGroup
	defer running.Wait()
	log := s.Log.With("job", "readiness")
	for _, l := range []*lane{s.asked, s.scheduled} {
		running.Go(func() {
			l.WorkInSlots(ctx, log, MaxChecks, func(ctx context.Context, id string, release func()) error { return s.inLane(ctx, l, id, release) })
		})
	}
	for {
		changed := s.DB.Changed()
		if err := s.enqueueDue(ctx); err != nil && ctx.Err() == nil {
			log.Warn("will try again", "error", err)
		}
		select {
		case <-changed:
		case <-time.After(jobs.MaxBackoff):
		case <-ctx.Done():
		}
		select {
		case <-time.After(time.Second): // in a large fleet, something commits all the time
		case <-ctx.Done():
			return nil
		}
	}
}

func (s *Service) enqueueDue(ctx context.Context) error {
	all, err := s.DB.FleetReadiness(ctx, fleet.Query{})
	now, catalog := s.Now(), s.Rules().Addons.Digest()
	for _, c := range all {
		switch minor, asked := c.Due(now); {
		case asked:
			s.asked.Add(c.ID)
		case minor != 0, s.scanDue(c, catalog, now):
			s.scheduled.Add(c.ID)
		}
	}
	return err
}

func (s *Service) inLane(ctx context.Context, l *lane, id string, release func()) error {
	scope, err := s.DB.HostedScope(ctx, id)
	if scope != (fleet.Scope{}) {
		release() // it waits for its region's turn, which must not keep others in the queue
	}
	if err == nil {
		err = l.run(ctx, scope, func() error {
			again, err := s.reconcile(ctx, id, l == s.asked)
			if again {
				l.Add(id)
			}
			return err
		})
	}
	return fault.IgnoreNotFound(err)
}
