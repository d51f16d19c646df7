package web

import (
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"testing"
	"time"

	"slipway/db"
	"slipway/handlers"
	"slipway/internal/account"
	"slipway/internal/fleet"
	"slipway/internal/testkit"
)

// certManager has a release that ends at v1.33, and one that goes on.
var certManager = fleet.AddonCatalog{{
	Name: "cert-manager", Source: "https://cert-manager.example/releases", AsOf: time.Date(2026, 12, 1, 0, 0, 0, 0, time.UTC),
	Releases: []fleet.AddonRelease{
		{First: fleet.Version{Major: 1, Minor: 12}, Last: fleet.Version{Major: 1, Minor: 12, Patch: fleet.AnyPatch}, Supported: fleet.MinorRange{Oldest: 22, Newest: 33}},
		{First: fleet.Version{Major: 1, Minor: 19}, Last: fleet.Version{Major: 1, Minor: 19, Patch: fleet.AnyPatch}, Supported: fleet.MinorRange{Oldest: 31, Newest: 35}},
	},
}}

// scanned imports a cluster at v1.33 that runs a version of cert-manager, and stores its scan and its verdict for v1.34.
func (s *site) scanned(name, team, version string, more ...fleet.Result) (id string) {
	ctx := s.t.Context()
	body := object{"name": name, "kubeconfig": s.kubeconfig(s.sandbox.AddStandalone(name, "v1.33.5", 1)), "labels": object{"team": team}}
	id = s.program(account.Admin).call("POST /clusters", body).want(http.StatusCreated).at("id")
	scan := fleet.AddonScan{At: s.Now(), Addons: []fleet.InstalledAddon{{Name: "cert-manager", Version: version, Image: "quay.io/controller", Kind: "Deployment", Workload: name + "/cm"}}}
	s.update(func(tx db.Tx) error {
		testkit.Check(tx.SetAddons(ctx, id, fleet.AddonScan{}, scan))
		return tx.ChangeReadiness(ctx, id, func(c *fleet.ClusterReadiness) {
			support := fleet.Support{End: time.Date(2027, 6, 28, 0, 0, 0, 0, time.UTC)}
			c.Record(fleet.ReadinessRun{Minor: 34, Before: c, Results: append(certManager.Check(scan, 33, 34), more...), Support: support}, s.Now())
		})
	})
	return id
}

// withVerdicts starts a server with a blocked, a ready and an unknown cluster of the team shop, and a blocked one of the team zebra.
func withVerdicts(t *testing.T) (s *site, ids map[string]string) {
	s = startWith(t, setting{rules: fleet.Rules{Addons: certManager}})
	return s, map[string]string{
		"blocked": s.scanned("shop-old", "shop", "1.12.3"),
		"ready":   s.scanned("shop-new", "shop", "1.19.1", fleet.Result{Cause: fleet.CauseHelm, Outcome: fleet.Unchecked, Optional: true, Message: "Secrets cannot be listed"}),
		"unknown": s.scanned("shop-latest", "shop", ""),
		"zebra":   s.scanned("zebra-old", "zebra", "1.12.9"),
	}
}

