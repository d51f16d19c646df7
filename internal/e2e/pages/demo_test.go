//go:build e2e

package pages

import (
	"testing"

	"slipway/internal/e2e/binary"
	"slipway/internal/e2e/browser"
)

func TestTheDemoShowsItsCalendarAndNoticesAndLetsANewPersonSignIn(t *testing.T) {
	t.Parallel()
	demo := binary.Demo(t)
	b := browser.OnDemo(t, demo.URL, "admin")
	b.Open(demo.URL + "/clusters?q=api-prod-eu")
	b.Follow("#list a.name")
	b.Reads("main", "Daily maintenance")
	b.Reads("main", "Product launch")
	b.Open(demo.URL + "/notifications")
	b.Sees(`[data-state="delivered"]`)

	b.Open(demo.URL + "/users")
	b.Fill("name", "vera")
	b.Fill("password", "a long password")
	b.Follow("#add button.primary")
	b.Follow(".account button")
	b.SignIn(demo.URL, "vera", "a long password")
	b.Reads(".account", "vera")
}
