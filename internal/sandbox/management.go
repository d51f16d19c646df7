package sandbox

import (
	"sync"

	jsonpatch "github.com/evanphx/json-patch/v5"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"slipway/internal/sandbox/anywhere"
)

// Management is a cluster that runs Cluster API.
type Management struct {
	*Server

	v1beta1 bool

	registry sync.RWMutex
	clusters map[key]*Cluster
	self     *Cluster // nil unless it manages itself
}

// AddManagement adds a management cluster that serves its Cluster API groups, the
// infrastructure group among them, at apiVersion: "v1beta1" or "v1beta2".
// It serves etcdadm's group and EKS Anywhere's too.
func (s *Sandbox) AddManagement(name, apiVersion string) *Management {
	m := &Management{
		Server:   s.newServer(name, "v1.34.1", withClusterAPI(apiVersion)),
		v1beta1:  apiVersion == "v1beta1",
		clusters: map[key]*Cluster{},
	}
	m.furnish(3)
	m.SetClusterAPI("v1.14.2")
	m.store.onChange, m.admit = m.dispatch, m.validate
	return m
}

// SetClusterAPI changes the version of Cluster API in clusterctl's inventory.
func (m *Management) SetClusterAPI(version string) {
	m.Put(kindProvider, "capi-system", "cluster-api", `{"providerName":"cluster-api","type":"CoreProvider","version":"`+version+`"}`)
}

// Put creates an object that no controller here acts on, in place of any of its name. The body is JSON.
func (m *Management) Put(kind, namespace, name, body string) {
	m.put(manifest{m.newObject(kind, namespace, name), body})
}

// dispatch tells the clusters that a change concerns.
func (m *Management) dispatch(ch change) {
	m.registry.RLock()
	defer m.registry.RUnlock()
	switch k := ch.after.key(); {
	case k.kind == kindAnywhere || isMachineConfig(k.kind):
		// Nothing on a machine config says whose it is.
		for _, c := range m.clusters {
			if c.spec.EKSAnywhere != "" && c.spec.Namespace == k.namespace && (k.kind != kindAnywhere || k.name == c.Name) {
				c.wake()
			}
		}
	case k.kind == kindNode || k.kind == kindDaemonSet:
		if m.self != nil {
			m.self.notice(ch)
		}
	default:
		if c := m.clusters[key{kindCluster, k.namespace, ch.after.cluster()}]; c != nil {
			c.notice(ch)
		}
	}
}

// Edit applies a merge patch as someone else would, such as Flux or kubectl: the write is not
// among Writes, and panics if a webhook refuses it. Here and in Get and Delete, the kind
// "EKSAnywhereCluster" means EKS Anywhere's Cluster.
func (m *Management) Edit(kind, namespace, name, mergePatch string) {
	typ := m.api.typeOf(kind)
	must(m.apply(target{typ.GroupVersionKind(), namespace, name}, "patch", anywhere.UserAgent, false, func(r *record) ([]byte, error) {
		return jsonpatch.MergePatch(r.raw, []byte(mergePatch))
	}))
}

// Get returns nil if there is no such object.
func (m *Management) Get(kind, namespace, name string) *unstructured.Unstructured {
	return m.store.get(key{kind, namespace, name}).unstructured()
}

// Delete removes an object as someone else would.
func (s *Server) Delete(kind, namespace, name string) { s.store.remove(key{kind, namespace, name}) }

func (r *record) unstructured() *unstructured.Unstructured {
	if r == nil {
		return nil
	}
	u := new(unstructured.Unstructured)
	return must(u, u.UnmarshalJSON(r.raw))
}
