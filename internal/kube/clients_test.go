package kube

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"slipway/internal/fault"
	"slipway/internal/fleet"
	"slipway/internal/testkit"
)

// numberedTokens gives a new token for each request.
type numberedTokens struct {
	owner   string
	issued  atomic.Int64
	failure error
}

func (n *numberedTokens) Token(context.Context) (string, error) {
	return fmt.Sprint(canary, "-token-", n.issued.Add(1)), n.failure
}

func (n *numberedTokens) String() string { return n.owner }

func targetOf(server *httptest.Server, user string) fleet.Target {
	return fleet.Target{Client: fleet.ClientKey{ClusterID: "prod"}, Kubeconfig: kubeconfigWith(trusting(server), user)}
}

func TestAClusterKeepsItsClientUntilItsCredentialsChangeOrItIsForgotten(t *testing.T) {
	var clients Clients
	server := serveObjects(t, nil)
	target := targetOf(server, "")
	last := testkit.Must(clients.For(target))
	wantKept := func(after string, want bool) {
		t.Helper()
		client := testkit.Must(clients.For(target))
		if kept := client == last; kept != want {
			t.Errorf("after %s, kept is %t", after, kept)
		}
		last = client
	}
	wantKept("nothing", true)
	target.Token = &numberedTokens{owner: "ada"}
	wantKept("a token source", false)
	target.Token = &numberedTokens{owner: "ada"}
	wantKept("an equal token source", true)
	target.Token = &numberedTokens{owner: "ben"}
	wantKept("another identity", false)
	target.Kubeconfig = kubeconfigWith(someServer, "")
	wantKept("another server", false)
	clients.Forget(target.Client)
	wantKept("its removal", false)
}

func TestEachRequestHasTheCurrentTokenAndNoProgramIsRun(t *testing.T) {
	dir := t.TempDir()
	program, ran := filepath.Join(dir, "login"), filepath.Join(dir, "ran")
	must(t, os.WriteFile(program, []byte("#!/bin/sh\n: > '"+ran+"'\n"), 0o700))
	seen := make(chan string, 10)
	server := serve(t, func(w http.ResponseWriter, r *http.Request) {
		seen <- r.Header.Get("Authorization")
		reply(w, http.StatusBadRequest, `{"kind":"Status","apiVersion":"v1","status":"Failure","code":400,"message":"got `+r.Header.Get("Authorization")+`"}`)
	})
	target := targetOf(server, fmt.Sprintf("exec: {apiVersion: client.authentication.k8s.io/v1beta1, command: %q}", program))
	_, err := Connect(target)
	wantError(t, err, fault.Invalid, "only to a cluster that an admin imported")

	tokens := new(numberedTokens)
	target.Token = tokens
	c := testkit.Must(Connect(target))
	for _, want := range []string{"Bearer hunter2-token-1", "Bearer hunter2-token-2"} {
		_, err := c.Version(t.Context())
		wantError(t, err, fault.Refused, "got Bearer …")
		wantEqual(t, <-seen, want)
	}

	tokens.failure = fault.Errorf(fault.NotFound, "the role is gone")
	wantEveryCallFails(t.Context(), t, c, fault.Unavailable, "the role is gone")
	wantEqual(t, len(seen), 0)
	if _, err := os.Stat(ran); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("the program ran: %v", err)
	}
}

// crdServer serves the kind Thing in one version of the group g, or in none, and counts the discovery requests.
type crdServer struct {
	version   atomic.Pointer[string]
	discovery atomic.Int64
}

func (s *crdServer) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	version := *s.version.Load()
	switch path := r.URL.Path; {
	case path == "/apis" && version == "":
		s.discovery.Add(1)
		reply(w, http.StatusOK, `{"groups": []}`)
	case path == "/apis":
		s.discovery.Add(1)
		reply(w, http.StatusOK, `{"groups": [{"name": "g", "versions": [{"version": "`+version+`"}]}]}`)
	case path == "/apis/g/"+version:
		s.discovery.Add(1)
		reply(w, http.StatusOK, `{"resources": [{"name": "things", "kind": "Thing"}]}`)
	case path == "/apis/g/"+version+"/things":
		reply(w, http.StatusOK, `{"kind": "ThingList"}`)
	case smallCluster[path] != "":
		reply(w, http.StatusOK, smallCluster[path])
	default:
		reply(w, http.StatusNotFound, `{"kind":"Status","apiVersion":"v1","status":"Failure","code":404,"details":{},"message":"no such resource"}`)
	}
}

