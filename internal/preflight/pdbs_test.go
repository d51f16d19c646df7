package preflight

import (
	"net/http"
	"slices"
	"testing"

	"slipway/internal/fleet"
	"slipway/internal/kube/kubetest"
)

func TestABudgetBlocksOnlyIfItCanNeverAllowAnEviction(t *testing.T) {
	const (
		pass    = "pass: *"
		blocker = "blocker: *"
		warning = "warning: *"
		minOne  = `{spec: {minAvailable: 1}}`
		maxOne  = `{spec: {maxUnavailable: 1}}`
		maxNone = `{spec: {maxUnavailable: 0}}`
	)
	pod, counted := kubetest.Pod, kubetest.Counted
	one, three := []string{pod("a")}, []string{pod("a"), pod("b"), pod("c")}
	for _, c := range []struct {
		name         string
		budget, pods []string
		want         string
	}{
		{"it needs its only pod", []string{minOne, counted(1, 1, 1)}, one, "blocker: *; PodDisruptionBudget shop/web: minAvailable is 1, of 1 pod; it covers pod shop/a"},
		{"it has no status", []string{`{spec: {minAvailable: 3}}`}, three, "blocker: *minAvailable is 3, of 3 pods; it covers pod shop/a and 2 more"},
		{"a stale status allows one", []string{`{spec: {minAvailable: 90%}}`, counted(20, 20, 18), `{status: {observedGeneration: 1}}`}, three, blocker},
		{"67% of 3 rounds up to all", []string{`{spec: {minAvailable: 67%}}`}, three, blocker},
		{"66% of 3 leaves one", []string{`{spec: {minAvailable: 66%}}`, counted(3, 3, 2)}, three, pass},
		{"none may be down", []string{maxNone}, three, "blocker: *maxUnavailable is 0;*"},
		{"0% may be down", []string{`{spec: {maxUnavailable: 0%}}`}, three, blocker},
		{"1% down rounds up to one", []string{`{spec: {maxUnavailable: 1%}}`, counted(3, 3, 2)}, three, pass},
		{"it sets no limit", nil, three, "blocker: *neither*"},
		{"it has no scale to go by", []string{maxOne, counted(0, 1, 0)}, []string{pod("a", kubetest.Bare)}, "blocker: *no controller*"},
		{"a percentage goes by the scale", []string{`{spec: {minAvailable: 50%}}`, counted(4, 1, 2)}, one, warning},
		{"a finished pod is no replica", []string{minOne, counted(2, 1, 1)}, []string{pod("a"), pod("b", kubetest.Finished)}, blocker},
		{"a pod that is going will be replaced", []string{minOne, counted(2, 1, 1)}, []string{pod("a"), pod("b", kubetest.Finished, kubetest.Deleted)}, warning},
		{"a pod is down for now", []string{minOne, counted(2, 1, 1)}, []string{pod("a"), pod("b", kubetest.Unready)}, "warning: *it needs 1 healthy pod and has 1; it covers pod shop/a"},
		{"no controller has seen it", []string{maxOne}, three, "warning: *has not observed generation 2*"},
		{"the controller fails on it", []string{maxOne, `{status: {conditions: [{type: DisruptionAllowed, reason: SyncFailed, message: "no\nscale"}]}}`}, one, "warning: *cannot count its pods: no scale;*"},
		{"it lets sick pods go", []string{maxNone, `{spec: {unhealthyPodEvictionPolicy: AlwaysAllow}}`}, []string{pod("a", kubetest.Unready)}, pass},
		{"it keeps sick pods", []string{maxNone}, []string{pod("a", kubetest.Unready)}, blocker},
		{"a drain asks it about none of its pods", []string{maxNone}, []string{
			pod("a", kubetest.DaemonSet), pod("b", kubetest.Mirror), pod("c", kubetest.Finished), pod("d", kubetest.Pending), pod("e", kubetest.Deleted), pod("f", kubetest.Exempt),
		}, pass},
		{"it is in another namespace", []string{maxNone, `{metadata: {namespace: other}}`}, three, pass},
		{"it selects others", []string{maxNone, `{spec: {selector: {matchExpressions: [{key: tier, operator: Exists}]}}}`}, three, pass},
		{"no selector selects nothing", []string{maxNone, `{spec: {selector: null}}`}, three, pass},
		{"an empty selector selects everything", []string{maxNone, `{spec: {selector: {matchLabels: null}}}`}, three, blocker},
		{"a broken selector selects nothing", []string{maxNone, `{spec: {selector: {matchLabels: {app: "not valid"}}}}`}, three, pass},
	} {
		t.Run(c.name, func(t *testing.T) {
			s := serve(t, kubetest.Objects{"pods": c.pods, "poddisruptionbudgets": {kubetest.Budget("web", c.budget...)}}, nil)
			wantResults(t, run(t, s), fleet.CausePDB, c.want)
		})
	}
}

func withTwoBudgets(t *testing.T, pods ...string) []fleet.Result {
	return run(t, serve(t, kubetest.Objects{"pods": pods, "poddisruptionbudgets": {kubetest.Budget("web"), kubetest.Budget("all")}}, nil))
}

func TestTwoBudgetsBlockAPodThatADrainEvicts(t *testing.T) {
	wantResults(t, withTwoBudgets(t, kubetest.Pod("a"), kubetest.Pod("b")), fleet.CauseTwoPDBs,
		"blocker: *; PodDisruptionBudgets shop/all and shop/web: each covers pod shop/a and 1 more")
	wantResults(t, withTwoBudgets(t, kubetest.Pod("a", kubetest.DaemonSet)), fleet.CauseTwoPDBs, "pass: *")
}

func TestABudgetsBlockerKeepsItsKeysWhenThePodsAreReplaced(t *testing.T) {
	before, after := withTwoBudgets(t, kubetest.Pod("a")), withTwoBudgets(t, kubetest.Pod("b"))
	if !slices.EqualFunc(before, after, func(a, b fleet.Result) bool { return slices.Equal(a.Keys, b.Keys) }) {
		t.Errorf("got %v, and then %v", before, after)
	}
}

func TestABudgetIsNotJudgedOnSomeOfItsPods(t *testing.T) {
	firstPageOnly := func(w http.ResponseWriter, r *http.Request) {
		answer := kubetest.Text(`{"kind": "PodList", "metadata": {"continue": "more"}, "items": [` + kubetest.Pod("a") + `]}`)
		if r.FormValue("continue") != "" {
			answer = kubetest.Fail(http.StatusForbidden)
		}
		answer(w, r)
	}
	s := serve(t, kubetest.Objects{"poddisruptionbudgets": {kubetest.Budget("web", `{spec: {minAvailable: 1}}`)}}, kubetest.Handlers{"pods": firstPageOnly})
	wantResults(t, run(t, s), fleet.CausePDB, "could-not-check: *")
}
