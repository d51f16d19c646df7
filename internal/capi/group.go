package capi

import (
	"cmp"
	"slices"
	"strings"

	"slipway/internal/fleet"
	"slipway/internal/kube"
	"slipway/internal/machineimage"
)

// objects is everything that a management cluster holds about one cluster.
type objects struct {
	cluster      cluster
	controlPlane *controlPlane // nil if it is missing, or of a kind that Slipway does not upgrade
	deployments  []deployment
	sets         []machineSet
	machines     []*machine // shared with discovery's caches to save memory, so never modified
	pools        []machinePool
	nodes        []fleet.Node // read only if there are MachinePools

	controlPlaneDenied string // why its control plane could not be listed
	serverVersion      string // read only for a hosted control plane

	etcd         *etcdCluster // nil if it has no managed etcd, or that is missing
	etcdMachines []*machine
	etcdDenied   string // why EtcdadmClusters could not be listed

	owner        Owner      // nil if its groups are written directly
	managedBy    fleet.Tool // the config's managedBy for this cluster
	repairsOwner bool       // the plan repairs the owner's failure, so steps do not wait for the owner
	reverts      bool       // the plan undoes an earlier one
	minorOnly    bool       // the owner picks the patch and pins images separately, so only a kubelet's minor is compared

	guardRefusal string // from Driver.Guard
	imageFields  machineimage.Kinds
}

// group is a control plane, a MachineDeployment or a MachinePool with its machines,
// in one shape for all kinds and both API versions, so that one gate serves them all.
type group struct {
	ref       fleet.Ref
	meta      kube.Meta
	replicas  int
	spec      machineSpec
	paused    bool
	onDelete  bool // it replaces a machine only when someone deletes it
	minorOnly bool
	status    groupStatus
	sets      []machineSet
	machines  []*machine

	provider provider // of the cluster's control plane
	hosted   *hosted  // nil unless this is a control plane with no Machines
	outgoing []string // Machines that the step under observation must replace

	templateField  string
	writtenVersion string // as its object spells spec.Version
}

func (g group) isControlPlane() bool { return isControlPlane(g.ref.Kind) }

// groups returns the control plane, if there is one, and then the MachineDeployments and the MachinePools, each by name.
func (o objects) groups() []group {
	var groups []group
	for _, d := range o.deployments {
		groups = append(groups, d.group(deploymentKind))
	}
	slices.SortFunc(groups, byName)

	// Ownership is followed by reference, because a label holds only a hash of a long name.
	named := make(map[string]*group, len(groups))
	for i := range groups {
		named[groups[i].ref.Name] = &groups[i]
	}
	bySet := make(map[string]*group, len(o.sets))
	for _, set := range o.sets {
		if g := named[cmp.Or(ownerName(set.Meta, deploymentKind), set.Meta.Labels[deploymentLabel])]; g != nil {
			g.sets = append(g.sets, set)
			bySet[set.Meta.Name] = g
		}
	}
	var controlPlaneMachines []*machine
	for _, m := range slices.SortedFunc(slices.Values(o.machines), byAge) {
		if _, ok := m.Meta.Labels[controlPlaneLabel]; ok {
			controlPlaneMachines = append(controlPlaneMachines, m)
		} else if g := cmp.Or(bySet[ownerName(m.Meta, "MachineSet")], named[m.Meta.Labels[deploymentLabel]]); g != nil {
			g.machines = append(g.machines, m)
		}
	}

	groups = append(groups, o.poolGroups()...)
	if o.controlPlane != nil {
		groups = slices.Insert(groups, 0, o.controlPlaneGroup(controlPlaneMachines))
	}
	for i := range groups {
		groups[i].provider, groups[i].minorOnly = o.provider(), o.picksPatch()
	}
	return groups
}

// picksPatch reports whether the cluster's owner or its control plane picks the patch, so that only minors can be compared.
func (o objects) picksPatch() bool { return o.minorOnly || o.provider().minorOnly }

func (d deployment) group(kind string) group {
	return group{
		ref:            refTo(d.APIVersion, kind, d.Meta),
		meta:           d.Meta,
		replicas:       d.Spec.Replicas,
		spec:           d.Spec.Template.Spec,
		paused:         d.Spec.Paused,
		onDelete:       cmp.Or(d.Spec.Strategy, d.Spec.Rollout.Strategy).Type == "OnDelete",
		status:         d.Status,
		writtenVersion: d.Spec.Template.Spec.Version,
		templateField:  "spec.template.spec.infrastructureRef.name",
	}
}

// outside reports whether the step's plan leaves the group out.
func (g group) outside(step fleet.Step) bool {
	if g.ref.Kind == poolKind {
		return !slices.Contains(step.Pools, g.ref.String())
	}
	return slices.Contains(step.Excludes, g.ref.String())
}

func versionField(kind string) string {
	if isControlPlane(kind) {
		return "spec.version"
	}
	return "spec.template.spec.version"
}

func refTo(apiVersion, kind string, meta kube.Meta) fleet.Ref {
	return fleet.Ref{APIVersion: apiVersion, Kind: kind, Namespace: meta.Namespace, Name: meta.Name, UID: meta.UID}
}

func byName(a, b group) int { return strings.Compare(a.ref.Name, b.ref.Name) }

func byAge(a, b *machine) int {
	return cmp.Or(a.Meta.Created.Compare(b.Meta.Created.Time), strings.Compare(a.Meta.Name, b.Meta.Name))
}

// filter returns a new slice of the items that keep accepts.
func filter[T any](items []T, keep func(T) bool) []T {
	return slices.DeleteFunc(slices.Clone(items), func(item T) bool { return !keep(item) })
}

func machineNames(machines []*machine) (names []string) {
	for _, m := range machines {
		names = append(names, m.Meta.Name)
	}
	return names
}
