//go:build e2e

package pages

import (
	"fmt"
	"net/http"
	"slices"
	"testing"

	"slipway/handlers/api"
	"slipway/internal/display"
	"slipway/internal/e2e/binary"
	"slipway/internal/e2e/browser"
)

func TestTheOverviewNamesAMergeAndItsVersionsOpenWhatTheyCount(t *testing.T) {
	t.Parallel()
	demo := binary.Demo(t, "--clusters", "16", "--tick", "30s") // so that no version changes meanwhile
	viewer := browser.OnDemo(t, demo.URL, "viewer")
	viewer.Reads("#needs-you", "Needs a merge")
	viewer.Photograph("overview")

	type bar struct {
		Href  string
		Count int
	}
	bars := browser.Evaluate[[]bar](viewer, `[...document.querySelectorAll("#versions progress")].map((p) => ({Href: p.parentNode.querySelector("a").href, Count: p.value}))`)
	if len(bars) < 2 {
		t.Fatalf("the chart has %v", bars)
	}
	for _, b := range bars {
		viewer.Open(b.Href)
		viewer.Await(fmt.Sprintf(`document.querySelector("#pager").innerText.trim() === %q`, display.Count(b.Count, "cluster")))
	}
}

func TestAPreviewShowsItsCalendarAndFlagsACancelledUpgrade(t *testing.T) {
	t.Parallel()
	demo := binary.Demo(t)
	admin, approver := demo.Admin(), browser.OnDemo(t, demo.URL, "approver")
	rollout := binary.Call[api.Rollout](admin, http.StatusCreated, "POST /rollouts", `{"version": "1.35", "waves": [{"selector": "team in (api,chat)"}]}`)
	approver.Open(demo.URL + "/rollouts/" + rollout.ID)
	approver.Reads("#notes", "Daily maintenance")
	approver.Reads("#notes", "Product launch")

	members := binary.Call[api.Rollout](admin, http.StatusOK, "GET /rollouts/"+rollout.ID, "").Waves[0].Clusters
	planned := members[slices.IndexFunc(members, func(m api.Member) bool { return m.UpgradeID != "" })]
	upgrade := binary.Call[api.Upgrade](admin, http.StatusOK, "POST /upgrades/"+planned.UpgradeID+"/cancel", "{}")
	approver.Reads("#notes", "The upgrade of "+upgrade.ClusterName+" was cancelled")
	approver.Photograph("cancelled")
}
