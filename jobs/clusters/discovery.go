package clusters

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
	"time"

	"slipway/internal/fault"
	"slipway/internal/fleet"
)

// ensureWatch keeps a watch on a management cluster while it is reachable, and stops the watch otherwise.
// A new watch starts right after an outage, to skip the old one's backoff, and whenever the credentials or the watchable resources change.
// If the watch cannot list the clusters, their stored data is marked stale since lastSeen.
func (s *Service) ensureWatch(ctx context.Context, management fleet.Cluster, seen inspection, lastSeen time.Time) error {
	if management.Problem != "" || management.Report.ClusterAPI == "" {
		s.watches.Stop(management.ID)
		why := "the management cluster " + management.Name + " is unreachable"
		if management.Problem == "" {
			why = "the management cluster " + management.Name + " no longer serves Cluster API"
		}
		if stored, err := s.DB.DiscoveredIn(ctx, management.ID); err != nil || len(stored) == 0 && management.Discovery.Watch.IsZero() {
			return err
		}
		return s.applyListing(ctx, management.ID, fleet.Listing{Stale: fleet.Staleness{Since: lastSeen, Why: why}})
	}
	watchKey := strings.Join(seen.watchable, " ") + seen.target.CredentialsDigest()
	s.watches.Ensure(ctx, management.ID, watchKey, func(ctx context.Context) error {
		var previous fleet.Listing
		err := s.options.Discoverer.WatchClusters(ctx, seen.target, func(listing fleet.Listing) error {
			if listing.Complete {
				lastSeen = s.Now()
			} else {
				listing.Stale.Since = lastSeen
			}
			changed, only := changedSources(previous, listing)
			if previous = listing; !only {
				return s.applyListing(ctx, management.ID, listing)
			}
			return s.applyChanges(ctx, management.ID, listing, changed)
		})
		stopped := fleet.Staleness{Since: lastSeen, Why: "discovery has stopped: " + fault.MessageOf(err)}
		return errors.Join(err, s.applyListing(ctx, management.ID, fleet.Listing{Stale: stopped}))
	})
	return nil
}

// changedSources returns the UIDs of the Cluster objects that differ between two listings, and reports whether nothing else does.
func changedSources(before, after fleet.Listing) (uids []string, only bool) {
	if !before.Complete || !after.Complete || !before.Stale.IsZero() || !after.Stale.IsZero() || len(before.Sources) != len(after.Sources) {
		return nil, false
	}
	for i, source := range after.Sources {
		if source.UID != before.Sources[i].UID {
			return nil, false
		} else if !sameSource(before.Sources[i], source) {
			uids = append(uids, source.UID)
		}
	}
	return uids, true
}

// applyListing updates the database to match a listing of a management cluster's Cluster objects.
func (s *Service) applyListing(ctx context.Context, managementID string, listing fleet.Listing) error {
	return s.update(ctx, func(tx *clusterTx) error {
		management, err := tx.recordWatchState(ctx, managementID, listing.Stale)
		if err != nil {
			return err
		}
		stored, err := tx.DiscoveredIn(ctx, managementID)
		if err != nil {
			return err
		}
		return tx.matchListing(ctx, management, newListingMatcher(management, listing, tx.Now()), stored)
	})
}

// applyChanges is applyListing for the objects with these UIDs alone, so that a roll of one cluster does not read every other.
func (s *Service) applyChanges(ctx context.Context, managementID string, listing fleet.Listing, uids []string) error {
	if len(uids) == 0 {
		return nil
	}
	return s.update(ctx, func(tx *clusterTx) error {
		management, err := tx.recordWatchState(ctx, managementID, listing.Stale)
		if err != nil {
			return err
		}
		stored, err := tx.DiscoveredAs(ctx, managementID, uids)
		if err != nil {
			return err
		}
		m := newListingMatcher(management, listing, tx.Now())
		m.Sources = make([]fleet.Source, len(uids)) // no other can be unknown
		for i, uid := range uids {
			m.Sources[i] = m.unmatched[uid]
		}
		return tx.matchListing(ctx, management, m, stored)
	})
}

