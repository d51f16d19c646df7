package cli

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"slipway/handlers/api"
	"slipway/internal/display"
	"slipway/internal/fleet"
)

func upgradeStatus(u api.Upgrade) status {
	return status{
		id: u.ID, title: upgradeTitle(u), state: fleet.UpgradeState(u.State), sentence: cmp.Or(u.Outcome, u.WaitingFor),
		stage: u.Stage, planHash: u.PlanHash, blockersHash: u.Preflight.BlockersHash, issuesHash: u.IssuesHash, stalled: u.Stalled,
	}
}

func movesVersion(u api.Upgrade) bool { return !fleet.MatchesTarget(u.From, u.Version) }

func titledByVersions(u api.Upgrade) bool { return movesVersion(u) && u.Reverts == "" }

func upgradeTitle(u api.Upgrade) string {
	if titledByVersions(u) {
		return fmt.Sprintf("%s %s → %s", u.ClusterName, u.From, u.Version)
	}
	return u.ClusterName + " (" + cmp.Or(u.Title, u.Version) + ")"
}

// rollbackDeadline says until when EKS takes a rollback.
func rollbackDeadline(u api.Upgrade) string {
	switch deadline := u.RollbackDeadline; {
	case deadline.IsZero():
		return ""
	case deadline.Before(time.Now()):
		return "passed at " + formatTime(deadline)
	default:
		return formatTime(deadline) + ", for EKS to take the control plane back a minor. Slipway never asks it to"
	}
}

func describeUpgrade(p *printer, u api.Upgrade) {
	now := upgradeStatus(u)
	p.field("Upgrade", now.title)
	describeStatus(p, now, u.Requester, u.CreatedAt, u.Approvals)
	p.field("Workers", when(u.HoldWorkers, "wait for a second approval"))
	p.field("Earliest start", formatTime(u.StartAt))
	p.field("Starts", formatTime(u.StartsAt)+when(u.ApprovalLapses, ", and only with a new approval"))
	p.field("Rollout", u.RolloutID)
	p.field("Reverts", u.Reverts)
	p.field("No way back", when(!u.StartedAt.IsZero(), u.WhyNoWayBack))
	p.field("Rollback deadline", rollbackDeadline(u))
	p.field("Blockers hash", when(slices.ContainsFunc(u.Preflight.Findings, func(r api.Result) bool { return r.Blocks }), now.blockersHash))
	for _, o := range u.Preflight.Overrides {
		p.field("Overridden", "by "+o.By+": "+o.Reason)
	}
	p.field("Issues hash", now.issuesHash)
	for _, w := range u.Preflight.Waivers {
		p.field("Waived", "by "+w.By+" ("+strings.Join(w.Issues, "; ")+"): "+w.Reason)
	}
	p.section(1, "Plan:")
	describePlan(p, u)

	describeList(p, "Pull requests:", pullRequests(u))
	p.section(len(u.Checks), "CHECK", "OUTCOME", "AT", "SEEN")
	for _, r := range u.Checks {
		p.row(r.Check, r.Outcome, formatTime(r.At), r.Message)
	}
	p.section(len(u.ValuesToRecord), "Record in any code that describes the cluster, or its next apply asks for a rollback:")
	for _, v := range u.ValuesToRecord {
		p.line("  %s: %s = %s", objectName(v.Object), v.Field, v.Value)
	}
	describeList(p, "Already unhealthy before the first write, and not blocking any step:", u.Preflight.Baseline)
	describeList(p, "Why it waits:", slices.Concat(diagnoses(u), commits(u)))
	describeList(p, cmp.Or(when(u.HeldByCheck, "Checks that hold the next write"), "Health issues that block the step")+", unless they are waived:", u.HealthIssues)
	describeList(p, "Left behind if it goes no further:", u.LeftBehind)
	p.section(len(u.LeftInPlace), "Stays in place if it goes no further:")
	for _, l := range u.LeftInPlace {
		p.line("  %s: %s = %s", objectName(l.Object), l.Field, l.Value)
	}
	describeRepair(p, u.ClusterID, u.Repair)
}

