package reload

import (
	"testing"

	"slipway/internal/testkit"
)

// The config is in no table, so a page that shows it has read nothing that a reload changes.
func TestAReloadHasEveryOpenPageRenderedAgain(t *testing.T) {
	f := newFixture(t)
	watch := f.DB.NewWatch()
	defer watch.Close()
	f.write(limit)
	f.polls(2)
	stale, _ := watch.Check(t.Context())
	testkit.WantEqual(t, stale, true)
}
