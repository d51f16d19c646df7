package handlers

import (
	"testing"
	"testing/synctest"
	"time"

	"slipway/internal/fleet"
)

// The clock is synctest's, so no time passes.
func TestADraftLastsUntilItExpiresOrIsReplaced(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var d drafts
		ada := fleet.User{ID: "ada"}
		want := func(id, text string) {
			t.Helper()
			synctest.Wait()
			if got, err := d.find(ada, id); string(got) != text || (err == nil) != (text != "") {
				t.Errorf("found %q and %v, want %q", string(got), err, text)
			}
		}
		want("", "")

		first := d.keep(ada, fleet.Kubeconfig("first"))
		time.Sleep(draftLifetime - time.Minute)
		want(first, "first")

		second := d.keep(ada, fleet.Kubeconfig("second"))
		want(first, "")
		time.Sleep(draftLifetime - time.Minute) // past the end of the first
		want(second, "second")

		time.Sleep(time.Minute)
		want(second, "")
	})
}
