package aws

import (
	"context"
	"path"
	"slices"
	"strings"

	sdk "github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/arn"
	"github.com/aws/aws-sdk-go-v2/service/iam"
	"github.com/aws/aws-sdk-go-v2/service/iam/types"

	"slipway/internal/fleet"
)

// Permission is what a call needs of IAM on one resource.
type Permission struct {
	Actions  []string // all of one service
	Resource string   // an ARN, or for a resource of this account and region only its end, as in "cluster/prod"
	// Key and Value are a context key that the real call would come with, if any.
	Key, Value string
}

// Denial is an action that IAM's simulation does not allow.
type Denial struct{ Action, Resource, Why string }

// Simulate asks IAM whether Slipway's own identity has the permissions. Refused means that it cannot be asked.
func (r Region) Simulate(ctx context.Context, needed []Permission) (denials []Denial, err error) {
	client := iam.NewFromConfig(r.session.settings)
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
			return nil, err
		}
		for _, action := range p.Actions {
			i := slices.IndexFunc(results, func(e types.EvaluationResult) bool { return sdk.ToString(e.EvalActionName) == action })
			if i < 0 {
				return nil, fleet.Errorf(fleet.Refused, "cannot read IAM's simulation: it says nothing of %s", action)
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
	var principal string
	if err := r.optional(ctx, "ask for its own identity", func(ctx context.Context) (err error) {
		principal, err = r.principal(ctx)
		return err
	}); err != nil {
		return self, err
	}
	if strings.Contains(principal, ":role/") {
		if err := r.optional(ctx, "read its own role", func(ctx context.Context) error {
			out, err := client.GetRole(ctx, &iam.GetRoleInput{RoleName: new(path.Base(principal))})
			if err == nil && out.Role != nil {
				principal = Text(out.Role.Arn)
			} else if slices.Contains(denials, codeOf(err)) {
				return nil // most roles have no path
			}
			return err
		}); err != nil {
			return self, err
		}
	}
	if self, err = arn.Parse(principal); err != nil {
		return self, fleet.Errorf(fleet.Refused, "cannot simulate the policies of %q, which is no ARN", principal)
	}
	return self, nil
}

// simulate asks about one resource, since IAM sums up its decisions on several.
func (r Region) simulate(ctx context.Context, client *iam.Client, self arn.ARN, p Permission) (results []types.EvaluationResult, err error) {
	in := &iam.SimulatePrincipalPolicyInput{PolicySourceArn: new(self.String()), ActionNames: p.Actions, ResourceArns: []string{p.Resource}}
	for key, value := range map[string]string{"aws:RequestedRegion": r.Scope.Region, p.Key: p.Value} {
		if key != "" {
			in.ContextEntries = append(in.ContextEntries, types.ContextEntry{ContextKeyName: &key, ContextKeyType: types.ContextKeyTypeEnumString, ContextKeyValues: []string{value}})
		}
	}
	err = r.optional(ctx, "simulate its own policies", func(ctx context.Context) error {
		return EachPage(ctx, iam.NewSimulatePrincipalPolicyPaginator(client, in), func(page *iam.SimulatePrincipalPolicyOutput) {
			results = append(results, page.EvaluationResults...)
		})
	})
	return results, err
}

func whyDenied(e types.EvaluationResult) string {
	why := "no policy allows it"
	switch {
	case e.OrganizationsDecisionDetail != nil && !e.OrganizationsDecisionDetail.AllowedByOrganizations:
		why = "a service control policy forbids it"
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
		why += ", but the simulation had no value for " + fleet.Quote(fleet.Enumerate(slices.Compact(missing)))
	}
	return why
}
