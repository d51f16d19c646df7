package capi

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"slipway/internal/display"
	"slipway/internal/fleet"
)

// source describes the cluster for its page. Discovery reads no Nodes, so it cannot tell whether a MachinePool rolls.
// For each group, it also returns the template that pins its image, which may have no name.
func (o objects) source(now time.Time) (s fleet.Source, templates []Template) {
	meta, groups := o.cluster.Meta, o.groups()
	withoutPools := slices.DeleteFunc(slices.Clone(groups), func(g group) bool { return g.ref.Kind == poolKind })
	s = fleet.Source{
		Namespace: meta.Namespace, Name: meta.Name, UID: meta.UID, Labels: meta.Labels,
		Refusal: cmp.Or(o.refusal(), o.paused(o.exceptEtcdPause(groups)...)), Rolling: o.rollInProgress(withoutPools, now),
		Unsupported: o.unsupported(),
		Tool:        o.tool(), Etcd: o.describeEtcd(now), OwnPause: o.ownPause(), MinorOnly: o.provider().minorOnly,
	}
	class, hasClass := o.owner.(topology)
	status := o.ownerStatus()
	if hasClass {
		s.Owner = o.cluster.Spec.Topology.class()
	}
	if hasClass && status.Behind != "" {
		s.Target = display.Sanitize(o.cluster.Spec.Topology.Version)
	}
	for i, g := range groups {
		if g.isControlPlane() && g.hosted == nil { // a hosted one has the version that its API server reports
			s.Version = g.runningVersion()
		}
		described := fleet.Group{
			Kind: g.ref.Kind, Name: g.ref.Name, ControlPlane: g.isControlPlane(), Hosted: g.hosted != nil,
			Version: display.Sanitize(g.spec.Version), Replicas: g.replicas, Ready: g.status.Ready, Rolling: i < len(withoutPools) && g.rolling(now) != "",
			TemplateKind: g.spec.Infrastructure.Kind, Template: g.spec.Infrastructure.Name,
			TakesImage: o.imageFields.Settable(g.spec.Infrastructure.group(), g.spec.Infrastructure.Kind),
			Systems:    g.systems(),
		}
		if described.Rolling {
			described.Machines = g.describeMachines(now)
		}
		if hasClass && class.awaitsVersion(g) {
			described.Rejected = status.Rejection
		}
		g.describeProblems(&described, now)
		s.Groups, templates = append(s.Groups, described), append(templates, templateAt(g.spec.Infrastructure, g.ref.Namespace))
	}
	return s, templates
}

// describeProblems sets the fields that the warnings about an unfinished roll are computed from.
func (g group) describeProblems(d *fleet.Group, now time.Time) {
	if g.ref.Kind == poolKind {
		d.Nodes = machineNames(g.machines)
		// Its counts may be a copy of its spec.
		d.Ready, d.LacksNodes = min(d.Ready, len(d.Nodes)), len(d.Nodes) < g.replicas
		return
	}
	wrongMinor, otherPatch := g.otherKubelets()
	// A status that is only stale clears within seconds, and shows no machine left behind.
	if d.Unfinished = g.describeFirst(wrongMinor, now); d.Rolling && (!g.stale() || g.hostedBehind() || slices.ContainsFunc(g.machines, g.outdated)) {
		d.Unfinished = g.rolling(now)
	}
	if len(otherPatch) > 0 && !d.Rolling {
		d.OtherPatch = fmt.Sprintf("%s runs kubelet %s", otherPatch[0].Meta.Name, display.Sanitize(otherPatch[0].Status.NodeInfo.KubeletVersion))
	}
	if waiting := g.at(unjoined); len(waiting) > 0 {
		d.JoiningSince = waiting[0].Meta.Created.UTC()
	}
}

func (o objects) describeEtcd(now time.Time) fleet.Etcd {
	switch named := o.cluster.Spec.ManagedEtcd.Name; {
	case o.etcd != nil:
		etcd := fleet.Etcd{
			Mode: fleet.EtcdManaged, Name: named, Version: display.Sanitize(o.etcd.version()), Endpoints: o.etcd.endpoints(),
			Replicas: o.etcd.Spec.Replicas, Members: o.describeEtcdMembers(nil, now),
		}
		if o.etcdRolling() == "" { // a member that is joining is not unhealthy
			etcd.Problem = o.etcdUnhealthy()
		} else {
			etcd.Rolling = o.etcdUnsettled(nil)
		}
		return etcd
	case named != "":
		return fleet.Etcd{Mode: fleet.EtcdManaged, Name: named, Problem: o.etcdMissing()}
	case o.controlPlane == nil, o.controlPlaneKind() != kubeadmKind:
		return fleet.Etcd{}
	case len(o.controlPlane.etcdEndpoints()) > 0:
		return fleet.Etcd{Mode: fleet.EtcdUnmanaged, Endpoints: o.controlPlane.etcdEndpoints()}
	}
	return fleet.Etcd{Mode: fleet.EtcdStacked}
}

// runningVersion is the spec's version, unless a kubelet is still older. A spec is only intent.
func (g group) runningVersion() string {
	oldest, err := fleet.ParseVersion(g.spec.Version)
	if err != nil {
		return ""
	}
	for _, m := range g.machines {
		if v, err := fleet.ParseVersion(m.Status.NodeInfo.KubeletVersion); err == nil && v.Compare(oldest) < 0 && (!g.runs(v.String()) || g.outdated(m)) {
			oldest = v
		}
	}
	return oldest.String()
}
