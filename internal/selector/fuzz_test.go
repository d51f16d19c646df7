package selector_test

import (
	"testing"

	"k8s.io/apimachinery/pkg/labels"

	"slipway/internal/fleet"
	"slipway/internal/selector"
	"slipway/internal/testkit"
)

func FuzzASelectorPicksWhatKubectlWould(f *testing.F) {
	for _, seed := range []string{"env=prod", " env == prod , !canary", "env!=prod,env", "env=", "*", "", "env in (prod)", "!=,", "!env=prod"} {
		f.Add(seed, "env", "prod")
	}
	f.Fuzz(func(t *testing.T, typed, key, value string) {
		sel, err := selector.Parse(typed)
		if testkit.Refused(t, err) {
			return
		}
		testkit.WantEqual(t, testkit.Must(selector.Parse(string(sel))), sel)
		if theirs, err := labels.Parse(typed); err == nil {
			set := labels.Set{key: value}
			testkit.WantEqual(t, sel.Matches(set), theirs.Matches(set))
		}
	})
}

func FuzzASelectorCanNameEveryLabel(f *testing.F) {
	f.Add(" example.com/team ", "shop ")
	f.Add("env", "")
	f.Add("a,b", "c=d")
	f.Fuzz(func(t *testing.T, key, value string) {
		clean, err := fleet.CleanLabels(map[string]string{key: value})
		if testkit.Refused(t, err) {
			return
		}
		testkit.WantIdempotent(t, fleet.CleanLabels, clean)
		testkit.WantEqual(t, testkit.Must(selector.Parse(key+"="+value)).Matches(clean), true)
		testkit.WantEqual(t, testkit.Must(selector.Parse(key+"!="+value)).Matches(clean), false)
	})
}
