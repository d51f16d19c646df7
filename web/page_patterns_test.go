package web

import (
	"net/http"
	"testing"

	"slipway/internal/account"
	"slipway/internal/fleet"
	"slipway/internal/selector"
	"slipway/internal/testkit"
)

func TestAPatternIsScheduledDraftsARolloutAndIsUnscheduledThroughItsForm(t *testing.T) {
	t.Parallel()
	const action = "/wave-patterns/schedule"
	s := start(t)
	s.behindOnEKS("shop")
	operator := s.browser(account.Operator)
	operator.get("/rollouts").click("Patterns and schedules").want(http.StatusOK, "No patterns yet", "It never approves one")
	for _, name := range []string{"a/b c", "other"} {
		testkit.Must(s.Rollouts.SavePattern(t.Context(), s.user("operator", account.Operator), name, []fleet.WaveSpec{{Selector: selector.Everything}}))
	}

	blank := operator.get("/wave-patterns").want(http.StatusOK, "Schedule None").wantInert()
	typed := fields{"every": "weekly", "first": "soon", "tolerance": "2"}
	refused := blank.submit(action, typed).want(http.StatusUnprocessableEntity, "is not a date").wantKept(action, typed)
	refused.part("pattern-other").wantKept(action, fields{"every": "never", "first": ""})
	refused.submit(action, fields{"first": ""}).want(http.StatusSeeOther)
	scheduled := operator.awaitPage("/wave-patterns", "It drafted a rollout").wantInOrder("a/b c", "Weekly", "tolerates 2 clusters", "Next", "other")
	scheduled.click("Its last draft").want(http.StatusOK, "a/b c, patches of")

	limited, _ := s.member("dana", account.Grant{Role: account.Operator, Selector: "team=zebra"})
	limited.get("/wave-patterns").want(http.StatusOK, "Weekly", "for the whole fleet").wantNoForm(action).wantNot("It drafted")
	blank.submit(action, fields{"every": "monthly"}).want(http.StatusConflict, "someone changed the schedule")
	scheduled.submit(action, fields{"every": "never"}).follow().wantInOrder("a/b c", "Schedule None", "other")
}
