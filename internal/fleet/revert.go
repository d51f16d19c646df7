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
)

// Revert drafts the way back from a patch. It makes a new upgrade or rollout, so neither list of actions has it.
const Revert Action = "revert"

// revertOfRevert is refused because a revert has no soak, and goes past checks that already fail.
const revertOfRevert = "it is itself a revert, so request the patch again"

// WhyNoWayBack explains why the upgrade cannot be reverted, or returns "".
func (u *Upgrade) WhyNoWayBack() string {
	switch p := u.Plan; {
	case !u.Written():
		return "nothing was written, so there is nothing to undo"
	case p.Reverts != "":
		return revertOfRevert
	case MinorOf(p.From) != MinorOf(p.To):
		return fmt.Sprintf("it goes from %s to %s, and Slipway takes nothing back a minor", MinorOf(p.From), MinorOf(p.To))
	case len(p.ImageChanges) == 0:
		return "its plan records no image that a group had within the same minor"
	}
	return u.Plan.NoWayBack
}

// WayBack returns the hop that undoes a cluster's upgrades, which are given oldest first. There are several if a rollout retried the cluster.
func WayBack(upgrades ...Upgrade) (Hop, error) {
	var hop Hop
	for _, u := range upgrades {
		if why := u.WhyNoWayBack(); why != "" {
			return Hop{}, fault.Errorf(fault.Conflict, "there is no way back: %s", why)
		}
		hop.Version, hop.Reverts = cmp.Or(hop.Version, u.Plan.From), u.ID
		for _, change := range u.Plan.ImageChanges {
			if i := slices.IndexFunc(hop.Revert, func(earlier ImageChange) bool { return earlier.Group == change.Group }); i >= 0 {
				hop.Revert[i].To = change.To
			} else {
				hop.Revert = append(hop.Revert, change)
			}
		}
	}
	return hop, nil
}

// AcceptFailures waives, for a new revert, whatever the checks already have against the cluster. That is often the reason
// for the revert, so it must not hold that up. Approvers see the waiver before they decide.
func (u *Upgrade) AcceptFailures(results []CheckResult) {
	var issues []HealthIssue
	for _, r := range results {
		issues = append(issues, r.issues()...)
	}
	if len(issues) == 0 {
		return
	}
	const reason = "it was so when the revert was drafted"
	u.Checks.waive(issues)
	u.Preflight.Waivers = append(u.Preflight.Waivers, Waiver{By: System, Reason: reason, At: u.CreatedAt, Issues: issues})
	u.log(u.CreatedAt, System, "upgrade.waive", fmt.Sprintf("Waived [%s]: %s", describeIssues(issues), reason))
}

// CheckNoWriteSince refuses a revert that was planned while the upgrade was writing, since it could leave a group on the new image.
func (u *Upgrade) CheckNoWriteSince(planned Upgrade) error {
	for i, p := range planned.Progress {
		if p.Write != u.Progress[i].Write || p.Write == WriteIntended && p.State != StepDone && planned.State == Running {
			return fault.Errorf(fault.Conflict, "Slipway is writing to %s just now: try again, or cancel first", u.ClusterName)
		}
		if !u.State.Final() && (p.AwaitsTool || p.onlyProposed() != u.Progress[i].onlyProposed()) {
			return fault.Errorf(fault.Conflict, "a change to %s is merged, and the cluster does not have it yet: try again once it has, or undo the merge and cancel first", u.ClusterName)
		}
	}
	return nil
}

// RollbackDeadline returns until when the cloud service can take back the minor that the upgrade gave a control plane, or zero.
// It counts from the step's start, so it is never later than the service's own.
func (u *Upgrade) RollbackDeadline(c Cluster) time.Time {
	window := c.Drivers.Info(c.describedAs()).RollbackWindow
	for i, step := range u.Plan.Steps {
		raises := slices.ContainsFunc(step.Changes, func(change Change) bool {
			return MinorOf(change.New) == MinorOf(u.Plan.To) && MinorOf(change.Old) != MinorOf(change.New)
		})
		if p := u.Progress[i]; window > 0 && step.Phase == PhaseControlPlane && raises && p.State == StepDone {
			return p.StartedAt.Add(window)
		}
	}
	return time.Time{}
}

