//go:build e2e

package pages

import (
	"context"
	"fmt"
	"net/http"
	"testing"

	"github.com/chromedp/chromedp"

	"slipway/internal/e2e/binary"
	"slipway/internal/e2e/browser"
)

func TestALeadFindsTheWorkChecksALaterMinorAndRollsOutOnce(t *testing.T) {
	t.Parallel()
	demo := binary.Demo(t)
	b := browser.OnDemo(t, demo.URL, "operator")
	b.Follow(`nav a[href="/readiness"]`)
	b.Sees(".if-live")
	b.Sees("#trend polyline")
	b.Photograph("readiness")

	b.Submit(`#work [data-finding^="blocker/addon-support/cert-manager"] a.name`)
	b.Reads("#narrowed", "cert-manager")
	b.Await(`document.querySelector("#list").getBoundingClientRect().top < innerHeight`)
	b.Submit("#list a.name")
	b.Reads("#findings", "Move to")
	b.Sees(`#installed-addons [data-addon="cert-manager"] [data-state="unsupported"]`)
	b.Submit(`#installed-addons [data-addon="cert-manager"] a.name`)
	b.Reads("#in-force", "Add-on: cert-manager")
	b.Reads("#list", "Deployment")
	b.Photograph("addon")

	// A second tab follows the check, and keeps what was being typed in it.
	const later = "/readiness?selector=team%3Dchat&version=1.36"
	colleague := browser.OnDemo(t, demo.URL, "viewer")
	colleague.Open(demo.URL + later)
	colleague.Sees(".if-live")
	colleague.Reads("#headline", "No cluster has been checked for v1.36")
	colleague.Fill("q", "half a na")
	b.Open(demo.URL + later)
	b.Photograph("never-checked")
	b.Submit("#check button")
	colleague.Reads("#headline", "blocked")
	colleague.Await(`document.activeElement.value === "half a na"`)
	travel(b, "location.reload()")
	b.Await(`!document.querySelector("#problem, #checking") && location.search.includes("version=1.36")`)

	// The demo's other clusters are being upgraded, so their verdicts would change under the button.
	b.Open(demo.URL + "/readiness?selector=team%3Dapi")
	b.Sees("#offers button.primary")
	travel(b, `{
		const form = document.querySelector("#offers button.primary").form;
		form.addEventListener("submit", (event) => event.preventDefault(), { once: true });
		form.requestSubmit();
		fetch(form.action, { method: "POST", body: new URLSearchParams(new FormData(form)) }).then(() => form.requestSubmit());
	}`)
	b.Reads("h1", "Ready for v1.")
	b.Sees(`h1 [data-state="awaiting-approval"]`)
	browser.Evaluate[bool](b, "setTimeout(() => history.back()), true")
	b.Reads("#left-out", "in another upgrade or rollout")
	if made := binary.Call[struct{ Total int }](demo.Admin(), http.StatusOK, "GET /rollouts?q=Ready+for", "").Total; made != 1 {
		t.Errorf("a double click made %d rollouts", made)
	}
}

func TestTheReadinessPageWorksWithoutJavaScript(t *testing.T) {
	t.Parallel()
	demo := binary.Demo(t)
	b := browser.OnDemo(t, demo.URL, "operator")
	b.Do(chromedp.Func(func(ctx context.Context, page *chromedp.Target) error {
		if err := page.Call(ctx, "Network.enable", struct{}{}, nil); err != nil {
			return err
		}
		return page.Call(ctx, "Network.setBlockedURLs", map[string][]string{"urls": {"*.js"}}, nil)
	}))
	b.Open(demo.URL + "/readiness")
	b.Follow(`#minors a[href*="1.34"]`)
	b.Fill("selector", "env=prod")
	b.Follow("#filters > button")
	b.Follow("#check button")
	for browser.Evaluate[bool](b, `document.querySelector("#checking") !== null`) { // each check ends, if only by its timeout
		travel(b, "location.reload()")
	}
	browser.Evaluate[string](b, `document.querySelector("[name=by]").value = "region"`)
	b.Follow("#grouping button")
	b.Reads("#by-label .label-groups", "eu")

	const blocked = `#tally a[href*="verdict=blocked"]`
	count := browser.Evaluate[int](b, fmt.Sprintf("parseInt(document.querySelector(%q).innerText)", blocked))
	b.Follow(blocked)
	if listed := browser.Evaluate[int](b, `document.querySelectorAll("#list tbody tr").length`); listed != count || count == 0 {
		t.Errorf("%d blocked clusters lead to %d rows", count, listed)
	}
	b.Reads("#in-force", "env=prod")
	b.Follow("#in-force li:last-child a")
	b.Reads("#minors [aria-current]", "v1.34")
	b.Await(`!document.querySelector("#in-force") && !document.body.dataset.socket`)
}
