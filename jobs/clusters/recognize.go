package clusters

import (
	"bytes"
	"cmp"
	"context"
	"time"

	"slipway/internal/fault"
	"slipway/internal/fleet"
)

// Recognizer is a driver whose clusters a service hosts.
type Recognizer interface {
	fleet.Describer
	// Recognize reads a cluster from the service, or returns the zero value if it is not of this kind. It only reads.
	// Stored is the kubeconfig of its import, or nil if it was only discovered. The report is zero if the cluster did not answer.
	// For an import by name, it also returns the kubeconfig that the service would issue now.
	Recognize(ctx context.Context, known fleet.Cluster, stored fleet.Kubeconfig, report fleet.Report) (fleet.HostedCluster, fleet.Kubeconfig, error)
}

// Explainer is a Recognizer that can add to a failure of a cluster's API server which permission or network path is missing.
type Explainer interface {
	Explain(context.Context, fleet.HostedCluster, fleet.Target, error) error
}

// recognizeTimeout bounds the reads of one cluster from its service.
const recognizeTimeout = 30 * time.Second

// DescribeEvery is far longer than the time between checks, since a region's clusters share one limit on calls.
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

// readAndRecognize reads an imported cluster, and what its service says of it. Stored is the kubeconfig that the target was made from.
func (s *Service) readAndRecognize(ctx context.Context, t fleet.Target, stored fleet.Kubeconfig, utilities []string) (inspection, error) {
	known, byName := t.Cluster, t.Cluster.Access.CloudName != ""
	seen, failure := s.readImported(ctx, t, utilities)
	answer := seen.report
	if failure != nil {
		answer = fleet.Report{}
	}
	fresh, issued, err := s.recognize(ctx, known, stored, answer)
	if byName && !known.IsHosted() { // an import by name must not end as a cluster of no kind
		failure = cmp.Or(failure, err)
	}
	if byName && fresh.Name != "" && !bytes.Equal(issued, stored) { // the service has rotated its CA
		if t, err = s.signIn(ctx, known, issued); err != nil {
			return seen, err
		}
		// The API server may not use the new one yet. The old one then stays, for as long as it works.
		if rotated, err := s.readImported(ctx, t, utilities); err == nil || failure != nil {
			seen, failure = rotated, err
			seen.issued = issued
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
