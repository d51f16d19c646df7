package cli

import (
	"cmp"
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

	// A list that belongs to one cluster or upgrade sets these in place of path. Its one argument names that.
	use, short string
	pathOf     func(ctx context.Context, c *client, name string) (string, error)
}

// filter is a flag that sets a parameter of a list.
type filter struct{ flag, parameter, help string }

var (
	searchFilter   = filter{"search", "q", "only those that contain these `words`, in any order"}
	selectorFilter = filter{"selector", "selector", "only the clusters with these `labels`, such as 'env in (prod,staging),!canary'"}
	minorFilter    = filter{"minor", "minor", "only the clusters that run this `minor`, such as 1.34"}
	targetFilter   = filter{"minor", "minor", "only those that go to this `minor`, such as 1.34"}
)

// filterFlags holds the values of a list's filter flags.
type filterFlags struct {
	parameters map[string]*repeated // all values are sent, so that the server can reject a repeat
	cluster    repeated
}

func (f *filterFlags) register(a *app, cmd *cobra.Command, filters []filter, byCluster bool) {
	f.parameters = map[string]*repeated{}
	for _, each := range filters {
		f.parameters[each.parameter] = &repeated{}
		cmd.Flags().VarP(f.parameters[each.parameter], each.flag, when(each == selectorFilter, "l"), each.help)
	}
	if byCluster {
		cmd.Flags().Var(&f.cluster, "cluster", "only those of this `cluster`, which may have been removed")
		_ = cmd.RegisterFlagCompletionFunc("cluster", a.completeClusters) // the flag exists
	}
}

func (f *filterFlags) query(ctx context.Context, c *client) (url.Values, error) {
	query := url.Values{}
	for name, values := range f.parameters {
		query[name] = *values
	}
	for _, name := range f.cluster {
		if name = strings.TrimSpace(name); name == "" { // for example from an unset variable
			return nil, errors.New("--cluster is empty: leave it out for all clusters")
		}
		id, err := c.historyID(ctx, name)
		if err != nil {
			return nil, err
		}
		query.Add("clusterId", id)
	}
	return query, nil
}

func (l listing[T]) command(a *app) *cobra.Command {
	var flags filterFlags
	var limit int
	cmd := a.command(cmp.Or(l.use, "list"), cmp.Or(l.short, "List "+l.plural), func(ctx context.Context, s *session, args []string) error {
		if limit < 0 {
			return errors.New("--limit must be 0, for all, or more")
		}
		path := l.path
		query, err := flags.query(ctx, s.client)
		if err == nil && l.pathOf != nil {
			path, err = l.pathOf(ctx, s.client, args[0])
		}
		if err != nil {
			return err
		}
		return l.print(ctx, s, path, query, limit)
	})
	if l.use == "" {
		cmd.Aliases = []string{"ls"}
	}
	filters := append([]filter{searchFilter, {"sort", "sort", "the `order`, which a leading - reverses: " + l.orders}}, l.filters...)
	if l.states != "" {
		filters = append(filters, filter{"state", "state", "only those in this `state`: " + l.states})
	}
	flags.register(a, cmd, filters, l.byCluster)
	cmd.Flags().IntVar(&limit, "limit", 0, "print at most this `number` (default all)")
	return cmd
}

func (l listing[T]) print(ctx context.Context, s *session, path string, query url.Values, limit int) error {
	all, err := list[T](ctx, s.client, path, query, limit)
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
}

// showCommand makes the command that finds one thing and prints it.
func showCommand[T any](a *app, argument, short string, find func(*client, context.Context, string) (result[T], error), describe func(*printer, T)) *cobra.Command {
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