func TestDiscoveryIsCachedUntilAKindIsMissingOrAVersionGoes(t *testing.T) {
	crds, inspector := new(crdServer), Inspector{Clients: new(Clients)}
	target := targetOf(serve(t, crds.ServeHTTP), someToken)
	c := testkit.Must(inspector.For(target))
	observe := func() (resource schema.GroupVersionResource, err error) {
		apis := testkit.Must(c.CachedAPIs(t.Context(), "g"))
		if resource, err = c.ResourceOf(t.Context(), "g", "Thing", apis["g"]...); err == nil {
			_, err = List[struct{}](t.Context(), c, Query{Resource: resource})
		}
		return resource, err
	}
	wantObserved := func(version string, requests int64) {
		t.Helper()
		crds.discovery.Store(0)
		wantEqual(t, testkit.Must(observe()).Version, version)
		wantEqual(t, crds.discovery.Load(), requests)
	}

	crds.version.Store(new(""))
	_, err := observe()
	wantError(t, err, fault.NotFound, "does not serve Thing")
	crds.version.Store(new("v1"))
	wantObserved("v1", 2)
	wantObserved("v1", 0)
	for range 2 {
		_, err = c.ResourceOf(t.Context(), "g", "Other", "v1")
		wantError(t, err, fault.NotFound, "does not serve Other")
	}
	wantEqual(t, crds.discovery.Load(), 2)

	crds.version.Store(new("v2"))
	_, err = observe()
	wantError(t, err, fault.Unavailable, "answered 404") // NotFound would say that the objects are gone
	wantObserved("v2", 2)

	_, _, err = inspector.Inspect(t.Context(), target)
	must(t, err)
	wantObserved("v2", 2)
}

// silenceable is a connection that can stop hearing its peer, as behind a NAT gateway that has forgotten it.
type silenceable struct {
	net.Conn
	silent *atomic.Bool
}

func (c silenceable) Read(p []byte) (int, error) {
	for {
		if n, err := c.Conn.Read(p); err != nil || !c.silent.Load() {
			return n, err
		}
	}
}

// firstSilenceable lets the first connection that it accepts fall silent.
type firstSilenceable struct {
	net.Listener
	accepted, silent atomic.Bool
}

func (l *firstSilenceable) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	if err == nil && !l.accepted.Swap(true) {
		conn = silenceable{conn, &l.silent}
	}
	return conn, err
}

func TestAConnectionThatDiesSilentlyIsReplaced(t *testing.T) {
	t.Setenv("HTTP2_READ_IDLE_TIMEOUT_SECONDS", "1") // client-go's defaults are 30 and 15
	t.Setenv("HTTP2_PING_TIMEOUT_SECONDS", "1")
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		reply(w, http.StatusOK, `{"gitVersion": "`+r.Proto+`"}`)
	}))
	listener := &firstSilenceable{Listener: server.Listener}
	server.Listener, server.EnableHTTP2, server.TLS = listener, true, &tls.Config{NextProtos: []string{"h2"}}
	server.StartTLS()
	defer server.Close()
	// With a name of its own, the client shares no transport that was made under the defaults.
	c := clientFrom(t, kubeconfigWith(trusting(server)+", tls-server-name: silent.example.com", someToken))
	wantEqual(t, testkit.Must(c.Version(t.Context())), "HTTP/2.0")

	listener.silent.Store(true)
	ctx, cancel := context.WithTimeout(t.Context(), 20*time.Second)
	defer cancel()
	if !testkit.Eventually(20*time.Second, func() bool { _, err := c.Version(ctx); return err == nil }) {
		t.Error("the client still uses the dead connection")
	}
}

func TestAProbeKeepsNoClientAndDropsOneWithOldCredentials(t *testing.T) {
	server := serveObjects(t, smallCluster)
	target, inspector := targetOf(server, someToken), Inspector{Clients: new(Clients)}
	clientsAfterProbe := func() int {
		_, _, err := inspector.Inspect(t.Context(), target)
		must(t, err)
		return len(inspector.byKey)
	}
	wantEqual(t, clientsAfterProbe(), 0)

	busy := testkit.Must(inspector.For(target))
	testkit.Must(busy.APIs(t.Context()))
	wantEqual(t, clientsAfterProbe(), 1)
	wantEqual(t, busy.base != nil, true)

	target = targetOf(server, "token: another")
	wantEqual(t, clientsAfterProbe(), 0)
}

func TestAnIdleClientStaysSmall(t *testing.T) {
	const clusters, limit = 25, 10 << 10
	server := serveObjects(t, smallCluster)
	cert, key := keyPair(t, server)
	target := targetOf(server, "client-certificate-data: "+cert+", client-key-data: "+key)
	inspector := Inspector{Clients: new(Clients)}
	for i := range clusters {
		target.Client.ClusterID = strings.Repeat("a", i+1)
		testkit.Must(testkit.Must(inspector.For(target)).APIs(t.Context()))
		inspector.byKey[target.Client].usedAt = time.Now().Add(-2 * idleAfter)
		_, _, err := inspector.Inspect(t.Context(), target)
		must(t, err)
	}
	heap := func() int64 {
		var stats runtime.MemStats
		runtime.GC()
		runtime.GC() // what has a cleanup goes one collection later
		runtime.ReadMemStats(&stats)
		return int64(stats.HeapAlloc)
	}
	before := heap()
	clear(inspector.byKey)
	each := (before - heap()) / clusters
	if t.Logf("each client takes %d bytes", each); each > limit {
		t.Errorf("that is more than %d", limit)
	}
}
