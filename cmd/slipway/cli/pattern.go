package cli

import (
	"context"
	"errors"
	"net/http"
	"net/url"

	"github.com/spf13/cobra"

	"slipway/handlers/api"
	"slipway/internal/display"
)

const patterns = "/wave-patterns"

func (a *app) patternList() *cobra.Command {
	cmd := a.command("list", "List the saved patterns, with their schedules", func(ctx context.Context, s *session, _ []string) error {
		return listing[api.Pattern]{
			plural: "patterns", heading: []string{"NAME", "WAVES", "SAVED BY", "EVERY", "NEXT", "LAST DRAFT", "LAST TIME"},
			row: func(p api.Pattern) []string {
				waves := commas(p.Waves, func(w api.WaveRequest) string { return w.Name })
				return []string{p.Name, waves, p.SavedBy, p.Schedule.Every, formatTime(p.Schedule.Next), p.Schedule.RolloutID, joined(": ", ago(p.Schedule.LastAt), p.Schedule.LastResult)}
			},
		}.print(ctx, s, patterns, url.Values{}, 0)
	})
	cmd.Aliases = []string{"ls"}
	return cmd
}

func (a *app) patternSave() *cobra.Command {
	var waves waveFlags
	cmd := a.command("save PATTERN", "Save waves under a name, in place of any that have it", func(ctx context.Context, s *session, args []string) error {
		if waves.sources() != 1 {
			return errors.New("give the waves with one of --wave and --waves-file")
		}
		request, err := waves.read(ctx, s.client)
		if err != nil {
			return err
		}
		saved, err := call[api.Pattern](ctx, s.client, http.MethodPut, pathOf(patterns, args[0]), api.PatternRequest{Waves: request})
		if err != nil {
			return err
		}
		return show(s, saved, func(p *printer, saved api.Pattern) {
			p.line("Saved %s, with %s", saved.Name, display.Count(len(saved.Waves), "wave"))
		})
	})
	waves.register(cmd.Flags())
	return cmd
}

func (a *app) patternSchedule() *cobra.Command {
	var request api.ScheduleRequest
	cmd := a.command("schedule PATTERN weekly|monthly|never", "Have a pattern draft a patch rollout when there is something new; it approves none", func(ctx context.Context, s *session, args []string) (err error) {
		request.Every = args[1]
		if request.First, err = s.timeFlag("first"); err != nil {
			return err
		}
		scheduled, err := call[api.Pattern](ctx, s.client, http.MethodPut, pathOf(patterns, args[0])+"/schedule", request)
		if err != nil {
			return err
		}
		return show(s, scheduled, func(p *printer, pattern api.Pattern) {
			if pattern.Schedule.Every == "" {
				p.line("%s has no schedule", pattern.Name)
			} else {
				p.line("%s looks for patches %s, next at %s", pattern.Name, pattern.Schedule.Every, formatTime(pattern.Schedule.Next))
			}
		})
	})
	cmd.Flags().String("first", "", "the first `time`, in RFC 3339, which the later ones follow (default now, or as before)")
	cmd.Flags().IntVar(&request.Tolerance, "tolerance", 0, "the `number` of clusters that may be in trouble before a rollout halts")
	return cmd
}

func (a *app) patternDelete() *cobra.Command {
	return a.command("delete PATTERN", "Delete a pattern, with its schedule", func(ctx context.Context, s *session, args []string) error {
		_, err := s.do(ctx, http.MethodDelete, pathOf(patterns, args[0]), nil)
		if err == nil {
			s.note("Deleted %s", args[0])
		}
		return err
	})
}
