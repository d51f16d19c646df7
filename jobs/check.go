package jobs

import (
	"context"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"slipway/db"
	"slipway/internal/fleet"
)

const (
	checkSlots = 32
	// A check that takes longer than this is only waiting for the network. It
	// gives up its slot, so that clusters which hang delay no other.
	slotPatience = 500 * time.Millisecond
)

// check asks one cluster how it is, records the answer or the silence, and schedules the next check.
func (s *Clusters) check(ctx context.Context, id string) error {
	release, err := s.takeSlot(ctx)
	if err != nil {
		return err
	}
	defer release()

	c, err := s.DB.Cluster(ctx, id)
	if err == nil {
		err = s.visit(ctx, c)
	}
	if fleet.CodeOf(err) == fleet.NotFound {
		s.followers.stop(id)
		return nil
	}
	s.queue.AddAfter(id, wait.Jitter(s.Interval, 0.2))
	return err
}

func (s *Clusters) takeSlot(ctx context.Context) (release func(), err error) {
	select {
	case s.slots <- struct{}{}:
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	release = sync.OnceFunc(func() { <-s.slots })
	time.AfterFunc(slotPatience, release)
	return release, nil
}

func (s *Clusters) visit(ctx context.Context, before fleet.Cluster) error {
	target, failure := s.target(ctx, before)
	var report fleet.Report
	var nodes []fleet.Node
	if failure == nil {
		failure = contain(func() (err error) { report, nodes, err = s.inspect(ctx, target); return err })
	}
	if fleet.CodeOf(failure) == fleet.Internal && ctx.Err() == nil {
		s.Log.Error("cannot check a cluster", "cluster", before.Name, "error", failure)
	}

	var c fleet.Cluster
	err := s.DB.Update(ctx, func(tx db.Tx) (err error) {
		if c, err = tx.Cluster(ctx, before.ID); err != nil { // discovery may have changed it meanwhile
			return err
		}
		if failure != nil {
			events := c.Unanswered(failure, s.Now())
			return tx.SaveCluster(ctx, c, events...)
		}
		if err := tx.SetNodes(ctx, c.ID, nodes); err != nil {
			return err
		}
		events := c.Answered(report, s.Now())
		return tx.SaveCluster(ctx, c, events...)
	})
	if err != nil || !c.Imported() {
		return err
	}
	s.follow(ctx, fleet.Target{Cluster: c, Kubeconfig: target.Kubeconfig})
	if (c.Problem == "") == (before.Problem == "") {
		return nil
	}

	// Its clusters are reached through it, so they share its fate at once.
	managed, err := s.DB.Managed(ctx, c.ID)
	for _, each := range managed {
		s.queue.Add(each.ID)
	}
	return err
}

func (s *Clusters) inspect(ctx context.Context, t fleet.Target) (fleet.Report, []fleet.Node, error) {
	if !t.Cluster.Imported() {
		return s.inspectDiscovered(ctx, t)
	}
	report, nodes, err := s.inspectImported(ctx, t.Kubeconfig)
	if err == nil && report.Identity != t.Cluster.Report.Identity {
		err = fleet.Errorf(fleet.Refused, "%s now answers as a different cluster: remove this one, and import it again", report.Endpoint)
	}
	return report, nodes, err
}

func (s *Clusters) inspectImported(ctx context.Context, kubeconfig fleet.Kubeconfig) (fleet.Report, []fleet.Node, error) {
	ctx, cancel := context.WithTimeout(ctx, s.Timeout)
	defer cancel()
	report, nodes, err := s.Inspector.Inspect(ctx, kubeconfig)
	if err == nil && report.ClusterAPI != "" {
		err = s.Discoverer.Probe(ctx, kubeconfig)
	}
	return report, nodes, err
}

func (s *Clusters) inspectDiscovered(ctx context.Context, t fleet.Target) (fleet.Report, []fleet.Node, error) {
	management, err := s.DB.Cluster(ctx, t.Cluster.ManagementID)
	if err != nil {
		return fleet.Report{}, nil, err
	}
	if management.Problem != "" {
		return fleet.Report{}, nil, fleet.Errorf(fleet.Unavailable, "its management cluster %s is unreachable", management.Name)
	}
	ctx, cancel := context.WithTimeout(ctx, s.Timeout)
	defer cancel()
	kubeconfig, err := s.Discoverer.Kubeconfig(ctx, t)
	if err != nil {
		return fleet.Report{}, nil, err
	}
	return s.Inspector.Inspect(ctx, kubeconfig)
}
