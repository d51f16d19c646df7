package clusters

import (
	"context"
	"strings"

	"slipway/internal/display"
	"slipway/internal/fault"
	"slipway/internal/fleet"
)

// signIn makes an imported cluster's kubeconfig ready for use. It is the only place where an EKS token is made.
func (s *Service) signIn(ctx context.Context, c fleet.Cluster, kubeconfig fleet.Kubeconfig) (_ fleet.Kubeconfig, err error) {
	if c.Access.SecretName != "" { // a sealed kubeconfig was checked at its import, and cannot change
		if err := s.checkDestination(ctx, c, s.options.Inspector.Destination(kubeconfig)); err != nil {
			return nil, err
		}
	}
	if proxy := s.defaultProxy(c.Access); proxy != "" {
		if kubeconfig, err = s.options.Inspector.WithProxy(kubeconfig, proxy); err != nil {
			return nil, err
		}
	}
	ctx, cancel := context.WithTimeout(ctx, s.options.Timeout)
	defer cancel()
	return s.options.Inspector.SignIn(kubeconfig, func(login fleet.EKSLogin) (string, error) { return s.options.Vault.Token(ctx, c.Access.Scope, login) })
}

// defaultProxy returns the account's proxy if the cluster goes by that. It is never stored, so a change of the config reaches every cluster.
func (s *Service) defaultProxy(access fleet.Access) fleet.ProxyURL {
	if access.EKSName == "" || access.Proxy != "" {
		return ""
	}
	return s.options.Proxies[access.Scope.Account]
}

// checkDestination lets an EKS token go only where an admin has confirmed, or where EKS says that its cluster is.
// Whoever receives one can act as Slipway in any cluster of that name.
func (s *Service) checkDestination(ctx context.Context, c fleet.Cluster, to fleet.Destination) error {
	if to.Login.Cluster == "" || to.Code() == c.Access.Confirmed {
		return nil
	}
	refusal := &fleet.UnconfirmedError{Destination: to, Code: fault.Invalid, Stored: c.ID != ""}
	if refusal.Stored {
		refusal.Code = fault.Refused
	}
	e := c.Hosted
	if !c.IsHosted() {
		e = s.guessEKS(ctx, to, c.Access.Scope, true)
	}
	switch reported, err := s.destinationInEKS(ctx, e); {
	case fault.CodeOf(err) == fault.NotFound:
		refusal.Why = "EKS has no cluster named " + display.Sanitize(e.Name) + " in " + e.Scope.String()
	case fault.CodeOf(err) == fault.Internal:
		return err
	case err != nil:
		refusal.Why = "EKS could not be asked for that cluster's endpoint (" + fault.MessageOf(err) + ")"
		if fault.CodeOf(err) == fault.Unavailable {
			refusal.Code = fault.Unavailable
		}
	default:
		if refusal.Why = to.Differs(reported); refusal.Why == "" {
			return nil
		}
	}
	switch was := c.Report.Endpoint; {
	case strings.Contains(strings.ToLower(refusal.Why), fleet.EndpointKey(was)): // which holds for a new cluster too
	case was != to.Endpoint:
		refusal.Why += ", and the cluster last answered at " + display.Sanitize(was)
	case c.Access.Confirmed != "":
		refusal.Why += ", and the secret's CA, proxy or sign-in has changed"
	}
	return refusal
}

func (s *Service) destinationInEKS(ctx context.Context, e fleet.HostedCluster) (fleet.Destination, error) {
	if _, err := fleet.CleanEKSName(e.Name); err != nil { // such as the domain name of a kops cluster
		return fleet.Destination{}, fault.Errorf(fault.NotFound, "%s", fault.MessageOf(err))
	}
	ctx, cancel := context.WithTimeout(ctx, eksTimeout)
	defer cancel()
	issued, err := s.options.EKS.Kubeconfig(ctx, e.Scope, e.Name)
	return s.options.Inspector.Destination(issued), err
}
