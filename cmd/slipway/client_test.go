package main

import (
	"encoding/json"
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"runtime"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"

	"slipway/handlers/api"
	"slipway/internal/testkit"
)

func standIn(t *testing.T, handle http.HandlerFunc) string {
	server := httptest.NewServer(handle)
	t.Cleanup(server.Close)
	return server.URL
}

func TestTheClientListsShowsClaimsAndReleasesInTheDemo(t *testing.T) {
	t.Parallel()
	demo := slipway("demo", "--listen", "127.0.0.1:0", "--clusters", "8", "--tick", "50ms").serves(t)
	admin := remoteAt(demo.address+"/", demo.printed(`API token: (\w+)`))

	wantTexts(t, admin.do("clusters list").succeeds(t), "NAME KIND STATE VERSION", "datacenter-prod-eu eks-anywhere")
	if two := decoded[api.List[api.Cluster]](t, admin.do("cluster list --limit 2")); len(two.Items) != 2 || two.Total != 8 {
		t.Errorf("--limit 2 gave %d of %d", len(two.Items), two.Total)
	}
	c := decoded[api.Cluster](t, admin.do("cluster show DATACENTER-prod-eu"))
	wantTexts(t, admin.do("cluster show", c.ID).succeeds(t), "Name: datacenter-prod-eu", "GROUP KIND")
	admin.do("cluster show datacenter").start(t).exits(4, `no cluster has the name or ID "datacenter"`)
	admin.do("cluster list --state sleepy").start(t).exits(1, "sleepy")
	wantTexts(t, admin.do("__complete upgrade watch data").succeeds(t), "datacenter-prod-eu :4")

	warning := decoded[api.List[api.Warning]](t, admin.do("warning list")).Items[0]
	wantTexts(t, admin.do("warning list --cluster", warning.ClusterName).succeeds(t), warning.ID)
	wantTexts(t, admin.do("warning show", warning.ID).succeeds(t), "Cluster: "+warning.ClusterName)

	var free []api.VPC
	await(t, "a free VPC", func() bool {
		free = decoded[api.List[api.VPC]](t, admin.do("vpc list --state free")).Items
		return len(free) > 0
	})
	v := free[0]
	wantTexts(t, admin.do("vpc claim mgmt-eu --dry-run", v.ID).succeeds(t), "does not know the AWS name of mgmt-eu", "Nothing was claimed")
	wantTexts(t, admin.do("vpc release mgmt-eu").succeeds(t), "mgmt-eu holds no VPC")
	wantTexts(t, admin.do("vpc claim mgmt-eu", v.ID, "--account", v.Account, "--region", v.Region).start(t).exits(0, ""), "Warning: Load balancer", "mgmt-eu holds "+v.ID)
	wantTexts(t, admin.do("vpc show", v.ID).succeeds(t), "mgmt-eu primary")
	admin.do("vpc claim datacenter-prod-eu", v.ID, "--account", v.Account, "--region", v.Region).start(t).exits(5, v.ID)
	admin.do("vpc claim datacenter-prod-eu", "").start(t).exits(1, "VPC is empty")
	wantTexts(t, admin.do("vpc release mgmt-eu").succeeds(t), "mgmt-eu released "+v.ID)
	wantTexts(t, admin.do("vpc release mgmt-eu").succeeds(t), "mgmt-eu holds no VPC")

	admin.do("cluster import x --secret-name nowhere --region eu-west-1").start(t).exits(1, "nowhere")
	admin.do("cluster import x --eks-name nowhere").start(t).exits(1, "nowhere")
}

func TestABadTokenOrAServerThatIsDownGetsOneLineAndItsExitCode(t *testing.T) {
	t.Parallel()
	m := newTeam(t)
	m.approver.do("cluster list").start(t).exits(0, "")
	m.approver.do("cluster import x --eks-name x").start(t).exits(3, "admin")
	slipway("user", "revoke", "ben", "--data-dir", m.dir).succeeds(t)
	for token, cause := range map[string]string{m.approver["SLIPWAY_TOKEN"]: "revoked", "dummy123": "refused the token", "dummy\n123": "copy it again"} {
		if output := m.admin.with("SLIPWAY_TOKEN", token).do("cluster list").start(t).exits(3, cause); strings.Contains(output, token[:5]) {
			t.Errorf("the token is in %q", output)
		}
	}
	m.admin.with("SLIPWAY_TOKEN", "").do("cluster list").start(t).exits(3, "set SLIPWAY_TOKEN")
	m.admin.with("SLIPWAY_SERVER", "").do("cluster list").start(t).exits(1, "set SLIPWAY_SERVER")
	m.admin.do("cluster list -o yaml").start(t).exits(1, "table or json")
	m.admin.do("cluster lsit").start(t).exits(1, "unknown command")
	m.admin.do("rollout show nothing").start(t).exits(4, "")
	for _, words := range []string{"cluster", "cluster list --help"} {
		if help := m.admin.do(words).succeeds(t); strings.Contains(help, m.admin["SLIPWAY_TOKEN"]) {
			t.Errorf("the token is in the help:\n%s", help)
		}
	}
	m.server.stop()
	m.admin.do("cluster list").start(t).exits(6, "cannot reach "+m.server.address)
}

