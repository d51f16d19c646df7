package gitops

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"slipway/internal/display"
	"slipway/internal/fleet"
)

// maxSection is in bytes, and keeps a description below the 65,536 characters that GitHub takes.
const maxSection = 10_000

// stepsBefore is how many earlier steps a description lists.
const stepsBefore = 10

// title names the cluster, the step and where it leads.
func title(u *fleet.Upgrade, step int) string {
	s, verb := u.Plan.Steps[step], "Upgrade"
	if s.Reverts {
		verb = "Revert"
	} else if fleet.MatchesTarget(u.Plan.From, u.Plan.To) {
		verb = "Patch"
	}
	return fmt.Sprintf("%s %s (%s): %s", verb, plain(u.ClusterName), plain(s.Version), plain(s.Title))
}

func commitMessage(u *fleet.Upgrade, step int) string {
	return fmt.Sprintf("%s\n\nStep %d of %d of the Slipway upgrade %s.\nPlan: %s\n", title(u, step), step+1, len(u.Plan.Steps), u.ID, u.Plan.Hash())
}

var notPlain = regexp.MustCompile(`[^\pL\pM\pN ,._+-]+`)

// closing matches a word that closes or reopens the issue after it. An address, GH-1 or PROJ-1 names one without any sign, and GitLab also reads code spans.
var closing = regexp.MustCompile(`(?i)((?:clos|fix|resolv|implement|reopen)[a-z]*)([: ])`)

// plain makes text fit for a title or a commit, which have no way to quote. It can then mention nobody, close no issue and skip no check.
func plain(text string) string {
	return display.Shorten(closing.ReplaceAllString(notPlain.ReplaceAllString(display.OneLine(text), "_"), "${1}_"), 70)
}

// inert keeps a code span closed. It also puts a word joiner after each sign of a reference, since a squash merge can copy the description into a commit.
var inert = strings.NewReplacer("`", "'", "@", "@\u2060", "#", "#\u2060", "[", "[\u2060")

// code quotes text that Slipway did not write, so that it is never Markdown, a mention or a command to the forge.
func code(text string) string {
	if text = display.Sanitize(text); text == "" {
		return "(unset)"
	}
	return "` " + inert.Replace(closing.ReplaceAllString(text, "$1\u2060$2")) + " `"
}

// description gives a reviewer the change, the plan, the evidence and the approvers.
func description(u *fleet.Upgrade, step int, link string) string {
	next := "Merging it starts the step."
	if tool := u.Plan.Steps[step].Tool; !tool.GitOps() {
		next = fmt.Sprintf("Merge it, and apply it with %s.", tool)
	}
	text := fmt.Sprintf("This is step %d of %d of [the upgrade](%s) of %s: %s. %s\n\n"+
		"The evidence below is from when this was opened. If time has passed, see on that page that nothing holds the step.\n",
		step+1, len(u.Plan.Steps), link, code(u.ClusterName), code(u.Plan.Title()), next)
	return text + section("Change", changes(u.Plan.Steps[step])) + section("Plan", steps(u, step)) + section("Warnings", display.Strings(u.Plan.Warnings, code)) +
		section("Evidence", evidence(u, step)) + section("Approvals", approvals(u))
}

func section(heading string, items []string) string {
	if len(items) == 0 {
		return ""
	}
	text := "\n### " + heading + "\n\n"
	for i, item := range items {
		if len(text)+len(item) > maxSection {
			return text + fmt.Sprintf("- and %d more\n", len(items)-i)
		}
		text += "- " + item + "\n"
	}
	return text
}

func changes(step fleet.Step) (items []string) {
	for _, file := range step.PullRequest.Files {
		for _, c := range file.Values {
			items = append(items, fmt.Sprintf("%s in %s: %s → %s", code(c.Field), code(file.Path), code(c.Old), code(c.New)))
		}
	}
	return items
}

func steps(u *fleet.Upgrade, current int) (items []string) {
	for i := max(0, current-stepsBefore); i < len(u.Plan.Steps); i++ {
		state := string(u.Progress[i].State)
		if i == current {
			state = "**this pull request**"
		}
		items = append(items, fmt.Sprintf("Step %d, %s: %s", i+1, code(u.Plan.Steps[i].Title), state))
	}
	return items
}

func evidence(u *fleet.Upgrade, step int) []string {
	items := []string{fmt.Sprintf("The gate was open at %s: %s", stamp(u.ObservedAt), code(u.Progress[step].Summary))}
	for _, p := range slices.Backward(u.Progress[max(0, step-3):step]) {
		items = append(items, fmt.Sprintf("At %s: %s", stamp(p.EndedAt), code(p.Summary)))
	}
	items = append(items, fmt.Sprintf("Preflight at %s: %s", stamp(u.Preflight.At), outcomes(u.Preflight.Results)))
	for _, o := range u.Preflight.Overrides {
		items = append(items, fmt.Sprintf("%s overrode blockers: %s", code(o.By), code(o.Reason)))
	}
	for _, w := range u.Preflight.Waivers {
		items = append(items, fmt.Sprintf("%s waived %s: %s", code(w.By), display.Count(len(w.Issues), "health issue"), code(w.Reason)))
	}
	for _, r := range u.Checks.Latest {
		items = append(items, fmt.Sprintf("The check %s at %s: %s, %s", code(r.Check), stamp(r.At), r.Outcome, code(r.Message)))
	}
	return items
}

func outcomes(results []fleet.Result) string {
	counts := map[fleet.Outcome]int{}
	for _, r := range results {
		counts[r.Outcome]++
	}
	return fmt.Sprintf("%d passed, %s, %d not checked, %s", counts[fleet.Pass], display.Count(counts[fleet.Warn], "warning"),
		counts[fleet.Unchecked], display.Count(counts[fleet.Blocker], "blocker"))
}

func approvals(u *fleet.Upgrade) []string {
	items := []string{fmt.Sprintf("Requested by %s at %s, as the plan %s", code(u.Requester.Name), stamp(u.CreatedAt), code(u.Plan.Hash()[:12]))}
	for _, a := range u.Approvals {
		item := fmt.Sprintf("%s approved the %s at %s", code(a.By), a.Stage, stamp(a.At))
		if a.Reason != "" {
			item += ": " + code(a.Reason)
		}
		items = append(items, item)
	}
	return items
}

func stamp(at time.Time) string { return at.UTC().Format("2006-01-02 15:04:05 UTC") }
