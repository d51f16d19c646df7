package aws

import (
	"encoding/json"
	"maps"
	"os"
	"path"
	"slices"
	"testing"

	"slipway/internal/fleet"
	"slipway/internal/testkit"
)

type statement struct {
	Action    []string
	Condition struct {
		Allowed map[string][]string `json:"ForAllValues:StringLike"`
		Null    map[string]string
	}
}

func documentedPolicy() []statement {
	var policy struct{ Statement []statement }
	testkit.Check(json.Unmarshal(testkit.Must(os.ReadFile("../../docs/iam-policy.json")), &policy))
	return policy.Statement
}

func TestThePolicyAllowsExactlyTheActionsInUse(t *testing.T) {
	w := newWorld(t)
	id := w.addBusyVPCs(1).ID
	w.survey("")
	w.token(prod, blue)
	testkit.Must(w.cloud.Secret(t.Context(), home, w.home.PutSecret("kubeconfig", yamlConfig)))
	for _, remove := range []bool{false, true} {
		testkit.Check(w.cloud.WriteTags(t.Context(), home, fleet.TagWrite{Resources: []string{id}, Tags: fleet.Tags{"a": "b"}, Delete: remove}))
	}

	var allowed []string
	for _, s := range documentedPolicy() {
		allowed = append(allowed, s.Action...)
	}
	slices.Sort(allowed)
	equal(t, "actions", allowed, slices.Sorted(maps.Keys(w.newCalls())))
}

func TestThePolicyAllowsExactlyTheTagsOfClaims(t *testing.T) {
	policy := documentedPolicy()
	condition := policy[slices.IndexFunc(policy, func(s statement) bool { return slices.Contains(s.Action, "ec2:DeleteTags") })].Condition
	equal(t, "the demand for a key", condition.Null, map[string]string{"aws:TagKeys": "false"})

	w := newWorld(t)
	w.addBusyVPCs(1)
	vpc, patterns, used := w.survey("")[0], condition.Allowed["aws:TagKeys"], map[string]bool{}
	for _, slot := range []fleet.Slot{fleet.Primary, fleet.Secondary} {
		for _, state := range []fleet.ClaimState{fleet.Claimed, fleet.Releasing} {
			for _, write := range vpc.Writes(fleet.Claim{ClusterID: "abc", Slot: slot, State: state, Owner: "slipway"}) {
				for key := range write.Tags {
					if i := slices.IndexFunc(patterns, func(p string) bool { return testkit.Must(path.Match(p, key)) }); i >= 0 {
						key = patterns[i]
					}
					used[key] = true
				}
			}
		}
	}
	equal(t, "keys", slices.Sorted(slices.Values(patterns)), slices.Sorted(maps.Keys(used)))
}
