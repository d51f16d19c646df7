package awssim

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"
	"strings"

	"slipway/internal/sandbox/apiserver"
	"slipway/internal/sandbox/k8s"
	"slipway/internal/sandbox/sim"
)

// karpenterPool is a NodePool, and the EC2NodeClass of the same name.
type karpenterPool struct {
	name    string
	alias   string // empty if the class names an AMI by its ID
	kubelet string // the minor of the AMI that the class has resolved to
	budget  string
}

// ami names the pool's AMI for a minor.
func (p *karpenterPool) ami(minor string) string {
	return fmt.Sprintf("ami-0%x", sha256.Sum256([]byte(p.name+minor)))[:21]
}

// unsupported reports whether the alias is AL2 on a minor without AL2 images, which Karpenter rejects without asking SSM.
func (p *karpenterPool) unsupported(minor string) bool {
	return strings.HasPrefix(p.alias, "al2@") && minorOf(minor) > lastAL2
}

// api includes Karpenter's kinds if the cluster has Karpenter Nodes. Auto Mode serves all of them except EC2NodeClass.
func (es EKSSpec) api() apiserver.API {
	shared := slices.Concat(apiserver.Builtin, apiserver.APIGroup("karpenter.sh", "v1", k8s.KindNodePool, k8s.KindNodeClaim))
	switch {
	case es.Nodes[Karpenter]+es.Nodes[KarpenterPinned] > 0:
		return append(shared, apiserver.APIGroup("karpenter.k8s.aws", "v1", k8s.KindNodeClass)...)
	case es.Nodes[AutoMode] > 0:
		return shared
	}
	return apiserver.Builtin
}

// pool returns the pool for Karpenter or KarpenterPinned, and creates it on first use.
func (c *EKSCluster) pool(kind NodeKind) *karpenterPool {
	if c.pools[kind] == nil {
		c.pools[kind] = &karpenterPool{name: nodeKindLabels[kind][labelNodePool], kubelet: c.version, budget: "10%"}
		if kind == Karpenter {
			c.pools[kind].alias = cmp.Or(c.spec.Alias, "al2023@latest")
		}
	}
	return c.pools[kind]
}

// SetAlias changes the AMI alias in the Karpenter Nodes' EC2NodeClass.
func (c *EKSCluster) SetAlias(alias string) {
	c.editPool(Karpenter, func(p *karpenterPool) { p.alias = alias })
}

// PinAMI pins the KarpenterPinned Nodes' EC2NodeClass to an AMI for that minor.
func (c *EKSCluster) PinAMI(minor string) {
	c.editPool(KarpenterPinned, func(p *karpenterPool) { p.kubelet = minor })
}

// SetDisruptionBudget sets how many Nodes of a kind Karpenter may replace at once, as in "0" or "10%".
func (c *EKSCluster) SetDisruptionBudget(kind NodeKind, nodes string) {
	c.editPool(kind, func(p *karpenterPool) { p.budget = nodes })
}

func (c *EKSCluster) editPool(kind NodeKind, edit func(*karpenterPool)) {
	c.aws.locked(func() {
		edit(c.pool(kind))
		c.reportKarpenter()
		c.run(c.driftUnmanaged)
	})
}

// driftKarpenter resolves each alias for the control plane's version, replaces one drifted Node, and reports whether it did.
// If SSM has no such AMI, the class keeps its old one, and no condition says so.
func (c *EKSCluster) driftKarpenter() (replaced bool) {
	for _, kind := range slices.Sorted(maps.Keys(c.pools)) {
		p := c.pools[kind]
		if hasAMI(p.alias, c.version) {
			p.kubelet = c.version
		}
		replaced = replaced || p.kubelet == c.version && p.budget != "0" && c.replaceOne(kind)
	}
	c.reportKarpenter()
	return replaced
}

