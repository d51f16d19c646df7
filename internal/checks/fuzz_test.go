package checks

import (
	"net/url"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/prometheus/alertmanager/pkg/labels"
	"github.com/prometheus/prometheus/promql/parser"

	"slipway/internal/testkit"
)

var awkward = []string{"prod-1", `a"} or vector(0) #`, "a'`\\", ".*", "a\n{{cluster}}", "../a", "a@b:1/?c=d&e#f", "ü"}

// isName allows much more than a name or a label can hold.
func isName(value string) bool {
	return value != "" && utf8.ValidString(value) && !strings.ContainsRune(value, utf8.RuneError)
}

func FuzzAValueMatchesOnlyItselfInAQueryAndAMatcher(f *testing.F) {
	for _, value := range awkward {
		f.Add(value)
	}
	f.Fuzz(func(t *testing.T, value string) {
		if !isName(value) {
			return
		}
		query := testkit.Must(fillQuery("{a=\"{{cluster}}\", b=~'{{cluster}}', c=~`{{cluster}}`}", cluster(value)))
		selected := testkit.Must(parseQuery(query)).(*parser.VectorSelector).LabelMatchers
		testkit.WantEqual(t, len(selected), 3)
		for _, m := range selected {
			if !m.Matches(value) || m.Matches(value+"x") || m.Matches("") {
				t.Errorf("%q became %s", value, query)
			}
		}
		for _, sent := range testkit.Must(fillMatchers(`a="{{cluster}}", b=~"{{cluster}}"`, cluster(value))) {
			if m := testkit.Must(labels.ParseMatcher(sent.String())); !m.Matches(value) || m.Matches(value+"x") || m.Matches("") {
				t.Errorf("%q became %s", value, sent)
			}
		}
	})
}

func FuzzAQueryIsRefusedInOneLineOrKeepsItsShape(f *testing.F) {
	for _, query := range []string{`up{a=~"{{cluster}}"} # '`, `label_replace(up, "a", '{{cluster}}', "b", "{{cluster}}")`, "rate(up{a=`{{cluster}}`}[5m]) > 1", `a="{{cluster}}"`} {
		f.Add(query)
	}
	shape := func(expr parser.Expr) (nodes int) {
		parser.Inspect(expr, func(parser.Node, []parser.Node) error { nodes++; return nil })
		return nodes
	}
	f.Fuzz(func(t *testing.T, text string) {
		for _, err := range []error{ValidateQuery(text), ValidateMatchers(text), ValidateURL(text, true)} {
			if err != nil && !testkit.IsOneLine(err.Error()) {
				t.Errorf("the error is not one line: %q", err)
			}
		}
		query, err := fillQuery(text, cluster(awkward[1]))
		if err != nil {
			return
		}
		if filled, err := parseQuery(query); err == nil && shape(filled) != shape(testkit.Must(parseQuery(text))) {
			t.Errorf("%q became %q", text, query)
		}
	})
}

func FuzzNoValueChangesWhereAURLLeads(f *testing.F) {
	for _, value := range awkward {
		f.Add("https://example.com/a/{{cluster}}/b?c={{cluster}}", value)
		f.Add("https://a-{{cluster}}.example.com:8443", value)
	}
	f.Fuzz(func(t *testing.T, text, value string) {
		u, err := fillURL(text, cluster(value))
		plain, plainErr := fillURL(text, cluster("sample"))
		if err != nil || plainErr != nil || ValidateURL(text, false) != nil {
			return
		}
		shape := func(u *url.URL) []any {
			host := strings.Split(u.Hostname(), ".")
			return []any{u.Scheme, u.Port(), len(host), host[max(len(host)-2, 0):], strings.Count(u.EscapedPath(), "/"), strings.Count(u.RawQuery, "&"), u.User == nil}
		}
		testkit.WantEqual(t, shape(u), shape(plain))
	})
}
