//go:build e2e

package pages

import (
	"testing"

	"github.com/chromedp/chromedp"

	"slipway/internal/e2e/binary"
	"slipway/internal/e2e/browser"
)

func TestTheClusterListHasOneLineAClusterAndLeavesTheRestToItsPage(t *testing.T) {
	t.Parallel()
	demo := binary.Demo(t, "--clusters", "12")
	long := importLongest(t, demo.Admin())
	b := browser.OnDemo(t, demo.URL, "admin")
	b.Do(chromedp.EmulateViewport(1280, 700))
	b.Open(demo.URL + "/clusters")
	b.Sees("#cluster-" + long)
	const gitOps = `tr:has([title^="platform-"])`
	b.Reads(gitOps, "Needs a merge")
	b.Reads(gitOps, "Flux")
	b.Photograph("clusters")
	if tall := browser.Evaluate[[]string](b, `[...document.querySelectorAll("#list tr")].filter((row) => row.offsetHeight > 45).map((row) => row.innerText)`); len(tall) > 0 {
		t.Errorf("these take more than a line: %q", tall)
	}
	if !browser.Evaluate[bool](b, `document.documentElement.scrollWidth <= innerWidth && !document.querySelector("#list").innerText.includes("fluxcd.io")`) {
		t.Errorf("the list is too wide, or has Flux's labels: %s", b.Text("#list"))
	}

	b.Follow(gitOps + " a.name")
	b.Reads("#labels", "kustomize.toolkit.fluxcd.io/name")
	b.Sees("#vpc")

	b.Open(demo.URL + "/clusters?q=datacenter")
	b.Follow("#list a.name")
	b.Await(`document.querySelector("#facts") && !document.querySelector("#vpc")`)

	b.Open(demo.URL + "/clusters?q=chat-prod-us")
	b.Follow("#list a.name")
	b.Reads("#warnings", "Failed to find any deployments")
	b.Await(`!document.body.innerText.includes("Health Check") && !document.querySelector("#record pre").checkVisibility()`)
	b.Do(chromedp.Click(chromedp.CSS("#record summary")))
	b.Reads("#record", "Health Check: failed to find any deployments")
}
