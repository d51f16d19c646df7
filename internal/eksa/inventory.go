package eksa

import "slipway/internal/fleet"

// Kind is that of a discovered cluster that an EKS Anywhere Cluster owns.
const Kind fleet.Kind = "eks-anywhere"

var info = fleet.KindInfo{
	Kind: Kind, Name: "EKS Anywhere", OwnCalendar: true,
	ObjectNames: map[string]string{Clusters.Group + "/Cluster": "EKS Anywhere Cluster"},
}

// Info describes the kind.
func (Driver) Info() fleet.KindInfo { return info }

var supportWarnings = map[fleet.SupportState]string{
	fleet.SupportEnding:   "EKS Anywhere's standard support for Kubernetes %s ends on %s",
	fleet.SupportExtended: "Kubernetes %s is in EKS Anywhere's extended support, which needs a license and ends on %s",
	fleet.SupportEnded:    "EKS Anywhere's support for Kubernetes %s ended on %s",
}

// Describe says how long a cluster is supported, and how it is upgraded. Its groups are in its Source.
func (d Driver) Describe(c fleet.Cluster, _ []fleet.Node) fleet.Inventory {
	return fleet.Inventory{
		Support:     fleet.SupportTerms{SupportDates: d.Lifecycle.ByKind[Kind].Dates(c.Version), Warnings: supportWarnings},
		PatchPicker: "EKS Anywhere's bundle",
		Writes:      "Slipway writes only to its EKS Anywhere Cluster, and to new machine configs.",
		Form: fleet.RequestForm{
			ImageHint: "Needed where a machine config pins an image. Slipway copies the config.", TemplateHint: "A machine config that you made.", NeedsImages: true,
		},
	}
}
