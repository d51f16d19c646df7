package views

import (
	"cmp"
	"slices"
	"strings"

	"slipway/internal/account"
	"slipway/internal/display"
	"slipway/internal/fleet"
)

// urgency ranks what needs a person, the most urgent first.
type urgency int

const (
	attention urgency = iota
	alarming
	leftUnfinished
	commitDue
	approvalBlocked
	approvalDue
	unreachable
	onHold
)

// need is one thing that waits for a person, with its cause and the next action.
type need struct {
	id           string // of its row
	urgency      urgency
	state, cause string
	action, href string

	// Exactly one of these is set.
	upgrade *fleet.Upgrade
	rollout *fleet.Rollout
	cluster *fleet.Cluster
}

// upgradeNeeds holds the rank, the button's text and the link's anchor for each kind of attention.
var upgradeNeeds = map[fleet.Attention]need{
	fleet.AttentionResume:          {urgency: onHold, action: "Review and resume"},
	fleet.AttentionApproval:        {urgency: approvalDue, action: "Review the plan", href: "#plan"},
	fleet.AttentionBlockedApproval: {urgency: approvalBlocked, action: "Review the blockers", href: "#preflight"},
	fleet.AttentionBlockers:        {urgency: attention, action: "Review the blockers", href: "#preflight"},
	fleet.AttentionCommit:          {urgency: commitDue, href: "#commit"},
	fleet.AttentionAlarm:           {urgency: alarming, action: "See the remedy", href: "#diagnoses", state: heldUp},
	fleet.AttentionHealthIssues:    {urgency: attention, action: "Review the health issues", href: "#issues", state: stalled},
	fleet.AttentionDiagnosedStall:  {urgency: attention, action: "See the remedy", href: "#diagnoses", state: stalled},
	fleet.AttentionStall:           {urgency: attention, action: "See what it waits for", state: stalled},
	fleet.AttentionRetry:           {urgency: attention, action: "Review and retry"},
}

// needOf reports false for an upgrade that proceeds without a person.
func needOf(u *fleet.Upgrade) (need, bool) {
	n, needed := upgradeNeeds[u.Attention()]
	if stallsOnPullRequest(u) {
		n = upgradeNeeds[fleet.AttentionRetry]
	}
	if waitsForCheck(u) {
		n, needed = need{urgency: attention, action: "Review the checks", href: "#issues"}, true
	}
	n.id = "upgrade-" + u.ID
	n.upgrade, n.state, n.cause, n.href = u, cmp.Or(n.state, upgradeState(u)), u.Status, UpgradePath(u.ID)+n.href
	switch u.Attention() {
	case fleet.AttentionBlockedApproval:
		blockers := display.Strings(u.Preflight.Blockers(), func(r fleet.Result) string { return r.Message })
		n.cause = "Preflight found " + display.Count(len(blockers), "blocker") + ". " + strings.Join(blockers, ". ")
	case fleet.AttentionCommit:
		n.action = display.Capitalize(u.Plan.Steps[u.Current()].Tool.Verb()) + " the change"
		if u.AwaitsMerge() {
			n.action = "See the pull request"
		}
	case fleet.AttentionAlarm, fleet.AttentionDiagnosedStall:
		d := u.UrgentDiagnoses()[0]
		n.cause = d.Cause.Advice().Title + ": " + d.Summary
	}
	return n, needed
}

// needOfRollout reports false for a rollout that moves without a person.
func needOfRollout(r *fleet.Rollout) (need, bool) {
	n := need{id: "rollout-" + r.ID, state: rolloutState(r), cause: r.Status, href: RolloutPath(r.ID), rollout: r}
	switch r.State {
	case fleet.NeedsAttention:
		n.urgency, n.action = attention, "Review the rollout"
	case fleet.AwaitingApproval:
		n.urgency, n.action = approvalDue, "Review the rollout"
	case fleet.Paused:
		n.urgency, n.action = onHold, "Review and resume"
	}
	return n, n.action != ""
}

func (v View) needOfUnfinished(u Unfinished) need {
	var causes []string
	for _, w := range u.Cluster.Warnings {
		if w.Check == fleet.CheckRoll && !w.Snooze.Active(v.Now) {
			causes = append(causes, w.Sentence())
		}
	}
	n := need{
		id:      "unfinished-" + u.Cluster.ID, // the cluster may have a second row for being unreachable
		urgency: leftUnfinished, state: string(fleet.CheckRoll), cause: strings.Join(causes, ". "),
		action: "Open the cluster", href: ClusterPath(u.Cluster.ID), cluster: &u.Cluster,
	}
	// A role that is limited by labels may not cover this cluster.
	if r := u.Repair; r.offered() && r.RolloutID == "" && r.Refusal == "" && v.User.Clusters(account.Operator).Matches(u.Cluster.Labels) {
		n.action, n.href = r.button(), RequestPath(r.ClusterID, "")
	}
	return n
}

// unattended is the rollouts and upgrades that need nobody.
type unattended struct {
	rollouts          []fleet.Rollout
	moving, scheduled []fleet.Upgrade
}

// triage returns what needs a person, in order, and the rest.
func (v View) triage(o Overview) (needs []need, rest unattended) {
	for _, r := range o.Rollouts {
		if n, ok := needOfRollout(&r); ok {
			needs = append(needs, n)
		} else {
			rest.rollouts = append(rest.rollouts, r)
		}
	}
	for _, u := range o.Active {
		if n, ok := needOf(&u); ok {
			needs = append(needs, n)
		} else if u.State == fleet.Scheduled {
			rest.scheduled = append(rest.scheduled, u)
		} else {
			rest.moving = append(rest.moving, u)
		}
	}
	for _, u := range o.Unfinished {
		needs = append(needs, v.needOfUnfinished(u))
	}
	for _, c := range slices.Concat(o.Unreachable.Items, o.Missing.Items) {
		n := need{id: "cluster-" + c.ID, urgency: unreachable, state: string(c.State), cause: c.Problem, action: "Check the connection", href: ClusterPath(c.ID), cluster: &c}
		if c.State == fleet.Missing {
			n.action = "Find or remove it"
		}
		needs = append(needs, n)
	}
	slices.SortStableFunc(needs, func(a, b need) int { return cmp.Compare(a.urgency, b.urgency) })
	return needs, rest
}
