package anywhere

import (
	"fmt"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

func TestValidate(t *testing.T) {
	t.Parallel()
	at := func(version, pin, more string) *unstructured.Unstructured {
		u := new(unstructured.Unstructured)
		if err := u.UnmarshalJSON(fmt.Appendf(nil, `{"kind":"Cluster","spec":{%s"kubernetesVersion":%q,
			"workerNodeGroupConfigurations":[{"name":"md","kubernetesVersion":%q}]}}`, more, version, pin)); err != nil {
			t.Fatal(err)
		}
		return u
	}
	const release, metal = `"eksaVersion":"v0.24.1",`, `"datacenterRef":{"kind":"TinkerbellDatacenterConfig"},`
	for name, tc := range map[string]struct {
		before, after *unstructured.Unstructured
		refusal       string
	}{
		"a creation":                  {nil, at("1.33", "", ""), ""},
		"one minor, with a pin":       {at("1.33", "", ""), at("1.34", "1.33", ""), ""},
		"raising a pin":               {at("1.34", "1.33", ""), at("1.34", "1.34", ""), ""},
		"dropping a pin":              {at("1.34", "1.34", ""), at("1.34", "", ""), ""},
		"a patch version":             {at("1.33", "", ""), at("v1.34.1", "", ""), "form"},
		"two minors":                  {at("1.33", "", ""), at("1.35", "", ""), "+1"},
		"a downgrade":                 {at("1.33", "", ""), at("1.32", "", ""), "downgrade"},
		"a downgrade by a pin":        {at("1.33", "", ""), at("1.33", "1.32", ""), "downgrade"},
		"two minors by a dropped pin": {at("1.34", "1.32", ""), at("1.34", "", ""), "+1"},
		"a pin ahead":                 {at("1.33", "", ""), at("1.33", "1.34", ""), "not ahead"},
		"a pin three behind":          {at("1.33", "1.31", ""), at("1.34", "1.31", ""), "at most 2"},
		"dropping a pin while rising": {at("1.33", "1.33", ""), at("1.34", "", ""), "simultaneously"},
		"removing the release":        {at("1.33", "", release), at("1.33", "", ""), "removed"},
		"skipping a release":          {at("1.33", "", release), at("1.33", "", `"eksaVersion":"v0.26.0",`), "+1"},
		"a release and a bundle":      {nil, at("1.33", "", release+`"bundlesRef":{},`), "both"},
		"a switch to external etcd":   {at("1.33", "", ""), at("1.33", "", `"externalEtcdConfiguration":{},`), "stacked"},
		"scaling metal while rising":  {at("1.33", "", metal), at("1.34", "", metal+`"controlPlaneConfiguration":{"count":5},`), "scale"},
	} {
		err := Validate(tc.before, tc.after)
		if (err == nil) != (tc.refusal == "") || err != nil && !strings.Contains(err.Error(), tc.refusal) {
			t.Errorf("%s: got %v, want %q", name, err, tc.refusal)
		}
	}
}
