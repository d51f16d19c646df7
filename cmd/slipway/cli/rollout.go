package cli

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"sigs.k8s.io/yaml"

	"slipway/handlers/api"
	"slipway/internal/display"
	"slipway/internal/fleet"
)

var rollouts = resource[api.Rollout]{"rollout", "/rollouts", (*client).rollout, rolloutStatus, describeRollout, rolloutProgress}

func (a *app) rolloutCommands() []*cobra.Command {
	return []*cobra.Command{
		listing[api.Rollout]{
			path: "/rollouts", plural: "rollouts", orders: "requested, name, version, state or requester", byCluster: true,
			filters: []filter{selectorFilter, targetFilter},
			states:  "previewing, awaiting-approval, running, paused, needs-attention, succeeded, failed, rejected or cancelled",
			heading: []string{"ID", "NAME", "VERSION", "STATE", "DONE", "TROUBLED", "REQUESTER", "REQUESTED"},
			row: func(r api.Rollout) []string {
				return []string{r.ID, r.Name, r.Version, r.State, ratio(r.Tally.Done, r.Tally.TakingPart), fmt.Sprint(r.Tally.Troubled), r.Requester, ago(r.CreatedAt)}
			},
		}.command(a),
		showCommand(a, "ROLLOUT", "Show a rollout, with its waves and the plans that have yet to end", rollouts.find, describeRollout),
		a.rolloutRequest(),
		rollouts.watchCommand(a),
		rollouts.actionCommand(a, fleet.Approve, "Approve the preview that you have read, or a wave of it"),
		rollouts.actionCommand(a, fleet.Reject, "Reject a rollout that awaits approval"),
		rollouts.actionCommand(a, fleet.Pause, "Start no further step in any of its clusters"),
		rollouts.actionCommand(a, fleet.Resume, "Continue after a pause or a halt"),
		rollouts.actionCommand(a, fleet.Retry, "Retry each cluster that is in trouble"),
		rollouts.actionCommand(a, fleet.Cancel, "End a rollout; nothing is undone"),
		rollouts.actionCommand(a, fleet.Skip, "Take one cluster out, with a reason"),
		rollouts.actionCommand(a, fleet.OverrideWindow, "Let it run outside windows and during freezes for a day, with a reason"),
	}
}

func (a *app) rolloutRequest() *cobra.Command {
	var request api.RolloutRequest
	var selectors repeated
	var each api.WaveRequest
	var file string
	var w watchOptions
	cmd := a.command("request VERSION", "Preview a rollout, to await approval", func(ctx context.Context, s *session, args []string) (err error) {
		request.Version = args[0]
		switch selected, filed, saved := len(selectors) > 0, file != "", request.Pattern != ""; {
		case !selected && filed == saved, selected && (filed || saved):
			return errors.New("give the waves with one of --wave, --waves-file and --pattern")
		case !selected && (each.Concurrency != 0 || each.Soak != ""):
			return errors.New("--concurrency and --soak go with --wave; a file or a pattern has its own")
		case filed:
			request.Waves, err = s.readWaves(ctx, file)
		}
		if err := cmp.Or(err, w.check()); err != nil {
			return err
		}
		for _, each.Selector = range selectors {
			request.Waves = append(request.Waves, each)
		}
		r, err := post[api.Rollout](ctx, s.client, "/rollouts", request)
		if err == nil && r.value.State == string(fleet.Previewing) {
			r, err = rollouts.follow(ctx, s, w, r, func(now status) bool { return now.state != fleet.Previewing })
		}
		if err != nil {
			return err
		}
		return rollouts.requested(ctx, s, w, r)
	})
	flags := cmd.Flags()
	flags.StringVar(&request.Name, "name", "", "the `name` that pages and notices call it")
	flags.Var(&selectors, "wave", "a wave of the clusters that match this `selector`, such as env=prod,!canary; repeat it for the next, and * takes the rest")
	flags.IntVar(&each.Concurrency, "concurrency", 0, "the `number` of clusters of each --wave that upgrade at once (default 1)")
	flags.StringVar(&each.Soak, "soak", "", "the `time` that each --wave must stay healthy, such as 30m or 2d")
	flags.StringVar(&file, "waves-file", "", "a YAML or JSON `file` with a list of waves")
	flags.StringVar(&request.Pattern, "pattern", "", "the `name` of a saved pattern of waves")
	flags.IntVar(&request.Tolerance, "tolerance", 0, "the `number` of clusters that may be in trouble before it halts")
	w.addOptionalFlags(flags)
	return cmd
}

// readWaves reads a file of waves in the API's format, which may also list clusters by name.
func (c *client) readWaves(ctx context.Context, file string) ([]api.WaveRequest, error) {
	text, err := os.ReadFile(file)
	if err != nil {
		return nil, fmt.Errorf("--waves-file: %w", err)
	}
	var written []struct {
		api.WaveRequest
		Clusters []string `json:"clusters"`
	}
	if err := yaml.UnmarshalStrict(text, &written); err != nil {
		for errors.Unwrap(err) != nil {
			err = errors.Unwrap(err)
		}
		cause := err.Error()
		if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok { // its message would name Go types
			cause = "unexpected " + joined(" in ", wrong.Value, strings.TrimPrefix(wrong.Field, "WaveRequest."))
		}
		return nil, fail(exitOther, "%s must be a list of waves, each with a selector or clusters: %s", file, display.Sanitize(cause))
	}
	waves := make([]api.WaveRequest, len(written))
	for i, wave := range written {
		waves[i] = wave.WaveRequest
		for _, name := range wave.Clusters {
			found, err := c.cluster(ctx, name)
			if err != nil {
				return nil, err
			}
			waves[i].ClusterIDs = append(waves[i].ClusterIDs, found.value.ID)
		}
	}
	return waves, nil
}
