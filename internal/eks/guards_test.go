package eks

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/eks/types"

	"slipway/internal/aws"
	"slipway/internal/eks/ekstypes"
	"slipway/internal/fault"
	"slipway/internal/fleet"
	"slipway/internal/kube/kubetest"
	"slipway/internal/safely"
	"slipway/internal/testkit"
)

const prodEndpoint = "https://prod"

func prodAt(version string) cluster {
	return cluster{Cluster: ekstypes.Cluster{HostedCluster: fleet.HostedCluster{Name: "prod", Endpoint: prodEndpoint, Version: version}, Details: ekstypes.Details{Status: "ACTIVE"}}}
}

func controlPlaneAt(version string) *snapshot {
	return &snapshot{cluster: prodAt(version), object: prodAt(version).resource()}
}

func stepOf(phase fleet.PhaseName, object fleet.Ref) fleet.Step {
	return fleet.Step{Phase: phase, Version: "v1.34", Object: object, Changes: []fleet.Change{{Field: versionField, Old: "v1.33", New: "v1.34"}}}
}

var (
	controlPlaneStep = stepOf(fleet.PhaseControlPlane, ref(clusterKind, "prod", prodEndpoint))
	groupStep        = stepOf(fleet.PhaseWorkers, ref(ekstypes.NodeGroupKind, "general", "arn"))
	verifyStep       = fleet.Step{Phase: fleet.PhaseVerify, Version: "v1.34"}
)

func wantVerdict(t *testing.T, seen fleet.Observation, want fleet.Verdict, words string) {
	t.Helper()
	if seen.Verdict != want || !strings.Contains(seen.Summary, words) {
		t.Errorf("got %v (%q), want %v (%q)", seen.Verdict, seen.Summary, want, words)
	}
}

// stub is an EKS with one control plane, which accepts every write and names no update.
type stub struct {
	*Driver
	target   fleet.Target
	writes   atomic.Int32
	failures []int // the statuses of the first writes
}

func newStub(t *testing.T, version string) *stub {
	s := &stub{}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method != http.MethodGet {
			if n := int(s.writes.Add(1)); n <= len(s.failures) {
				w.WriteHeader(s.failures[n-1])
			}
		}
		if strings.HasSuffix(r.URL.Path, "/updates/a") {
			_, _ = fmt.Fprint(w, `{"update": {"id": "a", "status": "Failed"}}`)
			return
		}
		_, _ = fmt.Fprintf(w, `{"cluster": {"name": "prod", "endpoint": %q, "version": %q, "status": "ACTIVE"}}`, prodEndpoint, version)
	}))
	t.Cleanup(server.Close)
	s.Driver = NewDriver(aws.NewAt(server.URL, aws.Config{Regions: []string{"eu-west-1"}, Attempts: 2, EKSRate: 1e6}), time.Hour)
	s.target.Cluster.Hosted = prodAt("v1.33").Encode()
	s.target.Kubeconfig = fmt.Appendf(nil, `{
		clusters: [{name: c, cluster: {server: %q}}], users: [{name: u, user: {token: t}}],
		contexts: [{name: x, context: {cluster: c, user: u}}]}`, server.URL)
	return s
}

// remember leaves the driver backing off from a step, with that snapshot of it.
func (s *stub) remember(step fleet.Step, r *snapshot) {
	m := s.stepCache(s.target, step)
	defer m.mu.Unlock()
	m.snapshot = r
	m.backOff(s.poll)
}

func TestAClusterThatIsGoneOrReplacedIsNeitherSkippedNorVerified(t *testing.T) {
	wantVerdict(t, snapshot{}.gate(controlPlaneStep, prodEndpoint), fleet.Drifted, "deleted or replaced")
	wantVerdict(t, snapshot{cluster: prodAt("v1.34")}.gate(verifyStep, "https://old"), fleet.Drifted, "deleted or replaced")
}

func TestARunningUpdateIsAWaitThoughNothingElseWasRead(t *testing.T) {
	step := controlPlaneStep
	step.Attempt.Job = "a"
	wantVerdict(t, snapshot{job: update{id: "a", status: types.UpdateStatusInProgress}}.gate(step, prodEndpoint), fleet.Waiting, "in progress")
}

