// Package cli holds the commands that work on a running server, through its JSON API.
//
// All output goes through a printer, since much of the server's text comes from clusters and must be sanitized.
package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// app is what all the commands share.
type app struct {
	getenv                        func(string) string
	fillFromEnv                   func(*pflag.FlagSet) error
	server, token, caFile, output string
}

// Commands returns the client's commands. Completion calls fillFromEnv itself, since cobra runs no hook for it.
func Commands(getenv func(string) string, fillFromEnv func(*pflag.FlagSet) error) []*cobra.Command {
	a := &app{getenv: getenv, fillFromEnv: fillFromEnv}
	return []*cobra.Command{
		a.group("cluster", "List, show, import and remove clusters", a.clusterList(), a.clusterShow(), a.clusterNodes(), a.clusterAddons(), a.clusterImport(), a.clusterCredentials(), a.clusterLabel(), a.clusterAdopt(), a.clusterRemove()),
		a.group("image", "List what each group runs, and what is behind", a.imageList()),
		a.group("addon", "List the add-ons of the fleet", a.addonList()),
		a.readinessCommand(),
		a.group("vpc", "List, show, claim and release VPCs", a.vpcList(), a.vpcShow(), a.vpcClaim(), a.vpcRelease()),
		a.group("warning", "List and show warnings", a.warningList(), a.warningShow()),
		a.group("upgrade", "Request, approve and watch the upgrade of a cluster", a.upgradeCommands()...),
		a.group("rollout", "Request, approve and watch the upgrade of many clusters", a.rolloutCommands()...),
		a.group("pattern", "Save and schedule patterns of waves", a.patternList(), a.patternSave(), a.patternSchedule(), a.patternDelete()),
		a.group("audit", "List and export the audit trail", a.auditList(), a.auditExport()),
	}
}

// Group returns a command that only has subcommands. Without Args and RunE, cobra would answer an unknown subcommand with help, and exit with 0.
func Group(use, short string, commands ...*cobra.Command) *cobra.Command {
	cmd := &cobra.Command{Use: use, Short: short, Args: cobra.NoArgs, RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() }}
	cmd.AddCommand(commands...)
	return cmd
}

func (a *app) group(noun, short string, commands ...*cobra.Command) *cobra.Command {
	cmd := Group(noun, short, commands...)
	cmd.Aliases = []string{noun + "s"}
	a.addClientFlags(cmd)
	return cmd
}

func (a *app) addClientFlags(cmd *cobra.Command) {
	flags := cmd.PersistentFlags()
	flags.StringVar(&a.server, "server", "", "the `URL` of the Slipway server")
	flags.StringVar(&a.token, "token", "", "an API `token`; prefer SLIPWAY_TOKEN, which other users cannot see")
	flags.StringVar(&a.caFile, "ca-file", "", "a PEM `file` with the CA of the server, in place of the system's")
	flags.StringVarP(&a.output, "output", "o", "table", "the `format`: table or json")
	_ = cmd.RegisterFlagCompletionFunc("output", cobra.FixedCompletions([]string{"table", "json"}, cobra.ShellCompDirectiveNoFileComp)) // the flag exists
}

// session is one run of a command.
type session struct {
	*client
	cmd  *cobra.Command
	json bool
	dumb bool // the terminal cannot move its cursor
}

// command builds a command whose arguments are named in use. An argument in brackets is optional.
func (a *app) command(use, short string, run func(ctx context.Context, s *session, args []string) error) *cobra.Command {
	names := strings.Fields(use)[1:]
	cmd := &cobra.Command{Use: use, Short: short, ValidArgsFunction: a.completeArguments(names)}
	cmd.Args = func(cmd *cobra.Command, args []string) error {
		if len(args) > len(names) || len(args) < len(names)-strings.Count(use, "[") {
			return fmt.Errorf("usage: %s", cmd.UseLine())
		}
		// An unset variable in a script must not be treated as an omitted argument.
		if i := slices.IndexFunc(args, func(arg string) bool { return strings.TrimSpace(arg) == "" }); i >= 0 {
			return fmt.Errorf("%s is empty; usage: %s", strings.Trim(names[i], "[]"), cmd.UseLine())
		}
		return nil
	}
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if a.output != "table" && a.output != "json" {
			return fmt.Errorf("--output must be table or json, not %q", a.output)
		}
		c, err := newClient(a.server, a.token, a.caFile)
		if err != nil {
			return err
		}
		defer c.http.CloseIdleConnections()
		err = run(cmd.Context(), &session{c, cmd, a.output == "json", a.getenv("TERM") == "dumb"}, args)
		if err != nil && errors.Is(cmd.Context().Err(), context.Canceled) {
			return fail(exitInterrupted, "interrupted; anything that the server has started continues")
		}
		return err
	}
	return cmd
}

// optional returns an argument, or "" if it was left out.
func optional(args []string, i int) string {
	if i < len(args) {
		return args[i]
	}
	return ""
}

// timeFlag reads a flag that takes a time. It returns zero if the flag was not given.
func (s *session) timeFlag(name string) (time.Time, error) {
	flag := s.cmd.Flags().Lookup(name)
	t, err := time.Parse(time.RFC3339, flag.Value.String())
	if flag.Changed && err != nil {
		return t, fmt.Errorf("--%s takes a time such as 2030-01-31T22:00:00Z, not %q", name, flag.Value)
	}
	return t, nil
}

// repeated is a flag that may be given several times. Unlike pflag's slices, it does not split on commas.
type repeated []string

func (r *repeated) Set(value string) error { *r = append(*r, value); return nil }
func (r *repeated) String() string         { return strings.Join(*r, " ") }
func (r *repeated) Type() string           { return "string" }

// pairs reads values of the form KEY=VALUE.
func (r *repeated) pairs(flag string) (map[string]string, error) {
	pairs := map[string]string{}
	for _, pair := range *r {
		key, value, ok := strings.Cut(pair, "=")
		if _, twice := pairs[key]; !ok || twice {
			return nil, fmt.Errorf("--%s takes KEY=VALUE, once for each key", flag)
		}
		pairs[key] = value
	}
	return pairs, nil
}
