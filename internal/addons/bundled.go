package addons

import (
	"slices"
	"strings"

	"slipway/internal/fleet"
)

// movedBy returns the distribution that upgrades this build of an add-on along with the cluster, or "".
// Rancher's charts use its builds in other clusters too, so there the cluster's version must name the distribution.
func movedBy(addon string, image reference, c fleet.Cluster) string {
	fromRancher := slices.ContainsFunc([]string{"rancher", "mirrored-", "hardened"}, func(mark string) bool {
		return strings.Contains(image.repository+":"+image.tag, mark)
	})
	switch {
	case strings.Contains(image.tag, "-eksbuild.") && c.IsHosted() && !c.UpgradedByClusterAPI(): // only then does a plan check and move it
		return "the plan for Amazon EKS"
	case strings.Contains(image.tag, "-eksa"):
		return "EKS Anywhere"
	case fromRancher && strings.Contains(c.Version, "+k3s") && addon == "metrics-server":
		return "k3s"
	case fromRancher && strings.Contains(c.Version, "+rke2") && slices.Contains([]string{"calico", "cilium", "ingress-nginx", "metrics-server"}, addon):
		return "RKE2"
	}
	return ""
}
