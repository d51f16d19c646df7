//go:build e2e

package pages

import (
	"encoding/json"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp"

	"slipway/handlers/api"
	"slipway/internal/e2e/binary"
	"slipway/internal/e2e/browser"
	"slipway/internal/sandbox"
	"slipway/internal/sandbox/apiserver"
	kubesim "slipway/internal/sandbox/kube"
	"slipway/internal/testkit"
)

func TestAClustersPageSaysWhatWasCheckedAndWhatCouldNotBe(t *testing.T) {
	t.Parallel()
	simulation := testkit.Must(sandbox.Start(time.Second))
	t.Cleanup(simulation.Close)
	lab := simulation.AddStandalone("lab", "v1.99.0", 3) // whose support ends on no known day
	slipway := binary.New(t)
	server := slipway.Start("serve", "--listen", "127.0.0.1:0", "--unreachable-after", "1h")
	program := slipway.AdminOf(server)
	body := testkit.Must(json.Marshal(map[string]string{"name": "lab", "kubeconfig": string(lab.Kubeconfig())}))
	id := binary.Call[api.Cluster](program, http.StatusCreated, "POST /clusters", string(body)).ID
	admin := browser.New(t)
	admin.SignIn(server.URL, "root", "correct horse battery")
	admin.Open(server.URL + "/clusters/" + id)
	admin.Reads("#passed", "Every Node is ready")
	admin.Reads("#not-checked", "Utilities: no namespace is set")
	admin.Photograph("checked")

	lab.SetFault(apiserver.Down)
	admin.Follow("#refresh button")
	admin.Reads("#notices", "answered 503")
	admin.Sees(`h1 [data-state="stable"]`)
	if text := admin.Text("#warnings"); strings.Contains(text, "passed") {
		t.Errorf("after a failed check, the page says %q", text)
	}
	if c := binary.Call[api.Cluster](program, http.StatusOK, "GET /clusters/"+id, ""); !strings.Contains(c.Failing.Why, "503") || c.Problem != "" {
		t.Errorf("the API says %+v", c)
	}
	admin.Photograph("failing")

	lab.SetNode(kubesim.NodeSpec{Name: "sick", Version: "v1.99.0"})
	lab.SetFault(apiserver.Healthy)
	admin.Follow("#refresh button")
	admin.Reads("#warnings", "not ready: sick")
	admin.Do(chromedp.Click(chromedp.CSS("#warnings summary")))
	admin.Fill("reason", "a new disk is on order")
	admin.Follow("#warnings button.primary")
	admin.Reads("#warnings", "Snoozed by root")

	lab.SetNode(kubesim.NodeSpec{Name: "sicker", Version: "v1.99.0"})
	admin.Follow("#refresh button")
	admin.Reads("#warnings", "not ready: sick and sicker")
	admin.Reads("#warnings summary", "Snooze…")

	lab.Forbid("nodes")
	admin.Follow("#refresh button")
	admin.Reads("#nodes", "These are the last that it saw")
	admin.Reads("#nodes", "sicker")
	admin.Reads("#warnings", "not ready: sick and sicker")
	if c := binary.Call[api.Cluster](program, http.StatusOK, "GET /clusters/"+id, ""); c.Nodes != c.NodesReady+2 || !c.NodesSeenAt.Before(c.LastSeenAt) {
		t.Errorf("the API says %+v", c)
	}
	admin.Photograph("kept")
}
