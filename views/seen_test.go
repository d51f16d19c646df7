package views

import (
	"bytes"
	"slices"
	"testing"
	"time"

	"slipway/internal/testkit"
)

func TestMoveSeenMovesTimesOnlyForward(t *testing.T) {
	now := time.Date(2030, 1, 2, 3, 4, 5, 0, time.UTC)
	page := func(a, b, c time.Time) []byte {
		var html bytes.Buffer
		for id, at := range []time.Time{a, b, c} {
			testkit.Check(View{Now: now}.mutedLastSeen(`<time data-seen="x"`, string(rune('a'+id)), at).Render(t.Context(), &html))
		}
		return html.Bytes()
	}
	early, late := now.Add(-time.Hour), now.Add(-time.Second)
	if ids := SeenIDs(page(early, late, time.Time{})); !slices.Equal(ids, []string{"a", "b"}) {
		t.Errorf("the IDs are %q", ids)
	}
	got := testkit.Must(MoveSeen(t.Context(), page(early, late, early), map[string]time.Time{"a": late, "b": early}, now))
	if want := page(late, late, early); !bytes.Equal(got, want) {
		t.Errorf("got %s\nwant %s", got, want)
	}
}
