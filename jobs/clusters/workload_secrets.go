package clusters

import (
	"context"
	"sync"

	"slipway/internal/fault"
	"slipway/internal/fleet"
)

// secretError is a failure to get at a discovered cluster's kubeconfig, before the cluster itself is asked.
type secretError struct{ error }

func (e secretError) Unwrap() error { return e.error }

// workloads holds, in memory only, the kubeconfig that each discovered cluster's Secret had when it was last read.
// With it, a cluster is still checked while its management cluster is down.
type workloads struct {
	mu   sync.Mutex
	byID map[string]workload
}

type workload struct {
	managementID, uid string // of the Cluster object that it belongs to
	kubeconfig        fleet.Kubeconfig
}

func (w *workloads) get(c fleet.Cluster) fleet.Kubeconfig {
	w.mu.Lock()
	defer w.mu.Unlock()
	if kept := w.byID[c.ID]; kept.managementID == c.ManagementID && kept.uid == c.Source.UID {
		return kept.kubeconfig
	}
	return nil
}

func (w *workloads) keep(c fleet.Cluster, kubeconfig fleet.Kubeconfig) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.byID[c.ID] = workload{c.ManagementID, c.Source.UID, kubeconfig}
}

func (w *workloads) forget(id string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	delete(w.byID, id)
}

// forgetSecret drops what a discovered cluster's kubeconfig Secret held, and the client that was built from it.
func (s *Service) forgetSecret(id string) {
	s.workloads.forget(id)
	s.options.Inspector.Forget(fleet.ClientKey{ClusterID: id, Secret: true})
}

// discoveredKubeconfig returns the means to reach a discovered cluster. It is not fresh if an outage kept its Secret from being read.
// A Secret that was deleted or is denied is no longer used, and neither is one of a management cluster that refuses Slipway.
func (s *Service) discoveredKubeconfig(ctx context.Context, c fleet.Cluster) (kubeconfig fleet.Kubeconfig, fresh bool, err error) {
	management, err := s.DB.Cluster(ctx, c.ManagementID)
	if err != nil {
		return nil, false, err
	}
	cause := management.Outage.Cause
	if management.Problem != "" {
		err = fault.Errorf(fault.Unavailable, "its management cluster %s is unreachable", management.Name)
	} else if kubeconfig, err = s.readWorkloadSecret(ctx, management, c); err == nil {
		s.workloads.keep(c, kubeconfig)
		return kubeconfig, true, nil
	} else {
		cause = fleet.CauseOf(err)
	}

	if cause != fleet.CauseOutage {
		s.forgetSecret(c.ID)
	}
	if kubeconfig = s.workloads.get(c); kubeconfig == nil {
		return nil, false, secretError{err}
	}
	return kubeconfig, false, nil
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
