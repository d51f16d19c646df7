package capi

import "slipway/internal/fleet"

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
