package db

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"slipway/internal/fault"
	"slipway/internal/fleet"
	"slipway/internal/selector"
)

// FleetReadiness returns the readiness and the add-ons of the clusters that the query's Selector, Search and ClusterID pick, by name.
// The values are shared between readers.
func (r Reader) FleetReadiness(ctx context.Context, q fleet.Query) ([]*fleet.ClusterReadiness, error) {
	sel, err := selector.Parse(q.Selector)
	if err != nil {
		return nil, err
	}
	whole, cache := r.unlimited(), new(readinessCache)
	if r.caches != nil {
		cache = &r.caches.readiness
	}
	everyone, err := cache.read(ctx, whole)
	if err != nil {
		return nil, err
	}

	if r.limit == nil && q.Selector+q.Search+q.ClusterID == "" {
		return slices.Clone(everyone), nil
	}

	var found map[string]bool
	if strings.TrimSpace(q.Search) != "" {
		where := filter{}.containing(clusters.text, q.Search)
		if where.err != nil {
			return nil, where.err
		}
		if found, err = idSet(ctx, whole.throttled(), "SELECT c.id FROM "+clusters.from+" "+where.String(), where.args...); err != nil {
			return nil, err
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

func (r Reader) readReadiness(ctx context.Context, where string, args ...any) ([]*fleet.ClusterReadiness, error) {
	type row struct {
		cluster fleet.Cluster
		addons  fleet.AddonScan
		record  fleet.ReadinessRecord
	}
	// Each cluster is dropped as soon as it is read, so the first read of a fleet does not hold them all.
	var found []*fleet.ClusterReadiness
	err := each(ctx, r, func(r *row) []any { return append(clusters.fields(&r.cluster), asJSON(&r.addons), asJSON(&r.record)) }, func(row row) {
		r.attachDrivers(&row.cluster)
		found = append(found, fleet.NewClusterReadiness(row.cluster, row.addons, row.record))
	}, `SELECT `+clusters.columns+`, coalesce(addons.scan, '{}'), coalesce(readiness.record, '{}') FROM `+clusters.from+`
		LEFT JOIN addons ON addons.cluster_id = c.id LEFT JOIN readiness ON readiness.cluster_id = c.id WHERE `+where, args...)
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
