package eks

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"slipway/internal/aws"
	"slipway/internal/display"
	"slipway/internal/eks/ekstypes"
	"slipway/internal/fault"
	"slipway/internal/fleet"
)

// Recognize reads a cluster from EKS, if anything suggests that it is there. For an imported cluster, it also returns the kubeconfig that EKS would issue now.
func (d *Driver) Recognize(ctx context.Context, known fleet.Cluster, stored fleet.Kubeconfig, report fleet.Report) (_ fleet.HostedCluster, _ fleet.Kubeconfig, err error) {
	// A discovered cluster is identified only by the address that responded, which is empty behind a proxy.
	to := destination{Endpoint: report.Fingerprint.Address}
	if stored != nil {
		if to, err = destinationOf(stored); err != nil {
			return fleet.HostedCluster{}, nil, err
		}
	}
	e := d.candidate(ctx, known, to, report.Version == "" || strings.Contains(report.Version, distroSuffix))
	if e.Name == "" {
		return fleet.HostedCluster{}, nil, nil
	}
	fresh, issued, err := d.readHosted(ctx, e)
	if err != nil {
		return fleet.HostedCluster{}, nil, err
	}
	// A matching name is not enough: trusting it could upgrade a different cluster.
	if fresh.Endpoint != cmp.Or(known.Hosted.Endpoint, fleet.EndpointKey(to.Endpoint)) {
		return fleet.HostedCluster{}, nil, fault.Errorf(fault.Conflict, "the EKS cluster %s in %s is now a different cluster, at %s", e.Name, e.Scope, fresh.Endpoint)
	}
	issued, err = withProxy(issued, to.Proxy)
	return fresh, issued, err
}

// candidate returns the scope and the name that the cluster may have in EKS, or the zero value if nothing suggests any.
func (d *Driver) candidate(ctx context.Context, c fleet.Cluster, to destination, likely bool) fleet.HostedCluster {
	switch {
	case c.IsHosted():
		return c.Hosted
	case c.Access.CloudName != "":
		return fleet.HostedCluster{Name: c.Access.CloudName, Scope: c.Access.Scope}
	}
	if listed, err := d.ListedAt(ctx, to.Endpoint); err == nil && to.Endpoint != "" { // a cluster that is being created has no endpoint
		return listed.HostedCluster
	}
	if !likely { // kops clusters use the same sign-in
		return fleet.HostedCluster{}
	}
	return fleet.HostedCluster{Name: to.Login.Cluster, Scope: d.cloud.ScopeOf(c.Access.Scope, to.Login)}
}

// readHosted reads a cluster, and makes a kubeconfig that signs in to it.
// If only its groups, add-ons or support dates cannot be read, it keeps those of the known cluster and sets Problem.
func (d *Driver) readHosted(ctx context.Context, known fleet.HostedCluster) (fleet.HostedCluster, fleet.Kubeconfig, error) {
	a, done, err := d.acquireSlot(ctx, forever, known.Scope, known.Name)
	if err != nil {
		return fleet.HostedCluster{}, nil, err
	}
	defer done()
	c, kubeconfig, err := a.kubeconfig(ctx)
	if err != nil {
		return fleet.HostedCluster{}, nil, err
	}

	groups, err1 := a.groups(ctx)
	for _, g := range groups {
		if g.Custom() && g.Release != "" {
			image, _ := a.describeAMI(ctx, g.Release) // without its name, the ID is shown
			g.AMIName, g.Arch = image.name, image.arch
		}
		c.Groups = append(c.Groups, g.NodeGroup)
	}
	releases, err2 := a.releases(ctx)
	c.Support.StandardEnd, c.Support.ExtendedEnd = releases[c.Version].standardEnd, releases[c.Version].extendedEnd
	addons, err3 := a.addonNames(ctx)
	c.Addons = addons
	a.recommend(ctx, c.Groups, len(ekstypes.Decode(known).Groups) > 0 && known.ReadAt.IsZero()) // Check now clears ReadAt
	if err := cmp.Or(err1, err2, err3); err != nil {
		c.Problem = fault.MessageOf(err)
		c.keep(ekstypes.Decode(known), err1 != nil, err3 != nil, err2 != nil)
	}
	return c.Encode(), kubeconfig, nil
}

