package jobs

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"slipway/db"
	"slipway/internal/display"
	"slipway/internal/fault"
	"slipway/internal/fleet"
	"slipway/internal/safely"
)

const (
	checkSlots = 32
	// A check that waits longer than this for its cluster gives up its slot, so that clusters which hang delay no other.
	// One that waits for the database keeps it: more checks would only lengthen that queue, each with its answer in memory.
	slotPatience = 500 * time.Millisecond
	// A move creates a paused Cluster before its kubeconfig Secret, and deletes the Secret first. For so long, that is no outage.
	moveGrace = 2 * time.Minute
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
	if fault.CodeOf(err) == fault.NotFound {
		s.followers.stop(id)
		s.workloads.forget(id)
		return nil
	}
	interval := s.Interval
	if c.Discovered() && c.SeenAt.IsZero() && s.unidentified(ctx, id) { // it may be a cluster that is listed as missing
		interval = min(interval, max(s.Now().Sub(c.CreatedAt), time.Second))
	}
	s.queue.AddAfter(id, wait.Jitter(interval, 0.2))
	return err
}

func (s *Clusters) unidentified(ctx context.Context, id string) bool {
	c, err := s.DB.Cluster(ctx, id)
	return err == nil && c.Report.Identity == ""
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
	if ctx.Err() != nil { // Slipway is stopping, which says nothing of the cluster
		return ctx.Err()
	}
	if fault.CodeOf(failure) == fault.Internal {
		s.Log.Error("cannot check a cluster", "cluster", before.Name, "error", failure)
	}

	if _, noSecret := errors.AsType[secretError](failure); noSecret && before.Source.Paused && before.Problem == "" &&
		s.Now().Sub(cmp.Or(before.SeenAt, before.CreatedAt)) < moveGrace {
		s.queue.AddAfter(before.ID, 5*time.Second)
		return nil
	}

	var c fleet.Cluster
	err := s.edit(ctx, func(e *editor) (err error) {
		if c, err = e.Cluster(ctx, before.ID); err != nil { // discovery may have changed it meanwhile
			return err
		}
		if c.Access != before.Access { // the credentials were replaced meanwhile
			seen.issued, seen.confirmed = nil, ""
		}
		if c.ManagementID != before.ManagementID || c.Source.UID != before.Source.UID || c.Missing() != before.Missing() || c.Imported() != before.Imported() {
			e.recheck(c.ID) // this answer came by a way that it no longer has
			c = fleet.Cluster{}
			return nil
		}
		return e.checked(ctx, &c, seen, failure)
	})
	if err != nil || c.ID == "" {
		return err
	}
	if c.Failing() {
		s.queue.AddAfter(c.ID, wait.Jitter(max(c.Outage.Retry(s.UnreachableAfter, s.Now()), firstRetry), 0.2))
	}
	if !c.Imported() {
		s.followers.stop(c.ID) // its import may have been removed
		return nil
	}
	if c.Failing() {
		return nil // its watch and its clusters stay as they are
	}
	if before.Failing() && !c.Discovery.Watch.IsZero() {
		s.followers.stop(c.ID) // or the broken watch would sit out its backoff
	}
	if err := s.follow(ctx, c, seen, before.SeenAt); err != nil {
		return err
	}
	if (c.Problem == "") == (before.Problem == "") {
		return nil
	}
	return s.checkManaged(ctx, c.ID)
}

