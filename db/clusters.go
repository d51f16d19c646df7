package db

import (
	"context"
	"fmt"

	"slipway/internal/display"
	"slipway/internal/fleet"
	"slipway/internal/input"
)

// clusterState is derived on each read, so it is never stale. Missing and unreachable come first, because such a cluster must never look healthy.
const clusterState = `CASE
	WHEN c.missing_since != 0 THEN 'missing'
	WHEN c.problem != '' THEN 'unreachable'
	WHEN u.started_at > 0 THEN 'upgrading'
	WHEN c.checked_at = 0 THEN 'importing'
	ELSE 'stable' END`

// awaitedTool is [fleet.Upgrade.AwaitsCommit] in SQL: the GitOps tool that the upgrade u waits for, or empty.
const awaitedTool = `coalesce(CASE WHEN u.state = 'running' AND u.unobserved_since = 0 THEN (
	SELECT u.plan -> 'steps' -> step.key ->> 'git' FROM json_each(u.progress) step WHERE step.value ->> 'awaitsCommit') END, '')`

// awaitsMerge is [fleet.Upgrade.AwaitsMerge] in SQL.
const awaitsMerge = `CASE WHEN u.state = 'running' AND u.unobserved_since = 0 THEN EXISTS (
	SELECT 1 FROM json_each(u.progress) WHERE value ->> 'awaitsCommit' AND value -> 'pullRequests' IS NOT NULL AND value -> 'awaitsTool' IS NULL) ELSE 0 END`

// acceptsInstallations ignores warnings, because warnings never block.
const acceptsInstallations = `c.allow_installations AND ` + clusterState + ` IN ('stable', 'upgrading')`

// approvedRollout selects an approved, active rollout of the cluster c. A limited role learns of its ID even if it cannot open it.
const approvedRollout = `(SELECT r.id FROM members rm JOIN main.rollouts r ON r.id = rm.rollout_id WHERE rm.cluster_id = c.id AND rm.reserved AND r.started_at > 0)`

// clusterRollout selects the RolloutID, Reserved and QueuedUpgradeID of the cluster c.
const clusterRollout = `coalesce(` + approvedRollout + `, (SELECT rollout_id FROM members WHERE cluster_id = c.id AND reserved), ''), ` + approvedRollout + ` IS NOT NULL,
	coalesce((SELECT q.id FROM main.upgrades q INDEXED BY upgrades_unfinished WHERE q.cluster_id = c.id AND q.ended_at = 0 AND q.rollout_id != '' AND q.started_at = 0), '')`

// labelWords is the labels of the cluster c as key=value words. An index cannot use json_each, and a valid label has nothing that JSON escapes.
const labelWords = `iif(c.labels GLOB '{"*', replace(replace(substr(c.labels, 3, length(c.labels) - 4), '":"', '='), '","', ' '), '')`

var clusters = table[fleet.Cluster]{
	columns: `c.id, c.name, c.labels, c.kind, ` + clusterState + `, c.version, coalesce(c.management_id, ''), coalesce(m.name, ''),
		c.source, c.report, c.problem, coalesce(u.id, ''), coalesce(u.kind, ''), c.created_at, c.checked_at, c.seen_at,
		c.access, c.hosted, c.allow_installations, c.utilities, coalesce(v.vpc_id, ''), ` + clusterRollout + `,
		c.also_imported, c.own_labels, c.missing_since, c.discovery, c.version_tool, c.outage, ` + awaitedTool + `, ` + awaitsMerge + `, ` + clusterWarnings,
	from: `clusters c
		LEFT JOIN clusters m ON m.id = c.management_id
		LEFT JOIN upgrades u ON u.cluster_id = c.id AND u.ended_at = 0 AND (u.rollout_id = '' OR u.started_at > 0)
		LEFT JOIN claims v ON v.cluster_id = c.id AND v.state IN ('claiming', 'claimed')`,
	fields: func(c *fleet.Cluster) []any {
		return []any{
			&c.ID, &c.Name, asJSON(&c.Labels), &c.Kind, &c.State, &c.Version, &c.ManagementID, &c.ManagementName,
			asJSON(&c.Source), asJSON(&c.Report), &c.Problem, &c.UpgradeID, &c.UpgradeKind, millis{&c.CreatedAt}, millis{&c.CheckedAt}, millis{&c.SeenAt},
			asJSON(&c.Access), asJSON(&c.Hosted), &c.AllowInstallations, asJSON(&c.Utilities), &c.VPCID, &c.RolloutID, &c.Reserved, &c.QueuedUpgradeID,
			&c.AlsoImported, asJSON(&c.OwnLabels), millis{&c.MissingSince}, asJSON(&c.Discovery), &c.VersionTool, asJSON(&c.Outage), &c.AwaitedTool, &c.AwaitsMerge, asJSON(&c.Warnings),
		}
	},
	name: "clusters",
	id:   `c.id`,
	text: `concat_ws(' ', c.name || ' ' || c.version || ' ' || ` + labelWords + `, v.vpc_id)`,
	// The empty string makes SQLite choose clusters_listed, and not the unique index of names.
	sorts:       map[string]string{"name": `c.name_key || ''`, "kind": `c.kind`, "state": clusterState, "version": `c.version_key`, "seen": `c.seen_at`},
	defaultSort: "name",
}

