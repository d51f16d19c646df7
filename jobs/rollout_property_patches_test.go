package jobs_test

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"pgregory.net/rapid"

	"slipway/internal/account"
	"slipway/internal/fault"
	"slipway/internal/fleet"
	"slipway/internal/testkit"
)

// patchModel is the part of a history's model that is about the team's checks, and the patches and reverts beside the main rollout.
type patchModel struct {
	catalogImage string
	frozen       map[string]string // the catalog's image when a patch was requested, by the ID of its upgrade or rollout
	before       map[string]string // a cluster's image before an upgrade wrote to it, by the upgrade's ID
	patchedAt    map[string]time.Time
	wroteAt      map[string]time.Time
	waived       map[string]bool
	seen         map[string]int // how often each kind of write has happened
}

// modelEvaluation is the latest answer of the check about one cluster.
type modelEvaluation struct {
	outcome fleet.CheckOutcome
	at      time.Time
}

func (t *fakeFleet) Evaluate(_ context.Context, _ fleet.TeamCheck, values map[string]string) fleet.CheckResult {
	t.mu.Lock()
	defer t.mu.Unlock()
	cluster := values["cluster"]
	outcome, unwell := t.outcomes[cluster]
	if !unwell {
		outcome, t.passedAt[cluster] = fleet.CheckPassed, t.now()
	}
	t.evaluated[cluster] = modelEvaluation{outcome, t.now()}
	return fleet.CheckResult{Outcome: outcome}
}

// planImage plans a patch or a revert, which each change the one image that a fake cluster has.
func (t *fakeFleet) planImage(cluster string, r fleet.Request) (fleet.Plan, error) {
	from, to := t.images[cluster], r.Images.ByProvider["aws"]
	if len(r.Revert) > 0 {
		if to = r.Revert[0].From.Image; from != to && from != r.Revert[0].To.Image {
			return fleet.Plan{}, fault.Errorf(fault.Invalid, "its image has changed since")
		}
	}
	if from == to {
		return fleet.Plan{}, fleet.AlreadyThere(fault.Errorf(fault.Invalid, "it has that image"))
	}
	return fleet.Plan{
		From: r.Version.String(), To: r.Version.String(), Images: []fleet.Image{{Name: to}},
		ImageChanges: []fleet.ImageChange{{From: fleet.GroupImage{Image: from}, To: fleet.GroupImage{Image: to}}},
		Steps:        []fleet.Step{{Phase: fleet.PhaseWorkers, Changes: []fleet.Change{{Old: from, New: to}}}, {Phase: fleet.PhaseVerify}},
	}, nil
}

// judgeChecks is for every write: the check has passed since the cluster's last write, and only just now.
func (h *history) judgeChecks(cluster string, reverts bool) {
	last := h.fakeFleet.evaluated[cluster]
	if h.now.Sub(last.at) > 2*time.Minute || !last.at.After(h.wroteAt[cluster]) || last.outcome != fleet.CheckPassed && !h.waived[cluster] && !reverts {
		h.Errorf("%s is written at %s, and the last result of its check is %+v", cluster, h.now, last)
	}
	h.wroteAt[cluster], h.now = h.now, h.now.Add(time.Millisecond)
}

// judgeOvertaking is for a write of the main rollout.
func (h *history) judgeOvertaking(cluster string) {
	if h.fakeFleet.patching[cluster] {
		h.Errorf("%s is written while a patch rolls it", cluster)
	}
	if previewed, first := h.fakeFleet.previewed[cluster]; first && previewed != h.fakeFleet.images[cluster] {
		if h.seen["overtaken"]++; len(h.approvals[fleet.Stage(cluster)]) < 2 {
			h.Errorf("%s was patched after the preview, and is written with no approval of its new plan", cluster)
		}
	}
	delete(h.fakeFleet.previewed, cluster)
	for other, wave := range h.waveOf {
		ended, done := h.fakeFleet.finished[other]
		switch soaked := ended.Add(modelSoak); {
		case wave >= h.waveOf[cluster] || h.skipped[other] || !done:
		case h.fakeFleet.passedAt[other].Before(soaked) && !h.waived[other]:
			h.Errorf("%s is written, and no check of %s has passed after its soak", cluster, other)
		case h.patchedAt[other].After(ended) && h.patchedAt[other].Before(soaked):
			h.Errorf("%s is written on the proof of %s, which was patched in its soak", cluster, other)
		}
	}
}

// judgePatch is for a write of a patch or a revert.
func (h *history) judgePatch(c fleet.Cluster, from, to string) {
	u := testkit.Must(h.DB.Upgrade(h.Context(), c.UpgradeID))
	want, kind := h.frozen[u.ID]+h.frozen[u.RolloutID], "patch"
	if u.Plan.Reverts != "" {
		want, kind = h.before[u.Plan.Reverts], "revert"
	}
	switch approvers := len(h.approvals[fleet.Stage(u.ID)]) + len(h.approvals[fleet.Stage(u.RolloutID)]); {
	case to != want:
		h.Errorf("the %s gives %s the image %q, not %q", kind, c.ID, to, want)
	case h.fakeFleet.rolling[c.ID]:
		h.Errorf("%s is patched while the main rollout rolls it", c.ID)
	case approvers < 2 || h.stopped:
		h.Errorf("%s is patched with %d approvals, or though all upgrades are paused", c.ID, approvers)
	}
	h.seen[kind]++
	h.before[u.ID], h.patchedAt[c.ID] = from, h.now
	h.judgeChecks(c.ID, kind == "revert")
}

