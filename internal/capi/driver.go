package capi

import (
	"context"
	"time"

	"slipway/internal/fleet"
	"slipway/internal/kube"
	"slipway/internal/machineimage"
	"slipway/internal/preflight"
)

// Driver upgrades clusters with a supported control plane provider. It writes to the topmost object that sets the version:
// the owner (a ClusterClass topology, or an object outside Cluster API) if there is one, and otherwise each group.
// It keeps no state: each call but Peek reads what it needs from the API server.
type Driver struct {
	Clients       *kube.Clients
	OwnerResolver OwnerResolver // nil for clusters that nothing owns from outside Cluster API
	// Guard, if set, is called on every read. It returns why this driver must not write to the cluster, or "".
	Guard func(context.Context, *kube.Client, fleet.Source) (refusal string, err error)
	// ImageFields are the config's image fields, in addition to the built-in ones.
	ImageFields machineimage.Kinds
	Lifecycle   fleet.Lifecycle
}

// Plan computes every write that the request needs. It stores nothing.
func (d Driver) Plan(ctx context.Context, t fleet.Target, request fleet.Request) (fleet.Plan, error) {
	m, err := connect(ctx, d.Clients, t)
	if err != nil {
		return fleet.Plan{}, err
	}
	p := d.planner(ctx, m, request)
	if p.objects, err = d.read(ctx, m, t.Cluster); err != nil {
		return fleet.Plan{}, err
	}
	plan, err := p.plan(time.Now())
	if err == nil {
		err = m.dryRunImages(ctx, p, plan)
	}
	if err == nil {
		err = m.showAsApplied(ctx, &plan)
	}
	if err == nil {
		err = m.locateEdits(ctx, &plan)
	}
	if err == nil && (p.owner != nil || p.controlPlaneKind() != kubeadmKind) {
		err = m.dryRun(ctx, plan)
	}
	return plan, err
}

func (d Driver) planner(ctx context.Context, m management, request fleet.Request) *Planner {
	return &Planner{
		Request:   request,
		Lifecycle: d.Lifecycle,
		config:    func(g group) (preflight.Config, error) { return m.readConfig(ctx, g) },
		template:  func(t Template) (template, error) { return m.findTemplate(ctx, t) },
		mayPatch:  func(r fleet.Ref) error { return m.mayPatch(ctx, r) },
	}
}

// Info describes the kind.
func (Driver) Info() fleet.KindInfo { return fleet.KindInfo{Kind: fleet.CAPI, Name: "Cluster API"} }

// Describe says how a cluster is upgraded. Its groups are in its Source.
func (Driver) Describe(c fleet.Cluster, _ []fleet.Node) fleet.Inventory {
	inventory := fleet.Inventory{
		Writes: "Slipway writes to the control plane and to each group directly.",
		Form:   fleet.RequestForm{ImageHint: "Needed where a template or a variable pins an image. No template is edited in place."},
	}
	if c.Source.Owner != "" {
		inventory.HasClass, inventory.Writes = true, "Slipway writes to the Cluster's topology, and releases one group at a time."
	}
	if c.Source.MinorOnly {
		inventory.PatchPicker = "the control plane's provider"
	}
	return inventory
}
