package config

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"k8s.io/client-go/util/cert"

	"slipway/internal/fleet"
	"slipway/internal/testkit"
)

const checksConfig = `checks:
  - name: errors
    type: prometheus
    selector: env=prod
    url: https://prometheus.example.com
    tokenFromEnv: PROMETHEUS_SECRET
    query: errors{cluster="{{cluster}}"}
    min: 0
    max: 0.01
  - name: alerts
    type: alertmanager
    url: http://alertmanager.example.com:9093
    matchers: ['cluster="{{cluster}}"']
    interval: 90s
    timeout: 30s
  - {name: shop, type: http, url: "https://{{labels.shop}}.example.com/healthz"}
`

func wantRefused(t *testing.T, text, cause string) {
	t.Helper()
	if _, err := configured(t, text); err == nil || !strings.Contains(err.Error(), cause) || strings.Contains(err.Error(), "hush") || !testkit.IsOneLine(err.Error()) {
		t.Errorf("got %v, want %q in one line and no secret", err, cause)
	}
}

func TestChecksAsPeopleTypeThemReadTheSame(t *testing.T) {
	want := []fleet.TeamCheck{
		{
			Name: "errors", Type: fleet.PrometheusCheck, Selector: "env=prod", URL: "https://prometheus.example.com", Token: hookSecret,
			Interval: time.Minute, Timeout: 10 * time.Second, Query: `errors{cluster="{{cluster}}"}`, Min: new(0.0), Max: new(0.01),
		},
		{
			Name: "alerts", Type: fleet.AlertmanagerCheck, URL: "http://alertmanager.example.com:9093",
			Interval: 90 * time.Second, Timeout: 30 * time.Second, Matchers: []string{`cluster="{{cluster}}"`},
		},
		{Name: "shop", Type: fleet.HTTPCheck, URL: "https://{{labels.shop}}.example.com/healthz", Interval: time.Minute, Timeout: 10 * time.Second},
	}
	for _, changes := range [][]string{
		{},
		{"checks:", "\ufeffchecks:", "\n", " \r\n"},
		{"type: prometheus", `type: " Prometheus"`, "90s", "1M 30S", "0.01", `" 1e-2"`, "query: ", "query: |\n      "},
		{`['cluster="{{cluster}}"']`, `cluster="{{cluster}}"`},
	} {
		got, err := configured(t, strings.NewReplacer(changes...).Replace(checksConfig))
		testkit.Check(err)
		testkit.WantEqual(t, got.Rules.Checks, want)
		if printed := fmt.Sprintf("%v %+v", got.Summary(), got.Rules); strings.Contains(printed, "hush") {
			t.Errorf("the token is in %s", printed)
		}
	}
}

func TestABadCheckIsNamed(t *testing.T) {
	const matchers = `['cluster="{{cluster}}"']`
	for _, c := range [][3]string{
		{"name: alerts", "name: Errors", "checks[1].name: Errors is also the name of checks[0]"},
		{"type: http", "type: datadog", `checks[2].type: "datadog" is not a type of check`},
		{"type: http,", "", "a type of check is required"},
		{"url: https://prometheus.example.com", "", "checks[0].url: a URL is required"},
		{"https://prometheus", "https://ada:hush@prometheus", "checks[0].url: it must hold no password"},
		{"https://prometheus", "http://prometheus", "on loopback only"},
		{"{{labels.shop}}.example", "{{labels.shop}}", "checks[2].url: a placeholder cannot choose the domain"},
		{"tokenFromEnv: PROMETHEUS_SECRET", "token: hush", `unknown key "token"`},
		{"PROMETHEUS_SECRET", "PROMETHEUS", "the environment variable PROMETHEUS is not set"},
		{"PROMETHEUS_SECRET", "hush", "that it names is not set"},
		{"errors{", "sum(errors{", "checks[0].query: it is not valid PromQL"},
		{"errors{", strings.Repeat("e", maxQuery) + "{", "longer than the limit"},
		{`errors{cluster="{{cluster}}"}`, `errors{cluster="{{name}}"}`, "{{name}} is not a placeholder"},
		{"    min: 0\n    max: 0.01\n", "", "give min, max or both"},
		{"min: 0", "min: 1", "checks[0].min: 1 is above the max"},
		{"0.01", "1%", `checks[0].max: it must be a number such as 0.05, not "1%"`},
		{"0.01", "NaN", "it must be a number"},
		{"0.01", "Inf", "it must be a number"},
		{"min: 0", "matchers: a=b", "checks[0].matchers: only a check of the type alertmanager"},
		{"timeout: 30s", "max: 0", "checks[1].max: only a check of the type prometheus"},
		{"type: http", "type: http, query: up", "checks[2].query: only"},
		{matchers, "[]", "a matcher is required"},
		{matchers, "[a=b, null]", "checks[1].matchers[1]: a matcher is required"},
		{matchers, `{severity="critical"}`, "put each matcher in single quotes"},
		{matchers, `[a=b, severity]`, "checks[1].matchers[1]: it is not a matcher"},
		{matchers, "[" + strings.Repeat("a=b,", maxMatchers+1) + "]", "the limit is 20"},
		{"90s", "500ms", "checks[1].interval: it must be a duration such as 15s, from 1s to 24h"},
		{"90s", "90", "checks[1].interval"},
		{"timeout: 30s", "timeout: 31s", "from 100ms to 30s"},
		{"timeout: 30s", "caFile: " + configFile(t, "") + ".pem", "no such file"},
		{"timeout: 30s", "caFile: " + configFile(t, "hush"), "must hold PEM certificates"},
		{"checks:\n", "checks:\n" + strings.Repeat("  - {}\n", maxChecks), "the limit is 100"},
	} {
		wantRefused(t, strings.Replace(checksConfig, c[0], c[1], 1), c[2])
	}
}

func TestATokenIsOneWordThatCanGoInAHeader(t *testing.T) {
	for _, typed := range []string{"hush", " hush\r\n", "Bearer hush"} {
		testkit.WantEqual(t, testkit.Must(parseToken(typed)), "hush")
	}
	for _, typed := range []string{" ", "hush\nhush", "Basic hush", "hush\x00", "hüsh"} {
		if _, err := parseToken(typed); err == nil {
			t.Errorf("%q is accepted", typed)
		}
	}
}

func certificate() string {
	chain, _, err := cert.GenerateSelfSignedCertKey("127.0.0.1", nil, nil)
	testkit.Check(err)
	return string(chain)
}
