//go:build e2e

package e2e

import (
	"testing"

	"github.com/chromedp/chromedp"
)

// demoAs opens the demo in a new browser, signed in with a role's button.
func demoAs(t *testing.T, demo *server, role string) browser {
	t.Helper()
	b := newBrowser(t)
	b.open(demo.url)
	b.follow("button[value=" + role + "]")
	return b
}

func TestALiveUpdateLeavesFocusTextAndScrollAlone(t *testing.T) {
	t.Parallel()
	demo := newBinary(t).start("demo", "--listen", "127.0.0.1:0", "--clusters", "8")
	operator := demoAs(t, demo, "operator")
	operator.follow("#under-way a.name")
	operator.sees(".if-live")
	operator.do(chromedp.Click(chromedp.CSS("#cancel summary")))
	operator.fill("reason", "half a thou")
	evaluate[bool](operator, "scrollTo(0, 120), window.field = document.activeElement, true")

	// A pause by someone else replaces the form next to this one, and much of the page.
	colleague := demoAs(t, demo, "approver")
	colleague.follow("#under-way a.name")
	colleague.follow("#pause button")
	operator.sees("#resume button")

	type state struct {
		Focused, Open bool
		Text          string
		Caret, Scroll int
	}
	got := evaluate[state](operator, `({
		Focused: field === document.activeElement, Open: document.querySelector("#cancel").open,
		Text: field.value, Caret: field.selectionStart, Scroll: scrollY,
	})`)
	if want := (state{true, true, "half a thou", 11, 120}); got != want {
		t.Errorf("after the update: %+v, want %+v", got, want)
	}

	// The form that the socket brought must work like one that a page load brought.
	operator.do(chromedp.Click(chromedp.CSS("#cancel summary")))
	operator.follow("#resume button")
	colleague.sees(`h1 [data-state="running"]`)
}

func TestAPageSaysSoWhenItsSessionEnds(t *testing.T) {
	t.Parallel()
	slipway := newBinary(t)
	slipway.run("a long password", "user", "add", "vera", "--role", "viewer", "--password-stdin")
	vera := newBrowser(t)
	vera.signIn(slipway.start("serve", "--listen", "127.0.0.1:0").url, "vera", "a long password")
	vera.sees(".if-live")
	slipway.run("", "user", "revoke", "vera")
	vera.sees(".if-signed-out")
}

func TestEveryPageFitsAPhone(t *testing.T) {
	t.Parallel()
	demo := newBinary(t).start("demo", "--listen", "127.0.0.1:0")
	admin := demoAs(t, demo, "admin")
	pages := evaluate[[]string](admin, `[...new Set([...document.querySelectorAll("nav a, a.name")].map((a) => a.href))]`)
	if len(pages) < 7 {
		t.Fatalf("the front page links only to %q", pages)
	}
	admin.do(chromedp.EmulateViewport(375, 700))
	for _, page := range append(pages, demo.url+"/clusters/import") {
		admin.open(page)
		if over := evaluate[int](admin, "document.documentElement.scrollWidth - innerWidth"); over > 0 {
			t.Errorf("%s is %d px too wide", page, over)
		}
	}
}
