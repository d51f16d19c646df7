package kube

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"slipway/internal/fault"
	"slipway/internal/fleet"
)

// canary is in every credential of these tests, and must be in no error.
const canary = "hunter2"

const (
	someServer = "server: 'https://127.0.0.1:1'"
	someToken  = "token: " + canary
)

// kubeconfigWith returns a kubeconfig with one context, "prod", whose cluster and user have the given fields.
func kubeconfigWith(cluster, user string) fleet.Kubeconfig {
	return fmt.Appendf(nil, `
clusters:
- name: c
  cluster: {%s}
users:
- name: u
  user: {%s}
contexts:
- name: prod
  context: {cluster: c, user: u}
`, cluster, user)
}

// serve starts a stand-in API server on loopback. It asks for a client certificate, but needs none.
func serve(t *testing.T, handler http.HandlerFunc) *httptest.Server {
	t.Helper()
	server := httptest.NewUnstartedServer(handler)
	server.Config.ErrorLog = slog.NewLogLogger(slog.DiscardHandler, slog.LevelError) // some tests fail the handshake
	server.TLS = &tls.Config{ClientAuth: tls.RequestClientCert}
	server.StartTLS()
	t.Cleanup(server.Close)
	return server
}

// serveObjects answers each path with its JSON, and fails the test on a write.
func serveObjects(t *testing.T, answers map[string]string) *httptest.Server {
	t.Helper()
	return serve(t, func(w http.ResponseWriter, r *http.Request) {
		if r.Method != http.MethodGet {
			t.Errorf("the client sent %s %s", r.Method, r.URL)
		}
		if answer, ok := answers[r.URL.Path]; ok {
			reply(w, http.StatusOK, answer)
		} else {
			http.NotFound(w, r)
		}
	})
}

func reply(w http.ResponseWriter, code int, body string) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(code)
	_, _ = w.Write([]byte(body))
}

func forbid(w http.ResponseWriter, resource string) {
	reply(w, http.StatusForbidden, `{"apiVersion": "v1", "kind": "Status", "status": "Failure", "code": 403, "message": "`+resource+` is forbidden"}`)
}

func listOf[T any](t *testing.T, kind string, items ...T) string {
	t.Helper()
	text, err := json.Marshal(items)
	must(t, err)
	return fmt.Sprintf(`{"apiVersion": "v1", "kind": "%sList", "items": %s}`, kind, text)
}

func pemData(kind string, der []byte) string {
	return base64.StdEncoding.EncodeToString(pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der}))
}

// keyPair returns the server's certificate and key as a kubeconfig holds them.
func keyPair(t *testing.T, server *httptest.Server) (cert, key string) {
	t.Helper()
	der, err := x509.MarshalPKCS8PrivateKey(server.TLS.Certificates[0].PrivateKey)
	must(t, err)
	return pemData("CERTIFICATE", server.Certificate().Raw), pemData("PRIVATE KEY", der)
}

// trusting returns the fields of a cluster entry for the server.
func trusting(server *httptest.Server) string {
	return fmt.Sprintf("server: %q, certificate-authority-data: %s", server.URL, pemData("CERTIFICATE", server.Certificate().Raw))
}

func clientFrom(t *testing.T, text fleet.Kubeconfig) *Client {
	t.Helper()
	c, err := Connect(fleet.Target{Kubeconfig: text})
	must(t, err)
	return c
}

func clientOf(t *testing.T, server *httptest.Server) *Client {
	t.Helper()
	return clientFrom(t, kubeconfigWith(trusting(server), someToken))
}

func reduced(t *testing.T, text fleet.Kubeconfig, context string) string {
	t.Helper()
	out, err := Inspector{}.Reduce(text, context)
	must(t, err)
	return string(out)
}

// wantRefused tries both ways in: an import, and a client made without one.
func wantRefused(t *testing.T, text fleet.Kubeconfig, code fault.Code, causes ...string) {
	t.Helper()
	_, err := Inspector{}.Reduce(text, "")
	wantError(t, err, code, causes...)
	_, err = Connect(fleet.Target{Kubeconfig: text})
	wantError(t, err, code, causes...)
}

func wantError(t *testing.T, err error, code fault.Code, causes ...string) {
	t.Helper()
	if fault.CodeOf(err) != code {
		t.Fatalf("got %q error %v, want %s", fault.CodeOf(err), err, code)
	}
	if strings.Contains(err.Error(), canary) {
		t.Errorf("the error quotes a credential: %v", err)
	}
	for _, cause := range causes {
		if !strings.Contains(err.Error(), cause) {
			t.Errorf("the error does not say %q: %v", cause, err)
		}
	}
}

func wantEqual[T any](t *testing.T, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Fatalf("(-want +got)\n%s", diff)
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
