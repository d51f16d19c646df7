package fleet_test

import (
	"strings"
	"testing"
	"time"

	"slipway/internal/fault"
	"slipway/internal/fleet"
	"slipway/internal/selector"
	"slipway/internal/testkit"
)

func TestASelectorReadsAsKubectlsDoes(t *testing.T) {
	labels := map[string]string{"env": "prod", "owned": ""}
	for typed, want := range map[string]bool{
		"*": true, "env=prod": true, " env == prod , owned ": true, "env != dev": true, "tier!=gold": true, "! tier": true, "owned=": true,
		"env=Prod": false, "env!=prod": false, "env=prod,tier": false, "!env": false, "tier=": false,
	} {
		if got := testkit.Must(selector.Parse(typed)).Matches(labels); got != want {
			t.Errorf("%q gives %t", typed, got)
		}
	}
	for _, typed := range []string{"env=prod,", "=prod", "!env=prod", "env=a=b", "env: prod"} {
		_, err := selector.Parse(typed)
		testkit.WantError(t, err, fault.Invalid, "cannot be read")
	}
}

func TestARolloutThatCannotWorkIsRefusedWithItsCause(t *testing.T) {
	candidates := []fleet.Candidate{{ID: "a", Name: "one", Labels: map[string]string{"env": "prod"}}, {ID: "b", Name: "two", RolloutID: "r"}}
	one := fleet.WaveSpec{ClusterIDs: []string{" A "}}
	for cause, waves := range map[string][]fleet.WaveSpec{
		"between 1 and 50 waves":                        nil,
		"wave 1: give either":                           {{}},
		"wave 2: the selector env=dev matches no":       {one, {Selector: "env=dev"}},
		"wave 2: earlier waves take every cluster":      {one, {Selector: "env=prod"}},
		"wave 1 names one twice":                        {{ClusterIDs: []string{"a", "a"}}},
		`wave 1: there is no cluster with the ID "c"`:   {{ClusterIDs: []string{"c"}}},
		"wave 1: the concurrency must be between 1 and": {{Selector: "*", Concurrency: -1}},
		"wave 1: the soak time":                         {{Selector: "*", Soak: -time.Second}},
	} {
		_, err := fleet.NewRollout(fleet.RolloutRequest{Version: "1.34", Waves: waves}, candidates, fleet.Rules{}, operator, noon)
		testkit.WantError(t, err, fault.Invalid, cause)
	}
	_, err := fleet.NewRollout(fleet.RolloutRequest{Version: "1.34", Waves: []fleet.WaveSpec{{Selector: "*"}}}, candidates, fleet.Rules{}, operator, noon)
	testkit.WantError(t, err, fault.Conflict, "two is in another active rollout")
}

func TestTheStrictestOfEachPointWins(t *testing.T) {
	rules := fleet.Rules{Policies: []fleet.PolicyRule{
		{Policy: fleet.Policy{Approvals: 2, Lifetime: time.Hour}},
		{Selector: "env=prod", Policy: fleet.Policy{NoSelf: true, Lifetime: 2 * time.Hour}},
		{Selector: "env=prod", Policy: fleet.Policy{Approvals: 1}},
		{Selector: "env=dev", Policy: fleet.Policy{Approvals: 5}},
	}}
	policy := rules.PolicyFor(map[string]string{"env": "prod"})
	testkit.WantEqual(t, policy, fleet.Policy{Approvals: 2, NoSelf: true, Lifetime: time.Hour})

	u := requested(samplePlan(), admin)
	u.SetConstraints(fleet.Constraints{Policy: policy})
	u.Preflight.Set(blockingPDBs("web"), noon)
	own := fleet.Decision{Action: fleet.Approve, By: admin, PlanHash: u.Plan.Hash(), BlockersHash: u.Preflight.Hash(), Reason: "why not"}
	wantRefusal(t, u, own, fault.Forbidden, "lets nobody approve their own")
	own.Action = fleet.Override
	wantRefusal(t, u, own, fault.Forbidden, "someone else must override")
}

