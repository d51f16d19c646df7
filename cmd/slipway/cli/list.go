package cli

import (
	"context"
	"errors"
	"net/url"
	"strings"

	"github.com/spf13/cobra"
)

// listing describes a command that prints one of the API's lists.
type listing[T any] struct {
	path, plural   string
	states, orders string // for the help
	filters        []filter
	byCluster      bool
	heading        []string
	row            func(T) []string
}

// filter is a flag that sets a parameter of a list.
type filter struct{ flag, parameter, help string }

var (
	selectorFilter = filter{"selector", "selector", "only the clusters with these `labels`, such as 'env in (prod,staging),!canary'"}
	minorFilter    = filter{"minor", "minor", "only the clusters that run this `minor`, such as 1.34"}
	targetFilter   = filter{"minor", "minor", "only those that go to this `minor`, such as 1.34"}
)

func (l listing[T]) command(a *app) *cobra.Command {
	parameters := map[string]*repeated{} // the server refuses a second value that it would ignore
	var cluster string
	var limit int
	cmd := a.command("list", "List "+l.plural, func(ctx context.Context, s *session, _ []string) error {
		if limit < 0 {
			return errors.New("--limit must be 0, for all, or more")
		}
		query := url.Values{}
		for name, values := range parameters {
			query[name] = *values
		}
		if cluster = strings.TrimSpace(cluster); cluster != "" {
			id, err := s.historyID(ctx, cluster)
			if err != nil {
				return err
			}
			query.Set("clusterId", id)
		}
		all, err := list[T](ctx, s.client, l.path, query, limit)
		switch {
		case err != nil:
			return err
		case s.json:
			return printJSON(s.cmd.OutOrStdout(), all)
		case len(all.Items) == 0:
			s.note("No %s were found", l.plural)
			return nil
		}
		return printTo(s.cmd.OutOrStdout(), func(p *printer) {
			p.row(l.heading...)
			for _, item := range all.Items {
				p.row(l.row(item.value)...)
			}
		})
	})
	cmd.Aliases = []string{"ls"}
	flags := cmd.Flags()
	filters := append([]filter{
		{"search", "q", "only those that contain these `words`, in any order"},
		{"sort", "sort", "the `order`, which a leading - reverses: " + l.orders},
	}, l.filters...)
	if l.states != "" {
		filters = append(filters, filter{"state", "state", "only those in this `state`: " + l.states})
	}
	for _, f := range filters {
		parameters[f.parameter] = &repeated{}
		flags.VarP(parameters[f.parameter], f.flag, when(f == selectorFilter, "l"), f.help)
	}
	flags.IntVar(&limit, "limit", 0, "print at most this `number` (default all)")
	if l.byCluster {
		flags.StringVar(&cluster, "cluster", "", "only those of this `cluster`, which may have been removed")
		_ = cmd.RegisterFlagCompletionFunc("cluster", a.completeClusters) // the flag exists
	}
	return cmd
}

// showCommand makes the command that finds one thing and prints it.
func showCommand[T any](a *app, argument, short string, find func(*client, context.Context, string) (answer[T], error), describe func(*printer, T)) *cobra.Command {
	cmd := a.command("show "+argument, short, func(ctx context.Context, s *session, args []string) error {
		found, err := find(s.client, ctx, args[0])
		if err != nil {
			return err
		}
		return show(s, found, describe)
	})
	cmd.Aliases = []string{"get"}
	return cmd
}
