package main

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"slipway/internal/config"
	"slipway/internal/display"
	"slipway/internal/fault"
	"slipway/internal/fleet"
	"slipway/internal/gitops/forge"
)

func configCheckCommand(getenv func(string) string) *cobra.Command {
	var file string
	var online bool
	check := &cobra.Command{
		Use:   "check",
		Short: "Read a config file as serve would, and say what it holds",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			c, err := config.Read(file, getenv)
			if err != nil {
				return err
			}
			if online && len(c.Rules.Repositories) == 0 {
				return errors.New("--test-access: the config has no repositories to test")
			}
			if file == "" {
				cmd.Println("No file is named with --config, so these are the defaults")
			} else {
				cmd.Println(file, "is valid")
			}
			for _, line := range c.Summary() {
				cmd.Printf("  %-15s%s\n", line[0]+":", line[1])
			}
			if !online {
				return nil
			}
			return testRepositories(cmd, c.Rules.Repositories)
		},
	}
	check.Flags().StringVar(&file, "config", "", "the YAML `file` to check")
	check.Flags().BoolVar(&online, "test-access", false, "also ask each repository's forge whether the credentials work, the branch exists and Slipway may push; this only reads")
	return check
}

// testRepositories prints a line for each repository, and fails if any cannot be used.
func testRepositories(cmd *cobra.Command, all fleet.Repositories) error {
	cmd.Println("Access to the repositories:")
	var failed []string
	for _, r := range all {
		if err := testAccess(cmd.Context(), r); err != nil {
			failed = append(failed, r.Name)
			cmd.Printf("  FAILED  %s: %s\n", r.Name, fault.MessageOf(err))
		} else {
			cmd.Printf("  ok      %s: Slipway can read the branch %s, and may push\n", r.Name, r.Branch)
		}
	}
	if len(failed) > 0 {
		return fmt.Errorf("the test of access failed for %s", display.ListNames(failed))
	}
	return nil
}

func testAccess(ctx context.Context, r fleet.Repository) error {
	client, err := new(forge.Clients).For(r)
	if err != nil {
		return err
	}
	return client.Check(ctx)
}
