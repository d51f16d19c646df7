package calls

import (
	"context"
	"net/http"
	"testing"
)

func TestACallIsClassedByItsStatusAndOurOwnCancelIsNoFailure(t *testing.T) {
	for status, want := range map[int]string{201: "ok", 401: "denied", 403: "denied", 404: "client-error", 429: "throttled", 503: "server-error"} {
		if got := outcome(new(http.Request), &http.Response{StatusCode: status}, nil); got != want {
			t.Errorf("%d is %s, want %s", status, got, want)
		}
	}
	cancelled, cancel := context.WithCancel(t.Context())
	cancel()
	late, cancel := context.WithTimeout(t.Context(), 0)
	defer cancel()
	for ctx, want := range map[context.Context]string{cancelled: "cancelled", late: "no-answer"} {
		if got := outcome(new(http.Request).WithContext(ctx), nil, ctx.Err()); got != want {
			t.Errorf("%v is %s, want %s", ctx.Err(), got, want)
		}
	}
}
