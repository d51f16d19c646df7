package kube

import (
	"context"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/version"

	"slipway/internal/display"
	"slipway/internal/fault"
	"slipway/internal/fleet"
)

// Inspector reads kubeconfigs, and asks a cluster what any cluster can answer. It never writes.
type Inspector struct {
	*Clients
	Pod  OwnPod     // that Slipway runs in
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
// With no name, it takes the lone or the current context.
func (i Inspector) Reduce(text fleet.Kubeconfig, context string) (fleet.Kubeconfig, error) {
	chosen, err := parse(text, context, i.Exec)
	if err != nil {
		return nil, err
	}
	return chosen.Kubeconfig()
}

// Version returns the version of the API server that answers.
func (c *Client) Version(ctx context.Context) (string, error) {
	info, err := getPath[version.Info](ctx, c, "/version")
	return display.Sanitize(info.GitVersion), err
}

// Inspect asks a cluster who it is, what it serves, and which Nodes it has.
// A cluster that will not list its Nodes has still answered, so that is reported and is no error.
func (i Inspector) Inspect(ctx context.Context, t fleet.Target) (fleet.Report, []fleet.Node, error) {
	kept, err := i.For(t)
	if err != nil {
		return fleet.Report{}, nil, err
	}
	// So no discovery cache outlives the next probe, and a client that is no longer in use stays small.
	kept.mapper.Store(nil)
	kept.disconnect()

	c, err := kept.forProbe()
	if err != nil {
		return fleet.Report{}, nil, err
	}
	defer c.disconnect()
	running, err := c.Version(ctx)
	if err != nil {
		return fleet.Report{}, nil, err
	}
	system, err := Get[struct {
		Meta Meta `json:"metadata"`
	}](ctx, c, Query{Resource: schema.GroupVersionResource{Version: "v1", Resource: "namespaces"}, Name: "kube-system"})
	if err != nil {
		return fleet.Report{}, nil, err
	}
	apis, err := c.APIs(ctx)
	if err != nil {
		return fleet.Report{}, nil, err
	}

	report := fleet.Report{
		Identity:          system.Meta.UID,
		Endpoint:          c.config.Host,
		Proxy:             c.proxy.Redacted(),
		Insecure:          c.config.Insecure,
		Version:           running,
		ClusterAPI:        apis.ClusterAPI(),
		CredentialExpires: c.credentialExpires(),
		Fingerprint:       c.fingerprint(),
	}
	nodes, err := c.Nodes(ctx)
	if err != nil {
		report.NodesProblem = fault.MessageOf(err)
	}
	report.Nodes = len(nodes)
	for _, n := range nodes {
		if n.Ready {
			report.NodesReady++
		}
	}
	return report, nodes, nil
}
