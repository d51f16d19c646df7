package api

import (
	"cmp"
	"context"
	"strings"
	"time"

	"slipway/internal/fleet"
	"slipway/internal/input"
	"slipway/views"
)

// ReadinessGrouping holds the parameters of a summary.
type ReadinessGrouping struct {
	ReadinessFilter
	Search string `query:"q" doc:"Words to look for, in any order and letter case. One such as env=prod must be a whole label."`
	Label  string `query:"label" example:"team" doc:"The key of a label to group the clusters by."`
	Order  string `query:"order" doc:"Of the work: unblocks, the default, or support."`
}

// ReadinessSummary sums up the verdicts of some clusters.
type ReadinessSummary struct {
	Target      string           `json:"target" doc:"As in v1.35, or next."`
	Counts      VerdictCounts    `json:"counts"`
	Clear       int              `json:"clear" doc:"How many are ready or already there, and not old. A pipeline should want all, and at least one."`
	HelmLeftOut int              `json:"helmLeftOut" doc:"In how many Helm was not checked."`
	Work        []WorkItem       `json:"work" nullable:"false" doc:"Blockers first, then what could not be checked, then warnings. At most 500."`
	WorkTotal   int              `json:"workTotal"`
	Groups      []ReadinessGroup `json:"groups" nullable:"false" doc:"By the label that was asked for, the most blocked first. At most 500."`
	GroupsTotal int              `json:"groupsTotal"`
	Days        []ReadinessDay   `json:"days" nullable:"false" doc:"Up to 90, oldest first."`
}

// VerdictCounts counts clusters by verdict.
type VerdictCounts struct {
	Total        int `json:"total"`
	Ready        int `json:"ready"`
	Blocked      int `json:"blocked"`
	Unknown      int `json:"unknown"`
	AlreadyThere int `json:"alreadyThere"`
	Old          int `json:"old" doc:"Of any verdict."`
	Pending      int `json:"pending" doc:"Of any verdict: a refresh has yet to end."`
}

// WorkItem is one finding, and how many clusters have it.
type WorkItem struct {
	Finding      string    `json:"finding" doc:"As the filter of that name takes it."`
	Check        string    `json:"check"`
	Outcome      string    `json:"outcome" doc:"blocker, could-not-check or warning."`
	Subject      string    `json:"subject,omitempty" doc:"As in cert-manager 1.12."`
	Summary      string    `json:"summary" doc:"One sentence, with the fix if there is one."`
	Clusters     int       `json:"clusters"`
	Unblocks     int       `json:"unblocks" doc:"In how many clusters it is the only blocker."`
	Fixes        []Fix     `json:"fixes" nullable:"false"`
	Optional     bool      `json:"optional" doc:"It is a check that was left out, and changes no verdict."`
	Remedy       string    `json:"remedy"`
	Link         string    `json:"link" doc:"The path of the page that explains it."`
	EndOfSupport time.Time `json:"endOfSupport,omitzero" doc:"The first among its clusters."`
}

// Fix is what mends a finding, and how many clusters need it.
type Fix struct {
	Fix      string `json:"fix" example:"move to 1.19"`
	Clusters int    `json:"clusters"`
}

// ReadinessGroup is the clusters that have one value of a label.
type ReadinessGroup struct {
	Value        string        `json:"value"`
	Missing      bool          `json:"missing" doc:"They lack the label."`
	Counts       VerdictCounts `json:"counts"`
	EndOfSupport time.Time     `json:"endOfSupport,omitzero" doc:"The first among those that are not there yet."`
}

// ReadinessDay is how many clusters were ready and blocked at the end of a day.
type ReadinessDay struct {
	Day     string `json:"day" format:"date" doc:"In UTC."`
	Ready   int    `json:"ready"`
	Blocked int    `json:"blocked"`
}

func (a *api) getReadinessSummary(ctx context.Context, in *ReadinessGrouping) (ReadinessSummary, error) {
	order, err1 := input.ParseChoice("order", in.Order, fleet.WorkOrders)
	r, err2 := a.SelectReadiness(ctx, in.matching(in.Search))
	if err := cmp.Or(err1, err2); err != nil {
		return ReadinessSummary{}, err
	}
	work := r.Work(order)
	var groups []fleet.LabelGroup
	if key := strings.TrimSpace(in.Label); key != "" {
		groups = r.ByLabel(key)
	}
	out := ReadinessSummary{
		Target: "next", Counts: countsOf(r.Counts()), Clear: r.Clear(), HelmLeftOut: r.HelmLeftOut(), WorkTotal: len(work), GroupsTotal: len(groups),
		Work: each(work[:min(len(work), fleet.MaxPageSize)], workItemOf),
		Groups: each(groups[:min(len(groups), fleet.MaxPageSize)], func(g fleet.LabelGroup) ReadinessGroup {
			return ReadinessGroup{g.Value, g.Missing, countsOf(g.VerdictCounts), g.Support}
		}),
		Days: each(r.Days(), func(d fleet.ReadinessDay) ReadinessDay {
			return ReadinessDay{d.Day.Format(time.DateOnly), d.Ready, d.Blocked}
		}),
	}
	if r.Minor != fleet.NextMinor {
		out.Target = fleet.SeriesOf(r.Minor)
	}
	return out, nil
}

func countsOf(n fleet.VerdictCounts) VerdictCounts {
	return VerdictCounts{Total: n.Total(), Ready: n.Ready, Blocked: n.Blocked, Unknown: n.Unknown, AlreadyThere: n.There, Old: n.Old, Pending: n.Asked}
}

func workItemOf(w fleet.WorkItem) WorkItem {
	return WorkItem{
		Finding: w.String(), Check: string(w.Cause), Outcome: string(w.Outcome), Subject: w.Subject, Summary: w.Sentence(), Clusters: w.Clusters, Unblocks: w.Unblocks,
		Fixes: each(w.Fixes, func(f fleet.FixCount) Fix { return Fix(f) }), Optional: w.Optional, Remedy: w.Cause.Advice().Remedy, Link: views.CausePath(w.Cause), EndOfSupport: w.Support,
	}
}
