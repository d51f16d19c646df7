package fleet_test

import (
	"testing"
	"time"

	"slipway/internal/fault"
	"slipway/internal/fleet"
	"slipway/internal/selector"
	"slipway/internal/testkit"
)

// previewed returns a rollout of the clusters a and b in one wave, which awaits approval, and their upgrades.
func previewed(policy fleet.Policy, tolerance int) (*fleet.Rollout, []*fleet.Upgrade) {
	r := testkit.Must(fleet.NewRollout(
		fleet.RolloutRequest{Version: "1.34", Tolerance: tolerance, Waves: []fleet.WaveSpec{{Selector: selector.Everything, Soak: time.Hour}}},
		[]fleet.Candidate{{ID: "a", Name: "a"}, {ID: "b", Name: "b"}}, fleet.Rules{Policies: []fleet.PolicyRule{{Policy: policy}}}, operator, noon,
	))
	var upgrades []*fleet.Upgrade
	for _, m := range r.Members {
		u := requested(samplePlan(), operator)
		u.ClusterID = m.ClusterID
		r.AddUpgrade(u, true)
		m.SetPreview(fleet.Cluster{}, []fleet.Hop{{Version: u.Plan.To}}, u)
		upgrades = append(upgrades, u)
	}
	r.Advance(noon)
	return &r, upgrades
}

// launched is like previewed, but approved at noon.
func launched(tolerance int) (*fleet.Rollout, []*fleet.Upgrade) {
	r, upgrades := previewed(fleet.Policy{}, tolerance)
	decideOn(r, upgrades, fleet.Approve, noon)
	return r, upgrades
}

// decideOn takes an action, and applies it to the members' upgrades.
func decideOn(r *fleet.Rollout, upgrades []*fleet.Upgrade, action fleet.Action, now time.Time) {
	for _, order := range testkit.Must(r.Decide(fleet.Decision{Action: action, By: approver, PlanHash: r.PlanHash}, now)) {
		for _, u := range upgrades {
			if u.ID == order.UpgradeID {
				testkit.Check(order.Do(u))
				order.SetUpgrade(order.Hop, u)
			}
		}
	}
	r.Advance(now)
}

func dueNames(r *fleet.Rollout) (names []string) {
	due, _ := r.Due()
	for _, m := range due {
		names = append(names, m.ClusterName)
	}
	return names
}

func TestAnApprovalOfARolloutNamesItsPreview(t *testing.T) {
	r, _ := previewed(fleet.Policy{}, 0)
	_, err := r.Decide(fleet.Decision{Action: fleet.Approve, By: approver}, noon)
	testkit.WantError(t, err, fault.Invalid, "planHash is required")
	_, err = r.Decide(fleet.Decision{Action: fleet.Approve, By: approver, PlanHash: "another"}, noon)
	testkit.WantError(t, err, fault.Conflict, "stale or wrong")
	testkit.WantEqual(t, len(r.Approvals), 0)
}

func TestOneOfTwoApprovalsNeitherStartsARolloutNorQueuesItsUpgrades(t *testing.T) {
	r, upgrades := previewed(fleet.Policy{Approvals: 2}, 0)
	decideOn(r, upgrades, fleet.Approve, noon)
	testkit.WantEqual(t, r.StartedAt, time.Time{})
	wantState(t, upgrades[0], fleet.AwaitingApproval, "the approval of its rollout")
}

func TestNoClusterIsDueWhileItsRolloutIsPaused(t *testing.T) {
	r, upgrades := launched(0)
	testkit.WantEqual(t, dueNames(r), []string{"a", "b"})
	decideOn(r, upgrades, fleet.Pause, noon)
	testkit.WantEqual(t, dueNames(r), nil)
}

func TestNoClusterIsDueWhileItsWaveIsFull(t *testing.T) {
	r, _ := launched(0)
	r.Members[0].Upgrade = fleet.UpgradeSummary{State: fleet.Running, Started: true}
	testkit.WantEqual(t, dueNames(r), nil)
}

func TestAHealthIssueThatLastsHaltsWhateverTheTolerance(t *testing.T) {
	r, _ := launched(2)
	r.Members[0].Upgrade.State = fleet.Succeeded
	r.Members[0].RecordProbe([]fleet.HealthIssue{{Key: "cni", Message: "the CNI is not healthy"}}, 0, noon)
	r.Advance(noon)
	testkit.WantEqual(t, r.State, fleet.NeedsAttention)
}

func TestAWaveEndsOnlyOnHealthyAnswersFromAfterItsSoak(t *testing.T) {
	r, _ := launched(0)
	probe := func(at time.Time, found ...fleet.HealthIssue) {
		for _, m := range r.Members {
			m.Upgrade.State = fleet.Succeeded
			m.RecordProbe(found, time.Minute, at)
		}
		r.Advance(at)
	}
	probe(noon)
	r.Advance(minute(60))
	testkit.WantEqual(t, r.State, fleet.Running)
	probe(minute(60), fleet.HealthIssue{Key: "cni", Message: "the CNI is not healthy"})
	testkit.WantEqual(t, r.State, fleet.Running)
	probe(minute(61))
	testkit.WantEqual(t, r.State, fleet.Succeeded)
}

func TestARolloutHandsNoApprovalToAnUpgradeThatItDoesNotCover(t *testing.T) {
	r, _ := launched(0)
	u := requested(heldPlan(), operator)
	u.ClusterID = "a"
	r.AddUpgrade(u, false)
	u.SetConstraints(fleet.Constraints{HasSlot: true})
	r.Start(u, noon)
	testkit.WantEqual(t, len(u.Approvals), 0)
}

func TestANewApprovalOfARolloutDoesNotRenewAPlanThatItNeverShowed(t *testing.T) {
	r, _ := launched(0)
	u := requested(heldPlan(), operator)
	u.ClusterID = "a"
	r.AddUpgrade(u, false)
	u.SetConstraints(fleet.Constraints{HasSlot: true})
	act(t, u, fleet.Approve, noon)
	r.Members[0].SetUpgrade(0, u)

	later := noon.Add(fleet.RolloutApprovalLifetime)
	r.Advance(later)
	decideOn(r, []*fleet.Upgrade{u}, fleet.Approve, later)
	wantNext(t, see(u, fleet.NotStarted, later), fleet.Wait)
	wantState(t, u, fleet.AwaitingApproval, "no longer valid")
}

func TestAnUpgradeThatItsRolloutCoversOffersNoApprovalOfItsOwn(t *testing.T) {
	_, upgrades := previewed(fleet.Policy{}, 0)
	testkit.WantEqual(t, upgrades[0].Allows(fleet.Approve), false)
}
