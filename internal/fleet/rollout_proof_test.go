package fleet_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"slipway/internal/fault"
	"slipway/internal/fleet"
	"slipway/internal/testkit"
)

// staged returns a rollout that awaits approval, with a wave that soaks for a day for each text. Each letter is a cluster:
// u is to be upgraded, t is already there, and x cannot go. The clusters are named c1, c2 and so on.
func staged(waves ...string) (*fleet.Rollout, []*fleet.Upgrade) {
	var candidates []fleet.Candidate
	specs := make([]fleet.WaveSpec, len(waves))
	for i, letters := range waves {
		for range letters {
			id := fmt.Sprint("c", len(candidates)+1)
			candidates = append(candidates, fleet.Candidate{ID: id, Name: id})
			specs[i].ClusterIDs, specs[i].Soak = append(specs[i].ClusterIDs, id), 24*time.Hour
		}
	}
	r := testkit.Must(fleet.NewRollout(fleet.RolloutRequest{Version: "1.34", Waves: specs}, candidates, fleet.Rules{}, operator, noon))
	var upgrades []*fleet.Upgrade
	for i, letter := range strings.Join(waves, "") {
		switch m, why := r.Members[i], fault.Errorf(fault.Conflict, "no"); letter {
		case 't':
			m.LeaveOut(fleet.AlreadyThere(why))
		case 'x':
			m.LeaveOut(why)
		default:
			u := requested(samplePlan(), operator)
			u.ClusterID = m.ClusterID
			r.AddUpgrade(u, true)
			m.SetPreview(fleet.Cluster{}, []fleet.Hop{{Version: "v1.34.1"}}, u)
			upgrades = append(upgrades, u)
		}
	}
	r.Advance(noon)
	return &r, upgrades
}

func skipIn(r *fleet.Rollout, id string) {
	testkit.Must(r.Decide(fleet.Decision{Action: fleet.Skip, By: operator, ClusterID: id, Reason: "later"}, noon))
	r.Advance(noon)
}

// soakThrough upgrades a member, and sees it healthy before and after its soak.
func soakThrough(r *fleet.Rollout, id string) {
	for _, at := range []time.Time{noon, noon.Add(24 * time.Hour)} {
		r.Member(id).Upgrade.State = fleet.Succeeded
		r.Member(id).RecordProbe(nil, 0, at)
		r.Advance(at)
	}
}

func TestTheWaveAfterOneThatProvesNothingWaitsForAnApprover(t *testing.T) {
	for waves, want := range map[string]fleet.Stage{
		"x u": "wave-2", "tx u": "wave-2", "x t u": "wave-3", "t x u": "wave-3", "t u": "", "xu u": "",
	} {
		t.Run(waves, func(t *testing.T) {
			r, upgrades := staged(strings.Fields(waves)...)
			testkit.WantEqual(t, strings.Contains(fmt.Sprint(r.Warnings(fleet.Forecast{})), "waits for an approver"), want != "")
			decideOn(r, upgrades, fleet.Approve, noon)
			testkit.WantEqual(t, r.Stage(noon), want)
			testkit.WantEqual(t, len(dueNames(r)) == 0, want != "")
			if want != "" {
				testkit.WantEqual(t, r.Waves[0].SoakFrom, time.Time{})
				decideOn(r, upgrades, fleet.Approve, noon)
				testkit.WantEqual(t, len(dueNames(r)), 1)
			}
		})
	}
}

func TestASkipLeadsPastNoApprover(t *testing.T) {
	r, upgrades := staged("u", "u", "u", "u")
	decideOn(r, upgrades, fleet.Approve, noon)
	skipIn(r, "c1")
	testkit.WantEqual(t, r.Status, "Wave 1 proves nothing: no cluster of it is upgraded and soaked, with 1 skipped. Waiting for someone other than "+operator.Name+" to approve Wave 2")
	skipIn(r, "c2")
	testkit.WantEqual(t, r.State, fleet.AwaitingApproval)
	testkit.WantEqual(t, r.Stage(noon), fleet.Stage("wave-3"))

	decideOn(r, upgrades, fleet.Approve, noon)
	soakThrough(r, "c3")
	testkit.WantEqual(t, dueNames(r), []string{"c4"})
}

func TestAWaveThatLosesItsProofHoldsTheNextThoughThatHadBegun(t *testing.T) {
	r, upgrades := staged("uu", "u")
	r.Tolerance = 1
	decideOn(r, upgrades, fleet.Approve, noon)
	r.Member("c2").Upgrade.State = fleet.NeedsAttention
	soakThrough(r, "c1")
	testkit.WantEqual(t, dueNames(r), []string{"c3"})

	r.Member("c2").Upgrade.State = fleet.Scheduled
	r.Advance(noon)
	r.Member("c1").RecordProbe([]fleet.HealthIssue{{Key: "cni", Message: "the CNI is down"}}, 0, noon)
	skipIn(r, "c1")
	skipIn(r, "c2")
	testkit.WantEqual(t, r.State, fleet.AwaitingApproval)
}

func TestARolloutThatUpgradedNothingHasNotSucceeded(t *testing.T) {
	r, upgrades := staged("utx")
	decideOn(r, upgrades, fleet.Approve, noon)
	skipIn(r, "c1")
	testkit.WantEqual(t, r.State, fleet.Failed)
	testkit.WantEqual(t, r.Status, "Failed: no cluster was upgraded to v1.34 and soaked, with 1 skipped, 1 that cannot go and 1 already there")

	r, _ = staged("u")
	skipIn(r, "c1")
	testkit.WantEqual(t, r.Status, "Failed: every cluster is left out or skipped, so there is nothing to approve, with 1 skipped")
}

func TestAClusterThatGoesNoFurtherSaysHowFarItGot(t *testing.T) {
	succeeded, written := fleet.UpgradeSummary{State: fleet.Succeeded}, fleet.UpgradeSummary{State: fleet.Cancelled, Status: "Cancelled by ben", Written: true}
	for want, m := range map[string]fleet.Member{
		"Skipped":                             {Skipped: "Skipped"},
		"It was upgraded to v1.34.1. Skipped": {Skipped: "Skipped", Hop: 1, Upgrade: succeeded},
		"It is partway to v1.33.5. Skipped":   {Skipped: "Skipped", Partway: true},
		"It was upgraded to v1.33.5, hop 1 of 2. Its rollout ended before its turn": {Cancelled: true, Upgrade: succeeded},
		"It was upgraded to v1.33.5, and is partway to v1.34.1. Cancelled by ben":   {Cancelled: true, Hop: 1, Upgrade: written},
	} {
		m.PlanHash, m.Hops = "hash", []fleet.Hop{{Version: "v1.33.5"}, {Version: "v1.34.1"}}
		testkit.WantEqual(t, m.Detail(), want)
	}
}

func TestARetryDoesNotForgetThatAHopHasWritten(t *testing.T) {
	r, upgrades := staged("u")
	decideOn(r, upgrades, fleet.Approve, noon)
	m := r.Member("c1")
	m.Upgrade = fleet.UpgradeSummary{State: fleet.Cancelled, Written: true}
	decideOn(r, upgrades, fleet.Retry, noon)
	m.SetUpgrade(0, requested(samplePlan(), operator))
	testkit.WantEqual(t, m.PartwayTo(), "v1.34.1")

	m.Hops = append(m.Hops, fleet.Hop{Version: "v1.35.0"})
	m.SetUpgrade(1, requested(samplePlan(), operator))
	testkit.WantEqual(t, m.PartwayTo(), "")
}
