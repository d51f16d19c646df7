//go:build e2e

package e2e

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"slipway/handlers/api"
	"slipway/internal/e2e/binary"
	"slipway/internal/e2e/browser"
	"slipway/internal/e2e/rig"
)

// rolloutClient runs one rollout through the JSON API.
type rolloutClient struct {
	binary.Program
	api.Rollout // as last seen
}

func launch(p binary.Program, request string) *rolloutClient {
	p.T.Helper()
	c := preview(p, "POST /rollouts", request)
	c.decide("approve", "")
	return c
}

// preview makes a request that drafts a rollout, and waits for its preview.
func preview(p binary.Program, request, body string) *rolloutClient {
	p.T.Helper()
	c := &rolloutClient{p, binary.Call[api.Rollout](p, http.StatusCreated, request, body)}
	c.await("previewing")
	return c
}

func (c *rolloutClient) read() {
	c.T.Helper()
	c.Rollout = binary.Call[api.Rollout](c.Program, http.StatusOK, "GET /rollouts/"+c.ID, "")
}

func (c *rolloutClient) decide(action, clusterID string) {
	c.T.Helper()
	c.Rollout = binary.Call[api.Rollout](c.Program, http.StatusOK, "POST /rollouts/"+c.ID+"/"+action,
		encode(api.RolloutDecision{PlanHash: c.PlanHash, ClusterID: clusterID, Reason: "nobody else is here"}))
}

// await reads the rollout until it has left a state.
func (c *rolloutClient) await(past string) {
	c.T.Helper()
	await(c.T, "the rollout to be past "+past, func() bool {
		c.read()
		return c.State != past
	})
	c.T.Log(c.State, c.WaitingFor+c.Outcome)
}

func TestTwoRealClustersRollInTwoWaves(t *testing.T) {
	t.Parallel()
	kubeconfig, names := slipwayKubeconfig(t), []string{"vanguard", "rearguard"}
	var clusters []*rig.Cluster
	for _, name := range names {
		clusters = append(clusters, management.NewCluster(t, rig.ClusterSpec{Name: name, Version: oldVersion, ControlPlane: 1, Workers: 1, Image: oldImage}))
	}
	config := filepath.Join(t.TempDir(), "slipway.yaml")
	must(t, os.WriteFile(config, fmt.Appendf(nil, "catalog: [{version: %s, images: {dev: %q, docker: %[2]q}}]", newVersion, newImage), 0o600))
	o := newOperator(t, kubeconfig, names[0], "--config", config)
	second := o.discovered(names[1])

	c := launch(o.Program, fmt.Sprintf(`{"version": "1.34", "waves": [{"clusterIds": [%q], "soak": "2s"}, {"clusterIds": [%q]}]}`, o.cluster.ID, second.ID))
	if c.await("running"); c.State != "succeeded" || c.Tally.Done != 2 {
		t.Fatalf("the rollout is %+v", c.Rollout)
	}
	for _, cluster := range clusters {
		requireKubelets(t, cluster, newVersion, newVersion)
	}
	for _, w := range management.Writes(t, slipwayUser) {
		if strings.HasPrefix(w.Name, names[1]) && w.At.Before(c.Waves[0].SoakEndsAt) {
			t.Errorf("%s was written to before the first wave had soaked", w.Name)
		}
	}
}

func TestTheFormShowsAWavesClustersAsItIsFilledIn(t *testing.T) {
	t.Parallel()
	demo := binary.Demo(t)
	operator := browser.OnDemo(t, demo.URL, "operator")
	operator.Open(demo.URL + "/rollouts/new")
	operator.Fill("wave.0.selector", "env=prod")
	operator.Reads("#matches-0", "api-prod-eu")
	operator.Await(`document.activeElement.value === "env=prod"`)
}

// It is not parallel, since forty quick clusters would starve the real API servers.
func TestTheDemosFleetRollsInThreeWavesAndABrokenCanaryStopsIt(t *testing.T) {
	demo := binary.Demo(t, "--clusters", "40", "--tick", "200ms")
	admin := demo.Admin()
	for _, own := range binary.Call[api.List[api.Rollout]](admin, http.StatusOK, "GET /rollouts", "").Items {
		(&rolloutClient{admin, own}).decide("cancel", "")
	}

	c := preview(admin, "POST /rollouts", `{"version": "1.34", "waves": [
		{"selector": "env=dev", "concurrency": 2}, {"selector": {"env": "staging"}, "concurrency": 5}, {"selector": "*", "concurrency": 10}]}`)
	skip := func(name string) {
		c.decide("skip", binary.Call[api.List[api.Cluster]](admin, http.StatusOK, "GET /clusters?q="+name, "").Items[0].ID)
	}
	skip("dev-eu-1") // the alert of the demo's patch still fires
	c.decide("approve", "")
	// One of the canaries has a member of etcd down.
	if c.await("running"); c.Tally.Total != 40 || !strings.HasPrefix(c.WaitingFor, "Halted by payments-dev-us") {
		t.Fatalf("the rollout has %+v", c.Tally)
	}
	for _, u := range slices.Concat(c.Waves[1].Upgrades, c.Waves[2].Upgrades) {
		if u.State != "scheduled" || !u.StartedAt.IsZero() {
			t.Errorf("the upgrade of %s is %s", u.ClusterName, u.State)
		}
	}

	// Slipway may not read this one's Deployments, so it would only stall for a minute.
	skip("calls-prod-us")
	for ; c.State == "needs-attention"; c.await("running") {
		for _, wave := range c.Waves {
			for _, m := range wave.Clusters {
				if m.Standing == "troubled" {
					c.decide("skip", m.ClusterID)
				}
			}
		}
		c.decide("resume", "")
	}
	kinds := map[string]int{}
	for _, wave := range c.Waves {
		for _, m := range wave.Clusters {
			if m.Standing == "done" {
				kinds[binary.Call[api.Cluster](admin, http.StatusOK, "GET /clusters/"+m.ClusterID, "").Kind]++
			} else {
				t.Log(m.Name, m.Detail)
			}
		}
	}
	if c.State != "succeeded" || len(kinds) < 3 || c.Tally.Done < 15 {
		t.Errorf("the rollout is %s, with %v done", c.State, kinds)
	}
}
