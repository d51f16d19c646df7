package clusters

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"slipway/db"
	"slipway/internal/account"
	"slipway/internal/display"
	"slipway/internal/fault"
	"slipway/internal/fleet"
)

// clusterTx is a transaction that keeps one entry per cluster as Cluster objects are created, moved and deleted.
type clusterTx struct {
	*Service
	db.Tx
	due []dueProbe // after the commit
}

type dueProbe struct {
	id    string
	delay time.Duration
}

func (s *Service) update(ctx context.Context, change func(*clusterTx) error) error {
	tx := &clusterTx{Service: s}
	if err := s.DB.Update(ctx, func(inner db.Tx) error { tx.Tx = inner; return change(tx) }); err != nil {
		return err
	}
	for _, probe := range tx.due {
		s.queue.AddAfter(probe.id, probe.delay)
	}
	return nil
}

func (tx *clusterTx) enqueue(id string) { tx.enqueueAfter(id, 0) }

func (tx *clusterTx) enqueueAfter(id string, delay time.Duration) {
	tx.due = append(tx.due, dueProbe{id, delay})
}

// Adopt switches a cluster to another of its Cluster objects, the [fleet.Copy] with this UID, at an admin's request.
func (s *Service) Adopt(ctx context.Context, by account.User, id, uid string) (fleet.Cluster, error) {
	uid = strings.TrimSpace(uid)
	err := s.update(ctx, func(tx *clusterTx) error {
		c, err := tx.Cluster(ctx, id)
		if err != nil || c.Discovered() && c.Source.UID == uid {
			return err
		}
		i := slices.IndexFunc(c.Discovery.Copies, func(o fleet.Copy) bool { return o.Source.UID == uid })
		if i < 0 {
			return fault.Errorf(fault.Invalid, "no Cluster object with the UID %q leads to %s", display.Sanitize(uid), c.Name)
		}
		if c.UpgradeID != "" && c.UpgradedByClusterAPI() {
			return fault.Errorf(fault.Conflict, "%s has an active upgrade: let it end, or cancel it first", c.Name)
		}
		adopted := c.Adopt(c.Discovery.Copies[i], by.Name, s.Now())
		if active, is := c.Successor(); is {
			return fault.Errorf(fault.Conflict, "that copy is paused or cannot be read, so %s would only go back to %s", c.Name, active)
		}
		tx.enqueue(id)
		return tx.store(ctx, &c, adopted)
	})
	if err != nil {
		return fleet.Cluster{}, err
	}
	return s.DB.Cluster(ctx, id)
}

// add creates an entry for a Cluster object. Its first probe shows whether it duplicates an existing entry.
func (tx *clusterTx) add(ctx context.Context, object fleet.Copy) error {
	source := object.Source
	c := fleet.Cluster{ID: fleet.NewID(), ManagementID: object.ManagementID, CreatedAt: tx.Now()}
	c.SetSource(source)

	full := object.ManagementName + "/" + source.Namespace + "/" + source.Name
	for _, c.Name = range []string{source.Name, object.ManagementName + "/" + source.Name, full, full + "/" + c.ID} {
		if taken, err := tx.NameTaken(ctx, c.Name); err != nil {
			return err
		} else if !taken {
			break
		}
	}
	tx.enqueue(c.ID)
	return tx.AddCluster(ctx, c, c.Event(c.CreatedAt, fleet.System, "cluster.discover", "Discovered "+object.String()))
}

// store saves a cluster, after switching it to its Successor if it has one. It deletes a missing cluster that has no claim and no history.
func (tx *clusterTx) store(ctx context.Context, c *fleet.Cluster, events ...fleet.Event) error {
	if next, due := c.Successor(); due {
		viaClusterAPI := c.UpgradedByClusterAPI()
		events = append(events, c.Adopt(next, fleet.System, tx.Now()))
		if err := tx.failUpgrade(ctx, *c, viaClusterAPI, c.WhyPlanIsVoid()); err != nil {
			return err
		}
		tx.enqueue(c.ID)
	}
	if gone, err := tx.canForget(ctx, *c); err != nil {
		return err
	} else if gone {
		return tx.forget(ctx, *c, c.Event(tx.Now(), fleet.System, "cluster.gone", c.Problem))
	}
	if err := tx.SaveCluster(ctx, *c, events...); err != nil {
		return err
	}
	return tx.UpdateWarnings(ctx, tx.Tx, c.ID)
}

// canForget reports whether a missing cluster can be deleted: it has no claim or history, and no unprobed entry has the same object name.
func (tx *clusterTx) canForget(ctx context.Context, c fleet.Cluster) (bool, error) {
	if !c.Missing() || c.VPCID != "" {
		return false, nil
	}
	history, err := tx.HasHistory(ctx, c.ID)
	if err != nil || history || c.Report.Identity == "" {
		return !history, err
	}
	mayReappear, err := tx.HasUnidentified(ctx, c.Source.Name)
	return !mayReappear, err
}

