package web

import (
	"net/http"
	"strings"
	"testing"
	"time"

	"slipway/internal/account"
	"slipway/internal/fleet"
	capisim "slipway/internal/sandbox/capi"
	"slipway/internal/testkit"
)

// withCatalog lets a rollout name only a minor.
func withCatalog(rules fleet.Rules) setting {
	rules.Catalog = fleet.Catalog{{Version: fleet.Version{Major: 1, Minor: 33, Patch: 5}}, {Version: fleet.Version{Major: 1, Minor: 34, Patch: 1}}}
	return setting{rules: rules}
}

// estate adds canary (env=dev) at v1.33.5, and with env=prod, shop at v1.32.9 and fresh at v1.34.1.
func (s *site) estate() map[string]workload {
	management, all := s.sandbox.AddManagement("mgmt", "v1beta2"), map[string]workload{}
	for _, c := range []struct{ name, version, env string }{{"canary", "v1.33.5", "dev"}, {"shop", "v1.32.9", "prod"}, {"fresh", "v1.34.1", "prod"}} {
		all[c.name] = workload{management: management, Cluster: management.AddCluster(capisim.ClusterSpec{
			Name: c.name, Version: c.version, Labels: map[string]string{"env": c.env}, ControlPlane: 1, Workers: []capisim.Pool{{Name: "general", Replicas: 1}}, CNI: "cilium",
		})}
	}
	id := s.imported(management.Server).ID
	s.await("the clusters to be discovered and checked", func() bool {
		stable := 0
		for _, c := range testkit.Must(s.DB.ManagedClusters(s.t.Context(), id)) {
			if c.State == fleet.Stable {
				all[c.Name], stable = workload{all[c.Name].Cluster, management, c.ID}, stable+1
			}
		}
		return stable == len(all)
	})
	return all
}

var devThenProd = []object{{"selector": "env=dev"}, {"selector": object{"env": "prod"}, "concurrency": 2}}

// previewed has the operator ask for 1.34, and returns the rollout's path.
func (s *site) previewed(waves []object) string {
	s.t.Helper()
	return "/rollouts/" + s.program(account.Operator).call("POST /rollouts", object{"version": "1.34", "waves": waves}).want(http.StatusCreated).at("id")
}

func (s *site) awaitRollout(path string, state fleet.UpgradeState) {
	s.t.Helper()
	s.await("the rollout to be "+string(state), func() bool {
		return testkit.Must(s.DB.RolloutWithoutMembers(s.t.Context(), strings.TrimPrefix(path, "/rollouts/"))).State == state
	})
}

func (r reply) wantNoForm(ending string) reply {
	r.client.t.Helper()
	if form, _ := r.form(ending); form != nil {
		r.client.t.Errorf("%s offers %s", r.request, ending)
	}
	return r
}

