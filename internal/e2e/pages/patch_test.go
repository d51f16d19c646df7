//go:build e2e

package pages

import (
	"testing"

	"slipway/internal/e2e/binary"
	"slipway/internal/e2e/browser"
)

// marksOutsideTheirChart counts the results that are not drawn, or are drawn beyond the edge.
const marksOutsideTheirChart = `[...document.querySelectorAll(".plot .mark path")].filter((mark) => {
	const m = mark.getBoundingClientRect(), plot = mark.closest(".plot").getBoundingClientRect();
	return !m.width || m.left < plot.left || m.right > plot.right || m.top < plot.top || m.bottom > plot.bottom;
}).length`

func TestTheDemosHaltedPatchLeadsToItsChartsAndIsRevertedOnce(t *testing.T) {
	t.Parallel()
	demo := binary.Demo(t, "--clusters", "40")
	b := browser.OnDemo(t, demo.URL, "operator")
	b.Open(demo.URL + "/rollouts?q=patch&state=needs-attention")
	b.Follow("#list a.name")
	b.Reads("#issues", "Held by a check")
	halted := browser.Evaluate[string](b, "location.href")

	b.Follow(`#issues a[href$="#checks"]`)
	b.Sees(".plot .mark.bad")
	b.Sees(".plot .soak-band")
	if n := browser.Evaluate[int](b, marksOutsideTheirChart); n > 0 {
		t.Errorf("%d results are outside their chart", n)
	}
	b.Photograph("checks")

	b.Open(halted)
	browser.Evaluate[bool](b, `document.getElementById("revert").open = true`)
	b.Reads("#revert", "is cancelled now")
	b.Follow("#revert button")
	b.Reads("#preview", "Does not hold the revert")
	travel(b, "history.back()")
	b.Reads("#reverted", "Awaiting approval")
	b.Await(`!document.getElementById("revert")`)
}