// Cluster returns one cluster.
func (r Reader) Cluster(ctx context.Context, id string) (fleet.Cluster, error) {
	return one(ctx, r, "cluster", clusters.fields, clusters.query(`WHERE c.id = ?`), id)
}

// Clusters lists clusters by name. The query's ClusterID selects the clusters of that management cluster.
func (r Reader) Clusters(ctx context.Context, q fleet.Query) (fleet.List[fleet.Cluster], error) {
	return r.listClusters(ctx, q, filter{})
}

// ClustersAmong is Clusters, narrowed to those with these IDs.
func (r Reader) ClustersAmong(ctx context.Context, q fleet.Query, ids []string) (fleet.List[fleet.Cluster], error) {
	return r.listClusters(ctx, q, filter{}.and(`c.id IN (SELECT value FROM json_each(?))`, asJSON(&ids)))
}

// MemberClusters returns the clusters of a rollout, by ID.
func (r Reader) MemberClusters(ctx context.Context, rollout *fleet.Rollout) (map[string]fleet.Cluster, error) {
	ids := display.Strings(rollout.Members, func(m *fleet.Member) string { return m.ClusterID })
	found, err := all(ctx, r, clusters.fields, clusters.query(`WHERE c.id IN (SELECT value FROM json_each(?))`), asJSON(&ids))
	byID := make(map[string]fleet.Cluster, len(found))
	for _, c := range found {
		byID[c.ID] = c
	}
	return byID, err
}

func (r Reader) listClusters(ctx context.Context, q fleet.Query, where filter) (fleet.List[fleet.Cluster], error) {
	state, err1 := input.ParseChoice("state", q.State, fleet.ClusterStates)
	kind, err2 := input.ParseChoice("kind", q.Kind, r.Drivers.Kinds())
	where = r.withCalendar(ctx, where.check(err1, err2), q.Calendar)
	if q.Accepting != nil {
		where = where.and(`(`+acceptsInstallations+`) = ?`, *q.Accepting)
	}
	if state == fleet.Upgrading { // few are, and this finds them by an index
		where = where.and(`c.id IN (SELECT cluster_id FROM main.upgrades INDEXED BY upgrades_under_way WHERE ended_at = 0 AND started_at > 0)`)
	}
	if state == fleet.Unreachable || state == fleet.Missing { // the overview page lists these, so they have an index
		where = where.and(`c.problem != '' AND (c.missing_since != 0) = ?`, state == fleet.Missing)
	} else {
		noteSort(ctx, q.Sort) // the others have failed their last check, so their times stand still
		where = where.given(clusterState+` = ?`, string(state))
	}
	return clusters.list(ctx, r, q, where.given(`c.kind = ?`, string(kind)).given(`c.management_id = ?`, q.ClusterID))
}

// withCalendar selects the clusters of one support calendar, if one is given.
func (r Reader) withCalendar(ctx context.Context, where filter, typed string) filter {
	id, err := input.ParseChoice("calendar", typed, r.Drivers.CalendarIDs())
	if err != nil || id == "" {
		return where.check(err)
	}
	var keys []string
	groups, err := r.VersionGroups(ctx)
	for _, g := range groups {
		if c := g.Example; c.SupportCalendar().ID == id {
			keys = append(keys, fmt.Sprintf("%s %s %s", c.Kind, c.Hosted.Kind, c.Version))
		}
	}
	return where.and(`format('%s %s %s', c.kind, c.hosted ->> 'kind', c.version) IN (SELECT value FROM json_each(?))`, asJSON(&keys)).check(err)
}

// VersionGroups counts the clusters of each version and kind, newest first. Each group's example is its first cluster by name.
func (r Reader) VersionGroups(ctx context.Context) ([]fleet.VersionGroup, error) {
	return all(ctx, r, func(g *fleet.VersionGroup) []any {
		return []any{&g.Example.Version, &g.Example.Kind, asJSON(&g.Example.Hosted), new(string), &g.Clusters}
	}, `SELECT version, kind, `+hostedSummary+`, min(name_key), count(*) FROM clusters
		GROUP BY version_key, version, kind, hosted ->> 'kind' ORDER BY version_key DESC, version, kind, hosted ->> 'kind'`)
}

// ClusterIDs returns the ID of every cluster.
func (r Reader) ClusterIDs(ctx context.Context) ([]string, error) {
	return all(ctx, r, itself[string], `SELECT id FROM clusters ORDER BY management_id IS NOT NULL`)
}

