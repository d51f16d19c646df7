package jobs

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"slipway/db"
	"slipway/internal/account"
	"slipway/internal/display"
	"slipway/internal/fault"
	"slipway/internal/fleet"
)

// editor is a transaction that keeps one entry for each cluster, as Cluster objects come, move and go.
type editor struct {
	*Clusters
	db.Tx
	due []string // the IDs to check after the commit
}

func (s *Clusters) edit(ctx context.Context, change func(*editor) error) error {
	e := &editor{Clusters: s}
	if err := s.DB.Update(ctx, func(tx db.Tx) error { e.Tx = tx; return change(e) }); err != nil {
		return err
	}
	for _, id := range e.due {
		s.queue.Add(id)
	}
	return nil
}

func (e *editor) recheck(id string) { e.due = append(e.due, id) }

// Adopt has a cluster follow the copy with this UID, on an admin's word that it is the right one.
func (s *Clusters) Adopt(ctx context.Context, by account.User, id, uid string) (fleet.Cluster, error) {
	uid = strings.TrimSpace(uid)
	err := s.edit(ctx, func(e *editor) error {
		c, err := e.Cluster(ctx, id)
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
		if working, is := c.Successor(); is {
			return fault.Errorf(fault.Conflict, "that copy is paused or out of sight, so %s would only go back to %s", c.Name, working)
		}
		e.recheck(id)
		return e.store(ctx, &c, adopted)
	})
	if err != nil {
		return fleet.Cluster{}, err
	}
	return s.DB.Cluster(ctx, id)
}

// add gives a Cluster object an entry of its own. Its first answer shows whether that is a cluster that Slipway has already.
func (e *editor) add(ctx context.Context, object fleet.Copy) error {
	source := object.Source
	c := fleet.Cluster{ID: fleet.NewID(), ManagementID: object.ManagementID, CreatedAt: e.Now()}
	c.SetSource(source)

	full := object.ManagementName + "/" + source.Namespace + "/" + source.Name
	for _, c.Name = range []string{source.Name, object.ManagementName + "/" + source.Name, full, full + "/" + c.ID} {
		if taken, err := e.NameTaken(ctx, c.Name); err != nil {
			return err
		} else if !taken {
			break
		}
	}
	e.recheck(c.ID)
	return e.AddCluster(ctx, c, c.Event(c.CreatedAt, fleet.System, "cluster.discover", "Discovered "+object.String()))
}

// store saves a cluster, once it follows the Cluster object that it should. It forgets a missing one that nobody would miss.
func (e *editor) store(ctx context.Context, c *fleet.Cluster, why ...fleet.Event) error {
	if next, due := c.Successor(); due {
		planned := c.UpgradedByClusterAPI()
		why = append(why, c.Adopt(next, fleet.System, e.Now()))
		if err := e.failUpgrade(ctx, *c, planned, c.WhyPlanIsVoid()); err != nil {
			return err
		}
		e.recheck(c.ID)
	}
	if gone, err := e.dispensable(ctx, *c); err != nil {
		return err
	} else if gone {
		return e.forget(ctx, *c, c.Event(e.Now(), fleet.System, "cluster.gone", c.Problem))
	}
	if err := e.SaveCluster(ctx, *c, why...); err != nil {
		return err
	}
	return e.review(ctx, e.Tx, c.ID)
}

// dispensable reports whether a cluster is missing, has no claim and no history, and is not about to be found again.
func (e *editor) dispensable(ctx context.Context, c fleet.Cluster) (bool, error) {
	if !c.Missing() || c.VPCID != "" {
		return false, nil
	}
	history, err := e.HasHistory(ctx, c.ID)
	if err != nil || history || c.Report.Identity == "" {
		return !history, err
	}
	namesake, err := e.HasUnidentified(ctx, c.Source.Name)
	return !namesake, err
}

// forget deletes an entry. Its copies still exist, so each gets an entry of its own.
func (e *editor) forget(ctx context.Context, c fleet.Cluster, why fleet.Event) error {
	err := e.DeleteCluster(ctx, c.ID, why)
	for i := 0; err == nil && i < len(c.Discovery.Copies); i++ {
		err = e.add(ctx, c.Discovery.Copies[i])
	}
	return err
}

