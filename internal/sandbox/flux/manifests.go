package fluxsim

import (
	"maps"
	"path"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	capisim "slipway/internal/sandbox/capi"
	forgesim "slipway/internal/sandbox/forge"
	"slipway/internal/sandbox/k8s"
	"slipway/internal/sandbox/sim"
)

// Manifests returns a cluster as a team would keep it in a folder. It has a kustomization.yaml and a cluster.yaml and, unless a
// ClusterClass or EKS Anywhere makes them, a control-plane.yaml, a workers.yaml and any etcd.yaml, with each group after its template.
func Manifests(c *capisim.Cluster, folder string) forgesim.Files {
	store, namespace := c.Management.Store, c.Spec.Namespace
	files := forgesim.Files{}
	index := "apiVersion: kustomize.config.k8s.io/v1beta1\nkind: Kustomization\nresources:\n"
	add := func(name, comment string, objects []*k8s.Record) {
		if len(objects) > 0 {
			files[path.Join(folder, name)] = "# " + comment + "\n---\n" + strings.Join(sim.Map(objects, manifest), "---\n")
			index += "  - " + name + "\n"
		}
	}
	groups := func(kinds ...string) (objects []*k8s.Record) {
		for _, kind := range kinds {
			for _, group := range store.ListByCluster(kind, namespace, c.Name) {
				template := group.MachineTemplate()
				objects = append(objects, store.Get(k8s.Key{Kind: template.Kind, Namespace: namespace, Name: template.Name}), group)
			}
		}
		return objects
	}

	root := store.ListByCluster(k8s.KindCluster, namespace, c.Name)
	if c.Spec.EKSAnywhere != "" {
		root = anywhereObjects(c)
	}
	add("cluster.yaml", "Flux applies this folder, and reverts any change that is made by hand.", root)
	if !c.Spec.ClusterClass && c.Spec.EKSAnywhere == "" {
		add("etcd.yaml", "Upgrade etcd before the control plane.", groups("EtcdadmCluster"))
		add("control-plane.yaml", "A machine template is immutable, so a new image needs a new template.", groups("KubeadmControlPlane"))
		add("workers.yaml", "Workers must never be newer than the control plane.", groups("MachineDeployment", "MachinePool"))
	}
	files[path.Join(folder, kustomizationFile)] = index
	return files
}

// anywhereObjects returns the machine configs of an EKS Anywhere cluster, and then its Cluster.
func anywhereObjects(c *capisim.Cluster) []*k8s.Record {
	store := c.Management.Store
	configs := sim.Filter(store.List(strings.Replace(c.Spec.TemplateKind, "MachineTemplate", "MachineConfig", 1)), func(r *k8s.Record) bool {
		return r.Namespace == c.Spec.Namespace && strings.HasPrefix(r.Name, c.Name+"-")
	})
	return slices.Concat(configs, []*k8s.Record{store.Get(k8s.Key{Kind: k8s.KindAnywhere, Namespace: c.Spec.Namespace, Name: c.Name})})
}

// manifest leaves out what the API server, Flux and the other controllers write.
func manifest(r *k8s.Record) string {
	labels := maps.Clone(r.Labels)
	maps.DeleteFunc(labels, func(key, _ string) bool { return ownerLabels.Has(key) })
	live := r.Unstructured().Object
	if r.Kind == "KubeadmControlPlane" {
		unstructured.RemoveNestedField(live, "spec", "kubeadmConfigSpec") // it holds only the endpoints of etcd
	}
	if r.Annotations["cluster.x-k8s.io/cluster-api-autoscaler-node-group-max-size"] != "" {
		unstructured.RemoveNestedField(live, "spec", "replicas")
	}
	metadata := metav1.ObjectMeta{Name: r.Name, Namespace: r.Namespace, Labels: labels}
	return string(sim.Must(yaml.Marshal(map[string]any{"apiVersion": r.APIVersion, "kind": r.Kind, "metadata": metadata, "spec": live["spec"]})))
}
