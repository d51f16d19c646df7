package checks

import (
	"encoding/json"
	"encoding/pem"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"go.uber.org/goleak"

	"slipway/internal/display"
	"slipway/internal/fleet"
	"slipway/internal/loopback"
	"slipway/internal/testkit"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const token = "hush"

func serve(t *testing.T, handler http.HandlerFunc) string {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.URL
}

func answering(t *testing.T, status int, body string) string {
	return serve(t, func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(status)
		_, _ = io.WriteString(w, body)
	})
}

// checkOf returns a check that allows samples from 0 to 1.
func checkOf(kind fleet.CheckType, url string) fleet.TeamCheck {
	return fleet.TeamCheck{
		Name: "shop", Type: kind, URL: url, Token: token, Timeout: 20 * time.Second,
		Query: `errors{cluster="{{cluster}}"}`, Min: new(0.0), Max: new(1.0), Matchers: []string{`cluster="{{cluster}}"`},
	}
}

// want evaluates a check, and also holds the result to what is true of every result.
func want(t *testing.T, check fleet.TeamCheck, outcome fleet.CheckOutcome, message string) fleet.CheckResult {
	t.Helper()
	got := Evaluator{}.Evaluate(t.Context(), check, map[string]string{"cluster": "prod-1"})
	if got.Outcome != outcome || !strings.Contains(got.Message, message) {
		t.Errorf("%s: got %s, %q; want %s, %q", check.Type, got.Outcome, got.Message, outcome, message)
	}
	wantSound(t, got)
	return got
}

func wantSound(t *testing.T, got fleet.CheckResult) {
	t.Helper()
	text, err := json.Marshal(got)
	if err != nil || strings.Contains(string(text), token) || len(text) > 32<<10 {
		t.Errorf("the result has the token, is too long or cannot be stored: %v, %.500s", err, text)
	}
	if (got.Outcome == fleet.CheckFailed) != (len(got.Failures) > 0) || len(got.Failures) > maxFailures {
		t.Errorf("%s with %d failures", got.Outcome, len(got.Failures))
	}
	for _, message := range append(display.Strings(got.Failures, func(f fleet.HealthIssue) string { return f.Message }), got.Message) {
		if !testkit.IsOneLine(message) {
			t.Errorf("%q is not one line", message)
		}
	}
}

func keys(r fleet.CheckResult) []string {
	return slices.Sorted(slices.Values(display.Strings(r.Failures, func(f fleet.HealthIssue) string { return f.Key })))
}

func result(kind, data string) string {
	return fmt.Sprintf(`{"status":"success","data":{"resultType":%q,"result":%s}}`, kind, data)
}

// vector has a series for each value, with the labels pod="0", pod="1" and so on.
func vector(values ...string) string {
	var samples []string
	for i, value := range values {
		samples = append(samples, fmt.Sprintf(`{"metric":{"pod":"%d"},"value":[1,%q]}`, i, value))
	}
	return result("vector", "["+strings.Join(samples, ",")+"]")
}

func warned(warning string) string {
	return strings.Replace(vector("0.5"), `"data"`, fmt.Sprintf(`"warnings":[%q],"data"`, warning), 1)
}

