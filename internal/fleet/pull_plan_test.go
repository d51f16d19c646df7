package fleet

import (
	"strings"
	"testing"

	"slipway/internal/display"
	"slipway/internal/fault"
)

var fleetRepository = RepositoryRef{Name: "fleet", Forge: Gitea, URL: "https://git.example.com/platform/fleet", Branch: "main", Merge: true}

// inGit returns a step that Flux applies, and that an edit can make.
func inGit(phase PhaseName, object string, change Change) Step {
	ref := Ref{Name: object}
	return Step{Phase: phase, Title: object, Object: ref, Changes: []Change{change}, Tool: Flux, Edit: Edit{Object: ref, Values: []Value{{Change: change}}}}
}

func copyInGit(phase PhaseName, from, to string) Step {
	step := inGit(phase, to, Change{Field: "image", Old: "old", New: "new"})
	step.CopyOf, step.Edit.CopyOf = Ref{Name: from}, Ref{Name: from}
	return step
}

// locateAllBut finds each object in a file of its own name.
func locateAllBut(missing string) func([]Edit) ([]FileChange, error) {
	return func(edits []Edit) (files []FileChange, err error) {
		for _, e := range edits {
			if e.Object.Name == missing {
				return nil, fault.Errorf(fault.NotFound, "no file has %s", missing)
			}
			files = append(files, FileChange{Path: e.Object.Name, Values: []Change{e.Values[0].Change}, Diff: "@@ -1 +1 @@"})
		}
		return files, nil
	}
}

func TestEachRollsPullRequestCarriesItsCopyOrBothAreLeftToAPerson(t *testing.T) {
	pause := Change{Field: PauseField, New: "slipway"}
	plan := Plan{Steps: []Step{
		copyInGit(PhaseEtcd, "e1", "e2"), inGit(PhaseEtcd, "cp", pause), inGit(PhaseEtcd, "etcd", Change{Old: "e1", New: "e2"}),
		inGit(PhaseControlPlane, "cp", Change{Field: PauseField, Old: "slipway"}),
		copyInGit(PhaseWorkers, "w1", "w2"), inGit(PhaseWorkers, "a", Change{Old: "w1", New: "w2"}), {Phase: PhaseVerify, Title: "verify"},
	}}
	for missing, want := range map[string]struct {
		steps    string
		warnings int
		merge    bool
	}{
		"nothing": {"cp[cp] etcd[e2 etcd] cp[cp] a[w2 a] verify", 0, true},
		"e2":      {"e2 cp[cp] etcd cp[cp] a[w2 a] verify", 1, true},
		"cp":      {"cp etcd[e2 etcd] cp a[w2 a] verify", 2, true},
		"a":       {"cp[cp] etcd[e2 etcd] cp[cp] w2 a verify", 1, false},
	} {
		got := plan.WithPullRequests(fleetRepository, locateAllBut(missing))
		steps := strings.Join(display.Strings(got.Steps, func(s Step) string {
			if s.PullRequest == nil {
				return s.Title
			}
			return s.Title + "[" + strings.Join(display.Strings(s.PullRequest.Files, func(f FileChange) string { return f.Path }), " ") + "]"
		}), " ")
		if steps != want.steps || len(got.Warnings) != want.warnings || got.Repository.Merge != want.merge || len(got.TemplateCopies()) != 2 {
			t.Errorf("without %s, got %s with %q and %+v; want %+v", missing, steps, got.Warnings, got.Repository, want)
		}
	}
}

func TestAStepThatBuildsOnOneWithoutAPullRequestGetsNone(t *testing.T) {
	hold := inGit(PhaseControlPlane, "cluster", Change{Field: "hold", New: "slipway"})
	hold.Edit = Edit{}
	plan := Plan{Steps: []Step{hold, inGit(PhaseWorkers, "cluster", Change{Field: "hold", Old: "slipway"})}}.WithPullRequests(fleetRepository, locateAllBut(""))
	if plan.Steps[1].PullRequest != nil || plan.Repository != (RepositoryRef{}) || len(plan.Warnings) != 2 {
		t.Errorf("got %+v", plan)
	}
}

func TestAPlansHashCoversFilesAndValuesButNoLineNumbers(t *testing.T) {
	planned := func(change func(*Plan, *FileChange)) Plan {
		plan := Plan{Steps: []Step{inGit(PhaseControlPlane, "cp", Change{Old: "a", New: "b"})}}.WithPullRequests(fleetRepository, locateAllBut(""))
		change(&plan, &plan.Steps[0].PullRequest.Files[0])
		return plan
	}
	original := planned(func(*Plan, *FileChange) {})
	for name, change := range map[string]func(*Plan, *FileChange){
		"file":   func(_ *Plan, f *FileChange) { f.Path = "other" },
		"value":  func(_ *Plan, f *FileChange) { f.Values[0].New = "c" },
		"branch": func(p *Plan, _ *FileChange) { p.Repository.Branch = "other" },
		"merge":  func(p *Plan, _ *FileChange) { p.Repository.Merge = false },
		"line":   func(_ *Plan, f *FileChange) { f.Diff = "@@ -2 +2 @@" },
	} {
		other := planned(change)
		if same := other.Hash() == original.Hash(); same != (name == "line") {
			t.Errorf("with another %s, the hash is the same: %t", name, same)
		}
		if covered := original.Steps[0].PullRequest.CheckCovers(other.Steps[0].PullRequest.Files) == nil; covered == (name == "file" || name == "value") {
			t.Errorf("with another %s, the plan covers the edit: %t", name, covered)
		}
	}
	if original.Steps[0].PullRequest.Files[0].Diff == "" {
		t.Error("hashing has removed the diff from the plan")
	}
}

func TestABranchsNameIsSafeWhateverTheClusterIsCalled(t *testing.T) {
	for name, want := range map[string]string{
		"prod":                  "slipway/prod-v1-34-1-rke2r1-0123456789-3-2",
		"Team A/prod.lock@{1}":  "slipway/team-a-prod-lock-1-v1-34-1-rke2r1-0123456789-3-2",
		"本番":                    "slipway/v1-34-1-rke2r1-0123456789-3-2",
		strings.Repeat("a", 99): "slipway/" + strings.Repeat("a", 60) + "-v1-34-1-rke2r1-0123456789-3-2",
	} {
		u := Upgrade{ID: "0123456789abcdef", ClusterName: name, Plan: Plan{To: "v1.34.1+rke2r1"}}
		if got := u.branchName(2, 1); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestAPullRequestLeavesTheCopyOfAnEarlierGroupThatSharesItsTemplate(t *testing.T) {
	made, switched := copyInGit(PhaseWorkers, "w1", "w2"), Change{Old: "w1", New: "w2"}
	plan := Plan{Steps: []Step{made, inGit(PhaseWorkers, "a", switched), made, inGit(PhaseWorkers, "b", switched)}}
	steps := plan.WithPullRequests(fleetRepository, locateAllBut("a")).Steps
	if len(steps) != 3 || !steps[0].Copies() || len(steps[2].PullRequest.Edits) != 2 {
		t.Errorf("got %+v", steps)
	}
}
