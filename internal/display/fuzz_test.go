package display_test

import (
	"strings"
	"testing"

	"slipway/internal/display"
	"slipway/internal/testkit"
)

func FuzzSanitizedTextIsOneLineWithNoCredential(f *testing.F) {
	f.Add("pull ", "\x1b[2J failed\r\n")
	f.Add("https://", "@")
	f.Add("https://a?token=", strings.Repeat("é", 400))
	f.Fuzz(func(t *testing.T, before, after string) {
		if strings.Contains(before+after, "hunter2") {
			return
		}
		for _, url := range []string{"https://user:hunter2@example.com/a", "https://example.com/a?X-Amz-Signature=hunter2"} {
			if quoted := display.Sanitize(before + " " + url + " " + after); !testkit.IsOneLine(quoted) || strings.Contains(quoted, "hunter2") {
				t.Errorf("got %q", quoted)
			}
		}
	})
}
