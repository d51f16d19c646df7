// Package upgrades plans, schedules and runs upgrades, singly and in rollouts.
package upgrades

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"slipway/db"
	"slipway/internal/account"
	"slipway/internal/display"
	"slipway/internal/fault"
	"slipway/internal/fleet"
	"slipway/internal/safely"
	"slipway/jobs"
)

// Driver describes and upgrades one kind of cluster. The runner knows nothing else about kinds.
type Driver interface {
	fleet.Describer
	// Plan computes every write that the request needs. It only reads.
	Plan(context.Context, fleet.Target, fleet.Request) (fleet.Plan, error)
	// Preflight checks what could go wrong with a plan. It returns an error only if the checks cannot run now. It changes nothing in the cluster.
	Preflight(ctx context.Context, t fleet.Target, plan fleet.Plan, removed []fleet.Removal) ([]fleet.Result, error)
	// Observe reads the state of a step from the API server, never from a cache. It only reads.
	// If Peek calls a step done, Observe is called for it and the next steps at the same time.
	Observe(context.Context, fleet.Target, fleet.Step) (fleet.Observation, error)
	// Peek is Observe on the caches that Watch keeps. It reports false if there are none. The runner only ever waits on its word.
	Peek(context.Context, fleet.Target, fleet.Step) (seen fleet.Observation, ok bool)
	// Apply makes the step's one write, and is idempotent.
	// If the provider runs the write as a job, Apply returns the job's ID.
	Apply(context.Context, fleet.Target, fleet.Step) (job string, err error)
	// Watch calls changed whenever the result of Observe may have changed, until ctx ends.
	Watch(ctx context.Context, t fleet.Target, step fleet.Step, changed func()) error
}

// driverTimeout bounds one call to a driver, which may list a thousand Machines.
const driverTimeout = 30 * time.Second

// preflightTimeout is longer, since a preflight lists every pod.
const preflightTimeout = 90 * time.Second

// DefaultStallAfter is how long a step may make no progress. Bare metal can take 20 minutes for one machine.
const DefaultStallAfter = 30 * time.Minute

// Clusters gives access to clusters, and reports their health.
type Clusters interface {
	Target(context.Context, fleet.Cluster) (fleet.Target, error)
	CheckReachable(context.Context, fleet.Cluster) error
	HealthIssues(ctx context.Context, id string) ([]fleet.HealthIssue, error)
	Addons(context.Context, fleet.Cluster) (fleet.AddonScan, error)
	Reprobe(id string)
}

// Options are the dependencies and the settings of [Service] and [Rollouts].
type Options struct {
	Clusters   Clusters
	Drivers    map[fleet.Kind]Driver
	Checker    Checker
	Git        Git
	StallAfter time.Duration // zero means DefaultStallAfter
	// Resync is the interval of reconciles without a watch event, which catch changes that no watch covers. Zero means 5 s.
	// At least every sixth reads no cache.
	Resync time.Duration
	// ProbeEvery is the time between two probes of an upgraded cluster during its wave's soak time. Zero means 30 s.
	// A new health issue halts the rollout once it has lasted twice that.
	ProbeEvery time.Duration
	// PollEvery is the shortest time between two reads of a pull request. Zero means 5 s.
	PollEvery time.Duration
}

// Service handles upgrade requests and decisions, and runs the approved upgrades.
type Service struct {
	Constraints
	options        Options
	queue          *jobs.Queue // of upgrade IDs
	scheduler      jobs.Loop
	watches        *jobs.Watches
	evaluations    evaluations
	enqueueRollout func(id string) // called when one of a rollout's upgrades changes its state
}

// New returns the upgrades and the rollouts in env's database. Nothing is written to a cluster until they run.
func New(env jobs.Env, options Options) (*Service, *Rollouts) {
	options.StallAfter = cmp.Or(options.StallAfter, DefaultStallAfter)
	options.Resync = cmp.Or(options.Resync, 5*time.Second)
	options.ProbeEvery = cmp.Or(options.ProbeEvery, 30*time.Second)
	options.PollEvery = cmp.Or(options.PollEvery, 5*time.Second)
	s := &Service{Constraints: Constraints{env}, options: options, queue: jobs.NewQueue(), scheduler: jobs.NewLoop(), watches: jobs.NewWatches(env.Log)}
	rollouts := &Rollouts{Constraints: Constraints{env}, options: options, upgrades: s, queue: jobs.NewQueue(), drafts: jobs.NewLoop()}
	s.enqueueRollout = rollouts.queue.Add
	return s, rollouts
}

