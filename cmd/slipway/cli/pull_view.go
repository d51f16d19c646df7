package cli

import (
	"cmp"
	"fmt"
	"strings"

	"slipway/handlers/api"
)

func describeRepository(r api.Repository) string {
	return fmt.Sprintf("Slipway opens the pull requests in %s, for the branch %s, and %s", r.URL, r.Branch, cmp.Or(when(r.Merge, "merges them itself"), "does not merge them"))
}

func describePlannedPullRequest(p *printer, planned api.PlannedPullRequest) {
	for _, made := range planned.Copies {
		describeWrite(p, api.Step{Object: made.Object, CopyOf: made.CopyOf, Changes: made.Changes})
	}
	if len(planned.Files) == 0 {
		p.line("      The repository already had this change")
	}
	for _, file := range planned.Files {
		p.line("      Its pull request changes %s", file.Path)
		for line := range strings.Lines(file.Diff) {
			p.line("        %s", strings.TrimRight(line, "\r\n"))
		}
	}
}

// pullRequests has no time in its lines, so that a watch in a pipe prints each only when it changes.
func pullRequests(u api.Upgrade) (lines []string) {
	for _, step := range steps(u) {
		for _, pr := range step.PullRequests {
			lines = append(lines, step.Title+": "+joined(", ",
				joined(" ", pr.URL, "["+pr.Label+"]"),
				when(len(pr.FailingChecks) > 0, "failing: "+strings.Join(pr.FailingChecks, ", ")),
				pr.Blocked, when(pr.MergedBy != "", "merged by "+pr.MergedBy), when(pr.CloseBecause != "", "because "+pr.CloseBecause),
				when(pr.DoNotMerge, "do not merge it now"),
			))
			if pr.Problem != "" {
				lines = append(lines, "  "+pr.Problem)
			}
		}
	}
	return lines
}
