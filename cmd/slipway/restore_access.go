package main

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"

	"slipway/db"
	"slipway/internal/account"
)

// openReplaced opens a copy of the current database, in next's folder. It uses a copy because opening migrates.
// An unreadable database is not an error, since that is a common reason for a restore.
func (r *restoration) openReplaced(ctx context.Context, next string) (closeIt func()) {
	replaced, err := db.OpenCopy(ctx, r.dir.path(databaseFile), filepath.Join(filepath.Dir(next), "replaced.db"))
	switch {
	case errors.Is(err, fs.ErrNotExist):
		r.whyUnknown = "There was no database here"
	case err != nil:
		r.whyUnknown = fmt.Sprintf("The database that it replaced cannot be read (%s)", err)
	default:
		r.access.Replaced, r.whyUnknown = replaced, "The database that it replaced did not go on from this backup"
		return func() { _ = replaced.Close() } // it is only a copy
	}
	return func() {}
}

// reportAccess prints who has access after the restore.
func (r *restoration) reportAccess(printf func(format string, args ...any)) {
	printf("Everyone must sign in again.\n")
	switch {
	case len(r.accounts) == 0 && len(r.access.Changes) == 0:
	case r.access.Complete && len(r.access.Changes) == 0:
		printf("The database that it replaced shows no access that has ended since the backup.\n")
	case r.access.Complete:
		printf("Access that had ended in the database that it replaced stays ended:\n")
	case r.access.KeepTokens:
		printf("%s, so what has been revoked since is not known. API tokens are kept: revoke again what you have revoked since.\n", r.whyUnknown)
	default:
		printf("%s, so what has been revoked since is not known. Every API token is revoked.\n", r.whyUnknown)
		// A second restore would carry these revocations over, unless the database is moved away.
		printf("To keep them after all, move %s away, and restore again with --keep-tokens.\n", r.dir.path(databaseFile))
	}
	for _, change := range r.access.Changes {
		printf("  %s\n", change)
	}
	if !r.access.Complete && len(r.accounts) > 0 {
		printf("These accounts can sign in. Remove those that should not, and change again the roles and passwords that have changed since:\n")
		for _, account := range r.accounts {
			printf("  %s: %s\n", account.Name, describeAccess(account.User))
		}
	}
	if !slices.ContainsFunc(r.accounts, func(a db.Account) bool { return a.Role == account.Admin }) {
		printf("No account is an admin. Add one with slipway user add, or by the link that slipway serve prints.\n")
	}
}

func describeAccess(user account.User) string {
	way := "with a password"
	if user.External() {
		way = "if " + user.Issuer + " lets them"
	}
	return user.Access() + ", " + way
}
