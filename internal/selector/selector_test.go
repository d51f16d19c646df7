package selector_test

import (
	"testing"

	"slipway/internal/fault"
	"slipway/internal/selector"
	"slipway/internal/testkit"
)

func TestASelectorTakesSetsAndNumbersAsKubernetesDoes(t *testing.T) {
	labels := map[string]string{"env": "prod", "tier": "2"}
	for typed, want := range map[string]bool{
		"env in (prod)": true, " env  in( dev ,\r\nprod ) , tier": true, "env notin (dev,staging)": true, "team notin (shop)": true, "tier>1,tier<3": true,
		"env in (production,Prod)": false, "env notin (dev,prod)": false, "team in (shop)": false, "env in (dev,prod),!tier": false, "tier>2": false,
	} {
		if got := testkit.Must(selector.Parse(typed)).Matches(labels); got != want {
			t.Errorf("%q gives %t", typed, got)
		}
	}
	testkit.WantEqual(t, testkit.Must(selector.Parse("z notin( b, a ), a")), "z notin (a,b),a")
}

func TestASelectorThatCannotBeReadIsRefusedAndMatchesNothing(t *testing.T) {
	for _, typed := range []string{"env in (a", "env in a,b", "env IN (a)", "env in (a b)", "env=(a,b)", "env in (a),", "env in (a),*", "tier>x", "env \x00=dev", ","} {
		_, err := selector.Parse(typed)
		testkit.WantError(t, err, fault.Invalid, "cannot be read")
		testkit.WantEqual(t, selector.Selector(typed).Matches(map[string]string{"env": "a"}), false)
	}
}

// The hash of a rollout covers the text, and a role's reach depends on the meaning.
func TestASelectorOfTheFirstReleaseKeepsItsTextAndItsMeaning(t *testing.T) {
	labels := map[string]string{"env": "prod", "in": "notin", "kubernetes.io/cluster/prod": "owned", "team": "-shop_"}
	for _, c := range []struct {
		typed, stored string
		matches       bool
	}{
		{"region != us, env == prod,! canary", "region!=us,env=prod,!canary", true},
		{"env,env,env=", "env,env,env=", false},
		{"env\u00a0! = dev", "env!=dev", true},
		{"in=notin", "in=notin", true},
		{"kubernetes.io/cluster/prod", "kubernetes.io/cluster/prod", true},
		{"! kubernetes.io/cluster/prod", "!kubernetes.io/cluster/prod", false},
		{"kubernetes.io/cluster/dev=", "kubernetes.io/cluster/dev=", false},
		{"team == -shop_", "team=-shop_", true},
		{"team!=-shop_", "team!=-shop_", false},
		{"owner!=-shop_", "owner!=-shop_", true},
	} {
		testkit.WantEqual(t, testkit.Must(selector.Parse(c.typed)), selector.Selector(c.stored))
		if got := selector.Selector(c.stored).Matches(labels); got != c.matches {
			t.Errorf("%q gives %t", c.stored, got)
		}
	}
}

func TestASelectorKnowsWhetherAnyClusterCouldMatchIt(t *testing.T) {
	for selector, want := range map[selector.Selector]bool{
		"": true, "env,env!=prod": true, "env in (a,b),env notin (a)": true, "!env,env notin (a)": true, "n>1,n<3": true,
		"env=a,env=b": false, "env,!env": false, "env in (a,b),env notin (a,b)": false, "env in (a,b),env=c": false, "n>2,n<3": false,
	} {
		if selector.Satisfiable() != want {
			t.Errorf("%q gives %t", selector, !want)
		}
	}
}

func TestASelectorCoversOnlyOneThatCanMatchNothingElse(t *testing.T) {
	for pair, want := range map[[2]selector.Selector]bool{
		{"*", "env=a"}: true, {"env", "env in (a,b)"}: true, {"env in (a,b)", "env=a,tier"}: true, {"env!=a", "env=b"}: true, {"env notin (a,b)", "!env"}: true, {"n>1", "n>2"}: true,
		{"env=a", ""}: false, {"env=a", "env in (a,b)"}: false, {"env", "env!=a"}: false, {"!canary", "env=a"}: false, {"env in (a,b)", "env"}: false, {"n>2", "n>1"}: false,
	} {
		if pair[0].Covers(pair[1]) != want {
			t.Errorf("%q gives %t", pair, !want)
		}
	}
}