// ManagedClusters returns every cluster that was discovered in a management cluster.
func (r Reader) ManagedClusters(ctx context.Context, managementID string) ([]fleet.Cluster, error) {
	return all(ctx, r, clusters.fields, clusters.query(`WHERE c.management_id = ?`), managementID)
}

// NameTaken reports whether a cluster has this name, in any letter case.
func (r Reader) NameTaken(ctx context.Context, name string) (bool, error) {
	return one(ctx, r, "cluster", itself[bool], `SELECT EXISTS (SELECT 1 FROM clusters WHERE name_key = ?)`, Fold(name))
}

// Versions counts the clusters at each version, newest first.
func (r Reader) Versions(ctx context.Context) ([]fleet.VersionCount, error) {
	return all(ctx, r, func(v *fleet.VersionCount) []any { return []any{&v.Version, &v.Clusters} },
		`SELECT version, count(*) FROM clusters GROUP BY version_key, version ORDER BY version_key DESC, version`)
}

// AddCluster stores a new cluster.
func (t Tx) AddCluster(ctx context.Context, c fleet.Cluster, why ...fleet.Event) error {
	err := t.audited(ctx, why, `
		INSERT INTO clusters (id, name, name_key, labels, kind, version, version_key, management_id, source, report, problem, created_at, checked_at, seen_at,
			access, hosted, allow_installations, utilities, also_imported, own_labels, missing_since, discovery, version_tool, outage)
		VALUES (?, ?, ?, ?, ?, ?, ?, nullif(?, ''), ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)`,
		c.ID, c.Name, Fold(c.Name), asJSON(&c.Labels), c.Kind, c.Version, versionKey(c.Version), c.ManagementID,
		asJSON(&c.Source), asJSON(&c.Report), c.Problem, millis{&c.CreatedAt}, millis{&c.CheckedAt}, millis{&c.SeenAt},
		asJSON(&c.Access), asJSON(&c.Hosted), c.AllowInstallations, asJSON(&c.Utilities),
		c.AlsoImported, asJSON(&c.OwnLabels), millis{&c.MissingSince}, asJSON(&c.Discovery), c.VersionTool, asJSON(&c.Outage))
	return ifTaken(err, "Slipway already has this cluster, or one named %s", c.Name)
}

// The columns of a cluster that change, but for the times of its checks, and their parameters.
const (
	mutableColumns = `(kind, labels, version, version_key, source, report, problem, access, hosted, allow_installations, utilities,
		management_id, also_imported, own_labels, missing_since, discovery, version_tool, outage)`
	mutableValues = `(?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, nullif(?, ''), ?, ?, ?, ?, ?, ?)`
)

// SaveCluster stores the mutable fields of a cluster. The cluster must have been read in this transaction.
func (t Tx) SaveCluster(ctx context.Context, c fleet.Cluster, why ...fleet.Event) error {
	args := []any{
		c.ID, millis{&c.CheckedAt}, millis{&c.SeenAt},
		c.Kind, asJSON(&c.Labels), c.Version, versionKey(c.Version), asJSON(&c.Source), asJSON(&c.Report), c.Problem,
		asJSON(&c.Access), asJSON(&c.Hosted), c.AllowInstallations, asJSON(&c.Utilities),
		c.ManagementID, c.AlsoImported, asJSON(&c.OwnLabels), millis{&c.MissingSince}, asJSON(&c.Discovery), c.VersionTool, asJSON(&c.Outage),
	}
	if len(why) == 0 { // most checks succeed like the one before, and find nothing new
		moved, err := t.moveSeenAt(ctx, "clusters", c.ID, c.SeenAt, `UPDATE clusters SET checked_at = ?2, seen_at = ?3
			WHERE id = ?1 AND ?2 = ?3 AND checked_at = seen_at AND seen_at BETWEEN 1 AND ?3 AND `+mutableColumns+` IS `+mutableValues, args...)
		if moved || err != nil {
			return err
		}
	}
	return t.audited(ctx, why, `UPDATE clusters SET checked_at = ?2, seen_at = ?3, `+mutableColumns+` = `+mutableValues+` WHERE id = ?1`, args...)
}

// DeleteCluster deletes a cluster, its credential, and the clusters that were discovered in it. A trigger starts the release of their VPC claims.
func (t Tx) DeleteCluster(ctx context.Context, id string, why fleet.Event) error {
	return t.audited(ctx, []fleet.Event{why}, `DELETE FROM clusters WHERE id = ?`, id)
}

func versionKey(version string) string {
	v, _ := fleet.ParseVersion(version) // an unknown version sorts as the oldest
	return fmt.Sprintf("%04d.%04d.%04d", v.Major, v.Minor, v.Patch)
}