func (tx *clusterTx) matchListing(ctx context.Context, management fleet.Cluster, m listingMatcher, stored []fleet.Cluster) (err error) {
	var changed []fleet.Cluster
	var orphans []string
	for _, c := range stored {
		switch differs, gone := m.update(&c); {
		case gone:
			orphans = append(orphans, c.ID)
			fallthrough
		case differs:
			changed = append(changed, c)
		}
	}
	// Add new objects first, since one of them may replace an object that was deleted.
	for _, source := range m.unknown() {
		if err := tx.add(ctx, fleet.Copy{ManagementID: management.ID, ManagementName: management.Name, Source: source}); err != nil {
			return err
		}
	}
	for _, c := range changed {
		switch {
		case slices.Contains(orphans, c.ID):
			err = tx.orphan(ctx, &c, fmt.Sprintf("%s is no longer in %s", c.Source.Object(), management.Name))
		case c.Discovered() && c.Source.Stale.IsZero() && len(c.Discovery.Copies) == 0:
			err = tx.SaveCluster(ctx, c) // the common case during a roll; the probe that follows updates the warnings
		default:
			err = tx.store(ctx, &c)
		}
		if err != nil {
			return err
		}
		if m.Complete {
			tx.enqueueAfter(c.ID, min(reprobeDelay(c), tx.options.Interval)) // its Nodes have probably changed too
		}
	}
	return nil
}

// reprobeDelay spaces out the probes of a large cluster, whose objects change every few seconds during a roll.
func reprobeDelay(c fleet.Cluster) time.Duration {
	const perHundredNodes = 3 * time.Second
	return time.Duration(c.Report.Nodes/100) * perHundredNodes
}

// recordWatchState records whether a management cluster's watch is stale, and returns that cluster.
func (tx *clusterTx) recordWatchState(ctx context.Context, id string, stale fleet.Staleness) (fleet.Cluster, error) {
	c, err := tx.Cluster(ctx, id)
	if err != nil {
		return c, err
	}
	if !c.Imported() {
		return c, fault.Errorf(fault.NotFound, "the import of %s was removed", c.Name)
	}
	if c.Discovery.Watch.Why == stale.Why {
		return c, nil
	}
	c.Discovery.Watch = c.Discovery.Watch.Merge(stale)
	return c, tx.store(ctx, &c)
}

// listingMatcher matches the Cluster objects of one listing with those that are stored.
type listingMatcher struct {
	fleet.Listing
	managementID string
	now          time.Time
	unmatched    map[string]fleet.Source // by UID
}

func newListingMatcher(management fleet.Cluster, listing fleet.Listing, now time.Time) listingMatcher {
	m := listingMatcher{listing, management.ID, now, make(map[string]fleet.Source, len(listing.Sources))}
	for _, source := range listing.Sources {
		m.unmatched[source.UID] = source
	}
	return m
}

// match merges a stored Source with its listed version. It reports false if the object was deleted.
func (m listingMatcher) match(stored fleet.Source) (fleet.Source, bool) {
	fresh, listed := m.unmatched[stored.UID]
	if delete(m.unmatched, stored.UID); !m.Complete {
		fresh, listed = stored, true
	}
	return stored.Merge(fresh, m.Stale, m.now), listed
}

// update brings a cluster's Source and its copies up to date.
func (m listingMatcher) update(c *fleet.Cluster) (differs, gone bool) {
	var copies []fleet.Copy
	for _, other := range c.Discovery.Copies {
		if other.ManagementID == m.managementID {
			source, listed := m.match(other.Source)
			if differs = differs || !listed || !sameSource(other.Source, source); !listed {
				continue
			}
			other.Source = source
		}
		copies = append(copies, other)
	}
	if c.Discovery.Copies = copies; !c.Discovered() || c.ManagementID != m.managementID {
		return differs, false
	}
	source, listed := m.match(c.Source)
	if !listed || sameSource(c.Source, source) {
		return differs, !listed
	}
	c.SetSource(source)
	return true, false
}

// unknown returns the listed objects that match no stored cluster, in listing order.
func (m listingMatcher) unknown() (sources []fleet.Source) {
	for _, source := range m.Sources {
		if _, is := m.unmatched[source.UID]; is {
			sources = append(sources, fleet.Source{}.Merge(source, m.Stale, m.now))
		}
	}
	return sources
}

// sameSource compares two Sources. Nil and empty labels are equal, as they are once stored.
func sameSource(a, b fleet.Source) bool {
	sameLabels := maps.Equal(a.Labels, b.Labels)
	a.Labels, b.Labels = nil, nil
	return sameLabels && reflect.DeepEqual(a, b)
}
