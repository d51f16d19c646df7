package eks

import (
	"context"
	"encoding/base64"
	"slices"
	"time"

	"slipway/internal/aws"
	"slipway/internal/display"
	"slipway/internal/eks/ekstypes"
	"slipway/internal/fault"
	"slipway/internal/fleet"
	"slipway/internal/kube"
)

// lookupTimeout limits one lookup of a cluster's endpoint, including the wait for a slot.
const lookupTimeout = 30 * time.Second

// SignIn makes an imported cluster's reduced kubeconfig ready for use. It is the only place that hands out EKS tokens.
// A cluster without an ID is one whose credentials a user has just submitted.
func (d *Driver) SignIn(ctx context.Context, c fleet.Cluster, kubeconfig fleet.Kubeconfig) (fleet.Target, error) {
	t := fleet.Target{Cluster: c, Kubeconfig: kubeconfig}
	to, err := destinationOf(kubeconfig)
	if err != nil || to.Login.Cluster == "" {
		return t, err
	}
	verified := c.ID != "" && c.Access.SecretName == "" // a stored kubeconfig was checked at its import, and cannot change
	if fromEKS := c.Access.CloudName != ""; !verified && !fromEKS {
		if err := d.checkDestination(ctx, c, to); err != nil {
			return fleet.Target{}, err
		}
	}
	if proxy := d.defaultProxy(c.Access); proxy != "" {
		t.Kubeconfig, err = withProxy(kubeconfig, proxy)
	}
	t.Token, t.Destination = d.cloud.TokenSource(c.Access.Scope, to.Login), to.summary()
	return t, err
}

// defaultProxy returns the account's proxy if the cluster uses it. It is never stored, so a config change applies to every cluster.
func (d *Driver) defaultProxy(access fleet.Access) fleet.ProxyURL {
	if access.CloudName == "" || access.Proxy != "" {
		return ""
	}
	return d.Proxies[access.Scope.Account]
}

// withProxy returns a reduced kubeconfig with this proxy in place of its own.
func withProxy(kubeconfig fleet.Kubeconfig, proxy fleet.ProxyURL) (fleet.Kubeconfig, error) {
	config, err := kube.ParseReduced(kubeconfig)
	if err != nil {
		return nil, err
	}
	if config.Cluster.ProxyURL = string(proxy); proxy == fleet.NoProxy {
		config.Cluster.ProxyURL = ""
	}
	return config.Kubeconfig()
}

// Find returns a reduced kubeconfig for the one EKS cluster that has the access's name, and the account and region where it is.
// It searches every account and region that the access's scope allows.
func (d *Driver) Find(ctx context.Context, access fleet.Access) (fleet.Kubeconfig, fleet.Scope, error) {
	name, err := ekstypes.CleanName(access.CloudName)
	if err != nil {
		return nil, fleet.Scope{}, err
	}
	scopes, _ := d.cloud.Scopes(ctx) // if there are none, the call to EKS says why
	if scopes = slices.DeleteFunc(scopes, func(scope fleet.Scope) bool { return !access.Scope.Covers(scope) }); len(scopes) == 0 {
		scopes = []fleet.Scope{access.Scope}
	}
	var found cluster
	var kubeconfig fleet.Kubeconfig
	var searched []string
	for _, scope := range scopes {
		switch c, issued, err := d.kubeconfig(ctx, scope, name); {
		case fault.CodeOf(err) == fault.NotFound:
			searched = append(searched, scope.String())
		case err != nil: // the cluster may be in this scope
			return nil, fleet.Scope{}, err
		case kubeconfig == nil:
			found, kubeconfig = c, issued
		case found.Endpoint != c.Endpoint:
			return nil, fleet.Scope{}, fault.Errorf(fault.Invalid, "both %s and %s have an EKS cluster named %s: give the account and the region", found.Scope, c.Scope, name)
		}
	}
	if kubeconfig == nil {
		return nil, fleet.Scope{}, fault.Errorf(fault.Invalid, "there is no EKS cluster named %s in %s (its letter case counts)", name, display.ListNames(searched))
	}
	kubeconfig, err = withProxy(kubeconfig, access.Proxy)
	return kubeconfig, found.Scope, err
}

// kubeconfig reads a cluster and its kubeconfig from EKS, with one call.
func (d *Driver) kubeconfig(ctx context.Context, scope fleet.Scope, name string) (cluster, fleet.Kubeconfig, error) {
	ctx, cancel := context.WithTimeout(ctx, lookupTimeout)
	defer cancel()
	a, done, err := d.acquireSlot(ctx, forever, scope, name)
	if err != nil {
		return cluster{}, nil, err
	}
	defer done()
	return a.kubeconfig(ctx)
}

// kubeconfig reads the cluster, and returns the reduced form of what `aws eks update-kubeconfig` would write for it.
func (a api) kubeconfig(ctx context.Context) (cluster, fleet.Kubeconfig, error) {
	c, err := a.cluster(ctx)
	if err != nil {
		return c, nil, err
	}
	if c.Endpoint == "" {
		return c, nil, fault.Errorf(fault.Conflict, "the EKS cluster %s has no endpoint: its status is %s", a.name, c.Status)
	}
	ca, err := base64.StdEncoding.DecodeString(c.ca)
	if err != nil {
		return c, nil, fault.Errorf(fault.Invalid, "EKS gives the cluster %s a CA that is not valid base64", a.name)
	}
	var config kube.Config
	config.Cluster.Server, config.Cluster.CertificateAuthorityData = c.Endpoint, ca
	config.User.Exec = execOf(aws.Login{Cluster: c.Name, Region: a.Scope.Region})
	kubeconfig, err := config.Kubeconfig()
	if err != nil {
		return c, nil, fault.Errorf(fault.Invalid, "EKS's description of the cluster %s gives no valid kubeconfig: %s", a.name, fault.MessageOf(err))
	}
	return c, kubeconfig, nil
}
