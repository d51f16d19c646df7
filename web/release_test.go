package web

import (
	"net/http"
	"testing"

	"slipway/internal/account"
	"slipway/internal/fleet"
	"slipway/internal/testkit"
)

func TestWhatTheReleaseStoredOfEKSShowsBeforeAnyCheck(t *testing.T) {
	t.Parallel()
	s := startWith(t, setting{dump: "../db/testdata/releases/schema-8.sql"})
	operator, program := s.browser(account.Operator), s.program(account.Viewer)
	first := func(q fleet.Query) fleet.Cluster { return testkit.Must(s.DB.Clusters(s.t.Context(), q)).Items[0] }

	path := "/clusters/" + first(fleet.Query{Kind: "eks", Search: "warehouse-prod-us"}).ID
	operator.get(path).want(http.StatusOK, "Kind EKS", "Amazon EKS", "Region us-east-1", "Status Active", "Standard support until", "Node group general", "Force general", "Versions of add-ons")
	program.call("GET "+path, nil).wantJSON(fields{"eks.status": "ACTIVE", "eks.version": "v1.31", "eks.nodeGroups.0.name": "general"})
	program.call("GET /eks-clusters?state=imported&q=warehouse-prod-us", nil).wantJSON(fields{"total": "1", "items.0.status": "ACTIVE"})
	operator.get("/").want(http.StatusOK, "v1.31 EKS", "EKS Anywhere", "Extended support on EKS")

	upgrade := testkit.Must(s.DB.Upgrades(s.t.Context(), fleet.Query{ClusterID: first(fleet.Query{Kind: "eks", State: string(fleet.Upgrading)}).ID})).Items[0]
	operator.get("/upgrades/"+upgrade.ID).want(http.StatusOK, "EKS cluster "+upgrade.ClusterName, "Values to record in code")
}
