package db

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"sync"

	"slipway/internal/fault"
	"slipway/internal/fleet"
	"slipway/internal/selector"
)

// readinessCache holds every cluster's readiness as of a revision. Counting and grouping a fleet takes all of it,
// and decoding that for each page would take many times as long as the page.
type readinessCache struct {
	mu       sync.Mutex
	revision int64
	sorted   []*fleet.ClusterReadiness // replaced on a change, never edited, since readers hold it
}

// FleetReadiness returns the readiness and the add-ons of the clusters that the query's Selector, Search and ClusterID pick, by name.
// The values are shared between readers.
func (r Reader) FleetReadiness(ctx context.Context, q fleet.Query) ([]*fleet.ClusterReadiness, error) {
	sel, err := selector.Parse(q.Selector)
	if err != nil {
		return nil, err
	}
	whole, cache := r, r.readiness
	if r.limit != nil {
		whole = r.limit.whole
	}
	if cache == nil { // a transaction may see what never commits
		cache = new(readinessCache)
	}
	everyone, err := cache.read(ctx, whole)
	if err != nil {
		return nil, err
	}

	var found map[string]bool
	if strings.TrimSpace(q.Search) != "" {
		where := clusters.narrow(filter{}, fleet.Query{Search: q.Search})
		if where.err != nil {
			return nil, where.err
		}
		ids, err := all(ctx, whole, itself[string], "SELECT c.id FROM "+clusters.from+" "+where.String(), where.args...)
		if err != nil {
			return nil, err
		}
		found = make(map[string]bool, len(ids))
		for _, id := range ids {
			found[id] = true
		}
	}
	visible, selected := func(map[string]string) bool { return true }, sel.Matcher()
	if r.limit != nil {
		visible = r.limit.visible.Matcher()
	}
	return slices.DeleteFunc(slices.Clone(everyone), func(c *fleet.ClusterReadiness) bool {
		return !visible(c.Labels) || !selected(c.Labels) || found != nil && !found[c.ID] || q.ClusterID != "" && c.ID != q.ClusterID
	}), nil
}

// read brings the cache up to date. It reads the revisions first, so a cluster that changes meanwhile is read again the next time.
func (cache *readinessCache) read(ctx context.Context, r Reader) ([]*fleet.ClusterReadiness, error) {
	cache.mu.Lock()
	defer cache.mu.Unlock()
	type change struct {
		revision  int64
		clusterID string
	}
	changes, err := all(ctx, r, func(c *change) []any { return []any{&c.revision, &c.clusterID} },
		`SELECT revision, cluster_id FROM readiness_changes WHERE revision > ? ORDER BY revision`, cache.revision)
	if err != nil || len(changes) == 0 {
		return cache.sorted, err
	}
	fresh, err := r.readReadiness(ctx, `c.id IN (SELECT cluster_id FROM readiness_changes WHERE revision > ?)`, cache.revision)
	if err != nil {
		return nil, err
	}
	stale := make(map[string]bool, len(changes))
	for _, c := range changes {
		stale[c.clusterID] = true
	}
	for _, c := range fresh {
		stale[c.ID] = true
	}
	kept := slices.DeleteFunc(slices.Clone(cache.sorted), func(c *fleet.ClusterReadiness) bool { return stale[c.ID] })
	cache.sorted, cache.revision = slices.Concat(kept, fresh), changes[len(changes)-1].revision
	slices.SortFunc(cache.sorted, (*fleet.ClusterReadiness).CompareName)
	return cache.sorted, nil
}

func (r Reader) readReadiness(ctx context.Context, where string, args ...any) ([]*fleet.ClusterReadiness, error) {
	type row struct {
		cluster fleet.Cluster
		addons  fleet.AddonScan
		record  fleet.ReadinessRecord
	}
	rows, err := all(ctx, r, func(r *row) []any { return append(clusters.fields(&r.cluster), asJSON(&r.addons), asJSON(&r.record)) },
		`SELECT `+clusters.columns+`, coalesce(addons.scan, '{}'), coalesce(readiness.record, '{}') FROM `+clusters.from+`
		LEFT JOIN addons ON addons.cluster_id = c.id LEFT JOIN readiness ON readiness.cluster_id = c.id WHERE `+where, args...)
	found := make([]*fleet.ClusterReadiness, len(rows))
	for i := range rows {
		r.attachDrivers(&rows[i].cluster)
		found[i] = fleet.NewClusterReadiness(rows[i].cluster, rows[i].addons, rows[i].record)
	}
	return found, err
}

// ClusterReadiness returns one cluster's readiness and add-ons, which the caller may change.
func (r Reader) ClusterReadiness(ctx context.Context, id string) (*fleet.ClusterReadiness, error) {
	found, err := r.readReadiness(ctx, `c.id = ?`, id)
	if err != nil || len(found) == 0 {
		return nil, cmp.Or(err, fault.Errorf(fault.NotFound, "there is no such cluster"))
	}
	return found[0], nil
}

// ChangeReadiness applies change to a cluster's stored readiness.
func (t Tx) ChangeReadiness(ctx context.Context, id string, change func(*fleet.ClusterReadiness)) error {
	c, err := t.ClusterReadiness(ctx, id)
	if err != nil {
		return err
	}
	change(c)
	if err := t.exec(ctx, `INSERT OR REPLACE INTO readiness (cluster_id, record) VALUES (?, ?)`, id, asJSON(&c.ReadinessRecord)); err != nil {
		return err
	}
	return t.exec(ctx, `INSERT INTO readiness_changed VALUES (?)`, id)
}

// SetAddons stores a scan, unless the cluster is gone or a later scan has replaced the previous one.
func (t Tx) SetAddons(ctx context.Context, id string, previous, scan fleet.AddonScan) error {
	err := t.exec(ctx, `INSERT INTO addons (cluster_id, scanned_at, scan) SELECT id, ?2, ?3 FROM clusters WHERE id = ?1
		ON CONFLICT DO UPDATE SET scanned_at = ?2, scan = ?3 WHERE scanned_at = ?4 OR scanned_at < ?2`, id, millis{&scan.At}, asJSON(&scan), millis{&previous.At})
	if err != nil {
		return err
	}
	return t.exec(ctx, `INSERT INTO readiness_changed VALUES (?)`, id)
}
