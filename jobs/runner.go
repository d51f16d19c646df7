package jobs

import (
	"context"
	"errors"
	"strconv"
	"time"

	"golang.org/x/time/rate"

	"slipway/internal/auth"
	"slipway/internal/fleet"
	"slipway/internal/safely"
)

// eventPace gathers a burst of watch events into one observation.
const eventPace = 50 * time.Millisecond

// Run drives every approved upgrade until ctx ends. It holds no state of its
// own, so a start after a crash is like any other.
func (s *Upgrades) Run(ctx context.Context) error {
	defer s.queue.ShutDown()
	defer s.rollouts.ShutDown()
	active, err := s.DB.ActiveUpgrades(ctx)
	if err != nil {
		return err
	}
	for _, u := range active {
		s.queue.Add(u.ID)
	}
	s.queue.Add(dispatchPass)
	s.queue.work(ctx, s.Log.With("job", "upgrade"), s.advance)
	s.watches.running.Wait()
	return nil
}

// advance takes one look at an upgrade: observe, record, and apply only what has not started.
func (s *Upgrades) advance(ctx context.Context, id string) error {
	if id == dispatchPass {
		return s.dispatch(ctx)
	}
	u, err := s.DB.Upgrade(ctx, id)
	if err != nil {
		return err
	}
	if !u.NeedsReconcile() {
		s.watches.stop(id)
		s.clusters.checkAfresh(u.ClusterID)
		return nil
	}

	i := u.Current()
	step := u.Step(i)
	driver, target, err := s.reach(ctx, u.ClusterID)
	if err != nil {
		return s.unobserved(ctx, id, err)
	}

	// One deadline covers the read and the write, so no write rests on old evidence.
	call, cancel := context.WithTimeout(ctx, driverTimeout)
	defer cancel()
	var seen fleet.Observation
	if err := safely.Run(func() (err error) { seen, err = driver.Observe(call, target, step); return err }); err != nil {
		return s.unobserved(ctx, id, err)
	}

	next, followed := fleet.Wait, true
	if err := s.record(ctx, id, func(u *fleet.Upgrade) {
		if next = u.Advance(i, target.Cluster.EnforceManagedBy(u.Plan, seen), s.Now()); next != fleet.Recheck {
			u.CheckStall(s.StallAfter, s.Now())
		}
		step, followed = u.Step(i), u.NeedsReconcile()
	}); err != nil {
		return err // with no intent stored, there is no write
	}

	if next == fleet.Recheck { // before any watch, whose first events would cut an outage's backoff short
		return s.recheck(ctx, u, driver, target)
	}

	s.queue.AddAfter(id, s.resync)
	if next != fleet.Observe { // a step that is over needs none
		// A watch begins by reporting all that it finds, so nothing is lost between the read and its start.
		// It is deferred, or its lists would compete with the write.
		defer s.watches.ensure(ctx, id, strconv.Itoa(i)+auth.HashToken(string(target.Kubeconfig)), func(ctx context.Context) error {
			return driver.Watch(ctx, target, step, s.onEvent(id))
		})
	}
	if next == fleet.Write {
		var job string
		failure := safely.Run(func() (err error) { job, err = driver.Apply(call, target, step); return err })
		// The answer is kept even during a stop: only a write known to have landed is not made again if someone undoes it.
		stored := s.record(context.WithoutCancel(ctx), id, func(u *fleet.Upgrade) { u.RecordWrite(i, job, failure, s.Now()) })
		if err := errors.Join(failure, stored); err != nil {
			return err
		}
	}
	if next != fleet.Wait || !followed {
		s.queue.Add(id) // to see the write's effect, begin the next step, or stop watching
	}
	return nil
}

// onEvent returns what has the runner look at once after a lull, and gathers the rest of a burst into one more look.
func (s *Upgrades) onEvent(id string) func() {
	lull := rate.NewLimiter(rate.Every(eventPace), 1)
	return func() {
		if lull.Allow() {
			s.queue.Add(id)
		} else {
			s.queue.AddAfter(id, eventPace)
		}
	}
}

// recheck runs preflight before the first write. The write then rests on a new observation, since preflight can take a while.
func (s *Upgrades) recheck(ctx context.Context, u fleet.Upgrade, driver Driver, target fleet.Target) error {
	results, err := s.preflight(ctx, driver, target, u.Plan)
	if err != nil {
		return s.unobserved(ctx, u.ID, err)
	}
	if err := s.record(ctx, u.ID, func(u *fleet.Upgrade) { u.RecordPreflight(results, s.Now()) }); err != nil {
		return err
	}
	s.queue.Add(u.ID)
	return nil
}

// unobserved records an outage, and drops the watch: afterwards a new one begins at once, where the old would sit out its backoff.
func (s *Upgrades) unobserved(ctx context.Context, id string, cause error) error {
	s.watches.stop(id)
	return errors.Join(cause, s.record(ctx, id, func(u *fleet.Upgrade) {
		u.RecordReadFailure(cause, s.Now())
		u.CheckStall(s.StallAfter, s.Now())
	}))
}

// record changes the upgrade as it stands now, since a person may have acted while the cluster was being read.
func (s *Upgrades) record(ctx context.Context, id string, change func(*fleet.Upgrade)) error {
	_, err := s.change(ctx, id, func(u *fleet.Upgrade) error { change(u); return nil })
	return err
}
