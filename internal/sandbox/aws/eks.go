package awssim

import (
	"cmp"
	"maps"
	"slices"
	"time"

	kubesim "slipway/internal/sandbox/kube"
)

// EKSSpec describes an EKS cluster to add. A name alone gives a healthy one.
type EKSSpec struct {
	Name    string
	Version string            // empty means "1.33"
	Tags    map[string]string // as EKS reports them
	VPC     *VPC              // nil means a new VPC
	Groups  []EKSGroup        // nil means "general" with three Nodes and "memory" with two
	Addons  []EKSAddon        // nil means vpc-cni, coredns and kube-proxy, which run even if EKS does not manage them
	Nodes   map[NodeKind]int  // Nodes outside any managed node group
	Alias   string            // the AMI alias in Karpenter's EC2NodeClass; empty means "al2023@latest"

	SupportType string // empty means "EXTENDED"
}

// EKSCluster is a cluster that the simulated EKS describes and updates. An idle one has no timer running.
type EKSCluster struct {
	*kubesim.Server // nil for a read-only cluster from VPC.AddEKS
	Name            string
	VPC             *VPC

	aws *AWS // its lock guards the fields below, and is held during a step

	spec            EKSSpec
	endpoint        string
	ca              []byte
	created         time.Time
	version, status string
	private         bool
	publicCIDRs     []string
	insights        eksInsights

	groups    []*eksGroup
	addons    []*eksAddon
	workloads []*eksWorkload
	unmanaged map[string]NodeKind // by the Node's name
	serial    uint32              // Nodes made so far
	blocked   bool
	pools     map[NodeKind]*karpenterPool

	updates                []*eksUpdate // oldest first
	failures               map[EKSResource]string
	patching, forgetTokens bool

	tasks           []func() (done bool) // each runs once in a step
	timer           *time.Timer
	tick            time.Duration
	scheduled, held bool
}

// AddEKSCluster adds a cluster with an API server of its own, which takes any valid EKS token.
func (r *Region) AddEKSCluster(es EKSSpec) *EKSCluster {
	if es.VPC == nil {
		es.VPC = r.AddVPC(VPCSpec{Name: es.Name, Tags: map[string]string{}})
	}
	if es.Groups == nil {
		es.Groups = []EKSGroup{{Name: "general", Nodes: 3}, {Name: "memory", Nodes: 2}}
	}
	if es.Addons == nil {
		es.Addons = []EKSAddon{
			{Name: addonCNI, Role: "arn:aws:iam::" + r.accountID + ":role/" + es.Name + "-vpc-cni", Configuration: `{"env":{"ENABLE_PREFIX_DELEGATION":"true"}}`},
			{Name: addonDNS},
			{Name: addonProxy},
		}
	}
	c := newEKSCluster(es)
	c.Server = kubesim.NewServer(r.aws.host, es.Name, EKSBuild(c.version), es.api())
	c.endpoint = c.Endpoint()
	c.RevokeAccess(false)
	es.VPC.AddSharedEKS(es.Name)

	r.aws.mu.Lock()
	defer r.aws.mu.Unlock()
	for _, g := range es.Groups {
		c.addGroup(g)
	}
	for _, kind := range slices.Sorted(maps.Keys(es.Nodes)) {
		for range es.Nodes[kind] {
			c.addUnmanaged(kind, c.version)
		}
	}
	c.reportKarpenter()
	c.installAddons(es.Addons)
	c.reportWorkloads()
	es.VPC.add(awsEKS, es.Name, nil).eks = c
	return c
}

func newEKSCluster(es EKSSpec) *EKSCluster {
	a := es.VPC.Region.aws
	c := &EKSCluster{
		Name: es.Name, VPC: es.VPC, aws: a, spec: es, ca: a.host.CA, tick: a.host.Tick,
		created: time.Now().AddDate(-1, 0, 0), version: cmp.Or(es.Version, "1.33"), status: eksActive,
		publicCIDRs: []string{"0.0.0.0/0"}, unmanaged: map[string]NodeKind{}, failures: map[EKSResource]string{},
		pools: map[NodeKind]*karpenterPool{},
	}
	c.timer = a.host.NewTimer(func() { a.host.RunStep(&a.mu, c.onTick) })
	return c
}

// SetTick sets the time between this cluster's steps, starting with the next.
func (c *EKSCluster) SetTick(d time.Duration) {
	c.aws.locked(func() { c.tick, c.scheduled = d, false; c.requeue() })
}

// Hold stops the timer. Updates are still accepted, but only Step and Settle advance them.
func (c *EKSCluster) Hold(on bool) { c.aws.locked(func() { c.held = on; c.requeue() }) }

// Step takes n steps now, even during Hold.
func (c *EKSCluster) Step(n int) {
	for range n {
		c.aws.locked(c.step)
	}
}

// Settle steps until nothing is under way, and returns how many steps that took.
func (c *EKSCluster) Settle() (steps int) {
	c.aws.locked(func() {
		for ; len(c.tasks) > 0; steps++ {
			c.step()
		}
	})
	return steps
}

func (c *EKSCluster) requeue() {
	if !c.scheduled && !c.held && len(c.tasks) > 0 {
		c.scheduled = true
		c.timer.Reset(c.tick)
	}
}

func (c *EKSCluster) onTick() {
	c.scheduled = false
	if !c.held {
		c.step()
	}
}

func (c *EKSCluster) step() {
	due := c.tasks
	c.tasks = nil
	for _, task := range due {
		if !task() {
			c.tasks = append(c.tasks, task)
		}
	}
	c.reportWorkloads()
	c.requeue()
}

// run calls task once in each later step until it returns true. Age counts those steps from 1.
func (c *EKSCluster) run(task func(age int) (done bool)) {
	age := 0
	c.tasks = append(c.tasks, func() bool { age++; return task(age) })
	c.requeue()
}

func (c *EKSCluster) after(steps int, do func()) {
	c.run(func(age int) bool {
		if age == steps {
			do()
		}
		return age == steps
	})
}
