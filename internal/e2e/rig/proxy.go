//go:build e2e

package rig

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"slices"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
)

var hiddenVersions = []string{"cluster.x-k8s.io/v1beta2", "controlplane.cluster.x-k8s.io/v1beta2"}

// OnlyV1beta1 takes a result of Kubeconfig and returns one with the same token
// for a proxy that hides v1beta2, as a management cluster older than Cluster
// API v1.11 would. The proxy stops with the test.
func (r *Rig) OnlyV1beta1(t testing.TB, kubeconfig []byte) []byte {
	t.Helper()
	config, err := clientcmd.RESTConfigFromKubeConfig(kubeconfig)
	must(t, err)
	handler, err := hideV1beta2(r.Admin)
	must(t, err)

	// Close waits for open requests, so end the watches first.
	ctx, endRequests := context.WithCancel(context.Background())
	server := httptest.NewUnstartedServer(handler)
	server.Config.BaseContext = func(net.Listener) context.Context { return ctx }
	server.StartTLS()
	t.Cleanup(func() {
		endRequests()
		server.Close()
	})

	config.Host = server.URL
	config.CAData = authorityOf(server)
	proxied, err := kubeconfigFor(config)
	must(t, err)
	return proxied
}

func hideV1beta2(upstream *rest.Config) (http.Handler, error) {
	target, err := url.Parse(upstream.Host)
	if err != nil {
		return nil, err
	}
	// The proxy adds no credentials: the caller's token passes through.
	transport, err := rest.TransportFor(rest.AnonymousClientConfig(upstream))
	if err != nil {
		return nil, err
	}
	proxy := httputil.ReverseProxy{
		Rewrite:       func(r *httputil.ProxyRequest) { r.SetURL(target) },
		Transport:     transport,
		FlushInterval: -1,
		ErrorLog:      log.New(io.Discard, "", 0), // every cancelled watch would log
	}
	discovery := proxy
	discovery.ModifyResponse = hideFromGroupList

	mux := http.NewServeMux()
	mux.Handle("/", &proxy)
	mux.HandleFunc("GET /apis", func(w http.ResponseWriter, r *http.Request) {
		// Ask for the legacy list, uncompressed. A client that wanted
		// aggregated discovery falls back to it.
		r.Header.Set("Accept", "application/json")
		r.Header.Del("Accept-Encoding")
		discovery.ServeHTTP(w, r)
	})
	for _, version := range hiddenVersions {
		mux.HandleFunc("/apis/"+version, http.NotFound)
		mux.HandleFunc("/apis/"+version+"/", http.NotFound)
	}
	return mux, nil
}

func hideFromGroupList(resp *http.Response) error {
	if resp.StatusCode != http.StatusOK {
		return nil
	}
	var list metav1.APIGroupList
	if err := errors.Join(json.NewDecoder(resp.Body).Decode(&list), resp.Body.Close()); err != nil {
		return err
	}
	for i := range list.Groups {
		group := &list.Groups[i]
		group.Versions = slices.DeleteFunc(group.Versions, func(v metav1.GroupVersionForDiscovery) bool {
			return slices.Contains(hiddenVersions, v.GroupVersion)
		})
		group.PreferredVersion = group.Versions[0]
	}
	body, err := json.Marshal(list)
	if err != nil {
		return err
	}
	resp.Body = io.NopCloser(bytes.NewReader(body))
	resp.Header.Del("Content-Length")
	return nil
}
