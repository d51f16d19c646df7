package api

import (
	"cmp"
	"context"
	"maps"
	"net/http"
	"strings"
	"time"

	"slipway/handlers"
	"slipway/internal/account"
	"slipway/internal/fault"
	"slipway/internal/fleet"
	"slipway/internal/input"
)

// UpgradeRequest asks for a plan.
type UpgradeRequest struct {
	Version           string            `json:"version,omitempty" example:"v1.34.1" doc:"A full version. For EKS and EKS Anywhere, a minor alone will do. Required without patch."`
	Patch             bool              `json:"patch,omitempty" doc:"Keep the minor, and take its newest patch and images: the catalog's, or on EKS the recommended AMI releases. What the request names wins."`
	Image             string            `json:"image,omitempty" doc:"The machine image of every group that has none of its own here."`
	ControlPlaneImage string            `json:"controlPlaneImage,omitempty"`
	WorkerImages      map[string]string `json:"workerImages,omitempty" doc:"Machine images by the name of the group."`
	HoldWorkers       bool              `json:"holdWorkers,omitempty" doc:"Wait for a second approval before the workers."`
	Order             []string          `json:"order,omitempty" doc:"The groups of workers that go first. The rest follow by name."`
	EtcdImage         string            `json:"etcdImage,omitempty" doc:"The machine image of managed etcd."`
	EtcdVersion       string            `json:"etcdVersion,omitempty" example:"3.5.21" doc:"Of managed etcd, on a cluster that has no owner."`
	EtcdReleaseURL    string            `json:"etcdReleaseUrl,omitempty" doc:"Where that version is downloaded from, if the old one was."`

	ControlPlaneTemplate string            `json:"controlPlaneTemplate,omitempty" doc:"A machine template that you made, in place of an image."`
	WorkerTemplates      map[string]string `json:"workerTemplates,omitempty" doc:"Such templates by the name of the group."`
	Supersedes           string            `json:"supersedes,omitempty" doc:"The ID of the cluster's active upgrade. It is cancelled if this request is accepted."`

	StartAt time.Time `json:"startAt,omitzero" doc:"The earliest start. Absent means as soon as it is approved."`

	LaunchTemplateVersions map[string]string `json:"launchTemplateVersions,omitempty" doc:"On EKS, by the name of each group with a custom AMI: the number of a version of its launch template."`
	ReleaseVersions        map[string]string `json:"releaseVersions,omitempty" doc:"On EKS, by the name of each group with one of Amazon's AMIs: a release, as in 1.34.1-20261103."`
	Force                  []string          `json:"force,omitempty" doc:"On EKS, the groups whose pods are ended even where a disruption budget forbids that."`
	AddonVersions          map[string]string `json:"addonVersions,omitempty" doc:"On EKS, by the name of an add-on: a version, or keep. The others move to EKS's default, within their major."`

	Fields map[string]string `json:"fields,omitempty" doc:"The request fields of the cluster's own driver, named as in its form, such as force.workers."`
}

// Decision goes with an action on an upgrade. A revert reads only the reason.
type Decision struct {
	PlanHash string `json:"planHash,omitempty" doc:"Required to approve, and checked whenever it is given."`
	Stage    string `json:"stage,omitempty" doc:"plan or workers. If given, it must be the upgrade's stage."`
	Reason   string `json:"reason,omitempty" doc:"Required for an admin to approve their own request, to override and to waive."`

	BlockersHash string `json:"blockersHash,omitempty" doc:"Required to override: that of the preflight that was read."`
	IssuesHash   string `json:"issuesHash,omitempty" doc:"To waive only the health issues that were read. Checked if it is given."`
}

func (a *api) upgradeRoutes() {
	handle(a, operation{"requestUpgrade", http.MethodPost, "/clusters/{id}/upgrades", account.Operator, "Plan an upgrade, to await approval", http.StatusCreated}, a.requestUpgrade)
	handle(a, operation{"listUpgrades", http.MethodGet, "/upgrades", account.Viewer, "List upgrades", 0}, a.listUpgrades)
	handle(a, operation{"getUpgrade", http.MethodGet, "/upgrades/{id}", account.Viewer, "Get an upgrade", 0}, a.getUpgrade)
	register(a, operation{"getReport", http.MethodGet, "/upgrades/{id}/report", account.Viewer, "Get an upgrade's report, as Markdown", 0}, a.getReport)
	a.documentAsText("/upgrades/{id}/report", "text/markdown")
	handle(a, operation{"listCheckResults", http.MethodGet, "/upgrades/{id}/checks", account.Viewer, "List the results of the team's checks for an upgrade and its soak, newest first", 0}, a.listCheckResults)
	handle(a, operation{"revertUpgrade", http.MethodPost, "/upgrades/{id}/revert", fleet.Revert.Role(), "Plan the way back to the previous images, to await approval. It cancels the upgrade, if that has not ended", http.StatusCreated}, a.revertUpgrade)
	for _, action := range fleet.Actions {
		handle(a, actionOn("Upgrade", "an upgrade", "/upgrades", action), a.decide(action))
	}
}

