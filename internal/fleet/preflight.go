package fleet

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"slipway/internal/account"
	"slipway/internal/display"
	"slipway/internal/fault"
	"slipway/internal/input"
)

// Preflight holds the latest results of the checks on a plan. They run at the request, and again at each checkpoint.
type Preflight struct {
	At      time.Time `json:"at,omitzero"` // zero if it has never run
	Results []Result  `json:"results,omitempty"`
	// Final is set if the checks ran just before the write of Step, and no user has acted since.
	Final     bool              `json:"final,omitempty"`
	Step      int               `json:"step,omitempty"`
	Early     EarlyRun          `json:"early,omitempty"`
	Overrides []BlockerOverride `json:"overrides,omitempty"`
	Pending   PendingCheck      `json:"pending,omitzero"`

	// Baseline holds the health issues from before the first write. Neither they nor waived issues block a step.
	Baseline []HealthIssue `json:"baseline,omitempty"`
	Waivers  []Waiver      `json:"waivers,omitempty"`
	HadCNI   bool          `json:"hadCni,omitempty"` // a known CNI was installed before the first write
}

// BlockerOverride is an approver's override of the blockers that they saw.
type BlockerOverride struct {
	By     string    `json:"by"`
	Reason string    `json:"reason"`
	At     time.Time `json:"at"`
	Keys   []string  `json:"keys"` // sorted
}

// PendingCheck is a check that waits for fresh data. The zero value is none.
type PendingCheck struct {
	Why   string        `json:"why"`
	Since time.Time     `json:"since"`
	Pause time.Duration `json:"pause"` // the delay between two runs of preflight
}

// maxPending is the timeout for a pending check. After that, its latest result is used.
const maxPending = 10 * time.Minute

// preflightLifetime is how long a passed preflight stays valid for a write.
const preflightLifetime = 2 * time.Minute

// Set stores the results of a run before the first write, and keeps their health issues as the baseline.
func (p *Preflight) Set(results []Result, now time.Time) {
	var issues []HealthIssue
	for _, r := range results {
		issues = append(issues, r.Issues...)
	}
	p.Baseline = distinct(issues)
	p.HadCNI = slices.ContainsFunc(results, func(r Result) bool { return r.SawCNI || p.HadCNI && r.ReadFailed && r.Cause == CauseUnsettled })
	p.storeResults(results, now)
}

// setBeforeWorkers stores the results of the run before the workers. Health and skew blockers become warnings,
// because each step checks health by then, and upgrading workers only reduces skew.
func (p *Preflight) setBeforeWorkers(results []Result, now time.Time) {
	results = slices.Clone(results)
	for i, r := range results {
		if r.Outcome == Blocker && (r.Cause == CauseUnsettled || r.Cause == CauseSkew) {
			results[i].Outcome, results[i].Keys = Warn, nil
		}
	}
	p.storeResults(results, now)
}

// optionalGrace is how long findings outlast an optional right. Whoever takes that away may never grant it again.
const optionalGrace = 7 * day

// storeResults stores the results, most severe first. If a check's read failed, its earlier blockers and warnings stay.
func (p *Preflight) storeResults(results []Result, now time.Time) {
	kept := slices.DeleteFunc(slices.Clone(p.Results), func(old Result) bool {
		readFailed := func(r Result) bool {
			return r.Cause == old.Cause && r.ReadFailed && (!r.Optional || now.Sub(cmp.Or(old.KeptFrom, p.At)) < optionalGrace)
		}
		foundAgain := func(r Result) bool { return r.Cause == old.Cause && (r.Outcome == Blocker || r.Outcome == old.Outcome) }
		return old.Outcome != Blocker && old.Outcome != Warn || !slices.ContainsFunc(results, readFailed) || slices.ContainsFunc(results, foundAgain)
	})
	for i, r := range kept {
		kept[i].KeptFrom = cmp.Or(r.KeptFrom, p.At)
	}
	p.At, p.Results = now, slices.Concat(kept, results)
	slices.SortStableFunc(p.Results, func(a, b Result) int {
		return a.Outcome.Compare(b.Outcome)
	})
}

