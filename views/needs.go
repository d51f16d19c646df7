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
	outOfReach
	onHold
)

// need is one thing that waits for a person, with its cause and the next action.
type need struct {
	urgency      urgency
	state, cause string
	action, href string

	// It is about one of these.
	upgrade *fleet.Upgrade
	rollout *fleet.Rollout
	cluster *fleet.Cluster
}

func (n need) id() string {
	if n.upgrade != nil {
		return "upgrade-" + n.upgrade.ID
	}
	if n.rollout != nil {
		return "rollout-" + n.rollout.ID
	}
	if n.urgency == leftUnfinished { // it may be unreachable too
		return "unfinished-" + n.cluster.ID
	}
	return "cluster-" + n.cluster.ID
}

// needOf reports false for an upgrade that moves without a person.
func needOf(u *fleet.Upgrade) (need, bool) {
	n := need{state: upgradeState(u), cause: u.Status, upgrade: u}
	do := func(urgency urgency, action, anchor string) {
		n.urgency, n.action, n.href = urgency, action, UpgradePath(u.ID)+anchor
	}
	diagnoses := pressing(u)
	switch {
	case u.State == fleet.Paused:
		do(onHold, "Review and resume", "")
	case u.State == fleet.AwaitingApproval && u.Allows(fleet.Override):
		var blockers []string
		for _, r := range u.Preflight.Blockers() {
			blockers = append(blockers, r.Message)
		}
		n.cause = "Preflight found " + display.Count(len(blockers), "blocker") + ". " + strings.Join(blockers, ". ")
		do(approvalBlocked, "Review the blockers", "#preflight")
	case u.State == fleet.AwaitingApproval:
		do(approvalDue, "Review the plan", "#plan")
	case u.Allows(fleet.Override):
		do(attention, "Review the blockers", "#preflight")
	case u.State == fleet.Scheduled:
		return need{}, false
	case u.AwaitsCommit():
		do(commitDue, display.Capitalize(u.Plan.Steps[u.Current()].Tool.Verb())+" the change", "#commit")
	case u.State == fleet.Running && len(diagnoses) == 0:
		return need{}, false
	case u.State == fleet.Running:
		n.state, n.cause = heldUp, explain(diagnoses[0])
		do(alarming, "See the remedy", "#diagnoses")
	case u.Stalled() && u.Allows(fleet.Waive):
		n.state = stalled
		do(attention, "Review the health issues", "#issues")
	case u.Stalled() && len(diagnoses) > 0:
		n.state, n.cause = stalled, explain(diagnoses[0])
		do(attention, "See the remedy", "#diagnoses")
	case u.Stalled():
		n.state = stalled
		do(attention, "See what it waits for", "")
	default:
		do(attention, "Review and retry", "")
	}
	return n, true
}

// needOfRollout reports false for a rollout that moves without a person.
func needOfRollout(r *fleet.Rollout) (need, bool) {
	n := need{state: rolloutState(r), cause: r.Status, href: RolloutPath(r.ID), rollout: r}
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

func (v Visit) needOfUnfinished(u Unfinished) need {
	var causes []string
	for _, w := range u.Cluster.Warnings {
		if w.Check == fleet.CheckRoll && !w.Snooze.Active(v.Now) {
			causes = append(causes, w.Sentence())
		}
	}
	n := need{
		urgency: leftUnfinished, state: string(fleet.CheckRoll), cause: strings.Join(causes, ". "),
		action: "Open the cluster", href: ClusterPath(u.Cluster.ID), cluster: &u.Cluster,
	}
	// A role for some clusters may not reach this one.
	if r := u.Repair; r.offered() && r.RolloutID == "" && r.Refusal == "" && v.User.Clusters(account.Operator).Matches(u.Cluster.Labels) {
		n.action, n.href = r.button(), RequestPath(r.ClusterID, "")
	}
	return n
}

// calm is what needs nobody.
type calm struct {
	rollouts          []fleet.Rollout
	moving, scheduled []fleet.Upgrade
}

func explain(d fleet.Diagnosis) string { return d.Cause.Advice().Title + ": " + d.Summary }

// triage returns what needs a person, in order, and the rest.
func (v Visit) triage(o Overview) (needs []need, rest calm) {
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
	for _, c := range o.Unreachable.Items {
		needs = append(needs, need{
			urgency: outOfReach, state: string(c.State), cause: c.Problem, action: "Check the connection", href: ClusterPath(c.ID), cluster: &c,
		})
	}
	for _, c := range o.Missing.Items {
		needs = append(needs, need{
			urgency: outOfReach, state: string(c.State), cause: c.Problem, action: "Find or remove it", href: ClusterPath(c.ID), cluster: &c,
		})
	}
	slices.SortStableFunc(needs, func(a, b need) int { return cmp.Compare(a.urgency, b.urgency) })
	return needs, rest
}