func TestTheClientTrustsTheCAThatItIsGivenAndNoOther(t *testing.T) {
	t.Parallel()
	m := newTeam(t)
	proxy := httptest.NewTLSServer(httputil.NewSingleHostReverseProxy(testkit.Must(url.Parse(m.server.address))))
	defer proxy.Close()
	admin := m.admin.with("SLIPWAY_SERVER", proxy.URL)
	admin.do("cluster list").start(t).exits(1, "--ca-file")
	admin.do("cluster list --ca-file", fileWith(t.TempDir(), "ca", "none")).start(t).exits(1, "holds no certificate")
	ca := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: proxy.Certificate().Raw})
	admin.do("cluster list --ca-file", fileWith(t.TempDir(), "ca", string(ca))).start(t).exits(0, "")
}

func TestATokenNeverFollowsARedirect(t *testing.T) {
	t.Parallel()
	var followed atomic.Bool
	elsewhere := standIn(t, func(http.ResponseWriter, *http.Request) { followed.Store(true) })
	server := standIn(t, func(w http.ResponseWriter, r *http.Request) {
		http.Redirect(w, r, elsewhere, http.StatusTemporaryRedirect)
	})
	remoteAt(server, "dummy").do("cluster list").start(t).exits(1, "redirect")
	if followed.Load() {
		t.Error("the redirect was followed")
	}
}

func TestAListFollowsEveryPageAndKeepsFieldsThatItDoesNotKnow(t *testing.T) {
	t.Parallel()
	server := standIn(t, func(w http.ResponseWriter, r *http.Request) {
		page, _ := strconv.Atoi(r.URL.Query().Get("cursor"))
		fmt.Fprintf(w, `{"items": [{"name": "c%d", "newer": true}], "total": 3, "next": %q}`, page, []string{"1", "2", ""}[page])
	})
	wantTexts(t, remoteAt(server, "dummy").do("cluster list -o json").succeeds(t), `"c0"`, `"c1"`, `"c2", "newer": true`)
}

func TestTextFromAClusterCannotSteerTheTerminal(t *testing.T) {
	t.Parallel()
	const text = "a\x1b[2J\u009b2J\u202e\r\nforged\tb"
	quoted := testkit.Must(json.Marshal(text))
	server := standIn(t, func(w http.ResponseWriter, r *http.Request) {
		switch {
		case strings.HasSuffix(r.URL.Path, "/clusters"):
			fmt.Fprintf(w, `{"items": [{"name": %s}]}`, quoted)
		case strings.HasSuffix(r.URL.Path, "/rollouts/r"):
			fmt.Fprintf(w, `{"state": "failed", "outcome": %[1]s, "waves": [{"name": %[1]s}]}`, quoted)
		default:
			w.WriteHeader(http.StatusConflict)
			fmt.Fprintf(w, `{"detail": %s}`, quoted)
		}
	})
	viewer := remoteAt(server, "dummy")
	for words, code := range map[string]int{"cluster list": 0, "cluster list -o json": 0, "__complete cluster show a": 0, "rollout show r": 0, "rollout watch r": 7, "vpc show v": 5} {
		output := viewer.do(words).start(t).exits(code, "")
		if strings.ContainsAny(output, "\x1b\u009b\u202e\r") || strings.Contains(output, "\nforged") || !strings.Contains(output, "forged") {
			t.Errorf("%s printed %q", words, output)
		}
	}
	if got := decoded[api.List[api.Cluster]](t, viewer.do("cluster list")).Items[0].Name; got != text {
		t.Errorf("JSON changed the text to %q", got)
	}
}

func TestVersionNeedsNoServer(t *testing.T) {
	t.Parallel()
	wantTexts(t, slipway("version").succeeds(t), "slipway "+buildVersion(), runtime.GOARCH)
}
