package handlers

import (
	"bytes"
	"encoding/csv"
	"net/url"
	"regexp"
	"strings"
	"testing"

	"slipway/internal/fleet"
	"slipway/internal/selector"
	"slipway/internal/testkit"
	"slipway/views"
)

func FuzzASoakTimeReadsBackAsItIsShown(f *testing.F) {
	for _, seed := range []string{"", "90s", "1H 30M", "10h", "1.5ms", "-1h", "a day", "9999999h"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, typed string) {
		soak, err := ParseSoak(typed)
		if err != nil && !testkit.IsOneLine(err.Error()) {
			t.Errorf("the error is not clear: %q", err)
		}
		if again, err := ParseSoak(views.Soak(soak)); err != nil || again != soak {
			t.Errorf("%s reads back as %s, %v", soak, again, err)
		}
	})
}

func FuzzTypedLabelsAreASelectorOfThemselves(f *testing.F) {
	for _, seed := range []string{"env=prod, region=eu", "env=a, env=b", "env", "a==b", "a="} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, typed string) {
		labels, err := parseLabels(typed)
		if err == nil {
			labels, err = fleet.CleanLabels(labels)
		}
		if err != nil {
			if !testkit.IsOneLine(err.Error()) {
				t.Errorf("the error is not clear: %q", err)
			}
		} else if selector, err := selector.Parse(typed); err == nil && !selector.Matches(labels) {
			t.Errorf("%s does not match %v", selector, labels)
		}
	})
}

func FuzzASignInLeadsToNoOtherSite(f *testing.F) {
	for _, seed := range []string{"/clusters?q=a", "//example.com", `/\example.com`, "/\t/example.com", "https://example.com"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, next string) {
		asABrowserReads := strings.NewReplacer("\t", "", "\n", "", "\r", "", `\`, "/").Replace(localOrHome(next))
		if to, err := url.Parse(asABrowserReads); !strings.HasPrefix(asABrowserReads, "/") || strings.HasPrefix(asABrowserReads, "//") || err == nil && to.Host != "" {
			t.Errorf("it leads to %q", asABrowserReads)
		}
	})
}

func FuzzAnExportedRowHasItsColumnsAndNoFormula(f *testing.F) {
	for _, seed := range []string{"prod", "=1+1", "a;=1", "a\n@b", `a","=b`, "\t-1", "a; \"+1", "a\x1b[2J\u202e"} {
		f.Add(seed)
	}
	formula := regexp.MustCompile(`(^|[;\t\r\n])[\s"]*[-+=@]`)
	f.Fuzz(func(t *testing.T, text string) {
		var row bytes.Buffer
		testkit.Check(writeCSV(&row, []fleet.Event{{Actor: text, Message: text, ClusterName: text}}))
		rows, err := csv.NewReader(&row).ReadAll()
		if err != nil || len(rows) != 1 || len(rows[0]) != 8 {
			t.Fatalf("got %q, %v", rows, err)
		}
		for _, cell := range rows[0] {
			if formula.MatchString(cell) || strings.ContainsAny(cell, "\x00\x1b\u009b\u202e") {
				t.Errorf("the cell %q is not just text", cell)
			}
		}
	})
}
