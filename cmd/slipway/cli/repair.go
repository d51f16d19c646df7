package cli

import (
	"maps"
	"slices"
	"strings"

	"slipway/handlers/api"
	"slipway/internal/fleet"
)

// describeRepair lists the groups that are stuck or behind, and the command that requests their repair.
func describeRepair(p *printer, clusterID string, r *api.Repair) {
	if r == nil {
		return
	}
	p.section(1, "Unfinished:")
	command := []string{"slipway upgrade request", clusterID, r.Version, when(r.Supersedes != "", "--supersedes "+r.Supersedes)}
	for _, g := range r.Groups {
		p.line("  %s", g.Why)
		switch {
		case !g.Stuck:
		case g.ControlPlane:
			command = append(command, "--control-plane-image IMAGE")
		case g.Kind == fleet.EtcdKind:
			command = append(command, "--etcd-image IMAGE")
		default:
			command = append(command, "--worker-image "+quoted(g.Name+"=IMAGE"))
		}
	}
	command = append(command, when(r.ControlPlaneImage != "", "--control-plane-image "+quoted(r.ControlPlaneImage)),
		when(r.ControlPlaneTemplate != "", "--control-plane-template "+quoted(r.ControlPlaneTemplate)))
	for _, group := range slices.Sorted(maps.Keys(r.WorkerImages)) {
		command = append(command, "--worker-image "+quoted(group+"="+r.WorkerImages[group]))
	}
	for _, group := range slices.Sorted(maps.Keys(r.WorkerTemplates)) {
		command = append(command, "--worker-template "+quoted(group+"="+r.WorkerTemplates[group]))
	}
	p.line("  Continue with: %s", joined(" ", command...))
}

// quoted quotes text as one shell word.
func quoted(text string) string { return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'" }
