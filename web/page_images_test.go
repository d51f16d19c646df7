package web

import (
	"net/http"
	"testing"

	"slipway/internal/account"
	"slipway/internal/fleet"
	capisim "slipway/internal/sandbox/capi"
	kubesim "slipway/internal/sandbox/kube"
)

const (
	novemberImage = "ubuntu-kube-v1.33.5-nov"
	decemberImage = "ubuntu-kube-v1.33.5-dec"
)

// decemberCatalog has a newer image than onNovemberImage, of the same patch.
var decemberCatalog = fleet.Catalog{{Version: fleet.Version{Major: 1, Minor: 33, Patch: 5}, Images: map[string]string{"vsphere": decemberImage}}}

func onNovemberImage(c *capisim.ClusterSpec) {
	c.TemplateKind, c.Image = "VSphereMachineTemplate", novemberImage
}

func TestTheImagesPageCountsWhatIsBehindAndLeadsToAPatchRollout(t *testing.T) {
	t.Parallel()
	s := startWith(t, setting{rules: fleet.Rules{Catalog: decemberCatalog}})
	operator, viewer := s.browser(account.Operator), s.browser(account.Viewer)
	operator.get("/images").want(http.StatusOK, "No groups yet", "Go to the clusters").wantInert()

	w := s.workload(onNovemberImage)
	s.hosted(mixed("shop"))
	page := operator.awaitPage("/images", "Groups behind 2").wantInert().
		wantInOrder("prod", novemberImage, decemberImage, "from the catalog", "Behind for", "GPU", "Unknown", "an image of its own", "the recommended release", "Current")
	page.click("Groups behind 2").part("list").want(http.StatusOK, "2 groups").wantNot("shop")
	page.click("Unknown 1").part("list").want(http.StatusOK, "1 group", "GPU").wantNot("Current")
	page.click("New patch rollout").wantKept("/rollouts", fields{"patch": "on", "version": ""})

	viewer.get("/images?q=NOV&sort=-cluster").want(http.StatusOK, "2 groups").wantNot("New patch rollout")
	viewer.get("/images?state=stale").want(http.StatusUnprocessableEntity, "These filters cannot be used")
	viewer.get("/").click("2 groups").want(http.StatusOK, "State: Behind")
	viewer.get("/clusters/"+w.id).part("group-images").want(http.StatusOK, "prod-general", novemberImage, decemberImage, "Behind", "containerd")
}

func TestAnImageWithNothingToCompareIsNeverCurrent(t *testing.T) {
	t.Parallel()
	s := start(t)
	s.workload(onNovemberImage)
	s.browser(account.Viewer).awaitPage("/images", "Unknown 2").part("list").want(http.StatusOK, "The catalog has no entry of v1.33").wantNot("Current")
}

func TestNodesAreSearchedFilteredSortedAndPagedThroughTheirAddress(t *testing.T) {
	t.Parallel()
	s := start(t)
	server := s.sandbox.AddStandalone("big", "v1.33.5", 29)
	server.SetNode(kubesim.NodeSpec{Name: "zombie", Version: "v1.32.9"})
	viewer, path := s.browser(account.Viewer), "/clusters/"+s.imported(server).ID

	viewer.awaitPage(path, "zombie").part("nodes").wantInOrder("zombie", "Not ready", "big-node-1").wantNot("big-node-29").
		click("Search 30 Nodes").want(http.StatusOK, "big-node-29", "Ubuntu 24.04", "6.8.0", "containerd://").wantInert()
	viewer.get(path+"/nodes?q=ubuntu+1.32").want(http.StatusOK, "zombie", "1 Node")
	viewer.get(path+"/nodes?state=not-ready").want(http.StatusOK, "zombie", "State: Not ready").wantNot("big-node")
	viewer.get(path+"/nodes?sort=-name&limit=2").wantInOrder("zombie", "big-node-9", "2 of 30 Nodes", "Next page")
	viewer.get(path+"/nodes?q=nowhere").want(http.StatusOK, "Nothing matches")
	viewer.get(path+"/nodes?selector=a").want(http.StatusUnprocessableEntity, "has no filter")
	viewer.get("/clusters/gone/nodes").want(http.StatusNotFound)
}
