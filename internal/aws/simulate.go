package aws

import (
	"context"
	"maps"
	"path"
	"slices"
	"strings"

	sdk "github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/arn"
	"github.com/aws/aws-sdk-go-v2/service/iam"
	"github.com/aws/aws-sdk-go-v2/service/iam/types"

	"slipway/internal/display"
	"slipway/internal/fault"
)

// Permission is the IAM actions that a call needs on one resource.
type Permission struct {
	Actions  []string // all of one service
	Resource string   // an ARN, or its last part for a resource in this account and region, as in "cluster/prod"
	// Context has the real call's condition keys, apart from the region and the principal.
	Context map[string]string
}

// Denial is an action that IAM's simulation does not allow.
type Denial struct{ Action, Resource, Why string }

// Simulate asks IAM whether Slipway's identity has the permissions. Refused means that the simulation is not available.
// With an error, it also returns the denials found so far.
func (r Region) Simulate(ctx context.Context, needed []Permission) (denials []Denial, err error) {
	client := iam.NewFromConfig(r.optionalSettings())
	self, err := r.policySource(ctx, client)
	if err != nil {
		return nil, err
	}
	for _, p := range needed {
		if !arn.IsARN(p.Resource) {
			service, _, _ := strings.Cut(p.Actions[0], ":")
			p.Resource = arn.ARN{Partition: self.Partition, Service: service, Region: r.Scope.Region, AccountID: self.AccountID, Resource: p.Resource}.String()
		}
		results, err := r.simulate(ctx, client, self, p)
		if err != nil {
			return denials, err
		}
		for _, action := range p.Actions {
			i := slices.IndexFunc(results, func(e types.EvaluationResult) bool { return sdk.ToString(e.EvalActionName) == action })
			if i < 0 {
				return denials, fault.Errorf(fault.Refused, "cannot read IAM's simulation: it says nothing of %s", action)
			}
			if results[i].EvalDecision != types.PolicyEvaluationDecisionTypeAllowed {
				denials = append(denials, Denial{action, p.Resource, whyDenied(results[i])})
			}
		}
	}
	return denials, nil
}

// policySource returns Slipway's identity. STS leaves out a role's path, so IAM is asked for it where that is allowed.
func (r Region) policySource(ctx context.Context, client *iam.Client) (self arn.ARN, err error) {
	principal, err := r.principal(ctx)
	if err != nil {
		return self, r.explainOptional(err, "ask for its own identity")
	}
	if strings.Contains(principal, ":role/") {
		out, err := client.GetRole(ctx, &iam.GetRoleInput{RoleName: new(path.Base(principal))})
		if err == nil && out.Role != nil {
			principal = Text(out.Role.Arn)
		} else if err != nil && !slices.Contains(denials, codeOf(err)) { // most roles have no path
			return self, r.explainOptional(err, "read its own role")
		}
	}
	if self, err = arn.Parse(principal); err != nil {
		return self, fault.Errorf(fault.Refused, "cannot simulate the policies of %q, which is no ARN", principal)
	}
	return self, nil
}

// simulate covers one resource, since IAM merges its decisions for several.
func (r Region) simulate(ctx context.Context, client *iam.Client, self arn.ARN, p Permission) (results []types.EvaluationResult, err error) {
	in := &iam.SimulatePrincipalPolicyInput{PolicySourceArn: new(self.String()), ActionNames: p.Actions, ResourceArns: []string{p.Resource}}
	keys := map[string]string{"aws:RequestedRegion": r.Scope.Region, "aws:PrincipalArn": self.String()}
	maps.Copy(keys, p.Context)
	for key, value := range keys {
		in.ContextEntries = append(in.ContextEntries, types.ContextEntry{ContextKeyName: &key, ContextKeyType: types.ContextKeyTypeEnumString, ContextKeyValues: []string{value}})
	}
	err = EachPage(ctx, iam.NewSimulatePrincipalPolicyPaginator(client, in), func(page *iam.SimulatePrincipalPolicyOutput) {
		results = append(results, page.EvaluationResults...)
	})
	return results, r.explainOptional(err, "simulate its own policies")
}

func whyDenied(e types.EvaluationResult) string {
	why := "no policy allows it"
	switch {
	case e.OrganizationsDecisionDetail != nil && !e.OrganizationsDecisionDetail.AllowedByOrganizations:
		// IAM never lists the missing condition keys of such a policy.
		why = "a service control policy forbids it, or has a condition that the simulation had no value for"
	case e.PermissionsBoundaryDecisionDetail != nil && !e.PermissionsBoundaryDecisionDetail.AllowedByPermissionsBoundary:
		why = "the permissions boundary forbids it"
	case e.EvalDecision == types.PolicyEvaluationDecisionTypeExplicitDeny:
		why = "a policy denies it"
	}
	missing := e.MissingContextValues
	for _, each := range e.ResourceSpecificResults {
		missing = append(missing, each.MissingContextValues...)
	}
	if slices.Sort(missing); len(missing) > 0 {
		why += ", but the simulation had no value for " + display.Sanitize(display.ListNames(slices.Compact(missing)))
	}
	return why
}