// Blocks reports whether a result is a blocker with any object that no override covers.
func (p Preflight) Blocks(r Result) bool {
	return r.Outcome == Blocker && (len(r.Keys) == 0 || slices.ContainsFunc(r.Keys, func(key string) bool {
		return !slices.ContainsFunc(p.Overrides, func(w BlockerOverride) bool { _, found := slices.BinarySearch(w.Keys, key); return found })
	}))
}

// Blockers returns the results that block the next write.
func (p Preflight) Blockers() []Result {
	return slices.DeleteFunc(slices.Clone(p.Results), func(r Result) bool { return !p.Blocks(r) })
}

// overridden returns the causes of the blockers that no longer block.
func (p Preflight) overridden() (causes []Cause) {
	for _, r := range p.Results {
		if r.Outcome == Blocker && !p.Blocks(r) {
			causes = append(causes, r.Cause)
		}
	}
	return causes
}

// waitForFreshData records a check that needs fresh data, and reports whether to keep waiting for it.
func (p *Preflight) waitForFreshData(results []Result, now time.Time) bool {
	i, since := slices.IndexFunc(results, func(r Result) bool { return r.RerunAfter > 0 }), cmp.Or(p.Pending.Since, now)
	if p.Pending = (PendingCheck{}); i < 0 || now.Sub(since).Abs() >= maxPending {
		return false
	}
	p.Pending, p.Final = PendingCheck{results[i].Message, since, results[i].RerunAfter}, false
	p.storeResults(results, now)
	return true
}

// inBackoff reports whether it is too early to rerun preflight for a pending check.
func (p Preflight) inBackoff(now time.Time) bool { return now.Sub(p.At).Abs() < p.Pending.Pause }

func (p Preflight) blockingKeys() (keys []string) {
	for _, r := range p.Blockers() {
		keys = append(keys, r.Keys...)
	}
	slices.Sort(keys)
	return keys
}

// Hash identifies the blockers, so that an override covers only those that the approver saw.
func (p Preflight) Hash() string { return keyOf("", strings.Join(p.blockingKeys(), " ")) }

// summary names the blockers, for a sentence.
func (p Preflight) summary() string {
	var named []string
	for _, r := range p.Blockers() {
		if named = append(named, r.Message); len(r.Objects) > 0 {
			named[len(named)-1] += " (" + r.Objects[0] + ")"
		}
	}
	return strings.Join(named, "; ")
}

// Begun reports whether any write is known to have been made, or has been asked for.
func (u *Upgrade) Begun() bool { return slices.ContainsFunc(u.Progress, Progress.begun) }

// begun ignores a write that is only intended, since that may be hours old and never have been applied.
// It ignores an open pull request too, so that preflight runs again before the merge.
func (p Progress) begun() bool {
	return p.Write != "" && (p.Write != WriteIntended || p.State == StepDone) && !p.onlyProposed()
}

// atCheckpoint reports whether preflight must run before the next write. That applies to the upgrade's first write,
// the first write to workers, and the control plane's write if add-ons were updated before it.
func (u *Upgrade) atCheckpoint() bool {
	i := u.Current()
	touched := func(p Progress) bool { return p.begun() || p.Rewrite }
	switch phase := u.Plan.Steps[i].Phase; {
	case !u.Begun():
		return true
	case phase == PhaseControlPlane:
		return i > 0 && u.Plan.Steps[i-1].Phase == PhaseEarlyAddons && !u.Progress[i].begun()
	case phase == PhaseWorkers:
		first := slices.IndexFunc(u.Plan.Steps, func(s Step) bool { return s.Phase == PhaseWorkers })
		return !slices.ContainsFunc(u.Progress[first:], touched)
	}
	return false
}

// checkpoint names the write that preflight runs for.
func (u *Upgrade) checkpoint() string {
	switch {
	case !u.Begun():
		return "the first write"
	case u.Plan.Steps[u.Current()].Phase == PhaseControlPlane:
		return "the control plane"
	}
	return "the workers"
}

