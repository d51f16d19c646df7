package web

import (
	"fmt"
	"net/http"
	"testing"

	"slipway/db"
	"slipway/internal/fleet"
	"slipway/internal/sandbox"
)

func TestAClaimThatIsStuckInReleasingShowsItsProblem(t *testing.T) {
	t.Parallel()
	s := start(t)
	e, admin := s.external(), s.browser(fleet.Admin)
	s.sandbox.AWS().Deny("ec2:CreateTags", "ec2:DeleteTags")
	admin.get("/vpcs/"+e.vpc.ID).submit("/release", nil).want(http.StatusFailedDependency, "Slipway keeps trying")
	for _, page := range []string{"/vpcs", "/vpcs/" + e.vpc.ID} {
		admin.get(page).want(http.StatusOK, "prod primary Releasing", "ec2:")
	}
	s.wantHolder(e.vpc, e.id)
}

func TestAVPCThatIsGoneFromAWSSaysSoUntilItIsReleased(t *testing.T) {
	t.Parallel()
	s := start(t)
	e, admin := s.external(), s.browser(fleet.Admin)
	e.vpc.Delete()
	s.surveyed()
	admin.get("/vpcs").want(http.StatusOK, "gone from AWS")
	for _, page := range []string{"/vpcs/" + e.vpc.ID, "/clusters/" + e.id} {
		admin.get(page).want(http.StatusOK, "AWS no longer lists this VPC").wantNot("Repair")
	}
	admin.get("/clusters/"+e.id).submit("/release", nil).follow().want(http.StatusOK, "It holds no VPC")
}

func TestTheClaimFormFindsAClusterPastItsFirstPage(t *testing.T) {
	t.Parallel()
	s := start(t)
	last := s.imported(s.sandbox.AddStandalone("zoo", "v1.33.5", 1))
	s.update(func(tx db.Tx) (err error) {
		for i := 0; i < 50 && err == nil; i++ {
			c := fleet.Cluster{ID: fleet.NewID(), Name: fmt.Sprintf("lab-%02d", i), Kind: fleet.External, Report: fleet.Report{Identity: fleet.NewID()}}
			err = tx.AddCluster(t.Context(), c, c.Event(s.Now(), fleet.System, "cluster.import", "Imported"))
		}
		return err
	})
	admin, vpc := s.browser(fleet.Admin), s.region().AddVPC(sandbox.VPCSpec{})
	admin.watch("/vpcs").until(vpc.ID)
	page := "/vpcs/" + vpc.ID
	admin.get(page).want(http.StatusOK, "lab-49", "the first of 51 clusters", "Find").wantNot("zoo")
	admin.get(page+"?q=nothing").want(http.StatusOK, "Found no cluster", "Find")
	admin.get(page+"?q=zoo").want(http.StatusOK, "zoo").wantNot("lab-49").
		submit("/claim?q=zoo", fields{"cluster": last.ID, "clusterType": "odd"}).want(http.StatusUnprocessableEntity).
		submit("/claim?q=zoo", fields{"clusterType": ""}).want(http.StatusSeeOther)
	s.wantHolder(vpc, last.ID)
}
