package forgetest

import (
	"strings"
	"testing"

	"slipway/internal/fault"
	"slipway/internal/fleet"
	"slipway/internal/gitops/forge"
	"slipway/internal/testkit"
)

// EveryCall makes each call of a client, and returns the errors by method.
func EveryCall(t *testing.T, c forge.Client, change forge.Commit, p fleet.PullStatus) map[string]error {
	ctx := t.Context()
	errs := map[string]error{"Check": c.Check(ctx), "Merge": c.Merge(ctx, p.Number, p.Head), "Close": c.Close(ctx, p.Number, "Cancelled."), "DeleteBranch": c.DeleteBranch(ctx, Branch)}
	_, errs["Read"] = c.Read(ctx, "", IsYAML)
	_, errs["Push"] = c.Push(ctx, change)
	_, errs["Open"] = c.Open(ctx, Branch, "Upgrade prod", "")
	_, errs["Find"] = c.Find(ctx, Branch)
	_, errs["Get"] = c.Get(ctx, p.Number)
	return errs
}

var accessCases = map[string]func(*testing.T, Subject){
	"the check passes, and changes nothing": func(t *testing.T, s Subject) {
		tip := s.Read("").Commit
		s.OK(s.Client.Check(t.Context()))
		testkit.WantEqual(t, s.Branches(), []string{"main"})
		testkit.WantEqual(t, s.Read("").Commit, tip)
	},
	"a wrong token is named as the cause, and not shown": func(t *testing.T, s Subject) {
		p, entry := s.Propose(), s.Entry(Writer)
		entry.Token = "0123456789abcdef0123456789abcdef01234567"
		for method, err := range EveryCall(t, Connect(entry), s.Change(Files{File: After}), p) {
			testkit.WantError(t, err, fault.Refused, "put a new one in the config")
			if strings.Contains(err.Error(), string(entry.Token)) {
				t.Errorf("%s shows the token: %v", method, err)
			}
		}
	},
	"a repository that cannot be seen never reads as a missing pull request or branch": func(t *testing.T, s Subject) {
		p, change := s.Propose(), s.Change(Files{File: After})
		for _, err := range EveryCall(t, Connect(s.Entry(Stranger)), change, p) {
			testkit.WantError(t, err, fault.Refused, "does not exist, or the token may not")
		}
	},
	"a missing branch names the default one": func(t *testing.T, s Subject) {
		entry := s.Entry(Writer)
		entry.Branch = "master"
		c := Connect(entry)
		_, err := c.Read(t.Context(), "", IsYAML)
		testkit.WantError(t, err, fault.Refused, "has no branch master; its default branch is main")
		testkit.WantError(t, c.Check(t.Context()), fault.Refused, "has no branch master; its default branch is main")
	},
	"a token that only reads is told what it needs": func(t *testing.T, s Subject) {
		s.Propose()
		s.Client = Connect(s.Entry(Reader))
		testkit.WantError(t, s.Client.Check(t.Context()), fault.Refused, "may not push")
		change := s.Change(Files{File: After})
		change.Branch += "-again"
		_, err := s.Client.Push(t.Context(), change)
		testkit.WantError(t, err, fault.Refused, "token")
		testkit.WantError(t, s.Client.DeleteBranch(t.Context(), Branch), fault.Refused, "may not delete the branch")
	},
	"a rule that covers Slipway's branches is named": func(t *testing.T, s Subject) {
		s.Protect("slipway/*")
		_, err := s.Client.Push(t.Context(), s.Change(Files{File: After}))
		testkit.WantError(t, err, fault.Refused, "no branch protection or rule may keep it from creating")
	},
}
