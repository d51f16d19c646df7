// Package metrics exposes the state of the fleet and the jobs to Prometheus.
//
// A scrape reads SQLite and memory, never a cluster or AWS. No label holds a name or other free text.
package metrics

import (
	"context"
	"errors"
	"log/slog"
	"net/http"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"slipway/internal/calls"
	"slipway/internal/fleet"
	"slipway/jobs"
)

const scrapeTimeout = 10 * time.Second

// Handler answers scrapes. If the database cannot be read, it fails rather than show an empty fleet.
func Handler(env jobs.Env, checkInterval time.Duration, loads func() map[string]jobs.Load, config func() fleet.ConfigStatus) http.Handler {
	registry := prometheus.NewRegistry()
	registry.MustRegister(
		collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}), calls.Collector(),
		&collector{Env: env, checkInterval: checkInterval, loads: loads, config: config, phases: newPhases(env.Now())},
	)
	return promhttp.HandlerFor(registry, promhttp.HandlerOpts{
		ErrorLog: slog.NewLogLogger(env.Log.Handler(), slog.LevelError),
		// The metrics port has no authentication, so scrapes must not use up the database's readers.
		MaxRequestsInFlight: 4,
	})
}

type collector struct {
	jobs.Env
	checkInterval time.Duration
	loads         func() map[string]jobs.Load
	config        func() fleet.ConfigStatus
	phases        *phases
}

// Describe sends no descriptors, so the registry validates the metrics at each scrape instead.
func (*collector) Describe(chan<- *prometheus.Desc) {}

func (c *collector) Collect(out chan<- prometheus.Metric) {
	ctx, cancel := context.WithTimeout(context.Background(), scrapeTimeout)
	defer cancel()
	c.queues(out)
	c.configFile(out)
	if err := errors.Join(c.fleet(ctx, out), c.states(ctx, out), c.underWay(ctx, out), c.readiness(ctx, out), c.outbox(ctx, out), c.phases.collect(ctx, c.Env, out)); err != nil {
		c.Log.Error("cannot read the metrics", "error", err)
		out <- prometheus.NewInvalidMetric(clustersDesc, errors.New("the database cannot be read: Slipway's log has the details"))
	}
}

func describe(name, help string, labels ...string) *prometheus.Desc {
	return prometheus.NewDesc(name, help, labels, nil)
}

func gauge[N int | int64 | float64](desc *prometheus.Desc, value N, labels ...string) prometheus.Metric {
	return prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, float64(value), labels...)
}

// age returns the seconds since a time, or zero for the zero time.
func (c *collector) age(since time.Time) float64 {
	if since.IsZero() {
		return 0
	}
	return max(c.Now().Sub(since).Seconds(), 0)
}
