//go:build e2e

package pages

import (
	"net/http"
	"testing"

	"github.com/chromedp/chromedp"

	"slipway/internal/e2e/binary"
	"slipway/internal/e2e/browser"
)

func TestFiltersAreTypedPickedAndRemovedAndARemovedClusterKeepsItsHistory(t *testing.T) {
	t.Parallel()
	slipway := binary.New(t)
	slipway.Env = append(slipway.Env, binary.NoAWS(t)...)
	demo := slipway.Start("demo", "--listen", "127.0.0.1:0", "--clusters", "8")
	admin := demo.Admin()
	b := browser.OnDemo(t, demo.URL, "viewer")

	b.Sees("#versions a")
	b.Open(browser.Evaluate[string](b, `document.querySelector("#versions a").href`)) // a click could miss, since live updates move the chart
	b.Reads("#in-force", "Minor:")

	b.Fill("selector", "env in (dev,")
	b.Follow("#filters > button")
	b.Reads("main", "cannot be read")
	b.Photograph("refused")
	browser.Evaluate[string](b, `document.querySelector("[name=selector]").value += "prod)"`)
	b.Follow("#filters > button")
	b.Follow(`.chip[aria-label*="Minor"]`)
	b.Follow(`.chip[aria-label*="Support calendar"]`)
	b.Await(`document.querySelectorAll(".chip").length === 1 && document.querySelector("[name=minor]").value === ""`)
	b.Reads(".chip", "env in (dev,prod)")
	b.Photograph("clusters")

	b.Open(demo.URL + "/audit")
	b.Do(chromedp.Click(chromedp.CSS("#actions summary")))
	b.Do(chromedp.Click(chromedp.CSS(`[value="cluster.import"]`)), chromedp.Click(chromedp.CSS(`[value="upgrade.approve"]`)))
	b.Photograph("picker")
	b.Follow("#actions button")
	b.Await(`[...new Set([...document.querySelectorAll(".audit .tag")].map((e) => e.innerText))].sort().join() === "cluster.import,upgrade.approve"`)

	type cluster struct{ ID, Name string }
	gone := binary.Call[struct{ Items []cluster }](admin, http.StatusOK, "GET /clusters?q=chat-prod-us", "").Items[0]
	binary.Call[struct{}](admin, http.StatusNoContent, "DELETE /clusters/"+gone.ID, "")
	b.Follow(`.audit [href="/clusters/` + gone.ID + `"]`)
	b.Reads("#removed", gone.Name+" is no longer in Slipway")
	b.Reads(".audit", "cluster.remove")
	b.Photograph("history")
}
