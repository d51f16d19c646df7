package db

import (
	"context"
	"time"

	"slipway/internal/account"
	"slipway/internal/display"
	"slipway/internal/fleet"
)

var users = table[account.User]{
	columns: `id, name, role, grants, issuer, groups, email, domain, signed_in_at`,
	from:    `users`,
	fields: func(u *account.User) []any {
		return []any{&u.ID, &u.Name, &u.Role, asJSON(&u.Grants), &u.Issuer, asJSON(&u.Groups), &u.Email, &u.Domain, millis{&u.SignedInAt}}
	},
	name:        "users",
	id:          `id`,
	text:        `concat_ws(' ', name, role, (SELECT group_concat(value ->> 'selector', ' ') FROM json_each(grants) WHERE type = 'object'))`,
	sorts:       map[string]string{"name": `name_key`, "role": `role`},
	defaultSort: "name",
}

// User returns one account.
func (r Reader) User(ctx context.Context, id string) (account.User, error) {
	return one(ctx, r, "user", users.fields, users.query(`WHERE id = ?`), id)
}

// UserNamed finds an account by its name, in any letter case.
func (r Reader) UserNamed(ctx context.Context, name string) (account.User, error) {
	return one(ctx, r, "user as "+display.Sanitize(name), users.fields, users.query(`WHERE name_key = ?`), Fold(name))
}

// Users lists accounts by name.
func (r Reader) Users(ctx context.Context, q fleet.Query) (fleet.List[account.User], error) {
	return users.list(ctx, r, q, filter{})
}

// ExternalUsers returns every account that single sign-on has made.
func (r Reader) ExternalUsers(ctx context.Context) ([]account.User, error) {
	return all(ctx, r, users.fields, users.query(`WHERE issuer != ''`))
}

// PasswordHash returns an account's password hash, or "" if it has none or there is no such account.
func (r Reader) PasswordHash(ctx context.Context, userID string) (string, error) {
	return one(ctx, r, "user", itself[string], `SELECT coalesce((SELECT password_hash FROM users WHERE id = ?), '')`, userID)
}

// HasAdmin reports whether any account is an admin.
func (r Reader) HasAdmin(ctx context.Context) (bool, error) {
	return one(ctx, r, "user", itself[bool], `SELECT EXISTS (SELECT 1 FROM users WHERE role = ?)`, account.Admin)
}

// AddUser stores an account. Names that differ only in letter case are the same name.
func (t Tx) AddUser(ctx context.Context, u account.User, passwordHash string, now time.Time) error {
	err := t.exec(ctx, `INSERT INTO users (`+users.columns+`, name_key, password_hash, created_at) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)`,
		append(users.fields(&u), Fold(u.Name), passwordHash, millis{&now})...)
	return ifTaken(err, "a user named %s already exists", u.Name)
}

// SaveUser stores an account's roles and claims. The name never changes, because the audit trail refers to it.
func (t Tx) SaveUser(ctx context.Context, u account.User) error {
	return t.exec(ctx, `UPDATE users SET role = ?, grants = ?, groups = ?, email = ?, domain = ?, signed_in_at = ? WHERE id = ?`,
		u.Role, asJSON(&u.Grants), asJSON(&u.Groups), u.Email, u.Domain, millis{&u.SignedInAt}, u.ID)
}

// SetPasswordHash replaces an account's password.
func (t Tx) SetPasswordHash(ctx context.Context, userID, hash string, now time.Time) error {
	return t.exec(ctx, `UPDATE users SET password_hash = ?, password_changed_at = ? WHERE id = ?`, hash, millis{&now}, userID)
}

// DeleteUser deletes an account, with its sessions and tokens.
func (t Tx) DeleteUser(ctx context.Context, id string) error {
	return t.exec(ctx, `DELETE FROM users WHERE id = ?`, id)
}
