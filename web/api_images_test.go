package web

import (
	"net/http"
	"testing"

	"slipway/internal/account"
	"slipway/internal/fleet"
	capisim "slipway/internal/sandbox/capi"
)

func TestTheAPIListsTheImagesThatAreBehind(t *testing.T) {
	t.Parallel()
	s := start(t)
	clusters, old, next := s.outdatedOnEKS("dev", "shop")
	pinned := s.workload(func(spec *capisim.ClusterSpec) { spec.Image = "ami-old" })
	viewer := s.program(account.Viewer)
	behind := viewer.awaitField("/images?state=behind", "total", "2").want(http.StatusOK, `"behindSince"`, `"kernel"`).wantJSON(fields{
		"items.0.name": "general", "items.0.runs.image": old, "items.0.newest.image": next, "items.0.recommended": "true",
	})
	viewer.call("GET "+clusters["shop"].path, nil).wantJSON(fields{
		"eks.nodeGroups.0.releaseVersion": old, "eks.nodeGroups.0.recommendedReleaseVersion": next, "eks.nodeGroups.0.systems.0.os": behind.at("items.0.systems.0.os"),
	})
	viewer.call("GET /clusters/"+pinned.id, nil).wantJSON(fields{"groups.0.image": "ami-old"})
	viewer.call("GET /images?kind=capi&q=AMI-OLD", nil).want(http.StatusOK, "the catalog has no entry").wantJSON(fields{"total": "2", "items.0.state": "unknown"})
	for _, filter := range []string{"selector=env%3Dshop", "clusterId=" + clusters["shop"].id, "minor=1.33&sort=-cluster&limit=1"} {
		viewer.call("GET /images?"+filter, nil).wantJSON(fields{"items.#": "1", "items.0.clusterName": "shop"})
	}
	for _, filter := range []string{"state=odd", "kind=odd", "sort=odd", "minor=odd", "odd=1"} {
		viewer.call("GET /images?"+filter, nil).problem(http.StatusUnprocessableEntity, "odd")
	}

	_, limited := s.member("ada", account.Grant{Role: account.Viewer, Selector: "env=dev"})
	limited.call("GET /images", nil).wantJSON(fields{"total": "1", "items.0.clusterName": "dev"})
	limited.call("GET "+clusters["shop"].path+"/nodes?limit=1", nil).problem(http.StatusNotFound, "cluster")
}

func TestNodesComeWholeUnlessALimitIsGiven(t *testing.T) {
	t.Parallel()
	s := start(t)
	id := s.imported(s.sandbox.AddStandalone("big", "v1.33.5", fleet.MaxPageSize+20)).ID
	viewer, path := s.program(account.Viewer), "GET /clusters/"+id+"/nodes"
	viewer.call(path, nil).want(http.StatusOK, `"os":"Ubuntu`, `"kernel":"6.`, `"runtime":"containerd`).wantJSON(fields{"items.#": "520", "next": "", "items.0.architecture": "amd64"})
	viewer.call(path+"?sort=-name", nil).wantJSON(fields{"items.#": "520", "total": "520", "next": "", "items.519.name": "big-node-1"})
	first := viewer.call(path+"?q=NODE-51&limit=2", nil).wantJSON(fields{"items.#": "2", "total": "11", "items.1.name": "big-node-510"})
	viewer.call(path+"?q=NODE-51&limit=2&cursor="+first.at("next"), nil).wantJSON(fields{"items.0.name": "big-node-511"})
	viewer.call(path+"?state=not-ready", nil).wantJSON(fields{"total": "0"})
	for filter, cause := range map[string]string{"state=odd": "odd", "limit=501": "limit", "cursor=x": "cursor", "sort=odd": "odd"} {
		viewer.call(path+"?"+filter, nil).problem(http.StatusUnprocessableEntity, cause)
	}
	viewer.call("GET /clusters/x/nodes?q=a", nil).problem(http.StatusNotFound, "cluster")
}
