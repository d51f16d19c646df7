package handlers

import (
	"testing"
	"testing/synctest"
	"time"

	"slipway/internal/account"
	"slipway/internal/fleet"
)

// The clock is synctest's, so no time passes.
func TestADraftLastsUntilItExpiresOrIsReplaced(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var d drafts[fleet.Kubeconfig]
		ada := account.User{ID: "ada"}
		want := func(id, text string) {
			t.Helper()
			synctest.Wait()
			if got, held := d.find(ada, id); string(got) != text || held != (text != "") {
				t.Errorf("found %q and %v, want %q", string(got), held, text)
			}
		}
		want("", "")

		first, second := fleet.NewID(), fleet.NewID()
		d.keep(ada, first, fleet.Kubeconfig("first"))
		time.Sleep(draftLifetime - time.Minute)
		want(first, "first")

		d.keep(ada, second, fleet.Kubeconfig("second"))
		want(first, "")
		time.Sleep(draftLifetime - time.Minute) // past the end of the first
		want(second, "second")

		time.Sleep(time.Minute)
		want(second, "")
	})
}
