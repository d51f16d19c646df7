package clusters

import (
	"cmp"
	"context"
	"errors"
	"net/http/httptrace"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"slipway/db"
	"slipway/internal/display"
	"slipway/internal/fault"
	"slipway/internal/fleet"
	"slipway/internal/safely"
	"slipway/jobs"
)

const (
	// MaxProbes is the number of slots for concurrent probes.
	MaxProbes = 64
	// A probe that waits longer than this for one answer releases its slot, so that hanging clusters do not delay others.
	// A probe that gets answers or waits for the database keeps its slot, since more probes would only queue up and use memory.
	slotTimeout = 500 * time.Millisecond
	// MoveGrace is how long a paused Cluster may lack its kubeconfig Secret before that counts as an outage.
	// clusterctl move creates the Cluster before the Secret, and deletes the Secret first.
	MoveGrace = 2 * time.Minute
)

// Reconcile probes one cluster, records the outcome, and schedules the next probe.
func (s *Service) Reconcile(ctx context.Context, id string) error {
	return s.reconcile(ctx, id, func() {})
}

func (s *Service) reconcile(ctx context.Context, id string, release func()) error {
	c, err := s.DB.Cluster(ctx, id)
	if _, wanted := s.reprobes.LoadAndDelete(id); wanted {
		c.Hosted.ReadAt = time.Time{}
	}
	if err == nil {
		err = s.probe(ctx, c, release)
	}
	if fault.CodeOf(err) == fault.NotFound {
		s.forgetImport(id)
		s.forgetSecret(id)
		return nil
	}
	interval := s.options.Interval
	if c.Discovered() && c.SeenAt.IsZero() && s.unidentified(ctx, id) { // retry sooner, since its first probe may match it to an entry that is missing
		interval = min(interval, max(s.Now().Sub(c.CreatedAt), time.Second))
	}
	s.queue.AddAfter(id, wait.Jitter(interval, 0.2))
	return err
}

// forgetImport drops the watch and the client that use a cluster's imported credentials.
func (s *Service) forgetImport(id string) {
	s.watches.Stop(id)
	s.options.Inspector.Forget(fleet.ClientKey{ClusterID: id})
}

func (s *Service) unidentified(ctx context.Context, id string) bool {
	c, err := s.DB.Cluster(ctx, id)
	return err == nil && c.Report.Identity == ""
}

// probe reads a cluster and stores the outcome. It calls release if the cluster falls silent.
func (s *Service) probe(ctx context.Context, before fleet.Cluster, release func()) error {
	silence := time.AfterFunc(slotTimeout, release)
	traced := httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{GotFirstResponseByte: func() { silence.Reset(slotTimeout) }})
	var seen inspection
	failure := safely.Run(func() (err error) { seen, err = s.inspect(traced, before); return err })
	silence.Stop()
	if ctx.Err() != nil { // Slipway is shutting down, so the failure says nothing about the cluster
		return ctx.Err()
	}
	if fault.CodeOf(failure) == fault.Internal {
		s.Log.Error("cannot check a cluster", "cluster", before.Name, "error", failure)
	}

	if mayBeMoving(before, failure, s.Now()) {
		s.queue.AddAfter(before.ID, 5*time.Second)
		return nil
	}

	var c fleet.Cluster
	err := s.update(ctx, func(tx *clusterTx) (err error) {
		if c, err = tx.Cluster(ctx, before.ID); err != nil { // discovery may have changed it meanwhile
			return err
		}
		if c.Access != before.Access { // the credentials were replaced meanwhile
			seen.newKubeconfig, seen.target.Destination = nil, fleet.Destination{}
		}
		if failure != nil && c.Access != before.Access || c.ManagementID != before.ManagementID || c.Source.UID != before.Source.UID || c.Missing() != before.Missing() || c.Imported() != before.Imported() {
			tx.enqueue(c.ID) // the probe used credentials that the cluster no longer has
			c = fleet.Cluster{}
			return nil
		}
		return tx.recordProbe(ctx, &c, seen, failure)
	})
	if err != nil || c.ID == "" {
		return err
	}
	if c.Failing() {
		s.queue.AddAfter(c.ID, wait.Jitter(max(c.Outage.RetryDelay(s.options.UnreachableAfter, s.Now()), jobs.MinBackoff), 0.2))
	}
	if !c.Imported() {
		s.forgetImport(c.ID) // its import may have been removed
		return nil
	}
	if c.Failing() {
		return nil // during the grace period, leave its watch and its workload clusters alone
	}
	if before.Failing() && !c.Discovery.Watch.IsZero() {
		s.watches.Stop(c.ID) // restart the broken watch now, instead of waiting for its backoff
	}
	if err := s.ensureWatch(ctx, c, seen, before.SeenAt); err != nil {
		return err
	}
	if (c.Problem == "") == (before.Problem == "") {
		return nil
	}
	return s.enqueueManaged(ctx, c.ID)
}

// mayBeMoving reports whether a clusterctl move explains a failed probe. It explains only a Secret that does not exist, never one that cannot be read.
func mayBeMoving(c fleet.Cluster, failure error, now time.Time) bool {
	_, noSecret := errors.AsType[secretError](failure)
	return noSecret && fault.CodeOf(failure) == fault.NotFound &&
		c.Source.Paused && c.Problem == "" && now.Sub(cmp.Or(c.SeenAt, c.CreatedAt)) < MoveGrace
}

