package forge

import (
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"
	"time"

	"slipway/internal/fault"
	"slipway/internal/testkit"
)

// unreached returns a server for tests that send nothing.
func unreached() *server {
	return newServer(testkit.Must(url.Parse("https://git.example.com/api/v3")), "", time.Now)
}

func TestNotEvenAnArchiveFollowsARedirectToPlainHTTP(t *testing.T) {
	r := httptest.NewRequestWithContext(asDownload(t.Context()), http.MethodGet, "http://git.example.com/archive", nil)
	testkit.WantError(t, unreached().checkRedirect(r, []*http.Request{r}), fault.Refused, "a redirect that Slipway does not follow")
}

func TestWhatTheHostOfAnArchiveSaysIsNotQuoted(t *testing.T) {
	r := httptest.NewRequestWithContext(t.Context(), http.MethodGet, "https://codeload.example.com/archive?s3cret", nil)
	response := &http.Response{StatusCode: http.StatusBadGateway, Body: io.NopCloser(strings.NewReader(`{"message": "/archive?s3cret"}`))}
	testkit.WantError(t, unreached().failure(r, response, ""), fault.Unavailable, "answered 502;")
}

func TestAShorterRateLimitDoesNotEndALongerOne(t *testing.T) {
	var limit rateLimit
	now := time.Now()
	limit.extend(now.Add(time.Hour))
	limit.extend(now.Add(time.Second))
	testkit.WantError(t, limit.check("", now.Add(time.Minute)), fault.Unavailable, "the rate limit")
}
