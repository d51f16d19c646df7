package clusters

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"slipway/internal/display"
	"slipway/internal/fault"
	"slipway/internal/fleet"
)

// EKS is what AWS knows of its own clusters.
type EKS interface {
	// Read reads a cluster, and makes a reduced kubeconfig that signs in to it.
	Read(context.Context, fleet.HostedCluster) (fleet.HostedCluster, fleet.Kubeconfig, error)
	// Kubeconfig makes only the kubeconfig.
	Kubeconfig(ctx context.Context, scope fleet.Scope, name string) (fleet.Kubeconfig, error)
	// Explain adds to a failure of a cluster's API server which access entry or network path is missing.
	Explain(context.Context, fleet.HostedCluster, fleet.Destination, error) error
}

// eksTimeout bounds one call to EKS.
const eksTimeout = 30 * time.Second

// DescribeEvery is far longer than the time between checks, since a region's clusters share one limit on calls.
const DescribeEvery = 15 * time.Minute

// readWithEKS reads a cluster, and its description in EKS if it has one. Known is what Slipway has of it so far.
func (s *Service) readWithEKS(ctx context.Context, known fleet.Cluster, kubeconfig fleet.Kubeconfig, utilities []string) (inspection, error) {
	seen, failure := s.signInAndRead(ctx, known, kubeconfig, utilities)
	if _, unsent := errors.AsType[*fleet.UnconfirmedError](failure); unsent {
		return seen, failure
	}
	to := s.options.Inspector.Destination(kubeconfig)

	e := known.Hosted
	switch {
	case !known.IsHosted():
		e = s.guessEKS(ctx, to, known.Access.Scope, failure != nil || strings.Contains(seen.report.Version, "-eks-"))
	case failure == nil && e.Problem == "" && fleet.MatchesTarget(seen.report.Version, e.Version) && s.Now().Sub(e.ReadAt).Abs() < DescribeEvery:
		return seen, nil
	}
	if e.Name == "" {
		return seen, failure
	}

	fresh, issued, err := s.describe(ctx, e)
	// A name proves nothing, and a driver that trusted it would upgrade another cluster.
	if err == nil && fresh.Endpoint != cmp.Or(known.Hosted.Endpoint, fleet.EndpointKey(to.Endpoint)) {
		err = fault.Errorf(fault.Conflict, "the EKS cluster %s in %s is now another one, at %s", e.Name, e.Scope, fresh.Endpoint)
	}
	if err == nil {
		issued, err = s.options.Inspector.WithProxy(issued, to.Proxy)
	}
	if err != nil {
		if known.IsHosted() {
			seen.eks.Problem = fault.MessageOf(err)
		}
		return seen, failure
	}
	if known.Access.EKSName != "" && !bytes.Equal(issued, kubeconfig) { // EKS has rotated its CA
		// The API server may not use the new one yet. The old one then stays, for as long as it works.
		if rotated, err := s.signInAndRead(ctx, known, issued, utilities); err == nil || failure != nil {
			seen, failure = rotated, err
			seen.issued = issued
		}
	}
	seen.eks = fresh
	to.Proxy = cmp.Or(to.Proxy, s.defaultProxy(known.Access))
	return seen, s.explain(ctx, fresh, to, failure)
}

// guessEKS returns the scope and the name under which EKS may know a cluster, if anything points to one.
func (s *Service) guessEKS(ctx context.Context, to fleet.Destination, scope fleet.Scope, likely bool) fleet.HostedCluster {
	if listed, err := s.DB.HostedAt(ctx, to.Endpoint); err == nil {
		return listed.HostedCluster
	}
	if !likely { // kops signs in the same way
		return fleet.HostedCluster{}
	}
	return fleet.HostedCluster{Name: to.Login.Cluster, Scope: s.options.Vault.ScopeOf(scope, to.Login)}
}

func (s *Service) describe(ctx context.Context, known fleet.HostedCluster) (fleet.HostedCluster, fleet.Kubeconfig, error) {
	ctx, cancel := context.WithTimeout(ctx, eksTimeout)
	defer cancel()
	return s.options.EKS.Read(ctx, known)
}

func (s *Service) explain(ctx context.Context, e fleet.HostedCluster, to fleet.Destination, failure error) error {
	if failure == nil {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, s.options.Timeout)
	defer cancel()
	return s.options.EKS.Explain(ctx, e, to, failure)
}

// findEKS describes the one cluster of that name in all the places that the scope leaves open.
func (s *Service) findEKS(ctx context.Context, within fleet.Scope, name string) (found fleet.HostedCluster, kubeconfig fleet.Kubeconfig, err error) {
	scopes, _ := s.options.Vault.Scopes(ctx) // if there are none, the description says why
	if scopes = slices.DeleteFunc(scopes, func(scope fleet.Scope) bool { return !within.Covers(scope) }); len(scopes) == 0 {
		scopes = []fleet.Scope{within}
	}
	var searched []string
	for _, scope := range scopes {
		switch e, issued, err := s.describe(ctx, fleet.HostedCluster{Scope: scope, Name: name}); {
		case fault.CodeOf(err) == fault.NotFound:
			searched = append(searched, scope.String())
		case err != nil: // it may be there
			return found, nil, err
		case found.Name != "" && found.Endpoint != e.Endpoint:
			return found, nil, fault.Errorf(fault.Invalid, "both %s and %s have an EKS cluster named %s: give the account and the region", found.Scope, e.Scope, name)
		case found.Name == "":
			found, kubeconfig = e, issued
		}
	}
	if found.Name == "" {
		err = fault.Errorf(fault.Invalid, "there is no EKS cluster named %s in %s (its letter case counts)", name, display.ListNames(searched))
	}
	return found, kubeconfig, err
}
