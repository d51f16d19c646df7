// Slipway is a dashboard to see a Kubernetes fleet and to upgrade it safely.
//
// This package holds the server's commands.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"slipway/cmd/slipway/cli"
	"slipway/internal/loopback"
)

func main() {
	if os.Getenv(loopback.Variable) != "" {
		loopback.Only()
	}
	if os.Getenv("GOGC") == "" {
		paceCollector()
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // a second signal ends the process at once
	err := run(ctx, os.Args[1:], process{os.Stdin, os.Stdout, os.Stderr, os.Getenv})
	if err != nil {
		fmt.Fprintln(os.Stderr, "slipway:", err)
		os.Exit(exitStatus(err))
	}
}

// exitStatus gives each kind of client failure its own exit status, so that scripts can tell them apart.
func exitStatus(err error) int {
	var coded interface{ ExitCode() int }
	if errors.As(err, &coded) {
		return coded.ExitCode()
	}
	return 1
}

// process holds the standard streams and the environment, so that tests can replace them.
type process struct {
	stdin          io.Reader
	stdout, stderr io.Writer
	getenv         func(string) string
}

func run(ctx context.Context, args []string, p process) error {
	root := rootCommand(p)
	root.SetArgs(args)
	return root.ExecuteContext(ctx)
}

func rootCommand(p process) *cobra.Command {
	root := &cobra.Command{
		Use:               "slipway",
		Short:             "See a Kubernetes fleet, and upgrade it safely",
		Long:              "See a Kubernetes fleet, and upgrade it safely.\n\nEvery flag has a variable: --data-dir is also SLIPWAY_DATA_DIR. The flag wins.",
		SilenceErrors:     true,
		SilenceUsage:      true,
		PersistentPreRunE: func(cmd *cobra.Command, _ []string) error { return fillFromEnv(cmd.Flags(), p.getenv) },
	}
	fill := func(flags *pflag.FlagSet) error { return fillFromEnv(flags, p.getenv) }
	root.AddCommand(
		serveCommand(p.getenv),
		demoCommand(),
		cli.Group("user", "Manage accounts", userAddCommand(), userRevokeCommand()),
		cli.Group("token", "Manage API tokens", tokenCreateCommand()),
		cli.Group("key", "Manage the key that encrypts stored credentials", keyRotateCommand()),
		cli.Group("config", "Work with the config file", append(cli.ConfigCommands(p.getenv, fill), configCheckCommand(p.getenv))...),
		backupCommand(),
		restoreCommand(),
		versionCommand(),
	)
	root.AddCommand(cli.Commands(p.getenv, fill)...)
	root.SetIn(p.stdin)
	root.SetOut(p.stdout)
	root.SetErr(p.stderr)
	return root
}

// fillFromEnv gives each flag that was not typed the value of its SLIPWAY_* variable.
func fillFromEnv(flags *pflag.FlagSet, getenv func(string) string) (err error) {
	flags.VisitAll(func(f *pflag.Flag) {
		if f.Name == "version" { // pipelines keep Slipway's own version in that variable, which would pass as a minor that every cluster has
			return
		}
		name := "SLIPWAY_" + strings.ToUpper(strings.ReplaceAll(f.Name, "-", "_"))
		if value := strings.TrimSpace(getenv(name)); value != "" && !f.Changed && err == nil {
			if err = flags.Set(f.Name, value); err != nil {
				err = fmt.Errorf("%s: %w", name, err)
			}
		}
	})
	return err
}