func TestAGroupIsNotWrittenToWhileItOrItsClusterIsChanging(t *testing.T) {
	for _, test := range []struct {
		group, cluster, words string
		want                  fleet.Verdict
	}{
		{"ACTIVE", "ACTIVE", "is at v1.33", fleet.NotStarted},
		{"DELETING", "ACTIVE", "its status is DELETING", fleet.Waiting},
		{"ACTIVE", "UPDATING", "the cluster's status is UPDATING", fleet.Waiting},
	} {
		r := snapshot{cluster: prodAt("v1.34"), object: resource{ref: groupStep.Object, fields: map[string]string{versionField: "v1.33"}, status: test.group}}
		r.cluster.Status = test.cluster
		wantVerdict(t, r.gate(groupStep, prodEndpoint), test.want, test.words)
	}
}

func TestAWriteNeedsATokenAndTheOldVersionAndItsAnswerAnID(t *testing.T) {
	for _, test := range []struct {
		name, version, token string
		want                 fault.Code
		writes               int32
	}{
		{"no token", "1.33", "", fault.Refused, 0},
		{"a control plane that has just reached the target", "1.34", "token", fault.Conflict, 0},
		{"an answer with no ID", "1.33", "token", fault.Unavailable, 1},
	} {
		s, step := newStub(t, test.version), controlPlaneStep
		step.Attempt.Token = test.token
		if _, err := s.Apply(t.Context(), s.target, step); fault.CodeOf(err) != test.want || s.writes.Load() != test.writes {
			t.Errorf("%s: got %v after %d writes", test.name, err, s.writes.Load())
		}
	}
}

func TestAWriteIsRefusedOnlyIfNoTryCanHaveLanded(t *testing.T) {
	for first, want := range map[int]fault.Code{http.StatusGatewayTimeout: fault.Unavailable, http.StatusForbidden: fault.Refused} {
		s, step := newStub(t, "1.33"), controlPlaneStep
		s.failures, step.Attempt.Token = []int{first, http.StatusForbidden}, "token"
		if _, err := s.Apply(t.Context(), s.target, step); fault.CodeOf(err) != want {
			t.Errorf("after a first answer of %d: got %s (%v), want %s", first, fault.CodeOf(err), err, want)
		}
	}
}

func TestAnObservationThatPanicsReleasesItsSlot(t *testing.T) {
	s, step := newStub(t, "1.33"), controlPlaneStep
	step.Attempt.Job = "a"
	s.stepCaches[s.target.Cluster.ID] = &stepCache{} // whose nil map the read writes to
	err := safely.Run(func() error { _, err := s.Observe(t.Context(), s.target, step); return err })
	if err == nil || !strings.Contains(err.Error(), "panic") {
		t.Fatalf("got %v, want a panic", err)
	}
	if taken := len(s.slots[slotKey{Scope: fleet.Scope{Account: fleet.DefaultAccount, Region: "eu-west-1"}}]); len(s.slots) != 1 || taken != 0 {
		t.Errorf("%d turns are still taken", taken)
	}
}

func TestOnlyAWaitRestsOnAnEarlierAnswer(t *testing.T) {
	s := newStub(t, "1.35")
	s.remember(controlPlaneStep, controlPlaneAt("v1.33"))
	wantVerdict(t, testkit.Must(s.Observe(t.Context(), s.target, controlPlaneStep)), fleet.Drifted, "has version v1.35")
}

func TestAnObservationThatGetsNoSlotWaits(t *testing.T) {
	s := newStub(t, "1.33")
	for range slotsPerRegion {
		_, _, err := s.acquireSlot(t.Context(), forever, fleet.Scope{}, "other")
		testkit.Check(err)
	}
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	wantVerdict(t, testkit.Must(s.Observe(ctx, s.target, controlPlaneStep)), fleet.Waiting, "Waiting to call EKS")
}

func TestAnAnswerAboutOneUpdateIsNotRecalledForAnother(t *testing.T) {
	s, earlier := newStub(t, "1.33"), controlPlaneStep
	earlier.Attempt.Job = "a"
	s.remember(earlier, &snapshot{job: update{id: "a", status: types.UpdateStatusInProgress}})
	seen := testkit.Must(s.Observe(t.Context(), s.target, controlPlaneStep))
	if wantVerdict(t, seen, fleet.NotStarted, "is at v1.33"); seen.Job != "" {
		t.Errorf("it follows the update %s", seen.Job)
	}
}

