package web

import (
	"net/http"
	"testing"

	"slipway/internal/account"
	"slipway/internal/fleet"
	"slipway/internal/sandbox"
	capisim "slipway/internal/sandbox/capi"
	"slipway/internal/testkit"
)

func ofTeamShop(c *capisim.ClusterSpec) { c.Labels = map[string]string{"team": "shop"} }

func (s *site) awaitCluster(id, what string, holds func(fleet.Cluster) bool) {
	s.t.Helper()
	s.await(what, func() bool { return holds(testkit.Must(s.DB.Cluster(s.t.Context(), id))) })
}

func TestAMissingClusterNeedsAPersonUntilAnAdminRemovesIt(t *testing.T) {
	t.Parallel()
	s := start(t)
	w, page, admin := s.workload(ofTeamShop), s.browser(account.Admin), s.program(account.Admin)
	admin.call("PATCH /clusters/"+w.id, object{"allowInstallations": true}).want(http.StatusOK)
	admin.call("DELETE /clusters/"+w.id, nil).problem(http.StatusConflict, "would only come back")
	w.Orphan()
	s.awaitCluster(w.id, "prod to be missing", fleet.Cluster.Missing)

	admin.call("GET /clusters?state=missing", nil).wantJSON(fields{"total": "1", "items.0.problem": "Cluster default/prod is no longer in mgmt"}).at("items.0.missingSince")
	for _, none := range []string{"state=unreachable", "acceptsInstallations=true"} {
		admin.call("GET /clusters?"+none, nil).wantJSON(fields{"total": "0"})
	}
	admin.call("GET /clusters/"+w.id+"/metadata", nil).wantJSON(fields{"State": "missing"})
	admin.call("POST /clusters/"+w.id+"/upgrades", object{"version": "v1.34.1"}).problem(http.StatusConflict, "prod is missing")
	team, _ := s.member("ada", shopOperator)
	team.get("/").part("needs-you").want(http.StatusOK, "prod", "Missing", "Find or remove it")

	admin.call("DELETE /clusters/"+admin.call("GET /clusters/"+w.id, nil).at("managementId"), nil).want(http.StatusNoContent)
	page.get("/clusters/"+w.id).want(http.StatusOK, "Went missing", "its health is unknown", "Remove prod").wantInert()
	page.post("/clusters/"+w.id+"/remove", nil).follow()
	admin.call("GET /clusters/"+w.id, nil).want(http.StatusNotFound)
}

func TestAnAdminAdoptsACopyOnThePageOrThroughTheAPI(t *testing.T) {
	t.Parallel()
	s := start(t)
	w, page, admin := s.workload(), s.browser(account.Admin), s.program(account.Admin)
	west := s.sandbox.AddManagement("west", "v1beta2")
	west.Restore(w.Backup())
	westID := s.imported(west.Server).ID
	s.awaitCluster(w.id, "the copy", func(c fleet.Cluster) bool { return len(c.Discovery.Copies) == 1 })

	before := admin.call("GET /clusters/"+w.id, nil).wantJSON(fields{"copies.0.managementId": westID, "warnings.0.check": "discovery"})
	page.get("/clusters/"+w.id).part("copies").want(http.StatusOK, "default/prod", "west", "neither is paused", "Adopt it")
	page.post("/clusters/"+w.id+"/adopt", fields{"uid": "gone"}).want(http.StatusUnprocessableEntity, "leads to prod")
	page.post("/clusters/"+w.id+"/adopt", fields{"uid": before.at("copies.0.uid")}).follow().part("facts").want(http.StatusOK, "west")

	first := admin.call("GET /clusters/"+w.id, nil).at("copies.0.uid")
	for range 2 {
		admin.call("POST /clusters/"+w.id+"/adopt", object{"uid": " " + first}).wantJSON(fields{"managementId": before.at("managementId")})
	}
	admin.call("GET /audit?action=cluster.move", nil).wantJSON(fields{"total": "2", "items.0.actor": "admin"})
}

func TestTheIDOfAMergedEntryReadsAsTheClusterAndChangesNothing(t *testing.T) {
	t.Parallel()
	s := start(t)
	w, admin := s.workload(ofTeamShop), s.program(account.Admin)
	west := s.sandbox.AddManagement("west", "v1beta2")
	west.Restore(w.Backup())
	s.imported(west.Server)
	s.awaitCluster(w.id, "the copy", func(c fleet.Cluster) bool { return len(c.Discovery.Copies) == 1 })
	old := admin.call("GET /audit?action=cluster.discover", nil).wantJSON(fields{"items.0.clusterName": "west/prod"}).at("items.0.clusterId")

	_, team := s.member("ada", shopOperator)
	_, outsider := s.member("bob", account.Grant{Role: account.Viewer, Selector: "team=zebra"})
	team.call("GET /clusters/"+old, nil).wantJSON(fields{"id": w.id})
	team.call("GET /clusters/"+old+"/metadata", nil).wantJSON(fields{"ID": w.id})
	outsider.call("GET /clusters/"+old, nil).want(http.StatusNotFound)
	admin.call("PATCH /clusters/"+old, object{"allowInstallations": true}).want(http.StatusNotFound)
}

func TestStaleDiscoveryShowsItsAgeOnThePageAndInTheAPI(t *testing.T) {
	t.Parallel()
	s := start(t)
	s.sandbox.Intercept(func(w http.ResponseWriter, r sandbox.Request, serve func(http.ResponseWriter)) {
		if r.URL.Query().Has("watch") {
			w.WriteHeader(http.StatusForbidden)
		} else {
			serve(w)
		}
	})
	w, page := s.workload(), s.browser(account.Viewer)
	c := s.program(account.Viewer).call("GET /clusters/"+w.id, nil).want(http.StatusOK, "verb watch").wantJSON(fields{"warnings.0.check": "discovery"})
	c.at("stale.since")
	page.get("/clusters/"+w.id).part("notices").want(http.StatusOK, "Groups, machines and version as read", "verb watch")
	page.get("/clusters/"+c.at("managementId")).part("notices").want(http.StatusOK, "The clusters that it manages were last current")
}
