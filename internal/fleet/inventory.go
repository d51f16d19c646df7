package fleet

import "cmp"

// Inventory is a driver's description of a cluster, in terms that suit every kind.
// It is built when it is needed and never stored, so it follows the config at once.
type Inventory struct {
	Title    string // heads the facts
	Facts    []Fact
	Groups   []NodeGroup // those that the driver reads itself. A management cluster's are in the cluster's Source
	Addons   []string
	Findings []Finding
	// NodeManagers gives a display name to each Node.Manager, the empty one included. It is nil where Nodes differ only by role.
	NodeManagers map[Manager]string

	Support SupportTerms // only with KindInfo.OwnCalendar

	// PatchPicker names what picks the patch, if a request gives only the minor.
	PatchPicker string
	// LevelFirst is set if groups that are behind must catch up before the control plane moves on.
	LevelFirst bool
	// HasClass is set if a ClusterClass passes changes down to the groups.
	HasClass bool
	// ChecksOwner is set if the driver checks who owns each resource before it writes. Tool then owns the control plane.
	ChecksOwner bool
	Tool        Tool
	// Writes says what an upgrade writes to, in a sentence.
	Writes string

	Form RequestForm
}

// Fact is one line of a cluster's details. Only Name and Value are required.
type Fact struct {
	Name, Value string
	Code        bool   // the value is an identifier
	Link        string // a path within Slipway
	Tag         string // a word beside the value
	Note        string // a sentence below it
}

// NodeGroup is a group of workers that a hosted cluster's service manages.
type NodeGroup struct {
	Kind, Name string // as in a plan
	Version    string
	Image      string
	Size       int
	Behind     bool // it, or one of its Nodes, is at another minor than the control plane

	LaunchTemplate, LaunchTemplateVersion string // empty if it has none
}

// RequestForm is what a driver adds to the form that requests an upgrade.
type RequestForm struct {
	// Versions are suggested as targets, and VersionHint explains them. Without them, the form goes by the fleet's versions.
	Versions    []string
	VersionHint string

	ImageHint    string // for the image of every group
	TemplateHint string // for a template that the user made; empty means that the form names the present one
	NeedsImages  bool   // nearly every request gives one, for managed etcd too

	Sections []FormSection
}

// FormSection is a run of request fields. One with a Title is folded until it is used.
type FormSection struct {
	ID, Title     string
	Hint, Warning string
	Fields        []FormField
}

// FormField asks for one value of a field in KindInfo.RequestFields.
type FormField struct {
	Name, Label, Hint string
	Checkbox          bool
}

// Inventory describes the cluster. A hosted one is described by its service's driver, even if Cluster API upgrades it.
func (c Cluster) Inventory(nodes []Node) Inventory { return c.describe(c.describedAs(), nodes) }

// UpgradeInventory describes the cluster as the driver that upgrades it does.
func (c Cluster) UpgradeInventory(nodes []Node) Inventory { return c.describe(c.Kind, nodes) }

func (c Cluster) describedAs() Kind { return cmp.Or(c.Hosted.Kind, c.Kind) }

func (c Cluster) describe(kind Kind, nodes []Node) Inventory {
	if d, found := c.Drivers.find(kind); found {
		return d.Describe(c, nodes)
	}
	return Inventory{}
}

// PicksPatch reports whether the cluster's owner picks the patch, so that a request gives only the minor.
func (c Cluster) PicksPatch() bool { return c.UpgradeInventory(nil).PatchPicker != "" }
