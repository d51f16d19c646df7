package eksa

import "slipway/internal/fleet"

// What preflight looks for.
var (
	CauseBundle = fleet.DefineCause("eksa-bundle", "EKS Anywhere's bundle lacks the target",
		"Upgrade the management components, move the cluster to an eksaVersion whose bundle has that minor, and retry. EKS Anywhere would accept the version, fail, and refuse to go back.")
	CauseLicense = fleet.DefineCause("eksa-license", "EKS Anywhere needs a license for the target",
		"That minor is past standard support. Set the Cluster's licenseToken to a valid token of its own, and retry.")
	CauseTemplateRef = fleet.DefineCause("tinkerbell-template", "A Tinkerbell template would ignore the image",
		"With a templateRef, Tinkerbell streams the image that the TinkerbellTemplateConfig names. Remove the templateRef, so that osImageURL counts, and request the upgrade again.")
)
