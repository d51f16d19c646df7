package db

import (
	"context"
	"encoding/json"
	"slices"

	"slipway/internal/fleet"
	"slipway/internal/input"
)

var rollouts = table[fleet.Rollout]{
	columns: `id, name, version, patch, reverts, tolerance, requester_id, requester_name, created_at,
		plan_hash, state, status, started_at, ended_at, waves, tally, policy, approvals, exemption`,
	from: `rollouts`,
	fields: func(r *fleet.Rollout) []any {
		return append([]any{&r.ID, &r.Name, &r.Version, &r.Patch, &r.Reverts, &r.Tolerance, &r.Requester.ID, &r.Requester.Name, millis{&r.CreatedAt}}, mutableRolloutFields(r)...)
	},
	name:        "rollouts",
	id:          `id`,
	text:        `concat_ws(' ', name, iif(patch, 'patch', version), requester_name, status, (SELECT group_concat(member ->> 'clusterName', ' ') FROM members WHERE rollout_id = rollouts.id))`,
	sorts:       map[string]string{"requested": `created_at`, "name": `name COLLATE NOCASE`, "version": `version`, "state": `state`, "requester": `requester_name COLLATE NOCASE`},
	defaultSort: "-requested",
}

func mutableRolloutFields(r *fleet.Rollout) []any {
	return []any{
		&r.PlanHash, &r.State, &r.Status, millis{&r.StartedAt}, millis{&r.EndedAt},
		asJSON(&r.Waves), asJSON(&r.Counts), asJSON(&r.Policy), asJSON(&r.Approvals), asJSON(&r.WindowOverride),
	}
}

// members selects members with their upgrades. It parses an upgrade's progress, which is long, only if the state does not tell whether it has written.
const members = `SELECT ` + memberColumns + ` FROM members m LEFT JOIN upgrades u ON u.id = m.member ->> 'upgradeId' `

const memberColumns = `m.member, coalesce(u.state, ''), coalesce(u.status, ''), coalesce(u.started_at > 0, 0), coalesce(u.terms ->> 'covered', 0),
		CASE WHEN u.state = 'succeeded' THEN 1 WHEN u.started_at > 0 THEN EXISTS (SELECT 1 FROM json_each(u.progress) WHERE value ->> 'write' != '') ELSE 0 END,
		` + awaitedTool + `, ` + awaitsMerge + `, coalesce(CASE WHEN m.reserved THEN u.checks END, '{}')`

func memberFields(m *fleet.Member) []any {
	return []any{asJSON(m), &m.Upgrade.State, &m.Upgrade.Status, &m.Upgrade.Started, &m.Upgrade.CoveredByRollout, &m.Upgrade.Written, &m.Upgrade.AwaitedTool, &m.Upgrade.AwaitsMerge, asJSON(&m.Upgrade.Checks)}
}

// RolloutWithoutMembers returns one rollout without its members.
func (r Reader) RolloutWithoutMembers(ctx context.Context, id string) (fleet.Rollout, error) {
	return one(ctx, r, "rollout", rollouts.fields, rollouts.query(`WHERE id = ?`), id)
}

// RolloutState returns only a rollout's state, window override and approvals. Unlike its waves, these do not grow with the fleet.
func (r Reader) RolloutState(ctx context.Context, id string) (fleet.Rollout, error) {
	return one(ctx, r, "rollout", func(r *fleet.Rollout) []any {
		return []any{&r.State, asJSON(&r.WindowOverride), &r.PlanHash, asJSON(&r.Policy), asJSON(&r.Approvals)}
	}, `SELECT state, exemption, plan_hash, policy, approvals FROM rollouts WHERE id = ?`, id)
}

// Rollout returns one rollout with its members and their current counts.
func (r Reader) Rollout(ctx context.Context, id string) (fleet.Rollout, error) {
	rollout, err := r.RolloutWithoutMembers(ctx, id)
	if err != nil {
		return rollout, err
	}
	found, err := all(ctx, r, memberFields, members+`WHERE m.rollout_id = ? ORDER BY m.id`, id)
	for i := range found {
		rollout.Members = append(rollout.Members, &found[i])
	}
	rollout.Counts = fleet.CountMembers(rollout.Members)
	return rollout, err
}

// Rollouts lists rollouts without their members, newest first.
func (r Reader) Rollouts(ctx context.Context, q fleet.Query) (fleet.List[fleet.Rollout], error) {
	state, err := input.ParseChoice("state", q.State, fleet.RolloutStates)
	where := filter{err: err}.given(`state = ?`, string(state))
	if q.ClusterID != "" {
		where = where.and(`EXISTS (SELECT 1 FROM members WHERE rollout_id = rollouts.id AND cluster_id IN `+formerIDs+`)`, q.ClusterID, q.ClusterID)
	}
	return rollouts.list(ctx, r, q, where)
}

// ActiveRollouts returns every rollout that has not ended, without its members, oldest first.
func (r Reader) ActiveRollouts(ctx context.Context) ([]fleet.Rollout, error) {
	return all(ctx, r, rollouts.fields, rollouts.query(`WHERE ended_at = 0 ORDER BY created_at, id`))
}

// RolloutUpgrades returns every upgrade that a rollout has made, oldest first.
func (r Reader) RolloutUpgrades(ctx context.Context, id string) ([]fleet.Upgrade, error) {
	return all(ctx, r, upgrades.fields, upgrades.query(`WHERE rollout_id = ? AND rollout_id != '' ORDER BY created_at, id`), id)
}

// RolloutTimeline lists what happened to a rollout itself, newest first.
func (r Reader) RolloutTimeline(ctx context.Context, id string, q fleet.Query) (fleet.List[fleet.Event], error) {
	return events.list(ctx, r, q, filter{}.and(`rollout_id = ?`, id))
}

