package api

import (
	"context"
	"time"

	"slipway/internal/fleet"
)

// CheckResult is one evaluation of one of the team's own checks.
type CheckResult struct {
	Check   string    `json:"check" doc:"Its name in the config."`
	At      time.Time `json:"at"`
	Outcome string    `json:"outcome" doc:"pass, fail or unknown. No answer, an empty result and NaN are unknown, which holds a write too."`
	Value   *float64  `json:"value,omitempty" doc:"The worst sample of a query, the number of firing alerts, or the seconds that a probe took."`
	Message string    `json:"message" doc:"What was seen."`
	Soak    bool      `json:"soak" doc:"It is from the soak after the upgrade, and not from before a write."`
}

func checkResultOf(r fleet.CheckRecord) CheckResult {
	return CheckResult{Check: r.Check, At: r.At, Outcome: string(r.Outcome), Value: r.Value, Message: r.Message, Soak: r.Soak}
}

func (a *api) listCheckResults(ctx context.Context, in *struct {
	ID string `path:"id"`
	Paging
	Check   string `query:"check" doc:"Only the results of the check with this name."`
	Outcome string `query:"outcome" doc:"pass, fail or unknown."`
},
) (List[CheckResult], error) {
	if _, err := a.Read(ctx).Upgrade(ctx, in.ID); err != nil {
		return List[CheckResult]{}, err
	}
	q := in.query()
	q.Kind, q.State = in.Check, in.Outcome
	page, err := a.Read(ctx).CheckResults(ctx, in.ID, q)
	return listOf(page, checkResultOf), err
}
