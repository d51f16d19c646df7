//go:build e2e

package pages

import (
	"testing"

	"github.com/chromedp/chromedp"

	"slipway/internal/e2e/binary"
	"slipway/internal/e2e/browser"
)

func TestALiveUpdateLeavesFocusTextAndScrollAlone(t *testing.T) {
	t.Parallel()
	demo := binary.Demo(t, "--tick", "10s") // so that the upgrade outlasts the test
	operator := browser.OnDemo(t, demo.URL, "operator")
	operator.Submit("#under-way a.name")
	operator.Sees(".if-live")
	operator.Do(chromedp.Click(chromedp.CSS("#cancel summary")))
	operator.Fill("reason", "half a thou")
	browser.Evaluate[bool](operator, "scrollTo(0, 120), window.field = document.activeElement, true")

	// A pause by someone else replaces the form next to this one, and much of the page.
	colleague := browser.OnDemo(t, demo.URL, "approver")
	colleague.Open(browser.Evaluate[string](operator, "location.href"))
	colleague.Submit("#pause button")
	operator.Sees("#resume button")

	type state struct {
		Focused, Open bool
		Text          string
		Caret, Scroll int
	}
	got := browser.Evaluate[state](operator, `({
		Focused: field === document.activeElement, Open: document.querySelector("#cancel").open,
		Text: field.value, Caret: field.selectionStart, Scroll: scrollY,
	})`)
	if want := (state{true, true, "half a thou", 11, 120}); got != want {
		t.Errorf("after the update: %+v, want %+v", got, want)
	}

	// The form that the socket brought must work like one that a page load brought.
	operator.Do(chromedp.Click(chromedp.CSS("#cancel summary")))
	operator.Follow("#resume button")
	colleague.Sees(`h1 [data-state="running"]`)
}

func TestAPageSaysSoWhenItsSessionEnds(t *testing.T) {
	t.Parallel()
	slipway := binary.New(t)
	slipway.Run("a long password", "user", "add", "vera", "--role", "viewer", "--password-stdin")
	vera := browser.New(t)
	vera.SignIn(slipway.Start("serve", "--listen", "127.0.0.1:0").URL, "vera", "a long password")
	vera.Sees(".if-live")
	slipway.Run("", "user", "revoke", "vera")
	vera.Sees(".if-signed-out")
}
