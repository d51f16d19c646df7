package main

import (
	"github.com/spf13/cobra"

	"slipway/internal/config"
)

func configCheckCommand(getenv func(string) string) *cobra.Command {
	var file string
	check := &cobra.Command{
		Use:   "check",
		Short: "Read a config file as serve would, and say what it holds",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			c, err := config.Read(file, getenv)
			if err != nil {
				return err
			}
			if file == "" {
				cmd.Println("No file is named with --config, so these are the defaults")
			} else {
				cmd.Println(file, "is valid")
			}
			for _, line := range c.Summary() {
				cmd.Printf("  %-15s%s\n", line[0]+":", line[1])
			}
			return nil
		},
	}
	check.Flags().StringVar(&file, "config", "", "the YAML `file` to check")
	return check
}