func TestARolloutRunsThroughTheAPI(t *testing.T) {
	t.Parallel()
	s := startWith(t, withCatalog(fleet.Rules{}))
	clusters, operator, approver := s.estate(), s.program(account.Operator), s.program(account.Approver)
	made := operator.call("POST /rollouts", object{"version": "1.34", "waves": []object{
		{"name": "Canary", "clusterIds": []string{clusters["canary"].id}, "soak": "10ms"}, {"selector": object{"env": "prod"}, "concurrency": 2, "approval": true},
	}}).want(http.StatusCreated).wantJSON(fields{
		"state": "awaiting-approval", "stage": "plan", "approvalsNeeded": "1", "tally.total": "3", "tally.leftOut": "1",
		"waves.0.name": "Canary", "waves.0.soak": "10ms", "waves.0.upgrades.0.clusterId": clusters["canary"].id, "waves.0.upgrades.0.covered": "true",
		"waves.1.selector": "env=prod", "waves.1.clusters.0.name": "fresh", "waves.1.clusters.0.standing": "left-out",
		"waves.1.clusters.1.from": "v1.32.9", "waves.1.clusters.1.hops.0.version": "v1.33.5", "waves.1.clusters.1.hops.1.version": "v1.34.1",
	})
	path, hash, first := "/rollouts/"+made.at("id"), made.at("planHash"), "/upgrades/"+made.at("waves.0.upgrades.0.id")
	operator.call("GET /clusters/"+clusters["shop"].id, nil).wantJSON(fields{"rolloutId": made.at("id")})
	approver.call("POST "+first+"/approve", object{"planHash": made.at("waves.0.upgrades.0.planHash")}).problem(http.StatusConflict, "part of the rollout")
	approver.call("POST "+path+"/approve", nil).problem(http.StatusUnprocessableEntity, "planHash is required")
	approver.call("POST "+path+"/approve", object{"planHash": "0123"}).problem(http.StatusConflict, "stale or wrong")
	operator.call("POST "+path+"/skip", object{"clusterId": clusters["shop"].id}).problem(http.StatusUnprocessableEntity, "needs a reason")
	approver.call("POST "+path+"/approve", object{"planHash": hash}).wantJSON(fields{"state": "running", "approvals.0.by": "approver"})

	s.awaitRollout(path, fleet.AwaitingApproval)
	approver.call("POST "+path+"/approve", object{"planHash": hash, "stage": "plan"}).problem(http.StatusConflict, "wave-2 stage")
	s.browser(account.Approver).get(path).want(http.StatusOK, "Approve Wave 2").submit("/approve", nil).want(http.StatusSeeOther)
	s.awaitRollout(path, fleet.Succeeded)
	operator.call("GET "+path, nil).wantJSON(fields{
		"waitingFor": "", "tally.done": "2", "waves.1.upgrades.#": "2", "waves.1.upgrades.0.version": "v1.33.5", "waves.1.upgrades.1.state": "succeeded",
	})
	operator.call("GET "+first, nil).wantJSON(fields{"rolloutId": made.at("id")})
	operator.call("GET /rollouts?state=succeeded", nil).wantJSON(fields{"total": "1", "items.0.tally.done": "2"})
	operator.call("GET "+path+"/timeline", nil).wantJSON(fields{"items.0.action": "rollout.succeed"})
	for _, missing := range []string{"GET /rollouts/x", "GET /rollouts/x/timeline", "POST /rollouts/x/pause"} {
		operator.call(missing, nil).problem(http.StatusNotFound, "rollout")
	}
}

func TestABadRolloutIsRefusedWithItsCause(t *testing.T) {
	t.Parallel()
	s := startWith(t, withCatalog(fleet.Rules{}))
	clusters, operator := s.estate(), s.program(account.Operator)
	before := s.audited()
	for cause, waves := range map[string][]object{
		"between 1 and 50 waves":                          nil,
		"wave 1: the selector env=qa matches no cluster":  {{"selector": "env=qa"}},
		"wave 2: earlier waves take every cluster":        {{"selector": "env=prod"}, {"clusterIds": []string{clusters["shop"].id}}},
		`no cluster with the ID "x"`:                      {{"clusterIds": []string{"x"}}},
		"either a selector or the IDs":                    {{"selector": object{}}},
		"cannot be read":                                  {{"selector": "env in a"}},
		"or an object of labels":                          {{"selector": 7}},
		`the selector's "env!" must be a label`:           {{"selector": object{"env!": "prod"}}},
		`wave 2: the soak time "a bit" is not a duration`: {{"selector": "env=dev"}, {"selector": "env=prod", "soak": "a bit"}},
		"the concurrency must be":                         {{"selector": "*", "concurrency": -1}},
	} {
		operator.call("POST /rollouts", object{"version": "1.34", "waves": append([]object{}, waves...)}).problem(http.StatusUnprocessableEntity, cause)
	}
	operator.call("POST /rollouts", object{"version": "next", "waves": devThenProd}).problem(http.StatusUnprocessableEntity, "not a Kubernetes version")
	operator.call("POST /rollouts", object{"version": "1.34", "pattern": "usual"}).problem(http.StatusUnprocessableEntity, `no wave pattern named "usual"`)
	operator.call("POST /rollouts", object{"version": "1.34", "pattern": "usual", "waves": devThenProd}).problem(http.StatusUnprocessableEntity, "choose one")
	if after := s.audited(); after != before {
		t.Errorf("%d things happened", after-before)
	}

	clusters["canary"].Freeze(true)
	s.browser(account.Approver).get(s.previewed(devThenProd)).submit("/approve", nil).want(http.StatusSeeOther)
	operator.call("POST /rollouts", object{"version": "1.34", "waves": devThenProd}).problem(http.StatusConflict, "canary is in another active rollout")
	s.browser(account.Operator).get("/rollouts/new").submit("/rollouts", fields{"version": "1.34", "wave.0.clusters": "canary", "wave.1.clusters": "mgmt"}).
		want(http.StatusConflict, "canary is in another active rollout").part("matches-0").want(http.StatusConflict, "canary in another rollout")
}

