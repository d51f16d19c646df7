package forgetest

import (
	"fmt"
	"strings"
	"testing"

	"slipway/internal/fault"
	"slipway/internal/fleet"
	"slipway/internal/testkit"
)

var pullCases = map[string]func(*testing.T, Subject){
	"a pull request is opened once, however often that is asked": func(t *testing.T, s Subject) {
		p := s.Propose()
		if p.State != fleet.PullOpen || p.Base != "main" || !strings.HasPrefix(p.URL, s.Entry(Writer).URL+"/") || p.Conflict {
			t.Fatalf("opened %+v", p)
		}
		testkit.WantEqual(t, s.Open().Number, p.Number)
		testkit.WantEqual(t, s.CountPulls(), 1)
	},
	"a merged one is found after its branch is deleted": func(t *testing.T, s Subject) {
		p := s.Propose()
		s.Merge(p.Number)
		s.OK(s.Client.DeleteBranch(t.Context(), Branch))
		found, err := s.Client.Find(t.Context(), Branch)
		s.OK(err)
		p.State, p.Blocked, p.MergeCommit, p.MergedBy = fleet.PullMerged, "", s.Read("").Commit, "maintainer"
		testkit.WantEqual(t, found, p)
		s.OK(s.Client.Close(t.Context(), p.Number, "Cancelled."))
		testkit.WantEqual(t, len(s.Comments(p.Number)), 0)
	},
	"a closed one is found after its branch is deleted, and gets one comment": func(t *testing.T, s Subject) {
		p := s.Propose()
		s.OK(s.Client.Close(t.Context(), p.Number, "Cancelled."))
		s.OK(s.Client.Close(t.Context(), p.Number, "Cancelled."))
		s.OK(s.Client.DeleteBranch(t.Context(), Branch))
		found, err := s.Client.Find(t.Context(), Branch)
		s.OK(err)
		p.State, p.Blocked = fleet.PullClosed, ""
		testkit.WantEqual(t, found, p)
		testkit.WantEqual(t, s.Comments(p.Number), []string{"Cancelled."})
		testkit.WantError(t, s.Client.Merge(t.Context(), p.Number, p.Head), fault.Conflict, "was closed")
	},
	"an open one is found before a closed one": func(t *testing.T, s Subject) {
		s.Close(s.Propose().Number)
		second := s.Open()
		found, err := s.Client.Find(t.Context(), Branch)
		s.OK(err)
		testkit.WantEqual(t, []any{found.Number, found.State}, []any{second.Number, fleet.PullOpen})
	},
	"a fork's branch of the same name is not taken for Slipway's": func(t *testing.T, s Subject) {
		s.OpenFromFork(Branch)
		_, err := s.Client.Find(t.Context(), Branch)
		testkit.WantError(t, err, fault.NotFound, "no pull request from the branch "+Branch)
		s.Propose()
		testkit.WantEqual(t, s.CountPulls(), 2)
	},
	"a number that no pull request has is not found": func(t *testing.T, s Subject) {
		_, err := s.Client.Get(t.Context(), 99)
		testkit.WantError(t, err, fault.NotFound, "has no pull request 99")
	},
	"checks are summed up over all their pages": func(t *testing.T, s Subject) {
		p := s.Propose()
		testkit.WantEqual(t, s.Await(p.Number, Unblocked).Checks, "")
		for i := range 12 {
			s.SetCheck(p, fmt.Sprint("lint-", i), fleet.ChecksPassed)
		}
		// One of these two is on a later page, in either order.
		for _, name := range []string{"lint-0", "lint-11"} {
			for _, state := range []fleet.ChecksState{fleet.ChecksPending, fleet.ChecksFailing, fleet.ChecksPassed} {
				s.SetCheck(p, name, state)
				got, err := s.Client.Get(t.Context(), p.Number)
				s.OK(err)
				if got.Checks != state || (len(got.Failing) == 1) != (state == fleet.ChecksFailing) {
					t.Fatalf("with %s %s, got %+v", name, state, got)
				}
			}
		}
	},
	"a merge can be repeated": func(t *testing.T, s Subject) {
		p := s.Await(s.Propose().Number, Unblocked)
		s.OK(s.Client.Merge(t.Context(), p.Number, p.Head))
		s.OK(s.Client.Merge(t.Context(), p.Number, p.Head))
		testkit.WantEqual(t, s.File("main", File), After)
	},
	"even an administrator's token waits for the review and the check": func(t *testing.T, s Subject) {
		p := s.Propose()
		s.Protect("main")
		s.Client = Connect(s.Entry(Admin))
		for _, meet := range []func(){func() { s.SetCheck(p, "ci", fleet.ChecksPassed) }, func() { s.Approve(p.Number) }} {
			s.Await(p.Number, func(p fleet.PullStatus) bool { return !strings.Contains(p.Blocked, "still checking") })
			testkit.WantError(t, s.Client.Merge(t.Context(), p.Number, p.Head), fault.Refused, "Slipway bypasses no protection")
			testkit.WantEqual(t, s.File("main", File), Before)
			meet()
		}
		s.Await(p.Number, Unblocked)
		s.OK(s.Client.Merge(t.Context(), p.Number, p.Head))
		testkit.WantEqual(t, s.File("main", File), After)
	},
	"an approval does not make up for a required check that has not reported": func(t *testing.T, s Subject) {
		p := s.Propose()
		s.Protect("main")
		s.Approve(p.Number)
		p = s.Await(p.Number, func(p fleet.PullStatus) bool { return !strings.Contains(p.Blocked, "still checking") })
		if p.Blocked == "" {
			t.Fatalf("nothing blocks %+v", p)
		}
	},
	"a commit that someone added is not merged": func(t *testing.T, s Subject) {
		p := s.Propose()
		s.Commit(Branch, Files{"extra.yaml": "x"})
		s.Await(p.Number, func(now fleet.PullStatus) bool { return now.Head != p.Head && Unblocked(now) })
		testkit.WantError(t, s.Client.Merge(t.Context(), p.Number, p.Head), fault.Conflict, "a commit that Slipway did not push")
		testkit.WantEqual(t, s.File("main", File), Before)
	},
	"a change to the same line is a conflict": func(t *testing.T, s Subject) {
		p := s.Propose()
		s.Commit("main", Files{File: strings.Replace(Before, "v1.33.0", "v1.33.5", 1)})
		p = s.Await(p.Number, func(p fleet.PullStatus) bool { return p.Conflict })
		testkit.WantEqual(t, p.Blocked, "it has a conflict")
		testkit.WantError(t, s.Client.Merge(t.Context(), p.Number, p.Head), fault.Conflict, "has a conflict with the branch main; resolve it")
	},
	"a change to another line is no conflict, even while the forge is checking": func(t *testing.T, s Subject) {
		p := s.Propose()
		for i := range 3 {
			s.Commit("main", Files{File: strings.Replace(Before, "replicas: 3", fmt.Sprint("replicas: ", 4+i), 1)})
			s.Await(p.Number, func(p fleet.PullStatus) bool {
				testkit.WantEqual(t, p.Conflict, false)
				return Unblocked(p)
			})
		}
	},
}
