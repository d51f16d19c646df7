package diagnose

import (
	"strings"
	"testing"
	"time"

	"slipway/internal/fleet"
)

// noon is when kubetest.Deleted ends a pod's grace period, and when the waits in these tests begin.
var noon = time.Date(2026, 1, 1, 12, 0, 0, 0, time.UTC)

// want is a diagnosis to expect. The zero want expects none.
type want struct {
	cause fleet.Cause
	alarm bool
	says  []string // in the summary, the evidence or the command
}

func alarm(cause fleet.Cause, says ...string) want { return want{cause, true, says} }
func calm(cause fleet.Cause, says ...string) want  { return want{cause, false, says} }

func (w want) check(t *testing.T, d fleet.Diagnosis, ok bool, err error) {
	t.Helper()
	if err != nil || ok != (w.cause != "") || d.Cause != w.cause || d.Alarm != w.alarm {
		t.Fatalf("got %+v, %t, %v; want %+v", d, ok, err, w)
	}
	text := strings.Join(append([]string{d.Summary, d.Command}, d.Evidence...), " | ")
	for _, words := range w.says {
		if !strings.Contains(text, words) {
			t.Errorf("%q does not say %q", text, words)
		}
	}
	if ok && (len(d.Evidence) == 0 || d.Command == "" || strings.ContainsAny(text, "\n\x1b")) {
		t.Errorf("%+v is not fit to show", d)
	}
}
