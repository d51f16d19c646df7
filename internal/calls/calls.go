// Package calls sets up, counts and times calls to other systems, and redacts credentials from their responses.
package calls

import (
	"context"
	"errors"
	"net/http"
	"time"

	"github.com/prometheus/client_golang/prometheus"
)

// Target is the kind of system that is called. Labels never name a cluster or an account, which keeps cardinality low.
type Target string

// The targets.
const (
	Kubernetes Target = "kubernetes"
	AWS        Target = "aws"
	Checks     Target = "checks"
	Forge      Target = "forge"
)

var durations = prometheus.NewHistogramVec(prometheus.HistogramOpts{
	Name:    "slipway_outside_call_duration_seconds",
	Help:    "Time until a cluster, AWS, a forge or a check's server began to answer. Each attempt counts.",
	Buckets: []float64{.01, .05, .1, .25, .5, 1, 2.5, 5, 10, 30},
}, []string{"target", "outcome"})

// Collector returns the metrics. Each series starts at zero, so that a rate sees the first failure.
func Collector() prometheus.Collector {
	for _, target := range []Target{Kubernetes, AWS, Checks, Forge} {
		for _, outcome := range []string{"ok", "denied", "throttled", "client-error", "server-error", "no-answer", "cancelled"} {
			durations.WithLabelValues(string(target), outcome)
		}
	}
	return durations
}

// Do sends a request, and records its duration and outcome.
func (t Target) Do(r *http.Request, send func(*http.Request) (*http.Response, error)) (*http.Response, error) {
	start := time.Now()
	response, err := send(r)
	durations.WithLabelValues(string(t), outcome(r, response, err)).Observe(time.Since(start).Seconds())
	return response, err
}

func outcome(r *http.Request, response *http.Response, err error) string {
	switch {
	case err != nil && errors.Is(r.Context().Err(), context.Canceled):
		return "cancelled"
	case err != nil:
		return "no-answer"
	case response.StatusCode == http.StatusUnauthorized || response.StatusCode == http.StatusForbidden:
		return "denied"
	case response.StatusCode == http.StatusTooManyRequests:
		return "throttled"
	case response.StatusCode >= http.StatusInternalServerError:
		return "server-error"
	case response.StatusCode >= http.StatusMultipleChoices:
		return "client-error"
	}
	return "ok"
}
