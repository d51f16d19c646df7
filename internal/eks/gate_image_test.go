package eks

import (
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/eks/types"

	"slipway/internal/fleet"
	"slipway/internal/testkit"
)

func releaseStep() fleet.Step {
	step := groupStep
	step.From, step.Changes = step.Version, []fleet.Change{{Field: releaseField, Old: "1.50.0-aaaaaaaa", New: "1.51.0-bbbbbbbb"}}
	return step
}

func TestWithoutItsAMIANodeIsNewOnlyIfItsImageWasBootedSinceTheUpdate(t *testing.T) {
	began := time.Unix(1000, 5e8)
	r := snapshot{job: update{id: "a", created: began}}
	node := func(image string, after time.Duration) fleet.Node {
		return fleet.Node{Created: began.Add(after), Image: image}
	}
	for name, test := range map[string]struct {
		nodes []fleet.Node
		want  []bool
	}{
		"none is new":                       {[]fleet.Node{node("a", -time.Hour), node("a", -time.Minute)}, []bool{false, false}},
		"an earlier attempt has replaced":   {[]fleet.Node{node("a", -time.Hour), node("b", -time.Minute), node("b", time.Minute)}, []bool{false, true, true}},
		"a scale-up has used the old image": {[]fleet.Node{node("a", time.Second), node("b", time.Minute)}, []bool{false, true}},
		"no label":                          {[]fleet.Node{node("", -time.Hour), node("", time.Minute)}, []bool{false, true}},
	} {
		t.Run(name, func(t *testing.T) {
			var got []bool
			for _, n := range test.nodes {
				got = append(got, r.hasNewImage(releaseStep(), test.nodes)(n))
			}
			testkit.WantEqual(t, got, test.want)
		})
	}
}

func TestOnlyNodesOfAnUnknownAMICanBeWaived(t *testing.T) {
	step, old, waiting := releaseStep(), []fleet.Machine{{Name: "a"}}, fleet.Observation{}
	seen := snapshot{}.awaitOldImage(step, old, waiting)
	wantVerdict(t, seen, fleet.Waiting, "replace it, or waive this")
	step.ToleratedKeys = map[string]bool{seen.Issues[0].Key: true}
	wantVerdict(t, snapshot{}.awaitOldImage(step, old, waiting), fleet.Done, "vouched")
	wantVerdict(t, snapshot{image: "ami-1"}.awaitOldImage(step, old, waiting), fleet.Waiting, "")
}

func TestTheGateOfAReleaseIsNotFooledByItsValue(t *testing.T) {
	patch, revert, asked := releaseStep(), releaseStep(), releaseStep()
	revert.Reverts, asked.Tool = true, fleet.Terraform
	change := changeOf(patch)
	undone := []update{{id: "a", status: types.UpdateStatusSuccessful, sets: map[string]string{releaseField: change.Old}}}
	for words, test := range map[string]struct {
		step             fleet.Step
		version, release string
		updates          []update
		want             fleet.Verdict
	}{
		"is at v1.33 instead of v1.34": {patch, "v1.33", change.Old, nil, fleet.Drifted},
		"which this step undoes":       {revert, "v1.34", change.New, undone, fleet.Waiting},
		"someone else changed it":      {asked, "v1.34", "1.52.0-cccccccc", nil, fleet.Drifted},
	} {
		r := snapshot{cluster: prodAt("v1.34"), updates: test.updates}
		r.object = resource{ref: test.step.Object, fields: map[string]string{versionField: test.version, releaseField: test.release}}
		wantVerdict(t, r.gate(test.step, prodEndpoint), test.want, words)
	}
}

func TestAPatchDoesNotWaitForNodesThatItLeavesAlone(t *testing.T) {
	step := verifyStep
	step.From = step.Version
	wantVerdict(t, snapshot{}.verify(step, []fleet.Node{{Name: "a", Version: "v1.33.5", Ready: true}}), fleet.Done, "Verified 1 Node ready")
	wantVerdict(t, snapshot{}.verify(step, []fleet.Node{{Name: "a", Version: "v1.34.1"}}), fleet.Waiting, "is not ready")
}
