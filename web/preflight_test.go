package web

import (
	"net/http"
	"slices"
	"strings"
	"testing"

	"slipway/db"
	"slipway/internal/account"
	"slipway/internal/fleet"
)

// rewrite changes a stored upgrade, for what the sandbox cannot be made to show.
func (s *site) rewrite(id string, change func(*fleet.Upgrade)) {
	s.update(func(tx db.Tx) error {
		_, err := tx.ChangeUpgrade(s.t.Context(), id, func(u *fleet.Upgrade) error { change(u); return nil })
		return err
	})
}

// wantInOrder checks that a page says these things, each after the one before.
func (r reply) wantInOrder(texts ...string) reply {
	r.client.t.Helper()
	rest := textOf(r.document())
	for _, text := range texts {
		_, after, found := strings.Cut(rest, text)
		if !found {
			r.client.t.Fatalf("%s: no %q in: %.2000s", r.request, text, rest)
		}
		rest = after
	}
	return r
}

func (r reply) wantMarkup(markup string) reply {
	r.client.t.Helper()
	if !strings.Contains(r.body, markup) {
		r.client.t.Errorf("%s: no %s", r.request, markup)
	}
	return r
}

func TestABlockerHoldsAnApprovedUpgradeUntilItIsOverriddenThroughTheForm(t *testing.T) {
	t.Parallel()
	s := start(t)
	w := s.workload()
	w.AddBudget("shop", "cart", 1, 1)
	w.AddBarePod("reports", "backfill")
	id, approver := s.requested(w), s.browser(account.Approver)
	page := approver.get("/upgrades/"+id).wantInert().wantMarkup(`href="/causes#blocking-budget"`).
		wantInOrder("Preflight checked", "Blocker", "shop/cart", fleet.CausePDB.Advice().Remedy, "reports/backfill", "passed", "Approving is no override")
	s.wantUpgradePage(id, fleet.AwaitingApproval, fleet.Approve, fleet.Reject, fleet.Cancel, fleet.Override)
	approver.get("/").wantInOrder("Preflight found", "Review the blockers")

	page.submit("/approve", nil).want(http.StatusSeeOther)
	s.wantUpgradePage(id, fleet.NeedsAttention, fleet.Retry, fleet.Cancel, fleet.Override)
	held := approver.get("/upgrades/"+id).want(http.StatusOK, "Held, with nothing written")
	held.submit("/override", fields{"reason": " "}).want(http.StatusUnprocessableEntity, "needs a reason")
	held.submit("/override", fields{"reason": "cart is down", "blockersHash": "0123"}).want(http.StatusConflict, "have changed").
		wantKept("/override", fields{"reason": "cart is down"}).
		submit("/override", nil).follow().wantInOrder("Overridden blocker", "Overridden by approver", "cart is down")
	s.awaitState(id, fleet.Succeeded)
	approver.get("/upgrades/"+id+"/report").want(http.StatusOK, "| Overridden blocker | blocking-budget |", "Overridden by approver at", "cart is down")
}

func TestTheAPIShowsAndOverridesBlockers(t *testing.T) {
	t.Parallel()
	s := start(t)
	w := s.workload()
	w.AddBudget("shop", "cart", 1, 1)
	path, approver := "/upgrades/"+s.requested(w), s.program(account.Approver)
	hash := approver.call("GET "+path, nil).wantJSON(fields{
		"preflight.findings.0.check": "blocking-budget", "preflight.findings.0.outcome": "blocker", "preflight.findings.0.blocks": "true",
		"preflight.findings.0.objects.#": "1", "preflight.findings.0.link": "/causes#blocking-budget", "diagnoses.#": "0", "stalled": "false",
	}).at("preflight.blockersHash")

	approver.call("POST "+path+"/override", nil).problem(http.StatusUnprocessableEntity, "needs a reason")
	approver.call("POST "+path+"/override", object{"reason": "agreed", "blockersHash": "0123"}).problem(http.StatusConflict, "have changed")
	approver.call("POST "+path+"/override", object{"reason": "agreed", "blockersHash": hash}).wantJSON(fields{
		"state": "awaiting-approval", "preflight.findings.0.blocks": "false", "preflight.overrides.0.by": "approver", "preflight.overrides.0.reason": "agreed",
	})
}

func TestSkewHasNoOverrideFormAndALongFindingCountsTheRest(t *testing.T) {
	t.Parallel()
	s := start(t)
	id := s.requested(s.workload())
	s.rewrite(id, func(u *fleet.Upgrade) {
		groups := slices.Repeat([]fleet.Offender{{Name: "MachineDeployment old"}}, 13)
		u.Preflight.Set([]fleet.Result{fleet.NewResult(fleet.CauseSkew, fleet.Blocker, "too far behind", groups...)}, s.Now())
	})
	s.wantUpgradePage(id, fleet.AwaitingApproval, fleet.Approve, fleet.Reject, fleet.Cancel)
	s.browser(account.Admin).get("/upgrades/"+id).want(http.StatusOK, "and 3 more", "nobody can override it")
}

func TestEveryCauseHasItsRemedyUnderItsAnchor(t *testing.T) {
	t.Parallel()
	page := start(t).browser(account.Viewer).get("/causes").wantInert()
	for _, a := range fleet.Causes {
		page.want(http.StatusOK, a.Title, a.Remedy).wantMarkup(`id="` + string(a.Cause) + `"`)
	}
}

func TestMarkupInFindingsStaysTextOnThePageAndInTheReport(t *testing.T) {
	t.Parallel()
	const (
		hostile = "<marquee>\n# a | ![b](https://c.example) `d` *e* www.f.example \\"
		escaped = "\\<marquee\\> \\# a \\| !\\[b\\](https\\://c.example) \\`d\\` \\*e\\* www\\.f.example \\\\"
	)
	s := start(t)
	id, approver := s.requested(s.workload()), s.browser(account.Approver)
	s.rewrite(id, func(u *fleet.Upgrade) {
		u.Preflight.Set([]fleet.Result{fleet.NewResult(fleet.CausePDB, fleet.Blocker, hostile, fleet.Offender{Name: hostile})}, s.Now())
		u.Progress[0] = fleet.Progress{
			State: fleet.StepRunning, StartedAt: s.Now(), Transitions: []fleet.Transition{{Machine: hostile, From: s.Now()}},
			Diagnoses: []fleet.Diagnosis{{Cause: fleet.CauseDrain, Summary: hostile, Evidence: []string{hostile}, Command: hostile, Alarm: true}},
		}
	})
	approver.get("/").want(http.StatusOK, "<marquee>").wantInert()
	approver.get("/upgrades/"+id).submit("/override", fields{"reason": hostile}).follow().wantInert().
		submit("/reject", fields{"reason": hostile}).follow().want(http.StatusOK, "over time", "<marquee>").wantInert()
	if strings.Contains(s.sent.String(), "<marquee") {
		t.Error("the markup was sent as markup")
	}
	report := approver.get("/upgrades/" + id + "/report").body
	if n := strings.Count(report, escaped); n != 8 || strings.Count(report, "marquee") != n {
		t.Errorf("want the text escaped as a message, an object, a reason and a machine, and four times in the decisions:\n%s", report)
	}
}
