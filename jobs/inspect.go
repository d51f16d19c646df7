package jobs

import (
	"context"

	"slipway/internal/fleet"
)

// inspection is what one look at a cluster brought back.
type inspection struct {
	kubeconfig fleet.Kubeconfig // that it was made with
	report     fleet.Report
	nodes      []fleet.Node
	watchable  []string         // what discovery can follow in a management cluster
	eks        fleet.EKSCluster // zero unless EKS was asked
	issued     fleet.Kubeconfig // one to store in place of the old; nil if that stays
}

// inspect looks at a cluster that Slipway knows.
func (s *Clusters) inspect(ctx context.Context, c fleet.Cluster) (inspection, error) {
	utilities := c.UtilitiesToCheck(s.Utilities)
	if !c.Imported() {
		kubeconfig, err := s.discoveredKubeconfig(ctx, c)
		if err != nil {
			return inspection{}, err
		}
		return s.ask(ctx, kubeconfig, utilities)
	}
	if err := s.rereadSecret(ctx, c.Access); err != nil {
		return inspection{}, err
	}
	kubeconfig, err := s.kubeconfig(ctx, c)
	if err != nil {
		return inspection{}, err
	}
	seen, err := s.look(ctx, c, kubeconfig, utilities)
	if err == nil && seen.report.Identity != c.Report.Identity {
		err = fleet.Errorf(fleet.Refused, "%s now answers as a different cluster: replace the credentials, or remove this cluster and import it again", seen.report.Endpoint)
	}
	return seen, err
}

// ailments asks a cluster right now what is wrong with it, and stores nothing.
func (s *Clusters) ailments(ctx context.Context, id string) ([]fleet.HealthIssue, error) {
	c, err := s.DB.Cluster(ctx, id)
	if err != nil {
		return nil, err
	}
	seen, err := s.inspect(ctx, c)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, s.Timeout)
	defer cancel()
	return fleet.Ailments(seen.report, seen.nodes, s.Inspector.CNI(ctx, seen.kubeconfig)), nil
}

func (s *Clusters) discoveredKubeconfig(ctx context.Context, c fleet.Cluster) (fleet.Kubeconfig, error) {
	management, err := s.DB.Cluster(ctx, c.ManagementID)
	if err != nil {
		return nil, err
	}
	if management.Problem != "" {
		return nil, fleet.Errorf(fleet.Unavailable, "its management cluster %s is unreachable", management.Name)
	}
	t, err := s.target(ctx, c)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, s.Timeout)
	defer cancel()
	return s.Discoverer.Kubeconfig(ctx, t)
}

// askImported signs in, and also makes sure that the clusters of a management cluster can be followed.
func (s *Clusters) askImported(ctx context.Context, kubeconfig fleet.Kubeconfig, scope fleet.Scope, utilities []string) (inspection, error) {
	kubeconfig, err := s.signIn(ctx, kubeconfig, scope)
	if err != nil {
		return inspection{}, err
	}
	seen, err := s.ask(ctx, kubeconfig, utilities)
	if err != nil || seen.report.ClusterAPI == "" {
		return seen, err
	}
	ctx, cancel := context.WithTimeout(ctx, s.Timeout)
	defer cancel()
	seen.watchable, err = s.Discoverer.Probe(ctx, kubeconfig)
	return seen, err
}

// ask gives the utilities a deadline of their own, so that slow Nodes are not blamed on them.
func (s *Clusters) ask(ctx context.Context, kubeconfig fleet.Kubeconfig, utilities []string) (seen inspection, err error) {
	first, cancel := context.WithTimeout(ctx, s.Timeout)
	defer cancel()
	seen.kubeconfig = kubeconfig
	if seen.report, seen.nodes, err = s.Inspector.Inspect(first, kubeconfig); err != nil || len(utilities) == 0 {
		return seen, err
	}
	second, cancel := context.WithTimeout(ctx, s.Timeout)
	defer cancel()
	seen.report.Utilities = s.Inspector.Utilities(second, kubeconfig, utilities)
	return seen, nil
}
