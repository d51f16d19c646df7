package fleet_test

import (
	"testing"
	"time"

	"slipway/internal/fleet"
)

func TestAVPCKeepsWhatAReadingFailedToLookUpUntilOneSucceeds(t *testing.T) {
	p := newPatient()
	p.Report.Endpoint = checkupEndpoint
	other := []fleet.Occupant{{Type: fleet.EKS, Name: "other", Endpoint: "https://other.eks.amazonaws.com"}}
	whole := p.vpc
	p.vpc.Occupants, p.vpc.Databases, p.vpc.Buckets = other, []fleet.Database{{ID: "db"}}, []fleet.Bucket{{Name: "files"}}
	before := p.finding(t, fleet.CheckVPC)

	partial := whole
	partial.OccupantsProblem, partial.SharedProblem = "denied", "denied"
	for range 2 {
		partial.ReadAt = partial.ReadAt.Add(time.Hour)
		p.vpc.Read(partial, partial.ReadAt)
		wantEqual(t, p.vpc.UnseenOccupants(), other)
		wantEqual(t, p.vpc.Occupants, nil) // which claims go by
		wantEqual(t, len(p.vpc.Databases)+len(p.vpc.Buckets), 2)
		wantEqual(t, []time.Time{p.vpc.OccupantsKeptFrom, p.vpc.SharedKeptFrom}, []time.Time{noon, noon})
		wantEqual(t, p.HealthFindings(p.nodes, p.vpc, noon)[0], before)
	}

	whole.ReadAt = noon.Add(3 * time.Hour)
	p.vpc.Read(whole, whole.ReadAt)
	wantEqual(t, len(p.vpc.UnseenOccupants())+len(p.vpc.Databases)+len(p.vpc.Buckets), 0)
}

func TestEKSKeepsTheDatesOfAMinorOnlyForThatMinor(t *testing.T) {
	dates := fleet.EKSSupport{StandardEnd: noon}
	for version, want := range map[string]fleet.EKSSupport{"v1.33": dates, "v1.34": {}} {
		c := fleet.Cluster{EKS: fleet.EKSCluster{Name: "prod", Version: "v1.33", Support: dates}}
		c.DescribedByEKS(fleet.EKSCluster{Name: "prod", Version: version, Problem: "denied", Unread: fleet.EKSParts{Support: true}}, noon)
		wantEqual(t, c.EKS.Support, want)
	}
}

func TestPreflightKeepsWhatItKnewOfTheCNIThroughAFailedRead(t *testing.T) {
	sick := fleet.HealthResult("not healthy", []fleet.HealthIssue{{Key: "cilium", Message: "cilium has 5 of 6 pods"}})
	sick.SawCNI = true
	var p fleet.Preflight
	p.Set([]fleet.Result{sick}, noon)
	p.Set([]fleet.Result{{Cause: fleet.CauseUnsettled, Outcome: fleet.Unchecked, ReadFailed: true}}, noon.Add(time.Hour))
	wantEqual(t, p.HadCNI, true)
	wantEqual(t, p.Results[1].Objects, sick.Objects)
	wantEqual(t, p.Results[1].KeptFrom, noon)

	p.Set([]fleet.Result{{Cause: fleet.CauseUnsettled, Outcome: fleet.Pass}}, noon.Add(2*time.Hour))
	wantEqual(t, p.HadCNI, false)
	wantEqual(t, len(p.Results), 1)
}
