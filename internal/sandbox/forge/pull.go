package forgesim

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	"slipway/internal/fleet"
	"slipway/internal/sandbox/sim"
)

// Pull is a pull request, as a person sees it.
type Pull struct {
	Number      int64
	URL         string
	State       fleet.PullState
	Title, Body string
	Branch      string
	Head        string // the ID of its last commit
	Message     string // of that commit
	Diff        string
	Comments    []string
	MergedBy    string
}

type pull struct {
	number       int64
	state        fleet.PullState
	title, body  string
	branch, base string
	fromFork     bool
	head, start  *commit // start is where it left its base
	comments     []string
	approved     bool

	mergeCommit *commit
	mergedBy    string

	openedAt, closedAt time.Time
	tested             [2]*commit // the head and base at the last read
}

func (p *pull) isOpen() bool { return p.state == fleet.PullOpen }

func (p *pull) close() { p.state, p.closedAt = fleet.PullClosed, time.Now() }

// Pulls lists the pull requests, oldest first.
func (f *Forge) Pulls() []Pull {
	f.mu.Lock()
	defer f.mu.Unlock()
	return sim.Map(f.pulls, f.describe)
}

func (f *Forge) describe(p *pull) Pull {
	return Pull{
		Number: p.number, URL: f.pullURL(p), State: p.state, Title: p.title, Body: p.body, Branch: p.branch, Head: p.head.id,
		Message: p.head.message, Diff: f.diff(p.start, p.head), Comments: slices.Clone(p.comments), MergedBy: p.mergedBy,
	}
}

// Merge merges a pull request, whatever its checks and the protections say. It fails on a conflict, or if it is not open.
func (f *Forge) Merge(number int64) (err error) {
	f.withPull(number, func(p *pull) { err = f.merge(p, f.settings.MergeMethods[0], Person) })
	return err
}

// Close closes a pull request, if it is open.
func (f *Forge) Close(number int64) {
	f.withPull(number, func(p *pull) {
		if p.isOpen() {
			p.close()
		}
	})
}

// Reopen reopens a pull request that was closed. It fails if the branch is gone, or has another open one.
func (f *Forge) Reopen(number int64) (err error) {
	f.withPull(number, func(p *pull) { err = f.reopen(p) })
	return err
}

// Approve adds an approving review.
func (f *Forge) Approve(number int64) { f.withPull(number, func(p *pull) { p.approved = true }) }

// Retarget changes the branch that a pull request merges into.
func (f *Forge) Retarget(number int64, base string) {
	f.withPull(number, func(p *pull) { p.base = base })
}

// OpenFromFork opens a pull request from a branch of someone else's copy of the repository.
func (f *Forge) OpenFromFork(branch string) (number int64) {
	f.mu.Lock()
	defer f.mu.Unlock()
	tip := f.branches[Branch]
	return f.open(&pull{title: "From a fork", branch: branch, base: Branch, fromFork: true, head: f.putCommit(tip.tree, "From a fork", tip.id)}).number
}

func (f *Forge) withPull(number int64, act func(*pull)) {
	f.mu.Lock()
	defer f.mu.Unlock()
	p := f.pull(strconv.FormatInt(number, 10))
	if p == nil {
		panic(fmt.Sprint("sandbox: there is no pull request ", number))
	}
	act(p)
}

// pull returns the pull request whose number is in a URL, or nil.
func (f *Forge) pull(number string) *pull {
	return sim.Find(f.pulls, func(p *pull) bool { return strconv.FormatInt(p.number, 10) == number })
}

func (f *Forge) pullsPath() string {
	if f.kind == fleet.GitLab {
		return "/" + f.fullName + "/-/merge_requests/"
	}
	return "/" + f.fullName + "/pull/"
}

func (f *Forge) pullURL(p *pull) string { return fmt.Sprint(f.origin, f.pullsPath(), p.number) }

func (f *Forge) openFrom(branch string) []*pull {
	return sim.Filter(f.pulls, func(p *pull) bool { return p.isOpen() && !p.fromFork && p.branch == branch })
}

// openBetween returns the one open pull request that two branches may have, or nil.
func (f *Forge) openBetween(branch, base string) *pull {
	return sim.Find(f.openFrom(branch), func(p *pull) bool { return p.base == base })
}

func (f *Forge) open(p *pull) *pull {
	p.number, p.state, p.openedAt, p.start = int64(len(f.pulls)+1), fleet.PullOpen, time.Now(), f.mergeBase(f.branches[p.base], p.head)
	f.pulls = append(f.pulls, p)
	if f.settings.CI > 0 {
		f.report(p.head, check{name: "validate", state: fleet.ChecksPassed, from: p.openedAt.Add(f.settings.CI)})
	}
	return p
}

func (f *Forge) reopen(p *pull) error {
	if p.state != fleet.PullClosed || f.branches[p.branch] == nil || f.openBetween(p.branch, p.base) != nil {
		return errors.New("the pull request cannot be reopened")
	}
	p.state, p.closedAt, p.head = fleet.PullOpen, time.Time{}, f.branches[p.branch]
	return nil
}

func (f *Forge) merge(p *pull, method, by string) error {
	if !p.isOpen() {
		return fmt.Errorf("the pull request is %s", p.state)
	}
	base := f.branches[p.base]
	tree, clean := f.mergeTrees(base, p.head)
	if !clean {
		return errors.New("the pull request has a conflict")
	}
	if method == "merge" {
		p.mergeCommit = f.putCommit(tree, "Merge branch '"+p.branch+"'", base.id, p.head.id)
	} else {
		p.mergeCommit = f.putCommit(tree, p.head.message, base.id)
	}
	p.state, p.closedAt, p.mergedBy = fleet.PullMerged, time.Now(), by
	f.setBranch(p.base, p.mergeCommit)
	return nil
}

// obstacle is what keeps an open pull request from being merged.
type obstacle int

const (
	none obstacle = iota
	untested
	conflict
	needsChecks
	needsApproval
)

func (f *Forge) obstacle(p *pull) obstacle {
	rules, _ := f.protection(p.base)
	_, clean := f.mergeTrees(f.branches[p.base], p.head)
	switch {
	case !clean:
		return conflict
	case !f.passes(p.head, rules.Checks):
		return needsChecks
	case rules.Approval && !p.approved:
		return needsApproval
	}
	return none
}

// knownObstacle is what an answer says. Both forges test a merge in the background, so it is unknown until a read after the last push.
func (f *Forge) knownObstacle(p *pull) obstacle {
	if !p.isOpen() || p.tested != [2]*commit{p.head, f.branches[p.base]} {
		return untested
	}
	return f.obstacle(p)
}

func (f *Forge) testMerge(p *pull) { p.tested = [2]*commit{p.head, f.branches[p.base]} }
