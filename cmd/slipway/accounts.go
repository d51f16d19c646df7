package main

import (
	"errors"
	"io"
	"log/slog"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"slipway/internal/fleet"
	"slipway/jobs"
)

// accountCommand makes cmd work on the accounts in the data directory, whether or not a server is running there.
func accountCommand(cmd *cobra.Command, act func(accounts *jobs.Accounts, args []string) error) *cobra.Command {
	var dir dataDir
	dir.addFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		database, err := dir.open(cmd.Context())
		if err != nil {
			return err
		}
		return errors.Join(act(jobs.NewAccounts(jobs.Env{DB: database, Log: slog.Default(), Now: time.Now}), args), database.Close())
	}
	return cmd
}

func userCommand() *cobra.Command {
	add := &cobra.Command{Use: "add NAME --role ROLE --password-stdin", Short: "Add an account", Args: cobra.ExactArgs(1)}
	roleName := add.Flags().String("role", "", "viewer, operator, approver or admin")
	fromStdin := add.Flags().Bool("password-stdin", false, "read the password from standard input")
	accountCommand(add, func(accounts *jobs.Accounts, args []string) error {
		role, err := fleet.ParseRole(*roleName)
		if err != nil {
			return err
		}
		if !*fromStdin {
			return errors.New("pipe the password in, and pass --password-stdin")
		}
		password, err := readPassword(add.InOrStdin())
		if err != nil {
			return err
		}
		user, err := accounts.Add(add.Context(), args[0], role, password)
		if err == nil {
			add.Printf("Added %s as %s\n", user.Name, user.Role)
		}
		return err
	})

	revoke := &cobra.Command{Use: "revoke NAME", Short: "End every session and API token of an account", Args: cobra.ExactArgs(1)}
	accountCommand(revoke, func(accounts *jobs.Accounts, args []string) error { return accounts.Revoke(revoke.Context(), args[0]) })
	return group("user", "Manage accounts", add, revoke)
}

func tokenCommand() *cobra.Command {
	create := &cobra.Command{Use: "create --user NAME", Short: "Print a new API token that acts as an account", Args: cobra.NoArgs}
	name := create.Flags().String("user", "", "the account that the token acts as")
	accountCommand(create, func(accounts *jobs.Accounts, _ []string) error {
		if *name == "" {
			return errors.New("name the token's account with --user")
		}
		token, err := accounts.CreateToken(create.Context(), *name)
		if err == nil {
			create.Println(token)
		}
		return err
	})
	return group("token", "Manage API tokens", create)
}

// readPassword drops what an editor or a shell adds: a byte-order mark, and the end of the line.
func readPassword(stdin io.Reader) (string, error) {
	const enough = 8 * jobs.MaxPassword
	text, err := io.ReadAll(transform.NewReader(io.LimitReader(stdin, enough), unicode.BOMOverride(transform.Nop)))
	password := strings.TrimRight(string(text), "\r\n")
	if strings.ContainsAny(password, "\r\n") {
		return "", errors.New("standard input holds more than one line, and a password is one")
	}
	return password, err
}