func TestTheAPIListsVerdictsWithTheirFindings(t *testing.T) {
	t.Parallel()
	s, ids := withVerdicts(t)
	viewer := s.program(account.Viewer)
	for _, version := range []string{"", "1.34", "v1.34", "%20V1.34.2%20", "next"} {
		viewer.call("GET /readiness?version="+version, nil).wantJSON(fields{
			"total": "4", "items.0.clusterId": ids["blocked"], "items.0.name": "shop-old", "items.0.verdict": "blocked", "items.0.target": "v1.34", "items.0.version": "v1.33.5",
			"items.0.labels.team": "shop", "items.0.clear": "false", "items.0.endOfSupport": "2027-06-28T00:00:00Z",
			"items.0.findings.0.check": "addon-support", "items.0.findings.0.blocks": "true", "items.0.findings.0.fix": "move to 1.19",
			"items.2.verdict": "unknown", "items.2.clear": "false", "items.3.verdict": "ready", "items.3.clear": "true", "items.3.helmLeftOut": "true", "items.3.canRollOut": "false",
		}).want(http.StatusOK, `"remedy":"Move to 1.19. `)
	}
	viewer.call("GET /readiness?version=1.33", nil).wantJSON(fields{"items.0.verdict": "already-there"}).want(http.StatusOK, `"findings":[]`)
	viewer.call("GET /readiness?version=1.35", nil).wantJSON(fields{"items.0.verdict": "unknown", "items.0.why": "It has not been checked for v1.35 yet"})

	finding := viewer.call("GET /readiness/summary", nil).at("work.0.finding")
	for query, total := range map[string]string{
		"verdict=Blocked": "2", "selector=team%3Dshop": "3", "q=latest": "1", "old=true": "0", "clusterId=" + ids["ready"]: "1", "finding=" + url.QueryEscape(finding): "2",
	} {
		viewer.call("GET /readiness?"+query, nil).wantJSON(fields{"total": total})
		viewer.call("GET /readiness/summary?"+query, nil).wantJSON(fields{"counts.total": total})
		testkit.WantEqual(t, fmt.Sprint(len(reportRows(viewer.call("GET /readiness/export?format=csv&"+query, nil)))), total)
	}
	next := viewer.call("GET /readiness?sort=-name&limit=3", nil).wantJSON(fields{"items.0.name": "zebra-old"}).at("next")
	viewer.call("GET /readiness?sort=-name&limit=3&cursor="+next, nil).wantJSON(fields{"items.0.name": "shop-latest", "next": ""})

	for query, cause := range map[string]string{
		"version=soon": "not a minor", "verdict=fine": "already-there", "old=maybe": "old", "finding=x": "its outcome", "selector=a%3Db%3Dc": "cannot be read",
		"minor=1.34": "no filter", "version=1.34&version=1.35": "more than once",
	} {
		for _, path := range []string{"/readiness", "/readiness/summary", "/readiness/export"} {
			viewer.call("GET "+path+"?"+query, nil).problem(http.StatusUnprocessableEntity, cause)
		}
	}
}

func TestTheSummaryGroupsByCauseByLabelAndByDay(t *testing.T) {
	t.Parallel()
	s, _ := withVerdicts(t)
	viewer := s.program(account.Viewer)
	viewer.call("GET /readiness/summary?label=team", nil).wantJSON(fields{
		"target": "next", "counts.blocked": "2", "counts.unknown": "1", "counts.ready": "1", "clear": "1", "helmLeftOut": "1", "workTotal": "3",
		"work.0.summary": "cert-manager 1.12 blocks 2 clusters: move to 1.19", "work.0.unblocks": "2", "groups.0.value": "shop", "groups.0.counts.total": "3", "days.0.blocked": "2",
	})
	viewer.call("GET /readiness/summary?order=size", nil).problem(http.StatusUnprocessableEntity, "unblocks, support")
	s.skew.Add(int64(3 * fleet.ReadinessInterval))
	s.program(account.Viewer).call("GET /readiness/summary", nil).wantJSON(fields{"counts.ready": "1", "counts.old": "4", "clear": "0"})
}

func TestTheSummaryIsBounded(t *testing.T) {
	t.Parallel()
	s, results := start(t), make([]fleet.Result, fleet.MaxPageSize+1)
	for i := range results {
		results[i] = fleet.Result{Cause: fleet.CauseHelm, Outcome: fleet.Blocker, Subject: fmt.Sprint("chart ", i)}
	}
	s.scanned("shop", "shop", "1.19.1", results...)
	summary := s.program(account.Viewer).call("GET /readiness/summary", nil).wantJSON(fields{"workTotal": "501"})
	testkit.WantEqual(t, strings.Count(summary.body, `"finding":`), fleet.MaxPageSize)
}

