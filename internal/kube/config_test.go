package kube

import (
	"encoding/base64"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"sync/atomic"
	"testing"

	"slipway/internal/fault"
	"slipway/internal/fleet"
)

func TestAPluginOrAFileIsRefusedAndNeverUsed(t *testing.T) {
	var requests atomic.Int32
	server := serve(t, func(http.ResponseWriter, *http.Request) { requests.Add(1) })
	dir := t.TempDir()
	ran, file := filepath.Join(dir, "ran"), filepath.Join(dir, "credential")
	must(t, os.WriteFile(file, []byte(canary), 0o600))

	const useToken, flatten = "use a ServiceAccount token", "kubectl config view --minify --flatten"
	for _, c := range []struct{ cluster, user, cause, wayRound string }{
		{"", fmt.Sprintf("exec: {apiVersion: client.authentication.k8s.io/v1, interactiveMode: Never, command: touch, args: [%q]}", ran), "exec plugin", useToken},
		{"", "auth-provider: {name: oidc, config: {id-token: hunter2}}", "auth-provider", useToken},
		{"certificate-authority: " + file, "", "file in certificate-authority,", flatten},
		{"", "client-certificate: " + file, "file in client-certificate,", flatten},
		{"", "client-key: " + file, "file in client-key,", flatten},
		{"", "tokenFile: " + file, "file in tokenFile,", "put its contents in the token field"},
		{"", "as: admin", "impersonates", useToken},
		{"", "as-groups: [admins]", "impersonates", useToken},
	} {
		t.Run(c.cause, func(t *testing.T) {
			text := kubeconfigWith(trusting(server)+", "+c.cluster, someToken+", "+c.user)
			wantRefused(t, text, fault.Invalid, `context "prod"`, c.cause, c.wayRound)
			_, _, err := Inspector{}.Inspect(t.Context(), fleet.Target{Kubeconfig: text})
			wantError(t, err, fault.Invalid, c.cause)
		})
	}
	wantEqual(t, requests.Load(), 0)
	if _, err := os.Stat(ran); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("the plugin ran: %v", err)
	}
}

func TestAFieldThatCannotWorkIsNamedAndNeverQuoted(t *testing.T) {
	cert, _ := keyPair(t, serve(t, http.NotFound))
	junk := base64.StdEncoding.EncodeToString([]byte(canary))
	for _, c := range []struct{ name, cluster, user, cause string }{
		{"no server", "", "", "has no server"},
		{"another scheme", "server: 'file:///hunter2'", "", "not an https URL"},
		{"a bad port", "server: 'https://127.0.0.1:hunter2'", "", "not an https URL"},
		{"a password in the URL", "server: 'https://u:hunter2@127.0.0.1'", "", "put credentials in the user entry"},
		{"a token in the URL", "server: 'https://127.0.0.1?token=hunter2'", "", "put credentials in the user entry"},
		{"plain HTTP to a name", "server: 'http://localhost.invalid'", someToken, "in clear: use https"},
		{"plain HTTP to an address", "server: 'http://192.0.2.1'", someToken, "in clear: use https"},
		{"a bad proxy", someServer + ", proxy-url: 'ftp://u:hunter2@127.0.0.1'", "", "proxy-url must be"},
		{"a wrapped token", someServer, "token: 'hunter2 hunter2'", "a space or a line break"},
		{"two ways to sign in", someServer, someToken + ", username: u", "both a token and a username"},
		{"a hidden authority", someServer + ", certificate-authority-data: DATA+OMITTED", someToken, "kubectl config view --raw"},
		{"a hidden token", someServer, "token: REDACTED", "kubectl config view --raw"},
		{"a hidden password", someServer, "username: u, password: REDACTED", "kubectl config view --raw"},
		{"a key that is not base64", someServer, "client-key-data: hunter2!", "client-key-data in the kubeconfig is not valid base64"},
		{"an authority that is not PEM", someServer + ", certificate-authority-data: " + junk, "", "holds no PEM certificate"},
		{"an authority that is not used", someServer + ", insecure-skip-tls-verify: true, certificate-authority-data: " + cert, "", "keep one"},
		{"a certificate without a key", someServer, "client-certificate-data: " + cert, "not a matching pair"},
		{"a key that is none", someServer, "client-certificate-data: " + cert + ", client-key-data: " + junk, "not a matching pair"},
	} {
		t.Run(c.name, func(t *testing.T) { wantRefused(t, kubeconfigWith(c.cluster, c.user), fault.Invalid, c.cause) })
	}
}

func TestEachAllowedFieldTakesEffectAfterAnImport(t *testing.T) {
	seen := make(chan string, 1)
	describe := func(w http.ResponseWriter, r *http.Request) {
		text := r.RequestURI + " " + r.Header.Get("Authorization")
		if r.TLS != nil {
			text += r.TLS.ServerName
		}
		if r.TLS != nil && len(r.TLS.PeerCertificates) > 0 {
			text += "certificate"
		}
		seen <- text
		reply(w, http.StatusOK, "{}")
	}
	server := serve(t, describe)
	proxy := httptest.NewServer(http.HandlerFunc(describe))
	defer proxy.Close()
	cert, key := keyPair(t, server)

	for _, c := range []struct{ name, cluster, user, want string }{
		{"a token", trusting(server), someToken, "/apis Bearer hunter2"},
		{"a password", trusting(server), "username: u, password: p", "/apis Basic dTpw"},
		{"a certificate", trusting(server), "client-certificate-data: " + cert + ", client-key-data: " + key, "/apis certificate"},
		{"a server name", trusting(server) + ", tls-server-name: example.com", "", "/apis example.com"},
		{"a path, unverified", fmt.Sprintf("server: '%s/k8s/c-1/', insecure-skip-tls-verify: true", server.URL), "", "/k8s/c-1/apis "},
		{"a proxy", fmt.Sprintf("server: 'http://127.0.0.1:1', proxy-url: %q", proxy.URL), "", "http://127.0.0.1:1/apis "},
	} {
		t.Run(c.name, func(t *testing.T) {
			_, err := clientFrom(t, fleet.Kubeconfig(reduced(t, kubeconfigWith(c.cluster, c.user), ""))).APIs(t.Context())
			must(t, err)
			wantEqual(t, <-seen, c.want)
		})
	}
}

func TestAKeyWithNoCertificateIsIgnoredBesideATokenAsKubectlDoes(t *testing.T) {
	server := serve(t, func(w http.ResponseWriter, r *http.Request) {
		wantEqual(t, r.Header.Get("Authorization"), "Bearer "+canary)
		reply(w, http.StatusOK, `{"gitVersion": "v1.34.1"}`)
	})
	_, key := keyPair(t, server)
	text := kubeconfigWith(trusting(server), someToken+", client-key-data: "+key)
	_, err := clientFrom(t, text).Version(t.Context())
	must(t, err)
	wantEqual(t, reduced(t, text, ""), reduced(t, kubeconfigWith(trusting(server), someToken), ""))
	wantRefused(t, kubeconfigWith(trusting(server), "client-key-data: "+key), fault.Invalid, "not a matching pair")
}
