package eks

import (
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/eks/types"

	"slipway/internal/eks/ekstypes"
	"slipway/internal/fleet"
)

func TestEveryErrorCodeHasACauseWithARemedy(t *testing.T) {
	for _, code := range types.ErrorCodeUnknown.Values() {
		if causes[code].Advice().Remedy == "" {
			t.Errorf("%s has none", code)
		}
	}
}

func TestOnlyATagThatIsAnotherVersionContradictsAnAddon(t *testing.T) {
	for image, want := range map[string]bool{
		"ecr/kube-proxy:v1.33.3-minimal-eksbuild.4": true, "ecr/kube-proxy:v1.34.0-minimal-eksbuild.2": false,
		"mirror:5000/kube-proxy@sha256:1234": false, "mirror:5000/kube-proxy:v1.33.3@sha256:1234": true, "kube-proxy:ours": false,
	} {
		if got := hasOtherVersion(image, "v1.34.0-eksbuild.2"); got != want {
			t.Errorf("%s: got %t", image, got)
		}
	}
}

func TestTheGateGoesByUpdatesAndNotByStatus(t *testing.T) {
	const endpoint = "https://prod"
	step := fleet.Step{Version: "v1.34", Object: ref(clusterKind, "prod", endpoint), Changes: []fleet.Change{{Field: versionField, Old: "v1.33", New: "v1.34"}}}
	to := func(id, version string, status types.UpdateStatus) update {
		return update{id: id, status: status, sets: map[string]string{versionField: version}, created: time.Unix(int64(id[0]), 0)}
	}
	const running, succeeded = types.UpdateStatusInProgress, types.UpdateStatusSuccessful
	for _, test := range []struct {
		name, endpoint, version, status string
		job                             string
		updates                         []update
		want                            fleet.Verdict
		spent                           bool
	}{
		{"active and at the target, with the update running", endpoint, "v1.34", "ACTIVE", "a", []update{to("a", "v1.34", running)}, fleet.Waiting, false},
		{"an update of a status that is new", endpoint, "v1.34", "ACTIVE", "a", []update{to("a", "v1.34", "Paused")}, fleet.Waiting, false},
		{"a cancelled update", endpoint, "v1.33", "ACTIVE", "a", []update{to("a", "v1.34", types.UpdateStatusCancelled)}, fleet.Drifted, true},
		{"a success that does not show yet", endpoint, "v1.33", "ACTIVE", "", []update{to("a", "v1.34", succeeded)}, fleet.Waiting, false},
		{"an update that EKS does not list yet", endpoint, "v1.33", "ACTIVE", "a", nil, fleet.Waiting, false},
		{"a rollback under way", endpoint, "v1.34", "ACTIVE", "a", []update{to("a", "v1.34", succeeded), to("b", "v1.33", running)}, fleet.Waiting, false},
		{"a rollback", endpoint, "v1.33", "ACTIVE", "a", []update{to("a", "v1.34", succeeded), to("b", "v1.33", succeeded)}, fleet.Drifted, true},
		{"a retry after a rollback", endpoint, "v1.33", "ACTIVE", "", []update{to("a", "v1.34", succeeded), to("b", "v1.33", succeeded)}, fleet.NotStarted, false},
		{"an update of something else", endpoint, "v1.33", "ACTIVE", "", []update{{id: "a", status: running}}, fleet.Waiting, false},
		{"updating, with nothing listed", endpoint, "v1.33", "UPDATING", "", nil, fleet.Waiting, false},
		{"another cluster of the same name", "https://new", "v1.33", "ACTIVE", "", nil, fleet.Drifted, false},
		{"a success, and then a version that is in no plan", endpoint, "v1.35", "ACTIVE", "a", []update{to("a", "v1.34", succeeded)}, fleet.Drifted, false},
	} {
		r := snapshot{updates: test.updates, cluster: cluster{Cluster: ekstypes.Cluster{HostedCluster: fleet.HostedCluster{Name: "prod", Endpoint: test.endpoint, Version: test.version}, Details: ekstypes.Details{Status: test.status}}}}
		if r.object, step.Attempt.Job = r.cluster.resource(), test.job; test.job != "" && len(test.updates) > 0 {
			r.job = test.updates[0]
		}
		if seen := r.gate(step, endpoint); seen.Verdict != test.want || seen.JobFailed != test.spent {
			t.Errorf("%s: got %+v", test.name, seen)
		}
	}
}

func TestAValueThatIsAlreadyThereProvesNothingByItself(t *testing.T) {
	const endpoint = "https://prod"
	dns := ref(addonKind, "coredns", "arn")
	moves := fleet.Step{Version: "v1.34", Object: dns, Changes: []fleet.Change{{Field: addonField, Old: "v1.0.0", New: "v2.0.0"}}}
	repeats, unknown := moves, moves
	repeats.Changes, unknown.Attempt.Job = []fleet.Change{{Field: addonField, Old: "v2.0.0", New: "v2.0.0"}}, "a"
	earlier := update{id: "a", status: types.UpdateStatusSuccessful, sets: map[string]string{addonField: "v2.0.0"}}
	rollback := update{id: "a", status: types.UpdateStatusInProgress, sets: map[string]string{versionField: "v1.33"}}
	for name, test := range map[string]struct {
		step    fleet.Step
		status  string
		updates []update
		want    fleet.Verdict
	}{
		"with nothing against it":               {moves, "ACTIVE", nil, fleet.Done},
		"after a failure that named no version": {moves, updateFailed, []update{earlier}, fleet.NotStarted},
		"in a step that repeats an update":      {repeats, "ACTIVE", []update{earlier}, fleet.NotStarted},
		"while its own update is unknown":       {unknown, "ACTIVE", nil, fleet.Waiting},
		"to verify, during a rollback":          {fleet.Step{Phase: fleet.PhaseVerify, Version: "v1.34"}, "", []update{rollback}, fleet.Waiting},
	} {
		r := snapshot{updates: test.updates, cluster: cluster{Cluster: ekstypes.Cluster{HostedCluster: fleet.HostedCluster{Endpoint: endpoint, Version: "v1.34"}}}}
		r.object = resource{ref: test.step.Object, fields: map[string]string{addonField: "v2.0.0"}, status: test.status}
		if seen := r.gate(test.step, endpoint); seen.Verdict != test.want {
			t.Errorf("%s: got %+v", name, seen)
		}
	}
}
