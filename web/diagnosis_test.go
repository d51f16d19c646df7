package web

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"slipway/internal/account"
	"slipway/internal/fleet"
	capisim "slipway/internal/sandbox/capi"
	"slipway/jobs/upgrades"
)

// blockedDrain returns an upgrade whose first worker cannot drain, once that is diagnosed.
func (s *site) blockedDrain(w workload) string {
	id := s.requested(w)
	w.Freeze(true)
	s.decide(id, fleet.Approve)
	s.await("the first write", func() bool { u := s.upgrade(id); return u.Begun() })
	w.BlockDrain(true)
	w.Freeze(false)
	s.browser(account.Approver).awaitPage("/upgrades/"+id, "Reason to override").submit("/override", fields{"reason": "it will open"}).want(http.StatusSeeOther)
	s.await("the alarm", func() bool {
		u := s.upgrade(id)
		found := u.Progress[u.Current()].Diagnoses
		return len(found) > 0 && found[0].Cause == fleet.CauseDrain && found[0].Alarm
	})
	return id
}

func TestABlockedDrainIsNamedThenStallsAndGoesOnByItself(t *testing.T) {
	t.Parallel()
	s := start(t)
	w := s.workload()
	id := s.blockedDrain(w)
	path, viewer, program := "/upgrades/"+id, s.browser(account.Viewer), s.program(account.Viewer)
	advice := fleet.CauseDrain.Advice()
	viewer.get(path).wantInOrder("shop/web", advice.Title, advice.Remedy, "Run against prod", "Copy", "kubectl", "Draining", advice.Title).
		wantMarkup(`href="/causes#drain-blocked"`).wantNot("Stalled").wantInert()
	viewer.get("/").wantInOrder("Needs a person", "Held up", "shop/web", "See the remedy", "No upgrade is moving")
	answer := program.call("GET "+path, nil).wantJSON(fields{
		"diagnoses.0.cause": "drain-blocked", "diagnoses.0.alarm": "true", "diagnoses.0.onManagement": "false", "diagnoses.0.remedy": advice.Remedy, "stalled": "false",
	})
	if strings.Contains(answer.body, "secondsLeft") {
		t.Error("it estimates the time of a roll that is stuck")
	}

	s.skew.Add(int64(upgrades.DefaultStallAfter))
	s.await("the stall", func() bool { u := s.upgrade(id); return u.Stalled() })
	viewer.get(path).want(http.StatusOK, "Stalled: no progress for", "keeps watching, and goes on by itself", advice.Remedy)
	viewer.get("/").wantInOrder("Stalled", "shop/web", "See the remedy")
	program.call("GET "+path, nil).wantJSON(fields{"state": "needs-attention", "stalled": "true"})

	w.BlockDrain(false)
	s.awaitState(id, fleet.Succeeded)
	viewer.get(path).wantNot(advice.Remedy).wantNot("Stalled")
}

func TestAHealthyWaitIsFoldedAwayAndShowsTheTimeLeftOnlyWithData(t *testing.T) {
	t.Parallel()
	s := startWith(t, setting{frozen: true})
	w := s.workload(func(c *capisim.ClusterSpec) { c.ControlPlane = 3 })
	id, viewer := s.requested(w), s.browser(account.Viewer)
	s.rewrite(id, func(u *fleet.Upgrade) { // no runner is told, so it stays as it is
		u.State, u.StartedAt = fleet.Running, s.Now()
		u.Progress[0] = fleet.Progress{State: fleet.StepRunning, Diagnoses: []fleet.Diagnosis{{Cause: fleet.CauseNoNode, Summary: "cp-2 has no Node yet"}}}
	})
	page := viewer.get("/upgrades/"+id).wantInOrder("Details of the wait", "has no Node yet").wantNot(" left")
	if strings.Contains(page.body, `id="diagnoses"`) {
		t.Error("a healthy wait has a panel")
	}
	viewer.get("/").want(http.StatusOK, "Nothing right now")

	s.rewrite(id, func(u *fleet.Upgrade) {
		p := &u.Progress[0]
		p.Machines, p.ProgressedAt = []fleet.Machine{{Name: "cp-1", State: fleet.MachineReady}}, s.Now()
		p.Transitions = []fleet.Transition{{Machine: "cp-1", From: s.Now().Add(-4 * time.Minute), To: s.Now()}}
	})
	viewer.get("/upgrades/"+id).want(http.StatusOK, "About 12 min left")
	s.program(account.Viewer).call("GET /upgrades/"+id, nil).wantJSON(fields{"secondsLeft": "720"})
}

func TestAFinishedUpgradeHasAChartAndAReport(t *testing.T) {
	t.Parallel()
	s := start(t)
	id, viewer := s.requested(s.workload()), s.browser(account.Viewer)
	path := "/upgrades/" + id
	viewer.get(path).wantNot("over time")
	s.decide(id, fleet.Approve)
	s.awaitState(id, fleet.Succeeded)
	s.rewrite(id, func(u *fleet.Upgrade) {
		p := &u.Progress[0]
		p.Transitions = nil
		for i := range 30 {
			p.Transitions = append(p.Transitions, fleet.Transition{Machine: fmt.Sprintf("cp-%02d", i), From: p.StartedAt, To: p.StartedAt.Add(time.Duration(i) * time.Millisecond)})
		}
	})
	viewer.get(path).wantInOrder("Download the report", "over time", "Control plane", "cp-29", "joining", "And 18 more", "Workers").wantNot("cp-17").wantInert()

	download, served := viewer.get(path+"/report"), s.program(account.Viewer).call("GET "+path+"/report", nil)
	for _, report := range []reply{download, served} {
		report.want(http.StatusOK, "# Upgrade of prod from v1.33.5 to v1.34.1", "**Succeeded**", "Requested by operator", "Approved by approver",
			"| spec.version | v1.33.5 | v1.34.1 |", "## Preflight", "| Control plane | Done |", "| cp-00 | Control plane | Joining |")
		if kind := report.headers.Get("Content-Type"); !strings.HasPrefix(kind, "text/markdown") {
			t.Errorf("%s: the content type is %q", report.request, kind)
		}
	}
	if got := download.headers.Get("Content-Disposition"); !strings.HasPrefix(got, "attachment") {
		t.Errorf("the disposition is %q", got)
	}
	s.program(account.Viewer).call("GET /upgrades/x/report", nil).problem(http.StatusNotFound, "upgrade")
}
