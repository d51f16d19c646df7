package upgrades

import (
	"cmp"
	"context"
	"errors"
	"strconv"
	"sync"

	"slipway/internal/fleet"
	"slipway/internal/safely"
	"slipway/jobs"
)

// Run drives every approved upgrade until ctx ends. It holds no state of its
// own, so a start after a crash is like any other.
func (s *Service) Run(ctx context.Context) error {
	defer s.queue.ShutDown()
	defer s.scheduler.ShutDown()
	defer s.watches.Close()
	active, err1 := s.DB.ActiveUpgrades(ctx)
	following, err2 := s.DB.UpgradesFollowingPulls(ctx)
	if err := cmp.Or(err1, err2); err != nil {
		return err
	}
	for _, u := range active {
		s.queue.Add(u.ID)
	}
	for _, id := range following {
		s.queue.Add(id)
	}
	s.wakeScheduler()
	var running sync.WaitGroup
	defer running.Wait()
	running.Go(func() { s.scheduler.Run(ctx, s.Log.With("job", "scheduler"), s.StartScheduled) })
	s.queue.Work(ctx, s.Log.With("job", "upgrade"), s.Reconcile)
	return nil
}

// Load says how much work on upgrades is due or under way.
func (s *Service) Load() jobs.Load { return s.queue.Load().Plus(s.scheduler.Load()) }

// Reconcile observes an upgrade's current step, records the observation, and applies the step if it has not started.
func (s *Service) Reconcile(ctx context.Context, id string) error {
	u, err := s.DB.Upgrade(ctx, id)
	if err == nil {
		u, err = s.followPulls(ctx, u)
	}
	if err != nil {
		return err
	}
	if !u.NeedsReconcile() {
		if s.watches.Stop(id); len(u.FollowedPulls()) == 0 { // otherwise each poll would probe the cluster
			s.options.Clusters.Reprobe(u.ClusterID)
		}
		return nil
	}

	driver, target, err := s.driverFor(ctx, u.ClusterID, u.Kind)
	if err != nil {
		return s.recordReadFailure(ctx, id, err)
	}

	// One deadline covers the read and the write, so no write rests on old evidence.
	call, cancel := context.WithTimeout(ctx, driverTimeout)
	defer cancel()
	o, err := s.observe(ctx, call, driver, target, u)
	if err != nil {
		return err // never write before the intent to write is stored
	}
	u, i, next := o.upgrade, o.index, o.next
	step := u.Step(i)
	step.Observed = o.object

	if next == fleet.RunPreflight { // start no watch yet: during an outage, its first events would bypass the backoff
		return s.rerunPreflight(ctx, u, driver, target)
	}
	if next == fleet.RunChecks {
		return s.runChecks(ctx, id, o.checks)
	}
	if next == fleet.RunEarlyPreflight {
		return s.runEarlyPreflight(ctx, u, driver, target)
	}

	s.queue.AddAfter(id, s.options.Resync)
	if next != fleet.Observe { // a finished step needs no watch
		// A new watch first reports every existing object, so no change since the read is missed.
		// The watch starts after the write, so that its initial lists do not delay the write.
		defer s.watches.Ensure(ctx, id, strconv.Itoa(i)+target.CredentialsDigest(), func(ctx context.Context) error {
			return driver.Watch(ctx, target, step, func() { s.queue.Add(id) })
		})
	}
	if next == fleet.Write && step.PullRequest != nil {
		if err := s.writePull(ctx, call, &u, i); err != nil {
			return err
		}
	} else if next == fleet.Write {
		var job string
		failure := safely.Run(func() (err error) { job, err = driver.Apply(call, target, step); return err })
		// Record the result even during a shutdown. Otherwise, if someone reverted the write, Slipway would take it for unsent and repeat it.
		stored := s.record(context.WithoutCancel(ctx), id, func(u *fleet.Upgrade) { u.RecordWrite(i, job, failure, s.Now()) })
		if err := errors.Join(failure, stored); err != nil {
			return err
		}
	}
	if next != fleet.Wait || !u.NeedsReconcile() {
		s.queue.Add(id) // to see the write's effect, begin the next step, or stop watching
	}
	return nil
}

// rerunPreflight runs preflight before a write. Preflight can be slow, so the step is observed again before the write.
func (s *Service) rerunPreflight(ctx context.Context, u fleet.Upgrade, driver Driver, target fleet.Target) error {
	results, err := s.preflight(ctx, driver, target, u.Plan)
	if err != nil {
		return s.recordReadFailure(ctx, u.ID, err)
	}
	if err := s.record(ctx, u.ID, func(u *fleet.Upgrade) { u.RecordPreflight(results, s.Now()) }); err != nil {
		return err
	}
	s.queue.Add(u.ID)
	return nil
}

// runEarlyPreflight ignores a preflight that fails, since another runs before the workers.
func (s *Service) runEarlyPreflight(ctx context.Context, u fleet.Upgrade, driver Driver, target fleet.Target) error {
	defer s.queue.Add(u.ID)
	results, err := s.preflight(ctx, driver, target, u.Plan)
	if err != nil {
		return ctx.Err()
	}
	return s.record(ctx, u.ID, func(u *fleet.Upgrade) { u.RecordEarlyPreflight(results, s.Now()) })
}

// recordReadFailure records an outage, and drops the watch: after the outage a new watch starts at once, where the old one would wait for its backoff.
func (s *Service) recordReadFailure(ctx context.Context, id string, cause error) error {
	s.watches.Stop(id)
	return errors.Join(cause, s.record(ctx, id, func(u *fleet.Upgrade) {
		u.RecordReadFailure(cause, s.Now())
		u.CheckStall(s.options.StallAfter, s.Now())
	}))
}

// record applies change to the stored upgrade, not to an earlier copy, because a user may have acted while the cluster was being read.
func (s *Service) record(ctx context.Context, id string, change func(*fleet.Upgrade)) error {
	_, err := s.change(ctx, id, func(u *fleet.Upgrade) error { change(u); return nil })
	return err
}