// keep copies the parts that could not be read from an earlier description. Support dates are copied only for the same minor.
func (c *cluster) keep(old ekstypes.Cluster, groups, addons, dates bool) {
	if groups && len(old.Groups) > 0 {
		c.Groups, c.Partial = old.Groups, true
	}
	if addons && len(old.Addons) > 0 {
		c.Addons, c.Partial = old.Addons, true
	}
	if dates && old.Version == c.Version && !old.Support.StandardEnd.IsZero() {
		c.Support.StandardEnd, c.Support.ExtendedEnd, c.Partial = old.Support.StandardEnd, old.Support.ExtendedEnd, true
	}
}

// Explain adds to a failure of a cluster's API server which access entry or network path is missing.
func (d *Driver) Explain(ctx context.Context, hosted fleet.HostedCluster, t fleet.Target, failure error) error {
	to, err := destinationOf(t.Kubeconfig)
	if err != nil {
		return failure
	}
	e := ekstypes.Decode(hosted)
	var advice string
	login := to.Login
	switch cause := fleet.CauseOf(failure); {
	case cause == fleet.CauseOutage:
		advice = networkPath(e, to.Proxy)
	case login.Cluster == "": // it does not sign in through IAM
		return failure
	case cause == fleet.CauseCredential && e.EndpointAccess.ConfigMapOnly:
		advice = fmt.Sprintf("the cluster takes no access entries, so its aws-auth ConfigMap must map %s to the group slipway", d.principal(ctx, e, login))
	case cause == fleet.CauseCredential:
		principal := d.principal(ctx, e, login)
		advice = fmt.Sprintf("the cluster seems to have no access entry for %s: run `%s`", principal, fleet.Command("aws", "eks", "create-access-entry",
			"--region", e.Scope.Region, "--cluster-name", e.Name, "--principal-arn", principal, "--kubernetes-groups", "slipway"))
	case cause == fleet.CausePermission:
		advice = fmt.Sprintf("the access entry of %s needs a Kubernetes group that may read the cluster, as in docs/reference/eks.md", d.principal(ctx, e, login))
	default:
		return failure
	}
	return fleet.CauseOf(failure).Errorf(fault.CodeOf(failure), "%s. EKS itself answers, and %s", fault.MessageOf(failure), advice)
}

func networkPath(e ekstypes.Cluster, proxy fleet.ProxyURL) string {
	switch {
	case e.EndpointAccess.Private && proxy != "":
		return fmt.Sprintf("the endpoint is private: the proxy must let Slipway in and have a route into %s, and the security group %s must allow the proxy on port 443",
			e.VPCID, e.EndpointAccess.SecurityGroup)
	case e.EndpointAccess.Private:
		return fmt.Sprintf("the endpoint is private: Slipway needs a route into %s, or a proxy there (proxyUrl, as in docs/reference/eks.md), "+
			"and the security group %s must allow it on port 443", e.VPCID, e.EndpointAccess.SecurityGroup)
	case len(e.EndpointAccess.PublicCIDRs) > 0 && proxy != "":
		return fmt.Sprintf("the public endpoint admits only %s: the proxy must let Slipway in, and have one of those addresses", display.Sanitize(display.ListNames(e.EndpointAccess.PublicCIDRs)))
	case len(e.EndpointAccess.PublicCIDRs) > 0:
		return fmt.Sprintf("the public endpoint admits only %s: add Slipway's address", display.Sanitize(display.ListNames(e.EndpointAccess.PublicCIDRs)))
	}
	return "the endpoint is open to all: check DNS, the proxy and the firewall on Slipway's way out to port 443"
}

func (d *Driver) principal(ctx context.Context, e ekstypes.Cluster, login aws.Login) string {
	principal := login.RoleARN
	if a, err := d.api(ctx, e.Scope, e.Name); err == nil && principal == "" {
		principal, _ = a.Principal(ctx) // the advice is still useful without it
	}
	return cmp.Or(principal, "SLIPWAY-ROLE-ARN")
}
