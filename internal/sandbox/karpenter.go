package sandbox

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"
)

const (
	kindNodePool  = "NodePool"
	kindNodeClaim = "NodeClaim"
	kindNodeClass = "EC2NodeClass"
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

// unsupported holds for the one alias that Karpenter refuses without asking SSM.
func (p *karpenterPool) unsupported(minor string) bool {
	return strings.HasPrefix(p.alias, "al2@") && minorOf(minor) > lastAL2
}

// api has Karpenter's kinds if the cluster has such Nodes. Auto Mode brings all but the EC2NodeClass.
func (es EKSSpec) api() api {
	shared := slices.Concat(builtin, apiGroup("karpenter.sh", "v1", kindNodePool, kindNodeClaim))
	switch {
	case es.Nodes[Karpenter]+es.Nodes[KarpenterPinned] > 0:
		return append(shared, apiGroup("karpenter.k8s.aws", "v1", kindNodeClass)...)
	case es.Nodes[AutoMode] > 0:
		return shared
	}
	return builtin
}

// pool returns the pool of Karpenter or of KarpenterPinned, which it makes at first.
func (c *EKSCluster) pool(kind NodeKind) *karpenterPool {
	if c.pools == nil {
		c.pools = map[NodeKind]*karpenterPool{}
	}
	if c.pools[kind] == nil {
		c.pools[kind] = &karpenterPool{name: nodeKindLabels[kind][labelNodePool], kubelet: c.version, budget: "10%"}
		if kind == Karpenter {
			c.pools[kind].alias = cmp.Or(c.spec.Alias, "al2023@latest")
		}
	}
	return c.pools[kind]
}

// SetAlias changes the alias of the class of the Karpenter Nodes.
func (c *EKSCluster) SetAlias(alias string) {
	c.editPool(Karpenter, func(p *karpenterPool) { p.alias = alias })
}

// PinAMI gives the class of the KarpenterPinned Nodes the ID of an AMI for a minor.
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

// driftKarpenter resolves each alias for the control plane, and reports whether it then replaced a Node.
// An alias that SSM does not have leaves its class as it was, with no condition to tell of that.
func (c *EKSCluster) driftKarpenter() (replaced bool) {
	for _, kind := range []NodeKind{Karpenter, KarpenterPinned} {
		p := c.pools[kind]
		if p == nil {
			continue
		}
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
	var objects []manifest
	for _, name := range c.unmanagedNodes(Karpenter, KarpenterPinned) {
		if node := c.store.get(nodeKey(name)); node != nil {
			objects = append(objects, c.newClaim(c.pool(c.unmanaged[name]), node))
		}
	}
	for _, p := range c.pools {
		objects = append(objects, c.newClass(p), c.newPool(p.name, classRef("karpenter.k8s.aws", kindNodeClass, p.name), p.budget))
	}
	if c.spec.Nodes[AutoMode] > 0 {
		objects = append(objects, c.newPool(nodeKindLabels[AutoMode][labelNodePool], classRef("eks.amazonaws.com", "NodeClass", "default"), "10%"))
	}
	for _, m := range objects {
		must(c.store.write(m.key(), func(*record) ([]byte, error) { return m.encode(), nil }))
	}
	claims, _ := c.store.list(kindNodeClaim)
	for _, claim := range claims {
		if !slices.ContainsFunc(objects, func(m manifest) bool { return m.key() == claim.key() }) {
			c.store.remove(claim.key())
		}
	}
}

func classRef(group, kind, name string) string {
	return fmt.Sprintf(`"nodeClassRef": {"group": %q, "kind": %q, "name": %q}`, group, kind, name)
}

func (c *EKSCluster) newPool(name, class, budget string) manifest {
	pool := c.newObject(kindNodePool, "", name)
	pool.Status.Conditions = []condition{plain("Ready", true)}
	return manifest{pool, fmt.Sprintf(`{"spec": {"template": {"spec": {%s}}, "disruption": {"budgets": [{"nodes": %q}]}}}`, class, budget)}
}

func (c *EKSCluster) newClass(p *karpenterPool) manifest {
	class, term := c.newObject(kindNodeClass, "", p.name), map[string]string{"alias": p.alias}
	if p.alias == "" {
		term = map[string]string{"id": p.ami(p.kubelet)}
	}
	class.Status.Conditions = []condition{plain("AMIsReady", true), plain("Ready", true)}
	if p.unsupported(c.version) {
		class.Status.Conditions = []condition{
			is("AMIsReady", false, "", "UnsupportedAlias").saying("AL2 aliases are no longer supported on EKS 1.33+"),
			is("Ready", false, "", "UnhealthyDependents").saying("AMIsReady=False"),
		}
	}
	return manifest{class, fmt.Sprintf(`{"spec": {"amiSelectorTerms": [%s]}, "status": {"amis": [{"id": %q}]}}`, encode(term), p.ami(p.kubelet))}
}

func (c *EKSCluster) newClaim(p *karpenterPool, node *record) manifest {
	claim := c.newObject(kindNodeClaim, "", p.name+"-"+string(node.key().uid())[:5])
	claim.Labels = map[string]string{labelNodePool: p.name}
	claim.Status.Conditions = []condition{plain("Launched", true), plain("Registered", true), plain("Initialized", true), plain("Ready", true)}
	image := p.ami(fmt.Sprint("1.", minorOf(node.Status.NodeInfo.KubeletVersion)))
	if image != p.ami(p.kubelet) {
		claim.Status.Conditions = append(claim.Status.Conditions, is("Drifted", true, "AMIDrift", "").saying("AMIDrift"))
	}
	return manifest{claim, fmt.Sprintf(`{"spec": {%s}, "status": {"nodeName": %q, "imageID": %q}}`, classRef("karpenter.k8s.aws", kindNodeClass, p.name), node.Name, image)}
}
