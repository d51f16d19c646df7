package clusters

import (
	"context"
	"fmt"
	"sync"

	"slipway/db"
	"slipway/internal/display"
	"slipway/internal/fault"
	"slipway/internal/fleet"
)

// SecretStore reads kubeconfigs from a cloud provider's secret store.
type SecretStore interface {
	Secret(ctx context.Context, scope fleet.Scope, name string) (fleet.Kubeconfig, error)
}

// cache is a map that is safe for concurrent use. Kubeconfigs from secrets are kept in one, and never in the database.
type cache[K comparable, V any] struct{ entries sync.Map }

// get returns the zero value for a key that is not cached.
func (c *cache[K, V]) get(key K) V {
	entry, _ := c.entries.Load(key)
	value, _ := entry.(V)
	return value
}

func (c *cache[K, V]) set(key K, value V) { c.entries.Store(key, value) }
func (c *cache[K, V]) delete(key K)       { c.entries.Delete(key) }

// secretKey returns the cache key for a secret. It omits Confirmed, which can change while the secret stays the same.
func secretKey(access fleet.Access) fleet.Access {
	access.Confirmed = ""
	return access
}

// Target returns the credentials with which a cluster is upgraded: its own, or its management cluster's.
func (s *Service) Target(ctx context.Context, c fleet.Cluster) (t fleet.Target, err error) {
	if c.Missing() {
		return t, errMissing(c)
	}
	imported := c
	if c.UpgradedByClusterAPI() {
		if imported, err = s.DB.Cluster(ctx, c.ManagementID); err != nil {
			return t, err
		}
	}
	return s.targetVia(ctx, imported, c)
}

func (s *Service) targetVia(ctx context.Context, imported, c fleet.Cluster) (fleet.Target, error) {
	kubeconfig, err := s.kubeconfig(ctx, imported)
	if err != nil {
		return fleet.Target{}, err
	}
	t, err := s.signIn(ctx, imported, kubeconfig)
	if err != nil {
		return fleet.Target{}, err
	}
	t.Cluster = c
	return t, s.checkToken(ctx, t)
}

func errMissing(c fleet.Cluster) error {
	return fault.Errorf(fault.Conflict, "%s is missing: %s", c.Name, c.Problem)
}

func (s *Service) kubeconfig(ctx context.Context, imported fleet.Cluster) (kubeconfig fleet.Kubeconfig, err error) {
	if imported.Access.InCluster {
		return s.options.Inspector.OwnKubeconfig()
	}
	if access := imported.Access; access.SecretName != "" {
		if kubeconfig = s.secrets.get(secretKey(access)); kubeconfig == nil {
			kubeconfig, err = s.readSecret(ctx, access)
			s.secrets.set(secretKey(access), kubeconfig)
		}
		return kubeconfig, err
	}
	return s.storedKubeconfig(ctx, s.DB.Reader, imported.ID)
}

// storedKubeconfig reads and decrypts a cluster's kubeconfig. The error is NotFound if the database has none.
func (s *Service) storedKubeconfig(ctx context.Context, r db.Reader, id string) (fleet.Kubeconfig, error) {
	credential, err := r.Credential(ctx, id)
	if err != nil {
		return nil, err
	}
	kubeconfig, err := s.options.Key.Decrypt(credential.Encrypted, id)
	if err != nil {
		return nil, fmt.Errorf("decrypt the kubeconfig of cluster %s: %w", id, err)
	}
	return kubeconfig, nil
}

// rereadSecret refreshes the cached kubeconfig, to pick up a rotation.
// A deleted or denied secret is dropped from the cache, but the cached value is kept during an outage of the store.
func (s *Service) rereadSecret(ctx context.Context, access fleet.Access) error {
	if access.SecretName == "" {
		return nil
	}
	kubeconfig, err := s.readSecret(ctx, access)
	if fault.CodeOf(err) == fault.Unavailable && s.secrets.get(secretKey(access)) != nil {
		return nil
	}
	s.secrets.set(secretKey(access), kubeconfig)
	return err
}

// readSecret reads a kubeconfig from the secret store, and validates it like a pasted one.
func (s *Service) readSecret(ctx context.Context, access fleet.Access) (fleet.Kubeconfig, error) {
	ctx, cancel := context.WithTimeout(ctx, s.options.Timeout)
	defer cancel()
	text, err := s.options.Secrets.Secret(ctx, access.Scope, access.SecretName)
	if err != nil {
		return nil, err
	}
	kubeconfig, err := s.options.Inspector.Reduce(text, access.Context)
	if err != nil {
		return nil, fault.Errorf(fault.Invalid, "the secret %s holds no kubeconfig that can be used: %s", display.Sanitize(access.SecretName), fault.MessageOf(err))
	}
	return kubeconfig, nil
}

// Authenticator signs in to clusters with Slipway's own cloud identity.
type Authenticator interface {
	// Find looks up the cluster with the access's CloudName, and returns a reduced kubeconfig and the cluster's scope.
	Find(context.Context, fleet.Access) (fleet.Kubeconfig, fleet.Scope, error)
	// SignIn returns the target for an imported cluster, with a token source if its kubeconfig needs one.
	// It returns a [fleet.UnconfirmedError] if tokens may not be sent to the kubeconfig's server.
	SignIn(context.Context, fleet.Cluster, fleet.Kubeconfig) (fleet.Target, error)
}

// signIn returns the target for an imported cluster's own API server.
func (s *Service) signIn(ctx context.Context, c fleet.Cluster, kubeconfig fleet.Kubeconfig) (t fleet.Target, err error) {
	if c.Access.InCluster {
		t = fleet.Target{Cluster: c, Kubeconfig: kubeconfig, Token: s.options.Inspector.OwnToken()}
	} else {
		t, err = s.options.Authenticator.SignIn(ctx, c, kubeconfig)
	}
	t.Client = fleet.ClientKey{ClusterID: c.ID}
	return t, err
}

// checkToken gets a token up front. Inside a request, the same failure would look like an outage.
func (s *Service) checkToken(ctx context.Context, t fleet.Target) (err error) {
	if t.Token != nil {
		ctx, cancel := context.WithTimeout(ctx, s.options.Timeout)
		defer cancel()
		_, err = t.Token.Token(ctx)
	}
	return err
}
