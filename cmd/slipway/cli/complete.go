package cli

import (
	"context"
	"net/url"
	"strings"
	"time"

	"github.com/spf13/cobra"
)

// completeTimeout is short, since the shell blocks until completion returns.
const completeTimeout = 3 * time.Second

func (a *app) completeArguments(names []string) cobra.CompletionFunc {
	return func(cmd *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
		if len(args) < len(names) {
			switch strings.Trim(names[len(args)], "[]") {
			case "CLUSTER", "UPGRADE":
				return a.completeClusters(cmd, args, typed)
			case "ROLLOUT":
				return a.complete(cmd, "/rollouts", "", typed, func(n named) string { return n.ID })
			case "VPC":
				return a.complete(cmd, "/vpcs", "", typed, func(n named) string { return n.ID })
			}
		}
		return nil, cobra.ShellCompDirectiveNoFileComp
	}
}

func (a *app) completeClusters(cmd *cobra.Command, _ []string, typed string) ([]string, cobra.ShellCompDirective) {
	return a.complete(cmd, "/clusters", typed, typed, func(n named) string { return n.Name })
}

type named struct{ ID, Name string }

// complete offers nothing if anything fails: a message would land in the middle of the command line.
func (a *app) complete(cmd *cobra.Command, path, search, typed string, word func(named) string) (words []string, _ cobra.ShellCompDirective) {
	if a.fillFromEnv(cmd.Flags()) != nil {
		return nil, cobra.ShellCompDirectiveNoFileComp
	}
	c, err := newClient(a.server, a.token, a.caFile)
	if err != nil {
		return nil, cobra.ShellCompDirectiveNoFileComp
	}
	defer c.http.CloseIdleConnections()
	ctx, cancel := context.WithTimeout(cmd.Context(), completeTimeout)
	defer cancel()
	found, _ := list[named](ctx, c, path, url.Values{"q": {search}}, 0)
	for _, item := range found.Items {
		if w := word(item.value); strings.HasPrefix(w, typed) {
			words = append(words, printable(w))
		}
	}
	return words, cobra.ShellCompDirectiveNoFileComp
}