func TestAnApprovalStopsCountingOnceAStricterPolicyMatches(t *testing.T) {
	for _, stricter := range []fleet.Policy{{Approvals: 2}, {NoSelf: true}, {Lifetime: time.Minute}} {
		u := requested(samplePlan(), admin)
		testkit.WantEqual(t, u.Decide(fleet.Decision{Action: fleet.Approve, By: admin, PlanHash: u.Plan.Hash(), Reason: "alone"}, noon), nil)
		u.SetConstraints(fleet.Constraints{Policy: stricter})
		wantNext(t, see(u, fleet.NotStarted, noon.Add(time.Minute)), fleet.Wait)
		wantState(t, u, fleet.AwaitingApproval, "no longer valid")
	}
}

func TestALongerLifetimeThatMatchesLaterLengthensNoApproval(t *testing.T) {
	u := requested(samplePlan(), operator)
	u.SetConstraints(fleet.Constraints{Policy: fleet.Policy{Lifetime: 30 * fleet.ApprovalLifetime}})
	act(t, u, fleet.Approve, noon)
	testkit.WantEqual(t, u.Approvals[0].ExpiresAt, noon.Add(fleet.ApprovalLifetime))
}

func TestALaterHopIsNotCoveredForAnAddonThatWasNotShown(t *testing.T) {
	m := fleet.Member{Preview: fleet.Preview{Addons: []string{"coredns"}}}
	for name, want := range map[string]bool{"coredns": true, "adot": false} {
		step := fleet.Step{Phase: fleet.PhaseAddons, Object: fleet.Ref{Name: name}, Changes: []fleet.Change{{New: "v2"}}}
		testkit.WantEqual(t, m.Covers(1, fleet.Plan{Steps: []fleet.Step{step}}), want)
	}
}

func TestTheFirstWaveThatMatchesAClusterTakesIt(t *testing.T) {
	candidates := []fleet.Candidate{{ID: "a", Labels: map[string]string{"env": "prod"}}, {ID: "b", Labels: map[string]string{"env": "prod"}}, {ID: "c"}}
	wavesOf := func(waves ...fleet.WaveSpec) (all []int) {
		r := testkit.Must(fleet.NewRollout(fleet.RolloutRequest{Version: "1.34", Waves: waves}, candidates, fleet.Rules{}, operator, noon))
		for _, c := range candidates {
			all = append(all, r.Member(c.ID).Wave)
		}
		return append(all, len(r.Members))
	}
	b, prod, rest := fleet.WaveSpec{ClusterIDs: []string{"b"}}, fleet.WaveSpec{Selector: "env=prod"}, fleet.WaveSpec{Selector: "*"}
	testkit.WantEqual(t, wavesOf(b, prod, rest), []int{1, 0, 2, 3})
	testkit.WantEqual(t, wavesOf(fleet.WaveSpec{Selector: "!env"}, prod, rest), []int{1, 1, 0, 3})
}

func TestARolloutsNameIsOneLineOfAnyText(t *testing.T) {
	named := func(name string) (*fleet.Rollout, error) {
		r, err := fleet.NewRollout(fleet.RolloutRequest{Name: name, Version: "1.34", Waves: []fleet.WaveSpec{{Selector: "*"}}}, []fleet.Candidate{{ID: "a"}}, fleet.Rules{}, operator, noon)
		return &r, err
	}
	testkit.WantEqual(t, testkit.Must(named(" Q1 (EU),\r\n #2 ")).Title(), "Q1 (EU), #2")
	testkit.WantEqual(t, testkit.Must(named(" ")).Title(), "Rollout to v1.34")
	_, err := named(strings.Repeat("é", 254))
	testkit.WantError(t, err, fault.Invalid, "at most 253")
}
