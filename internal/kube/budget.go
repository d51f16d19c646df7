package kube

import (
	"context"
	"fmt"

	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/intstr"

	"slipway/internal/display"
)

// Budget is a PodDisruptionBudget. Its methods follow the eviction API and the disruption controller.
type Budget struct {
	Meta struct {
		Namespace  string                  `json:"namespace"`
		Name       string                  `json:"name"`
		Generation int64                   `json:"generation"`
		Owners     []metav1.OwnerReference `json:"ownerReferences"`
	} `json:"metadata"`
	Spec   policyv1.PodDisruptionBudgetSpec `json:"spec"`
	Status struct {
		ObservedGeneration int64      `json:"observedGeneration"`
		Allowed            int        `json:"disruptionsAllowed"`
		Healthy            int        `json:"currentHealthy"`
		Desired            int        `json:"desiredHealthy"`
		Expected           int        `json:"expectedPods"`
		Conditions         Conditions `json:"conditions"`
	} `json:"status"`
	selector labels.Selector
}

// Budgets holds a cluster's budgets by namespace, since none reaches beyond its own.
type Budgets map[string][]*Budget

// Budgets lists the cluster's disruption budgets.
func (c *Client) Budgets(ctx context.Context) (Budgets, error) {
	budgets := Budgets{}
	err := Each(ctx, c, Query{Resource: policyv1.SchemeGroupVersion.WithResource("poddisruptionbudgets")}, func(b Budget) {
		// The eviction API too passes over a selector that it cannot read.
		if selector, err := metav1.LabelSelectorAsSelector(b.Spec.Selector); err == nil {
			b.selector = selector
			budgets[b.Meta.Namespace] = append(budgets[b.Meta.Namespace], &b)
		}
	})
	return budgets, err
}

// Covering returns the budgets that select the pod.
func (bs Budgets) Covering(p Pod) []*Budget {
	var covering []*Budget
	for _, b := range bs[p.Meta.Namespace] {
		if b.selector.Matches(labels.Set(p.Meta.Labels)) {
			covering = append(covering, b)
		}
	}
	return covering
}

// NameBudgets lists budgets for a sentence.
func NameBudgets(budgets []*Budget) string {
	names := make([]string, len(budgets))
	for i, b := range budgets {
		names[i] = b.String()
	}
	return display.ListNames(names)
}

func (b *Budget) String() string { return b.Meta.Namespace + "/" + b.Meta.Name }

// Pods selects the pods that the budget covers.
func (b *Budget) Pods() Query {
	return Query{Resource: Pods, Namespace: b.Meta.Namespace, Labels: b.selector.String()}
}

// Guards reports whether the budget has a say in the drain of a pod that it covers.
func (b *Budget) Guards(p Pod) bool {
	policy := b.Spec.UnhealthyPodEvictionPolicy
	return p.NeedsBudget() && (p.ready() || policy == nil || *policy != policyv1.AlwaysAllow)
}

// Refuses reports whether the budget would refuse, right now, to let a pod that it covers be evicted.
func (b *Budget) Refuses(p Pod) bool {
	spare := !p.ready() && b.Status.Desired > 0 && b.Status.Healthy >= b.Status.Desired
	return b.Guards(p) && !spare && (b.stale() || b.Status.Allowed <= 0)
}

func (b *Budget) stale() bool { return b.Status.ObservedGeneration < b.Meta.Generation }

// Standing says why the budget allows no eviction right now.
func (b *Budget) Standing() string {
	switch allowed := b.Status.Conditions.Get(policyv1.DisruptionAllowedCondition); {
	case allowed.Reason == policyv1.SyncFailedReason:
		return "the disruption controller cannot count its pods: " + allowed.Message
	case b.stale():
		return fmt.Sprintf("the disruption controller has not observed generation %d", b.Meta.Generation)
	default:
		return fmt.Sprintf("it needs %s and has %d", display.Count(b.Status.Desired, "healthy pod"), b.Status.Healthy)
	}
}

// Replica reports whether the pod stands for one that can be healthy. One that is going does,
// since a StatefulSet makes its successor only afterwards.
func (p Pod) Replica() bool { return !p.Finished() || p.Meta.Deleted != nil }

// Impasse says why the budget would allow no eviction even if all of its pods were healthy, or returns "".
// The caller counts the replicas that it covers, because the status may be stale or absent.
func (b *Budget) Impasse(replicas int) string {
	least, most := b.Spec.MinAvailable, b.Spec.MaxUnavailable
	if least == nil && most == nil {
		return "it sets neither minAvailable nor maxUnavailable"
	}
	// All but a whole minAvailable go by the scale of the pods' controllers, which only the status has.
	if byScale := most != nil || least.Type == intstr.String; byScale && !b.stale() {
		if b.Status.Expected > 0 {
			replicas = b.Status.Expected
		} else if b.Status.Healthy > 0 {
			return "its pods have no controller, so only a whole number in minAvailable can work"
		}
	}
	if most != nil {
		if n, err := intstr.GetScaledValueFromIntOrPercent(most, replicas, true); err == nil && n == 0 && replicas > 0 {
			return "maxUnavailable is " + most.String()
		}
	} else if n, err := intstr.GetScaledValueFromIntOrPercent(least, replicas, true); err == nil && n >= replicas {
		return fmt.Sprintf("minAvailable is %s, of %s", least, display.Count(replicas, "pod"))
	}
	return ""
}
