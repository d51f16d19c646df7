//go:build e2e

package pages

import (
	"fmt"
	"testing"

	"slipway/internal/e2e/binary"
	"slipway/internal/e2e/browser"
)

// countsLeadToTheirClusters follows each count in a list, and counts the clusters that then show.
func countsLeadToTheirClusters(b browser.Browser, list string) {
	b.T.Helper()
	b.Sees(list + " a")
	for _, link := range browser.Evaluate[[]struct {
		Href  string
		Count int
	}](b, fmt.Sprintf(`[...document.querySelectorAll("%s a")].map((a) => ({Href: a.getAttribute("href"), Count: parseInt(a.innerText)}))`, list)) {
		b.Follow(fmt.Sprintf("%s a[href=%q]", list, link.Href))
		if shown := browser.Evaluate[int](b, `document.querySelectorAll("[id^=member-]").length`); shown != link.Count {
			b.T.Errorf("%s shows %d clusters, not %d", link.Href, shown, link.Count)
		}
		b.Follow("#showing a")
	}
}

func TestARolloutIsDraftedPreviewedHeldAndCopied(t *testing.T) {
	t.Parallel()
	demo := binary.Demo(t)
	admin := browser.OnDemo(t, demo.URL, "admin")
	admin.Open(demo.URL + "/rollouts/new")
	admin.Fill("name", "Spring upgrade")
	admin.Fill("version", "1.34.99")         // which preflight warns of
	admin.Fill("wave.0.clusters", "mgmt-eu") // which Slipway cannot upgrade
	admin.Fill("wave.0.soak", "2 weeks")
	admin.Fill("wave.1.selector", "env=prod")
	admin.Reads("#matches-1", "Takes")
	admin.Submit("#add-wave")
	admin.Fill("wave.2.selector", "*")
	admin.Reads("#matches-2", "Earlier waves take")
	admin.Photograph("form")
	travel(admin, "location.reload()")
	holds(admin, `[name="wave.2.selector"]`, "*")

	admin.Follow("#preview")
	admin.Reads("main", "is not a duration")
	travel(admin, "location.reload()")
	holds(admin, `[name="wave.0.soak"]`, "2 weeks")
	holds(admin, `[name="wave.2.selector"]`, "*")
	browser.Evaluate[string](admin, `document.getElementsByName("wave.0.soak")[0].value = "2d"`)
	admin.Follow("#preview")
	admin.Reads("#notes", "Wave 1 proves nothing")
	page := browser.Evaluate[string](admin, "location.href")
	travel(admin, "history.back()")
	holds(admin, `[name="wave.0.soak"]`, "2d")
	holds(admin, `[name="wave.2.selector"]`, "*")

	admin.Open(page)
	admin.Photograph("preview")
	admin.Reads("#findings", "Preflight, by cause")
	countsLeadToTheirClusters(admin, "#counts")
	browser.Evaluate[string](admin, `document.querySelector("#approve-plan textarea").value = "nobody else is here"`)
	admin.Follow("#approve-plan button.primary")
	admin.Reads("#approve-wave-2", "Approve Wave 2")
	admin.Reads("#wave-0", "Proves nothing")
	admin.Photograph("board")
	countsLeadToTheirClusters(admin, "#tally")

	admin.Follow("#copy")
	holds(admin, `[name="name"]`, "Spring upgrade")
	holds(admin, `[name="wave.0.clusters"]`, "mgmt-eu")
}
