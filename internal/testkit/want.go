package testkit

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"slipway/internal/fault"
)

// WantError fails unless err has the code, and a message that names the cause.
func WantError(t *testing.T, err error, code fault.Code, cause string) {
	t.Helper()
	if fault.CodeOf(err) != code || !strings.Contains(fault.MessageOf(err), cause) {
		t.Fatalf("got %q error %v, want %s naming %q", fault.CodeOf(err), err, code, cause)
	}
}

// WantEqual fails with the difference between two values.
func WantEqual[T any](t *testing.T, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Fatalf("(-want +got)\n%s", diff)
	}
}

// Refused reports whether the input was refused, and fails unless the error blames the input in one line.
func Refused(t *testing.T, err error) bool {
	t.Helper()
	if err != nil && (fault.CodeOf(err) != fault.Invalid || !IsOneLine(err.Error())) {
		t.Fatalf("the error is not clear: %s, %q", fault.CodeOf(err), err)
	}
	return err != nil
}

// WantIdempotent fails unless clean accepts its own result again, unchanged.
func WantIdempotent[T any](t *testing.T, clean func(T) (T, error), typed T) {
	t.Helper()
	if once, err := clean(typed); !Refused(t, err) {
		twice, err := clean(once)
		WantEqual(t, fault.CodeOf(err), "")
		WantEqual(t, twice, once)
	}
}
