package sandbox

import (
	"context"
	"slices"
	"strings"

	"slipway/internal/sandbox/anywhere"
)

type kubeadmConfig struct {
	Cluster struct {
		Etcd struct {
			External struct {
				Endpoints []string `json:"endpoints"`
			} `json:"external"`
		} `json:"etcd"`
	} `json:"clusterConfiguration"`
}

type etcdadmConfig struct {
	CloudInit struct {
		Version string `json:"version"`
	} `json:"cloudInitConfig"`
}

func (c *Cluster) etcdName() string { return c.Name + "-etcd" }

// addEtcd returns the endpoints of an external etcd, or nil if it is stacked.
func (c *Cluster) addEtcd(root *object) []string {
	switch cs := c.spec; {
	case cs.ManagedEtcd:
		machines := c.addTemplate(root, c.etcdName(), cs.image(cs.Version))
		labels := cs.markers(false)
		delete(labels, labelTopology+"owned") // a topology knows nothing of etcd
		return must(c.anywhere.InstallEtcd(context.Background(), anywhere.Etcd{
			TemplateKind: machines.Kind, TemplateName: machines.Name, Labels: labels, Owners: root.asOwner(),
		}))
	case cs.UnmanagedEtcd:
		return []string{"https://etcd-1.invalid:2379", "https://etcd-2.invalid:2379", "https://etcd-3.invalid:2379"}
	default:
		return nil
	}
}

// handedOff reports whether a control plane has the endpoints that its managed etcd ends up with.
func (c *Cluster) handedOff(g group) bool {
	etcd := c.object(kindEtcd, c.etcdName())
	return etcd == nil || etcd.Status.Ready && g.endpoints() == strings.Join(slices.Sorted(strings.SplitSeq(etcd.Status.Endpoints, ",")), ",")
}

// BreakEtcdMember makes one member of a managed etcd unhealthy. Its status says so two steps later.
func (c *Cluster) BreakEtcdMember(on bool) {
	c.anywhere.BreakEtcdMember(on)
	c.wake()
}

// StickEtcdMember keeps any new member of a managed etcd from becoming healthy.
func (c *Cluster) StickEtcdMember(on bool) {
	c.anywhere.StickEtcdMember(on)
	c.wake()
}

// LeaveOldEtcdMembers keeps the replaced members of a managed etcd from being deleted.
func (c *Cluster) LeaveOldEtcdMembers(on bool) {
	c.anywhere.LeaveOldEtcdMembers(on)
	c.wake()
}
