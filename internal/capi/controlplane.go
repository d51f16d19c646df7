package capi

import (
	"cmp"
	"strings"

	"slipway/internal/fault"
	"slipway/internal/fleet"
)

const kubeadmKind = "KubeadmControlPlane"

// provider describes how one kind of control plane differs. All follow Cluster API's contract for spec.version and status.version.
type provider struct {
	apiVersions []string // in order of preference
	// build is the start of every version's suffix, as in v1.34.1+rke2r1. Kubelets report the suffix too.
	build string
	// minorOnly is set if the provider takes a minor version and picks the patch itself.
	minorOnly bool
	// installsKubelet is set if its machines download Kubernetes as they boot, so that one image can serve many versions.
	installsKubelet bool
	// rolloutCondition is False during a rollout. It is set where the status has no count of up-to-date replicas.
	rolloutCondition string

	// A hosted control plane has no Machines, and these conditions describe it.
	hosted                            bool
	readyCondition, updatingCondition string

	warning string // for the approver of each plan that changes its version
}

// providers holds the control planes that Slipway upgrades, by kind.
var providers = map[string]provider{
	kubeadmKind:           {apiVersions: []string{"v1beta2", "v1beta1"}},
	"RKE2ControlPlane":    {apiVersions: []string{"v1beta2", "v1beta1"}, build: "+rke2r", installsKubelet: true},
	"KThreesControlPlane": {apiVersions: []string{"v1beta2", "v1beta1"}, build: "+k3s", installsKubelet: true},
	"TalosControlPlane":   {apiVersions: []string{"v1alpha3"}, installsKubelet: true, rolloutCondition: "MachinesSpecUpToDate"},
	"KamajiControlPlane": {
		apiVersions: []string{"v1alpha2", "v1alpha1"}, hosted: true, readyCondition: "KamajiControlPlaneIsReady",
		warning: "Kamaji refuses a version that is newer than its own release supports, and only after the write: check that first",
	},
	"AWSManagedControlPlane": {
		apiVersions: []string{"v1beta2", "v1beta1"}, minorOnly: true,
		hosted: true, readyCondition: "EKSControlPlaneReady", updatingCondition: "EKSControlPlaneUpdating",
		warning: "The plan changes no EKS add-on: make sure that those in spec.addons support the new version",
	},
}

func isControlPlane(kind string) bool {
	_, known := providers[kind]
	return known
}

func (o objects) controlPlaneKind() string { return o.cluster.Spec.ControlPlane.Kind }

// provider is zero for a control plane that Slipway does not upgrade.
func (o objects) provider() provider { return providers[o.controlPlaneKind()] }

func (o objects) controlPlaneGroup(machines []*machine) group {
	cp := o.controlPlane
	g := group{
		ref:            refTo(cp.APIVersion, o.controlPlaneKind(), cp.Meta),
		meta:           cp.Meta,
		spec:           machineSpec{Version: cp.Spec.Version},
		writtenVersion: cp.Spec.Version,
	}
	if o.provider().hosted {
		return o.hostedGroup(g)
	}
	g.replicas, g.status, g.machines, g.onDelete = cp.Spec.Replicas, cp.Status, machines, cp.Spec.Strategy.Type == "OnDelete"
	g.templateField, g.spec.Infrastructure = cp.template()
	if o.provider().rolloutCondition != "" {
		g.status.Updated = g.status.Replicas
	}
	return g
}

// template finds the reference to the machine template. Its field differs by provider and by API version.
func (cp controlPlane) template() (field string, template ref) {
	switch s := cp.Spec; {
	case s.MachineTemplate.Infrastructure.Name != "":
		return "spec.machineTemplate.infrastructureRef.name", s.MachineTemplate.Infrastructure
	case s.InfrastructureTemplate.Name != "":
		return "spec.infrastructureTemplate.name", s.InfrastructureTemplate
	case s.Infrastructure.Name != "":
		return "spec.infrastructureRef.name", s.Infrastructure
	}
	return "spec.machineTemplate.spec.infrastructureRef.name", cp.Spec.MachineTemplate.Spec.Infrastructure
}

// adaptRequest spells the requested version as the control plane's provider does, and refuses what that provider cannot take.
func (p *Planner) adaptRequest(controlPlane group) error {
	r, provider := &p.Request, p.provider()
	if provider.hosted && cmp.Or(r.Images.ControlPlane, r.ControlPlaneTemplate) != "" {
		return fault.Errorf(fault.Invalid, "%s has no machines, so it takes no image and no template", controlPlane.ref)
	}
	suffix := strings.ToLower(r.Version.Suffix)
	for kind, other := range providers {
		if other.build != "" && other.build != provider.build && strings.Contains(suffix, other.build) {
			return fault.Errorf(fault.Invalid, "%s is a version for a %s, and this cluster has %s", r.Version, kind, controlPlane.ref)
		}
	}
	// The catalog's images are built for kubeadm, unless the entry's version names a distribution.
	p.ignoresCatalog = provider.minorOnly || provider.installsKubelet && (suffix == "" || provider.build == "")

	present, _ := fleet.ParseVersion(controlPlane.spec.Version) // checkHops refuses one that cannot be read
	switch {
	case provider.minorOnly:
		if !r.AnyPatch {
			p.Warn("%s picks the patch of %s, which may not be %s", controlPlane.ref, r.Version.Series(), r.Version)
		}
		r.Version, r.AnyPatch = fleet.Version{Major: r.Version.Major, Minor: r.Version.Minor}, true
		if present.Series() == r.Version.Series() {
			r.Version = present
		}
	case provider.build == "", r.AnyPatch:
	case suffix == "":
		typed := r.Version
		r.Version.Suffix = provider.build + "1"
		if present.Compare(typed) == 0 {
			r.Version.Suffix = cmp.Or(present.Suffix, r.Version.Suffix)
		}
		p.Warn("%s names no build, so the plan uses %s", typed, r.Version)
	default:
		if _, number, _ := strings.Cut(suffix, provider.build); number == "" || strings.Trim(number, "0123456789") != "" {
			return fault.Errorf(fault.Invalid, "%s is not a version for %s, whose versions end like %s1", r.Version, controlPlane.ref, provider.build)
		}
		r.Version.Suffix = suffix
	}
	// EKS upgrades a cluster by itself when its support ends. The gate would then wait forever for the older version.
	if h := controlPlane.hosted; h != nil {
		if running, _ := fleet.ParseVersion(h.Version); running.Compare(present) > 0 && running.Compare(r.Version) > 0 {
			return fault.Errorf(fault.Invalid, "%s already runs %s, which is past %s: request that version, or set it in spec.version first", controlPlane.ref, running, p.target())
		}
	}
	if provider.warning != "" && !fleet.MatchesTarget(controlPlane.spec.Version, p.target()) {
		p.Warn("%s", provider.warning)
	}
	return nil
}

// nameOutgoingMachines lists the control plane's Machines in a step that changes only their template, so that the gate waits
// until each is gone. Providers other than kubeadm report a new generation as observed even if its reconcile failed.
func (p *Planner) nameOutgoingMachines(g group) {
	if g.ref.Kind == kubeadmKind || !fleet.MatchesTarget(g.spec.Version, p.target()) {
		return
	}
	for i, step := range p.steps {
		if step.Subject() == g.ref && g.templateReplacedBy(step) && !step.NoWait {
			p.steps[i].Replaces = append(p.steps[i].Replaces, machineNames(g.machines)...)
		}
	}
}
