//go:build e2e

package rig

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/client_golang/api"
	v1 "github.com/prometheus/client_golang/api/prometheus/v1"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"github.com/prometheus/common/model"
	"k8s.io/apimachinery/pkg/util/wait"
)

const (
	// ErrorRatio is the gauge that SetErrorRatio sets. It has the label cluster.
	ErrorRatio = "shop_error_ratio"
	// ErrorAlert fires, with the labels cluster and severity="critical", while a cluster's ErrorRatio is above MaxErrorRatio.
	ErrorAlert = "ShopErrors"
	// MaxErrorRatio is the ratio above which the alert fires.
	MaxErrorRatio = 0.05

	monitoringTimeout = 2 * time.Minute
)

const prometheusConfig = `
global: {scrape_interval: 1s, evaluation_interval: 1s}
rule_files: [rules.yaml]
alerting: {alertmanagers: [{static_configs: [{targets: [%q]}]}]}
scrape_configs: [{job_name: shop, static_configs: [{targets: [%q]}]}]
`

const prometheusRules = `groups: [{name: shop, rules: [{alert: %s, expr: %s > %v, labels: {severity: critical}}]}]`

// A receiver with no integration sends nothing.
const alertmanagerConfig = `
route: {receiver: nobody}
receivers: [{name: nobody}]
inhibit_rules: [{source_matchers: [alertname=Maintenance], target_matchers: [severity=critical], equal: [cluster]}]
`

// Monitoring is a real Prometheus that scrapes one gauge each second, and sends its alert to a real Alertmanager.
type Monitoring struct {
	PrometheusURL, AlertmanagerURL string

	errorRatio *prometheus.GaugeVec
	query      v1.API
}

// StartMonitoring runs both servers on loopback for one test. It needs no Rig.
func StartMonitoring(t testing.TB) *Monitoring {
	t.Helper()
	m := &Monitoring{errorRatio: prometheus.NewGaugeVec(prometheus.GaugeOpts{Name: ErrorRatio, Help: "The share of requests that fail."}, []string{"cluster"})}
	registry := prometheus.NewRegistry()
	registry.MustRegister(m.errorRatio)
	exporter := httptest.NewServer(promhttp.HandlerFor(registry, promhttp.HandlerOpts{}))
	t.Cleanup(exporter.Close)

	dir := t.TempDir()
	write := func(name, text string) string {
		must(t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600))
		return filepath.Join(dir, name)
	}
	// An empty cluster address turns off the gossip port, which would listen on every interface.
	alertmanager := startMonitor(t, dir, Program(t, "prometheus-alertmanager", "alertmanager"),
		"--config.file="+write("alertmanager.yaml", alertmanagerConfig), "--storage.path="+filepath.Join(dir, "silences"), "--cluster.listen-address=")
	write("rules.yaml", fmt.Sprintf(prometheusRules, ErrorAlert, ErrorRatio, MaxErrorRatio))
	m.AlertmanagerURL, m.PrometheusURL = "http://"+alertmanager, "http://"+startMonitor(t, dir, Program(t, "prometheus"),
		"--config.file="+write("prometheus.yaml", fmt.Sprintf(prometheusConfig, alertmanager, exporter.Listener.Addr())),
		"--storage.tsdb.path="+filepath.Join(dir, "tsdb"), "--rules.alert.resend-delay=5s")

	client, err := api.NewClient(api.Config{Address: m.PrometheusURL, Client: http.DefaultClient})
	must(t, err)
	m.query = v1.NewAPI(client)
	return m
}

// Program returns the path of the first of these programs that is installed.
func Program(t testing.TB, names ...string) string {
	t.Helper()
	for _, name := range names {
		if path, err := exec.LookPath(name); err == nil {
			return path
		}
	}
	t.Fatalf("rig: %s is not on the PATH; install Debian's packages prometheus and prometheus-alertmanager", strings.Join(names, " or "))
	return ""
}

// startMonitor returns the address of a server once it is ready.
func startMonitor(t testing.TB, dir, program string, args ...string) string {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), monitoringTimeout)
	defer cancel()
	port, err := freePort(ctx)
	must(t, err)
	p := (&Rig{logDir: dir}).spawn(filepath.Base(program), program, append(args, "--web.listen-address="+address(port))...)
	t.Cleanup(func() {
		if err := p.stop(); err != nil {
			log, _ := os.ReadFile(p.logPath) // it goes with the test's folder
			t.Errorf("rig: %v\n%s", err, log)
		}
	})
	must(t, p.awaitReady(ctx, http.DefaultClient, "http://"+address(port)+"/-/ready"))
	return address(port)
}

// SetErrorRatio sets a cluster's gauge, and returns once Prometheus has the value and Alertmanager agrees with it.
func (m *Monitoring) SetErrorRatio(t testing.TB, cluster string, ratio float64) {
	t.Helper()
	m.errorRatio.WithLabelValues(cluster).Set(ratio)
	err := wait.PollUntilContextTimeout(t.Context(), pollInterval, monitoringTimeout, true, func(ctx context.Context) (bool, error) {
		value, _, _, err := m.query.Query(ctx, ErrorRatio+"{cluster="+strconv.Quote(cluster)+"}", time.Time{})
		if samples, _ := value.(model.Vector); err != nil || len(samples) != 1 || !samples[0].Value.Equal(model.SampleValue(ratio)) {
			return false, err
		}
		firing, err := m.firing(ctx, cluster)
		return firing == (ratio > MaxErrorRatio), err
	})
	if err != nil {
		t.Fatalf("rig: wait for the error ratio of %s to be %v: %v", cluster, ratio, err)
	}
}