// WhyNoWayBack explains why the rollout cannot be reverted, or returns "". Single clusters may still have no way back.
func (r *Rollout) WhyNoWayBack() string {
	changed := r.where((*Member).Changed)
	switch {
	case len(changed) == 0:
		return "no cluster was written to, so there is nothing to undo"
	case r.Reverts != "":
		return revertOfRevert
	case !slices.ContainsFunc(changed, func(m *Member) bool { return MinorOf(m.From) == MinorOf(m.Hops[len(m.Hops)-1].Version) }):
		return "it raises the minor of each cluster that it has changed, and Slipway takes nothing back a minor"
	}
	return ""
}

// NewRevert returns the rollout that undoes r in each cluster that it has written to, the latest first.
// It has no soak, since the clusters go back to what they ran. The upgrades are all those of r.
func (r *Rollout) NewRevert(upgrades []Upgrade, fleet []Candidate, rules Rules, by account.User, now time.Time) (Rollout, error) {
	if why := r.WhyNoWayBack(); why != "" {
		return Rollout{}, fault.Errorf(fault.Conflict, "there is no way back: %s", why)
	}
	written, labels := map[string][]Upgrade{}, map[string]map[string]string{}
	for _, u := range upgrades {
		if err := u.CheckNoWriteSince(u); err != nil {
			return Rollout{}, err
		}
		if u.Written() {
			written[u.ClusterID] = append(written[u.ClusterID], u)
		}
	}
	for _, c := range fleet {
		labels[c.ID] = c.Labels
	}
	started := func(m *Member) time.Time { return written[m.ClusterID][0].StartedAt }
	touched := r.where(func(m *Member) bool { return len(written[m.ClusterID]) > 0 })
	slices.Reverse(touched)
	slices.SortStableFunc(touched, func(a, b *Member) int { return cmp.Or(b.Wave-a.Wave, started(b).Compare(started(a))) })

	back := newRollout(display.Shorten("Revert of "+cmp.Or(r.Name, "the "+strings.ToLower(r.Title())), maxRolloutName-1), r.Tolerance, by, now)
	back.Patch, back.Reverts, back.Policy = true, r.ID, rules.PolicyFor(labels[touched[0].ClusterID])
	for i, was := range touched {
		if i == 0 || was.Wave != touched[i-1].Wave {
			back.Waves = append(back.Waves, Wave{WaveSpec: WaveSpec{Name: r.Waves[was.Wave].Name, Concurrency: r.Waves[was.Wave].Concurrency}})
		}
		wave := len(back.Waves) - 1
		back.Waves[wave].ClusterIDs = append(back.Waves[wave].ClusterIDs, was.ClusterID)
		m := &Member{ClusterID: was.ClusterID, ClusterName: was.ClusterName, Wave: wave}
		if hop, err := WayBack(written[m.ClusterID]...); err != nil {
			m.LeaveOut(err)
		} else {
			m.Hops = []Hop{hop}
		}
		back.Members = append(back.Members, m)
		back.TightenPolicy(m, labels[m.ClusterID], rules)
	}
	if first := back.Members[0]; !slices.ContainsFunc(back.Members, (*Member).TakesPart) {
		return Rollout{}, fault.Errorf(fault.Conflict, "no cluster can be reverted. For %s, %s", first.ClusterName, first.LeftOut)
	}
	back.log(now, by.Name, "rollout.request", fmt.Sprintf("Requested a revert of the rollout %s, for %s", r.ID, display.Count(len(back.Members), "cluster")))
	return back, nil
}

// RevertEvent returns the audit event of a decision to revert the upgrade, after checking the decision.
func (u *Upgrade) RevertEvent(d Decision, revertID string, now time.Time) (Event, error) {
	d, err := d.clean("an upgrade")
	return u.event(now, d.By.Name, "upgrade.revert", d.withReason("Drafted the revert "+revertID)), err
}

// RevertEvent returns the audit event of a decision to revert the rollout, after checking the decision.
func (r *Rollout) RevertEvent(d Decision, revertID string, now time.Time) (Event, error) {
	d, err := d.clean("a rollout")
	return Event{At: now, Actor: d.By.Name, Action: "rollout.revert", Message: d.withReason("Drafted the revert " + revertID), RolloutID: r.ID}, err
}
