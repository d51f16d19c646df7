package kube

import (
	"context"
	"fmt"
	"slices"
	"strings"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/intstr"

	"slipway/internal/display"
)

// PDB is a PodDisruptionBudget. Its methods follow the eviction API and the disruption controller.
type PDB struct {
	Meta struct {
		Namespace  string                  `json:"namespace"`
		Name       string                  `json:"name"`
		Generation int64                   `json:"generation"`
		Owners     []metav1.OwnerReference `json:"ownerReferences"`
	} `json:"metadata"`
	Spec     policyv1.PodDisruptionBudgetSpec   `json:"spec"`
	Status   policyv1.PodDisruptionBudgetStatus `json:"status"`
	selector labels.Selector
}

// PDBs holds a cluster's PDBs by namespace.
type PDBs map[string][]*PDB

// PDBs lists the cluster's PDBs.
func (c *Client) PDBs(ctx context.Context) (PDBs, error) {
	pdbs := PDBs{}
	err := Each(ctx, c, Query{Resource: policyv1.SchemeGroupVersion.WithResource("poddisruptionbudgets")}, func(b PDB) {
		// The eviction API also ignores a PDB with an invalid selector.
		if selector, err := metav1.LabelSelectorAsSelector(b.Spec.Selector); err == nil {
			b.selector = selector
			pdbs[b.Meta.Namespace] = append(pdbs[b.Meta.Namespace], &b)
		}
	})
	return pdbs, err
}

// Covering returns the PDBs that select the pod.
func (bs PDBs) Covering(p Pod) []*PDB {
	return slices.DeleteFunc(slices.Clone(bs[p.Meta.Namespace]), func(b *PDB) bool { return !b.selector.Matches(labels.Set(p.Meta.Labels)) })
}

// ListPDBs joins the names of PDBs for use in a sentence.
func ListPDBs(pdbs []*PDB) string {
	return display.ListNames(display.Strings(pdbs, (*PDB).String))
}

func (b *PDB) String() string { return b.Meta.Namespace + "/" + b.Meta.Name }

// Pods selects the pods that the PDB covers.
func (b *PDB) Pods() Query {
	return Query{Resource: Pods, Namespace: b.Meta.Namespace, Labels: b.selector.String()}
}

// AppliesTo reports whether the PDB can block the eviction of a pod that it covers.
func (b *PDB) AppliesTo(p Pod) bool {
	policy := b.Spec.UnhealthyPodEvictionPolicy
	return p.SubjectToPDB() && (p.ready() || policy == nil || *policy != policyv1.AlwaysAllow)
}

// Refuses reports whether the PDB blocks the eviction of a covered pod right now.
func (b *PDB) Refuses(p Pod) bool {
	spare := !p.ready() && b.Status.DesiredHealthy > 0 && b.Status.CurrentHealthy >= b.Status.DesiredHealthy
	return b.AppliesTo(p) && !spare && (b.stale() || b.Status.DisruptionsAllowed <= 0)
}

func (b *PDB) stale() bool { return b.Status.ObservedGeneration < b.Meta.Generation }

// WhyBlocked says why the PDB allows no eviction right now.
func (b *PDB) WhyBlocked() string {
	switch allowed := meta.FindStatusCondition(b.Status.Conditions, policyv1.DisruptionAllowedCondition); {
	case allowed != nil && allowed.Reason == policyv1.SyncFailedReason:
		return "the disruption controller cannot count its pods: " + allowed.Message
	case b.stale():
		return fmt.Sprintf("the disruption controller has not observed generation %d", b.Meta.Generation)
	default:
		return fmt.Sprintf("it needs %s and has %d", display.Count(int(b.Status.DesiredHealthy), "healthy pod"), b.Status.CurrentHealthy)
	}
}

// CountsAsReplica reports whether the pod counts as one of its workload's replicas. A terminating pod does,
// since a StatefulSet creates the replacement only afterwards.
func (p Pod) CountsAsReplica() bool { return !p.Finished() || p.Meta.Deleted != nil }

// WhyAlwaysBlocked says why the PDB would allow no eviction even if all of its pods were healthy, or returns "".
// The caller counts the covered replicas, because the status may be stale or absent.
func (b *PDB) WhyAlwaysBlocked(replicas int) string {
	minAvailable, maxUnavailable := b.Spec.MinAvailable, b.Spec.MaxUnavailable
	if minAvailable == nil && maxUnavailable == nil {
		return "it sets neither minAvailable nor maxUnavailable"
	}
	// maxUnavailable and percentages are relative to the scale of the pods' controllers, which only the status reports.
	if byScale := maxUnavailable != nil || minAvailable.Type == intstr.String; byScale && !b.stale() {
		if b.Status.ExpectedPods > 0 {
			replicas = int(b.Status.ExpectedPods)
		} else if b.Status.CurrentHealthy > 0 {
			return "its pods have no controller, so only a whole number in minAvailable can work"
		}
	}
	if maxUnavailable != nil {
		if n, err := intstr.GetScaledValueFromIntOrPercent(maxUnavailable, replicas, true); err == nil && n == 0 && replicas > 0 {
			return "maxUnavailable is " + maxUnavailable.String()
		}
	} else if n, err := intstr.GetScaledValueFromIntOrPercent(minAvailable, replicas, true); err == nil && n >= replicas {
		return fmt.Sprintf("minAvailable is %s, of %s", minAvailable, display.Count(replicas, "pod"))
	}
	return ""
}

