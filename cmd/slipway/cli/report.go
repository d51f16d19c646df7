package cli

import (
	"context"
	"io"
	"net/http"
	"net/url"
	"strings"

	"github.com/spf13/cobra"
)

func (a *app) upgradeReport() *cobra.Command {
	return a.command("report UPGRADE", "Print an upgrade's report, as Markdown", func(ctx context.Context, s *session, args []string) error {
		u, err := s.upgrade(ctx, args[0])
		if err != nil {
			return err
		}
		return s.printReport(ctx, pathOf("/upgrades", u.value.ID)+"/report")
	})
}

func (a *app) rolloutReport() *cobra.Command {
	var format string
	cmd := a.command("report ROLLOUT", "Print a rollout's report: what moved, who approved it, the checks, and what is left", func(ctx context.Context, s *session, args []string) error {
		r, err := s.rollout(ctx, args[0])
		if err != nil {
			return err
		}
		return s.printReport(ctx, pathOf("/rollouts", r.value.ID)+"/report?"+url.Values{"format": {format}}.Encode())
	})
	cmd.Flags().StringVar(&format, "format", "markdown", "the report's `format`: markdown or csv")
	return cmd
}

// byteOrderMark begins a CSV report. A spreadsheet needs it, and the printer would replace it.
const byteOrderMark = "\ufeff"

func (s *session) printReport(ctx context.Context, path string) error {
	body, err := s.do(ctx, http.MethodGet, path, nil)
	if err != nil {
		return err
	}
	out := s.cmd.OutOrStdout()
	report, isCSV := strings.CutPrefix(string(body), byteOrderMark)
	switch {
	case s.json && isCSV:
		return printJSON(out, map[string]string{"csv": report})
	case s.json:
		return printJSON(out, map[string]string{"markdown": report})
	case isCSV && terminal(out) == nil:
		if _, err := io.WriteString(out, byteOrderMark); err != nil {
			return err
		}
	}
	return printTo(out, func(p *printer) {
		for line := range strings.Lines(report) {
			p.row(strings.TrimSuffix(line, "\n"))
		}
	})
}
