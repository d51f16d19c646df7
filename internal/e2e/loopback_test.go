//go:build e2e

package e2e

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"slipway/internal/loopback"
	"slipway/internal/testkit"
)

func TestTheDemoAndAServerWithTheVariableReachLoopbackOnly(t *testing.T) {
	slipway, plain := newBinary(t), newBinary(t)
	plain.env = slices.DeleteFunc(plain.env, func(variable string) bool { return variable == confined })
	demo := plain.start("demo", "--listen", "127.0.0.1:0", "--clusters", "8")
	admins := []program{
		{t, demo.url + "/api/v1", demo.prints(`API token: (\w+)`)},
		slipway.adminOf(slipway.start("serve", "--listen", "127.0.0.1:0")),
	}
	kubeconfig := `{clusters: [{name: c, cluster: {server: "https://` + testkit.Beyond[0] + `"}}],
  users: [{name: u, user: {token: dummy}}], contexts: [{name: c, context: {cluster: c, user: u}}]}`
	for _, admin := range admins {
		problem := call[struct{ Detail string }](admin, http.StatusUnprocessableEntity, "POST /clusters", fmt.Sprintf(`{"name": "far", "kubeconfig": %q}`, kubeconfig))
		if !strings.Contains(problem.Detail, loopback.ErrRefused.Error()) {
			t.Errorf("%s: got %q", admin.url, problem.Detail)
		}
	}
}
