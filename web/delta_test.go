package web

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"slipway/internal/testkit"
)

// applyDelta does what static/live.js does.
func applyDelta(old string, delta []byte) string {
	var parts []json.RawMessage
	testkit.Check(json.Unmarshal(delta, &parts))
	var html strings.Builder
	for _, part := range parts {
		var text string
		if json.Unmarshal(part, &text) != nil {
			var span [2]int
			testkit.Check(json.Unmarshal(part, &span))
			text = strings.ToValidUTF8(old[span[0]:span[1]], "\ufffd") // a browser decodes each part by itself
		}
		html.WriteString(text)
	}
	return html.String()
}

func TestADeltaTurnsAnyHTMLIntoAnyOther(t *testing.T) {
	t.Parallel()
	pieces := rapid.SliceOf(rapid.SampledFrom([]string{"<", "<td>", "</td>", "a", "é→", "\n\"", strings.Repeat("<p>→", 50), strings.Repeat("→", 100)}))
	rapid.Check(t, func(t *rapid.T) {
		text := func(name string) string { return strings.Join(pieces.Draw(t, name), "") }
		head, tail := text("head"), text("tail")
		old, html := head+text("old")+tail, head+text("new")+tail
		if got := applyDelta(old, delta([]byte(old), []byte(html))); got != html {
			t.Fatalf("got %q, want %q", got, html)
		}
	})
}

func TestADeltaIsAboutAsLargeAsWhatIsNew(t *testing.T) {
	t.Parallel()
	row := func(i int, state string) string {
		return fmt.Sprintf(`<tr id="row-%[1]d"><td><a href="/clusters/%[1]d">cluster %[1]d</a></td><td><span class="badge">%s</span></td></tr>`, i, state)
	}
	var rows []string
	for i := range 100 {
		rows = append(rows, row(i, "stable"))
	}
	for name, changed := range map[string][]string{
		"the first and last row change": slices.Concat([]string{row(0, "upgrading")}, rows[1:99], []string{row(99, "missing")}),
		"a row comes, and one goes":     slices.Concat([]string{row(100, "stable")}, rows[:99]),
		"a row moves":                   slices.Concat(rows[:10], rows[11:], rows[10:11]),
	} {
		if got := delta([]byte(strings.Join(rows, "")), []byte(strings.Join(changed, ""))); len(got) > 2*len(rows[0]) {
			t.Errorf("%s: %s", name, got)
		}
	}
}

// Someone who can put text on a page, as in a cluster's labels, and sees the sizes of messages, must learn nothing of a token.
func TestTheSizeOfADeltaDoesNotTellAGoodGuessAtASecret(t *testing.T) {
	t.Parallel()
	const secret = "K7QX2M4PZR9WD3HB6TNV5CJY8F"
	page := func(guess string) []byte {
		return []byte(`<p>` + guess + `</p><input type="hidden" name="csrf" value="` + secret + `"><p>` + guess + `</p>`)
	}
	wrong := strings.Repeat("0", len(secret))
	for right := range len(secret) + 1 {
		if got, want := len(delta(page(""), page(secret[:right]+wrong[right:]))), len(delta(page(""), page(wrong))); got != want {
			t.Errorf("%d right characters make %d bytes, and none %d", right, got, want)
		}
	}
}
