package jobs

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"reflect"
	"strings"

	"slipway/db"
	"slipway/internal/auth"
	"slipway/internal/fleet"
)

// follow keeps a watch on a management cluster for as long as it answers.
// After an outage a new watch begins at once, where the old one would sit out its backoff.
// One also begins when a kind is installed or removed, or the right to list it is given or taken.
func (s *Clusters) follow(ctx context.Context, management fleet.Cluster, seen inspection) {
	if management.Problem != "" || management.Report.ClusterAPI == "" {
		s.followers.stop(management.ID)
		return
	}
	subject := strings.Join(seen.watchable, " ") + auth.HashToken(string(seen.kubeconfig))
	s.followers.ensure(ctx, management.ID, subject, func(ctx context.Context) error {
		return s.Discoverer.Follow(ctx, seen.kubeconfig, func(sources []fleet.Source) error {
			return s.discovered(ctx, management, sources)
		})
	})
}

// discovered makes the database agree with a complete report of a management cluster's clusters.
func (s *Clusters) discovered(ctx context.Context, management fleet.Cluster, sources []fleet.Source) error {
	var changed []string
	err := s.DB.Update(ctx, func(tx db.Tx) error {
		known, err := s.dropMissing(ctx, tx, management, sources)
		if err != nil {
			return err
		}
		for _, source := range sources {
			c, isKnown := known[source.UID]
			switch {
			case !isKnown:
				c, err = s.addDiscovered(ctx, tx, management, source)
			case sameSource(c.Source, source):
				continue
			default:
				c.Described(source)
				err = tx.SaveCluster(ctx, c)
			}
			if err != nil {
				return err
			}
			changed = append(changed, c.ID)
		}
		return nil
	})
	for _, id := range changed {
		s.queue.Add(id) // its Nodes have probably changed too
	}
	return cmp.Or(err, s.VPCs.resume(ctx)) // a cluster that is gone may have had a claim
}

// sameSource takes no labels and an empty set of them for the same thing, as storage does.
func sameSource(a, b fleet.Source) bool {
	sameLabels := maps.Equal(a.Labels, b.Labels)
	a.Labels, b.Labels = nil, nil
	return sameLabels && reflect.DeepEqual(a, b)
}

// dropMissing forgets the clusters whose objects are gone, and returns the rest by UID.
func (s *Clusters) dropMissing(ctx context.Context, tx db.Tx, management fleet.Cluster, sources []fleet.Source) (map[string]fleet.Cluster, error) {
	managed, err := tx.Managed(ctx, management.ID)
	if err != nil {
		return nil, err
	}
	present := make(map[string]bool, len(sources))
	for _, source := range sources {
		present[source.UID] = true
	}
	known := make(map[string]fleet.Cluster, len(managed))
	for _, c := range managed {
		if present[c.Source.UID] {
			known[c.Source.UID] = c
			continue
		}
		gone := fmt.Sprintf("Cluster %s/%s is no longer in %s", c.Source.Namespace, c.Source.Name, management.Name)
		if c.UpgradeID != "" {
			fail := func(u *fleet.Upgrade) error { u.Fail(gone, s.Now()); return nil }
			if _, err := tx.ChangeUpgrade(ctx, c.UpgradeID, fail); err != nil {
				return nil, err
			}
		}
		if err := tx.DeleteCluster(ctx, c.ID, c.Event(s.Now(), fleet.System, "cluster.gone", gone)); err != nil {
			return nil, err
		}
	}
	return known, nil
}

func (s *Clusters) addDiscovered(ctx context.Context, tx db.Tx, management fleet.Cluster, source fleet.Source) (fleet.Cluster, error) {
	c := fleet.Cluster{ID: fleet.NewID(), ManagementID: management.ID, CreatedAt: s.Now()}
	c.Described(source)

	full := management.Name + "/" + source.Namespace + "/" + source.Name
	for _, c.Name = range []string{source.Name, management.Name + "/" + source.Name, full, full + "/" + c.ID} {
		if taken, err := tx.NameTaken(ctx, c.Name); err != nil {
			return c, err
		} else if !taken {
			break
		}
	}
	message := fmt.Sprintf("Discovered Cluster %s/%s in %s", source.Namespace, source.Name, management.Name)
	return c, tx.AddCluster(ctx, c, c.Event(c.CreatedAt, fleet.System, "cluster.discover", message))
}
