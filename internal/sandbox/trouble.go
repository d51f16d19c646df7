package sandbox

import "slices"

// trouble is what is wrong with a cluster. Once a cause is removed, the roll goes on.
type trouble struct {
	drainBlocked, podStuck, volumeStuck, hooked bool
	notJoining, nodeUnready                     bool
	cniBroken, cniUnpullable                    bool
	infrastructure                              string // the provider's message
}

// BlockDrain makes the budget shop/web hold up the drain of any worker. Its pod web-0 is on the
// first worker to drain, or on the next if none is draining. Each further one gets a pod of its own.
func (c *Cluster) BlockDrain(on bool) { c.afflict(func(t *trouble) { t.drainBlocked = on }) }

// StickPod leaves a pod with a finalizer on a worker Machine that drains, long past its deletion time.
func (c *Cluster) StickPod(on bool) { c.afflict(func(t *trouble) { t.podStuck = on }) }

// StickVolume leaves a volume that fails to detach on a worker Machine that has drained.
func (c *Cluster) StickVolume(on bool) { c.afflict(func(t *trouble) { t.volumeStuck = on }) }

// HookDeletion makes a pre-drain hook hold any deleting Machine of the control plane or the workers.
func (c *Cluster) HookDeletion(on bool) { c.afflict(func(t *trouble) { t.hooked = on }) }

// FailInfrastructure makes the provider fail with that message for any new Machine. "" clears it.
func (c *Cluster) FailInfrastructure(message string) {
	c.afflict(func(t *trouble) { t.infrastructure = message })
}

// StopJoining keeps any new Machine from getting a Node, though it is provisioned.
func (c *Cluster) StopJoining(on bool) { c.afflict(func(t *trouble) { t.notJoining = on }) }

// BreakImage keeps any machine from getting a Node if its template has that text in its spec.
func (c *Cluster) BreakImage(image string) {
	c.afflict(func(*trouble) { c.brokenImages = append(c.brokenImages, image) })
}

// Stranded reports whether any Machine was made from a broken image.
func (c *Cluster) Stranded() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.ContainsFunc(c.objects(kindMachine), func(m *record) bool { return c.neverJoins(m.Annotations[annotationTemplate]) })
}

// KeepNodeUnready keeps any new Node from turning ready, for a reason other than its network.
func (c *Cluster) KeepNodeUnready(on bool) { c.afflict(func(t *trouble) { t.nodeUnready = on }) }

// FailCNIPull keeps any new Node from turning ready, because its CNI pod cannot pull its image.
func (c *Cluster) FailCNIPull(on bool) { c.afflict(func(t *trouble) { t.cniUnpullable = on }) }

// BreakCNI makes one pod of the CNI's DaemonSet crash. The DaemonSet says so two steps later.
func (c *Cluster) BreakCNI(on bool) { c.afflict(func(t *trouble) { t.cniBroken = on }) }

// afflict shows the evidence at once, so that a preflight need not wait for a step.
func (c *Cluster) afflict(change func(*trouble)) {
	c.mu.Lock()
	defer c.mu.Unlock()
	change(&c.trouble)
	c.showEvidence()
	c.wake()
}

// showEvidence brings the CNI's pods, and the objects that betray the trouble, in line with the machines.
func (c *Cluster) showEvidence() {
	earlier := c.shown
	c.shown = map[key]string{}
	for _, m := range slices.Concat(c.drainEvidence(), c.cniEvidence()) {
		if c.shown[m.key()] = string(m.encode()); !sameJSON([]byte(c.shown[m.key()]), []byte(earlier[m.key()])) {
			c.put(m)
		}
		delete(earlier, m.key())
	}
	for k := range earlier {
		c.store.remove(k)
	}
}
