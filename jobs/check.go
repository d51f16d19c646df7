package jobs

import (
	"context"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"slipway/db"
	"slipway/internal/fleet"
	"slipway/internal/safely"
)

const (
	checkSlots = 32
	// A check that waits longer than this for its cluster gives up its slot, so that clusters which hang delay no other.
	// One that waits for the database keeps it: more checks would only lengthen that queue, each with its answer in memory.
	slotPatience = 500 * time.Millisecond
)

// check asks one cluster how it is, records the answer or the silence, and schedules the next check.
func (s *Clusters) check(ctx context.Context, id string) error {
	release, err := s.takeSlot(ctx)
	if err != nil {
		return err
	}
	defer release()
	patience := time.AfterFunc(slotPatience, release)

	c, err := s.DB.Cluster(ctx, id)
	if _, wanted := s.stale.LoadAndDelete(id); wanted {
		c.EKS.ReadAt = time.Time{}
	}
	if err == nil {
		err = s.visit(ctx, c, func() { patience.Stop() })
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
	return sync.OnceFunc(func() { <-s.slots }), nil
}

// visit calls inspected between asking the cluster and storing what came of that.
func (s *Clusters) visit(ctx context.Context, before fleet.Cluster, inspected func()) error {
	var seen inspection
	failure := safely.Run(func() (err error) { seen, err = s.inspect(ctx, before); return err })
	inspected()
	if fleet.CodeOf(failure) == fleet.Internal && ctx.Err() == nil {
		s.Log.Error("cannot check a cluster", "cluster", before.Name, "error", failure)
	}

	var c fleet.Cluster
	err := s.DB.Update(ctx, func(tx db.Tx) (err error) {
		if c, err = tx.Cluster(ctx, before.ID); err != nil { // discovery may have changed it meanwhile
			return err
		}
		if c.Access != before.Access { // the credentials were replaced meanwhile
			seen.issued = nil
		}
		if failure == nil {
			return s.answered(ctx, tx, &c, seen)
		}
		events := c.Unanswered(failure, s.Now())
		if c.OnEKS() { // only a cluster that answers, and as itself, gains the driver
			c.DescribedByEKS(seen.eks, s.Now())
		}
		if err := tx.SaveCluster(ctx, c, events...); err != nil {
			return err
		}
		return s.review(ctx, tx, c.ID)
	})
	if err != nil || !c.Imported() {
		return err
	}
	s.follow(ctx, c, seen)
	if (c.Problem == "") == (before.Problem == "") {
		return nil
	}
	return s.checkManaged(ctx, c.ID)
}

// checkManaged has the clusters that are reached through a management cluster share its fate at once.
func (s *Clusters) checkManaged(ctx context.Context, id string) error {
	managed, err := s.DB.Managed(ctx, id)
	for _, each := range managed {
		s.queue.Add(each.ID)
	}
	return err
}

// answered stores what a cluster said, and the warnings that follow from it.
func (s *Clusters) answered(ctx context.Context, tx db.Tx, c *fleet.Cluster, seen inspection, why ...fleet.Event) error {
	why = slices.Concat(why, c.Answered(seen.report, s.Now()), c.DescribedByEKS(seen.eks, s.Now()))
	if err := tx.SaveCluster(ctx, *c, why...); err != nil {
		return err
	}
	if seen.issued != nil {
		if err := tx.SetCredential(ctx, fleet.Credential{ClusterID: c.ID, Sealed: s.Key.Seal(seen.issued, c.ID)}); err != nil {
			return err
		}
	}
	if err := tx.SetNodes(ctx, c.ID, seen.nodes); err != nil {
		return err
	}
	return s.review(ctx, tx, c.ID)
}