// Request plans an upgrade, and stores it to wait for approval.
func (s *Service) Request(ctx context.Context, by account.User, clusterID string, request fleet.Request) (fleet.Upgrade, error) {
	if delay := request.StartAt.Sub(s.Now()); !request.StartAt.IsZero() && (delay < 0 || delay > fleet.MaxDelay) {
		return fleet.Upgrade{}, fault.Errorf(fault.Invalid, "the start must be in the future, and within %s", display.Duration(fleet.MaxDelay))
	}
	// A patch may go ahead of a rollout in which the cluster only waits, but must not cancel that rollout's upgrade.
	checkFree := func(r db.Reader) error {
		if request.Patch && request.Supersedes == "" {
			return nil
		}
		return checkNotInRollout(ctx, r, clusterID)
	}
	if err := checkFree(s.DB.Reader); err != nil {
		return fleet.Upgrade{}, err
	}
	if request.Patch {
		c, err := s.DB.Cluster(ctx, clusterID)
		if err == nil {
			request, err = s.Rules().Catalog.CompletePatch(c, request)
		}
		if err != nil {
			return fleet.Upgrade{}, err
		}
	}
	stuck, err := s.superseded(ctx, clusterID, strings.ToLower(strings.TrimSpace(request.Supersedes)))
	if err != nil {
		return fleet.Upgrade{}, err
	}
	u, err := s.draft(ctx, by, clusterID, request, fleet.Upgrade{ID: stuck})
	if err != nil {
		return u, err
	}
	if stuck != "" {
		u.Events[0].Message += ", in place of the upgrade " + stuck
	}
	err = s.DB.Update(ctx, func(tx db.Tx) error {
		if err := checkFree(tx.Reader); err != nil {
			return err
		}
		if stuck != "" {
			cancel := fleet.Decision{Action: fleet.Cancel, By: by, Reason: "superseded by the upgrade " + u.ID}
			if _, err := s.changeUpgrade(ctx, tx, stuck, false, func(old *fleet.Upgrade) error { return old.Decide(cancel, s.Now()) }); err != nil {
				return err
			}
		}
		return addUpgrade(ctx, tx, &u)
	})
	if err == nil && stuck != "" {
		s.queue.Add(stuck) // to stop its watch
		s.wakeScheduler()
	}
	return u, err
}

// superseded returns the ID of the upgrade that a request must cancel, or "" if the request names none or that upgrade has ended.
func (s *Service) superseded(ctx context.Context, clusterID, id string) (string, error) {
	if id == "" {
		return "", nil
	}
	old, err := s.DB.Upgrade(ctx, id)
	switch {
	case fault.CodeOf(err) == fault.NotFound, err == nil && old.ClusterID != clusterID:
		return "", fault.Errorf(fault.Invalid, "supersedes names %q, which is no upgrade of this cluster", display.Sanitize(id))
	case err != nil, old.State.Final():
		return "", err
	}
	return id, nil
}

// checkNotInRollout refuses a cluster that an approved rollout has yet to upgrade, even between two hops.
func checkNotInRollout(ctx context.Context, r db.Reader, clusterID string) error {
	m, err := r.Reservation(ctx, clusterID)
	if m.RolloutID != "" {
		return fault.Errorf(fault.Conflict, "%s is in an active rollout: let that end, or skip the cluster there", m.ClusterName)
	}
	return err
}

func addUpgrade(ctx context.Context, tx db.Tx, u *fleet.Upgrade) error {
	if _, err := tx.Cluster(ctx, u.ClusterID); err != nil { // it may have been removed while it was read
		return err
	}
	return tx.AddUpgrade(ctx, u)
}

// draft returns a new upgrade, and stores nothing. Active is the upgrade that it would replace, and is returned instead if the plans are equal.
func (s *Service) draft(ctx context.Context, by account.User, clusterID string, request fleet.Request, active fleet.Upgrade) (fleet.Upgrade, error) {
	driver, target, err := s.driverFor(ctx, clusterID, "")
	if err != nil {
		return fleet.Upgrade{}, err
	}
	c := target.Cluster
	queues := request.Reverts != "" && c.State != fleet.Upgrading // a rollout's revert waits for a mere request, rather than leave the cluster out
	if c.UpgradeID != "" && c.UpgradeID != active.ID && !queues {
		return fleet.Upgrade{}, fault.Errorf(fault.Conflict, "%s already has an active upgrade, %s: let it end, cancel it, or supersede it", c.Name, c.UpgradeID)
	}
	if err := s.options.Clusters.CheckReachable(ctx, c); err != nil { // otherwise the control plane would roll, and the upgrade would then hang at the CNI check
		return fleet.Upgrade{}, err
	}

	if err := driver.Info().CheckFields(request.Fields); err != nil {
		return fleet.Upgrade{}, err
	}
	if request.Earlier, err = s.earlierChanges(ctx, c, request.Patch); err != nil {
		return fleet.Upgrade{}, err
	}
	planning, cancel := context.WithTimeout(ctx, driverTimeout)
	defer cancel()
	var plan fleet.Plan
	if err := safely.Run(func() error { plan, err = driver.Plan(planning, target, request); return err }); err != nil {
		return fleet.Upgrade{}, err
	}
	if plan, err = s.planPullRequests(ctx, c, plan); err != nil {
		return fleet.Upgrade{}, err
	}
	if plan.ClusterID, plan.Reverts = c.ID, request.Reverts; plan.Hash() == active.Plan.Hash() {
		return active, nil
	}
	results, err := s.preflight(ctx, driver, target, plan)
	if err != nil {
		return fleet.Upgrade{}, err
	}
	u := fleet.NewUpgrade(c, plan, fleet.Scheduling{Policy: s.Rules().PolicyFor(c.Labels), StartAt: request.StartAt}, by, s.Now())
	u.Preflight.Set(results, u.CreatedAt)
	if plan.Reverts != "" {
		u.SetConstraints(s.Rules().ConstraintsFor(&u, c.Labels))
		u.AcceptFailures(s.evaluate(context.WithoutCancel(ctx), u.DueChecks(s.Now()))) // others may share the evaluation
	}
	return u, nil
}

