package demo

import (
	"bytes"
	"hash/crc32"
	"math"
	"sync/atomic"
	"time"

	"slipway/internal/fleet"
	"slipway/internal/sandbox"
	capisim "slipway/internal/sandbox/capi"
	"slipway/internal/sandbox/k8s"
	monitoringsim "slipway/internal/sandbox/monitoring"
	"slipway/internal/sandbox/sim"
)

const (
	errorMetric   = "cluster:http_errors:ratio_rate5m"
	maxErrorRatio = 0.05
	checkInterval = time.Second
)

// traffic decides how many requests fail in each cluster. The canary's shop, and no other, cannot take peak traffic on the new build.
type traffic struct {
	canary *capisim.Cluster // nil in a fleet that is too small for it
	peak   atomic.Bool
}

func (t *traffic) errorRatio(cluster string) float64 {
	phase := float64(crc32.ChecksumIEEE([]byte(cluster))) + float64(time.Now().UnixMilli())/1500
	ratio := 0.006 + 0.003*math.Sin(phase)
	if t.peak.Load() && cluster == t.canary.Name {
		ratio += 0.12 * shareOnImage(t.canary, vmTemplate(sceneVersion, newBuild))
	}
	return math.Round(ratio*1e4) / 1e4
}

// shareOnImage returns the share of a cluster's Machines that were made from a template with that image.
func shareOnImage(c *capisim.Cluster, image string) float64 {
	store := c.Management.Store
	machines := store.ListByCluster("Machine", c.Spec.Namespace, c.Name)
	onImage := sim.Filter(machines, func(m *k8s.Record) bool {
		template := store.Get(k8s.Key{Kind: c.Spec.TemplateKind, Namespace: m.Namespace, Name: m.Annotations["cluster.x-k8s.io/cloned-from-name"]})
		return template != nil && bytes.Contains(sim.Encode(template.Spec), []byte(image))
	})
	return float64(len(onImage)) / float64(max(len(machines), 1))
}

// monitor starts a Prometheus and an Alertmanager that watch the traffic, and returns a check on each, for every cluster.
func monitor(s *sandbox.Sandbox, t *traffic) []fleet.TeamCheck {
	m := monitoringsim.Start(s.Host, monitoringsim.Spec{Metric: errorMetric, Value: t.errorRatio, Alert: "HighErrorRate", Threshold: maxErrorRatio})
	checks := []fleet.TeamCheck{
		{Name: "critical-alerts", Type: fleet.AlertmanagerCheck, URL: m.AlertmanagerURL, Matchers: []string{`cluster="{{cluster}}"`, `severity="critical"`}},
		{Name: "error-ratio", Type: fleet.PrometheusCheck, URL: m.PrometheusURL, Query: errorMetric + `{cluster="{{cluster}}"}`, Max: new(maxErrorRatio)},
	}
	for i := range checks {
		c := &checks[i]
		c.Token, c.CA, c.Interval, c.Timeout = fleet.BearerToken(m.Token), string(s.CA), checkInterval, fleet.MaxCheckTimeout
	}
	return checks
}