func (h *history) sideRollouts() []fleet.Rollout {
	return slices.DeleteFunc(testkit.Must(h.DB.ActiveRollouts(h.Context())), func(r fleet.Rollout) bool { return r.ID == h.id })
}

// tolerate fails the test for an error that is not a refusal, and reports whether there was none.
func (h *history) tolerate(err error) bool {
	if fault.CodeOf(err) == fault.Internal {
		h.Fatal(err)
	}
	return err == nil
}

func (h *history) decideSideRollouts(action fleet.Action, by account.User) {
	for _, r := range h.sideRollouts() {
		if _, err := h.rollouts.Decide(h.Context(), r.ID, fleet.Decision{Action: action, By: by, PlanHash: r.PlanHash}); h.tolerate(err) && action == fleet.Approve {
			h.noteApproval(fleet.Stage(r.ID), by)
		}
	}
}

// patch publishes a new image, and requests it for one cluster or for the fleet.
func (h *history) patch(cluster string) {
	h.catalogImage = fmt.Sprint("image-", h.seen["image"])
	h.seen["image"]++
	if rapid.Bool().Draw(h.T, "alone") {
		if u, err := h.upgrades.Request(h.Context(), operator, cluster, fleet.Request{Patch: true}); h.tolerate(err) {
			h.frozen[u.ID] = h.catalogImage
		}
	} else if len(h.sideRollouts()) == 0 {
		all := []fleet.WaveSpec{{ClusterIDs: []string{cluster}, Soak: modelSoak}, {Selector: "*"}}
		h.frozen[testkit.Must(h.rollouts.Request(h.Context(), operator, fleet.RolloutRequest{Patch: true, Waves: all})).ID] = h.catalogImage
	}
}

// revert drafts the way back from some patch, or from its whole rollout.
func (h *history) revert() {
	if len(h.before) == 0 {
		return
	}
	ids := slices.SortedFunc(maps.Keys(h.before), func(a, b string) int { return h.wroteAtOf(a).Compare(h.wroteAtOf(b)) })
	u := testkit.Must(h.DB.Upgrade(h.Context(), ids[len(ids)-1-rapid.IntRange(0, min(1, len(ids)-1)).Draw(h.T, "how far back")]))
	var err error
	if rapid.Bool().Draw(h.T, "whole") && u.RolloutID != "" {
		_, err = h.rollouts.Revert(h.Context(), operator, u.RolloutID, "")
	} else {
		_, err = h.upgrades.Revert(h.Context(), operator, u.ID, "")
	}
	h.tolerate(err)
}

func (h *history) wroteAtOf(upgradeID string) time.Time {
	return testkit.Must(h.DB.Upgrade(h.Context(), upgradeID)).Progress[0].StartedAt
}

// waive has an approver waive what the checks have against the main rollout.
func (h *history) waive(by account.User) {
	r := h.rollout()
	if _, err := h.rollouts.Decide(h.Context(), h.id, fleet.Decision{Action: fleet.Waive, By: by, Reason: "known"}); h.tolerate(err) {
		for _, m := range r.HeldByChecks() {
			h.waived[m.ClusterID] = true
			h.seen["waiver"]++
		}
	}
}

// unstickSideRollouts skips what a revert can no longer take back, and retries the rest.
func (h *history) unstickSideRollouts() {
	for _, r := range h.sideRollouts() {
		for _, m := range testkit.Must(h.DB.Rollout(h.Context(), r.ID)).Members {
			if m.PlanFailure.PastGrace {
				_, err := h.rollouts.Decide(h.Context(), r.ID, fleet.Decision{Action: fleet.Skip, By: admin, ClusterID: m.ClusterID, Reason: "it has moved on"})
				h.tolerate(err)
			}
		}
	}
	h.decideSideRollouts(fleet.Retry, admin)
	for _, u := range testkit.Must(h.DB.ActiveUpgrades(h.Context())) {
		if u.RolloutID == "" {
			_, err := h.upgrades.Decide(h.Context(), u.ID, fleet.Decision{Action: fleet.Retry, By: admin})
			h.tolerate(err)
		}
	}
}

func (h *history) alert(cluster string) {
	h.fakeFleet.outcomes = map[string]fleet.CheckOutcome{cluster: rapid.SampledFrom([]fleet.CheckOutcome{fleet.CheckFailed, fleet.CheckUnknown}).Draw(h.T, "outcome")}
}

// disturb acts on a history that is well under way, which the random steps seldom reach: its soaks get alerts and patches, and its patches are reverted.
func (h *history) disturb() {
	r := h.rollout()
	switch move, soaking := rapid.IntRange(0, 5).Draw(h.T, "disturbance"), r.Watched(); {
	case len(r.HeldByChecks()) > 0 && move%2 == 0:
		h.waive(approver)
	case len(r.HeldByChecks()) > 0:
		h.fakeFleet.outcomes = nil
	case move%2 == 1 && len(soaking) > 0:
		h.alert(soaking[0].ClusterID)
	case move == 2 && len(soaking) > 0:
		h.patch(soaking[0].ClusterID)
	case move == 3, move == 0:
		h.revert()
	case move == 4:
		h.restart()
	}
}
