package clusters

import (
	"context"

	"slipway/internal/fault"
	"slipway/internal/fleet"
)

// inspection is what one probe of a cluster has read.
type inspection struct {
	target        fleet.Target // the credentials that the probe used
	report        fleet.Report
	nodes         []fleet.Node
	watchable     []string            // the resources that discovery can watch in a management cluster
	hosted        fleet.HostedCluster // zero unless the cloud service was read
	newKubeconfig fleet.Kubeconfig    // a kubeconfig to store in place of the old one, or nil
	viaSecret     fleet.Report        // the report read with the Cluster object's kubeconfig Secret, or zero
}

// otherClusterError means that the credentials reached a different cluster. That is not transient, so it gets no grace period.
type otherClusterError struct{ error }

func (e otherClusterError) Unwrap() error { return e.error }

// inspect reads a stored cluster with its imported credentials, its kubeconfig Secret, or both.
func (s *Service) inspect(ctx context.Context, c fleet.Cluster) (inspection, error) {
	utilities := c.UtilitiesToCheck(s.options.Utilities)
	switch {
	case c.Missing():
		s.forgetSecret(c.ID)
		return inspection{}, errMissing(c)
	case !c.Imported():
		seen, err := s.inspectDiscovered(ctx, c, utilities)
		if err == nil {
			seen.hosted, _, _ = s.recognize(ctx, c, nil, seen.report) // for a hosted cluster, the error is in hosted.Problem
		}
		return seen, err
	case !c.Discovered():
		return s.inspectImported(ctx, c, utilities)
	}
	seen, failure := s.inspectImported(ctx, c, utilities)
	discovered, err := s.inspectDiscovered(ctx, c, utilities)
	if failure != nil && err == nil && c.Report.ClusterAPI == "" && c.UpgradedByClusterAPI() { // only a management or hosted cluster needs its imported credentials
		discovered.report.ImportProblem = fault.MessageOf(failure)
		if c.IsHosted() { // credentials that fail may lead to another cluster, so they must not identify this one
			discovered.hosted = seen.hosted
		}
		return discovered, nil
	}
	seen.viaSecret = discovered.viaSecret
	return seen, failure
}

func (s *Service) inspectDiscovered(ctx context.Context, c fleet.Cluster, utilities []string) (inspection, error) {
	kubeconfig, fresh, err := s.discoveredKubeconfig(ctx, c)
	if err != nil {
		return inspection{}, err
	}
	seen, err := s.readCluster(ctx, c.SecretTarget(kubeconfig), utilities)
	if seen.viaSecret = seen.report; seen.reachedOtherCluster(c) {
		err = otherClusterError{fault.Errorf(fault.Refused, "%s now leads to a different cluster", c.Source.Object())}
	}
	if !fresh { // a cached kubeconfig must not detach a cluster from its Cluster object
		seen.viaSecret = fleet.Report{}
		if fleet.CauseOf(err) == fleet.CauseCredential { // many Secrets hold a short-lived token, which only the management cluster renews
			err = secretError{fault.Errorf(fault.Unavailable, "its credentials have expired, and its management cluster cannot be read for new ones")}
		}
	}
	return seen, err
}

// reachedOtherCluster reports whether the Cluster object's Secret now points to a different cluster.
func (seen inspection) reachedOtherCluster(c fleet.Cluster) bool {
	was, is := c.Report.Identity, seen.viaSecret.Identity
	return was != "" && is != "" && was != is
}

func (s *Service) inspectImported(ctx context.Context, c fleet.Cluster, utilities []string) (inspection, error) {
	if err := s.rereadSecret(ctx, c.Access); err != nil {
		return inspection{}, err
	}
	kubeconfig, err := s.kubeconfig(ctx, c)
	if err != nil {
		return inspection{}, err
	}
	t, err := s.signIn(ctx, c, kubeconfig)
	if err != nil {
		return inspection{}, err
	}
	seen, err := s.readAndRecognize(ctx, t, kubeconfig, utilities)
	if err == nil && seen.report.Identity != c.Report.Identity {
		err = otherClusterError{fault.Errorf(fault.Refused,
			"%s now answers as a different cluster: replace the credentials, or remove this cluster and import it again", seen.report.Endpoint)}
	}
	return seen, err
}

