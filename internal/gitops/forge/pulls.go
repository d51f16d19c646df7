package forge

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"slipway/internal/display"
	"slipway/internal/fault"
	"slipway/internal/fleet"
)

const maxFailing = 10 // names of checks in a status

// Clauses for Blocked that every forge has.
const (
	stillChecking = "the forge is still checking whether it can be merged"
	isDraft       = "it is a draft"
	hasConflict   = "it has a conflict"
	isBehind      = "its branch must be brought up to date"
	needsReview   = "it needs an approving review"
	needsChanges  = "a reviewer has asked for changes"
	needsChecks   = "a required check has not passed"
	tooManyChecks = "it has more checks than Slipway reads"
)

// pull is a status whose text is not yet sanitized.
type pull fleet.PullStatus

func (c *client) status(p pull) (fleet.PullStatus, error) {
	if p.Number <= 0 {
		return fleet.PullStatus{}, c.unreadable()
	}
	u, err := url.Parse(p.URL)
	if err != nil || u.Scheme != c.web.Scheme || !strings.EqualFold(u.Host, c.web.Host) || u.RawQuery != "" || p.URL != display.Sanitize(p.URL) {
		p.URL = c.repo.URL + c.api.pullPath() + strconv.FormatInt(p.Number, 10)
	}
	for _, text := range []*string{&p.Base, &p.Head, &p.Blocked, &p.MergeCommit, &p.MergedBy} {
		*text = display.Sanitize(*text)
	}
	names := slices.Compact(slices.Sorted(slices.Values(display.Strings(p.Failing, display.Sanitize))))
	p.Failing = names[:min(len(names), maxFailing)]
	return fleet.PullStatus(p), nil
}

func (c *client) Open(ctx context.Context, branch, title, body string) (fleet.PullStatus, error) {
	// A forge refuses a second one only for the same base, which a person may have changed.
	if found, err := c.Find(ctx, branch); found.State == fleet.PullOpen || fault.IgnoreNotFound(err) != nil {
		return found, err
	}
	opened, err := c.api.open(ctx, branch, title, body)
	if rejected(err, http.StatusConflict, http.StatusUnprocessableEntity) { // an earlier call may have arrived only now
		if found, err := c.Find(ctx, branch); found.State == fleet.PullOpen || fault.IgnoreNotFound(err) != nil {
			return found, err
		}
	}
	if err != nil {
		return fleet.PullStatus{}, c.explain(err, "open a pull request")
	}
	opened.Blocked = stillChecking // until Get has read its checks and protections
	return c.status(opened)
}

func (c *client) Find(ctx context.Context, branch string) (fleet.PullStatus, error) {
	all, err := c.api.find(ctx, branch)
	if err != nil {
		return fleet.PullStatus{}, c.explain(err, "list the pull requests")
	}
	if len(all) == 0 {
		return fleet.PullStatus{}, fault.Errorf(fault.NotFound, "%s has no pull request from the branch %s", c.repo.URL, branch)
	}
	if open := slices.IndexFunc(all, func(p pull) bool { return p.State == fleet.PullOpen }); open >= 0 {
		return c.Get(ctx, all[open].Number)
	}
	return c.Get(ctx, slices.MaxFunc(all, func(a, b pull) int { return cmp.Compare(a.Number, b.Number) }).Number)
}

func (c *client) Get(ctx context.Context, number int64) (fleet.PullStatus, error) {
	p, err := c.api.get(ctx, number)
	if rejected(err, http.StatusNotFound) {
		// A 404 also means "no access". Believe it only if the list can be read, and it then comes again.
		if err := c.checkList(ctx); err != nil {
			return fleet.PullStatus{}, err
		}
		if p, err = c.api.get(ctx, number); rejected(err, http.StatusNotFound) && p.Number == 0 {
			return fleet.PullStatus{}, fault.Errorf(fault.NotFound, "%s has no pull request %d", c.repo.URL, number)
		}
	}
	if err != nil {
		return fleet.PullStatus{}, c.explain(err, "read a pull request")
	}
	return c.status(p)
}

// checkList fails unless the pull requests can be listed. Any branch will do.
func (c *client) checkList(ctx context.Context) error {
	_, err := c.api.find(ctx, "slipway/check")
	return c.explain(err, "list the pull requests")
}

func (c *client) Merge(ctx context.Context, number int64, head string) error {
	// The forge would let an administrator's token past its protections, so they are read first.
	if merged, err := c.checkMerge(ctx, number, head); merged || err != nil {
		return err
	}
	err := c.api.merge(ctx, number, head)
	r := rejectionOf(err)
	if r.status == 0 {
		return c.explain(err, "merge")
	}
	if merged, err := c.checkMerge(ctx, number, head); merged || err != nil {
		return err
	}
	if r.mentions("try again", "try the merge again", "out of date", "already in progress") {
		return fault.Errorf(fault.Unavailable, "%s cannot merge pull request %d just now%s; a later try should work", c.repo.URL, number, r.quote())
	}
	return fault.Errorf(fault.Refused, "%s refused to merge pull request %d%s; meet the protections of the branch %s and allow the token to merge into it, or merge it by hand",
		c.repo.URL, number, r.quote(), c.repo.Branch)
}

// checkMerge fails unless a pull request can be merged at head, or has been.
func (c *client) checkMerge(ctx context.Context, number int64, head string) (merged bool, err error) {
	p, err := c.Get(ctx, number)
	name := fmt.Sprintf("pull request %d of %s", number, c.repo.URL)
	switch {
	case err != nil:
		return false, err
	case p.State == fleet.PullMerged:
		return true, nil
	case p.State == fleet.PullClosed:
		return false, fault.Errorf(fault.Conflict, "%s was closed; reopen it, or retry for a fresh one", name)
	case p.Head != head || head == "":
		return false, fault.Errorf(fault.Conflict, "%s has a commit that Slipway did not push; review it, and merge it by hand", name)
	case p.Base != display.Sanitize(c.repo.Branch):
		return false, fault.Errorf(fault.Conflict, "%s now merges into %s; change its base back to %s", name, p.Base, c.repo.Branch)
	case p.Conflict:
		return false, fault.Errorf(fault.Conflict, "%s has a conflict with the branch %s; resolve it, or retry for a fresh one", name, c.repo.Branch)
	case p.Blocked == stillChecking:
		return false, fault.Errorf(fault.Unavailable, "%s must wait, since %s; a later try should work", name, p.Blocked)
	case p.Blocked != "":
		return false, fault.Errorf(fault.Refused, "%s cannot be merged, since %s; see to that on the forge, as Slipway bypasses no protection", name, p.Blocked)
	}
	return false, nil
}

func (c *client) Close(ctx context.Context, number int64, comment string) error {
	// A repeat leaves no second comment, and a merged one gets none.
	if p, err := c.Get(ctx, number); err != nil || p.State != fleet.PullOpen {
		return err
	}
	if err := c.api.close(ctx, number); err != nil {
		return c.explain(err, "close a pull request")
	}
	if comment != "" {
		_ = c.api.comment(ctx, number, comment) // it is closed, which is what counts
	}
	return nil
}
