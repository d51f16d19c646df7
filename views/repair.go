package views

import (
	"net/url"
	"slices"

	"slipway/internal/fleet"
)

// Repair is the request that a page offers for a stuck or half-done upgrade. The zero Repair means none.
type Repair struct {
	fleet.Repair
	ClusterID string
	RolloutID string // the rollout that must skip the cluster first; empty if there is none
	Refusal   string // why a request would be refused now; empty if it would not
}

func (r Repair) offered() bool { return len(r.Groups) > 0 }

func (r Repair) button() string {
	if r.HasStuckGroup() {
		return "Repair the roll"
	}
	return "Finish the upgrade"
}

func (r Repair) hasEtcd() bool {
	return slices.ContainsFunc(r.Groups, func(u fleet.UnfinishedGroup) bool { return u.Kind == fleet.EtcdKind })
}

// values fills in the request form.
func (r Repair) values() url.Values {
	values := url.Values{"version": {r.Version}, "controlPlaneImage": {r.Images.ControlPlane}, "controlPlaneTemplate": {r.ControlPlaneTemplate}}
	for group, image := range r.Images.Workers {
		values.Set(WorkerImageField+group, image)
	}
	for group, template := range r.WorkerTemplates {
		values.Set(WorkerTemplateField+group, template)
	}
	return values
}

func unfinishedStyle(g fleet.UnfinishedGroup) style {
	if g.Stuck {
		return alarm
	}
	return caution
}

// RequestPath returns the address of a cluster's request form. It names the upgrade
// to supersede, so that a form from the browser's history never cancels a later one.
func RequestPath(clusterID, supersedes string) string {
	if supersedes == "" {
		return ClusterPath(clusterID) + "/request"
	}
	return ClusterPath(clusterID) + "/request?supersedes=" + url.QueryEscape(supersedes)
}

// Request is the request form on a page of its own.
func (v View) Request(c Cluster, supersedes string) Page {
	title := "Request an upgrade"
	if c.Repair.offered() {
		title = c.Repair.button()
	}
	if len(v.Typed) == 0 {
		v.Typed = c.Repair.values()
	}
	return Page{Title: title + " of " + c.Name, Section: "/clusters", Content: v.request(c, title, supersedes)}
}

// clusterState is the state to show. A cluster with an unfinished roll is not stable, snoozed or not.
func clusterState(c fleet.Cluster) string {
	if c.State == fleet.Stable && c.HasUnfinishedRoll() {
		return string(fleet.CheckRoll)
	}
	if c.State == fleet.Upgrading && c.AwaitedTool != "" {
		return awaitingToolState(c.AwaitedTool, c.AwaitsMerge)
	}
	return string(c.State)
}