func TestAPatternIsSavedUsedAndDeletedThroughTheAPI(t *testing.T) {
	t.Parallel()
	s := startWith(t, withCatalog(fleet.Rules{}))
	s.estate()
	operator := s.program(account.Operator)
	operator.call("PUT /wave-patterns/dev%2Fprod%20eu", object{"waves": devThenProd}).wantJSON(fields{"name": "dev/prod eu", "waves.1.selector": "env=prod"})
	operator.call("PUT /wave-patterns/empty", object{"waves": []object{{}}}).problem(http.StatusUnprocessableEntity, "wave 1")
	operator.call("GET /wave-patterns", nil).wantJSON(fields{"total": "1", "items.0.savedBy": "operator"})
	operator.call("POST /rollouts", object{"version": "1.34", "pattern": "DEV/prod eu"}).want(http.StatusCreated).wantJSON(fields{"waves.1.concurrency": "2"})
	operator.call("DELETE /wave-patterns/dev%2Fprod%20eu", nil).want(http.StatusNoContent)
	operator.call("DELETE /wave-patterns/dev%2Fprod%20eu", nil).problem(http.StatusNotFound, "wave pattern")
}

func TestTheRolloutFormShowsItsMatchesAndKeepsWhatWasTyped(t *testing.T) {
	t.Parallel()
	s := startWith(t, withCatalog(fleet.Rules{}))
	clusters, operator := s.estate(), s.browser(account.Operator)
	s.browser(account.Viewer).get("/rollouts").want(http.StatusOK, "No rollouts yet", "operator role").wantNot("New rollout").wantInert()
	typed := fields{"version": "1.34", "tolerance": "1", "wave.0.clusters": "Canary " + clusters["shop"].id, "wave.0.soak": "90m", "wave.1.selector": "env=prod", "wave.1.approval": "on"}
	form := operator.get("/rollouts/new").wantInert().submit("do=match", typed).want(http.StatusOK, "3 of 4 clusters").wantKept("/rollouts", typed)
	form.part("matches-0").want(http.StatusOK, "Takes 2 clusters", "canary v1.33.5")
	form.part("matches-1").want(http.StatusOK, "Earlier waves take shop", "fresh v1.34.1")
	for cause, mistake := range map[string]fields{
		"wave 2: the selector env=qa matches no cluster":     {"wave.1.selector": "env=qa"},
		`wave 1: no cluster has the name or the ID "<b>"`:    {"wave.0.clusters": "canary, <b>"},
		"wave 1: it has both a selector and a list":          {"wave.0.selector": "env=dev"},
		"wave 2: it picks no cluster":                        {"wave.1.selector": " "},
		`wave 1: the soak time "30" is not a duration`:       {"wave.0.soak": "30"},
		`the tolerance must be a whole number, not "a few"`:  {"tolerance": "a few"},
		`wave 2: the concurrency must be a whole number, no`: {"wave.1.concurrency": "1.5"},
	} {
		form.submit("/rollouts", mistake).want(http.StatusUnprocessableEntity, cause).wantKept("/rollouts", mistake).wantInert()
	}

	form = form.submit("do=add#wave-2", nil).submit("do=match", fields{"wave.2.selector": "env=dev", "wave.2.soak": "90m"}).submit("do=remove&wave=0", nil).
		wantKept("/rollouts", fields{"wave.0.selector": "env=prod", "wave.0.approval": "on", "wave.1.selector": "env=dev", "wave.2.selector": ""})
	form.submit("do=save", nil).want(http.StatusUnprocessableEntity, "a name is required")
	form.submit("do=save", fields{"saveAs": "usual"}).want(http.StatusOK, "Saved the pattern usual")
	form = operator.get("/rollouts/new").submit("do=load", fields{"version": "1.34"}).wantKept("/rollouts", fields{"version": "1.34", "wave.1.soak": "1h30m", "wave.0.approval": "on"})
	form = form.submit("do=delete", nil).want(http.StatusOK, "Deleted the pattern usual").wantNoForm("do=load")
	form.submit("/rollouts", nil).follow().want(http.StatusOK, "Rollout to v1.34", "3 clusters in 2 waves")
}

