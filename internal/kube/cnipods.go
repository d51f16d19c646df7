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
		Meta Meta `json:"metadata"`
		Spec struct {
			Selector metav1.LabelSelector `json:"selector"`
		} `json:"spec"`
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
		selector, err := metav1.LabelSelectorAsSelector(&w.Spec.Selector)
		if err != nil {
			continue // then it has no pods
		}
		if err := Each(ctx, c, Query{Resource: Pods, Namespace: w.Meta.Namespace, Labels: selector.String()}, visit); err != nil {
			return err
		}
	}
	return nil
}