// RolloutRevertOf returns the latest rollout that was drafted to undo another, without its members.
func (r Reader) RolloutRevertOf(ctx context.Context, id string) (fleet.Rollout, error) {
	return one(ctx, r, "revert", rollouts.fields, rollouts.query(`WHERE reverts = ? ORDER BY ended_at = 0 DESC, created_at DESC LIMIT 1`), id)
}

// RolloutRevertUpgrades returns the upgrades of each rollout that reverts another, oldest first.
// There are several such rollouts if one was cancelled and another drafted.
func (r Reader) RolloutRevertUpgrades(ctx context.Context, id string) ([]fleet.Upgrade, error) {
	return all(ctx, r, upgrades.fields, upgrades.query(`
		WHERE rollout_id IN (SELECT id FROM rollouts WHERE reverts = ?) AND rollout_id != '' ORDER BY created_at, id`), id)
}

// Memberships returns a cluster's part in each active rollout, the approved ones first.
func (r Reader) Memberships(ctx context.Context, clusterID string) ([]fleet.Membership, error) {
	return all(ctx, r, func(m *fleet.Membership) []any { return append(memberFields(&m.Member), &m.RolloutID, &m.Approved) }, `
		SELECT `+memberColumns+`, r.id, r.started_at > 0
		FROM members m JOIN main.rollouts r ON r.id = m.rollout_id LEFT JOIN upgrades u ON u.id = m.member ->> 'upgradeId'
		WHERE m.cluster_id = ? AND m.reserved ORDER BY r.started_at = 0, m.id`, clusterID)
}

// Reservation returns a cluster's part in an approved rollout that has yet to upgrade it. Its RolloutID is empty if there is none.
func (r Reader) Reservation(ctx context.Context, clusterID string) (fleet.Membership, error) {
	all, err := r.Memberships(ctx, clusterID)
	if i := slices.IndexFunc(all, func(m fleet.Membership) bool { return m.Approved && m.Pending() }); i >= 0 {
		return all[i], err
	}
	return fleet.Membership{}, err
}

// HadCNI reports whether the preflight of a cluster's latest upgrade found a CNI that Slipway knows.
func (r Reader) HadCNI(ctx context.Context, clusterID string) (bool, error) {
	return one(ctx, r, "upgrade", itself[bool],
		`SELECT coalesce((SELECT preflight ->> 'hadCni' FROM upgrades WHERE cluster_id = ? ORDER BY created_at DESC LIMIT 1), 0)`, clusterID)
}

// Candidates returns the fields of every cluster that waves select by, sorted by name.
func (r Reader) Candidates(ctx context.Context) ([]fleet.Candidate, error) {
	return all(ctx, r, func(c *fleet.Candidate) []any {
		return []any{&c.ID, &c.Name, asJSON(&c.Labels), &c.Version, &c.RolloutID}
	}, `
		SELECT c.id, c.name, c.labels, c.version, coalesce((
			SELECT r.id FROM members m JOIN main.rollouts r ON r.id = m.rollout_id WHERE m.cluster_id = c.id AND m.reserved AND r.started_at > 0 AND NOT r.patch), '')
		FROM clusters c ORDER BY c.name_key`)
}

// AddRollout stores a new rollout with its members and its events.
func (t Tx) AddRollout(ctx context.Context, r *fleet.Rollout) error {
	r.Counts = fleet.CountMembers(r.Members)
	err := t.exec(ctx, `INSERT INTO rollouts (`+rollouts.columns+`) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)`, rollouts.fields(r)...)
	for i := 0; err == nil && i < len(r.Members); i++ {
		m := r.Members[i]
		err = t.exec(ctx, `INSERT INTO members (rollout_id, cluster_id, reserved, member) VALUES (?, ?, ?, ?)`, r.ID, m.ClusterID, m.TakesPart(), asJSON(m))
	}
	if err != nil {
		return err
	}
	return t.Record(ctx, r.Events...)
}

// SaveMember stores a member of an active rollout. A member that is left out or skipped no longer reserves its cluster.
func (t Tx) SaveMember(ctx context.Context, rolloutID string, m *fleet.Member) error {
	return t.exec(ctx, `UPDATE members SET member = ?, reserved = reserved AND ? WHERE rollout_id = ? AND cluster_id = ?`,
		asJSON(m), m.TakesPart(), rolloutID, m.ClusterID)
}

// ChangeRollout loads a rollout, applies change, and stores the result with its new events.
func (t Tx) ChangeRollout(ctx context.Context, id string, change func(*fleet.Rollout) error) (fleet.Rollout, error) {
	r, err := t.Rollout(ctx, id)
	if err != nil {
		return r, err
	}
	before := make([]string, len(r.Members))
	for i, m := range r.Members {
		before[i] = encoded(m)
	}
	err = change(&r)
	for i := 0; err == nil && i < len(r.Members); i++ {
		if encoded(r.Members[i]) != before[i] {
			err = t.SaveMember(ctx, id, r.Members[i])
		}
	}
	if err == nil && r.State.Final() {
		err = t.exec(ctx, `UPDATE members SET reserved = 0 WHERE rollout_id = ? AND reserved`, id)
	}
	if err != nil {
		return r, err
	}
	r.Counts = fleet.CountMembers(r.Members)
	return r, t.audited(ctx, r.Events, `
		UPDATE rollouts SET plan_hash = ?, state = ?, status = ?, started_at = ?, ended_at = ?, waves = ?, tally = ?, policy = ?, approvals = ?, exemption = ?
		WHERE id = ?`, append(mutableRolloutFields(&r), id)...)
}

func encoded(m *fleet.Member) string {
	text, _ := json.Marshal(m) // if it fails, so does saving it
	return string(text)
}
