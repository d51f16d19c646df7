package web

import (
	"net/http"
	"net/url"
	"strings"
	"testing"
	"time"

	"slipway/internal/account"
	"slipway/internal/fleet"
)

const stale = "someone changed"

func TestAStaleSettingsFormUndoesNothingAndComesBackWithBothChanges(t *testing.T) {
	t.Parallel()
	s := start(t)
	path, program := "/clusters/"+s.imported(s.sandbox.AddStandalone("lab", "v1.33.5", 1)).ID, s.program(account.Admin)
	page := s.browser(account.Admin).get(path)
	program.call("PATCH "+path, object{"allowInstallations": true}).want(http.StatusOK)

	// A refusal for another reason does not make the form fresh.
	page = page.submit("/settings", fields{"utilities": "mine", "noUtilities": "on"}).want(http.StatusUnprocessableEntity)
	form, action := page.mustForm("/settings")
	typed := valuesOf(form)
	delete(typed, "noUtilities")
	page = page.client.post(action, typed).want(http.StatusConflict, stale).wantKept("/settings", fields{"utilities": "mine", "allowInstallations": "on"})
	program.call("GET "+path, nil).wantJSON(fields{"allowInstallations": "true"})

	page.submit("/settings", nil).follow().want(http.StatusOK)
	program.call("GET "+path, nil).wantJSON(fields{"allowInstallations": "true", "utilities.0": "mine"})
}

func TestAStalePageDoesNotEndALaterPauseOfAllUpgrades(t *testing.T) {
	t.Parallel()
	s := start(t)
	program := s.program(account.Admin)
	program.call("POST /fleet/pause", object{"reason": "a drill"}).want(http.StatusOK)
	page := s.browser(account.Admin).get("/upgrades")
	program.call("POST /fleet/pause", object{"reason": "an incident"}).want(http.StatusOK)

	fresh := page.submit("/fleet/resume", nil).want(http.StatusConflict, stale, "All upgrades are paused", "an incident")
	fresh.submit("/fleet/resume", nil).follow().want(http.StatusOK).wantNot("All upgrades are paused")
	page.submit("/fleet/resume", nil).follow().want(http.StatusOK) // there is nothing left to undo
}

func TestAStalePageDoesNotResumeAnUpgradeThatWasPausedAgain(t *testing.T) {
	t.Parallel()
	s := start(t)
	w := s.workload()
	id := s.requested(w)
	w.Freeze(true)
	s.decide(id, fleet.Approve)
	s.decide(id, fleet.Pause)
	page := s.browser(account.Operator).get("/upgrades/" + id)
	s.decide(id, fleet.Resume)
	s.decide(id, fleet.Pause)
	page.submit("/resume", nil).want(http.StatusConflict, stale).submit("/resume", nil).follow().want(http.StatusOK).wantNoForm("/resume")
}

func TestAStalePageDoesNotResumeARolloutThatWasPausedAgain(t *testing.T) {
	t.Parallel()
	s := start(t)
	w, approver := s.workload(), s.program(account.Approver)
	path := "/rollouts/" + s.program(account.Operator).call("POST /rollouts", object{"version": "v1.34.1", "waves": []object{{"selector": "*"}}}).at("id")
	s.awaitRollout(path, fleet.AwaitingApproval)
	w.Freeze(true)
	approver.call("POST "+path+"/approve", object{"planHash": approver.call("GET "+path, nil).at("planHash")}).want(http.StatusOK)
	s.await("the rollout to start", func() bool { return approver.call("POST "+path+"/pause", object{}).status == http.StatusOK })
	page := s.browser(account.Operator).get(path)
	approver.call("POST "+path+"/resume", object{}).want(http.StatusOK)
	approver.call("POST "+path+"/pause", object{}).want(http.StatusOK)
	page.submit("/resume", nil).want(http.StatusConflict, stale).submit("/resume", nil).follow().want(http.StatusOK).wantNoForm("/resume")

	long := fields{"reason": strings.Repeat("x", fleet.MaxReason+1)}
	page.submit("/cancel", long).want(http.StatusUnprocessableEntity).wantKept("/cancel", long)
}

func TestAStaleRolesFormDoesNotGiveBackARoleThatWasTakenAway(t *testing.T) {
	t.Parallel()
	s := start(t)
	path, program := "/users/"+s.user("ben", account.Approver).ID, s.program(account.Admin)
	page := s.browser(account.Admin).get(path)
	program.call("PUT "+path+"/roles", object{"roles": []object{{"role": "viewer"}}}).want(http.StatusOK)

	form, action := page.mustForm("/roles")
	rows := url.Values{"role": {"approver", ""}, "selector": {"", ""}, "csrf": {valuesOf(form)["csrf"]}, "seen": {valuesOf(form)["seen"]}}
	page = page.client.send(http.MethodPost, action, "application/x-www-form-urlencoded", strings.NewReader(rows.Encode()))
	page.want(http.StatusConflict, stale).wantMarkup(`value="viewer" selected`)
	program.call("GET "+path, nil).wantJSON(fields{"role": "viewer"})
	page.submit("/roles", fields{"role": "operator"}).follow().want(http.StatusOK, "The roles are saved")
}

func TestAStalePageNeitherReplacesNorEndsALaterSnooze(t *testing.T) {
	t.Parallel()
	s := start(t)
	lab := s.sandbox.AddStandalone("lab", "v1.33.5", 1)
	lab.Forbid("nodes")
	path, program := "/clusters/"+s.imported(lab).ID, s.program(account.Operator)
	snooze := "POST /warnings/" + program.call("GET /warnings", nil).at("items.0.id") + "/snooze"
	page := s.browser(account.Operator).get(path)
	page = page.submit("/snooze", fields{"reason": " ", "length": "4h"}).want(http.StatusUnprocessableEntity).wantKept("/snooze", fields{"length": "4h"})

	program.call(snooze, object{"reason": "on order", "hours": 24}).want(http.StatusOK)
	page = page.submit("/snooze", fields{"reason": "mine"}).want(http.StatusConflict, stale, "on order")
	program.call(snooze, object{"reason": "delayed", "hours": 48}).want(http.StatusOK)
	page.submit("/wake", nil).want(http.StatusConflict, stale, "delayed").submit("/wake", nil).follow().want(http.StatusOK).wantNot("Snoozed by")
}

func TestAStaleFormAsksBeforeItReplacesOrDeletesANewerPattern(t *testing.T) {
	t.Parallel()
	s := startWith(t, setting{frozen: true})
	save := func() {
		s.skew.Add(int64(time.Second))
		s.program(account.Admin).call("PUT /wave-patterns/usual", object{"waves": []object{{"selector": "env=theirs"}}}).want(http.StatusOK)
	}
	save()
	page := s.browser(account.Operator).get("/rollouts/new").submit("do=load", nil)
	save()
	mine := fields{"wave.0.selector": "env=mine"}
	page = page.submit("do=save", mine).want(http.StatusConflict, "admin saved the pattern usual").wantKept("/rollouts", mine)
	s.skew.Add(int64(time.Second))
	page = page.submit("do=save", nil).want(http.StatusOK, "Saved").submit("do=save", nil).want(http.StatusOK, "Saved")
	save()
	page.submit("do=delete", nil).want(http.StatusConflict).submit("do=delete", nil).want(http.StatusOK, "Deleted")
}