func TestARefreshCoversOnlyTheClustersThatItSelectsAndTheCallerOperates(t *testing.T) {
	t.Parallel()
	s, ids := withVerdicts(t)
	operator := s.program(account.Operator)
	_, ben := s.member("ben", shopOperator, fleetViewer)
	ben.call("POST /readiness/refresh", object{"clusterId": ids["zebra"]}).want(http.StatusAccepted).wantJSON(fields{"selected": "0"})
	ben.call("POST /readiness/refresh", nil).want(http.StatusAccepted).wantJSON(fields{"selected": "3", "pending": "3"})
	ben.call("GET /readiness?q=zebra", nil).wantJSON(fields{"items.0.pending": "false"})
	ben.call("GET /readiness?q=shop-new", nil).wantJSON(fields{"items.0.pending": "true"})

	operator.call("POST /readiness/refresh", object{"version": "1.35", "selector": "team=zebra"}).wantJSON(fields{"pending": "1"})
	operator.call("GET /readiness/summary?version=1.35", nil).wantJSON(fields{"counts.pending": "1"})
	operator.call("POST /readiness/refresh?version=1.33", nil).wantJSON(fields{"selected": "4", "pending": "0"})
	operator.call("POST /readiness/refresh", object{"version": "soon"}).problem(http.StatusUnprocessableEntity, "not a minor")
	operator.call("POST /readiness/refresh?team=shop", nil).problem(http.StatusUnprocessableEntity, "no filter")
}

func TestALimitedRoleCountsAndExportsOnlyItsOwnReadiness(t *testing.T) {
	t.Parallel()
	s, ids := withVerdicts(t)
	_, ada := s.member("ada", shopOperator)
	for _, path := range []string{
		"/api/v1/readiness", "/api/v1/readiness/summary?label=team", "/api/v1/addons", "/api/v1/readiness/export", "/api/v1/readiness/export?format=csv",
		"/readiness/export", "/readiness/export?format=csv",
	} {
		s.program(account.Viewer).get(path).want(http.StatusOK, "zebra")
		ada.get(path).want(http.StatusOK, "shop").wantNoText("zebra", ids["zebra"], "1.12.9", "blocks 2")
	}
	ada.call("GET /readiness/summary", nil).wantJSON(fields{"counts.total": "3", "work.0.clusters": "1", "days.0.blocked": "1"})
	ada.call("GET /readiness?q=zebra", nil).wantJSON(fields{"total": "0"})
	ada.call("GET /addons", nil).wantJSON(fields{"items.0.clusters": "3"})
	ada.call("GET /clusters/"+ids["zebra"]+"/addons", nil).problem(http.StatusNotFound, "cluster")
}

func TestAnUnknownAddonOrAMissingScanNeverReadsAsAPass(t *testing.T) {
	t.Parallel()
	s, ids := withVerdicts(t)
	viewer, never := s.program(account.Viewer), s.imported(s.sandbox.AddStandalone("never", "v1.33.5", 1)).ID
	addons := func(id string) reply { return viewer.call("GET /clusters/"+id+"/addons", nil) }
	addons(ids["blocked"]).wantJSON(fields{
		"scan": "complete", "total": "1", "items.0.name": "cert-manager", "items.0.version": "1.12.3", "items.0.supports": "v1.22 to v1.33", "items.0.tested": "unknown",
		"items.0.source": certManager[0].Source, "items.0.asOf": "2026-12-01", "items.0.onCurrent": "supported", "items.0.onNext": "unsupported", "items.0.workload": "shop-old/cm",
	})
	addons(ids["unknown"]).wantJSON(fields{"items.0.version": "unknown", "items.0.supports": "unknown", "items.0.onCurrent": "unknown", "items.0.onNext": "unknown"})
	addons(never).wantJSON(fields{"scan": "never", "total": "0"})
	viewer.call("GET /addons", nil).wantJSON(fields{
		"neverScanned": "1", "items.0.clusters": "4", "items.0.versions.0.version": "1.19.1", "items.0.versions.0.runsIn.0.name": "shop-new", "items.0.versions.3.version": "unknown",
	})

	s.update(func(tx db.Tx) error {
		return tx.SetAddons(t.Context(), never, fleet.AddonScan{}, fleet.AddonScan{At: s.Now(), Gaps: []fleet.ScanGap{{Kind: "DaemonSet", Why: "it is denied"}}})
	})
	addons(never).wantJSON(fields{"scan": "partial", "gaps.0.kind": "DaemonSet"})
	viewer.call("GET /addons", nil).wantJSON(fields{"neverScanned": "0", "partlyScanned": "1"})
}

