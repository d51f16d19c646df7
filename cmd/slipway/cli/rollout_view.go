package cli

import (
	"cmp"
	"fmt"
	"strings"

	"slipway/handlers/api"
	"slipway/internal/fleet"
)

func rolloutStatus(r api.Rollout) status {
	return status{id: r.ID, title: "Rollout to " + r.Version, state: fleet.UpgradeState(r.State), sentence: cmp.Or(r.Outcome, r.WaitingFor), stage: r.Stage, planHash: r.PlanHash}
}

func describeRollout(p *printer, r api.Rollout) {
	p.field("Rollout", fmt.Sprintf("%s to %s", fleet.Count(r.Tally.Total-r.Tally.LeftOut, "cluster"), r.Version))
	describeStatus(p, rolloutStatus(r), r.Requester, r.CreatedAt, r.Approvals)
	p.field("Tolerance", fleet.Count(r.Tolerance, "cluster")+" in trouble")
	for _, wave := range r.Waves {
		selector, _ := wave.Selector.(string)
		p.section(1, wave.Name+": "+joined(", ", selector, fmt.Sprintf("%d at once", wave.Concurrency), when(wave.Soak != "", "soak "+wave.Soak), when(wave.Approval, "with an approval of its own")))
		p.row("CLUSTER", "STANDING", "VERSIONS", "DETAIL")
		for _, m := range wave.Clusters {
			versions := []string{m.From}
			for _, hop := range m.Hops {
				versions = append(versions, hop.Version+when(len(hop.Images) > 0, " ("+pairsOf(hop.Images)+")"))
			}
			p.row(m.Name, m.Standing, joined(" → ", versions...), m.Detail)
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

// rolloutProgress has a bar for each wave, and a line for each cluster that moves or is in trouble.
func rolloutProgress(r api.Rollout) frame {
	now := rolloutStatus(r)
	f := frame{title: now.title + ": " + r.State, notes: []string{now.sentence}}
	for _, wave := range r.Waves {
		count := map[fleet.Standing]int{}
		for _, m := range wave.Clusters {
			standing := fleet.Standing(m.Standing)
			if count[standing]++; standing == fleet.StandingRunning || standing == fleet.StandingTroubled {
				f.notes = append(f.notes, m.Name+": "+joined(". ", m.Standing, m.Detail))
			}
		}
		done, troubled := count[fleet.StandingDone], count[fleet.StandingTroubled]
		total := len(wave.Clusters) - count[fleet.StandingLeftOut] - count[fleet.StandingSkipped]
		f.bars = append(f.bars, bar{wave.Name, float64(done) / float64(max(total, 1)), joined(", ",
			ratio(done, total)+" done",
			when(troubled > 0, fmt.Sprintf("%d in trouble", troubled)),
			when(!wave.SoakEndsAt.IsZero() && wave.EndedAt.IsZero(), "soaks until "+moment(wave.SoakEndsAt)),
		)})
	}
	return f
}
