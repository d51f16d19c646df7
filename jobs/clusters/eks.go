package clusters

import (
	"bytes"
	"cmp"
	"context"
	"strings"
	"time"

	"slipway/internal/fault"
	"slipway/internal/fleet"
)

// EKS is what AWS knows of its own clusters.
type EKS interface {
	// Recognize reads a cluster that was imported with the stored kubeconfig, and makes the one that EKS would issue now.
	// The description is zero if nothing points to EKS. Likely says that the cluster itself does.
	Recognize(ctx context.Context, known fleet.Cluster, stored fleet.Kubeconfig, likely bool) (fleet.HostedCluster, fleet.Kubeconfig, error)
	// Explain adds to a failure of a cluster's API server which access entry or network path is missing.
	Explain(context.Context, fleet.HostedCluster, fleet.Target, error) error
}

// eksTimeout bounds one call to EKS.
const eksTimeout = 30 * time.Second

// DescribeEvery is far longer than the time between checks, since a region's clusters share one limit on calls.
const DescribeEvery = 15 * time.Minute

// readWithEKS reads a cluster, and its description in EKS if it has one. Stored is the kubeconfig that the target was made from.
func (s *Service) readWithEKS(ctx context.Context, t fleet.Target, stored fleet.Kubeconfig, utilities []string) (inspection, error) {
	known := t.Cluster
	seen, failure := s.readImported(ctx, t, utilities)
	if e := known.Hosted; known.IsHosted() && failure == nil && e.Problem == "" && fleet.MatchesTarget(seen.report.Version, e.Version) && s.Now().Sub(e.ReadAt).Abs() < DescribeEvery {
		return seen, nil
	}
	describing, cancel := context.WithTimeout(ctx, eksTimeout)
	defer cancel()
	fresh, issued, err := s.options.EKS.Recognize(describing, known, stored, failure != nil || strings.Contains(seen.report.Version, "-eks-"))
	switch {
	case err != nil && known.IsHosted():
		seen.eks.Problem = fault.MessageOf(err)
	case err != nil && known.Access.EKSName != "": // an import by name must not end as a cluster of no kind
		failure = cmp.Or(failure, err)
	}
	if err != nil || fresh.Name == "" {
		return seen, failure
	}
	if known.Access.EKSName != "" && !bytes.Equal(issued, stored) { // EKS has rotated its CA
		if t, err = s.signIn(ctx, known, issued); err != nil {
			return seen, err
		}
		// The API server may not use the new one yet. The old one then stays, for as long as it works.
		if rotated, err := s.readImported(ctx, t, utilities); err == nil || failure != nil {
			seen, failure = rotated, err
			seen.issued = issued
		}
	}
	seen.eks = fresh
	return seen, s.explain(ctx, fresh, t, failure)
}

func (s *Service) explain(ctx context.Context, e fleet.HostedCluster, t fleet.Target, failure error) error {
	if failure == nil {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, s.options.Timeout)
	defer cancel()
	return s.options.EKS.Explain(ctx, e, t, failure)
}
