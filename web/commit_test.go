package web

import (
	"net/http"
	"testing"

	"slipway/internal/account"
	"slipway/internal/fleet"
	"slipway/internal/testkit"
)

func TestAClusterThatWaitsForACommitIsMarkedWhereverItIsListed(t *testing.T) {
	t.Parallel()
	for name, begin := range map[string]func(*site, workload){
		"alone": func(s *site, w workload) { s.decide(s.requested(w), fleet.Approve) },
		"in a rollout": func(s *site, w workload) {
			approver := s.program(account.Approver)
			path := s.previewed([]object{{"clusterIds": []string{w.id}}})
			approver.call("POST "+path+"/approve", object{"planHash": approver.call("GET "+path, nil).at("planHash")}).want(http.StatusOK)
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := startWith(t, withCatalog(fleet.Rules{}))
			w, viewer := s.workload(flux), s.browser(account.Viewer)
			begin(s, w)
			id := testkit.Must(s.DB.UnfinishedUpgradeIDs(t.Context(), w.id))[0]
			s.await("the change to be asked for", func() bool { return new(s.upgrade(id)).AwaitsCommit() })

			marked := map[string]string{
				"/": "needs-you", "/clusters": "cluster-" + w.id, "/upgrades": "upgrade-" + id, "/clusters/" + w.id: "history", "/search?q=prod": "clusters",
			}
			for path, part := range marked {
				viewer.get(path).part(part).want(http.StatusOK, "Needs a commit")
			}
			viewer.get("/upgrades/"+id).want(http.StatusOK, "v1.34.1 Needs a commit")
			s.program(account.Viewer).call("GET /clusters/"+w.id, nil).wantJSON(fields{"state": "upgrading", "awaitsCommit": "true"})

			s.decide(id, fleet.Pause)
			for path := range marked {
				viewer.get(path).wantNot("Needs a commit")
			}
		})
	}
}
