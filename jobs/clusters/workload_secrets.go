package clusters

import (
	"context"

	"slipway/internal/fault"
	"slipway/internal/fleet"
)

// secretError is a failure to read a discovered cluster's kubeconfig Secret.
type secretError struct{ error }

func (e secretError) Unwrap() error { return e.error }

// workloadSecret is the cached kubeconfig of a discovered cluster.
type workloadSecret struct {
	managementID, uid string // the Cluster object that it belongs to
	kubeconfig        fleet.Kubeconfig
}

// forgetSecret drops a discovered cluster's cached kubeconfig, and the client that was built from it.
func (s *Service) forgetSecret(id string) {
	s.workloads.delete(id)
	s.options.Inspector.Forget(fleet.ClientKey{ClusterID: id, Secret: true})
}

// discoveredKubeconfig reads a discovered cluster's kubeconfig Secret. During an outage of the management cluster,
// it returns the cached kubeconfig with fresh set to false. Any other failure, such as a deleted or denied Secret, clears the cache.
func (s *Service) discoveredKubeconfig(ctx context.Context, c fleet.Cluster) (kubeconfig fleet.Kubeconfig, fresh bool, err error) {
	management, err := s.DB.Cluster(ctx, c.ManagementID)
	if err != nil {
		return nil, false, err
	}
	cause := management.Outage.Cause
	if management.Problem != "" {
		err = fault.Errorf(fault.Unavailable, "its management cluster %s is unreachable", management.Name)
	} else if kubeconfig, err = s.readWorkloadSecret(ctx, management, c); err == nil {
		s.workloads.set(c.ID, workloadSecret{c.ManagementID, c.Source.UID, kubeconfig})
		return kubeconfig, true, nil
	} else {
		cause = fleet.CauseOf(err)
	}

	if cause != fleet.CauseOutage {
		s.forgetSecret(c.ID)
	}
	cached := s.workloads.get(c.ID)
	if cached.kubeconfig == nil || cached.managementID != c.ManagementID || cached.uid != c.Source.UID {
		return nil, false, secretError{err}
	}
	return cached.kubeconfig, false, nil
}

func (s *Service) readWorkloadSecret(ctx context.Context, management, c fleet.Cluster) (fleet.Kubeconfig, error) {
	t, err := s.targetVia(ctx, management, c)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, s.options.Timeout)
	defer cancel()
	return s.options.Discoverer.Kubeconfig(ctx, t)
}
