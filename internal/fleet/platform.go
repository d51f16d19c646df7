package fleet

import (
	"slices"
	"strings"

	"slipway/internal/input"
)

// Platform says whether a cluster's machines run on AWS.
type Platform int

// The platforms.
const (
	PlatformUnknown Platform = iota
	PlatformAWS
	PlatformOther
)

// Platform goes by the kinds of its machine templates, and the provider IDs of its Nodes.
func (c Cluster) Platform(nodes []Node) Platform {
	var providers []string
	for _, g := range c.Source.Groups {
		providers = append(providers, input.Keyword(g.TemplateKind))
	}
	for _, n := range nodes {
		providers = append(providers, n.Provider)
	}
	// K3s and RKE2 put their own name in a provider ID, wherever they run.
	providers = slices.DeleteFunc(providers, func(p string) bool { return p == "" || p == "k3s" || p == "rke2" })
	switch {
	case c.Hosted.VPCID != "", slices.ContainsFunc(providers, func(p string) bool { return strings.HasPrefix(p, "aws") }):
		return PlatformAWS
	case len(providers) > 0:
		return PlatformOther
	}
	return PlatformUnknown
}
