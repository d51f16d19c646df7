package cli

import (
	"cmp"
	"context"
	"net/http"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"slipway/handlers/api"
)

// ConfigCommands returns the commands about a running server's config file. They join a group that needs no server, so each has the client's flags.
func ConfigCommands(getenv func(string) string, fillFromEnv func(*pflag.FlagSet) error) []*cobra.Command {
	a := &app{getenv: getenv, fillFromEnv: fillFromEnv}
	command := func(use, short, method, path string) *cobra.Command {
		cmd := a.command(use, short, func(ctx context.Context, s *session, _ []string) error {
			config, err := call[api.Config](ctx, s.client, method, path, nil)
			if err != nil {
				return err
			}
			return show(s, config, describeConfig)
		})
		a.addClientFlags(cmd)
		return cmd
	}
	return []*cobra.Command{
		command("status", "Show whether a running server has its config file in force, and its checks and repositories", http.MethodGet, "/config"),
		command("reload", "Have a running server read its config file now; a bad one changes nothing", http.MethodPost, "/config/reload"),
	}
}

func describeConfig(p *printer, c api.Config) {
	p.field("File", cmp.Or(c.File, "none"))
	p.field("Loaded", formatTime(c.LoadedAt))
	p.field("Refused", when(c.Problem != "", "since "+formatTime(c.ProblemSince)+": "+c.Problem))
	p.field("Needs a restart", strings.Join(c.NeedsRestart, ", "))
	p.section(len(c.Checks), "CHECK", "TYPE", "SELECTOR")
	for _, check := range c.Checks {
		p.row(check.Name, check.Type, cmp.Or(check.Selector, "*"))
	}
	p.section(len(c.Repositories), "REPOSITORY", "TYPE", "URL", "BRANCH", "PATH", "SELECTOR", "APP", "MERGES")
	for _, r := range c.Repositories {
		p.row(r.Name, r.Type, r.URL, r.Branch, r.Path, cmp.Or(r.Selector, "*"), r.AppID, cmp.Or(when(r.Merge, "yes"), "no"))
	}
}
