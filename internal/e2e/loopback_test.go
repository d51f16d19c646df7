//go:build e2e

package e2e

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"slipway/internal/e2e/binary"
	"slipway/internal/loopback"
	"slipway/internal/testkit"
)

func TestTheDemoAndAServerWithTheVariableReachLoopbackOnly(t *testing.T) {
	slipway, plain := binary.New(t), binary.New(t)
	plain.Env = slices.DeleteFunc(plain.Env, func(variable string) bool { return variable == binary.Confined })
	demo := plain.Start("demo", "--listen", "127.0.0.1:0", "--clusters", "8")
	admins := []binary.Program{
		demo.Admin(),
		slipway.AdminOf(slipway.Start("serve", "--listen", "127.0.0.1:0")),
	}
	kubeconfig := `{clusters: [{name: c, cluster: {server: "https://` + testkit.Beyond[0] + `"}}],
  users: [{name: u, user: {token: dummy}}], contexts: [{name: c, context: {cluster: c, user: u}}]}`
	for _, admin := range admins {
		problem := binary.Call[struct{ Detail string }](admin, http.StatusUnprocessableEntity, "POST /clusters", fmt.Sprintf(`{"name": "far", "kubeconfig": %q}`, kubeconfig))
		if !strings.Contains(problem.Detail, loopback.ErrRefused.Error()) {
			t.Errorf("%s: got %q", admin.URL, problem.Detail)
		}
	}
}
