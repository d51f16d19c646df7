package api

import (
	"cmp"
	"context"
	"maps"
	"net/http"
	"time"

	"slipway/handlers"
	"slipway/internal/account"
	"slipway/internal/fleet"
)

// Readiness is one cluster's verdict for one minor.
type Readiness struct {
	ClusterID string            `json:"clusterId"`
	Name      string            `json:"name"`
	Kind      string            `json:"kind"`
	Labels    map[string]string `json:"labels"`
	Version   string            `json:"version" doc:"What the cluster runs."`
	Target    string            `json:"target" doc:"The minor that the verdict is about, as in v1.35. Empty while the cluster's next is not known."`
	Verdict   string            `json:"verdict" doc:"ready, blocked, unknown or already-there."`
	At        time.Time         `json:"at,omitzero" doc:"When preflight reached the verdict. Absent if it has never run, or need not."`
	Findings  []Result          `json:"findings" nullable:"false" doc:"All but the passes, the gravest first."`
	Passed    int               `json:"passed" doc:"How many checks passed."`

	Old         bool   `json:"old" doc:"The verdict could not be renewed, or is more than two days old."`
	Why         string `json:"why,omitempty" doc:"Why the verdict is old or missing."`
	Pending     bool   `json:"pending" doc:"A refresh has yet to end."`
	Clear       bool   `json:"clear" doc:"It is ready or already there, and not old. A pipeline should gate on this."`
	HelmLeftOut bool   `json:"helmLeftOut" doc:"Helm was not checked, since that takes an optional right."`
	CanRollOut  bool   `json:"canRollOut" doc:"It is ready and not old, Slipway can upgrade it, and it is in no active upgrade or rollout."`

	EndOfSupport time.Time `json:"endOfSupport,omitzero" doc:"Of the minor that the cluster runs."`
}

// ReadinessFilter holds the parameters that pick a minor and some clusters.
type ReadinessFilter struct {
	BySelector
	Version   string `query:"version" example:"1.35" doc:"A minor. Without it, each cluster's next."`
	ClusterID string `query:"clusterId"`
	Verdict   string `query:"verdict" doc:"ready, blocked, unknown or already-there."`
	Finding   string `query:"finding" example:"blocker/addon-support/cert-manager 1.12" doc:"Only the clusters that have this item of the summary's work."`
	Old       string `query:"old" doc:"true or false."`
}

func (f ReadinessFilter) matching(search string) handlers.ReadinessQuery {
	return handlers.ReadinessQuery{Version: f.Version, Selector: f.Selector, Search: search, ClusterID: f.ClusterID, Verdict: f.Verdict, Finding: f.Finding, Old: f.Old}
}

// ReadinessRefresh asks for new verdicts.
type ReadinessRefresh struct {
	Version   string `json:"version,omitempty" example:"1.35" doc:"A minor, which then stays in the daily pass for 90 days. Without it, each cluster's next."`
	Selector  string `json:"selector,omitempty" doc:"Only the clusters with these labels."`
	Search    string `json:"q,omitempty" doc:"Only the clusters that these words find."`
	ClusterID string `json:"clusterId,omitempty"`
}

// ReadinessRefreshed says what a refresh has begun.
type ReadinessRefreshed struct {
	Selected int `json:"selected" doc:"How many clusters match, among those that the caller operates."`
	Pending  int `json:"pending" doc:"How many of them are being checked. The others are there already, or their version is unknown."`
}

func (a *api) readinessRoutes() {
	handle(a, operation{"listReadiness", http.MethodGet, "/readiness", account.Viewer, "List each cluster's verdict for a minor, the blocked first", 0}, a.listReadiness)
	handle(a, operation{"getReadinessSummary", http.MethodGet, "/readiness/summary", account.Viewer, "Count the verdicts, and group them by cause, by a label and by day", 0}, a.getReadinessSummary)
	register(a, operation{"exportReadiness", http.MethodGet, "/readiness/export", account.Viewer, "Export the verdicts, as Markdown or CSV", 0}, a.exportReadiness)
	a.documentAsText("/readiness/export", "text/markdown", handlers.CSV)
	handle(a, operation{"refreshReadiness", http.MethodPost, "/readiness/refresh", account.Operator, "Have clusters checked for a minor now", http.StatusAccepted}, a.refreshReadiness)
}

func (a *api) listReadiness(ctx context.Context, in *struct {
	Paging
	ReadinessFilter
},
) (List[Readiness], error) {
	r, err := a.SelectReadiness(ctx, in.matching(in.Search))
	if err != nil {
		return List[Readiness]{}, err
	}
	page, err1 := r.Page(in.query())
	busy, err2 := a.DB.BusyClusters(ctx)
	return listOf(page, func(row fleet.ReadinessRow) Readiness { return readinessOf(row, busy[row.Cluster.ID]) }), cmp.Or(err1, err2)
}

func readinessOf(r fleet.ReadinessRow, busy bool) Readiness {
	c, labels := r.Cluster, map[string]string{}
	maps.Copy(labels, c.Labels)
	return Readiness{
		ClusterID: c.ID, Name: c.Name, Kind: string(c.Kind), Labels: labels, Version: c.Version, Target: r.Target(), Verdict: string(r.Verdict), At: r.At,
		Findings: preflightOf(fleet.Preflight{Results: r.Findings}).Findings, Passed: r.Passed,
		Old: r.Old, Why: r.Why(), Pending: r.Asked, Clear: r.Clear(), HelmLeftOut: r.HelmLeftOut(), CanRollOut: r.CanRollOut() && !busy, EndOfSupport: c.Support,
	}
}

func (a *api) exportReadiness(ctx context.Context, in *struct {
	ReadinessGrouping
	Format string `query:"format" doc:"markdown, the default, or csv."`
	Sort   string `query:"sort" doc:"verdict, name, version, support or checked. A leading - reverses the order."`
},
) (*document, error) {
	export, err := a.ExportReadiness(ctx, handlers.ReadinessExport{ReadinessQuery: in.matching(in.Search), Format: in.Format, Sort: in.Sort, Order: in.Order, Label: in.Label})
	return &document{export.ContentType, export.Body}, err
}

func (a *api) refreshReadiness(ctx context.Context, in *struct {
	Version  string `query:"version" doc:"If the body has none."`
	Selector string `query:"selector" doc:"If the body has none."`
	Body     *ReadinessRefresh
},
) (out ReadinessRefreshed, err error) {
	body := cmp.Or(in.Body, &ReadinessRefresh{})
	q := handlers.ReadinessQuery{Version: cmp.Or(body.Version, in.Version), Selector: cmp.Or(body.Selector, in.Selector), Search: body.Search, ClusterID: body.ClusterID}
	out.Selected, out.Pending, err = a.RecheckReadiness(ctx, q)
	return out, err
}