// Operator is one that uses a PodDisruptionBudget to block an eviction until it has moved the pod's work elsewhere.
type Operator struct {
	Name string
	// Behavior says when the operator allows the eviction, and what can prevent that.
	Behavior string
	// Opens is false if the cluster's state shows that the operator never will allow it.
	Opens bool
}

// OperatorOf returns the operator that manages a PDB, given a pod that the PDB covers, or the zero Operator.
// Each operator is recognized by the owner references or labels that it sets.
func (c *Client) OperatorOf(ctx context.Context, b *PDB, p Pod) Operator {
	// Anyone can write a PDB for an operator's pods. Only one with minAvailable 1 is assumed to be the operator's.
	owners, single := b.Meta.Owners, b.Spec.MinAvailable != nil && *b.Spec.MinAvailable == intstr.FromInt32(1)
	if single {
		owners = append(slices.Clone(owners), p.Controller())
	}
	switch database := ownerOf(owners, "postgresql.cnpg.io", "Cluster"); {
	case database != "" && c.singleInstance(ctx, b.Meta.Namespace, database):
		return Operator{"CloudNativePG", "has no replica to switch over to: raise instances, or set enablePDB to false", false}
	case database != "":
		return Operator{"CloudNativePG", "switches over to a replica once the Node is cordoned; a single instance needs enablePDB: false", true}
	case single && b.Spec.Selector != nil && b.Spec.Selector.MatchLabels["spilo-role"] == "master":
		return Operator{"Zalando's Postgres operator", "moves the primary once the Node is cordoned, unless the Node keeps its node_readiness_label", true}
	case ownerOf(owners, "longhorn.io", "InstanceManager") != "":
		return Operator{"Longhorn", "deletes it once the cordoned Node's volumes are safe, as its node-drain-policy says", true}
	case ownerOf(owners, "kubevirt.io", "VirtualMachineInstance") != "":
		return Operator{"KubeVirt", "migrates the virtual machine at the eviction, if that is LiveMigratable", true}
	case ownerOf(b.Meta.Owners, "ceph.rook.io", "CephCluster") != "":
		return Operator{"Rook", "opens it once Ceph has recovered from the last drain", true}
	case ownerOf(b.Meta.Owners, "elasticsearch.k8s.elastic.co", "Elasticsearch") != "":
		return Operator{"ECK", "opens it while Elasticsearch is green, and has a second master, data and ingest node", true}
	case ownerOf(b.Meta.Owners, "kafka.strimzi.io", "Kafka") == "":
		return Operator{}
	case c.lacksDrainCleaner(ctx):
		return Operator{"Strimzi", "moves the pod only with its Drain Cleaner: install that, or raise maxUnavailable in the Kafka's template", false}
	}
	return Operator{"Strimzi", "restarts the pod elsewhere once its Drain Cleaner has seen the eviction", true}
}

func (o Operator) String() string { return o.Name + " " + o.Behavior }

// ownerOf returns the name of the owner of that API group and kind, or "".
func ownerOf(owners []metav1.OwnerReference, group, kind string) string {
	for _, o := range owners {
		if o.Kind == kind && strings.HasPrefix(o.APIVersion, group+"/") {
			return o.Name
		}
	}
	return ""
}

// singleInstance reports whether a CloudNativePG Cluster is known to have no replica.
func (c *Client) singleInstance(ctx context.Context, namespace, name string) bool {
	clusters := schema.GroupVersionResource{Group: "postgresql.cnpg.io", Version: "v1", Resource: "clusters"}
	database, err := c.Read(ctx, Query{Resource: clusters, Namespace: namespace, Name: name})
	return err == nil && database.Get("spec.instances") == "1"
}

// lacksDrainCleaner reports whether Strimzi's webhook for evictions is known to be absent.
func (c *Client) lacksDrainCleaner(ctx context.Context) bool {
	var found bool
	q := Query{Resource: admissionv1.SchemeGroupVersion.WithResource("validatingwebhookconfigurations")}
	err := Each(ctx, c, q, func(config admissionv1.ValidatingWebhookConfiguration) {
		found = found || slices.ContainsFunc(config.Webhooks, func(w admissionv1.ValidatingWebhook) bool { return strings.Contains(w.Name, "drain-cleaner") })
	})
	return err == nil && !found
}
