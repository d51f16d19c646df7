package kube

import (
	"context"
	"slices"
	"strings"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/intstr"
)

// Operator keeps a PodDisruptionBudget shut on purpose, until it has moved the pod's work.
type Operator struct {
	Name string
	// Behavior says when it lets the pod go, and what keeps it from that.
	Behavior string
	// Opens is false where the cluster shows that it never will.
	Opens bool
}

// OperatorOf returns the operator that is in charge of a budget, given a pod that the budget covers, or the zero Operator.
// Each is known by what its own source writes.
func (c *Client) OperatorOf(ctx context.Context, b *Budget, p Pod) Operator {
	// Anyone can write a budget for an operator's pods. Only one that needs a single pod is taken for the operator's.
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
	type webhook struct {
		Name string `json:"name"`
	}
	var found bool
	err := Each(ctx, c, Query{Resource: admissionv1.SchemeGroupVersion.WithResource("validatingwebhookconfigurations")}, func(config struct {
		Webhooks []webhook `json:"webhooks"`
	}) {
		found = found || slices.ContainsFunc(config.Webhooks, func(w webhook) bool { return strings.Contains(w.Name, "drain-cleaner") })
	})
	return err == nil && !found
}
