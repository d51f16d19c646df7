package capi

import (
	"cmp"
	"context"
	"fmt"
	"regexp"
	"slices"

	appsv1 "k8s.io/api/apps/v1"

	"slipway/internal/fleet"
	"slipway/internal/kube"
	"slipway/internal/preflight"
)

const inventoryGroup = "clusterctl.cluster.x-k8s.io"

// installation is the version of Cluster API's core controller.
type installation struct {
	version fleet.Version
	source  string // the object that it was read from; empty if none has it
	unread  string // why a source could not be read, if so
}

// checkRelease blocks an upgrade to a minor that the installed Cluster API does not support, or by way of one.
func (m management) checkRelease(ctx context.Context, l fleet.Lifecycle, o objects, plan fleet.Plan, hop fleet.Version) ([]fleet.Result, error) {
	installed, err := m.installed(ctx)
	if err != nil {
		return nil, err
	}
	to, _, _ := fleet.ParseTarget(plan.To) // the planner wrote it
	there := o.controlPlane != nil && fleet.MatchesTarget(fullVersion(o.controlPlane.Spec.Version), to.Series())
	result := installed.checkSupport(l, to, there)
	if first := installed.checkSupport(l, hop, there); result.Outcome != fleet.Blocker && first.Outcome == fleet.Blocker {
		result = first
	}
	return []fleet.Result{result}, nil
}

// checkSupport only warns if the control plane already has the minor, since it cannot be downgraded.
func (in installation) checkSupport(l fleet.Lifecycle, to fleet.Version, there bool) fleet.Result {
	var fix string
	result := func(outcome fleet.Outcome, message string, offenders ...fleet.Offender) fleet.Result {
		r := fleet.NewResult(fleet.CauseClusterAPI, outcome, message, offenders...)
		if in.source != "" && outcome != fleet.Pass {
			r.Subject, r.Fix = "Cluster API "+in.version.Series(), fix
		}
		return r
	}
	r, known := l.ClusterAPIRange(in.version)
	// A patch of a current release may come to support a minor that is newer than all of Slipway's data.
	beyond := !slices.ContainsFunc(l.ClusterAPI, func(other fleet.ClusterAPIRelease) bool { return other.Newest.Minor > r.Newest.Minor })
	switch {
	case in.source == "" && in.unread != "":
		return result(fleet.Unchecked, "The version of Cluster API could not be read: "+in.unread)
	case in.source == "":
		return result(fleet.Unchecked, "Neither the core controller's image nor clusterctl's inventory tells the version of Cluster API")
	case !known, beyond && to.Minor > r.Newest.Minor:
		return result(fleet.Unchecked, fmt.Sprintf("Slipway does not know whether Cluster API %s supports %s: look it up, and add it to the config's clusterApiReleases", in.version, to.Series()))
	case r.Supports(to):
		return result(fleet.Pass, fmt.Sprintf("Cluster API %s supports %s", in.version, to.Series()))
	}
	detail := fmt.Sprintf("%s supports %s to %s", in.version, r.Oldest.Series(), r.Newest.Series())
	if to.Minor < r.Oldest.Minor {
		detail += "; only upgrades bring this cluster back into that range, so try one on a copy, and override this"
	} else if i := slices.IndexFunc(l.ClusterAPI, func(next fleet.ClusterAPIRelease) bool {
		return next.Supports(to) && next.Since.Compare(in.version) > 0
	}); i >= 0 {
		detail += fmt.Sprintf("; the next that supports %s is %s", to.Series(), l.ClusterAPI[i].Since)
		fix = "move to " + l.ClusterAPI[i].Since.String()
	}
	outcome := fleet.Blocker
	if there {
		outcome = fleet.Warn
	}
	return result(outcome, fmt.Sprintf("Cluster API %s does not support %s", in.version, to.Series()), fleet.Offender{Name: in.source, Detail: detail})
}

// installed prefers the controller's image, because the inventory goes stale when another tool than clusterctl upgrades it.
func (m management) installed(ctx context.Context) (in installation, err error) {
	deployments := appsv1.SchemeGroupVersion.WithResource("deployments")
	byLabel := kube.Query{Resource: deployments, Labels: "cluster.x-k8s.io/provider=cluster-api"}
	byName := kube.Query{Resource: deployments, Name: "capi-controller-manager"}
	for _, read := range []func() error{
		func() error { return m.readImage(ctx, byLabel, &in) },
		func() error { return m.readImage(ctx, byName, &in) },
		func() error { return m.readInventory(ctx, &in) },
	} {
		why, err := preflight.Gap(read())
		if err != nil || in.source != "" {
			return in, err
		}
		in.unread = cmp.Or(why, in.unread)
	}
	return in, nil
}

// coreImage finds the tag of the core controller's image, in any registry, and with or without a digest.
var coreImage = regexp.MustCompile(`(?:^|/)(?:cluster-api|capi)(?:-controller)?(?:-amd64|-arm64)?:([^@/]+)(?:@|$)`)

func (m management) readImage(ctx context.Context, q kube.Query, in *installation) error {
	type pod struct {
		Containers []struct {
			Image string `json:"image"`
		} `json:"containers"`
	}
	type deployment struct {
		Template withSpec[pod] `json:"template"`
	}
	return kube.Each(ctx, m.client, q, func(d withSpec[deployment]) {
		for _, c := range d.Spec.Template.Spec.Containers {
			if match := coreImage.FindStringSubmatch(c.Image); match != nil {
				in.note(match[1], "Deployment", d.Meta)
			}
		}
	})
}

func (m management) readInventory(ctx context.Context, in *installation) error {
	if len(m.apis[inventoryGroup]) == 0 {
		return nil
	}
	providers, err := m.client.ResourceOf(ctx, inventoryGroup, "Provider", m.apis[inventoryGroup]...)
	if err != nil {
		return err
	}
	return kube.Each(ctx, m.client, kube.Query{Resource: providers}, func(p struct {
		Meta    kube.Meta `json:"metadata"`
		Type    string    `json:"type"`
		Version string    `json:"version"`
	}) {
		if p.Type == "CoreProvider" {
			in.note(p.Version, "Provider", p.Meta)
		}
	})
}

// note keeps the oldest version that can be read.
func (in *installation) note(version, kind string, meta kube.Meta) {
	if v, err := fleet.ParseVersion(version); err == nil && (in.source == "" || v.Compare(in.version) < 0) {
		in.version, in.source = v, kind+" "+meta.Namespace+"/"+meta.Name
	}
}