func newNode(name, ready string) string {
	return fmt.Sprintf(`{metadata: {name: %s, labels: {eks.amazonaws.com/nodegroup: general}},
		status: {nodeInfo: {kubeletVersion: v1.34.1}, conditions: [{type: Ready, status: %q}]}}`, name, ready)
}

func daemonSet(name, tag string, ready int) string {
	return fmt.Sprintf(`{metadata: {name: %s, namespace: kube-system}, spec: {template: {spec: {containers: [{image: "ecr/image:%s"}]}}},
		status: {desiredNumberScheduled: 1, updatedNumberScheduled: 1, numberReady: %[3]d, numberAvailable: %[3]d}}`, name, tag, ready)
}

func TestAGroupIsDoneOnlyWithAllItsNodesJoinedAndReady(t *testing.T) {
	r := snapshot{groups: []group{{NodeGroup: ekstypes.NodeGroup{Size: 2}}}}
	for _, test := range []struct {
		nodes []string
		want  fleet.Verdict
		words string
	}{
		{[]string{newNode("a", "True"), newNode("b", "True")}, fleet.Done, "2 Nodes ready"},
		{[]string{newNode("a", "True")}, fleet.Waiting, "1 of 2 have joined"},
		{[]string{newNode("a", "True"), newNode("b", "False")}, fleet.Waiting, "b is not ready"},
	} {
		client := kubetest.Serve(t, kubetest.Objects{"nodes": test.nodes}, nil).Client
		wantVerdict(t, testkit.Must(r.evaluateGroup(t.Context(), client, groupStep, 2, fleet.Observation{Verdict: fleet.Done})), test.want, test.words)
	}
}

func TestAnAddonIsDoneOnlyWhenItIsActiveAndItsPodsRunItsVersion(t *testing.T) {
	for _, test := range []struct {
		status string
		sets   []string
		want   fleet.Verdict
		words  string
	}{
		{"ACTIVE", []string{daemonSet("kube-proxy", "v1.34.0", 1)}, fleet.Done, "rolled out"},
		{"ACTIVE", nil, fleet.Waiting, "has no DaemonSet kube-system/kube-proxy"},
		{"ACTIVE", []string{daemonSet("kube-proxy", "v1.33.3", 1)}, fleet.Waiting, "still has the image"},
		{"DEGRADED", []string{daemonSet("kube-proxy", "v1.34.0", 1)}, fleet.Waiting, "the status of kube-proxy is DEGRADED"},
	} {
		x := addon{name: "kube-proxy", version: "v1.34.0-eksbuild.2", namespace: "kube-system", resource: resource{status: test.status}}
		client := kubetest.Serve(t, kubetest.Objects{"daemonsets": test.sets}, nil).Client
		wantVerdict(t, testkit.Must(x.confirm(t.Context(), client, fleet.Step{})), test.want, test.words)
	}
}

func TestAnAddonIsNotHeldByWhatWasWrongBefore(t *testing.T) {
	x := addon{name: "kube-proxy", version: "v1.34.0-eksbuild.2", namespace: "kube-system", resource: resource{status: "DEGRADED"}}
	client := kubetest.Serve(t, kubetest.Objects{"nodes": {newNode("a", "False")}, "daemonsets": {daemonSet("kube-proxy", "v1.34.0", 0)}}, nil).Client
	seen := testkit.Must(x.confirm(t.Context(), client, fleet.Step{}))
	if wantVerdict(t, seen, fleet.Waiting, "Node a is not ready"); len(seen.Issues) != 2 {
		t.Fatalf("got the issues %v, want those of the Node and of the status", seen.Issues)
	}
	baseline := survey{addons: []addon{x}}.checkHealth()[0].Issues
	step := fleet.Step{}.Tolerating(append(baseline, fleet.NodeIssue("a", "is not ready")), nil)
	wantVerdict(t, testkit.Must(x.confirm(t.Context(), client, step)), fleet.Done, "as before the upgrade")
}

