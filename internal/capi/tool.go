package capi

import (
	"slices"

	"slipway/internal/fleet"
	"slipway/internal/kube"
)

// tool names the tool that owns the cluster's versions, or returns "". Slipway then writes
// nothing: a sync could revert the version in the middle of a roll.
func (o objects) tool() fleet.Tool { return o.managedBy.Override(o.detectTool()) }

// detectTool names the tool that applies the Cluster, or any object that an upgrade would write.
// It skips the objects that an owner creates, since they inherit the owner's labels.
func (o objects) detectTool() fleet.Tool {
	if _, ok := o.owner.(topology); o.owner != nil && !ok {
		return o.ownerStatus().Tool
	}
	var written []group
	o.machines = nil // they play no part, and sorting them into groups is most of discovery's work
	for _, g := range o.groups() {
		if o.owner == nil || !g.isControlPlane() && g.topologyName() == "" {
			written = append(written, g)
		}
	}
	if o.etcd != nil {
		written = append(written, group{ref: o.etcd.ref(), meta: o.etcd.Meta})
	}
	// A Cluster without a topology is never written, so its Flux labels do not count if every written object opts out.
	cluster := o.cluster.Meta.Tool("Cluster")
	optedOut := cluster == fleet.Flux && o.owner == nil && len(written) > 0 && !slices.ContainsFunc(written, func(w group) bool { return !w.meta.OptedOutOfFlux() })
	if cluster != "" && !optedOut {
		return cluster
	}
	for _, w := range written {
		if tool := w.meta.Tool(w.ref.Kind); tool != "" {
			return tool
		}
	}
	return ""
}

// delegateToTool turns each write into a change that the user makes through the cluster's tool, if it has one.
func (p *Planner) delegateToTool() (err error) {
	tool := p.tool()
	if tool == "" {
		return nil
	}
	p.noteSwitches()
	for i := 0; i < len(p.steps) && err == nil; i++ {
		if step := &p.steps[i]; len(step.Changes) > 0 && step.Object.Kind != machineKind { // no repository holds a Machine
			step.Tool, step.Edit = tool, p.editOf(*step)
			step.Commit, err = stepYAML(*step)
		}
	}
	return err
}

// stepYAML returns the YAML of a step that a tool applies.
func stepYAML(step fleet.Step) (string, error) {
	fragment, err := kube.Fragment(step)
	return fragment + switchHint(step), err
}

// warnOfTool warns the approver if Slipway will write to a cluster that shows signs of being owned by a tool.
func (p *Planner) warnOfTool() {
	switch detected := p.detectTool(); {
	case p.tool() != "":
	case detected != "":
		p.Warn("The cluster has the marks of %s, and Slipway writes to it because the config's managedBy says none: make sure that nothing reverts the version", detected)
	case p.managedBy == "" && p.cluster.Meta.Labels["app.kubernetes.io/instance"] != "":
		p.Warn("Cluster %s has the label app.kubernetes.io/instance, which Helm and Argo CD 2 both set, but no other mark of theirs: if a tool owns it, say so in the config's managedBy", p.cluster.Meta.Name)
	}
}
