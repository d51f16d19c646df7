package fleet

import (
	"strings"
	"time"

	"slipway/internal/display"
)

// Checked says what one check shows of a cluster that has no warning, or why it had nothing to look at.
type Checked struct {
	Check Check
	Text  string
}

// Checked lists what the absence of warnings proves of a cluster, and the checks that prove nothing. Those for another kind of cluster are in neither list.
func (c Cluster) Checked(support Support) (passed, skipped []Checked) {
	either := func(check Check, ran bool, proof, otherwise string) {
		if ran {
			passed = append(passed, Checked{check, proof})
		} else if otherwise != "" {
			skipped = append(skipped, Checked{check, otherwise})
		}
	}
	var namespaces []string
	for _, u := range c.Report.Utilities {
		namespaces = append(namespaces, u.Namespace)
	}
	nodes, expires, etcd := c.Report.Nodes, c.Report.CredentialExpires, c.Source.Etcd

	either(CheckNodes, nodes > 0, "Every Node is ready ("+display.Count(nodes, "Node")+")", "Nodes and kubelets: it has none")
	either(CheckSkew, nodes > 0, "No worker's kubelet is newer than the API server, and none is two minors behind", "")
	either(CheckUtility, len(namespaces) > 0, "The Deployments are ready in "+strings.Join(namespaces, ", "), "Utilities: no namespace is set")
	if len(c.Source.Groups) > 0 {
		either(CheckRoll, c.State != Upgrading, "No roll is stuck or half done", "Unfinished rolls: an upgrade is under way")
	}
	if etcd.Mode == EtcdManaged {
		either(CheckEtcd, etcd.Rolling == "", "Every member of etcd is healthy", "etcd: it is rolling")
	} else if !c.IsHosted() {
		either(CheckEtcd, false, "", "etcd: no EtcdadmCluster reports on it")
	}
	either(CheckCredential, !expires.IsZero(), "The credential lasts until "+expires.UTC().Format(time.DateOnly), "The credential: it states no expiry")
	either(CheckDiscovery, c.Discovered() || c.Imported() && c.Report.ClusterAPI != "", "Discovery is current", "")
	either(CheckSupport, support.State != SupportUnknown, "Its version is supported until "+support.End.Format(time.DateOnly), "The end of support: it is unknown for this version")
	either(Check(c.Hosted.Kind), c.IsHosted(), c.HostName()+" describes it", "")
	either(CheckVPC, c.VPCID != "", c.VPCID+" has its subnets and security groups", "")
	either(CheckDrift, c.VPCID != "", "The tags of "+c.VPCID+" show no drift", "")
	return passed, skipped
}
