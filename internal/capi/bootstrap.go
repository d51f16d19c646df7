package capi

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"slipway/internal/fault"
	"slipway/internal/fleet"
	"slipway/internal/kube"
	"slipway/internal/preflight"
)

const (
	bootstrapGroup = "bootstrap.cluster.x-k8s.io"
	kubeadmField   = "spec.kubeadmConfigSpec"
)

// leaving returns the version of the group's oldest machine, and whether that is short of the target.
// It goes by specs: a kubelet that differs from its Machine is no reason to judge a config again.
func (g group) leaving(target string) (from fleet.Version, behind bool) {
	versions := []string{g.spec.Version}
	if g.ref.Kind != poolKind {
		for _, m := range g.machines {
			versions = append(versions, m.Spec.Version)
		}
	}
	oldest := fleet.Oldest(versions...)
	from, err := fleet.ParseVersion(oldest)
	return from, err == nil && !fleet.MatchesTarget(oldest, target)
}

// checkConfigs looks into the kubeadm config of each group that the plan has yet to bring to its target.
func (m management) checkConfigs(ctx context.Context, l fleet.Lifecycle, o objects, plan fleet.Plan) ([]fleet.Result, error) {
	t, hasClass := o.owner.(topology)
	var templated bool
	if hasClass {
		patches, err := m.classPatches(ctx, o.cluster)
		if _, err := preflight.Gap(err); err != nil { // a class that cannot be read is taken to have none
			return nil, err
		}
		templated = slices.ContainsFunc(patches, classPatch.writesVersionToConfig)
	}
	var configs []preflight.Config
	var unread []fleet.Offender
	for _, g := range o.groups() {
		from, behind := g.leaving(plan.To)
		inPlan := slices.ContainsFunc(plan.Steps, func(s fleet.Step) bool { return s.Subject().String() == g.ref.String() })
		if !behind || !inPlan || !g.isControlPlane() && g.spec.Bootstrap.Config.Name+g.spec.Bootstrap.Secret == "" {
			continue
		}
		config, err := m.readConfig(ctx, g)
		if why, err := preflight.Gap(err); err != nil {
			return nil, err
		} else if why != "" {
			unread = append(unread, fleet.Offender{Name: g.ref.String(), Detail: why})
			continue
		}
		config.From = from
		if hasClass && (g.isControlPlane() || g.topologyName() != "") {
			config.Origin, config.Templated = t.cluster.Spec.Topology.class(), templated
		}
		configs = append(configs, config)
	}
	return slices.Concat(preflight.Flags(l, plan, configs, unread), preflight.OldVersion(plan, configs, unread)), nil
}

// holder is an object of which only a part of the spec is read.
type holder[Spec any] struct {
	APIVersion string    `json:"apiVersion"`
	Meta       kube.Meta `json:"metadata"`
	Spec       Spec      `json:"spec"`
}

// readConfig fails with fault.NotFound for a group that has no kubeadm config to read.
func (m management) readConfig(ctx context.Context, g group) (preflight.Config, error) {
	r := g.spec.Bootstrap.Config
	switch {
	case g.ref.Kind == kubeadmKind:
		return m.readControlPlaneConfig(ctx, g.ref)
	case g.isControlPlane():
		return preflight.Config{}, fault.Errorf(fault.NotFound, "Slipway reads only kubeadm's configs")
	case r.Name == "":
		return preflight.Config{}, fault.Errorf(fault.NotFound, "its bootstrap data is in Secret %s, which Slipway does not read", g.spec.Bootstrap.Secret)
	case r.Kind != "KubeadmConfigTemplate" && r.Kind != "KubeadmConfig":
		return preflight.Config{}, fault.Errorf(fault.NotFound, "it boots from %s %s, and Slipway reads only kubeadm's configs", r.Kind, r.Name)
	}
	resource, err := m.client.ResourceOf(ctx, bootstrapGroup, r.Kind, m.apis.Spoken(bootstrapGroup)...)
	if err != nil {
		return preflight.Config{}, err
	}
	found, err := kube.Get[holder[struct {
		kubeadmSpec `json:",inline"`
		Template    holder[kubeadmSpec] `json:"template"`
	}]](ctx, m.client, kube.Query{Resource: resource, Namespace: g.ref.Namespace, Name: r.Name})
	spec, path := found.Spec.Template.Spec, "spec.template.spec"
	if r.Kind == "KubeadmConfig" {
		spec, path = found.Spec.kubeadmSpec, "spec"
	}
	return preflight.Config{Object: refTo(found.APIVersion, r.Kind, found.Meta), Fields: spec.flagFields(path, false), Texts: spec.texts(path), Worker: true}, err
}

// readControlPlaneConfig lists by name, as every other read of a control plane does, and so takes no other right.
func (m management) readControlPlaneConfig(ctx context.Context, r fleet.Ref) (preflight.Config, error) {
	q, err := m.query(ctx, r)
	if err != nil {
		return preflight.Config{}, err
	}
	found, err := kube.List[holder[struct {
		Kubeadm kubeadmSpec `json:"kubeadmConfigSpec"`
	}]](ctx, m.client, q)
	if len(found) == 0 {
		return preflight.Config{}, cmp.Or(err, fault.Errorf(fault.NotFound, "%s no longer exists", r))
	}
	spec := found[0].Spec.Kubeadm
	return preflight.Config{Object: r, Fields: spec.flagFields(kubeadmField, true), Texts: spec.texts(kubeadmField)}, nil
}

// dropFlags returns the changes that rid the control plane of flags which the target removes, and which do nothing.
// The workers' are left to preflight: their configs are other objects, often shared, and an edit would roll them at once.
func (p *Planner) dropFlags(controlPlane group) ([]fleet.Change, error) {
	from, _ := controlPlane.leaving(p.target())
	if removed, _ := p.Lifecycle.RemovedFlags(from, p.Request.Version); len(removed) == 0 || controlPlane.ref.Kind != kubeadmKind {
		return nil, nil
	}
	config, err := p.config(controlPlane)
	config.From = from
	return config.Drops(p.Lifecycle, p.Request.Version), err
}

// dropsFlags reports whether the step has such a change. That alone mends a roll whose new machine the flag has stopped.
func dropsFlags(step fleet.Step) bool {
	return slices.ContainsFunc(step.Changes, func(c fleet.Change) bool { return strings.HasPrefix(c.Field, kubeadmField+".") })
}
