package web

import (
	"net/http"
	"testing"

	"slipway/internal/account"
	"slipway/internal/fleet"
	capisim "slipway/internal/sandbox/capi"
)

// held returns an upgrade whose workers await approval, with the control plane done.
func (s *site) held(w workload) string {
	id := s.program(account.Operator).call("POST /clusters/"+w.id+"/upgrades", object{"version": "v1.34.1", "holdWorkers": true}).want(http.StatusCreated).at("id")
	s.decide(id, fleet.Approve)
	s.await("the workers to be held", func() bool { u := s.upgrade(id); return u.State == fleet.AwaitingApproval })
	return id
}

func TestWhatTurnsBadIsNamedAndWaivedWithAReason(t *testing.T) {
	t.Parallel()
	s := start(t)
	w := s.workload(func(c *capisim.ClusterSpec) { c.Workers[0].Replicas = 3 })
	nodes := w.Nodes("general")
	w.StopKubelet(nodes[0], true)
	id := s.requested(w)
	path, approver, program := "/upgrades/"+id, s.browser(account.Approver), s.program(account.Approver)
	w.Freeze(true)
	s.decide(id, fleet.Approve)
	s.await("the first write", func() bool { u := s.upgrade(id); return u.Begun() })
	program.call("POST "+path+"/waive", object{"reason": "early"}).problem(http.StatusConflict, "cannot be waived")
	w.StopKubelet(nodes[1], true)
	w.Freeze(false)

	approver.awaitPage(path, "Reason to waive").wantInOrder("since the upgrade began", nodes[1], "Already wrong before the first write", nodes[0]).wantInert()
	s.browser(account.Operator).get(path).want(http.StatusOK, nodes[1], "can waive them").wantNoForm("/waive")
	s.stall(id)
	approver.awaitPage("/", "Review the health issues").wantInOrder("Needs a person", "Stalled", nodes[1], "Under way")

	program.call("GET "+path, nil).want(http.StatusOK, nodes[1]).wantJSON(fields{"issuesHash": s.upgrade(id).Progress[1].IssuesHash()})
	program.call("POST "+path+"/waive", nil).problem(http.StatusUnprocessableEntity, "needs a reason")
	program.call("POST "+path+"/waive", object{"reason": "known", "issuesHash": "0123"}).problem(http.StatusConflict, "have changed")
	approver.get(path).submit("/waive", fields{"reason": "its disk died", "issuesHash": "0123"}).want(http.StatusConflict, "have changed").
		wantKept("/waive", fields{"reason": "its disk died"}).submit("/waive", nil).follow().wantInOrder("Waived by approver", "its disk died", nodes[1])
	s.awaitState(id, fleet.Succeeded)

	answer := program.call("GET "+path, nil).wantJSON(fields{"preflight.waivers.0.by": "approver", "preflight.waivers.0.reason": "its disk died", "healthIssues.#": "0"})
	approver.get(path+"/report").want(http.StatusOK,
		answer.at("preflight.baseline.0")+" | Already wrong before the first write", answer.at("preflight.waivers.0.issues.0")+" | Waived by approver at")
}

func TestBlockersBeforeTheWorkersNeverSayThatNothingWasWritten(t *testing.T) {
	t.Parallel()
	s := start(t)
	w := s.workload()
	id, approver := s.held(w), s.browser(account.Approver)
	w.AddBudget("shop", "cart", 1, 1)
	s.decide(id, fleet.Approve)
	s.awaitState(id, fleet.NeedsAttention)
	approver.get("/upgrades/"+id).want(http.StatusOK, "Held before the workers", "Roll the control plane : Done").
		wantNot("nothing written").wantNot("nothing was written").wantNot("Nothing has been written").wantNot("its first write").
		submit("/override", fields{"reason": "cart is down"}).want(http.StatusSeeOther)
}
