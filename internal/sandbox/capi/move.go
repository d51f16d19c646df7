package capisim

import (
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/uuid"

	"slipway/internal/sandbox/k8s"
)

// Backup is a snapshot of a plain Cluster API cluster's objects. Like clusterctl move, Restore gives each a new UID.
type Backup struct {
	of      *Cluster
	records []*k8s.Record // the Cluster first, as clusterctl creates them
}

// Backup reads the cluster's objects from its management cluster.
func (c *Cluster) Backup() Backup {
	c.mu.Lock()
	defer c.mu.Unlock()
	b := Backup{c, c.objects(k8s.KindCluster)}
	for _, gvk := range c.Management.API {
		if kind := k8s.StoredKind(gvk); kind != k8s.KindCluster {
			b.records = append(b.records, c.objects(kind)...)
		}
	}
	return b
}

// Orphan stops the cluster's controllers and deletes its objects, the Cluster last. Its machines and its API server keep running.
func (c *Cluster) Orphan() {
	c.Freeze(true)
	for _, r := range slices.Backward(c.Backup().records) {
		c.Management.Store.Remove(r.Key())
	}
}

// Restore creates a backup's objects in m, and returns the cluster as m now runs it. The cluster's former controllers are stopped.
func (m *Management) Restore(b Backup) *Cluster {
	b.of.Freeze(true)
	c := newCluster(m, b.of.Spec)
	c.mu.Lock()
	defer c.mu.Unlock()
	c.Server, c.cni, c.serial, c.pods = b.of.Server, b.of.cni, b.of.serial, b.of.pods

	c.Store.OnChange(c.onChange)
	m.registry.Lock()
	m.clusters[b.records[0].Key()] = c
	m.registry.Unlock()
	var uids []string
	for _, r := range b.records {
		uids = append(uids, string(r.UID), string(uuid.NewUUID()))
	}
	renew := strings.NewReplacer(uids...) // in owner references too
	for _, r := range b.records {
		m.Store.Set(r.Key(), []byte(renew.Replace(string(r.Raw))))
	}
	return c
}
