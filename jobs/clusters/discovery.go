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

// ensureWatch keeps a watch on a management cluster for as long as it answers.
// After an outage a new watch begins at once, because the old one would wait for its backoff.
// One also begins when a kind is installed or removed, or the right to list it is given or taken.
// Until a watch has listed the clusters, what is stored of them counts as no newer than lastSeen.
func (s *Service) ensureWatch(ctx context.Context, management fleet.Cluster, seen inspection, lastSeen time.Time) error {
	if management.Problem != "" || management.Report.ClusterAPI == "" {
		s.watches.Stop(management.ID)
		why := "the management cluster " + management.Name + " is unreachable"
		if management.Problem == "" {
			why = "the management cluster " + management.Name + " no longer serves Cluster API"
		}
		if described, err := s.DB.DescribedIn(ctx, management.ID); err != nil || len(described) == 0 && management.Discovery.Watch.IsZero() {
			return err
		}
		return s.applyListing(ctx, management.ID, fleet.Listing{Stale: fleet.Staleness{Since: lastSeen, Why: why}})
	}
	subject := strings.Join(seen.watchable, " ") + seen.target.CredentialsDigest()
	s.watches.Ensure(ctx, management.ID, subject, func(ctx context.Context) error {
		err := s.options.Discoverer.Follow(ctx, seen.target, func(listing fleet.Listing) error {
			if listing.Complete {
				lastSeen = s.Now()
			} else {
				listing.Stale.Since = lastSeen
			}
			return s.applyListing(ctx, management.ID, listing)
		})
		stopped := fleet.Staleness{Since: lastSeen, Why: "discovery has stopped: " + fault.MessageOf(err)}
		return errors.Join(err, s.applyListing(ctx, management.ID, fleet.Listing{Stale: stopped}))
	})
	return nil
}

// applyListing makes the database agree with what a management cluster says of its clusters.
func (s *Service) applyListing(ctx context.Context, managementID string, listing fleet.Listing) error {
	return s.update(ctx, func(tx *clusterTx) error {
		management, err := tx.recordWatchState(ctx, managementID, listing.Stale)
		if err != nil {
			return err
		}
		described, err := tx.DescribedIn(ctx, managementID)
		if err != nil {
			return err
		}
		r := newListingMatcher(management, listing, tx.Now())
		var changed []fleet.Cluster
		var orphans []string
		for _, c := range described {
			switch differs, gone := r.update(&c); {
			case gone:
				orphans = append(orphans, c.ID)
				fallthrough
			case differs:
				changed = append(changed, c)
			}
		}
		// New objects are added first, since one of them may turn out to be a cluster whose object has gone.
		for _, source := range r.unknown() {
			if err := tx.add(ctx, fleet.Copy{ManagementID: management.ID, ManagementName: management.Name, Source: source}); err != nil {
				return err
			}
		}
		for _, c := range changed {
			switch {
			case slices.Contains(orphans, c.ID):
				err = tx.orphan(ctx, &c, fmt.Sprintf("%s is no longer in %s", c.Source.Object(), management.Name))
			case c.Discovered() && c.Source.Stale.IsZero() && len(c.Discovery.Copies) == 0:
				err = tx.SaveCluster(ctx, c) // as in every step of every roll, so its warnings are left to its check
			default:
				err = tx.store(ctx, &c)
			}
			if err != nil {
				return err
			}
			if listing.Complete {
				tx.enqueue(c.ID) // its Nodes have probably changed too
			}
		}
		return nil
	})
}

// recordWatchState records how current a management cluster's watch is, and returns that cluster.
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
	r := listingMatcher{listing, management.ID, now, make(map[string]fleet.Source, len(listing.Sources))}
	for _, source := range listing.Sources {
		r.unmatched[source.UID] = source
	}
	return r
}

// match returns what to keep of a stored object, or false if that has gone.
func (r listingMatcher) match(stored fleet.Source) (fleet.Source, bool) {
	fresh, listed := r.unmatched[stored.UID]
	if delete(r.unmatched, stored.UID); !r.Complete {
		fresh, listed = stored, true
	}
	return stored.Merge(fresh, r.Stale, r.now), listed
}

// update brings a cluster's Source and its copies up to date.
func (r listingMatcher) update(c *fleet.Cluster) (differs, gone bool) {
	var copies []fleet.Copy
	for _, other := range c.Discovery.Copies {
		if other.ManagementID == r.managementID {
			source, listed := r.match(other.Source)
			if differs = differs || !listed || !sameSource(other.Source, source); !listed {
				continue
			}
			other.Source = source
		}
		copies = append(copies, other)
	}
	if c.Discovery.Copies = copies; !c.Discovered() || c.ManagementID != r.managementID {
		return differs, false
	}
	source, listed := r.match(c.Source)
	if !listed || sameSource(c.Source, source) {
		return differs, !listed
	}
	c.SetSource(source)
	return true, false
}

// unknown returns the objects that no cluster has matched, in the order of the listing.
func (r listingMatcher) unknown() (sources []fleet.Source) {
	for _, source := range r.Sources {
		if _, is := r.unmatched[source.UID]; is {
			sources = append(sources, fleet.Source{}.Merge(source, r.Stale, r.now))
		}
	}
	return sources
}

// sameSource takes no labels and an empty set of them for the same thing, as storage does.
func sameSource(a, b fleet.Source) bool {
	sameLabels := maps.Equal(a.Labels, b.Labels)
	a.Labels, b.Labels = nil, nil
	return sameLabels && reflect.DeepEqual(a, b)
}
