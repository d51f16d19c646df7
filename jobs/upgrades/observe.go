package upgrades

import (
	"context"
	"errors"
	"sync"

	"slipway/internal/fleet"
	"slipway/internal/safely"
)

// cachedResyncs is how many intervals of Resync may pass without a fresh read. A cache that missed an event would otherwise say "not yet" for ever.
const cachedResyncs = 6

// outcome is what follows from an observation that has been recorded.
type outcome struct {
	upgrade fleet.Upgrade
	index   int // of the step that was observed last
	next    fleet.Next
	checks  []fleet.CheckCall // those that are due, if next is RunChecks
	object  []byte            // see [fleet.Observation]
}

// observe observes the current step within the deadline of call, and records that. While the watch's caches say to wait, it asks nothing more.
// Once they say that the step is done, it reads that step and the next ones together, so that the next write need not wait for each in turn.
func (s *Service) observe(ctx, call context.Context, driver Driver, target fleet.Target, u fleet.Upgrade) (outcome, error) {
	first := u.Current()
	steps := []fleet.Step{u.Step(first)}
	switch cached, ok := s.peek(call, driver, target, u); {
	case ok && cached.Verdict == fleet.Done:
		steps = u.StepsToNextWrite()
	case ok:
		if o, err := s.keepWaiting(ctx, u.ID, first, target, cached); !errors.Is(err, errNeedsFreshRead) {
			return o, err
		}
	}

	reads, stop := readAtOnce(call, driver, target, steps)
	defer stop()
	seen, err := reads[0]()
	if err != nil {
		return outcome{}, s.recordReadFailure(ctx, u.ID, err)
	}
	o, err := s.advance(ctx, u.ID, first, target, seen)
	for i := 1; i < len(steps) && err == nil && o.next == fleet.Observe && o.upgrade.Current() == first+i; i++ {
		// Bad news of a later step may be from just before the earlier one ended, so that step gets a read of its own.
		seen, failure := reads[i]()
		if failure != nil || seen.Verdict == fleet.Waiting || seen.Verdict == fleet.Drifted {
			break
		}
		o, err = s.advance(ctx, u.ID, first+i, target, seen)
	}
	return o, err
}

// readAtOnce begins to observe each step, and returns functions that wait for the results. Stop ends the reads that are left.
func readAtOnce(call context.Context, driver Driver, target fleet.Target, steps []fleet.Step) (reads []func() (fleet.Observation, error), stop func()) {
	call, cancel := context.WithCancel(call)
	var reading sync.WaitGroup
	for _, step := range steps {
		read := sync.OnceValues(func() (seen fleet.Observation, err error) {
			err = safely.Run(func() (err error) { seen, err = driver.Observe(call, target, step); return err })
			return seen, err
		})
		reads = append(reads, read)
		reading.Go(func() { _, _ = read() }) // its caller gets the result
	}
	return reads, func() { cancel(); reading.Wait() }
}

// peek observes the current step in the watch's caches, unless a fresh read is due.
func (s *Service) peek(call context.Context, driver Driver, target fleet.Target, u fleet.Upgrade) (cached fleet.Observation, ok bool) {
	i := u.Current()
	if s.Now().Sub(u.Progress[i].ReadAt).Abs() >= cachedResyncs*s.options.Resync || !u.UnobservedSince.IsZero() {
		return cached, false
	}
	err := safely.Run(func() error { cached, ok = driver.Peek(call, target, u.Step(i)); return nil })
	return cached, ok && err == nil
}

var errNeedsFreshRead = errors.New("a cache cannot decide this")

// keepWaiting records an observation from caches, or stores nothing and returns errNeedsFreshRead.
func (s *Service) keepWaiting(ctx context.Context, id string, i int, target fleet.Target, cached fleet.Observation) (outcome, error) {
	u, err := s.change(ctx, id, func(u *fleet.Upgrade) error {
		if !u.KeepWaiting(i, target.Cluster.EnforceManagedBy(u.Plan, cached), s.Now()) {
			return errNeedsFreshRead
		}
		u.CheckStall(s.options.StallAfter, s.Now())
		return nil
	})
	return outcome{upgrade: u, index: i, next: fleet.Wait}, err
}

// advance records a fresh observation.
func (s *Service) advance(ctx context.Context, id string, i int, target fleet.Target, seen fleet.Observation) (o outcome, err error) {
	o.index, o.object = i, seen.Object
	o.upgrade, err = s.change(ctx, id, func(u *fleet.Upgrade) error {
		if o.next = u.Advance(i, target.Cluster.EnforceManagedBy(u.Plan, seen), s.Now()); o.next == fleet.RunChecks {
			o.checks = u.DueChecks(s.Now())
		} else if o.next != fleet.RunPreflight {
			u.CheckStall(s.options.StallAfter, s.Now())
		}
		return nil
	})
	if err == nil && o.upgrade.Current() > i {
		s.queue.Forget(id) // a finished step ends a run of failures, even if this reconcile goes on to fail
	}
	return o, err
}
