package fleet_test

import (
	"testing"
	"time"

	"slipway/internal/fleet"
	"slipway/internal/testkit"
	"slipway/internal/vpc"
)

func TestAVPCKeepsWhatAReadingFailedToLookUpUntilOneSucceeds(t *testing.T) {
	p := newWarningInputs()
	p.Report.Endpoint = checkupEndpoint
	other := []vpc.Occupant{{Type: vpc.EKS, Name: "other", Endpoint: "https://other.eks.amazonaws.com"}}
	whole := p.vpc
	p.vpc.Occupants, p.vpc.Databases, p.vpc.Buckets = other, []vpc.Database{{ID: "db"}}, []vpc.Bucket{{Name: "files"}}
	before := p.finding(t, fleet.CheckVPC)

	partial := whole
	partial.OccupantsProblem, partial.SharedProblem = "denied", "denied"
	for range 2 {
		partial.ReadAt = partial.ReadAt.Add(time.Hour)
		p.vpc.Read(partial, partial.ReadAt)
		testkit.WantEqual(t, p.vpc.UnseenOccupants(), other)
		testkit.WantEqual(t, p.vpc.Occupants, nil) // which claims go by
		testkit.WantEqual(t, len(p.vpc.Databases)+len(p.vpc.Buckets), 2)
		testkit.WantEqual(t, []time.Time{p.vpc.OccupantsKeptFrom, p.vpc.SharedKeptFrom}, []time.Time{noon, noon})
		testkit.WantEqual(t, p.vpc.Findings(p.Cluster, p.nodes)[0], before)
	}

	whole.ReadAt = noon.Add(3 * time.Hour)
	p.vpc.Read(whole, whole.ReadAt)
	testkit.WantEqual(t, len(p.vpc.UnseenOccupants())+len(p.vpc.Databases)+len(p.vpc.Buckets), 0)
}

func TestPreflightKeepsWhatItKnewOfTheCNIThroughAFailedRead(t *testing.T) {
	sick := fleet.HealthResult("not healthy", []fleet.HealthIssue{{Key: "cilium", Message: "cilium has 5 of 6 pods"}})
	sick.SawCNI = true
	var p fleet.Preflight
	p.Set([]fleet.Result{sick}, noon)
	p.Set([]fleet.Result{{Cause: fleet.CauseUnsettled, Outcome: fleet.Unchecked, ReadFailed: true}}, noon.Add(time.Hour))
	testkit.WantEqual(t, p.HadCNI, true)
	testkit.WantEqual(t, p.Results[1].Objects, sick.Objects)
	testkit.WantEqual(t, p.Results[1].KeptFrom, noon)

	p.Set([]fleet.Result{{Cause: fleet.CauseUnsettled, Outcome: fleet.Pass}}, noon.Add(2*time.Hour))
	testkit.WantEqual(t, p.HadCNI, false)
	testkit.WantEqual(t, len(p.Results), 1)
}
