package db

import (
	"context"
	"slices"
	"strings"

	"slipway/internal/fault"
	"slipway/internal/fleet"
	"slipway/internal/input"
	"slipway/internal/vpc"
)

var vpcs = table[vpc.VPC]{
	columns:     `vpc`,
	from:        `vpcs`,
	fields:      fromJSON[vpc.VPC],
	name:        "vpcs",
	id:          `id`,
	text:        `words`,
	sorts:       map[string]string{"id": `id`, "name": `name COLLATE NOCASE`, "account": `account || ' ' || region || ' ' || name`, "region": `region`, "state": `state`},
	defaultSort: "account",
}

const claimColumns = `cluster_id, cluster_name, slot, state, owner, added_owner, confirmed, problem, changed_at, importing, heir`

func claimFields(c *vpc.Claim) []any {
	return []any{&c.ClusterID, &c.ClusterName, &c.Slot, &c.State, &c.Owner, &c.AddedOwner, &c.Confirmed, &c.Problem, millis{&c.ChangedAt}, &c.Importing, &c.Successor}
}

func (r Reader) addClaims(ctx context.Context, v *vpc.VPC) (err error) {
	// A cluster may be recognized as hosted after its claim, so the stored name is used only once the cluster is removed.
	v.Claims, err = all(ctx, r, func(c *vpc.Claim) []any { return append(claimFields(c), &c.RealName) }, `
		SELECT `+claimColumns+`, coalesce((SELECT hosted ->> 'name' FROM clusters WHERE id = cluster_id), real_name)
		FROM claims WHERE vpc_id = ? ORDER BY slot, cluster_id`, v.ID)
	return err
}

// VPC returns one VPC with its claims.
func (r Reader) VPC(ctx context.Context, id string) (vpc.VPC, error) {
	v, err := one(ctx, r, "VPC", vpcs.fields, vpcs.query(`WHERE id = ?`), id)
	if err == nil {
		err = r.addClaims(ctx, &v)
	}
	return v, err
}

// VPCs lists VPCs with their claims, by account, region and name.
func (r Reader) VPCs(ctx context.Context, q fleet.Query) (fleet.List[vpc.VPC], error) {
	state, err := input.ParseChoice("state", q.State, vpc.States)
	page, err := vpcs.list(ctx, r, q, filter{err: err}.and(`state != 'gone'`).given(`state = ?`, string(state)))
	for i := 0; err == nil && i < len(page.Items); i++ {
		err = r.addClaims(ctx, &page.Items[i])
	}
	return page, err
}

// VPCIDs returns the ID of every VPC in a scope.
func (r Reader) VPCIDs(ctx context.Context, scope fleet.Scope) ([]string, error) {
	return all(ctx, r, itself[string], `SELECT id FROM vpcs WHERE account = ? AND region = ?`, scope.Account, scope.Region)
}

// VPCsInTransition returns the IDs of the VPCs with a claim that is being made or released.
func (r Reader) VPCsInTransition(ctx context.Context) ([]string, error) {
	return all(ctx, r, itself[string], `SELECT DISTINCT vpc_id FROM claims WHERE state != 'claimed'`)
}

// UsedSinceImport reports whether a cluster was in a rollout, or a person has done anything to it besides importing it and claiming its VPC.
func (r Reader) UsedSinceImport(ctx context.Context, clusterID string) (bool, error) {
	return one(ctx, r, "cluster", itself[bool], `SELECT
		EXISTS (SELECT 1 FROM events WHERE cluster_id = ?1 AND actor != ?2 AND action NOT IN ('cluster.import', 'vpc.claim')) OR
		EXISTS (SELECT 1 FROM members WHERE cluster_id = ?1)`, clusterID, fleet.System)
}

// ChangeVPC loads a VPC, applies change, and stores the result with its claims and events. An unknown VPC starts with only its ID.
func (t Tx) ChangeVPC(ctx context.Context, id string, change func(*vpc.VPC) error) (vpc.VPC, error) {
	v, err := t.VPC(ctx, id)
	if fault.CodeOf(err) == fault.NotFound {
		v, err = vpc.VPC{ID: id, Gone: true}, nil
	}
	if err != nil {
		return v, err
	}
	if err := change(&v); err != nil {
		return v, err
	}

	if err := t.audited(ctx, v.Events, `DELETE FROM claims WHERE vpc_id = ?`, id); err != nil {
		return v, err
	}
	v.Events = nil
	if v.Gone && len(v.Claims) == 0 {
		return v, t.exec(ctx, `DELETE FROM vpcs WHERE id = ?`, id)
	}
	err = t.exec(ctx, `INSERT OR REPLACE INTO vpcs (id, account, region, name, state, words, vpc) VALUES (?, ?, ?, ?, ?, ?, ?)`,
		id, v.Scope.Account, v.Scope.Region, v.Name, v.State(), searchText(v), asJSON(&v))
	for i := 0; err == nil && i < len(v.Claims); i++ {
		c := &v.Claims[i]
		err = t.exec(ctx, `INSERT INTO claims (`+claimColumns+`, real_name, vpc_id) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)`, append(claimFields(c), c.RealName, id)...)
		err = ifTaken(err, "either the %s slot of %s is taken, or %s already has a VPC", c.Slot, id, c.ClusterName)
	}
	return v, err
}

func searchText(v vpc.VPC) string {
	all := slices.Concat([]string{v.ID, v.Name, v.Scope.Account, v.Scope.Region, v.AccountID}, v.CIDRs)
	for _, h := range v.Holders() {
		all = append(all, h.ClusterID, h.ClusterName)
	}
	for _, o := range v.Occupants {
		all = append(all, o.Name)
	}
	return strings.Join(all, " ")
}
