// Package monitoringsim simulates a Prometheus that has one gauge for each cluster, and the Alertmanager that gets its alert.
package monitoringsim

import (
	"crypto/rand"
	"net/http"
	"strings"

	"slipway/internal/sandbox/sim"
)

const (
	prefix       = "/monitoring/"
	clusterLabel = "cluster"
	// errNoCluster is where the simulators differ from the real servers, which can list their series and alerts.
	errNoCluster = `the sandbox answers only for one cluster, named as in cluster="prod"`
)

// Spec describes the gauge, and the rule that alerts on it.
type Spec struct {
	Metric string
	// Value is called for each request. Every cluster has a value, so one that is imported later is monitored too.
	Value func(cluster string) float64
	// Alert fires, with the labels cluster and severity="critical", while the value is above Threshold.
	Alert     string
	Threshold float64
}

// Monitoring is the two servers. They have the host's certificate, and both ask for the same bearer token.
type Monitoring struct {
	PrometheusURL, AlertmanagerURL string
	Token                          string

	spec Spec
}

// Start serves both until the host is closed. A host can have only one.
func Start(host *sim.Host, spec Spec) *Monitoring {
	base := "https://" + host.Address + prefix
	m := &Monitoring{PrometheusURL: base + "prometheus", AlertmanagerURL: base + "alertmanager", Token: rand.Text(), spec: spec}
	host.Mux.Handle(prefix+"prometheus/api/v1/query", m.authenticated(m.query))
	host.Mux.Handle("GET "+prefix+"alertmanager/api/v2/alerts", m.authenticated(m.alerts))
	return m
}

// DescribeRequest names the server that a request is for: "prometheus" or "alertmanager". No request changes either.
func DescribeRequest(r *http.Request) (server string, isMonitoring bool) {
	path, isMonitoring := strings.CutPrefix(r.URL.Path, prefix)
	server, _, _ = strings.Cut(path, "/")
	return server, isMonitoring
}

func (m *Monitoring) authenticated(answer func(*http.Request) (status int, body any)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") != "Bearer "+m.Token {
			http.Error(w, "Unauthorized", http.StatusUnauthorized)
			return
		}
		status, body := answer(r)
		w.Header().Set("Content-Type", "application/json")
		w.WriteHeader(status)
		_, _ = w.Write(sim.Encode(body)) // the client may be gone
	}
}