func describeList(p *printer, heading string, lines []string) {
	p.section(len(lines), heading)
	for _, line := range lines {
		p.line("  %s", line)
	}
}

func describeStatus(p *printer, now status, requester string, requested time.Time, approvals []api.Approval) {
	p.field("ID", now.id)
	p.field("State", joined(". ", string(now.state), now.sentence))
	p.field("Requested", "by "+requester+", "+formatTime(requested))
	for _, a := range approvals {
		p.field("Approved", joined(": ", a.Stage+" by "+a.By+", "+formatTime(a.At), a.Reason))
	}
	p.field("Plan hash", now.planHash)
	p.field("Stage", when(now.state == fleet.AwaitingApproval, now.stage))
}

// describePlan prints everything that an approver needs: each write, each warning, and the preflight results.
func describePlan(p *printer, u api.Upgrade) {
	if u.Repository.URL != "" {
		p.line("  %s", describeRepository(u.Repository))
	}
	for _, c := range u.ImageChanges {
		p.line("  %s: %s", c.Group, describeImageChange(c))
	}
	for _, phase := range u.Phases {
		for _, step := range phase.Steps {
			p.line("  [%s] %s: %s", cmp.Or(strings.ToLower(step.Label), step.State), phase.Name, step.Title)
			describeWrite(p, step)
			if step.PlannedPullRequest != nil {
				describePlannedPullRequest(p, *step.PlannedPullRequest)
			} else if u.Repository.URL != "" && step.Commit != "" {
				p.line("      No pull request: a person must %s this", fleet.Tool(step.GitOps).Verb())
			}
		}
	}
	for _, warning := range u.Warnings {
		p.line("  Warning: %s", warning)
	}
	var passed []string
	for _, r := range u.Preflight.Findings {
		if r.Outcome == "pass" {
			passed = append(passed, r.Message)
			continue
		}
		p.line("  Preflight %s%s: %s", r.Outcome, when(r.Outcome == "blocker" && !r.Blocks, " (overridden)"), r.Message)
		for _, detail := range []string{strings.Join(r.Objects, ", ") + when(r.More > 0, fmt.Sprintf(" and %d more", r.More)), r.Remedy} {
			if detail != "" {
				p.line("      %s", detail)
			}
		}
	}
	if len(passed) > 0 {
		p.line("  Preflight: %s passed", display.Count(len(passed), "check"))
	}
	for _, message := range passed {
		p.line("      %s", message)
	}
}

func describeWrite(p *printer, step api.Step) {
	if len(step.Changes) > 0 {
		p.line("      %s", joined(", ", objectName(step.Object), when(step.CopyOf.Name != "", "a copy of "+step.CopyOf.Name), when(step.GitOps != "", "through "+step.GitOps)))
	}
	for _, c := range step.Changes {
		p.line("        %s: %s → %s", c.Field, cmp.Or(c.Old, "(none)"), cmp.Or(c.New, "(none)"))
	}
}

// describeImageChange leaves out a version that stays.
func describeImageChange(c api.ImageChange) string {
	if c.From.Version == c.To.Version {
		c.From.Version, c.To.Version = "", ""
	}
	return cmp.Or(imageName(c.From), "(not known)") + " → " + cmp.Or(imageName(c.To), "(not known)")
}

func objectName(o api.Object) string { return joined(" ", o.Kind, joined("/", o.Namespace, o.Name)) }

// diagnoses lists only the alarms, since the other diagnoses also occur in a healthy roll.
func diagnoses(u api.Upgrade) (lines []string) {
	for _, d := range u.Diagnoses {
		if d.Alarm {
			lines = append(lines, d.Summary, d.Remedy)
			if d.Command != "" {
				lines = append(lines, "See"+when(d.OnManagement, ", on the management cluster")+": "+d.Command)
			}
		}
	}
	return lines
}

