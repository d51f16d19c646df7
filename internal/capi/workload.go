package capi

import (
	"context"
	"encoding/base64"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"slipway/internal/fault"
	"slipway/internal/fleet"
	"slipway/internal/kube"
)

func (m management) workload(ctx context.Context, source fleet.Source) (*kube.Client, error) {
	kubeconfig, err := workloadKubeconfig(ctx, m.client, source)
	if fault.CodeOf(err) == fault.NotFound { // the Secret may come back, and the cluster has not gone
		return nil, fault.Errorf(fault.Unavailable, "%s", fault.MessageOf(err))
	} else if err != nil {
		return nil, err
	}
	return m.clients.For(m.cluster.SecretTarget(kubeconfig))
}

// workloadKubeconfig reads a cluster's kubeconfig Secret. Whoever can write that
// Secret is not trusted to run programs here, so it passes the same allow-list as an import.
func workloadKubeconfig(ctx context.Context, management *kube.Client, source fleet.Source) (fleet.Kubeconfig, error) {
	name := source.Name + "-kubeconfig"
	secret, err := kube.Get[struct {
		Data map[string]string `json:"data"`
	}](ctx, management, kube.Query{Resource: schema.GroupVersionResource{Version: "v1", Resource: "secrets"}, Namespace: source.Namespace, Name: name})
	if err != nil {
		code := fault.Unavailable
		if fault.CodeOf(err) == fault.NotFound {
			code = fault.NotFound
		}
		return nil, fleet.CauseOf(err).Errorf(code, "cannot read Secret %s/%s: %s", source.Namespace, name, fault.MessageOf(err))
	}
	text, _ := base64.StdEncoding.DecodeString(secret.Data["value"]) // the API server did the encoding
	kubeconfig, err := kube.Inspector{}.Reduce(text, "")
	if err != nil {
		return nil, fleet.CauseCredential.Errorf(fault.Refused, "cannot use Secret %s/%s: %s", source.Namespace, name, fault.MessageOf(err))
	}
	return kubeconfig, nil
}