func TestTheLastStepWaitsForEveryNodeAndForTheCNI(t *testing.T) {
	for words, objects := range map[string]kubetest.Objects{
		"Node a is not ready": {"nodes": {newNode("a", "False")}},
		"0 of 1 pods ready":   {"nodes": {newNode("a", "True")}, "daemonsets": {daemonSet("aws-node", "v1.21.1", 0)}},
	} {
		wantVerdict(t, testkit.Must(snapshot{}.confirmNodes(t.Context(), kubetest.Serve(t, objects, nil).Client, verifyStep)), fleet.Waiting, words)
	}
}

// With no CNI to check, as on Fargate, nothing else looks at the Nodes.
func TestTheLastStepWaitsOnlyForANodeThatWasReadyBefore(t *testing.T) {
	step, nodes := verifyStep, []fleet.Node{{Name: "a", Version: verifyStep.Version, Manager: byFargate}}
	wantVerdict(t, snapshot{}.verify(step, nodes), fleet.Waiting, "Node a is not ready")
	step.ToleratedKeys = map[string]bool{fleet.NodeKey("a"): true}
	wantVerdict(t, snapshot{}.verify(step, nodes), fleet.Done, "as before the upgrade or as waived: Node a")
}

func wantBlocker(t *testing.T, results []fleet.Result, words string) {
	t.Helper()
	if !slices.ContainsFunc(results, func(r fleet.Result) bool {
		return r.Outcome == fleet.Blocker && strings.Contains(strings.Join(r.Objects, "\n"), words)
	}) {
		t.Errorf("no blocker says %q: %+v", words, results)
	}
}

func TestAKubeletThatWouldFallTooFarBehindBlocksThoughNoGroupHasIt(t *testing.T) {
	s := survey{cluster: prodAt("v1.33"), nodes: []fleet.Node{{Name: "own", Version: "v1.30.4"}}}
	wantBlocker(t, s.checkSkew("v1.34"), "Node own")
}

func TestAnUnsupportedAddonThatThePlanLeavesOutBlocks(t *testing.T) {
	s := survey{
		addons: []addon{{name: "coredns", version: "v1.11.0-eksbuild.1"}},
		offers: map[string]offers{"coredns": {target: offerOf("v1.12.0-eksbuild.1")}},
	}
	wantBlocker(t, s.checkAddons(fleet.Plan{To: "v1.34"}), "the plan leaves it at v1.11.0-eksbuild.1")
}

func TestASubnetThatIsGoneBlocks(t *testing.T) {
	s := newStub(t, "1.33")
	a := testkit.Must(s.api(t.Context(), fleet.Scope{}, "prod"))
	wantBlocker(t, testkit.Must(a.checkSubnets(t.Context(), []string{"subnet-1"})), "Subnet subnet-1: it does not exist")
}

func TestAnyLaterUpdateOfAnAddonMendsOneThatFailed(t *testing.T) {
	step := fleet.Step{Version: "v1.34", Tool: fleet.Terraform, Object: ref(addonKind, "coredns", "arn"), Changes: []fleet.Change{{Field: addonField, Old: "v1.0.0", New: "v1.1.0"}}}
	fields := map[string]string{addonField: "v1.1.0"}
	r := snapshot{cluster: prodAt("v1.34"), object: resource{ref: step.Object, fields: fields, status: active}}
	r.updates = []update{{id: "a", status: types.UpdateStatusFailed, created: time.Now(), sets: fields}}
	wantVerdict(t, r.gate(step, prodEndpoint), fleet.Drifted, "failed")
	r.updates = append(r.updates, update{id: "b", status: types.UpdateStatusSuccessful}) // of its configuration alone
	wantVerdict(t, r.gate(step, prodEndpoint), fleet.Done, "")
}

func TestTheUpdateOfAGroupThatAToolHasReplacedIsNotWaitedFor(t *testing.T) {
	step := groupStep
	step.Tool, step.Attempt.Job = fleet.Terraform, "a"
	r := snapshot{cluster: prodAt("v1.34"), object: resource{ref: ref(ekstypes.NodeGroupKind, "general", "new"), fields: map[string]string{versionField: "v1.34"}}}
	wantVerdict(t, r.gate(step, prodEndpoint), fleet.Done, "")
}