var errNoVersion = fault.Errorf(fault.Invalid, "a version is required, such as v1.34.1, unless patch is true")

func (a *api) requestUpgrade(ctx context.Context, in *withBody[UpgradeRequest]) (Upgrade, error) {
	r := in.Body
	if strings.TrimSpace(r.Version) == "" {
		if !r.Patch {
			return Upgrade{}, errNoVersion
		}
		r.Version = fleet.Version{}.String() // which a patch takes for the catalog's
	}
	images := fleet.Images{Default: r.Image, Etcd: r.EtcdImage, ControlPlane: r.ControlPlaneImage, Workers: r.WorkerImages}
	fields := eksFields(r)
	maps.Copy(fields, r.Fields)
	options := fleet.Options{
		Order: r.Order, EtcdVersion: r.EtcdVersion, EtcdReleaseURL: r.EtcdReleaseURL,
		ControlPlaneTemplate: r.ControlPlaneTemplate, WorkerTemplates: r.WorkerTemplates, Fields: fields,
	}
	request, err := a.ParseUpgrade(r.Version, images, r.HoldWorkers, options)
	if err != nil {
		return Upgrade{}, err
	}
	request.StartAt, request.Supersedes, request.Patch = r.StartAt, r.Supersedes, r.Patch
	return answer(a.Upgrades.Request(ctx, caller(ctx), in.ID, request))
}

func (a *api) listUpgrades(ctx context.Context, in *struct {
	Paging
	ByCluster
	State     string `query:"state"`
	ClusterID string `query:"clusterId"`
	Waits     string `query:"waitsForRollout" doc:"true or false: whether it needs nothing but its rollout's approval, or its turn there."`
},
) (List[Upgrade], error) {
	waits, err := input.ParseSwitch("waitsForRollout", in.Waits)
	if err != nil {
		return List[Upgrade]{}, err
	}
	q := in.narrow(in.query())
	q.State, q.ClusterID, q.WaitsForRollout = in.State, in.ClusterID, waits
	page, err := a.Read(ctx).Upgrades(ctx, q)
	return listOf(page, upgradeOf), err
}

func (a *api) getUpgrade(ctx context.Context, in *byID) (Upgrade, error) {
	u, err := a.Read(ctx).Upgrade(ctx, in.ID)
	if err != nil {
		return Upgrade{}, err
	}
	left, err1 := a.TimeLeft(ctx, &u)
	repair, err2 := a.RepairOf(ctx, &u)
	c, err3 := a.Read(ctx).Cluster(ctx, u.ClusterID)
	out := upgradeOf(u)
	out.SecondsLeft, out.Repair, out.RollbackDeadline = int(left.Seconds()), repairOf(repair.Repair), u.RollbackDeadline(c)
	return out, cmp.Or(err1, err2, fault.IgnoreNotFound(err3)) // an upgrade outlives its cluster
}

func (a *api) revertUpgrade(ctx context.Context, in *withBody[*Decision]) (Upgrade, error) {
	return answer(a.Upgrades.Revert(ctx, caller(ctx), in.ID, cmp.Or(in.Body, &Decision{}).Reason))
}

type document struct {
	ContentType string `header:"Content-Type"`
	Body        []byte
}

func (a *api) getReport(ctx context.Context, in *byID) (*document, error) {
	report, err := a.ReportOf(ctx, in.ID)
	return &document{handlers.Markdown, report}, err
}

func (a *api) decide(action fleet.Action) func(context.Context, *withBody[*Decision]) (Upgrade, error) {
	return func(ctx context.Context, in *withBody[*Decision]) (Upgrade, error) {
		body := cmp.Or(in.Body, &Decision{})
		return answer(a.Upgrades.Decide(ctx, in.ID, fleet.Decision{
			Action: action, By: caller(ctx), Reason: body.Reason, Stage: fleet.Stage(body.Stage),
			PlanHash: body.PlanHash, BlockersHash: body.BlockersHash, IssuesHash: body.IssuesHash,
		}))
	}
}

func answer(u fleet.Upgrade, err error) (Upgrade, error) {
	if err != nil {
		return Upgrade{}, err
	}
	return upgradeOf(u), nil
}