// orphan takes its Cluster object from a cluster, which then follows a copy, falls back on its import, or is missing.
func (e *editor) orphan(ctx context.Context, c *fleet.Cluster, why string) error {
	planned, action := c.UpgradedByClusterAPI(), "cluster.detach"
	c.Orphan(why, e.Now())
	remedy := ": once Slipway has found the cluster again, request the upgrade again, which does what is left"
	if next, moved := c.Successor(); moved {
		remedy = fmt.Sprintf(", and %s has taken its place: request the upgrade again, which does what is left", next)
	} else if c.Missing() {
		action, c.Outage = "cluster.missing", fleet.Outage{Announced: true}
	}
	if err := e.failUpgrade(ctx, *c, planned, why+remedy); err != nil {
		return err
	}
	return e.store(ctx, c, c.Event(e.Now(), fleet.System, action, why))
}

// failUpgrade ends an upgrade that was planned on objects which the cluster no longer follows. An approval covers those very objects.
func (e *editor) failUpgrade(ctx context.Context, c fleet.Cluster, planned bool, why string) error {
	if c.UpgradeID == "" || !planned {
		return nil
	}
	_, err := e.ChangeUpgrade(ctx, c.UpgradeID, func(u *fleet.Upgrade) error { u.Fail(why, e.Now()); return nil })
	return err
}

// split parts a cluster from a Cluster object that now leads to another one, which is then discovered anew.
func (e *editor) split(ctx context.Context, c *fleet.Cluster) error {
	object := fleet.Copy{ManagementID: c.ManagementID, ManagementName: c.ManagementName, Source: c.Source}
	if err := e.orphan(ctx, c, object.String()+" now leads to a different cluster"); err != nil {
		return err
	}
	if c.Imported() {
		e.recheck(c.ID)
	}
	return e.add(ctx, object)
}

// firstTwin returns the entry that c is a duplicate of, or the zero Cluster. A newcomer comes after all others, however old it is.
func (e *editor) firstTwin(ctx context.Context, c fleet.Cluster, newcomer bool) (first fleet.Cluster, err error) {
	twins, err := e.Twins(ctx, c)
	for _, twin := range twins {
		if (newcomer || twin.Precedes(c)) && (first.ID == "" || twin.Precedes(first)) {
			first = twin
		}
	}
	return first, err
}

// merge stores the one entry that takes the place of two.
func (e *editor) merge(ctx context.Context, merged, first, duplicate fleet.Cluster) error {
	gone := duplicate
	if merged.ID != first.ID {
		gone = first
		if err := e.handOver(ctx, first.ID, &merged); err != nil {
			return err
		}
	}
	message := fmt.Sprintf("Merged the entry %s (%s), which is the same cluster", gone.Name, gone.ID)
	if err := e.MergeCluster(ctx, gone.ID, merged, merged.Event(e.Now(), fleet.System, "cluster.merge", message)); err != nil {
		return err
	}
	e.recheck(gone.ID) // which stops its watch
	e.recheck(merged.ID)
	return e.store(ctx, &merged)
}

// handOver leaves what goes by an import's ID to the entry that it is merged into: its sealed credential, and the copies that it manages.
func (e *editor) handOver(ctx context.Context, id string, heir *fleet.Cluster) error {
	described, err := e.DescribedIn(ctx, id)
	if err != nil {
		return err
	}
	for _, c := range described {
		if c.ReplaceManagement(id, *heir); c.ID != id {
			err = cmp.Or(err, e.SaveCluster(ctx, c))
		}
	}
	heir.ReplaceManagement(id, *heir)

	credential, failure := e.Credential(ctx, id)
	if err != nil || fault.CodeOf(failure) == fault.NotFound {
		return err
	} else if failure != nil {
		return failure
	}
	kubeconfig, err := e.Key.Open(credential.Sealed, id)
	if err != nil {
		return fmt.Errorf("unseal the kubeconfig of cluster %s: %w", id, err)
	}
	return e.SetCredential(ctx, fleet.Credential{ClusterID: heir.ID, Sealed: e.Key.Seal(kubeconfig, heir.ID)})
}
