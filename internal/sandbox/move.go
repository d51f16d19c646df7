package sandbox

import (
	"strings"

	"k8s.io/apimachinery/pkg/util/uuid"
)

// Backup is a plain Cluster API cluster's objects at one moment. Like clusterctl move, a restore gives each a new UID.
type Backup struct {
	of      *Cluster
	records []*record // the Cluster first, as clusterctl creates them
}

// Backup reads the cluster's objects from its management cluster.
func (c *Cluster) Backup() Backup {
	c.mu.Lock()
	defer c.mu.Unlock()
	b := Backup{c, c.objects(kindCluster)}
	for _, gvk := range c.mgmt.api {
		if kind := storedKind(gvk); kind != kindCluster {
			b.records = append(b.records, c.objects(kind)...)
		}
	}
	return b
}

// Orphan deletes the cluster's objects, the Cluster last, and stops its controllers. Its machines and its API server run on.
func (c *Cluster) Orphan() {
	c.Freeze(true)
	b := c.Backup()
	for i := len(b.records) - 1; i >= 0; i-- {
		c.mgmt.store.remove(b.records[i].key())
	}
}

// Restore creates a backup's objects, and returns the same cluster as this management cluster runs it.
// The controllers that ran it before are stopped.
func (m *Management) Restore(b Backup) *Cluster {
	b.of.Freeze(true)
	c := newCluster(m, b.of.spec)
	c.mu.Lock()
	defer c.mu.Unlock()
	c.Server, c.cni, c.serial, c.pods = b.of.Server, b.of.cni, b.of.serial, b.of.pods

	c.store.writing.Lock()
	c.store.onChange = c.notice
	c.store.writing.Unlock()
	m.registry.Lock()
	m.clusters[b.records[0].key()] = c
	m.registry.Unlock()
	var uids []string
	for _, r := range b.records {
		uids = append(uids, string(r.UID), string(uuid.NewUUID()))
	}
	renew := strings.NewReplacer(uids...) // in owner references too
	for _, r := range b.records {
		must(m.store.write(r.key(), func(*record) ([]byte, error) { return []byte(renew.Replace(string(r.raw))), nil }))
	}
	return c
}
