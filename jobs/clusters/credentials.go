package clusters

import (
	"context"
	"fmt"
	"sync"

	"slipway/internal/display"
	"slipway/internal/fault"
	"slipway/internal/fleet"
)

// SecretStore reads kubeconfigs from a cloud provider's store of secrets.
type SecretStore interface {
	Secret(ctx context.Context, scope fleet.Scope, name string) (fleet.Kubeconfig, error)
}

// secrets holds, in memory only, the kubeconfig that each secret had when it was last read.
// A management cluster's is needed for every probe of any of its clusters.
type secrets struct {
	mu       sync.Mutex
	byAccess map[fleet.Access]fleet.Kubeconfig
}

// secretOf leaves out what may change while the secret stays the same.
func secretOf(access fleet.Access) fleet.Access {
	access.Confirmed = ""
	return access
}

func (s *secrets) get(access fleet.Access) fleet.Kubeconfig {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.byAccess[secretOf(access)]
}

func (s *secrets) keep(access fleet.Access, kubeconfig fleet.Kubeconfig) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.byAccess[secretOf(access)] = kubeconfig
}

func (s *secrets) forget(access fleet.Access) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.byAccess, secretOf(access))
}

// Target pairs a cluster with the kubeconfig through which it is managed, ready for use.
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
		if kubeconfig = s.secrets.get(access); kubeconfig == nil {
			kubeconfig, err = s.readSecret(ctx, access)
			s.secrets.keep(access, kubeconfig)
		}
		return kubeconfig, err
	}
	credential, err := s.DB.Credential(ctx, imported.ID)
	if err != nil {
		return nil, err
	}
	if kubeconfig, err = s.options.Key.Decrypt(credential.Sealed, imported.ID); err != nil {
		return nil, fmt.Errorf("unseal the kubeconfig of cluster %s: %w", imported.ID, err)
	}
	return kubeconfig, nil
}

// rereadSecret picks up a rotation. A secret that was withdrawn is no longer used, but an outage of the store takes no cluster with it.
func (s *Service) rereadSecret(ctx context.Context, access fleet.Access) error {
	if access.SecretName == "" {
		return nil
	}
	kubeconfig, err := s.readSecret(ctx, access)
	if fault.CodeOf(err) == fault.Unavailable && s.secrets.get(access) != nil {
		return nil
	}
	s.secrets.keep(access, kubeconfig)
	return err
}

// readSecret holds a secret to the same rules as a kubeconfig that was pasted.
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
