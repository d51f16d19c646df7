package upgrades

import (
	"cmp"
	"context"
	"errors"
	"time"

	"slipway/internal/fault"
	"slipway/internal/fleet"
	"slipway/internal/safely"
)

// Git edits repositories, and handles their pull requests. A Refused error needs a person, and any other may pass.
type Git interface {
	// Plan gives the plan's rolls their pull requests. It only reads.
	Plan(ctx context.Context, r fleet.Repository, cluster string, plan fleet.Plan) (fleet.Plan, error)
	// Push edits the step's files afresh, and pushes them to its pull request's branch. The commit is empty if the repository has the change already.
	Push(ctx context.Context, r fleet.Repository, u *fleet.Upgrade, step int) (commit string, err error)
	// Open opens the pull request for that commit, unless there is one already.
	Open(ctx context.Context, r fleet.Repository, u *fleet.Upgrade, step int) (fleet.PullStatus, error)
	// Follow reads a pull request, and closes it if that is due. One that the forge does not have yet is still opening.
	Follow(context.Context, fleet.Repository, fleet.PullRequest) (fleet.PullStatus, error)
	Merge(context.Context, fleet.Repository, fleet.PullRequest) error
}

// repositoryTimeout bounds a call that may have to download the repository.
const repositoryTimeout = 2 * time.Minute

func (s *Service) planPullRequests(ctx context.Context, c fleet.Cluster, plan fleet.Plan) (_ fleet.Plan, err error) {
	repository, found := s.Rules().Repositories.For(c.Labels)
	if !found || plan.Tool() == "" {
		return plan, nil
	}
	ctx, cancel := context.WithTimeout(ctx, repositoryTimeout)
	defer cancel()
	err = safely.Run(func() error { plan, err = s.options.Git.Plan(ctx, repository, c.Name, plan); return err })
	return plan, err
}

// inRepository calls the forge of an upgrade's plan, with the credentials that the config has for it now.
func (s *Service) inRepository(u *fleet.Upgrade, call func(fleet.Repository) error) error {
	repository, found := s.Rules().Repositories.Holding(u.Plan.Repository)
	if !found {
		return fault.Errorf(fault.Refused, "the config's repositories no longer has the branch %s of %s: put it back", u.Plan.Repository.Branch, u.Plan.Repository.URL)
	}
	err := safely.Run(func() error { return call(repository) })
	if fault.CodeOf(err) == fault.Internal {
		s.Log.Warn("a call to a forge failed", "id", u.ID, "error", err)
	}
	return err
}

// followPulls reads or closes the pull requests that are due, and returns the upgrade as it then is.
// It runs in the upgrade's own reconcile, so it never closes one while another call is still opening it.
func (s *Service) followPulls(ctx context.Context, u fleet.Upgrade) (_ fleet.Upgrade, err error) {
	for _, id := range u.FollowedPulls() {
		if err == nil && u.Pull(id).ReadDue(s.options.PollEvery, s.Now()) {
			u, err = s.readPull(ctx, &u, id, func(*fleet.Upgrade) {})
		}
	}
	if len(u.FollowedPulls()) > 0 {
		s.queue.AddAfter(u.ID, s.options.PollEvery)
	}
	return u, err
}

// readPull records what the forge says of a pull request, and calls then in the same transaction.
func (s *Service) readPull(ctx context.Context, u *fleet.Upgrade, id fleet.PullID, then func(*fleet.Upgrade)) (fleet.Upgrade, error) {
	call, cancel := context.WithTimeout(ctx, driverTimeout)
	defer cancel()
	var status fleet.PullStatus
	failure := s.inRepository(u, func(r fleet.Repository) (err error) {
		status, err = s.options.Git.Follow(call, r, *u.Pull(id))
		return err
	})
	return s.change(ctx, u.ID, func(u *fleet.Upgrade) error { u.RecordPull(id, status, failure, s.Now()); then(u); return nil })
}

// writePull makes the next write of a step's pull request. Each needs an observation of its own, whose deadline is that of fresh.
// A push is exempt from it, since it can take long and changes nothing that a tool applies.
func (s *Service) writePull(ctx, fresh context.Context, u *fleet.Upgrade, step int) error {
	pr := *u.Progress[step].PullRequest()
	if pr.State == fleet.PullOpen {
		return s.merge(ctx, fresh, u, step)
	}
	var failure error
	var record func(*fleet.Upgrade)
	if pr.Commit == "" {
		slow, cancel := context.WithTimeout(ctx, repositoryTimeout)
		defer cancel()
		var commit string
		failure = s.inRepository(u, func(r fleet.Repository) (err error) { commit, err = s.options.Git.Push(slow, r, u, step); return err })
		record = func(u *fleet.Upgrade) { u.RecordPush(step, commit, failure, s.Now()) }
	} else {
		var status fleet.PullStatus
		failure = s.inRepository(u, func(r fleet.Repository) (err error) { status, err = s.options.Git.Open(fresh, r, u, step); return err })
		record = func(u *fleet.Upgrade) { u.RecordOpening(step, status, failure, s.Now()) }
	}
	return errors.Join(failure, s.record(ctx, u.ID, record))
}

// merge reads the pull request once more, since its checks may have failed, or a person may have paused, since the last read.
func (s *Service) merge(ctx, fresh context.Context, stale *fleet.Upgrade, step int) error {
	id, allowed := fleet.PullID{Step: step, Attempt: len(stale.Progress[step].PullRequests) - 1}, false
	u, err := s.readPull(ctx, stale, id, func(u *fleet.Upgrade) { allowed = u.IntendMerge(step, s.Now()) })
	if err := cmp.Or(err, fresh.Err()); err != nil || !allowed {
		return err
	}
	failure := s.inRepository(&u, func(r fleet.Repository) error { return s.options.Git.Merge(fresh, r, *u.Pull(id)) })
	return s.record(ctx, u.ID, func(u *fleet.Upgrade) { u.RecordMerge(step, failure, s.Now()) })
}