func TestAQueryPassesOnlyIfEverySampleIsANumberWithinTheBounds(t *testing.T) {
	for _, c := range []struct {
		body    string
		outcome fleet.CheckOutcome
		message string
		value   *float64
	}{
		{vector("0.4", "0.9"), fleet.CheckPassed, "0.9 is within the bounds", new(0.9)},
		{vector("0", "1"), fleet.CheckPassed, "within", new(0.0)},
		{result("scalar", `[1,"0.5"]`), fleet.CheckPassed, "within", new(0.5)},
		{warned("PromQL info: metric might not be a counter"), fleet.CheckPassed, "within", new(0.5)},
		{vector("0.5", "2", "3"), fleet.CheckFailed, `3 is above the maximum of 1 for {pod="2"} (the worst of 2 failing series)`, new(3.0)},
		{vector("-0.5", "1"), fleet.CheckFailed, "-0.5 is below the minimum of 0", new(-0.5)},
		{vector("1.00000001"), fleet.CheckFailed, "1.00000001 is above", new(1.00000001)},
		{vector("+Inf"), fleet.CheckFailed, "+Inf is above", nil},
		{vector("NaN", "2"), fleet.CheckFailed, "the worst of 2", new(2.0)},
		{vector(), fleet.CheckUnknown, "no series", nil},
		{vector("0.5", "NaN"), fleet.CheckUnknown, `{pod="1"} is NaN`, nil},
		{result("scalar", `[1,"NaN"]`), fleet.CheckUnknown, "the result is NaN", nil},
		{result("vector", `[{"metric":{},"histogram":[1,{"count":"1","sum":"1"}]}]`), fleet.CheckUnknown, "a histogram", nil},
		{result("vector", `[null]`), fleet.CheckUnknown, "is not", nil},
		{result("matrix", `[]`), fleet.CheckUnknown, "not an instant vector", nil},
		{warned("store eu is down, and got " + token), fleet.CheckUnknown, "may be incomplete: store eu is down", nil},
		{`{"status":"error","errorType":"execution","error":"too many\nsamples for ` + token + `"}`, fleet.CheckUnknown, "the query failed: too many samples", nil},
		{`{"status":"success"}`, fleet.CheckUnknown, "is not", nil},
		{"<html>Sign in, " + token, fleet.CheckUnknown, "not the result of a query", nil},
		{vector("0.5") + strings.Repeat(" ", maxBody), fleet.CheckUnknown, "larger than the limit", nil},
	} {
		got := want(t, checkOf(fleet.PrometheusCheck, answering(t, http.StatusOK, c.body)), c.outcome, c.message)
		testkit.WantEqual(t, got.Value, c.value)
	}
}

func TestAnAlertmanagerCheckPassesOnlyOnAnEmptyList(t *testing.T) {
	check := func(body string) fleet.TeamCheck {
		return checkOf(fleet.AlertmanagerCheck, answering(t, http.StatusOK, body))
	}
	testkit.WantEqual(t, want(t, check("[]"), fleet.CheckPassed, "no matching alert").Value, new(0.0))
	got := want(t, check(`[{"labels":{"alertname":"Slow\u001b `+token+`"}},{"labels":{"alertname":"Down","pod":"a\n`+token+`"}}]`), fleet.CheckFailed, "2 alerts are firing: Down and Slow")
	testkit.WantEqual(t, got.Value, new(2.0))
	testkit.WantEqual(t, got.Failures[0].Message, `the alert Down{pod="a …"} is firing`)
	want(t, check(`[{"labels":{"alertname":"`+strings.Repeat("long", 1e5)+`"}}]`), fleet.CheckFailed, "the alert long")
	for _, body := range []string{"", "null", "{}", "[{}]", "[null]", `["a"]`, "<html>", `{"status":"success","data":[]}`} {
		want(t, check(body), fleet.CheckUnknown, "not a list of alerts")
	}
}

func TestAnErrorStatusFailsAProbeAndLeavesTheOtherTypesUnknown(t *testing.T) {
	if got := want(t, checkOf(fleet.HTTPCheck, answering(t, http.StatusNoContent, "")), fleet.CheckPassed, "answered 204"); got.Value == nil {
		t.Error("a probe has no duration")
	}
	for _, status := range []int{http.StatusBadRequest, http.StatusUnauthorized, http.StatusForbidden, http.StatusServiceUnavailable} {
		message := fmt.Sprint("answered ", status)
		want(t, checkOf(fleet.HTTPCheck, answering(t, status, token)), fleet.CheckFailed, message)
		want(t, checkOf(fleet.PrometheusCheck, answering(t, status, vector("0"))), fleet.CheckUnknown, message)
		want(t, checkOf(fleet.AlertmanagerCheck, answering(t, status, "[]")), fleet.CheckUnknown, message)
	}
}

