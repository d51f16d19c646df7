package aws

import (
	"context"
	"net/http"
	"net/http/httptest"
	"testing"

	"slipway/internal/fault"
	awssim "slipway/internal/sandbox/aws"
	"slipway/internal/testkit"
)

var upgradeProd = Permission{Actions: []string{"eks:UpdateClusterVersion"}, Resource: "cluster/prod"}

const prodCluster = "arn:aws:eks:us-east-1:" + prodID + ":cluster/prod"

func (w *world) simulate(needed ...Permission) ([]Denial, error) {
	return testkit.Must(w.cloud.Region(w.t.Context(), prod)).Simulate(w.t.Context(), needed)
}

func TestASimulationHasTheContextOfTheRealCall(t *testing.T) {
	w := newWorld(t)
	w.SetPageSize(1)
	testkit.Check(w.SetPolicies(prodRole, `{"Statement": [
		{"Effect": "Allow", "Action": ["iam:GetRole", "iam:Simulate*"], "Resource": "*"},
		{"Effect": "Allow", "Action": "eks:Update*", "Resource": "`+prodCluster+`", "Condition": {"StringEquals": {"aws:RequestedRegion": "us-east-1", "aws:PrincipalArn": "`+prodRole+`"}}},
		{"Effect": "Deny", "Action": "eks:UpdateAddon", "Resource": "*"},
		{"Effect": "Allow", "Action": "eks:ListUpdates", "Resource": "*", "Condition": {"StringEquals": {"aws:SourceVpc": "vpc-1"}}},
		{"Effect": "Allow", "Action": "iam:PassRole", "Resource": "*", "Condition": {"StringEquals": {"iam:PassedToService": "eks.amazonaws.com"}}}]}`))
	equal(t, "denials", testkit.Must(w.simulate(
		Permission{Actions: []string{"eks:UpdateClusterVersion", "eks:UpdateAddon", "eks:ListUpdates"}, Resource: "cluster/prod"},
		Permission{Actions: []string{"iam:PassRole"}, Resource: prodRole, Context: map[string]string{"iam:PassedToService": "eks.amazonaws.com"}},
	)), []Denial{
		{"eks:UpdateAddon", prodCluster, "a policy denies it"},
		{"eks:ListUpdates", prodCluster, "no policy allows it, but the simulation had no value for aws:SourceVpc"},
	})
}

func TestASimulationFindsARolesPathWhereItMay(t *testing.T) {
	w := newWorld(t)
	w.Deny("iam:GetRole")
	equal(t, "denials of a role with no path", len(testkit.Must(w.simulate(upgradeProd))), 0)

	w, config := newWorld(t), testConfig()
	config.Accounts[0].RoleARN = "arn:aws:iam::" + prodID + ":role/platform/slipway"
	w.cloud = NewAt(w.URL, config)
	equal(t, "denials of a role with one", len(testkit.Must(w.simulate(upgradeProd))), 0)
	w.Deny("iam:GetRole")
	_, err := w.simulate(upgradeProd)
	fails(t, err, fault.Refused, "NoSuchEntity")
}

func TestOnlyAnActionThatTheSimulationAllowsPasses(t *testing.T) {
	answer := func(fields string) ([]Denial, error) {
		w := newWorld(t)
		w.answer("SimulatePrincipalPolicy", http.StatusOK,
			"<R><SimulatePrincipalPolicyResult><EvaluationResults><member>"+fields+"</member></EvaluationResults></SimulatePrincipalPolicyResult></R>")
		return w.simulate(upgradeProd)
	}
	const denied = "<EvalActionName>eks:UpdateClusterVersion</EvalActionName><EvalDecision>implicitDeny</EvalDecision>"
	for why, fields := range map[string]string{
		"a service control policy forbids it, or has a condition that the simulation had no value for": denied +
			"<OrganizationsDecisionDetail><AllowedByOrganizations>false</AllowedByOrganizations></OrganizationsDecisionDetail>",
		"the permissions boundary forbids it": denied +
			"<PermissionsBoundaryDecisionDetail><AllowedByPermissionsBoundary>false</AllowedByPermissionsBoundary></PermissionsBoundaryDecisionDetail>",
		"no policy allows it": "<EvalActionName>eks:UpdateClusterVersion</EvalActionName>",
	} {
		equal(t, "denials", testkit.Must(answer(fields)), []Denial{{"eks:UpdateClusterVersion", prodCluster, why}})
	}
	_, err := answer("")
	fails(t, err, fault.Refused, "says nothing of eks:UpdateClusterVersion")
}

func TestAServiceThatNeverAnswersIsDoneWithoutAndOneThatFailsIsWaitedFor(t *testing.T) {
	ask := func(ctx context.Context, w *world) []error {
		r := testkit.Must(w.cloud.Region(ctx, home))
		_, simulation := r.Simulate(ctx, []Permission{upgradeProd})
		_, parameter := r.HasParameter(ctx, "/aws/service/eks")
		return []error{simulation, parameter}
	}
	w := newWorld(t)
	w.Intercept(func(awssim.Call) awssim.Outcome { return awssim.Fail })
	for _, err := range ask(t.Context(), w) {
		fails(t, err, fault.Unavailable, "500")
	}
	w.allowAttempts(defaultAttempts)
	w.Intercept(func(c awssim.Call) awssim.Outcome {
		return map[string]awssim.Outcome{"iam:SimulatePrincipalPolicy": awssim.Fail, "ssm:GetParameter": awssim.Fail}[c.Action]
	})
	w.newCalls()
	ask(t.Context(), w)
	equal(t, "calls", w.newCalls(), map[string]int{"sts:GetCallerIdentity": 1, "iam:SimulatePrincipalPolicy": optionalAttempts, "ssm:GetParameter": optionalAttempts})
	hangsUp := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }))
	defer hangsUp.Close()
	w.connect(hangsUp.URL)
	for _, err := range ask(t.Context(), w) {
		fails(t, err, fault.Refused, "AWS is unreachable")
	}
}
