package cli

import (
	"slices"
	"strings"
	"testing"
	"unicode/utf8"
)

func TestAFrameStaysWithinTheWindowAndHoldsNoEscape(t *testing.T) {
	t.Parallel()
	long := strings.Repeat("\x1b[2Jwörd\n", 30)
	f := frame{title: long, bars: []bar{{long, 2, long}, {"", -1, ""}}, notes: slices.Repeat([]string{long, strings.Repeat("x", 200)}, 20)}
	for _, size := range [][2]int{{19, 2}, {79, 23}, {300, 200}} {
		lines := f.fit(size[0], size[1])
		if len(lines) > size[1] || slices.ContainsFunc(lines, func(line string) bool {
			return utf8.RuneCountInString(line) > size[0] || strings.ContainsAny(line, "\x1b\n")
		}) {
			t.Errorf("in %v: %q", size, lines)
		}
	}
}
