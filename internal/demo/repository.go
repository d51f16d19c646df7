package demo

import (
	"slipway/internal/fleet"
	"slipway/internal/sandbox"
	capisim "slipway/internal/sandbox/capi"
	forgesim "slipway/internal/sandbox/forge"
)

func underFlux(s *capisim.ClusterSpec) {
	s.Flux, s.Version, s.Labels["gitops"] = true, sceneVersion, "flux"
}

// keepInGit puts the Flux cluster's manifests on a stand-in for GitHub, where a visitor merges each pull request.
func (f *Fleet) keepInGit(s *sandbox.Sandbox) {
	f.Forge = s.AddForge(fleet.GitHub)
	f.Forge.Protect(forgesim.Branch, forgesim.Protection{})
	f.Forge.Configure(func(settings *forgesim.Settings) { settings.CI = 4 * s.Tick })
	s.AddFlux(f.Forge, f.GitOps)

	repository := f.Forge.Repository()
	repository.Path, repository.Selector = "clusters", "gitops=flux"
	f.Repositories = fleet.Repositories{repository}
}
