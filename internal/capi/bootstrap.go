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

// oldestVersion returns the version of the group's oldest machine, and whether it differs from the target.
// It compares specs only: a kubelet that differs from its Machine is no reason to check a config again.
func (g group) oldestVersion(target string) (from fleet.Version, behind bool) {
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

// plannedGroups returns the groups that the plan has a step for.
func (o objects) plannedGroups(plan fleet.Plan) []group {
	return filter(o.groups(), func(g group) bool {
		return slices.ContainsFunc(plan.Steps, func(s fleet.Step) bool { return s.Subject().String() == g.ref.String() })
	})
}

// checkConfigs checks the kubeadm config of each planned group that is not yet at the target.
func (m management) checkConfigs(ctx context.Context, l fleet.Lifecycle, o objects, plan fleet.Plan) ([]fleet.Result, error) {
	t, hasClass := o.owner.(topology)
	var templated bool
	if hasClass {
		patches, err := m.classPatches(ctx, o.cluster)
		if _, err := preflight.Gap(err); err != nil { // an unreadable class is treated as having no patches
			return nil, err
		}
		templated = slices.ContainsFunc(patches, classPatch.writesVersionToConfig)
	}
	var configs []preflight.Config
	var unread []fleet.Offender
	for _, g := range o.plannedGroups(plan) {
		from, behind := g.oldestVersion(targetIn(plan, g))
		if !behind || !g.isControlPlane() && g.spec.Bootstrap.Config.Name+g.spec.Bootstrap.Secret == "" {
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
	results := slices.Concat(preflight.Flags(l, plan, configs, unread), preflight.OldVersion(plan, configs, unread))
	// Without kubeadm these checks do not exist, and nothing that a user could do would make the cluster ready.
	if !slices.ContainsFunc(o.plannedGroups(plan), group.usesKubeadm) {
		for i := range results {
			results[i].Optional = results[i].Outcome == fleet.Unchecked
		}
	}
	return results, nil
}

func (g group) usesKubeadm() bool {
	return g.ref.Kind == kubeadmKind || strings.HasPrefix(g.spec.Bootstrap.Config.Kind, "KubeadmConfig")
}

// withSpec decodes an object's metadata and part of its spec.
type withSpec[Spec any] struct {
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
	found, err := Get[withSpec[struct {
		kubeadmSpec `json:",inline"`
		Template    withSpec[kubeadmSpec] `json:"template"`
	}]](ctx, m.client, Template{bootstrapGroup, r.Kind, g.ref.Namespace, r.Name}, m.apis.Supported(bootstrapGroup)...)
	spec, path := found.Spec.Template.Spec, "spec.template.spec"
	if r.Kind == "KubeadmConfig" {
		spec, path = found.Spec.kubeadmSpec, "spec"
	}
	return preflight.Config{Object: refTo(found.APIVersion, r.Kind, found.Meta), Fields: spec.flagFields(path, false), Texts: spec.texts(path), Worker: true}, err
}

// readControlPlaneConfig lists by name, like every read of a control plane, so that it needs no extra RBAC verb.
func (m management) readControlPlaneConfig(ctx context.Context, r fleet.Ref) (preflight.Config, error) {
	q, err := m.query(ctx, r)
	if err != nil {
		return preflight.Config{}, err
	}
	found, err := kube.List[withSpec[struct {
		Kubeadm kubeadmSpec `json:"kubeadmConfigSpec"`
	}]](ctx, m.client, q)
	if len(found) == 0 {
		return preflight.Config{}, cmp.Or(err, fault.Errorf(fault.NotFound, "%s no longer exists", r))
	}
	spec := found[0].Spec.Kubeadm
	return preflight.Config{Object: r, Fields: spec.flagFields(kubeadmField, true), Texts: spec.texts(kubeadmField)}, nil
}

// dropFlags returns the changes that delete the control plane's no-op flags which the target version removes.
// Workers' flags are left to preflight: their configs are separate objects, often shared, and an edit would roll them at once.
func (p *Planner) dropFlags(controlPlane group) ([]fleet.Change, error) {
	from, _ := controlPlane.oldestVersion(p.target())
	if removed, _ := p.Lifecycle.RemovedFlags(from, p.lastHop()); len(removed) == 0 || controlPlane.ref.Kind != kubeadmKind {
		return nil, nil
	}
	config, err := p.config(controlPlane)
	config.From = from
	return p.Drops(config), err
}

// dropsFlags reports whether the step deletes such a flag. That alone can repair a roll whose new machine failed on the flag.
func dropsFlags(step fleet.Step) bool {
	return slices.ContainsFunc(step.Changes, func(c fleet.Change) bool { return strings.HasPrefix(c.Field, kubeadmField+".") })
}

// k3sSpec is a KThreesConfigSpec. Its version overrides the Machine's.
type k3sSpec struct {
	Version string `json:"version"`
}

// checkK3sVersions blocks on a k3s config that would install another version than the plan's on new machines.
func (m management) checkK3sVersions(ctx context.Context, o objects, plan fleet.Plan) ([]fleet.Result, error) {
	var pinned, unread []fleet.Offender
	for _, g := range o.plannedGroups(plan) {
		place, version, err := m.readK3sVersion(ctx, o, g)
		if why, err := preflight.Gap(err); err != nil {
			return nil, err
		} else if why != "" {
			unread = append(unread, fleet.Offender{Name: g.ref.String(), Detail: why})
		} else if version != "" && !fleet.MatchesTarget(version, targetIn(plan, g)) {
			pinned = append(pinned, fleet.Offender{Name: g.ref.String(), Detail: place + " sets the version " + version + ": remove that field"})
		}
	}
	k := preflight.Check{Cause: fleet.CauseOldVersion}
	k.Found(fleet.Blocker, "New machines would install another version of k3s than "+plan.To, pinned)
	k.Found(fleet.Unchecked, "Not every k3s config could be checked for a version of its own", unread)
	return k.Results(), nil
}

// readK3sVersion returns the version that the group's k3s config sets, which is "" if there is none.
func (m management) readK3sVersion(ctx context.Context, o objects, g group) (place, version string, err error) {
	r := g.spec.Bootstrap.Config
	if g.isControlPlane() {
		return "spec.kthreesConfigSpec", o.controlPlane.Spec.K3s.Version, nil
	} else if !strings.HasPrefix(r.Kind, "KThreesConfig") {
		return "", "", nil
	}
	config, err := m.findTemplate(ctx, templateAt(r, g.ref.Namespace))
	return r.Kind + " " + r.Name, cmp.Or(config.get("spec.template.spec.version"), config.get("spec.version")), err
}
