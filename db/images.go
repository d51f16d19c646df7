package db

import (
	"context"
	"reflect"
	"strings"

	"slipway/internal/fleet"
	"slipway/internal/input"
)

var images = table[fleet.ImageStatus]{
	columns: `i.status, c.seen_at`,
	from:    `images i LEFT JOIN clusters c ON c.id = i.cluster_id`,
	fields:  func(s *fleet.ImageStatus) []any { return []any{asJSON(s), millis{&s.SeenAt}} },
	name:    "images",
	id:      `i.cluster_key || char(1) || i.group_key`,
	text:    `i.words`,
	sorts: map[string]string{
		"behind":  `CASE i.state WHEN 'behind' THEN format('0 %015d', i.behind_since) WHEN 'unknown' THEN '1' ELSE '2' END`,
		"cluster": `i.cluster_key`,
		"image":   `coalesce(i.status ->> '$.runs.image', '')`,
	},
	defaultSort: "behind",
}

// Images lists what each group runs, the one that has been behind longest first. A query's State is a fleet.ImageState.
func (r Reader) Images(ctx context.Context, q fleet.Query) (fleet.List[fleet.ImageStatus], error) {
	state, err1 := input.ParseChoice("state", q.State, fleet.ImageStates)
	kind, err2 := input.ParseChoice("kind", q.Kind, r.Drivers.Kinds())
	return images.list(ctx, r, q, filter{}.check(err1, err2).given(`i.state = ?`, string(state)).given(`c.kind = ?`, string(kind)).given(`i.cluster_id = ?`, q.ClusterID))
}

// ClusterImages returns what each group of one cluster runs.
func (r Reader) ClusterImages(ctx context.Context, clusterID string) ([]fleet.ImageStatus, error) {
	return all(ctx, r, images.fields, images.query(`WHERE i.cluster_id = ? ORDER BY i.rowid`), clusterID)
}

// ImageCounts counts the groups in each state.
func (r Reader) ImageCounts(ctx context.Context) (map[fleet.ImageState]int, error) {
	return one(ctx, r, "count", fromJSON[map[fleet.ImageState]int],
		`SELECT json_group_object(state, n) FROM (SELECT state, count(*) AS n FROM images GROUP BY state)`)
}

// ChangeImages replaces the statuses of a cluster's groups with what change makes of them. Most probes change none, and then nothing is written.
func (t Tx) ChangeImages(ctx context.Context, clusterID string, change func(before []fleet.ImageStatus) []fleet.ImageStatus) error {
	before, err := all(ctx, t.Reader, fromJSON[fleet.ImageStatus], `SELECT status FROM images WHERE cluster_id = ? ORDER BY rowid`, clusterID)
	after := change(before)
	if err != nil || reflect.DeepEqual(before, after) {
		return err
	}
	err = t.exec(ctx, `DELETE FROM images WHERE cluster_id = ?`, clusterID)
	for i := 0; err == nil && i < len(after); i++ {
		s := &after[i]
		err = t.exec(ctx, `INSERT OR REPLACE INTO images (cluster_id, group_key, state, behind_since, status, cluster_key, words)
			VALUES (?1, ?2, ?3, ?4, ?5, (SELECT name_key FROM clusters WHERE id = ?1), (SELECT concat_ws(' ', name, ?2, ?6) FROM clusters WHERE id = ?1))`,
			clusterID, s.Kind+" "+s.Name, s.State, millis{&s.BehindSince}, asJSON(s), imageWords(s))
	}
	return err
}

func imageWords(s *fleet.ImageStatus) string {
	words := []string{s.Runs.Image, s.Runs.Version, s.Newest.Image}
	for _, system := range s.Systems {
		words = append(words, system.OS, system.Kernel, system.Runtime, system.Arch)
	}
	return strings.Join(words, " ")
}
