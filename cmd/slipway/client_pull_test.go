package main

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"slipway/handlers/api"
	"slipway/internal/fleet"
	"slipway/internal/sandbox"
	capisim "slipway/internal/sandbox/capi"
	"slipway/internal/testkit"
)

func TestTheClientShowsTheDiffsAndFollowsThePullRequest(t *testing.T) {
	t.Parallel()
	simulation := testkit.Must(sandbox.Start(10 * time.Millisecond))
	t.Cleanup(simulation.Close)
	forge, management := simulation.AddForge(fleet.GitHub), simulation.AddManagement("mgmt", "v1beta2")
	simulation.AddFlux(forge, management.AddCluster(capisim.ClusterSpec{Name: "shop", Version: "v1.33.5", Image: "ami-old", Flux: true, CNI: "cilium", ControlPlane: 1}))
	repository := forge.Repository()

	dir, token := withAdmin(t)
	serve := serveIn(dir, "--config", configFile(t, fmt.Sprintf("repositories: [{name: fleet, type: github, url: %q, tokenFromEnv: FORGE}]", repository.URL)))
	serve.env = map[string]string{"FORGE": string(repository.Token)}
	admin := remoteAt(serve.serves(t).address, token)
	admin.do("cluster import mgmt --kubeconfig", fileWith(t.TempDir(), "config", string(management.Kubeconfig()))).succeeds(t)
	await(t, "the cluster to be discovered", func() bool {
		return decoded[api.List[api.Cluster]](t, admin.do("cluster list --kind capi --state stable")).Total == 1
	})

	u := decoded[api.Upgrade](t, admin.do("upgrade request shop 1.34.1 --control-plane-image ami-new"))
	wantTexts(t, admin.do("upgrade show shop").succeeds(t),
		repository.URL+", for the branch main, and does not merge them", "a copy of", "ami-old → ami-new", "shop/control-plane.yaml", "- version: v1.33.5 + version: v1.34.1")

	watch := admin.do("upgrade watch shop --interval 20ms").start(t)
	admin.do("upgrade approve shop --reason alone --plan-hash", u.PlanHash).succeeds(t)
	watch.printed(`.*(Waiting for you to merge).*`)
	link := forge.Pulls()[0].URL
	shown := admin.do("upgrade show shop").succeeds(t)
	if wantTexts(t, shown, link+" [Open]"); strings.Contains(shown, "Commit this") {
		t.Errorf("it asks for a commit:\n%s", shown)
	}
	wantTexts(t, admin.do("upgrade list").succeeds(t), "running (needs your change)")

	admin.do("upgrade pause shop").succeeds(t)
	wantTexts(t, admin.do("upgrade show shop").succeeds(t), "do not merge it now")
	admin.do("upgrade cancel shop").succeeds(t)
	wantTexts(t, watch.exits(7, "did not succeed"), link+" [Open]")
}
