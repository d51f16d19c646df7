package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/spf13/cobra"

	"slipway/internal/account"
	"slipway/internal/input"
	"slipway/internal/selector"
	"slipway/jobs"
	"slipway/jobs/accounts"
)

// withAccounts calls act with the accounts in the data directory. It works whether or not a server is running.
func (d dataDir) withAccounts(ctx context.Context, act func(*accounts.Service) error) error {
	database, err := d.open(ctx)
	if err != nil {
		return err
	}
	return errors.Join(act(accounts.New(jobs.Env{DB: database, Log: slog.Default(), Now: time.Now})), database.Close())
}

func userAddCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "add NAME --role ROLE --password-stdin", Short: "Add an account", Args: cobra.ExactArgs(1)}
	var dir dataDir
	dir.addFlag(cmd)
	roleName := cmd.Flags().String("role", "", "viewer, operator, approver or admin")
	sel := cmd.Flags().String("selector", "", "limit the role to the clusters with these `labels`, such as team=shop")
	fromStdin := cmd.Flags().Bool("password-stdin", false, "read the password from standard input")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		role, err := account.ParseRole(*roleName)
		if err != nil {
			return fmt.Errorf("--role: %w", err)
		}
		if cmd.Flags().Changed("selector") && strings.TrimSpace(*sel) == "" { // probably a shell variable that was not set
			return errors.New("--selector is empty: leave it out to give the role for the whole fleet")
		}
		grant, err := account.ParseGrant(account.Grant{Role: role, Selector: selector.Selector(*sel)})
		if err != nil {
			return fmt.Errorf("--selector: %w", err)
		}
		if !*fromStdin {
			return errors.New("pipe the password in, and pass --password-stdin")
		}
		password, err := readPassword(cmd.InOrStdin())
		if err != nil {
			return err
		}
		return dir.withAccounts(cmd.Context(), func(service *accounts.Service) error {
			user, err := service.Add(cmd.Context(), accounts.Host, args[0], []account.Grant{grant}, password)
			if err == nil {
				cmd.Printf("Added %s as %s\n", user.Name, user.Access())
			}
			return err
		})
	}
	return cmd
}

func userRevokeCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "revoke NAME", Short: "End every session and API token of an account", Args: cobra.ExactArgs(1)}
	var dir dataDir
	dir.addFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if err := dir.requireDatabase(); err != nil {
			return err
		}
		return dir.withAccounts(cmd.Context(), func(service *accounts.Service) error {
			user, err := service.DB.UserNamed(cmd.Context(), args[0])
			if err != nil {
				return err
			}
			return service.Revoke(cmd.Context(), accounts.Host, user.ID)
		})
	}
	return cmd
}

func tokenCreateCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "create --user NAME", Short: "Print a new API token that acts as an account", Args: cobra.NoArgs}
	var dir dataDir
	dir.addFlag(cmd)
	name := cmd.Flags().String("user", "", "the account that the token acts as")
	label := cmd.Flags().String("name", "command line", "what the token is for")
	days := cmd.Flags().Int("days", 0, "the days until it expires (default never)")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if *name == "" {
			return errors.New("name the token's account with --user")
		}
		if _, err := input.CleanName(*label); err != nil {
			return fmt.Errorf("--name: %w", err)
		}
		if *days < 0 {
			return errors.New("--days cannot be negative: leave it out for a token that never expires")
		}
		if err := dir.requireDatabase(); err != nil {
			return err
		}
		return dir.withAccounts(cmd.Context(), func(service *accounts.Service) error {
			token, err := service.CreateTokenFor(cmd.Context(), *name, *label, *days)
			if err == nil {
				_, err = fmt.Fprintln(cmd.OutOrStdout(), token) // the token is shown only once, so a failed write must be an error
			}
			return err
		})
	}
	return cmd
}

// readPassword reads one line, without a byte-order mark or the line ending.
func readPassword(stdin io.Reader) (string, error) {
	const maxBytes = 8 * accounts.MaxPassword
	text, err := io.ReadAll(io.LimitReader(stdin, maxBytes))
	password := strings.TrimRight(string(input.Text(text)), "\r\n")
	if strings.ContainsAny(password, "\r\n") {
		return "", errors.New("standard input holds more than one line, and a password is one")
	}
	if !utf8.ValidString(password) {
		return "", errors.New("the password is not UTF-8 text, so no browser could send it")
	}
	return password, err
}
