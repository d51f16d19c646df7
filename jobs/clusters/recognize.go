package clusters

import (
	"bytes"
	"cmp"
	"context"
	"time"

	"slipway/internal/fault"
	"slipway/internal/fleet"
)

// Recognizer is a driver for clusters that a cloud service hosts.
type Recognizer interface {
	fleet.Describer
	// Recognize reads a cluster from the cloud service, or returns the zero value if it is not of this kind.
	// The stored kubeconfig is the imported one, or nil if the cluster was only discovered. The report is zero if the probe failed.
	// For an import by name, it also returns the kubeconfig that the service would issue now.
	Recognize(ctx context.Context, known fleet.Cluster, stored fleet.Kubeconfig, report fleet.Report) (fleet.HostedCluster, fleet.Kubeconfig, error)
}

// Explainer is a Recognizer that can add the missing permission or network path to an error from a cluster's API server.
type Explainer interface {
	Explain(context.Context, fleet.HostedCluster, fleet.Target, error) error
}

// recognizeTimeout bounds the reads of one cluster from its service.
const recognizeTimeout = 30 * time.Second

// DescribeEvery is how often a hosted cluster is read from its service. It is long because a region's clusters share one rate limit.
const DescribeEvery = 15 * time.Minute

// recognize reads a hosted cluster from its service if that is due, and offers any other cluster to each driver in turn.
// If a hosted cluster cannot be read, the result has only a Problem.
func (s *Service) recognize(ctx context.Context, known fleet.Cluster, stored fleet.Kubeconfig, report fleet.Report) (none fleet.HostedCluster, _ fleet.Kubeconfig, failure error) {
	if h := known.Hosted; known.IsHosted() && h.Problem == "" && fleet.MatchesTarget(report.Version, h.Version) && s.Now().Sub(h.ReadAt).Abs() < DescribeEvery {
		return none, nil, nil
	}
	ctx, cancel := context.WithTimeout(ctx, recognizeTimeout)
	defer cancel()
	for _, driver := range s.options.Recognizers {
		if known.IsHosted() && known.Hosted.Kind != driver.Info().Kind {
			continue
		}
		fresh, issued, err := driver.Recognize(ctx, known, stored, report)
		if err == nil && fresh.Name != "" {
			return fresh, issued, nil
		}
		failure = cmp.Or(failure, err)
	}
	if failure != nil && known.IsHosted() {
		none.Problem = fault.MessageOf(failure)
	}
	return none, nil, failure
}

// readAndRecognize reads an imported cluster from its API server and its cloud service. The target must have been built from the stored kubeconfig.
func (s *Service) readAndRecognize(ctx context.Context, t fleet.Target, stored fleet.Kubeconfig, utilities []string) (inspection, error) {
	known, byName := t.Cluster, t.Cluster.Access.CloudName != ""
	seen, failure := s.readImported(ctx, t, utilities)
	report := seen.report
	if failure != nil {
		report = fleet.Report{}
	}
	fresh, issued, err := s.recognize(ctx, known, stored, report)
	if byName && !known.IsHosted() { // an import by name must fail if no driver recognizes the cluster
		failure = cmp.Or(failure, err)
	}
	if byName && fresh.Name != "" && !bytes.Equal(issued, stored) { // the service has rotated its CA
		if t, err = s.signIn(ctx, known, issued); err != nil {
			return seen, err
		}
		// The API server may not use the new CA yet, so keep the old kubeconfig while it works.
		if rotated, err := s.readImported(ctx, t, utilities); err == nil || failure != nil {
			seen, failure = rotated, err
			seen.newKubeconfig = issued
		}
	}
	seen.hosted = fresh
	return seen, s.explain(ctx, fresh, t, failure)
}

func (s *Service) explain(ctx context.Context, hosted fleet.HostedCluster, t fleet.Target, failure error) error {
	for _, driver := range s.options.Recognizers {
		if explainer, ok := driver.(Explainer); ok && failure != nil && driver.Info().Kind == hosted.Kind {
			ctx, cancel := context.WithTimeout(ctx, s.options.Timeout)
			defer cancel()
			return explainer.Explain(ctx, hosted, t, failure)
		}
	}
	return failure
}