// recordProbe stores the outcome of a probe, and merges entries that turn out to be one cluster.
func (tx *clusterTx) recordProbe(ctx context.Context, c *fleet.Cluster, seen inspection, failure error) error {
	switch {
	case seen.reachedOtherCluster(*c):
		return tx.split(ctx, c)
	case seen.viaSecret.Identity != "":
		c.Discovery.Fingerprint = seen.viaSecret.Fingerprint
	}

	// An identity is stored only if no other entry has it, so a newer entry can never impersonate an older one.
	identified := *c
	if failure == nil {
		identified.Report = seen.report
	}
	first, err := tx.originalOf(ctx, identified, c.Report.Identity == "")
	if err != nil {
		return err
	}
	if c.Discovery.Duplicate = ""; first.ID != "" {
		history, err := tx.HasHistory(ctx, c.ID)
		if err != nil {
			return err
		}
		merged, obstacle := first.Merged(identified, history)
		if obstacle == nil {
			return tx.merge(ctx, merged, first, identified)
		}
		if c.Discovery.Duplicate = fault.MessageOf(obstacle); c.Report.Identity == "" {
			failure = obstacle
		}
	}

	switch {
	case c.Missing():
		c.CheckedAt = tx.Now()
		return tx.store(ctx, c)
	case failure == nil:
		err = tx.recordSuccess(ctx, tx.Tx, c, seen)
	default:
		err = tx.recordFailure(ctx, c, seen, failure)
	}
	if _, due := c.Successor(); err != nil || !due {
		return err
	}
	return tx.store(ctx, c)
}

func (tx *clusterTx) recordFailure(ctx context.Context, c *fleet.Cluster, seen inspection, failure error) error {
	events, err := tx.attributeFailure(ctx, c, failure)
	if err != nil {
		return err
	}
	if c.IsHosted() { // a failed probe must not make a cluster hosted, since it may have reached a different one
		c.SetHosted(seen.hosted, tx.Now())
	}
	if err := tx.SaveCluster(ctx, *c, events...); err != nil {
		return err
	}
	return tx.UpdateWarnings(ctx, tx.Tx, c.ID)
}

// attributeFailure records a failure against the cluster, or against its management cluster if that is why its Secret cannot be read.
func (tx *clusterTx) attributeFailure(ctx context.Context, c *fleet.Cluster, failure error) ([]fleet.Event, error) {
	if _, noSecret := errors.AsType[secretError](failure); noSecret {
		management, err := tx.Cluster(ctx, c.ManagementID)
		if err != nil {
			return nil, err
		}
		if management.Problem != "" || management.Failing() {
			c.RecordManagementOutage(management, failure, tx.Now())
			return nil, nil
		}
		if c.Outage.Failures == 0 && fleet.CauseOf(failure) == fleet.CauseOutage {
			tx.enqueue(management.ID) // its next scheduled probe may be far off
		}
	}

	grace := tx.options.UnreachableAfter
	if _, other := errors.AsType[otherClusterError](failure); other {
		grace = 0
	}
	events := c.RecordProbeFailure(failure, grace, tx.Now())
	if len(events) == 0 || c.Report.ClusterAPI == "" {
		return events, nil
	}
	managed, err := tx.ManagedClusters(ctx, c.ID)
	managed = slices.DeleteFunc(managed, func(each fleet.Cluster) bool { return each.ID == c.ID || !each.UpgradedByClusterAPI() })
	if len(managed) > 0 {
		events[0].Message += ". Until it is back, the " + display.Count(len(managed), "cluster") + " that it manages cannot be upgraded"
	}
	return events, err
}

// enqueueManaged queues a probe of each cluster of a management cluster.
func (s *Service) enqueueManaged(ctx context.Context, id string) error {
	managed, err := s.DB.ManagedClusters(ctx, id)
	for _, each := range managed {
		s.queue.Add(each.ID)
	}
	return err
}

// recordSuccess stores a successful probe, and updates the cluster's warnings.
func (s *Service) recordSuccess(ctx context.Context, tx db.Tx, c *fleet.Cluster, seen inspection, events ...fleet.Event) error {
	c.Access.Confirmed = cmp.Or(seen.target.Destination.Code, c.Access.Confirmed) // so that the next probe need not verify it with the cloud service
	events = slices.Concat(events, c.RecordProbe(seen.report, s.Now()), c.SetHosted(seen.hosted, s.Now()))
	if err := tx.SaveCluster(ctx, *c, events...); err != nil {
		return err
	}
	if seen.newKubeconfig != nil {
		if err := tx.SetCredential(ctx, fleet.Credential{ClusterID: c.ID, Encrypted: s.options.Key.Encrypt(seen.newKubeconfig, c.ID)}); err != nil {
			return err
		}
	}
	if seen.report.NodesProblem == "" { // otherwise the stored Nodes stay
		c.DescribeNodes(seen.nodes)
		if err := tx.SetNodes(ctx, c.ID, seen.nodes); err != nil {
			return err
		}
	}
	return s.UpdateWarnings(ctx, tx, c.ID)
}
