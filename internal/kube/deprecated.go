package kube

import (
	"bufio"
	"bytes"
	"context"
	"regexp"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"slipway/internal/fault"
)

const (
	// metricsTimeout keeps a hanging /metrics request from using up the deadline of other reads.
	metricsTimeout = 10 * time.Second
	maxDeprecated  = 1000 // Kubernetes has removed some 70 in all
)

var metricLabel = regexp.MustCompile(`(\w+)="([^"]*)"`)

// RequestedDeprecated returns the deprecated APIs that any client has called since the responding API server started.
func (c *Client) RequestedDeprecated(ctx context.Context) (map[schema.GroupVersionResource]bool, error) {
	ctx, cancel := context.WithTimeout(ctx, metricsTimeout)
	defer cancel()
	body, err := c.rest.Get().AbsPath("/metrics").SetHeader("Accept", "text/plain").Stream(ctx)
	if err != nil {
		return nil, c.explainDenial(err, "verb get, nonResourceURL /metrics")
	}
	defer body.Close()

	requested := map[schema.GroupVersionResource]bool{}
	lines := bufio.NewScanner(body) // the response can be tens of megabytes
	for lines.Scan() {
		if !bytes.HasPrefix(lines.Bytes(), []byte("apiserver_requested_deprecated_apis{")) {
			continue
		}
		labels := map[string]string{}
		for _, match := range metricLabel.FindAllStringSubmatch(lines.Text(), -1) {
			labels[match[1]] = match[2]
		}
		requested[schema.GroupVersionResource{Group: labels["group"], Version: labels["version"], Resource: labels["resource"]}] = true
		if len(requested) > maxDeprecated {
			return nil, fault.Errorf(fault.Unavailable, "the API server's metrics name more deprecated APIs than the limit of %d", maxDeprecated)
		}
	}
	return requested, c.explain(lines.Err())
}
