package web

import (
	"net/http"
	"testing"

	"slipway/internal/fleet"
)

const stale = "someone changed"

func TestAStaleSettingsFormUndoesNothingAndComesBackWithBothChanges(t *testing.T) {
	t.Parallel()
	s := start(t)
	path, program := "/clusters/"+s.imported(s.sandbox.AddStandalone("lab", "v1.33.5", 1)).ID, s.program(fleet.Admin)
	page := s.browser(fleet.Admin).get(path)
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
	program := s.program(fleet.Admin)
	program.call("POST /fleet/pause", object{"reason": "a drill"}).want(http.StatusOK)
	page := s.browser(fleet.Admin).get("/upgrades")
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
	page := s.browser(fleet.Operator).get("/upgrades/" + id)
	s.decide(id, fleet.Resume)
	s.decide(id, fleet.Pause)
	page.submit("/resume", nil).want(http.StatusConflict, stale).submit("/resume", nil).follow().want(http.StatusOK).wantNoForm("/resume")
}
