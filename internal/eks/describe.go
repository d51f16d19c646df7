package eks

import (
	"cmp"
	"context"
	"fmt"

	"slipway/internal/fleet"
	"slipway/internal/kube"
)

// Describe reads a cluster, and makes a kubeconfig that signs in to it.
// If only its groups, its add-ons or its dates cannot be read, the cluster's Problem says so.
func (d *Driver) Describe(ctx context.Context, scope fleet.Scope, name string) (fleet.EKSCluster, fleet.Kubeconfig, error) {
	a, done, err := d.turn(ctx, forever, scope, name)
	if err != nil {
		return fleet.EKSCluster{}, nil, err
	}
	defer done()
	c, err := a.cluster(ctx)
	if err != nil {
		return fleet.EKSCluster{}, nil, err
	}
	if c.Endpoint == "" {
		return fleet.EKSCluster{}, nil, fleet.Errorf(fleet.Conflict, "the EKS cluster %s has no endpoint: its status is %s", name, c.Status)
	}
	kubeconfig, err := kube.EKSKubeconfig(c.Endpoint, c.ca, fleet.EKSLogin{Cluster: c.Name, Region: a.Scope.Region})
	if err != nil {
		return fleet.EKSCluster{}, nil, fleet.Errorf(fleet.Invalid, "what EKS says of the cluster %s makes no kubeconfig: %s", name, fleet.MessageOf(err))
	}

	groups, err1 := a.groups(ctx)
	for _, g := range groups {
		c.Groups = append(c.Groups, g.NodeGroup)
	}
	releases, err2 := a.releases(ctx)
	c.Support.StandardEnd, c.Support.ExtendedEnd = releases[c.Version].standardEnd, releases[c.Version].extendedEnd
	addons, err3 := a.addonNames(ctx)
	c.Addons = addons
	if err := cmp.Or(err1, err2, err3); err != nil {
		c.Problem = fleet.MessageOf(err)
	}
	return c.EKSCluster, kubeconfig, nil
}

// Explain adds to a failure of a cluster's API server which access entry or network path is missing.
func (d *Driver) Explain(ctx context.Context, e fleet.EKSCluster, login fleet.EKSLogin, failure error) error {
	var advice string
	switch cause := fleet.CauseOf(failure); {
	case cause == fleet.CauseOutage:
		advice = networkPath(e)
	case login.Cluster == "": // a token of the cluster's own has nothing to do with IAM
		return failure
	case cause == fleet.CauseCredential && e.Door.ConfigMapOnly:
		advice = fmt.Sprintf("the cluster takes no access entries, so its aws-auth ConfigMap must map %s to the group slipway", d.principal(ctx, e, login))
	case cause == fleet.CauseCredential:
		principal := d.principal(ctx, e, login)
		advice = fmt.Sprintf("the cluster seems to have no access entry for %s: run `%s`", principal, fleet.Command("aws", "eks", "create-access-entry",
			"--region", e.Scope.Region, "--cluster-name", e.Name, "--principal-arn", principal, "--kubernetes-groups", "slipway"))
	case cause == fleet.CausePermission:
		advice = fmt.Sprintf("the access entry of %s needs a Kubernetes group that may read the cluster, as in docs/eks.md", d.principal(ctx, e, login))
	default:
		return failure
	}
	return &fleet.Error{Code: fleet.CodeOf(failure), Cause: fleet.CauseOf(failure), Message: fleet.MessageOf(failure) + ". EKS itself answers, and " + advice}
}

func networkPath(e fleet.EKSCluster) string {
	switch {
	case e.Door.Private:
		return fmt.Sprintf("the endpoint is private: Slipway needs a route into %s, and the security group %s must allow it on port 443", e.VPCID, e.Door.SecurityGroup)
	case len(e.Door.PublicCIDRs) > 0:
		return fmt.Sprintf("the public endpoint admits only %s: add Slipway's address", fleet.Quote(fleet.Enumerate(e.Door.PublicCIDRs)))
	}
	return "the endpoint is open to all: check DNS, the proxy and the firewall on Slipway's way out to port 443"
}

func (d *Driver) principal(ctx context.Context, e fleet.EKSCluster, login fleet.EKSLogin) string {
	principal := login.RoleARN
	if a, err := d.api(ctx, e.Scope, e.Name); err == nil && principal == "" {
		principal, _ = a.Principal(ctx) // the advice is still of use without it
	}
	return cmp.Or(principal, "SLIPWAY-ROLE-ARN")
}
