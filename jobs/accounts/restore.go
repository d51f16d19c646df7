package accounts

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"slipway/db"
	"slipway/internal/account"
	"slipway/internal/display"
	"slipway/internal/fault"
	"slipway/internal/fleet"
)

// CarryOver keepsToken a restore from bringing back access that was revoked after the backup. It never adds an account or a token.
type CarryOver struct {
	Replaced   *db.DB // the database that the backup replaces; nil if that is gone
	KeepTokens bool   // keep API tokens even if they may have been revoked
	Now        time.Time

	// Apply changes the accounts in the restored database of tx. Call it before writing any other audit row.
	Complete bool     // the replaced database has the backup's whole history, so it knows every revocation
	Changes  []string // the changes that were made, which are also audited

	sharedUntil time.Time // anything older that the replaced database lacks was removed from it
}

// Apply changes the accounts of the backup that tx belongs to. It must come before any other row of the audit trail.
func (c *CarryOver) Apply(ctx context.Context, tx db.Tx) error {
	accounts, err := tx.Accounts(ctx)
	if err != nil {
		return err
	}
	var others []db.Account
	if c.Replaced != nil {
		if c.sharedUntil, c.Complete, err = tx.SharedHistory(ctx, c.Replaced.Reader); err != nil {
			return err
		}
		if others, err = c.Replaced.Accounts(ctx); err != nil {
			return err
		}
	}
	for _, account := range accounts {
		switch i := slices.IndexFunc(others, func(other db.Account) bool { return other.ID == account.ID }); {
		case i >= 0:
			err = cmp.Or(c.narrowRoles(ctx, tx, account.User, others[i].User), c.keepNewerPassword(ctx, tx, account, others[i]), c.revokeTokens(ctx, tx, account.User))
		case c.replacedHad(account.CreatedAt):
			err = cmp.Or(tx.DeleteUser(ctx, account.ID), c.record(ctx, tx, "user.remove", "Removed "+account.Name))
		default:
			err = c.revokeTokens(ctx, tx, account.User)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// replacedHad reports whether the replaced database once had an account or a token that was created at that time.
func (c *CarryOver) replacedHad(created time.Time) bool {
	return c.Complete || !c.sharedUntil.IsZero() && !created.After(c.sharedUntil)
}

func (c *CarryOver) narrowRoles(ctx context.Context, tx db.Tx, before, other account.User) error {
	user := before.Narrowed(other, c.Complete)
	if err := tx.SaveUser(ctx, user); err != nil || user.Access() == before.Access() {
		return err
	}
	return c.record(ctx, tx, "user.grant", describeGrants(before, user))
}

// keepNewerPassword prefers the newer password, because the older one may have been changed after a leak.
func (c *CarryOver) keepNewerPassword(ctx context.Context, tx db.Tx, account, other db.Account) error {
	if account.PasswordHash == other.PasswordHash || !c.Complete && !other.PasswordChangedAt.After(account.PasswordChangedAt) {
		return nil
	}
	return cmp.Or(tx.SetPasswordHash(ctx, account.ID, other.PasswordHash, other.PasswordChangedAt),
		c.record(ctx, tx, "user.password", "Kept the newer password of "+account.Name))
}

func (c *CarryOver) revokeTokens(ctx context.Context, tx db.Tx, owner account.User) error {
	tokens, err := tx.HashedTokens(ctx, owner.ID)
	if err != nil {
		return err
	}
	var revoked []string
	for _, token := range tokens {
		if keep, err := c.keepsToken(ctx, token); err != nil {
			return err
		} else if keep {
			continue
		}
		if err := tx.DeleteToken(ctx, token.ID); err != nil {
			return err
		}
		revoked = append(revoked, token.Label)
	}
	if len(revoked) == 0 {
		return nil
	}
	return c.record(ctx, tx, "user.revoke", fmt.Sprintf("Revoked %s of %s: %s", display.Count(len(revoked), "API token"), owner.Name, display.ListNames(revoked)))
}

func (c *CarryOver) keepsToken(ctx context.Context, token db.HashedToken) (bool, error) {
	if c.replacedHad(token.CreatedAt) {
		if _, err := c.Replaced.TokenByHash(ctx, account.APIToken, token.Hash); err != nil {
			return false, fault.IgnoreNotFound(err)
		}
	}
	return c.Complete || c.KeepTokens, nil
}

func (c *CarryOver) record(ctx context.Context, tx db.Tx, action, message string) error {
	c.Changes = append(c.Changes, message)
	return tx.Record(ctx, fleet.Event{At: c.Now, Actor: fleet.System, Action: action, Message: "At a restore: " + message})
}
