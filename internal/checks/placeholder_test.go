package checks

import (
	"fmt"
	"strings"
	"testing"

	"slipway/internal/testkit"
)

func cluster(name string) map[string]string { return map[string]string{"cluster": name} }

func wantRefused(t *testing.T, text string, err error, cause string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), cause) || !testkit.IsOneLine(err.Error()) {
		t.Errorf("%s: got %v, want %q", text, err, cause)
	}
}

func TestAValueStaysTextInAQuery(t *testing.T) {
	for query, filled := range map[string]string{
		`up{c="{{cluster}}"}`:                               `up{c="a.\"'$1"}`,
		`up{c='x\'{{ cluster }}'}`:                          `up{c="x'a.\"'$1"}`,
		"up{c=~`\\d{{cluster}}`}":                           `up{c=~"\\da\\.\"'\\$1"}`,
		"up{c!~ # it's \"\n\"{{cluster}}\"}":                "up{c!~ # it's \"\n" + `"a\\.\"'\\$1"}`,
		`up{a=~'#', b="=~", c="{{cluster}}"} # {{cluster}}`: `up{a=~'#', b="=~", c="a.\"'$1"} # {{cluster}}`,

		`label_replace(up, "c", "{{cluster}}", "d", ("{{cluster}}"))`: `label_replace(up, "c", "a.\"'$$1", "d", ("a\\.\"'\\$1"))`,
	} {
		testkit.Check(ValidateQuery(query))
		testkit.WantEqual(t, testkit.Must(fillQuery(query, cluster(`a."'$1`))), filled)
	}
	_, err := fillQuery(`up{c="{{labels.env}}"}`, cluster("a"))
	wantRefused(t, "no value", err, "{{labels.env}} has no value")
}

func TestABadQueryIsNamed(t *testing.T) {
	for query, cause := range map[string]string{
		`sum(rate(up[5m])`:          "not valid PromQL: 1:17: parse error: unclosed left parenthesis",
		`rat(up[5m])`:               `unknown function with name "rat"`,
		`up{c=~"({{cluster}}"}`:     "missing closing )",
		`up[5m]`:                    "it returns a range vector",
		`"up"`:                      "it returns a string",
		`up{c={{cluster}}}`:         "{{cluster}} must be inside double quotes",
		`up > {{labels.limit}}`:     "{{labels.limit}} must be inside",
		`up{c="{{name}}"}`:          "{{name}} is not a placeholder",
		`up{c="{{ .Cluster }}"}`:    "{{ .Cluster }} is not a placeholder",
		`up{c="{{cluster}"}`:        "{{cluster} is not a placeholder",
		`up{c="{{labels.a=b}}"}`:    "names no valid label",
		`up{c="{{labels.}}"} + 100`: "{{labels.}} is not a placeholder",
	} {
		wantRefused(t, query, ValidateQuery(query), cause)
	}
}

func TestAValueStaysTextInAMatcher(t *testing.T) {
	for text, filled := range map[string]string{
		`c="{{cluster}}"`:                       `{c="a.\",b=\\"}`,
		`{ severity = page, c=~"{{cluster}}" }`: `{severity="page",c=~"a\\.\",b=\\\\"}`,
		`c!~"{{cluster}}|b"`:                    `{c!~"a\\.\",b=\\\\|b"}`,
	} {
		testkit.Check(ValidateMatchers(text))
		testkit.WantEqual(t, testkit.Must(fillMatchers(text, cluster(`a.",b=\`))).String(), filled)
	}
}

func TestAMatcherThatCouldNeverMatchAsMeantIsNamed(t *testing.T) {
	for text, cause := range map[string]string{
		`severity`:             "not a matcher",
		`severity=='critical'`: "not a matcher",
		`severity='critical'`:  "with double quotes",
		`a="b" c="d"`:          "not a matcher",
		`a=~"("`:               "missing closing )",
		`{}`:                   "it is empty",
		`c={{cluster}}`:        "must be inside double quotes",
		`"{{cluster}}"="a"`:    "only be in a matcher's value",
		`c="{{Cluster}}"`:      "{{Cluster}} is not a placeholder",
		`c="$cluster"`:         "is not filled in",
		`c="{cluster}"`:        "is not filled in",
	} {
		wantRefused(t, text, ValidateMatchers(text), cause)
	}
}

func TestAValueStaysTextInAURL(t *testing.T) {
	for _, c := range [][3]string{
		{"https://example.com/{{cluster}}/up?c={{cluster}}", "a/b?c#d&e f", "https://example.com/a%2Fb%3Fc%23d&e%20f/up?c=a%2Fb%3Fc%23d%26e+f"},
		{"https://example.com?next=/{{cluster}}", "a&b", "https://example.com?next=/a%26b"},
		{"HTTPS://api-{{cluster}}.Example.com:8443/{{cluster}}", "Prod-1", "https://api-prod-1.example.com:8443/Prod-1"},
		{"http://prometheus.{{cluster}}.svc.cluster.local", "a", "http://prometheus.a.svc.cluster.local"},
		{"https://{{cluster}}.example.com", "b.example.org", "cannot be in a host name"},
		{"https://{{cluster}}.example.com", "example.org/", "cannot be in a host name"},
		{"https://{{cluster}}.example.com", "a@b", "cannot be in a host name"},
		{"https://example.com/a/{{cluster}}/b", "..", "as a segment"},
		{"https://example.com/a/.{{cluster}}", ".", "as a segment"},
		{"https://example.com/a/{{cluster}}", "b/../../c", "as a segment"},
	} {
		testkit.Check(ValidateURL(c[0], false))
		if u, err := fillURL(c[0], cluster(c[1])); err != nil {
			wantRefused(t, c[1], err, c[2])
		} else {
			testkit.WantEqual(t, u.String(), c[2])
		}
	}
}

func TestAURLThatALabelCouldSteerOrThatHoldsACredentialIsRefused(t *testing.T) {
	const steers = "cannot choose the domain or the port"
	for text, cause := range map[string]string{
		"{{labels.scheme}}://example.com":       "must start with https://",
		"example.com":                           "must start with https://",
		"https://{{cluster}}":                   steers,
		"https://{{cluster}}:9090/example.com":  steers,
		"https://{{cluster}}.com":               steers,
		"https://{{cluster}}.co.uk":             steers,
		"https://{{cluster}}.github.io":         steers,
		"https://{{cluster}}example.com":        steers,
		"https://example.com{{cluster}}":        steers,
		"https://a.example.{{cluster}}":         steers,
		"https://example.com:{{labels.port}}":   steers,
		"https://{{cluster}}.0.0.1":             steers,
		"https://{{cluster}}.example.com@a.com": steers,
		"https://example.com/a|b/{{cluster}}":   "must be percent-encoded",
		"https://example.com/#{{cluster}}":      "without spaces or #",
		"https://example.com:99999":             "its port",
		"https://ada:hush@example.com":          "no password",
		"https://example.com/?token=hush":       "no password",
		"http://example.com":                    "on loopback only",
	} {
		err := ValidateURL(text, true)
		if wantRefused(t, text, err, cause); strings.Contains(fmt.Sprint(err), "hush") {
			t.Errorf("%v has the credential", err)
		}
	}
}
