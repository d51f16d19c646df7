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
	operator := browser.OnDemo(t, demo.URL, "operator")
	operator.Open(demo.URL + "/rollouts/new")
	operator.Fill("name", "Spring upgrade")
	operator.Fill("version", "1.34.99") // which preflight warns of
	operator.Fill("wave.0.clusters", "mgmt-eu") // which Slipway cannot upgrade
	operator.Fill("wave.0.soak", "2 weeks")
	operator.Fill("wave.1.selector", "env=prod")
	operator.Reads("#matches-1", "Takes") // which moves the button
	operator.Follow("#add-wave")
	operator.Fill("wave.2.selector", "*")
	operator.Reads("#matches-2", "Earlier waves take")
	operator.Photograph("form")
	travel(operator, "location.reload()")
	holds(operator, `[name="wave.2.selector"]`, "*")

	operator.Follow("#preview")
	operator.Reads("main", "is not a duration")
	travel(operator, "location.reload()")
	holds(operator, `[name="wave.0.soak"]`, "2 weeks")
	holds(operator, `[name="wave.2.selector"]`, "*")
	browser.Evaluate[string](operator, `document.getElementsByName("wave.0.soak")[0].value = "2d"`)
	operator.Follow("#preview")
	operator.Reads("#notes", "Wave 1 proves nothing")
	page := browser.Evaluate[string](operator, "location.href")
	travel(operator, "history.back()")
	holds(operator, `[name="wave.0.soak"]`, "2d")
	holds(operator, `[name="wave.2.selector"]`, "*")

	approver := browser.OnDemo(t, demo.URL, "approver")
	approver.Open(page)
	approver.Photograph("preview")
	approver.Reads("#findings", "Preflight, by cause")
	countsLeadToTheirClusters(approver, "#counts")
	approver.Follow("#approve-plan button.primary")
	approver.Reads("#approve-wave-2", "Approve Wave 2")
	approver.Reads("#wave-0", "Proves nothing")
	approver.Photograph("board")
	countsLeadToTheirClusters(approver, "#tally")

	approver.Follow("#copy")
	holds(approver, `[name="name"]`, "Spring upgrade")
	holds(approver, `[name="wave.0.clusters"]`, "mgmt-eu")
}