// checked stores the outcome of a check.
func (e *editor) checked(ctx context.Context, c *fleet.Cluster, seen inspection, failure error) error {
	switch {
	case seen.strays(*c):
		return e.split(ctx, c)
	case seen.viaSource.Identity != "":
		c.Discovery.Fingerprint = seen.viaSource.Fingerprint
	}

	// An identity is stored only if no other entry has it, so a later entry can never pass for the earlier.
	identified := *c
	if failure == nil {
		identified.Report = seen.report
	}
	first, err := e.firstTwin(ctx, identified, c.Report.Identity == "")
	if err != nil {
		return err
	}
	if c.Discovery.Duplicate = ""; first.ID != "" {
		history, err := e.HasHistory(ctx, c.ID)
		if err != nil {
			return err
		}
		merged, obstacle := first.Merged(identified, history)
		if obstacle == nil {
			return e.merge(ctx, merged, first, identified)
		}
		if c.Discovery.Duplicate = fault.MessageOf(obstacle); c.Report.Identity == "" {
			failure = obstacle
		}
	}

	switch {
	case c.Missing():
		c.CheckedAt = e.Now()
		return e.store(ctx, c)
	case failure == nil:
		err = e.answered(ctx, e.Tx, c, seen)
	default:
		err = e.unanswered(ctx, c, seen, failure)
	}
	if _, due := c.Successor(); err != nil || !due {
		return err
	}
	return e.store(ctx, c)
}

func (e *editor) unanswered(ctx context.Context, c *fleet.Cluster, seen inspection, failure error) error {
	events, err := e.failed(ctx, c, failure)
	if err != nil {
		return err
	}
	if c.OnEKS() { // only a cluster that answers, and as itself, gains the driver
		c.DescribedByEKS(seen.eks, e.Now())
	}
	if err := e.SaveCluster(ctx, *c, events...); err != nil {
		return err
	}
	return e.review(ctx, e.Tx, c.ID)
}

// failed puts a failure down to the cluster, or to the management cluster that is the only way to it.
func (e *editor) failed(ctx context.Context, c *fleet.Cluster, failure error) ([]fleet.Event, error) {
	if _, noSecret := errors.AsType[secretError](failure); noSecret {
		management, err := e.Cluster(ctx, c.ManagementID)
		if err != nil {
			return nil, err
		}
		if management.Problem != "" || management.Failing() {
			c.RecordManagementOutage(management, failure, e.Now())
			return nil, nil
		}
		if c.Outage.Failures == 0 && fleet.CauseOf(failure) == fleet.CauseOutage {
			e.recheck(management.ID) // its own check may be a long way off
		}
	}

	grace := e.UnreachableAfter
	if _, other := errors.AsType[otherClusterError](failure); other {
		grace = 0
	}
	events := c.RecordProbeFailure(failure, grace, e.Now())
	if len(events) == 0 || c.Report.ClusterAPI == "" {
		return events, nil
	}
	managed, err := e.Managed(ctx, c.ID)
	managed = slices.DeleteFunc(managed, func(each fleet.Cluster) bool { return each.ID == c.ID || !each.UpgradedByClusterAPI() })
	if len(managed) > 0 {
		events[0].Message += ". Until it is back, the " + display.Count(len(managed), "cluster") + " that it manages cannot be upgraded"
	}
	return events, err
}

// checkManaged has the clusters that are reached through a management cluster checked now.
func (s *Clusters) checkManaged(ctx context.Context, id string) error {
	managed, err := s.DB.Managed(ctx, id)
	for _, each := range managed {
		s.queue.Add(each.ID)
	}
	return err
}

// answered stores what a cluster said, and the warnings that follow from it.
func (s *Clusters) answered(ctx context.Context, tx db.Tx, c *fleet.Cluster, seen inspection, why ...fleet.Event) error {
	c.Access.Confirmed = cmp.Or(seen.confirmed, c.Access.Confirmed) // so that the next check needs no answer from EKS
	why = slices.Concat(why, c.RecordProbe(seen.report, s.Now()), c.DescribedByEKS(seen.eks, s.Now()))
	if err := tx.SaveCluster(ctx, *c, why...); err != nil {
		return err
	}
	if seen.issued != nil {
		if err := tx.SetCredential(ctx, fleet.Credential{ClusterID: c.ID, Sealed: s.Key.Seal(seen.issued, c.ID)}); err != nil {
			return err
		}
	}
	if seen.report.NodesProblem == "" { // or the last ones stay
		if err := tx.SetNodes(ctx, c.ID, seen.nodes); err != nil {
			return err
		}
	}
	return s.review(ctx, tx, c.ID)
}