// earlierChanges returns the changes of a cluster's latest plans. An owner, such as a ClusterClass topology, may not have applied them all yet.
// To a patch, they show which images a stopped one has left behind. Only a plan that was acted on is evidence of that.
func (s *Service) earlierChanges(ctx context.Context, c fleet.Cluster, patch bool) (changes []fleet.Change, err error) {
	if c.Source.Owner == "" && !patch {
		return nil, nil
	}
	latest, err := s.DB.Upgrades(ctx, fleet.Query{ClusterID: c.ID, Limit: 10})
	for _, u := range latest.Items {
		if patch && !u.Written() {
			continue
		}
		for _, step := range slices.Concat(u.Plan.Steps, u.Plan.TemplateCopies()) {
			changes = append(changes, step.Changes...)
		}
	}
	return changes, err
}

func (s *Service) preflight(ctx context.Context, driver Driver, t fleet.Target, plan fleet.Plan) (results []fleet.Result, err error) {
	ctx, cancel := context.WithTimeout(ctx, preflightTimeout)
	defer cancel()
	from, _ := fleet.ParseVersion(t.Cluster.Version) // with an unknown version, preflight checks for every removed API
	to, _, _ := fleet.ParseTarget(plan.To)           // the driver produced it, so it parses
	err = safely.Run(func() error { results, err = driver.Preflight(ctx, t, plan, s.Lifecycle.Removed(from, to)); return err })
	if err != nil {
		return nil, err
	}
	if plan.Reverts != "" { // the cluster has run that version
		return results, nil
	}
	addons, err := s.checkAddons(ctx, t.Cluster, from, to)
	if err != nil {
		return nil, err
	}
	unknown, err := s.unknownVersion(ctx, plan.To)
	return slices.Concat(results, addons, unknown), err
}

// checkAddons scans afresh, since someone may have just upgraded an add-on. As with every check, an outage is an error and a denial is not.
func (s *Service) checkAddons(ctx context.Context, c fleet.Cluster, from, to fleet.Version) ([]fleet.Result, error) {
	scan, err := s.options.Clusters.Addons(ctx, c)
	if fleet.CauseOf(err) == fleet.CausePermission {
		return []fleet.Result{fleet.FailedRead(fleet.CauseAddon, "The cluster could not be searched for add-ons: "+fault.MessageOf(err))}, nil
	}
	return s.Rules().Addons.Check(scan, from.Minor, to.Minor), err
}

// unknownVersion warns of a target that may be a typing mistake.
func (s *Service) unknownVersion(ctx context.Context, target string) ([]fleet.Result, error) {
	running, err := s.DB.Versions(ctx)
	return s.Rules().Catalog.WarnOfUnknown(target, running), err
}

// Decide applies a user's decision to an upgrade.
func (s *Service) Decide(ctx context.Context, id string, d fleet.Decision) (fleet.Upgrade, error) {
	u, err := s.change(ctx, id, func(u *fleet.Upgrade) error { return u.Decide(d, s.Now()) })
	if err == nil {
		s.queue.Add(id)
	}
	return u, err
}

// driverFor returns a cluster's driver and target. If planned is set, it returns the driver that made the plan, even if the cluster's kind has changed.
func (s *Service) driverFor(ctx context.Context, clusterID string, planned fleet.Kind) (Driver, fleet.Target, error) {
	c, err := s.DB.Cluster(ctx, clusterID)
	if err != nil {
		return nil, fleet.Target{}, err
	}
	c = s.Rules().ManagedBy.Resolve(c)
	c.Kind, c.UpgradeKind = cmp.Or(planned, c.Kind), ""
	driver, ok := s.options.Drivers[c.Kind]
	if !ok {
		return nil, fleet.Target{}, fault.Errorf(fault.Conflict, "Slipway cannot upgrade %s: %s", c.Name, c.WhyNotUpgradable())
	}
	target, err := s.options.Clusters.Target(ctx, c)
	return driver, target, err
}

// change applies change to the stored upgrade. If the state changes, it wakes the scheduler and the upgrade's rollout.
func (s *Service) change(ctx context.Context, id string, change func(*fleet.Upgrade) error) (u fleet.Upgrade, err error) {
	var before fleet.UpgradeState
	err = s.DB.Update(ctx, func(tx db.Tx) error {
		u, err = s.changeUpgrade(ctx, tx, id, false, func(u *fleet.Upgrade) error { before = u.State; return change(u) })
		return err
	})
	if err == nil && u.State != before {
		s.wakeScheduler()
		if u.RolloutID != "" {
			s.enqueueRollout(u.RolloutID)
		}
	}
	return u, err
}
