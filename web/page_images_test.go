package web

import (
	"fmt"
	"net/http"
	"testing"

	"slipway/db"
	"slipway/internal/account"
	"slipway/internal/fleet"
	capisim "slipway/internal/sandbox/capi"
	"slipway/internal/testkit"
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
	page.click("New patch rollout").follow().wantKept("/rollouts", fields{"patch": "on", "version": ""})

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
	c := s.imported(s.sandbox.AddStandalone("big", "v1.33.5", 1))
	nodes := make([]fleet.Node, 30)
	for i := range nodes {
		nodes[i] = fleet.Node{Name: fmt.Sprintf("node-%02d", i), Ready: i != 29, Image: "ami-1", NodeInfo: fleet.NodeInfo{OS: "<b>Ubuntu</b>", Kernel: fmt.Sprint("6.8.", i), Runtime: "containerd://2.1"}}
	}
	viewer, path := s.browser(account.Viewer), "/clusters/"+c.ID
	s.await("the Nodes to outlast the first check", func() bool {
		s.update(func(tx db.Tx) error { return tx.SetNodes(t.Context(), c.ID, nodes) })
		return testkit.Must(s.DB.Cluster(t.Context(), c.ID)).State == fleet.Stable
	})

	viewer.get(path).part("nodes").wantInOrder("node-29", "Not ready", "node-00").wantNot("node-20").
		click("Search 30 Nodes").want(http.StatusOK, "node-20", "ami-1", "<b>Ubuntu</b>", "6.8.20", "containerd://2.1").wantInert()
	viewer.get(path+"/nodes?q=6.8.17").want(http.StatusOK, "node-17", "1 Node")
	viewer.get(path+"/nodes?state=not-ready").want(http.StatusOK, "node-29", "State: Not ready").wantNot("node-00")
	viewer.get(path+"/nodes?sort=-name&limit=2").wantInOrder("node-29", "node-28", "2 of 30 Nodes").wantMarkup(`rel="next"`)
	viewer.get(path+"/nodes?q=nowhere").want(http.StatusOK, "Nothing matches")
	viewer.get(path+"/nodes?selector=a").want(http.StatusUnprocessableEntity, "has no filter")
	viewer.get("/clusters/gone/nodes").want(http.StatusNotFound)
}