// HealthIssues reads what is wrong with a cluster right now, and stores nothing.
func (s *Service) HealthIssues(ctx context.Context, id string) ([]fleet.HealthIssue, error) {
	c, err := s.DB.Cluster(ctx, id)
	if err != nil {
		return nil, err
	}
	hadCNI, err := s.DB.HadCNI(ctx, id)
	if err != nil {
		return nil, err
	}
	seen, err := s.inspect(ctx, c)
	if err != nil {
		return nil, err
	}
	issues := s.soakIssues(ctx, seen, hadCNI)
	if len(issues) == 0 || seen.report.NodesProblem != "" {
		return issues, nil
	}
	// An autoscaler may be removing the Nodes at fault, which only the whole Nodes show.
	whole, cancel := context.WithTimeout(ctx, wholeNodesTimeouts*s.options.Timeout)
	defer cancel()
	if seen.nodes, err = s.options.Inspector.Nodes(whole, seen.target); err == nil { // otherwise what was found stands
		issues = s.soakIssues(ctx, seen, hadCNI)
	}
	return issues, nil
}

// wholeNodesTimeouts allows for whole Nodes being several times as large as what a check reads.
const wholeNodesTimeouts = 3

func (s *Service) soakIssues(ctx context.Context, seen inspection, hadCNI bool) []fleet.HealthIssue {
	ctx, cancel := context.WithTimeout(ctx, s.options.Timeout)
	defer cancel()
	return fleet.SoakIssues(seen.report, seen.nodes, s.options.Inspector.CNI(ctx, seen.target, seen.nodes, hadCNI))
}

// CheckReachable returns an error if the cluster is not reachable enough to verify an upgrade. If its latest probe failed, it probes again.
func (s *Service) CheckReachable(ctx context.Context, c fleet.Cluster) error {
	const unverifiable = "%s %s, so an upgrade could not be verified: %s"
	if c.Problem != "" {
		return fault.Errorf(fault.Conflict, unverifiable, c.Name, "is unreachable", c.Problem)
	}
	if c.UpgradedByClusterAPI() {
		management, err := s.DB.Cluster(ctx, c.ManagementID)
		if err != nil {
			return err
		}
		if management.Problem != "" {
			return fault.Errorf(fault.Conflict, "%s cannot be upgraded while its management cluster %s is unreachable", c.Name, management.Name)
		}
	}
	if c.Failing() {
		if _, err := s.inspect(ctx, c); err != nil {
			return fault.Errorf(fault.Conflict, unverifiable, c.Name, "does not answer", fault.MessageOf(err))
		}
	}
	return nil
}

// readImported reads a cluster. For a management cluster, it also checks the permissions that discovery needs.
func (s *Service) readImported(ctx context.Context, t fleet.Target, utilities []string) (inspection, error) {
	seen, err := s.readCluster(ctx, t, utilities)
	if err != nil || seen.report.ClusterAPI == "" {
		return seen, err
	}
	ctx, cancel := context.WithTimeout(ctx, s.options.Timeout)
	defer cancel()
	seen.watchable, err = s.options.Discoverer.CheckAccess(ctx, t)
	return seen, err
}

// readCluster reads the report, the Nodes and the utilities. The utilities get their own timeout, so that a slow Node list does not fail them.
func (s *Service) readCluster(ctx context.Context, t fleet.Target, utilities []string) (seen inspection, err error) {
	first, cancel := context.WithTimeout(ctx, s.options.Timeout)
	defer cancel()
	seen.target = t
	if seen.report, seen.nodes, err = s.options.Inspector.Inspect(first, t); err != nil || len(utilities) == 0 {
		return seen, err
	}
	second, cancel := context.WithTimeout(ctx, s.options.Timeout)
	defer cancel()
	seen.report.Utilities = s.options.Inspector.Utilities(second, t, utilities)
	return seen, nil
}
