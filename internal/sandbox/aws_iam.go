package sandbox

import (
	"fmt"
	"net/http"
	"path"
	"slices"
	"strings"
)

var iamService = service{
	prefix:     "iam",
	operation:  formAction,
	operations: map[string]func(awsRequest) reply{"GetRole": getRole, "SimulatePrincipalPolicy": simulatePrincipalPolicy},
	refuse:     queryError,
	throttled:  badRequest("Throttling"),
	denied:     awsError{http.StatusForbidden, "AccessDenied"},
	failed:     awsError{http.StatusInternalServerError, "ServiceFailure"},
}

// SetPolicies holds a user or a role to these policy documents. One that was never given any may do all that Deny leaves.
func (a *AWS) SetPolicies(principal string, documents ...string) error {
	return a.setPolicy(a.policies, principal, documents...)
}

// SetTrustPolicy says who may assume a role. Without one, anyone may.
func (a *AWS) SetTrustPolicy(role, document string) error {
	return a.setPolicy(a.trusts, role, document)
}

func (a *AWS) setPolicy(policies map[string]policy, owner string, documents ...string) error {
	p, err := parsePolicy(owner, documents...)
	if err == nil {
		a.locked(func() { policies[owner] = p })
	}
	return err
}

// SetPodIdentity gives every caller transitive session tags, as EKS Pod Identity does.
func (a *AWS) SetPodIdentity(on bool) { a.locked(func() { a.podIdentity = on }) }

// evaluate is what a principal's own policies say.
func (a *AWS) evaluate(principal string, asked permission) (decision string, missing []string) {
	switch p, held := a.policies[principal]; {
	case slices.Contains(a.denied, asked.action):
		return implicitDeny, nil
	case held:
		return p.decide(principal, asked)
	}
	return allowed, nil
}

// authorize returns the refusal of a call, unless its caller has every permission that it takes.
func (a *AWS) authorize(s service, r awsRequest, action string) (refusal reply, ok bool) {
	for _, asked := range r.permissions(action) {
		asked.context["aws:RequestedRegion"] = []string{r.region.region}
		decision, _ := a.evaluate(r.caller.principal(), asked)
		message := fmt.Sprintf("User: %s is not authorized to perform: %s on resource: %s", r.caller.arn, asked.action, asked.resource)
		switch trust, guarded := a.trusts[asked.resource]; {
		case decision == explicitDeny:
			message += " with an explicit deny in an identity-based policy"
		case decision == implicitDeny:
			message += " because no identity-based policy allows the " + asked.action + " action"
		case !guarded || s.prefix != "sts":
			continue
		default:
			if decision, _ = trust.decide(r.caller.principal(), asked); decision == allowed {
				continue
			}
		}
		const encoded = " Encoded authorization failure message: c2FuZGJveC1lbmNvZGVk"
		switch {
		case s.prefix == "ec2":
			return s.refuse(s.denied, "You are not authorized to perform this operation. "+message+"."+encoded), false
		case strings.HasPrefix(asked.action, "ec2:"): // EKS has tried the launch in the caller's name
			return s.refuse(badRequest("InvalidRequestException"), "You are not authorized to launch instances with this launch template."+encoded), false
		}
		return s.refuse(s.denied, message), false
	}
	return reply{}, true
}

// roleNamed returns the ARN, with its path, of a role that has been assumed, or "".
func (r awsRequest) roleNamed(name string) string {
	for _, session := range r.region.aws.sessions {
		if session.accountID == r.caller.accountID && path.Base(session.role) == name {
			return session.role
		}
	}
	return ""
}

func noSuchEntity(name string) reply {
	return queryError(awsError{http.StatusNotFound, "NoSuchEntity"}, "The entity "+name+" cannot be found.")
}

func getRole(r awsRequest) reply {
	role := r.roleNamed(r.params.Get("RoleName"))
	if role == "" {
		return noSuchEntity(r.params.Get("RoleName"))
	}
	return xmlReply("GetRoleResponse", struct {
		ARN string `xml:"GetRoleResult>Role>Arn"`
	}{role})
}

// simulatePrincipalPolicy takes one resource, and knows no context but the request's.
func simulatePrincipalPolicy(r awsRequest) reply {
	source := r.params.Get("PolicySourceArn")
	if source != r.caller.principal() {
		return noSuchEntity(source)
	}
	context := map[string][]string{}
	for i, key := range numbered(r.params, "ContextEntries.member.%d.ContextKeyName") {
		context[key] = numbered(r.params, fmt.Sprintf("ContextEntries.member.%d.ContextKeyValues.member.%%d", i+1))
	}
	type result struct {
		Action   string   `xml:"EvalActionName"`
		Decision string   `xml:"EvalDecision"`
		Missing  []string `xml:"ResourceSpecificResults>member>MissingContextValues>member"`
	}
	var body struct {
		Results   []result `xml:"SimulatePrincipalPolicyResult>EvaluationResults>member"`
		Truncated bool     `xml:"SimulatePrincipalPolicyResult>IsTruncated"`
		Marker    string   `xml:"SimulatePrincipalPolicyResult>Marker,omitempty"`
	}
	for _, action := range numbered(r.params, "ActionNames.member.%d") {
		decision, missing := r.region.aws.evaluate(source, permission{action, r.params.Get("ResourceArns.member.1"), context})
		body.Results = append(body.Results, result{action, decision, missing})
	}
	body.Results, body.Marker = page(r.region.aws, body.Results, r.params.Get("Marker"))
	body.Truncated = body.Marker != ""
	return xmlReply("SimulatePrincipalPolicyResponse", body)
}