// preflightPassed reports whether preflight allows a write now.
func (u *Upgrade) preflightPassed(now time.Time) bool {
	p, lifetime := u.Preflight, preflightLifetime
	if p.Early == EarlyPassed {
		lifetime = earlyLifetime
	}
	return !u.atCheckpoint() || p.Final && p.Step == u.Current() && len(p.Blockers()) == 0 && now.Sub(p.At).Abs() < lifetime
}

// RecordPreflight records the run of preflight that Advance asked for.
func (u *Upgrade) RecordPreflight(results []Result, now time.Time) {
	if u.State != Running && !u.Stalled() {
		return // a user acted in the meantime
	}
	u.markReachable(now)
	u.Checks.restart(now)
	if u.Preflight.Early == EarlyPassed {
		u.Preflight.Early = EarlyTried
	}
	if u.Preflight.waitForFreshData(results, now) {
		u.Status = u.pendingStatus()
		return
	}
	if u.Progress[u.Current()].Write == "" { // preflight reruns for a write that keeps failing, which is not progress
		u.markProgress(now)
	}
	blocks := "Preflight blocks this upgrade, and nothing was written: "
	switch {
	case u.Begun() && u.Plan.Steps[u.Current()].Phase == PhaseControlPlane:
		blocks = "Preflight blocks the control plane, which has not been touched: "
		u.Preflight.storeResults(results, now)
	case u.Begun():
		blocks = "Preflight blocks the workers, and Slipway has started on none: "
		u.Preflight.setBeforeWorkers(results, now)
	case u.Progress[u.Current()].Rewrite: // keep the baseline, so that it does not include damage from the first attempt
		blocks = "Preflight blocks a second attempt at the first write: "
		u.Preflight.storeResults(results, now)
	default:
		u.Preflight.Set(results, now)
	}
	if u.Preflight.Final, u.Preflight.Step = true, u.Current(); len(u.Preflight.Blockers()) > 0 {
		u.needAttention(blocks+u.Preflight.summary(), now)
		return
	}
	u.log(now, System, "", "Preflight ran again, and nothing blocks "+u.checkpoint())
}

func (u *Upgrade) pendingStatus() string {
	return "Waiting before " + u.checkpoint() + ": " + u.Preflight.Pending.Why
}

// checkOverride applies the rules for approvers to an override. Version skew can never be overridden.
func (u *Upgrade) checkOverride(d Decision) error {
	skew := slices.IndexFunc(u.Preflight.Blockers(), func(r Result) bool { return r.Cause == CauseSkew })
	switch {
	case skew >= 0:
		return fault.Errorf(fault.Conflict, "version skew cannot be overridden: %s", u.Preflight.Blockers()[skew].Message)
	case u.forbiddenSelfApproval(d.By):
		return fault.Errorf(fault.Forbidden, "you requested this upgrade, so someone else must override its blockers")
	case d.Reason == "":
		return fault.Errorf(fault.Invalid, "an override needs a reason")
	case d.BlockersHash == "":
		return fault.Errorf(fault.Invalid, "blockersHash is required: send the hash of the blockers that you reviewed")
	case input.Keyword(d.BlockersHash) != u.Preflight.Hash():
		return fault.Errorf(fault.Conflict, "the blockers have changed since you read them: read them again")
	}
	return nil
}

// forbiddenSelfApproval reports whether by requested the upgrade, and may not approve their own requests.
func (u *Upgrade) forbiddenSelfApproval(by account.User) bool {
	return by.ID == u.Requester.ID && (by.Role != account.Admin || u.Scheduling.Policy.NoSelf)
}

// override records an override of the current blockers, and returns the audit message.
func (u *Upgrade) override(d Decision, now time.Time) string {
	message := fmt.Sprintf("Overrode %s [%s]", display.Count(len(u.Preflight.Blockers()), "blocker"), u.Preflight.summary())
	if d.By.ID == u.Requester.ID {
		message += " of their own request"
	}
	u.Preflight.Overrides = append(u.Preflight.Overrides, BlockerOverride{By: d.By.Name, Reason: d.Reason, At: now, Keys: u.Preflight.blockingKeys()})
	if u.State == NeedsAttention {
		u.run(now)
	}
	return message
}
