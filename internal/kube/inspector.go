package kube

import (
	"context"
	"maps"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/version"

	"slipway/internal/display"
	"slipway/internal/fault"
	"slipway/internal/fleet"
)

// Inspector reads kubeconfigs, and probes clusters of any kind. It never writes.
type Inspector struct {
	*Clients
	Pod  OwnPod     // the pod that Slipway runs in
	Exec ExecReader // nil refuses every exec entry
}

// Contexts lists a kubeconfig's contexts, and names the current one.
func (Inspector) Contexts(text fleet.Kubeconfig) (names []string, current string, err error) {
	file, err := load(text)
	if err != nil {
		return nil, "", err
	}
	return slices.Sorted(maps.Keys(file.Contexts)), file.CurrentContext, nil
}

// Reduce returns a kubeconfig that holds the allowed fields of one context and nothing else.
// With no name, it takes the only or the current context.
func (i Inspector) Reduce(text fleet.Kubeconfig, context string) (fleet.Kubeconfig, error) {
	chosen, err := parse(text, context, i.Exec)
	if err != nil {
		return nil, err
	}
	return chosen.Kubeconfig()
}

// Version returns the API server's version.
func (c *Client) Version(ctx context.Context) (string, error) {
	info, err := getPath[version.Info](ctx, c, "/version")
	return display.Sanitize(info.GitVersion), err
}

// Inspect reads a cluster's identity, API groups and Nodes.
// A failure to list the Nodes goes into the report and is not an error, since the cluster is reachable.
func (i Inspector) Inspect(ctx context.Context, t fleet.Target) (fleet.Report, []fleet.Node, error) {
	i.refresh(t)
	c, err := ConnectOnce(t)
	if err != nil {
		return fleet.Report{}, nil, err
	}
	defer c.Close()
	running, err := c.Version(ctx)
	if err != nil {
		return fleet.Report{}, nil, err
	}
	system, err := Get[metav1.PartialObjectMetadata](ctx, c, Query{Resource: schema.GroupVersionResource{Version: "v1", Resource: "namespaces"}, Name: "kube-system"})
	if err != nil {
		return fleet.Report{}, nil, err
	}
	apis, err := c.APIs(ctx)
	if err != nil {
		return fleet.Report{}, nil, err
	}

	report := fleet.Report{
		Identity:          string(system.UID),
		Endpoint:          c.config.Host,
		Proxy:             c.proxy.Redacted(),
		Insecure:          c.config.Insecure,
		Version:           running,
		ClusterAPI:        apis.ClusterAPI(),
		CredentialExpires: c.credentialExpires(),
		Fingerprint:       c.fingerprint(),
	}
	nodes, err := c.nodeSummaries(ctx)
	if err != nil {
		report.NodesProblem = fault.MessageOf(err)
	}
	report.Nodes, report.OldestKubelet = len(nodes), fleet.Oldest(display.Strings(nodes, func(n fleet.Node) string { return n.Version })...)
	for _, n := range nodes {
		if n.Ready {
			report.NodesReady++
		}
	}
	return report, nodes, nil
}

// Nodes reads every Node whole. Those that Inspect returns may not show that they are being removed.
func (i Inspector) Nodes(ctx context.Context, t fleet.Target) ([]fleet.Node, error) {
	c, err := i.For(t)
	if err != nil {
		return nil, err
	}
	return c.Nodes(ctx)
}
