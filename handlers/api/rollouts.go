package api

import (
	"cmp"
	"context"
	"net/http"
	"strings"
	"time"

	"slipway/handlers"
	"slipway/internal/account"
	"slipway/internal/fault"
	"slipway/internal/fleet"
)

// previewTimeout is shorter than the 30 s after which many clients and proxies give up.
const previewTimeout = 25 * time.Second

// RolloutRequest asks for a preview.
type RolloutRequest struct {
	Name      string        `json:"name,omitempty" example:"Spring upgrade" doc:"What pages and notices call it."`
	Version   string        `json:"version,omitempty" example:"1.35" doc:"A minor, which the catalog fills in, or a full version. Required without patch."`
	Patch     bool          `json:"patch,omitempty" doc:"In place of version: each cluster keeps its minor, and takes that minor's newest patch and images."`
	Waves     []WaveRequest `json:"waves,omitempty"`
	Pattern   string        `json:"pattern,omitempty" doc:"The name of a saved pattern, in place of waves."`
	Tolerance int           `json:"tolerance,omitempty" doc:"How many clusters may be in trouble before it halts."`
}

// RolloutDecision goes with an action on a rollout. A revert reads only the reason.
type RolloutDecision struct {
	PlanHash  string `json:"planHash,omitempty" doc:"Required to approve, and checked whenever it is given."`
	Stage     string `json:"stage,omitempty" doc:"If given, it must be the rollout's stage."`
	Reason    string `json:"reason,omitempty" doc:"Required to skip, to waive, to override windows, and for an admin to approve their own request."`
	ClusterID string `json:"clusterId,omitempty" doc:"The cluster to skip, or the only one to waive."`

	IssuesHash string `json:"issuesHash,omitempty" doc:"To waive only the results that were read. Checked if it is given."`
}

func (a *api) rolloutRoutes() {
	handle(a, operation{"requestRollout", http.MethodPost, "/rollouts", account.Operator, "Preview a rollout, to await approval", http.StatusCreated}, a.requestRollout)
	handle(a, operation{"listRollouts", http.MethodGet, "/rollouts", account.Viewer, "List rollouts, without their clusters", 0}, a.listRollouts)
	handle(a, operation{"getRollout", http.MethodGet, "/rollouts/{id}", account.Viewer, "Get a rollout", 0}, a.getRollout)
	register(a, operation{"getRolloutReport", http.MethodGet, "/rollouts/{id}/report", account.Viewer, "Get a rollout's report, as Markdown or CSV", 0}, a.getRolloutReport)
	a.documentAsText("/rollouts/{id}/report", "text/markdown", handlers.CSV)
	handle(a, operation{"revertRollout", http.MethodPost, "/rollouts/{id}/revert", fleet.Revert.Role(), "Preview the way back for each cluster that it has written to, to await approval. It cancels the rollout, if that has not ended", http.StatusCreated}, a.revertRollout)
	for _, action := range fleet.RolloutActions {
		handle(a, actionOn("Rollout", "a rollout", "/rollouts", action), a.decideRollout(action))
	}
}

func (a *api) requestRollout(ctx context.Context, in *struct{ Body RolloutRequest }) (Rollout, error) {
	if strings.TrimSpace(in.Body.Version) == "" && !in.Body.Patch {
		return Rollout{}, errNoVersion
	}
	waves, err := a.wavesOf(ctx, in.Body)
	if err != nil {
		return Rollout{}, err
	}
	r, err := a.Rollouts.Request(ctx, caller(ctx), fleet.RolloutRequest{Name: in.Body.Name, Version: in.Body.Version, Patch: in.Body.Patch, Waves: waves, Tolerance: in.Body.Tolerance})
	return a.previewed(ctx, r, err)
}

func (a *api) revertRollout(ctx context.Context, in *withBody[*RolloutDecision]) (Rollout, error) {
	r, err := a.Rollouts.Revert(ctx, caller(ctx), in.ID, cmp.Or(in.Body, &RolloutDecision{}).Reason)
	return a.previewed(ctx, r, err)
}

// previewed answers with a new rollout, once its preview is complete or previewTimeout has passed.
func (a *api) previewed(ctx context.Context, r fleet.Rollout, err error) (Rollout, error) {
	if err == nil {
		r, err = a.Rollouts.AwaitPreview(ctx, r.ID, previewTimeout)
	}
	return a.whole(ctx, r, err)
}

func (a *api) wavesOf(ctx context.Context, r RolloutRequest) ([]fleet.WaveSpec, error) {
	switch {
	case r.Pattern == "":
		return parseWaves(r.Waves)
	case len(r.Waves) > 0:
		return nil, fault.Errorf(fault.Invalid, "both waves and a pattern were given: choose one")
	}
	p, err := a.NamedPattern(ctx, r.Pattern)
	return p.Waves, err
}

func (a *api) listRollouts(ctx context.Context, in *struct {
	Paging
	ByCluster
	State     string `query:"state"`
	ClusterID string `query:"clusterId" doc:"Only those that have this cluster in a wave."`
},
) (List[Rollout], error) {
	q := in.narrow(in.query())
	q.State, q.ClusterID = in.State, in.ClusterID
	page, err := a.Read(ctx).Rollouts(ctx, q)
	return listOf(page, rolloutOf), err
}

func (a *api) getRollout(ctx context.Context, in *byID) (Rollout, error) {
	r, err := a.Read(ctx).Rollout(ctx, in.ID)
	return a.whole(ctx, r, err)
}

func (a *api) getRolloutReport(ctx context.Context, in *struct {
	ID     string `path:"id"`
	Format string `query:"format" doc:"markdown, the default, or csv."`
},
) (*document, error) {
	report, err := a.RolloutReportOf(ctx, in.ID, in.Format)
	return &document{report.ContentType, report.Body}, err
}

func (a *api) decideRollout(action fleet.Action) func(context.Context, *withBody[*RolloutDecision]) (Rollout, error) {
	return func(ctx context.Context, in *withBody[*RolloutDecision]) (Rollout, error) {
		body := cmp.Or(in.Body, &RolloutDecision{})
		d := fleet.Decision{
			Action: action, By: caller(ctx), PlanHash: body.PlanHash, Stage: fleet.Stage(body.Stage), Reason: body.Reason, ClusterID: body.ClusterID, IssuesHash: body.IssuesHash,
		}
		r, err := a.Rollouts.Decide(ctx, in.ID, d)
		return a.whole(ctx, r, err)
	}
}

// whole answers with a rollout, its clusters and their upgrades.
func (a *api) whole(ctx context.Context, r fleet.Rollout, err error) (Rollout, error) {
	if err != nil {
		return Rollout{}, err
	}
	upgrades, forecast, err := a.PreviewOf(ctx, &r)
	return wholeRolloutOf(r, upgrades, forecast, a.Now()), err
}