func TestABlockedCanaryShowsInThePreviewHaltsTheBoardAndCanBeSkipped(t *testing.T) {
	t.Parallel()
	s := startWith(t, withCatalog(fleet.Rules{}))
	clusters, operator, approver, viewer := s.estate(), s.browser(account.Operator), s.browser(account.Approver), s.browser(account.Viewer)
	clusters["canary"].AddBudget("shop", "cart", 1, 1)
	path := s.previewed(devThenProd)
	upgrade := "/upgrades/" + testkit.Must(s.DB.Cluster(t.Context(), clusters["canary"].id)).QueuedUpgradeID
	preview := approver.get(path).wantInert().wantMarkup(`href="`+upgrade+`#preflight"`).wantInOrder(
		"2 clusters to upgrade", "Preflight blocks 1 cluster", "once the hop before it has ended", "0 of 1 approval",
		"Wave 1", "canary v1.33.5", "spec.version v1.33.5 → v1.34.1", "Blocker", "shop/cart", "Wave 2", "shop v1.32.9", "v1.33.5", "v1.34.1", "general", "fresh", "Already there")
	for _, action := range fleet.RolloutActions {
		viewer.get(path).wantNoForm("/" + string(action))
	}
	operator.get(path).wantNoForm("/approve")
	approver.get(upgrade).want(http.StatusOK, "its rollout covers this plan").wantNoForm("/approve").wantNoForm("/reject").mustForm("/override")
	if !strings.Contains(approver.get(upgrade).body, "The approval of ") {
		t.Error("no space comes before the link to the rollout")
	}
	operator.get("/clusters/"+clusters["shop"].id).want(http.StatusOK, "a rollout that nobody has approved").mustForm("/upgrades")
	operator.get("/clusters/" + clusters["fresh"].id).mustForm("/upgrades")
	viewer.get("/").part("needs-you").want(http.StatusOK, "Rollout to v1.34 Awaiting approval").wantNot("shop")

	live := viewer.watch(path)
	preview.submit("/approve", fields{"planHash": "0123", "reason": "fine"}).want(http.StatusConflict, "stale").wantKept("/approve", fields{"reason": "fine"}).
		submit("/approve", nil).want(http.StatusSeeOther)
	live.until(`data-state="halted"`)
	board := operator.get(path).wantInert().wantNoForm("/resume").wantInOrder("Halted by canary", "Wave 1", "1 in trouble", "shop/cart", "Wave 2", "1 waiting", "shop", "1 already there")
	viewer.get("/").part("needs-you").want(http.StatusOK, "Rollout to v1.34 Halted")
	viewer.get(path+"?view=preview").want(http.StatusOK, "Plan of the first hop")
	operator.get("/clusters/"+clusters["shop"].id).want(http.StatusOK, "Rollout to v1.34", "is in Wave 2").wantNot("Request the upgrade")

	tile := board.part("member-" + clusters["canary"].id)
	tile.submit("/skip", nil).want(http.StatusUnprocessableEntity, "needs a reason")
	tile.submit("/skip", fields{"reason": "<b>later</b>"}).follow().want(http.StatusOK, "Skipped by operator: <b>later</b>").submit("/resume", nil).want(http.StatusSeeOther)
	live.until("to approve Wave 2")
	approver.get(path).submit("/approve", nil).want(http.StatusSeeOther)
	live.until(`data-state="succeeded"`)
	viewer.get("/rollouts").want(http.StatusOK, "Succeeded", "1 of 1", "with 1 skipped and 1 already there").wantInert()
	viewer.get("/audit?kind=rollout").want(http.StatusOK, "rollout.skip").wantMarkup(`href="` + path + `"`)
}

func TestAFrozenRolloutOffersItsOverrideToAdminsAndACancelledOneShowsNoTrouble(t *testing.T) {
	t.Parallel()
	freeze := fleet.Freeze{Name: "year end", From: time.Now().Add(-time.Hour), Until: time.Now().Add(48 * time.Hour)}
	s := startWith(t, withCatalog(fleet.Rules{Calendar: fleet.Calendar{Freezes: []fleet.Freeze{freeze}}}))
	s.estate()["canary"].Freeze(true)
	path, admin := s.previewed(devThenProd), s.browser(account.Admin)
	live := admin.watch(path)
	s.browser(account.Approver).get(path).submit("/approve", nil).follow().wantNoForm("/override-window")
	live.until("year end")
	admin.get(path).submit("/override-window", fields{"reason": "a CVE"}).follow().want(http.StatusOK, "Windows overridden by admin", "a CVE")
	live.until("1 under way")
	admin.get(path).submit("/pause", nil).follow().want(http.StatusOK, "Paused").wantNoForm(path+"/pause").
		submit("/cancel", nil).follow().want(http.StatusOK, "2 cancelled").wantNot("in trouble")
}
