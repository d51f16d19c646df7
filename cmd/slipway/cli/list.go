package cli

import (
	"context"
	"errors"
	"net/url"

	"github.com/spf13/cobra"
)

// listing describes a command that prints one of the API's lists.
type listing[T any] struct {
	path, plural   string
	states, orders string            // for the help
	filters        map[string]string // the help of each further flag, which is named as its parameter
	byCluster      bool
	heading        []string
	row            func(T) []string
}

func (l listing[T]) command(a *app) *cobra.Command {
	parameters := map[string]*string{}
	var cluster string
	var limit int
	cmd := a.command("list", "List "+l.plural, func(ctx context.Context, s *session, _ []string) error {
		if limit < 0 {
			return errors.New("--limit must be 0, for all, or more")
		}
		query := url.Values{}
		for name, value := range parameters {
			if *value != "" {
				query.Set(name, *value)
			}
		}
		if cluster != "" {
			c, err := s.cluster(ctx, cluster)
			if err != nil {
				return err
			}
			query.Set("clusterId", c.value.ID)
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
	parameters["q"] = flags.String("search", "", "only those that contain this `text`")
	parameters["state"] = flags.String("state", "", "only those in this `state`: "+l.states)
	parameters["sort"] = flags.String("sort", "", "the `order`, which a leading - reverses: "+l.orders)
	for name, help := range l.filters {
		parameters[name] = flags.String(name, "", help)
	}
	flags.IntVar(&limit, "limit", 0, "print at most this `number` (default all)")
	if l.byCluster {
		flags.StringVar(&cluster, "cluster", "", "only those of this `cluster`")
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