func TestTheFleetsAddonsNameAllTheirClustersOnlyOnRequest(t *testing.T) {
	t.Parallel()
	s := start(t)
	for i := range 11 {
		s.scanned(fmt.Sprint("shop-", i), "shop", "1.19.1")
	}
	for query, want := range map[string]int{"": 10, "name=Cert-Manager": 11, "name=istio": 0, "selector=team%3Dzebra": 0} {
		testkit.WantEqual(t, strings.Count(s.program(account.Viewer).call("GET /addons?"+query, nil).want(http.StatusOK).body, `"clusterId"`), want)
	}
}

func TestAnExportOfReadinessMarksWhatIsOldOrUncheckedAndKeepsTextAsText(t *testing.T) {
	t.Parallel()
	s, _ := withVerdicts(t)
	const hostile, escaped = "=1+1 | [a](http://b.example) <img>\n# c", `=1+1 \| \[a\](http\://b.example) \<img\> \# c`
	s.skew.Add(int64(3 * fleet.ReadinessInterval))
	s.scanned("1-odd", "shop", "1.19.1", fleet.Result{Cause: fleet.CauseHelm, Outcome: fleet.Blocker, Subject: hostile, Message: hostile})
	viewer := s.browser(account.Viewer)

	document := viewer.get("/readiness/export?version=1.34&selector=team%3Dshop").want(http.StatusOK,
		"# Readiness for v1.34\n", "- **4 clusters**: 1 ready, 2 blocked, 1 unknown, 0 already there\n", "- The verdict is old in 3 clusters\n", "- Helm was not checked in 1 cluster\n",
		"- Filtered by selector: team=shop\n", "| blocker | cert-manager 1.12 blocks 1 cluster: move to 1.19 | 1 | 2027-06-28 |", "| "+escaped+" blocks 1 cluster |",
		"## By team\n", "| shop | 2 | 1 | 1 | 0 | 3 | 2027-06-28 |", "| shop-new | v1.33.5 | v1.34 | ready (old) |", "two days. Helm was not checked |",
	).wantNoText("<img>", "zebra")
	testkit.WantEqual(t, document.headers.Get("Content-Type"), handlers.Markdown)
	if name := document.headers.Get("Content-Disposition"); !strings.HasPrefix(name, `attachment; filename="readiness-v1.34-20`) || !strings.HasSuffix(name, `.md"`) {
		t.Errorf("it is saved as %s", name)
	}
	viewer.get("/readiness/export?label=env").want(http.StatusOK, "## By env\n", "| (no label) | 3 |")

	rows := reportRows(viewer.get("/readiness/export?format=CSV&limit=1"))
	testkit.WantEqual(t, len(rows), 5)
	rows["'1-odd"].want(t, fields{"verdict": "blocked", "old": "false", "note": "", "blockers": "'=1+1"})
	rows["shop-new"].want(t, fields{"verdict": "ready", "old": "true", "note": "Helm was not checked", "blockers": "", "notChecked": "Secrets cannot be listed", "labels": "team=shop"})
	rows["shop-old"].want(t, fields{"target": "v1.34", "blockers": "Fix: move to 1.19", "endOfSupport": "2027-06-28", "at": "Z"})
	viewer.get("/readiness/export?format=pdf").want(http.StatusUnprocessableEntity, "markdown, csv")
	viewer.get("/readiness/export?team=shop").want(http.StatusUnprocessableEntity, "no filter")
}
