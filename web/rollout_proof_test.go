package web

import (
	"net/http"
	"strings"
	"testing"
	"time"

	"slipway/internal/account"
	"slipway/internal/fleet"
	"slipway/internal/testkit"
)

// The management cluster was imported directly, so it cannot be planned.
func TestACanaryThatCannotGoIsFlaggedAndTheNextWaveWaitsForAPerson(t *testing.T) {
	t.Parallel()
	s := startWith(t, withCatalog(fleet.Rules{}))
	clusters, api, approver := s.estate(), s.program(account.Operator), s.browser(account.Approver)
	path := s.previewed([]object{{"name": "Canary", "selector": "!env", "soak": "2d"}, {"name": "Rest", "selector": "*"}})
	const why = "Canary proves nothing: no cluster of it is upgraded and soaked, with 1 that cannot go"
	api.call("GET "+path, nil).wantJSON(fields{
		"warnings.0": why + ". So Rest waits for an approver", "waves.0.unproven": why, "waves.0.soak": "48h",
		"tally.total": "4", "tally.takingPart": "2", "tally.leftOut": "2", "tally.cannotGo": "1", "tally.alreadyThere": "1", "waves.1.tally.takingPart": "2",
		"waves.0.clusters.0.standing": "left-out", "waves.0.clusters.0.leftOutAs": "cannot-go", "waves.1.clusters.1.leftOutAs": "already-there",
	})
	approver.get(path).wantInOrder("2 clusters to upgrade", "1 cannot go", "1 already there", why, "soaks 2d", "Proves nothing", "Rest", "needs an approver").
		submit("/approve", nil).follow().want(http.StatusOK, why, "Approve Rest").part("wave-0").want(http.StatusOK, "Proves nothing").wantNot("Done")
	api.call("GET "+path, nil).wantJSON(fields{"state": "awaiting-approval", "stage": "wave-2", "tally.waiting": "2"})

	for _, name := range []string{"canary", "shop"} {
		api.call("POST "+path+"/skip", object{"clusterId": clusters[name].id, "reason": "later"}).want(http.StatusOK)
	}
	api.call("GET /rollouts", nil).wantJSON(fields{
		"items.0.state": "failed", "items.0.tally.takingPart": "0", "items.0.tally.cannotGo": "1",
		"items.0.outcome": "Failed: no cluster was upgraded to v1.34 and soaked, with 2 skipped, 1 that cannot go and 1 already there",
	})
	approver.get(path+"?show=lost").want(http.StatusUnprocessableEntity, "already-there")
}

func TestThePreviewFlagsACancelledUpgradeGroupsFindingsAndPromisesNoLateStart(t *testing.T) {
	t.Parallel()
	freeze := fleet.Freeze{Name: "year end", Selector: "env=prod", From: time.Now().Add(-time.Hour), Until: time.Now().Add(20 * 24 * time.Hour)}
	window := fleet.Window{Name: "weekend", Selector: "env=prod", Zone: time.UTC, Days: []time.Weekday{time.Saturday}, Start: time.Hour, End: 5 * time.Hour}
	s := startWith(t, withCatalog(fleet.Rules{Calendar: fleet.Calendar{Freezes: []fleet.Freeze{freeze}, Windows: []fleet.Window{window}}}))
	clusters, api, approver := s.estate(), s.program(account.Operator), s.browser(account.Approver)
	upgradeOf := func(name string) string {
		return "/upgrades/" + testkit.Must(s.DB.Cluster(t.Context(), clusters[name].id)).QueuedUpgradeID
	}
	clusters["canary"].AddBudget("shop", "cart", 1, 1)
	clusters["shop"].AddBudget("shop", "till", 1, 1)
	path := s.previewed([]object{{"selector": "env", "concurrency": 2}})
	api.call("POST "+upgradeOf("canary")+"/cancel", nil).want(http.StatusOK)

	preview := approver.get(path)
	preview.part("notes").want(http.StatusOK, "1 in trouble", "The upgrade of canary was cancelled", "shop cannot start before the approval expires", "Sat 01:00–05:00", "The freeze “year end”")
	preview.part("found-blocker-blocking-budget").wantInOrder("2 clusters", "Add a replica", "canary", "shop/cart", "shop/till")
	preview.part("member-"+clusters["canary"].id).want(http.StatusOK, "In trouble", "Cancelled by operator")
	preview.part("member-"+clusters["shop"].id).want(http.StatusOK, "Needs a new approval", "year end")
	api.call("GET "+path, nil).wantJSON(fields{"findings.0.cause": "blocking-budget", "findings.0.clusters.#": "2", "waves.0.clusters.2.approvalLapses": "true"})

	api.call("POST "+path+"/skip", object{"clusterId": clusters["canary"].id, "reason": "later"}).want(http.StatusOK)
	live := approver.watch(upgradeOf("shop"))
	preview.submit("/approve", nil).want(http.StatusSeeOther)
	live.until("it then needs a new one")
	approver.get(upgradeOf("shop")).want(http.StatusOK, "Needs a new approval, and waits until").wantNot("it goes on at")
	api.call("GET "+upgradeOf("shop"), nil).wantJSON(fields{"approvalLapses": "true"})
}

func TestARolloutIsFoundByItsNameOrAMemberAndCopiedIntoTheForm(t *testing.T) {
	t.Parallel()
	s := startWith(t, withCatalog(fleet.Rules{}))
	clusters, api, operator := s.estate(), s.program(account.Operator), s.browser(account.Operator)
	s.previewed([]object{{"selector": "env=dev"}})
	typed := fields{"name": "<b>Spring</b>", "version": "v1.34", "tolerance": "1", "wave.0.clusters": "shop", "wave.0.soak": "2d12h", "wave.1.selector": "env=prod", "wave.1.approval": "on"}
	operator.get("/rollouts/new").submit("/rollouts", typed).follow().want(http.StatusOK, "<b>Spring</b>").wantInert()

	for _, query := range []string{"q=SPRING", "q=fresh", "clusterId=" + clusters["shop"].id} {
		api.call("GET /rollouts?"+query, nil).wantJSON(fields{"total": "1", "items.0.name": "<b>Spring</b>"})
		operator.get("/rollouts?"+strings.Replace(query, "clusterId", "cluster", 1)).want(http.StatusOK, "<b>Spring</b>").wantNot("Rollout to v1.34")
	}
	operator.get("/search?q=fresh").want(http.StatusOK, "Rollouts", "<b>Spring</b>")
	id := api.call("GET /rollouts?q=spring", nil).at("items.0.id")
	operator.get("/rollouts/" + id).wantMarkup(`href="/rollouts/new?from=` + id + `"`)
	operator.get("/rollouts/new?from="+id).want(http.StatusOK, "Copied from <b>Spring</b>").wantKept("/rollouts", typed)
	operator.get("/rollouts/new?from=x").want(http.StatusNotFound)
}

func TestAMemberThatWaitsForACommitNeedsAPerson(t *testing.T) {
	t.Parallel()
	s := startWith(t, withCatalog(fleet.Rules{}))
	w, viewer := s.workload(flux), s.browser(account.Viewer)
	path := s.previewed([]object{{"clusterIds": []string{w.id}}})
	live := viewer.watch(path)
	s.browser(account.Approver).get(path).submit("/approve", nil).want(http.StatusSeeOther)
	live.until("1 needs a person")
	viewer.get(path+"?show=needs-a-person").part("member-"+w.id).want(http.StatusOK, "Needs a commit")
	s.program(account.Viewer).call("GET "+path, nil).wantJSON(fields{"waves.0.clusters.0.needsPerson": "true", "tally.running": "1"})
}
