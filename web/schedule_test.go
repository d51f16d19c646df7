package web

import (
	"net/http"
	"testing"
	"time"

	"slipway/internal/account"
	"slipway/internal/fleet"
)

func TestAnUpgradeWaitsForItsTimeUntilAnAdminOverridesThat(t *testing.T) {
	t.Parallel()
	s := start(t)
	w, at := s.workload(), time.Now().UTC().Add(30*time.Hour).Truncate(time.Minute)
	form := s.browser(account.Operator).get("/clusters/" + w.id)
	form.submit("/upgrades", fields{"version": "1.34.1", "startAt": "tonight"}).want(http.StatusUnprocessableEntity, "not a date").wantKept("/upgrades", fields{"startAt": "tonight"})
	s.program(account.Operator).call("POST /clusters/"+w.id+"/upgrades", object{"version": "1.34.1", "startAt": "2020-01-01T00:00:00+02:00"}).
		problem(http.StatusUnprocessableEntity, "in the future")
	id := form.submit("/upgrades", fields{"version": "1.34.1", "startAt": at.Format("2006-01-02T15:04")}).follow().want(http.StatusOK, "Not before").upgradeID()

	page := "/upgrades/" + id
	s.browser(account.Approver).get(page).wantNot("Approve and start").submit("/approve", nil).follow().want(http.StatusOK, "Starts "+at.Format("Mon 2006-01-02 15:04 UTC"))
	s.wantUpgradePage(id, fleet.Scheduled, fleet.Pause, fleet.Cancel)
	s.program(account.Viewer).call("GET "+page, nil).wantJSON(fields{"state": "scheduled", "startsAt": at.Format(time.RFC3339), "approvalsNeeded": "1"})
	front := s.browser(account.Viewer).get("/")
	front.part("scheduled").want(http.StatusOK, "prod")
	front.part("needs-you").wantNot("prod")

	s.program(account.Admin).call("POST "+page+"/override-window", nil).problem(http.StatusUnprocessableEntity, "needs a reason")
	s.browser(account.Admin).get(page).submit("/override-window", fields{"reason": "a CVE"}).follow().want(http.StatusOK, "Windows overridden by admin")
	s.awaitState(id, fleet.Succeeded)
}

func TestThePageCountsApprovalsAndOffersNoneThatThePolicyRefuses(t *testing.T) {
	t.Parallel()
	s := startWith(t, setting{rules: fleet.Rules{Policies: []fleet.PolicyRule{{Policy: fleet.Policy{Approvals: 2, NoSelf: true}}}}})
	page := "/upgrades/" + s.program(account.Admin).call("POST /clusters/"+s.workload().id+"/upgrades", object{"version": "1.34.1"}).wantJSON(fields{"approvalsNeeded": "2"}).at("id")
	s.browser(account.Admin).get(page).want(http.StatusOK, "0 of 2 approvals", "lets nobody approve their own").wantNoForm("/approve")
	s.browser(account.Approver).get(page).submit("/approve", nil).follow().want(http.StatusOK, "1 of 2 approvals from approver", "You have approved").wantNoForm("/approve")
}

func TestAClusterShowsOnlyItsOwnWindowsAndItsNextFreeze(t *testing.T) {
	t.Parallel()
	ahead := func(days int) time.Time { return time.Now().AddDate(0, 0, days) }
	weekend := fleet.Window{Name: "weekend", Zone: time.UTC, Days: []time.Weekday{time.Saturday, time.Sunday}, Start: 22 * time.Hour, End: 270 * time.Minute}
	other := weekend
	other.Name, other.Selector = "elsewhere", "env=qa"
	s := startWith(t, setting{rules: fleet.Rules{Calendar: fleet.Calendar{Windows: []fleet.Window{weekend, other}, Freezes: []fleet.Freeze{
		{Name: "bygone", From: ahead(-9), Until: ahead(-8)}, {Name: "later", From: ahead(30), Until: ahead(31)}, {Name: "sale", From: ahead(20), Until: ahead(21)},
	}}}})
	s.browser(account.Viewer).get("/clusters/"+s.workload().id).part("maintenance").
		want(http.StatusOK, "Sat, Sun 22:00–04:30", "weekend, in UTC", "Next freeze sale").wantNot("elsewhere").wantNot("bygone")
}

func TestTheSwitchHoldsUpgradesAndSaysSoOnEveryPageThatShowsOne(t *testing.T) {
	t.Parallel()
	s := start(t)
	id, operator, program := s.requested(s.workload()), s.browser(account.Operator), s.program(account.Operator)
	live := operator.watch("/upgrades/" + id)
	s.browser(account.Viewer).get("/").wantNoForm("/fleet/pause")
	program.call("POST /fleet/pause", nil).problem(http.StatusUnprocessableEntity, "needs a reason")
	operator.get("/").submit("/fleet/pause", fields{"reason": " "}).want(http.StatusUnprocessableEntity, "needs a reason")
	operator.get("/rollouts").submit("/fleet/pause", fields{"reason": "an outage"}).follow().want(http.StatusOK, "No rollouts yet")
	live.until("All upgrades are paused")
	s.decide(id, fleet.Approve)
	s.awaitState(id, fleet.Scheduled)
	for _, page := range []string{"/", "/upgrades", "/upgrades/" + id, "/rollouts"} {
		operator.get(page).wantNoForm("/fleet/resume").wantNoForm("/fleet/pause").part("stop").want(http.StatusOK, "by operator", "an outage")
	}
	program.call("GET /fleet", nil).wantJSON(fields{"paused": "true", "by": "operator", "reason": "an outage"})

	s.browser(account.Admin).get("/upgrades/"+id).submit("/fleet/resume", nil).follow().wantNot("All upgrades are paused")
	s.awaitState(id, fleet.Succeeded)
	program.call("POST /fleet/pause", object{"reason": "again"}).wantJSON(fields{"paused": "true"})
	s.program(account.Admin).call("POST /fleet/resume", nil).wantJSON(fields{"paused": "false"})
	operator.get("/audit?kind=fleet").want(http.StatusOK, "4 events")
}
