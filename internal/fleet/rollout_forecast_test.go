package fleet_test

import (
	"testing"
	"time"

	"slipway/internal/fleet"
	"slipway/internal/testkit"
)

func TestTheForecastCountsFreezesAndSoaksAgainstTheApproval(t *testing.T) {
	r, _ := staged("u", "x", "u", "u")
	thaw := noon.Add(fleet.RolloutApprovalLifetime - time.Hour)
	freeze := fleet.Freeze{Name: "launch", Selector: "env=prod", From: noon, Until: thaw}
	calendar := fleet.Calendar{Freezes: []fleet.Freeze{freeze, {Name: "over", Until: noon}, {Name: "elsewhere", Selector: "env=qa", Until: thaw}}}

	o := r.Forecast(calendar, []fleet.Candidate{{ID: "c3", Labels: map[string]string{"env": "prod"}}}, noon)
	testkit.WantEqual(t, o.Calendar.Freezes, []fleet.Freeze{freeze})
	testkit.WantEqual(t, o.Starts, map[string]fleet.Start{
		"c3": {At: thaw, Awaited: "the end of the freeze “launch”"},
		"c4": {At: thaw.Add(24 * time.Hour), Awaited: "the waves before it", ApprovalExpires: true},
	})
}

func TestAnApprovalExpiresWithTheFirstOfThoseThatItNeeds(t *testing.T) {
	r, upgrades := previewed(fleet.Policy{Approvals: 2}, 0)
	decideOn(r, upgrades, fleet.Approve, noon)
	testkit.WantEqual(t, r.ApprovalExpiry(minute(5)), noon.Add(fleet.RolloutApprovalLifetime))
	r.Policy.Lifetime = time.Hour
	testkit.WantEqual(t, r.ApprovalExpiry(minute(5)), minute(60))
}

func TestAnUpgradePromisesNoStartAfterItsRolloutsApprovalHasExpired(t *testing.T) {
	r, upgrades := launched(0)
	u, expiry := upgrades[0], r.ApprovalExpiry(noon)
	for thaw, words := range map[time.Time]string{expiry.Add(-time.Minute): "it goes on at", expiry: "it then needs a new one"} {
		u.SetConstraints(fleet.Constraints{HasSlot: true, ApprovalExpiry: expiry, Calendar: fleet.Calendar{Freezes: []fleet.Freeze{{From: noon, Until: thaw}}}})
		u.UpdateDelayStatus(noon)
		wantState(t, u, fleet.Scheduled, words)
		testkit.WantEqual(t, u.Scheduling.ApprovalExpires, thaw.Equal(expiry))
	}
}

func TestAPreviewsFindingsAreGroupedByCause(t *testing.T) {
	r, upgrades := staged("uuu")
	bare, pass := fleet.NewResult(fleet.CauseBarePod, fleet.Warn, "a pod"), fleet.NewResult(fleet.CauseSkew, fleet.Pass, "fine")
	byID := map[string]*fleet.Upgrade{}
	for i, results := range [][]fleet.Result{{bare, bare, pass}, append(blockingPDBs("web"), bare), {bare}} {
		upgrades[i].Preflight.Set(results, noon)
		byID[upgrades[i].ID] = upgrades[i]
	}
	skipIn(r, "c3")

	var got []string
	for _, g := range r.Findings(byID) {
		got = append(got, string(g.Cause))
		for _, c := range g.Clusters {
			got = append(got, c.ClusterName)
		}
	}
	testkit.WantEqual(t, got, []string{"blocking-budget", "c2", "bare-pod", "c1", "c2"})
}
