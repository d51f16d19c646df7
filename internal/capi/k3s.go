package capi

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"slipway/internal/fleet"
	"slipway/internal/preflight"
)

// k3sSpec is a KThreesConfigSpec. A version in it wins over the Machine's.
type k3sSpec struct {
	Version string `json:"version"`
}

// checkK3sVersions blocks on a k3s config that would install another version than the plan's on new machines.
func (m management) checkK3sVersions(ctx context.Context, o objects, plan fleet.Plan) ([]fleet.Result, error) {
	var pinned, unread []fleet.Offender
	for _, g := range o.groups() {
		if !slices.ContainsFunc(plan.Steps, func(s fleet.Step) bool { return s.Subject().String() == g.ref.String() }) {
			continue
		}
		place, version, err := m.readK3sVersion(ctx, o, g)
		if why, err := preflight.Gap(err); err != nil {
			return nil, err
		} else if why != "" {
			unread = append(unread, fleet.Offender{Name: g.ref.String(), Detail: why})
		} else if version != "" && version != plan.To {
			pinned = append(pinned, fleet.Offender{Name: g.ref.String(), Detail: place + " sets the version " + version + ": remove that field"})
		}
	}
	var results []fleet.Result
	if len(pinned) > 0 {
		results = append(results, fleet.NewResult(fleet.CauseOldVersion, fleet.Blocker, "New machines would install another version of k3s than "+plan.To, pinned...))
	}
	if len(unread) > 0 {
		results = append(results, fleet.NewResult(fleet.CauseOldVersion, fleet.Unchecked, "Not every k3s config could be checked for a version of its own", unread...))
	}
	return results, nil
}

// readK3sVersion returns the version that the group's k3s config sets, which is "" if there is none.
func (m management) readK3sVersion(ctx context.Context, o objects, g group) (place, version string, err error) {
	r := g.spec.Bootstrap.Config
	if g.isControlPlane() {
		return "spec.kthreesConfigSpec", o.controlPlane.Spec.K3s.Version, nil
	} else if !strings.HasPrefix(r.Kind, "KThreesConfig") {
		return "", "", nil
	}
	config, err := m.findTemplate(ctx, templateAt(r, g.ref.Namespace))
	return r.Kind + " " + r.Name, cmp.Or(config.get("spec.template.spec.version"), config.get("spec.version")), err
}
