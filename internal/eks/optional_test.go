package eks

import (
	"context"
	"net/http"
	"strings"
	"testing"
	"time"

	"slipway/internal/fleet"
	"slipway/internal/kube/kubetest"
	awssim "slipway/internal/sandbox/aws"
	"slipway/internal/testkit"
)

var controlPlanePlan = fleet.Plan{Steps: []fleet.Step{controlPlaneStep}}

// wantUnchecked wants one result, and says whether a write waits for it.
func wantUnchecked(t *testing.T, results []fleet.Result, waits bool, words string) {
	t.Helper()
	if len(results) != 1 || results[0].Outcome != fleet.Unchecked || (results[0].RerunAfter > 0) != waits || !strings.Contains(results[0].Message, words) {
		t.Errorf("got %+v, want %q", results, words)
	}
}

func TestAnOptionalCheckThatFailsIsUncheckedAndAsksForARerun(t *testing.T) {
	box, region := startSSM(t)
	s := serveKarpenter(t, nil, nil)
	s.api, s.poll = region, time.Second
	box.Deny("ssm:GetParameter", "iam:SimulatePrincipalPolicy")
	wantUnchecked(t, testkit.Must(s.checkKarpenter(t.Context(), "v1.34")), false, "IAM denies")
	wantUnchecked(t, testkit.Must(s.checkPermissions(t.Context(), controlPlanePlan)), false, "IAM denies")

	box.Deny()
	box.Intercept(func(awssim.Call) awssim.Outcome { return awssim.Fail })
	wantUnchecked(t, testkit.Must(s.checkKarpenter(t.Context(), "v1.34")), true, "AWS answered 500")
	wantUnchecked(t, testkit.Must(s.checkPermissions(t.Context(), controlPlanePlan)), true, "AWS answered 500")

	s.client = serveKarpenter(t, nil, kubetest.Handlers{"nodepools": kubetest.Fail(http.StatusInternalServerError)}).client
	wantUnchecked(t, testkit.Must(s.checkKarpenter(t.Context(), "v1.34")), true, "EC2NodeClasses were not checked")
}

func TestAnOptionalCheckEndsBeforeThePreflightDoes(t *testing.T) {
	defer func(was time.Duration) { optionalTimeout = was }(optionalTimeout)
	optionalTimeout = 0
	s := serveKarpenter(t, nil, nil)
	_, s.api = startSSM(t)
	s.poll = time.Second
	wantUnchecked(t, testkit.Must(s.checkKarpenter(t.Context(), "v1.34")), false, "in time")
	wantUnchecked(t, testkit.Must(s.checkPermissions(t.Context(), controlPlanePlan)), false, "in time")

	ended, cancel := context.WithCancel(t.Context())
	cancel()
	_, err1 := s.checkKarpenter(ended, "v1.34")
	_, err2 := s.checkPermissions(ended, controlPlanePlan)
	if err1 == nil || err2 == nil {
		t.Errorf("a preflight that has ended goes on: %v, %v", err1, err2)
	}
}
