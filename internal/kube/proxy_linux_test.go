package kube

import (
	"encoding/pem"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"slipway/internal/fault"
	"slipway/internal/fleet"
	"slipway/internal/sandbox"
	"slipway/internal/testkit"
)

// A process reads the machine's CAs only once, so the test runs again in one whose machine trusts the proxy.
func TestAnHTTPSProxyIsVerifiedByTheMachinesCAs(t *testing.T) {
	box := testkit.Must(sandbox.Start(1))
	t.Cleanup(box.Close)
	proxy := serve(t, func(w http.ResponseWriter, r *http.Request) {
		server := testkit.Must(new(net.Dialer).DialContext(r.Context(), "tcp", r.Host))
		defer server.Close()
		client, _, err := http.NewResponseController(w).Hijack()
		testkit.Check(err)
		defer client.Close()
		_, _ = io.WriteString(client, "HTTP/1.1 200 OK\r\n\r\n")
		go func() { _, _ = io.Copy(client, server) }()
		_, _ = io.Copy(server, client)
	})
	config := testkit.Must(ParseReduced(box.AddStandalone("lab", "v1.33.5", 1).Kubeconfig()))
	config.Cluster.ProxyURL = proxy.URL
	kubeconfig := testkit.Must(config.Kubeconfig())
	report, _, err := Inspector{}.Inspect(t.Context(), fleet.Target{Kubeconfig: kubeconfig})
	if os.Getenv("SLIPWAY_TEST_TRUSTS_PROXY") != "" {
		must(t, err)
		wantEqual(t, report.Proxy.String(), proxy.URL)
		return
	}
	wantError(t, err, fault.Unavailable, "through the proxy "+proxy.URL+", is not trusted")

	trusted := filepath.Join(t.TempDir(), "ca.pem")
	must(t, os.WriteFile(trusted, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: proxy.Certificate().Raw}), 0o600))
	again := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
	again.Env = append(os.Environ(), "SSL_CERT_FILE="+trusted, "SLIPWAY_TEST_TRUSTS_PROXY=1")
	if output, err := again.CombinedOutput(); err != nil {
		t.Errorf("%v:\n%s", err, output)
	}
}
