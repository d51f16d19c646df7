package sandbox

import (
	"cmp"
	"encoding/json"
	"strings"
)

func ask(action, resource string) permission {
	return permission{action, resource, map[string][]string{}}
}

func (p permission) given(key string, values ...string) permission {
	p.context[key] = values
	return p
}

// permissions returns all that AWS asks IAM about a call, the call's own action first.
func (r awsRequest) permissions(action string) []permission {
	resource := "*"
	switch action {
	case "sts:GetCallerIdentity": // no policy can deny a caller its own name
		return nil
	case "sts:AssumeRole":
		if resource = r.params.Get("RoleArn"); r.region.aws.podIdentity {
			return []permission{ask(action, resource), ask("sts:TagSession", resource)}
		}
	case "iam:GetRole":
		resource = cmp.Or(r.roleNamed(r.params.Get("RoleName")), resource)
	case "iam:SimulatePrincipalPolicy":
		resource = r.params.Get("PolicySourceArn")
	case "ssm:GetParameter": // a public parameter is of no account
		resource = "arn:" + r.region.partition() + ":ssm:" + r.region.region + "::parameter" + r.parameterName()
	case "secretsmanager:GetSecretValue":
		var query struct{ SecretID string }
		_ = json.Unmarshal(r.body, &query) // the operation refuses what is no JSON
		resource = cmp.Or(r.region.secrets[query.SecretID].ARN, query.SecretID)
	case "ec2:CreateTags", "ec2:DeleteTags":
		return r.tagPermissions(action)
	}
	if parts := strings.Split(r.URL.Path, "/"); len(parts) > 2 && parts[1] == "clusters" {
		return r.clusterPermissions(action, parts[2], parts[len(parts)-2])
	}
	return []permission{ask(action, resource)}
}

func (r awsRequest) tagPermissions(action string) (all []permission) {
	for _, id := range numbered(r.params, "ResourceId.%d") {
		kind, _, _ := strings.Cut(id, "-")
		kind = cmp.Or(map[string]string{awsGroup: "security-group", awsInstance: "instance", awsInterface: "network-interface"}[kind], kind)
		all = append(all, ask(action, r.region.arn("ec2", kind+"/"+id)).given("aws:TagKeys", numbered(r.params, "Tag.%d.Key")...))
	}
	return all
}

// clusterPermissions takes the name of the group or the add-on that an update is for.
func (r awsRequest) clusterPermissions(action, cluster, name string) []permission {
	all := []permission{ask(action, r.region.arn("eks", "cluster/"+cluster))}
	res := r.region.find(cluster)
	if res == nil || res.eks == nil {
		return all
	}
	if x := res.eks.addon(name); x != nil && action == "eks:UpdateAddon" {
		var in struct{ ServiceAccountRoleArn string }
		_ = json.Unmarshal(r.body, &in) // the operation refuses what is no JSON
		if all[0].resource = x.arn; in.ServiceAccountRoleArn != "" {
			all = append(all, ask("iam:PassRole", in.ServiceAccountRoleArn).given("iam:PassedToService", "eks.amazonaws.com"))
		}
	}
	if g := res.eks.group(name); g != nil && action == "eks:UpdateNodegroupVersion" {
		if all[0].resource = g.arn; g.TemplateID != "" {
			instances := r.region.arn("ec2", "instance/*")
			all = append(all, ask("ec2:RunInstances", r.region.arn("ec2", "launch-template/"+g.TemplateID)), ask("ec2:RunInstances", instances),
				ask("ec2:CreateTags", instances).given("ec2:CreateAction", "RunInstances"))
		}
	}
	return all
}
