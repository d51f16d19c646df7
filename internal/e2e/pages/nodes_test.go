//go:build e2e

package pages

import (
	"net/http"
	"testing"
	"time"

	"slipway/internal/e2e/binary"
	"slipway/internal/e2e/browser"
	"slipway/internal/sandbox"
	capisim "slipway/internal/sandbox/capi"
	"slipway/internal/testkit"
)

func TestOpenPagesFollowChecksAndARestartAndLeadToTheNodesInTrouble(t *testing.T) {
	t.Parallel()
	simulation := testkit.Must(sandbox.Start(time.Second))
	t.Cleanup(simulation.Close)
	management := simulation.AddManagement("mgmt", "v1beta2")
	prod := management.AddCluster(capisim.ClusterSpec{Name: "prod", Version: "v1.33.5", CNI: "cilium", ControlPlane: 3, Workers: []capisim.Pool{{Name: "general", Replicas: 77}}})
	slipway := binary.New(t)
	slipway.Run("a long password", "user", "add", "vera", "--role", "viewer", "--password-stdin")
	server := slipway.Start("serve", "--listen", "127.0.0.1:0", "--check-interval", "1s")
	// A delta counts bytes, and JavaScript does not, so the first row has characters of several bytes.
	send(slipway.AdminOf(server), http.StatusCreated, "POST /clusters", jsonObject{"name": "gestión 管理", "kubeconfig": string(management.Kubeconfig())})

	list, cluster := browser.New(t), browser.New(t)
	for _, b := range []browser.Browser{list, cluster} {
		b.SignIn(server.URL, "vera", "a long password")
		b.Open(server.URL + "/clusters")
		b.Reads("#list", "80 of 80")
	}
	cluster.Follow("#list tr:last-child a.name")
	followsChecks := func() {
		const seen = `document.querySelector("#list tr:last-child time")`
		list.Await(seen + `.dateTime > "` + time.Now().UTC().Format(time.RFC3339) + `" && /^\d+ s ago$/.test(` + seen + `.textContent)`)
	}
	followsChecks()

	server.Kill()
	list.Sees(".if-lost")
	prod.StopKubelet(prod.Nodes("general")[60], true)
	slipway.Start("serve", "--listen", server.Address(), "--check-interval", "1s")
	list.Reads("#list", "79 of 80")
	followsChecks()
	list.Reads("#list", "gestión 管理")
	lookAt(list, "list")
	list.Follow(`#list a[href$="state=not-ready"]`)
	list.Reads("#pager", "1 Node")

	cluster.Reads("#unready-nodes", "1 not ready")
	cluster.Reads("#nodes tbody tr", prod.Nodes("general")[60])
	lookAt(cluster, "cluster")
	cluster.Follow("#all-nodes")
	cluster.Reads("#pager", "50 of 80 Nodes")
}
