package cli

import (
	"cmp"
	"fmt"
	"strings"

	"slipway/handlers/api"
	"slipway/internal/display"
	"slipway/internal/fleet"
)

func rolloutStatus(r api.Rollout) status {
	return status{
		id: r.ID, title: fleet.RolloutTitle(r.Name, r.Version), state: fleet.UpgradeState(r.State), sentence: cmp.Or(r.Outcome, r.WaitingFor),
		stage: r.Stage, planHash: r.PlanHash, issuesHash: r.IssuesHash,
	}
}

func describeRollout(p *printer, r api.Rollout) {
	goal := cmp.Or(r.Version, when(r.Reverts != "", "the previous images"), "the newest patches and images")
	p.field("Rollout", joined(", ",
		fmt.Sprintf("%s to %s", display.Count(r.Tally.TakingPart, "cluster"), goal),
		counted(r.Tally.Skipped, "skipped"), counted(r.Tally.CannotGo, "cannot go"), counted(r.Tally.AlreadyThere, "already there"),
		counted(r.Tally.LeftOut-r.Tally.CannotGo-r.Tally.AlreadyThere, "left out"),
	))
	p.field("Name", r.Name)
	describeStatus(p, rolloutStatus(r), r.Requester, r.CreatedAt, r.Approvals)
	p.field("Tolerance", display.Count(r.Tolerance, "cluster")+" in trouble")
	p.field("Reverts", r.Reverts)
	p.field("No way back", when(!r.StartedAt.IsZero(), r.WhyNoWayBack))
	p.field("Issues hash", r.IssuesHash)
	describeList(p, "Held by checks, unless they are waived:", checkIssues(r))
	describeList(p, "Warnings:", r.Warnings)
	p.section(len(r.Findings), "Preflight, by cause:")
	for _, g := range r.Findings {
		p.line("  %s%s: %s (%s)", when(g.Overridden, "overridden "), g.Outcome, g.Title, strings.Join(g.Clusters, ", "))
	}
	for _, wave := range r.Waves {
		selector, _ := wave.Selector.(string)
		p.section(1, wave.Name+": "+joined(", ", selector, fmt.Sprintf("%d at once", wave.Concurrency), when(wave.Soak != "", "soak "+wave.Soak), when(wave.Approval, "with an approval of its own")))
		p.row("CLUSTER", "STANDING", "VERSIONS", "DETAIL")
		for _, m := range wave.Clusters {
			p.row(m.Name, cmp.Or(m.LeftOutAs, m.Standing), describeHops(m), joined(". ", m.Detail, earliestStart(m)))
		}
	}
	for _, wave := range r.Waves {
		for _, u := range wave.Upgrades {
			if !fleet.UpgradeState(u.State).Final() {
				p.section(1, "Plan of "+upgradeStatus(u).title+":")
				describePlan(p, u)
			}
		}
		for _, m := range wave.Clusters {
			if later := joined(", ", strings.Join(m.Groups, ", "), strings.Join(m.Addons, ", ")); len(m.Hops) > 1 && later != "" {
				p.section(1, "The later hops of "+m.Name+" may touch "+later)
			}
		}
	}
}

// describeHops names each version once, with the images that come with it.
func describeHops(m api.Member) string {
	text, at := m.From, m.From
	for _, hop := range m.Hops {
		if !fleet.MatchesTarget(at, hop.Version) {
			text = joined(" → ", text, hop.Version)
		}
		groups := map[string]string{}
		for group, target := range hop.Targets {
			groups[group] = fleet.GroupImage(target).String()
		}
		for _, change := range hop.Revert {
			groups[change.Group] = fleet.GroupImage(change.From).String()
		}
		images := joined(",", pairsOf(hop.Images), pairsOf(groups))
		text, at = text+when(images != "", " ("+images+")"), hop.Version
	}
	return text
}

// checkIssues lists what a waiver would cover. An ended rollout keeps its clusters' last issues, which hold nothing.
func checkIssues(r api.Rollout) (lines []string) {
	if r.IssuesHash == "" {
		return nil
	}
	for _, wave := range r.Waves {
		for _, m := range wave.Clusters {
			for _, issue := range m.CheckIssues {
				lines = append(lines, m.Name+": "+issue)
			}
		}
	}
	return lines
}

func counted(n int, words string) string { return when(n > 0, fmt.Sprint(n, " ", words)) }

func earliestStart(m api.Member) string {
	return when(!m.NotBefore.IsZero(), "Not before "+formatTime(m.NotBefore)+", for "+m.Awaits+when(m.ApprovalLapses, ", and only with a new approval"))
}

// rolloutProgress has a bar for each wave, and a line for each cluster that is upgrading or needs attention.
func rolloutProgress(r api.Rollout) frame {
	now := rolloutStatus(r)
	f := frame{title: now.title + ": " + r.State, notes: []string{now.sentence}}
	for _, wave := range r.Waves {
		for _, m := range wave.Clusters {
			if m.Standing == string(fleet.MemberRunning) || m.NeedsPerson || len(m.CheckIssues) > 0 {
				f.notes = append(f.notes, m.Name+": "+joined(". ", m.Standing, m.Detail))
			}
		}
		done, total := wave.Tally.Done, wave.Tally.TakingPart
		f.bars = append(f.bars, bar{wave.Name, float64(done) / float64(max(total, 1)), joined(", ",
			ratio(done, total)+" done",
			counted(wave.Tally.Troubled, "in trouble"),
			when(wave.Unproven != "", "proves nothing"),
			when(!wave.SoakEndsAt.IsZero() && wave.EndedAt.IsZero(), "soaks until "+formatTime(wave.SoakEndsAt)),
		)})
	}
	return f
}