// commits lists only the changes that are due, since an early commit would break the plan's order.
func commits(u api.Upgrade) (lines []string) {
	for _, step := range steps(u) {
		if step.AwaitsCommit && step.PlannedPullRequest == nil {
			ask := "Commit this:"
			if !fleet.Tool(step.GitOps).GitOps() {
				ask = "Apply this with " + step.GitOps + ":"
			}
			lines = append(append(lines, joined(" ", ask, when(step.Where != "", "("+step.Where+")"))), strings.Split(strings.TrimRight(step.Commit, "\n"), "\n")...)
		}
	}
	return lines
}

func steps(u api.Upgrade) (all []api.Step) {
	for _, phase := range u.Phases {
		all = append(all, phase.Steps...)
	}
	return all
}

func upgradeProgress(u api.Upgrade) frame {
	now := upgradeStatus(u)
	f := frame{title: now.title + ": " + u.State, notes: slices.Concat([]string{now.sentence}, pullRequests(u), diagnoses(u))}
	for _, phase := range u.Phases {
		f.bars = append(f.bars, phaseBar(phase, now.sentence))
	}
	if len(commits(u)) > 0 {
		f.notes = append(f.notes, "For the change that is due, run slipway upgrade show "+u.ID)
	}
	if u.Stalled && len(u.HealthIssues) > 0 || u.HeldByCheck || u.Repair != nil {
		f.notes = append(f.notes, "For the next steps, run slipway upgrade show "+u.ID)
	}
	if u.SecondsLeft >= 60 {
		f.notes = append(f.notes, "About "+display.Duration(time.Duration(u.SecondsLeft)*time.Second)+" left")
	}
	return f
}

// phaseBar weights all steps equally, and measures a running step by its ready machines. It omits a summary that equals said.
func phaseBar(phase api.Phase, said string) bar {
	b := bar{label: phase.Name, text: cmp.Or(strings.ToLower(phase.Label), phase.State)}
	for _, step := range phase.Steps {
		switch step.State {
		case "done", "skipped":
			b.done += 1 / float64(len(phase.Steps))
		case "running":
			b.text = joined(", ", b.text, when(step.Summary != said, step.Summary))
			for _, m := range step.Machines {
				if m.State == "ready" {
					b.done += 1 / float64(len(step.Machines)*len(phase.Steps))
				}
			}
		}
	}
	if phase.State == "done" || phase.State == "skipped" && !phase.StartedAt.IsZero() {
		b.done = 1
	}
	return b
}

// describeRepair lists the groups that are stuck or behind, and the command that requests their repair.
func describeRepair(p *printer, clusterID string, r *api.Repair) {
	if r == nil {
		return
	}
	p.section(1, "Unfinished:")
	command := []string{"slipway upgrade request", clusterID, r.Version, when(r.Supersedes != "", "--supersedes "+r.Supersedes)}
	for _, g := range r.Groups {
		p.line("  %s", g.Why)
		switch {
		case !g.Stuck:
		case g.ControlPlane:
			command = append(command, "--control-plane-image IMAGE")
		case g.Kind == fleet.EtcdKind:
			command = append(command, "--etcd-image IMAGE")
		default:
			command = append(command, "--worker-image "+quoted(g.Name+"=IMAGE"))
		}
	}
	command = append(command, when(r.ControlPlaneImage != "", "--control-plane-image "+quoted(r.ControlPlaneImage)),
		when(r.ControlPlaneTemplate != "", "--control-plane-template "+quoted(r.ControlPlaneTemplate)))
	for _, group := range slices.Sorted(maps.Keys(r.WorkerImages)) {
		command = append(command, "--worker-image "+quoted(group+"="+r.WorkerImages[group]))
	}
	for _, group := range slices.Sorted(maps.Keys(r.WorkerTemplates)) {
		command = append(command, "--worker-template "+quoted(group+"="+r.WorkerTemplates[group]))
	}
	p.line("  Continue with: %s", joined(" ", command...))
}

// quoted quotes text as one shell word.
func quoted(text string) string { return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'" }