func TestNoAnswerIsUnknown(t *testing.T) {
	closed := httptest.NewServer(nil)
	closed.Close()
	hangs := serve(t, func(_ http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		<-r.Context().Done()
	})
	echoes := serve(t, func(w http.ResponseWriter, r *http.Request) {
		conn, _, _ := http.NewResponseController(w).Hijack()
		_, _ = io.WriteString(conn, strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer ")+"\r\n\r\n")
		_ = conn.Close()
	})
	for _, kind := range fleet.CheckTypes {
		want(t, checkOf(kind, closed.URL), fleet.CheckUnknown, "refused the connection")
		want(t, checkOf(kind, echoes), fleet.CheckUnknown, "failed")
		want(t, checkOf(kind, strings.Replace(hangs, "http:", "https:", 1)), fleet.CheckUnknown, "does not speak TLS")
		slow := checkOf(kind, hangs)
		slow.Timeout = 20 * time.Millisecond
		want(t, slow, fleet.CheckUnknown, "did not answer within 20ms")
	}
}

func TestNoRedirectIsFollowed(t *testing.T) {
	elsewhere := serve(t, func(http.ResponseWriter, *http.Request) { t.Error("the redirect was followed") })
	url := serve(t, http.RedirectHandler(elsewhere, http.StatusTemporaryRedirect).ServeHTTP)
	want(t, checkOf(fleet.HTTPCheck, url), fleet.CheckFailed, "follows no redirect")
	want(t, checkOf(fleet.PrometheusCheck, url), fleet.CheckUnknown, "follows no redirect")
	want(t, checkOf(fleet.AlertmanagerCheck, url), fleet.CheckUnknown, "follows no redirect")
}

func TestAPrivateAuthorityIsTrustedOnlyWhereTheCheckNamesIt(t *testing.T) {
	server := httptest.NewTLSServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	defer server.Close()
	check := checkOf(fleet.HTTPCheck, server.URL)
	want(t, check, fleet.CheckUnknown, "is not trusted")
	check.CA = string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}))
	want(t, check, fleet.CheckPassed, "200")
}

func TestEachTypeAsksAtItsPathWithTheToken(t *testing.T) {
	var asked atomic.Value
	url := serve(t, func(_ http.ResponseWriter, r *http.Request) {
		testkit.Check(r.ParseForm())
		asked.Store(fmt.Sprint(r.Header.Get("Authorization"), " ", r.URL.EscapedPath(), " ", r.Form))
	})
	const query, alerts = `map[query:[errors{cluster="eu/1"}] timeout:[20s]]`, `map[active:[true] filter:[cluster="eu/1"] inhibited:[false] silenced:[false]]`
	for _, c := range []struct {
		kind       fleet.CheckType
		path, want string
	}{
		{fleet.PrometheusCheck, "", "/api/v1/query " + query},
		{fleet.PrometheusCheck, "/{{cluster}}/", "/eu%2F1/api/v1/query " + query},
		{fleet.PrometheusCheck, "/api/v1/query", "/api/v1/query " + query},
		{fleet.AlertmanagerCheck, "/", "/api/v2/alerts " + alerts},
		{fleet.AlertmanagerCheck, "/am/api/v2/", "/am/api/v2/alerts " + alerts},
		{fleet.HTTPCheck, "/{{cluster}}/?c={{cluster}}", "/eu%2F1/ map[c:[eu/1]]"},
	} {
		Evaluator{}.Evaluate(t.Context(), checkOf(c.kind, url+c.path), map[string]string{"cluster": "eu/1"})
		testkit.WantEqual(t, asked.Load(), any("Bearer "+token+" "+c.want))
	}
}

func TestAFailuresKeyLastsWhileItFailsAndTheFoldedKeyCoversNoNewcomer(t *testing.T) {
	failing := func(count int, value string) []string {
		return keys(want(t, checkOf(fleet.PrometheusCheck, answering(t, http.StatusOK, vector(slices.Repeat([]string{value}, count)...))), fleet.CheckFailed, ""))
	}
	if got := failing(maxFailures, "2"); len(slices.Compact(got)) != maxFailures {
		t.Errorf("got the keys %v", got)
	}
	testkit.WantEqual(t, failing(50, "2"), failing(50, "7"))
	for count := maxFailures - 1; count < 40; count++ {
		waived := failing(count, "2")
		if !slices.ContainsFunc(failing(count+1, "2"), func(key string) bool { return !slices.Contains(waived, key) }) {
			t.Errorf("a waiver of %d series covers one more", count)
		}
	}
}

func TestAWaiverOfOneSeriesDoesNotHideAnotherThatIsNaN(t *testing.T) {
	got := want(t, checkOf(fleet.PrometheusCheck, answering(t, http.StatusOK, vector("NaN", "2"))), fleet.CheckFailed, "")
	testkit.WantEqual(t, len(slices.Compact(keys(got))), 2)
}

func TestAConfinedProcessChecksNothingBeyondLoopback(t *testing.T) {
	for _, host := range testkit.Beyond {
		request := httptest.NewRequest(http.MethodGet, "https://"+host, nil)
		request.RequestURI = ""
		response, err := client{address: request.URL}.send(request)
		if err == nil {
			testkit.Check(response.Body.Close())
		}
		testkit.WantEqual(t, fmt.Sprint(err), loopback.ErrRefused.Error())
	}
}
