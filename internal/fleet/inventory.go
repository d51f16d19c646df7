package fleet

import (
	"cmp"
	"time"
)

// Inventory is a driver's description of a cluster, in terms that suit every kind.
// It is built when it is needed and never stored, so it follows the config at once.
type Inventory struct {
	Title    string // the heading above the facts
	Facts    []Fact
	Groups   []NodeGroup // groups that the driver reads itself; Cluster API's groups are in the cluster's Source
	Addons   []string
	Findings []Finding
	// GroupsTitle and TemplateTitle are the service's own names for its groups, and for their templates. Each has a default.
	GroupsTitle, TemplateTitle string
	// NodeManagers gives a display name to each Node.Manager, the empty one included. It is nil where Nodes differ only by role.
	NodeManagers map[Manager]string

	Support SupportTerms // used only if KindInfo.OwnCalendar is set

	// PatchPicker names what picks the patch, if a request gives only the minor.
	PatchPicker string
	// CatchUpFirst is set if groups that are behind must catch up before the control plane moves on.
	CatchUpFirst bool
	// HasClass is set if a ClusterClass passes changes down to the groups.
	HasClass bool
	// ChecksOwner is set if the driver checks each resource's owner before it writes. Tool is then the owner of the control plane.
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
	Image      string // the service's name for a line of images
	Size       int
	Behind     bool // it, or one of its Nodes, is at another minor than the control plane

	Template, TemplateVersion string // what its machines are made from; empty if it has none
	OwnImage                  bool   // its template names its image, so only a new version of the template patches it

	Arch    string
	Systems []NodeInfo // what its Nodes run, each once and sorted; nil if Describe got no Nodes
	Release string     // the release of Image that it runs; with OwnImage, the image's ID or name

	// Recommended is the release that the service recommends for its minor. If it is empty, ReleaseProblem says why.
	Recommended    string
	RecommendedAt  time.Time // when that was published; zero if not known
	ReleaseProblem string
}

func (g NodeGroup) String() string { return g.Kind + " " + g.Name }

// RequestForm is what a driver adds to the form that requests an upgrade.
type RequestForm struct {
	// Versions are the suggested targets, and VersionHint explains them. If empty, the form suggests versions from the fleet.
	Versions    []string
	VersionHint string

	ImageHint    string // the hint for each group's image field
	TemplateHint string // the hint for a user's own template; if empty, the form shows the current template
	NeedsImages  bool   // almost every request needs an image, for managed etcd too

	Sections []FormSection
}

// FormSection is a group of request fields. A section with a Title is collapsed until it is used.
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

// Inventory describes the cluster. For a hosted cluster it uses the hosting service's driver, even if Cluster API upgrades it.
func (c Cluster) Inventory(nodes []Node) Inventory { return c.describe(c.describedAs(), nodes) }

// UpgradeInventory describes the cluster using the driver that upgrades it.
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
