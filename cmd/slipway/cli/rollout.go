package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"slipway/handlers/api"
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
				version := cmp.Or(r.Version, when(r.Reverts != "", "revert"), "patch")
				return []string{r.ID, r.Name, version, r.State, ratio(r.Tally.Done, r.Tally.TakingPart), fmt.Sprint(r.Tally.Troubled), r.Requester, ago(r.CreatedAt)}
			},
		}.command(a),
		showCommand(a, "ROLLOUT", "Show a rollout, with its waves and the plans that have yet to end", rollouts.find, describeRollout),
		a.rolloutRequest(),
		a.rolloutReport(),
		rollouts.revertCommand(a, "Preview the way back for each cluster that it has written to, and cancel it if it has not ended", rollouts.find),
		rollouts.watchCommand(a),
		rollouts.actionCommand(a, fleet.Approve, "Approve the preview that you have read, or a wave of it"),
		rollouts.actionCommand(a, fleet.Reject, "Reject a rollout that awaits approval"),
		rollouts.actionCommand(a, fleet.Pause, "Start no further step in any of its clusters"),
		rollouts.actionCommand(a, fleet.Resume, "Continue after a pause or a halt"),
		rollouts.actionCommand(a, fleet.Retry, "Retry each cluster that is in trouble"),
		rollouts.actionCommand(a, fleet.Cancel, "End a rollout; nothing is undone"),
		rollouts.actionCommand(a, fleet.Skip, "Take one cluster out, with a reason"),
		rollouts.actionCommand(a, fleet.Waive, "Waive the checks that hold it, or only those of one cluster, with a reason"),
		rollouts.actionCommand(a, fleet.OverrideWindow, "Let it run outside windows and during freezes for a day, with a reason"),
	}
}

func (a *app) rolloutRequest() *cobra.Command {
	var request api.RolloutRequest
	var waves waveFlags
	var w watchOptions
	var ready bool
	cmd := a.command("request [VERSION]", "Preview a rollout, to await approval", func(ctx context.Context, s *session, args []string) (err error) {
		switch request.Version = optional(args, 0); {
		case request.Patch == (request.Version != ""):
			return errors.New("give either a version or --patch")
		case ready && (request.Patch || len(waves.selectors) == 0):
			return errors.New("--ready goes with a version and --wave; --wave '*' takes every ready cluster")
		case waves.sources(request.Pattern != "") != 1:
			return errors.New("give the waves with one of --wave, --waves-file and --pattern")
		}
		request.Waves, err = waves.read(ctx, s.client)
		if err == nil && ready {
			err = waves.narrowToReady(ctx, s.client, request.Waves, request.Version)
		}
		if err := cmp.Or(err, w.check()); err != nil {
			return err
		}
		r, err := post[api.Rollout](ctx, s.client, "/rollouts", request)
		if err != nil {
			return err
		}
		return rollouts.requested(ctx, s, w, r)
	})
	flags := cmd.Flags()
	flags.BoolVar(&request.Patch, "patch", false, "in place of a version: each cluster keeps its minor, and takes its newest patch and images")
	flags.BoolVar(&ready, "ready", false, "each --wave takes only its clusters that are ready for the version")
	flags.StringVar(&request.Name, "name", "", "the `name` that pages and notices call it")
	flags.StringVar(&request.Pattern, "pattern", "", "the `name` of a saved pattern of waves")
	flags.IntVar(&request.Tolerance, "tolerance", 0, "the `number` of clusters that may be in trouble before it halts")
	waves.register(flags)
	w.addOptionalFlags(flags)
	return cmd
}
