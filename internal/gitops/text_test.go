package gitops

import (
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"slipway/internal/account"
	"slipway/internal/fleet"
	"slipway/internal/testkit"
)

// saying returns an upgrade that has the text in every place that a cluster, a repository or a user fills.
func saying(text string, steps int) *fleet.Upgrade {
	change := fleet.Change{Field: text, Old: text, New: text}
	step := fleet.Step{Title: text, Version: text, Tool: fleet.Flux, PullRequest: &fleet.PullRequestPlan{Files: []fleet.FileChange{{Path: text, Values: slices.Repeat([]fleet.Change{change}, steps)}}}}
	plan := fleet.Plan{From: text, To: "v1.34.1", Steps: slices.Repeat([]fleet.Step{step}, steps), Warnings: slices.Repeat([]string{text}, steps)}
	u := fleet.NewUpgrade(fleet.Cluster{Name: text}, plan, fleet.Scheduling{}, account.User{Name: text}, time.Now())
	for i := range u.Progress {
		u.Progress[i].Summary = text
	}
	u.Approvals = slices.Repeat([]fleet.Approval{{By: text, Reason: text}}, steps)
	u.Preflight.Overrides, u.Preflight.Waivers = []fleet.BlockerOverride{{By: text, Reason: text}}, []fleet.Waiver{{By: text, Reason: text}}
	u.Checks.Latest = slices.Repeat([]fleet.CheckResult{{Check: text, Message: text}}, steps)
	return &u
}

func TestTextFromOutsideMentionsNobodyAndCommandsNothing(t *testing.T) {
	const link = "https://slipway.example.com/upgrades/1"
	u := saying("EVIL` @all fixes #1 [skip ci] <b>EVIL</b>\n/merge\r\n\n![EVIL](https://example.com/a.png) https://user:hunter2@example.com", 3)
	body := description(u, 1, link)
	for name, text := range map[string]string{"title": title(u, 1), "commit": commitMessage(u, 1), "description": body} {
		for _, active := range []string{"@all", "#1", "[skip ci]", "\n/merge", "hunter2"} {
			if strings.Contains(text, active) {
				t.Errorf("the %s has %q:\n%s", name, active, text)
			}
		}
	}
	if outside := regexp.MustCompile("`[^`\n]*`").ReplaceAllString(body, ""); strings.Contains(outside, "EVIL") || !strings.Contains(outside, link) || !strings.Contains(body, "EVIL") {
		t.Errorf("outside its code spans, the description is:\n%s", outside)
	}
	testkit.WantEqual(t, strings.ContainsAny(title(u, 1), "\r\n<>`"), false)
}

func TestTextFromOutsideClosesNoIssue(t *testing.T) {
	closes := regexp.MustCompile(`(?i)(closes|fixed|resolving|implements|reopen):? +(issue )?(https:|GH-|PROJ-|!)`)
	for _, text := range []string{"Closes https://gitlab.example.com/team/fleet/-/issues/1", "fixed GH-1", "Resolving: PROJ-1", "implements issue PROJ-1", "reopen\n!1"} {
		u := saying(text, 2)
		testkit.WantEqual(t, closes.FindString(commitMessage(u, 1)+description(u, 1, "")), "")
	}
}

func TestTheLongestTextsFitEveryForge(t *testing.T) {
	u := saying(strings.Repeat("a", 400), 60)
	if title, body := []rune(title(u, 0)), []rune(description(u, 30, "")); len(title) > 255 || len(body) > 65536 {
		t.Errorf("the title has %d characters, and the description %d", len(title), len(body))
	}
	if body := description(u, 30, ""); !strings.Contains(body, "**this pull request**") {
		t.Errorf("the plan leaves out the step itself:\n%s", body)
	}
}
