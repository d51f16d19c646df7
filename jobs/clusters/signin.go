package clusters

import (
	"context"

	"slipway/internal/fleet"
)

// Authenticator signs in to clusters with Slipway's own cloud identity.
type Authenticator interface {
	// Find returns a reduced kubeconfig for the cluster that has the access's CloudName, and the scope where it is.
	Find(context.Context, fleet.Access) (fleet.Kubeconfig, fleet.Scope, error)
	// SignIn returns the way to an imported cluster, with a token source if its reduced kubeconfig asks for one.
	// It returns a [fleet.UnconfirmedError] if the tokens may not go where the kubeconfig leads.
	SignIn(context.Context, fleet.Cluster, fleet.Kubeconfig) (fleet.Target, error)
}

// signIn returns the way to an imported cluster's own API server.
func (s *Service) signIn(ctx context.Context, c fleet.Cluster, kubeconfig fleet.Kubeconfig) (t fleet.Target, err error) {
	if c.Access.InCluster {
		t = fleet.Target{Cluster: c, Kubeconfig: kubeconfig, Token: s.options.Inspector.OwnToken()}
	} else {
		t, err = s.options.Authenticator.SignIn(ctx, c, kubeconfig)
	}
	t.Client = fleet.ClientKey{ClusterID: c.ID}
	return t, err
}

// checkToken fails if the target gets no token. Within a request, the same failure would only count as an outage.
func (s *Service) checkToken(ctx context.Context, t fleet.Target) (err error) {
	if t.Token != nil {
		ctx, cancel := context.WithTimeout(ctx, s.options.Timeout)
		defer cancel()
		_, err = t.Token.Token(ctx)
	}
	return err
}
