package fleet_test

import (
	"testing"
	"time"

	"slipway/internal/fleet"
	"slipway/internal/testkit"
)

// awaitingResponse returns an upgrade that has stored its first token, and has no answer to the write yet.
func awaitingResponse(t *testing.T) (*fleet.Upgrade, string) {
	t.Helper()
	u := runningAt(t, samplePlan(), controlPlaneStep)
	wantNext(t, see(u, fleet.NotStarted, noon), fleet.Write)
	return u, u.Step(controlPlaneStep).Attempt.Token
}

func TestARetryAfterAStallFollowsTheSameUpdate(t *testing.T) {
	u, token := awaitingResponse(t)
	u.RecordWrite(controlPlaneStep, "job", nil, noon)
	u.CheckStall(time.Hour, noon.Add(time.Hour))
	act(t, u, fleet.Retry, noon.Add(time.Hour))
	testkit.WantEqual(t, u.Step(controlPlaneStep).Attempt, fleet.WriteAttempt{Token: token, Job: "job"})
}

// An old read of the control plane stops an add-on's step, and after the retry, another would show the add-on as not yet updated.
func TestARetryForgetsAnUpdateOnlyIfThatIsSpent(t *testing.T) {
	for _, spent := range []bool{false, true} {
		u, _ := awaitingResponse(t)
		u.RecordWrite(controlPlaneStep, "job", nil, noon)
		u.Advance(controlPlaneStep, fleet.Observation{Verdict: fleet.Drifted, Job: "job", JobFailed: spent}, noon)
		act(t, u, fleet.Retry, noon)
		testkit.WantEqual(t, u.Step(controlPlaneStep).Attempt == fleet.WriteAttempt{After: "job"}, spent)
	}
}

func TestARetryKeepsTheTokenOfAWriteThatGotNoAnswer(t *testing.T) {
	u, token := awaitingResponse(t)
	see(u, fleet.Drifted, noon)
	act(t, u, fleet.Retry, noon)
	wantNext(t, see(u, fleet.NotStarted, noon), fleet.Write)
	testkit.WantEqual(t, u.Step(controlPlaneStep).Attempt, fleet.WriteAttempt{Token: token})
}

func TestAWriteWhoseUpdateWasFoundLaterIsNotMadeAgainWhenUndone(t *testing.T) {
	u, _ := awaitingResponse(t)
	u.Advance(controlPlaneStep, fleet.Observation{Verdict: fleet.Waiting, Job: "job"}, noon)
	wantNext(t, see(u, fleet.NotStarted, noon), fleet.Wait)
	wantState(t, u, fleet.NeedsAttention, "Someone undid")
}
