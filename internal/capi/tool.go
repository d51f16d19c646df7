package capi

import (
	"slices"

	"slipway/internal/fleet"
	"slipway/internal/kube"
)

// tool names the tool that owns the cluster's versions, or returns "". Slipway then writes
// nothing: a sync could revert the version in the middle of a roll.
func (o objects) tool() fleet.Tool { return o.managedBy.Override(o.detectTool()) }

// detectTool names the tool that applies the Cluster, or any object that an upgrade would write. It
// passes over the objects that an owner makes, since owners copy their labels down.
func (o objects) detectTool() fleet.Tool {
	if _, ok := o.owner.(topology); o.owner != nil && !ok {
		return o.ownerStatus().Tool
	}
	type object struct {
		kind string
		meta kube.Meta
	}
	var written []object
	o.machines = nil // they play no part, and sorting them into groups is most of discovery's work
	for _, g := range o.groups() {
		if o.owner == nil || !g.isControlPlane() && g.topologyName() == "" {
			written = append(written, object{g.ref.Kind, g.meta})
		}
	}
	if o.etcd != nil {
		written = append(written, object{etcdKind, o.etcd.Meta})
	}
	// A plain Cluster is never written, and only stands for the rest. Those can speak for themselves.
	cluster := o.cluster.Meta.Tool("Cluster")
	optedOut := cluster == fleet.Flux && o.owner == nil && len(written) > 0 && !slices.ContainsFunc(written, func(w object) bool { return !w.meta.OptedOutOfFlux() })
	if cluster != "" && !optedOut {
		return cluster
	}
	for _, w := range written {
		if tool := w.meta.Tool(w.kind); tool != "" {
			return tool
		}
	}
	return ""
}

// askOfTool turns each write into a change for a person to make through the cluster's tool, if it has one.
func (p *Planner) askOfTool() (err error) {
	tool := p.tool()
	if tool == "" {
		return nil
	}
	p.noteSwitches()
	for i := 0; i < len(p.steps) && err == nil; i++ {
		if step := &p.steps[i]; len(step.Changes) > 0 && step.Object.Kind != machineKind { // no repository holds a Machine
			step.Tool = tool
			step.Commit, err = show(*step)
		}
	}
	return err
}

// show returns the YAML of a step that a tool applies.
func show(step fleet.Step) (string, error) {
	fragment, err := kube.Fragment(step)
	return fragment + switchHint(step), err
}

// warnOfTool tells the approver of marks that Slipway will write in spite of.
func (p *Planner) warnOfTool() {
	switch detected := p.detectTool(); {
	case p.tool() != "":
	case detected != "":
		p.Warn("The cluster has the marks of %s, and Slipway writes to it because the config's managedBy says none: make sure that nothing reverts the version", detected)
	case p.managedBy == "" && p.cluster.Meta.Labels["app.kubernetes.io/instance"] != "":
		p.Warn("Cluster %s has the label app.kubernetes.io/instance, which Helm and Argo CD 2 both set, but no other mark of theirs: if a tool owns it, say so in the config's managedBy", p.cluster.Meta.Name)
	}
}