// forget deletes an entry. Any other Cluster objects for the cluster still exist, so each gets an entry of its own.
func (tx *clusterTx) forget(ctx context.Context, c fleet.Cluster, event fleet.Event) error {
	err := tx.DeleteCluster(ctx, c.ID, event)
	for i := 0; err == nil && i < len(c.Discovery.Copies); i++ {
		err = tx.add(ctx, c.Discovery.Copies[i])
	}
	return err
}

// orphan detaches a cluster from its Cluster object. The cluster then switches to a copy, falls back to its import, or becomes missing.
func (tx *clusterTx) orphan(ctx context.Context, c *fleet.Cluster, why string) error {
	viaClusterAPI, action := c.UpgradedByClusterAPI(), "cluster.detach"
	c.Orphan(why, tx.Now())
	remedy := ": once Slipway has found the cluster again, request the upgrade again, which does what is left"
	if next, moved := c.Successor(); moved {
		remedy = fmt.Sprintf(", and %s has taken its place: request the upgrade again, which does what is left", next)
	} else if c.Missing() {
		action, c.Outage = "cluster.missing", fleet.Outage{Announced: true}
	}
	if err := tx.failUpgrade(ctx, *c, viaClusterAPI, why+remedy); err != nil {
		return err
	}
	return tx.store(ctx, c, c.Event(tx.Now(), fleet.System, action, why))
}

// failUpgrade fails the active upgrade if it was planned through Cluster API, since its approval covers only the previous objects.
func (tx *clusterTx) failUpgrade(ctx context.Context, c fleet.Cluster, viaClusterAPI bool, why string) error {
	if c.UpgradeID == "" || !viaClusterAPI {
		return nil
	}
	_, err := tx.ChangeUpgrade(ctx, c.UpgradeID, func(u *fleet.Upgrade) error { u.Fail(why, tx.Now()); return nil })
	return err
}

// split detaches a cluster from a Cluster object whose Secret now points to a different cluster, and creates an entry for that object.
func (tx *clusterTx) split(ctx context.Context, c *fleet.Cluster) error {
	object := fleet.Copy{ManagementID: c.ManagementID, ManagementName: c.ManagementName, Source: c.Source}
	if err := tx.orphan(ctx, c, object.String()+" now leads to a different cluster"); err != nil {
		return err
	}
	if c.Imported() {
		tx.enqueue(c.ID)
	}
	return tx.add(ctx, object)
}

// originalOf returns the entry that c duplicates, or the zero Cluster. If c's kube-system UID was only just read, any other entry has priority.
func (tx *clusterTx) originalOf(ctx context.Context, c fleet.Cluster, justIdentified bool) (first fleet.Cluster, err error) {
	duplicates, err := tx.Duplicates(ctx, c)
	for _, other := range duplicates {
		if (justIdentified || other.Precedes(c)) && (first.ID == "" || other.Precedes(first)) {
			first = other
		}
	}
	return first, err
}

// merge replaces two entries with the merged one.
func (tx *clusterTx) merge(ctx context.Context, merged, first, duplicate fleet.Cluster) error {
	gone := duplicate
	if merged.ID != first.ID {
		gone = first
		if err := tx.transferImport(ctx, first.ID, &merged); err != nil {
			return err
		}
	}
	message := fmt.Sprintf("Merged the entry %s (%s), which is the same cluster", gone.Name, gone.ID)
	if err := tx.MergeCluster(ctx, gone.ID, merged, merged.Event(tx.Now(), fleet.System, "cluster.merge", message)); err != nil {
		return err
	}
	tx.enqueue(gone.ID) // its next reconcile stops its watch
	tx.enqueue(merged.ID)
	return tx.store(ctx, &merged)
}

// transferImport moves an entry's encrypted credential and managed clusters to the entry that it is merged into.
func (tx *clusterTx) transferImport(ctx context.Context, id string, merged *fleet.Cluster) error {
	described, err := tx.DiscoveredIn(ctx, id)
	if err != nil {
		return err
	}
	for _, c := range described {
		if c.ReplaceManagement(id, *merged); c.ID != id {
			err = cmp.Or(err, tx.SaveCluster(ctx, c))
		}
	}
	merged.ReplaceManagement(id, *merged)

	kubeconfig, failure := tx.storedKubeconfig(ctx, tx.Reader, id)
	if err != nil || fault.CodeOf(failure) == fault.NotFound {
		return err
	} else if failure != nil {
		return failure
	}
	return tx.SetCredential(ctx, fleet.Credential{ClusterID: merged.ID, Encrypted: tx.options.Key.Encrypt(kubeconfig, merged.ID)})
}
