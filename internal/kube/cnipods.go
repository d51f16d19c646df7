package kube

import (
	"context"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// RunsCNI reports whether the pod is a known CNI's agent, or Cilium's operator.
func (p Pod) RunsCNI() bool {
	owner := p.Controller()
	return owner.Kind == "DaemonSet" && knownCNIs[owner.Name] != "" || strings.HasPrefix(p.Meta.Name, ciliumOperatorQuery.Name+"-")
}

// EachCNIPod hands over the pods of the CNI, and lists no others.
func (c *Client) EachCNIPod(ctx context.Context, visit func(Pod)) error {
	type workload struct {
		Meta Meta         `json:"metadata"`
		Spec workloadSpec `json:"spec"`
	}
	var workloads []workload
	if err := Each(ctx, c, daemonSetsQuery, func(w workload) {
		if knownCNIs[w.Meta.Name] != "" {
			workloads = append(workloads, w)
		}
	}); err != nil {
		return err
	}
	if err := Each(ctx, c, ciliumOperatorQuery, func(w workload) { workloads = append(workloads, w) }); err != nil {
		return err
	}
	for _, w := range workloads {
		if err := c.eachPodOf(ctx, w.Meta, w.Spec.Selector, visit); err != nil {
			return err
		}
	}
	return nil
}

func (c *Client) eachPodOf(ctx context.Context, workload Meta, selects metav1.LabelSelector, visit func(Pod)) error {
	selector, err := metav1.LabelSelectorAsSelector(&selects)
	if err != nil {
		return nil //nolint:nilerr // a selector that cannot be read has no pods
	}
	return Each(ctx, c, Query{Resource: Pods, Namespace: workload.Namespace, Labels: selector.String()}, visit)
}
