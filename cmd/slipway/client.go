package main

import (
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"slipway/cmd/slipway/cli"
)

func clientCommands(p process) []*cobra.Command {
	return append(cli.Commands(p.getenv, func(flags *pflag.FlagSet) error { return fillFromEnv(flags, p.getenv) }), versionCommand())
}
