package awssim

import (
	"cmp"
	"fmt"
	"net/http"
	"path"
	"slices"
	"strings"
)

// SetPolicies limits a user or a role to these policy documents. A principal without policies may do anything that Deny does not list.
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

// evaluate returns the decision of a principal's identity-based policies.
func (a *AWS) evaluate(principal string, asked permission) (decision string, missing []string) {
	switch p, held := a.policies[principal]; {
	case slices.Contains(a.denied, asked.action):
		return implicitDeny, nil
	case held:
		return p.decide(principal, asked)
	}
	return allowed, nil
}

// authorize checks every permission that a call needs, and returns the error reply for the first that is denied.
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
			return s.errorReply(s.denied, "You are not authorized to perform this operation. "+message+"."+encoded), false
		case strings.HasPrefix(asked.action, "ec2:"): // EKS tries the launch with the caller's permissions
			return s.errorReply(badRequest("InvalidRequestException"), "You are not authorized to launch instances with this launch template."+encoded), false
		}
		return s.errorReply(s.denied, message), false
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

// simulatePrincipalPolicy supports one resource, and uses only the context keys in the request.
func simulatePrincipalPolicy(r awsRequest) reply {
	source := r.params.Get("PolicySourceArn")
	if source != r.caller.principal() {
		return noSuchEntity(source)
	}
	context := map[string][]string{}
	for i, key := range formList(r.params, "ContextEntries.member.%d.ContextKeyName") {
		context[key] = formList(r.params, fmt.Sprintf("ContextEntries.member.%d.ContextKeyValues.member.%%d", i+1))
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
	for _, action := range formList(r.params, "ActionNames.member.%d") {
		decision, missing := r.region.aws.evaluate(source, permission{action, r.params.Get("ResourceArns.member.1"), context})
		body.Results = append(body.Results, result{action, decision, missing})
	}
	body.Results, body.Marker = page(r.region.aws, body.Results, r.params.Get("Marker"))
	body.Truncated = body.Marker != ""
	return xmlReply("SimulatePrincipalPolicyResponse", body)
}

func newPermission(action, resource string) permission {
	return permission{action, resource, map[string][]string{}}
}

func (p permission) withContext(key string, values ...string) permission {
	p.context[key] = values
	return p
}

// permissions returns the IAM permissions that a call needs, its own action first.
func (r awsRequest) permissions(action string) []permission {
	resource := "*"
	switch action {
	case "sts:GetCallerIdentity": // no policy can deny this call
		return nil
	case "sts:AssumeRole":
		if resource = r.params.Get("RoleArn"); r.region.aws.podIdentity {
			return []permission{newPermission(action, resource), newPermission("sts:TagSession", resource)}
		}
	case "iam:GetRole":
		resource = cmp.Or(r.roleNamed(r.params.Get("RoleName")), resource)
	case "iam:SimulatePrincipalPolicy":
		resource = r.params.Get("PolicySourceArn")
	case "ssm:GetParameter": // a public parameter's ARN has no account
		resource = "arn:" + r.region.partition() + ":ssm:" + r.region.region + "::parameter" + r.input.Name
	case "secretsmanager:GetSecretValue":
		resource = cmp.Or(r.region.secrets[r.input.SecretID].ARN, r.input.SecretID)
	case "ec2:CreateTags", "ec2:DeleteTags":
		return r.tagPermissions(action)
	}
	if parts := strings.Split(r.URL.Path, "/"); len(parts) > 2 && parts[1] == "clusters" {
		return r.clusterPermissions(action, parts[2], parts[len(parts)-2])
	}
	return []permission{newPermission(action, resource)}
}

func (r awsRequest) tagPermissions(action string) (all []permission) {
	for _, id := range formList(r.params, "ResourceId.%d") {
		kind, _, _ := strings.Cut(id, "-")
		kind = cmp.Or(map[string]string{awsGroup: "security-group", awsInstance: "instance", awsInterface: "network-interface"}[kind], kind)
		all = append(all, newPermission(action, r.region.arn("ec2", kind+"/"+id)).withContext("aws:TagKeys", formList(r.params, "Tag.%d.Key")...))
	}
	return all
}

// clusterPermissions returns the permissions for an EKS call. For an update, name is the node group or the add-on.
func (r awsRequest) clusterPermissions(action, cluster, name string) []permission {
	all := []permission{newPermission(action, r.region.arn("eks", "cluster/"+cluster))}
	res := r.region.find(cluster)
	if res == nil || res.eks == nil {
		return all
	}
	if x := res.eks.addon(name); x != nil && action == "eks:UpdateAddon" {
		if all[0].resource = x.arn; r.input.ServiceAccountRoleArn != "" {
			all = append(all, newPermission("iam:PassRole", r.input.ServiceAccountRoleArn).withContext("iam:PassedToService", "eks.amazonaws.com"))
		}
	}
	if g := res.eks.group(name); g != nil && action == "eks:UpdateNodegroupVersion" {
		if all[0].resource = g.arn; g.TemplateID != "" {
			instances := r.region.arn("ec2", "instance/*")
			all = append(all, newPermission("ec2:RunInstances", r.region.arn("ec2", "launch-template/"+g.TemplateID)), newPermission("ec2:RunInstances", instances),
				newPermission("ec2:CreateTags", instances).withContext("ec2:CreateAction", "RunInstances"))
		}
	}
	return all
}
