package kube

import (
	"bufio"
	"bytes"
	"context"
	"regexp"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"slipway/internal/fault"
)

const (
	// metricsTimeout keeps a /metrics that hangs from using up the time of other reads.
	metricsTimeout = 10 * time.Second
	maxDeprecated  = 1000 // Kubernetes has removed some 70 in all
)

var metricLabel = regexp.MustCompile(`(\w+)="([^"]*)"`)

// RequestedDeprecated returns the deprecated APIs that anyone has called since the answering API server started.
func (c *Client) RequestedDeprecated(ctx context.Context) (map[schema.GroupVersionResource]bool, error) {
	ctx, cancel := context.WithTimeout(ctx, metricsTimeout)
	defer cancel()
	body, err := c.rest.Get().AbsPath("/metrics").SetHeader("Accept", "text/plain").Stream(ctx)
	if err != nil {
		return nil, c.explainDenial(err, "verb get, nonResourceURL /metrics")
	}
	defer body.Close()

	requested := map[schema.GroupVersionResource]bool{}
	lines := bufio.NewScanner(body) // the whole text runs to tens of megabytes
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

// Verbs returns what the server can do with a resource, which is nothing if it does not serve it.
// It asks by discovery, which does not count as a request of a deprecated API.
func (c *Client) Verbs(ctx context.Context, apis APIs, resource schema.GroupVersionResource) ([]string, error) {
	// The 404 for an unknown group looks like a proxy's, and would pass for an outage.
	if resource.Group != "" && !slices.Contains(apis[resource.Group], resource.Version) {
		return nil, nil
	}
	list, err := getPath[metav1.APIResourceList](ctx, c, apiPath(resource.GroupVersion()))
	for _, r := range list.APIResources {
		if r.Name == resource.Resource {
			return r.Verbs, err
		}
	}
	return nil, err
}
