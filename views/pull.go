package views

import (
	"regexp"
	"slices"
	"strings"

	"slipway/internal/display"
	"slipway/internal/fleet"
)

// PullRequest is a pull request of a step, as the page, the API and the report show it.
type PullRequest struct {
	fleet.PullRequest
	Stage      fleet.PullStage
	Label      string // the stage, for people
	DoNotMerge bool   // it is open, and Slipway would not start its roll now
}

var pullStyles = map[fleet.PullStage]style{
	fleet.StageOpening:       busy,
	fleet.StageOpen:          waiting,
	fleet.StageChecksFailing: {"bad", "cross"},
	fleet.StageConflict:      alarm,
	fleet.StageAwaitsTool:    {"busy", "clock"},
	fleet.StageMerged:        good,
	fleet.StageClosing:       {"warn", "slash"},
	fleet.StageClosed:        {"idle", "slash"},
	fleet.StageUnneeded:      {"idle", "check"},
}

// PullRequests returns those of step i, the oldest first.
func PullRequests(u *fleet.Upgrade, i int) (all []PullRequest) {
	for n, pr := range u.Progress[i].PullRequests {
		shown := PullRequest{PullRequest: pr, Stage: u.Progress[i].PullStage(n), DoNotMerge: pr.State == fleet.PullOpen && (pr.CloseBecause != "" || u.HoldsMerge())}
		if shown.Stage == fleet.StageAwaitsTool && u.State.Final() { // nothing waits any more
			shown.Stage = fleet.PullStage(pr.State)
		}
		switch shown.Stage {
		case fleet.StageAwaitsTool:
			shown.Label = "Waiting for " + string(u.Plan.Steps[i].Tool)
		case fleet.StageUnneeded:
			shown.Label = "Not needed"
		default:
			shown.Label = label(shown.Stage)
		}
		all = append(all, shown)
	}
	return all
}

func (pr PullRequest) title() string {
	if pr.Number == 0 {
		return "Pull request"
	}
	return display.Capitalize(pr.String())
}

// detail says what the stage alone does not, or returns "".
func (pr PullRequest) detail() string {
	var sentences []string
	add := func(holds bool, sentence string) {
		if holds {
			sentences = append(sentences, sentence+".")
		}
	}
	add(pr.State == fleet.PullUnneeded, "The repository already has the change")
	add(pr.MergedBy != "", "Merged by "+pr.MergedBy)
	add(pr.State == fleet.PullMerged && pr.MergedBy == "" && pr.Stage != fleet.StageMerged, "Merged")
	add(pr.Stage == fleet.StageClosing, "Slipway is closing it, because "+pr.CloseBecause)
	add(pr.Stage == fleet.StageClosed && pr.CloseBecause != "", "Closed because "+pr.CloseBecause)
	add(pr.Stage == fleet.StageClosed && pr.CloseBecause == "", "It was closed without a merge")
	add(pr.Abandoned, "Slipway has given up closing it, so close it yourself")
	if pr.State == fleet.PullOpen && pr.CloseBecause == "" {
		add(pr.Checks == fleet.ChecksPending, "Its checks are running")
		add(pr.Checks == fleet.ChecksPassed, "Its checks have passed")
		add(len(pr.Failing) > 0, "Failing: "+strings.Join(pr.Failing, ", "))
		add(pr.Blocked != "", "Not ready to merge: "+pr.Blocked)
	}
	return strings.Join(sentences, " ")
}

func (c Cluster) opensPullRequests() bool { return c.Repository.URL != "" && c.Tool() != "" }

func plansPullRequests(p fleet.Plan) bool {
	return slices.ContainsFunc(p.Steps, func(s fleet.Step) bool { return s.PullRequest != nil })
}

func hasPullRequests(u *fleet.Upgrade) bool {
	return slices.ContainsFunc(u.Progress, func(p fleet.Progress) bool { return len(p.PullRequests) > 0 })
}

// stallsOnPullRequest reports whether the step has stopped at a pull request that is closed or in conflict. Unlike other stalls, that calls for a retry.
func stallsOnPullRequest(u *fleet.Upgrade) bool {
	pr := u.Progress[u.Current()].PullRequest()
	return u.Stalled() && pr != nil && pr.Verdict == fleet.NotStarted && (pr.State == fleet.PullClosed || pr.Conflict)
}

// stepsByHand returns the quoted titles of the steps whose change a person must make, since no pull request does.
func stepsByHand(p fleet.Plan) (titles []string) {
	for _, step := range p.Steps {
		if step.Commit != "" && step.PullRequest == nil {
			titles = append(titles, "“"+step.Title+"”")
		}
	}
	return titles
}

// diffSection is the hunks of a unified diff under one header.
type diffSection struct {
	copyOf string // the template that they are compared with, if they are in a copy of it
	lines  []string
}

var diffHeader = regexp.MustCompile(`(?m)^(?:copy of (.*)\n)?--- a/.*\n\+\+\+ b/.*\n`)

func diffSections(diff string) (sections []diffSection) {
	hunks := diffHeader.Split(diff, -1)
	for i, header := range diffHeader.FindAllStringSubmatch(diff, -1) {
		sections = append(sections, diffSection{header[1], strings.Split(strings.TrimSuffix(hunks[i+1], "\n"), "\n")})
	}
	return sections
}