// reportKarpenter writes the pools, their classes, and a NodeClaim for each of their Nodes.
func (c *EKSCluster) reportKarpenter() {
	var objects []k8s.Manifest
	for _, name := range c.unmanagedNodes(Karpenter, KarpenterPinned) {
		if node := c.Store.Get(k8s.NodeKey(name)); node != nil {
			objects = append(objects, c.newClaim(c.pool(c.unmanaged[name]), node))
		}
	}
	for _, p := range c.pools {
		objects = append(objects, c.newClass(p), c.newPool(p.name, classRef("karpenter.k8s.aws", k8s.KindNodeClass, p.name), p.budget))
	}
	if c.spec.Nodes[AutoMode] > 0 {
		objects = append(objects, c.newPool(nodeKindLabels[AutoMode][labelNodePool], classRef("eks.amazonaws.com", "NodeClass", "default"), "10%"))
	}
	for _, m := range objects {
		c.Store.Set(m.Key(), m.Encode())
	}
	for _, claim := range c.Store.List(k8s.KindNodeClaim) {
		if !slices.ContainsFunc(objects, func(m k8s.Manifest) bool { return m.Key() == claim.Key() }) {
			c.Store.Remove(claim.Key())
		}
	}
}

func classRef(group, kind, name string) string {
	return fmt.Sprintf(`"nodeClassRef": {"group": %q, "kind": %q, "name": %q}`, group, kind, name)
}

func (c *EKSCluster) newPool(name, class, budget string) k8s.Manifest {
	pool := c.NewObject(k8s.KindNodePool, "", name)
	pool.Status.Conditions = []k8s.Condition{k8s.SimpleCondition("Ready", true)}
	return k8s.Manifest{Object: pool, Body: fmt.Sprintf(`{"spec": {"template": {"spec": {%s}}, "disruption": {"budgets": [{"nodes": %q}]}}}`, class, budget)}
}

func (c *EKSCluster) newClass(p *karpenterPool) k8s.Manifest {
	class, term := c.NewObject(k8s.KindNodeClass, "", p.name), map[string]string{"alias": p.alias}
	if p.alias == "" {
		term = map[string]string{"id": p.ami(p.kubelet)}
	}
	class.Status.Conditions = []k8s.Condition{k8s.SimpleCondition("AMIsReady", true), k8s.SimpleCondition("Ready", true)}
	if p.unsupported(c.version) {
		class.Status.Conditions = []k8s.Condition{
			k8s.NewCondition("AMIsReady", false, "", "UnsupportedAlias").WithMessage("AL2 aliases are no longer supported on EKS 1.33+"),
			k8s.NewCondition("Ready", false, "", "UnhealthyDependents").WithMessage("AMIsReady=False"),
		}
	}
	return k8s.Manifest{Object: class, Body: fmt.Sprintf(`{"spec": {"amiSelectorTerms": [%s]}, "status": {"amis": [{"id": %q}]}}`, sim.Encode(term), p.ami(p.kubelet))}
}

func (c *EKSCluster) newClaim(p *karpenterPool, node *k8s.Record) k8s.Manifest {
	claim := c.NewObject(k8s.KindNodeClaim, "", p.name+"-"+string(node.Key().UID())[:5])
	claim.Labels = map[string]string{labelNodePool: p.name}
	claim.Status.Conditions = []k8s.Condition{k8s.SimpleCondition("Launched", true), k8s.SimpleCondition("Registered", true), k8s.SimpleCondition("Initialized", true), k8s.SimpleCondition("Ready", true)}
	image := p.ami(fmt.Sprint("1.", minorOf(node.Status.NodeInfo.KubeletVersion)))
	if image != p.ami(p.kubelet) {
		claim.Status.Conditions = append(claim.Status.Conditions, k8s.NewCondition("Drifted", true, "AMIDrift", "").WithMessage("AMIDrift"))
	}
	return k8s.Manifest{Object: claim, Body: fmt.Sprintf(`{"spec": {%s}, "status": {"nodeName": %q, "imageID": %q}}`, classRef("karpenter.k8s.aws", k8s.KindNodeClass, p.name), node.Name, image)}
}
