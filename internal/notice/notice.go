// Package notice decides which receivers are notified of which events, and when a delivery is retried. It does no I/O.
package notice

import (
	"slices"
	"time"

	"slipway/internal/display"
	"slipway/internal/fleet"
	"slipway/internal/selector"
)

// EventType is a kind of event that people can be told about.
type EventType string

// The event types.
const (
	OnApprovalNeeded EventType = "approval-needed"
	OnCommitNeeded   EventType = "commit-needed"
	OnMerged         EventType = "merged"
	OnStalled        EventType = "stalled"
	OnFailed         EventType = "failed"
	OnFinished       EventType = "finished"
	OnHalted         EventType = "halted"
	OnUnreachable    EventType = "unreachable"
	OnReachable      EventType = "reachable"
	OnReadiness      EventType = "readiness" // the weekly summary
	OnTest           EventType = "test"      // goes only to the receiver that is tested
)

// EventTypes lists the types that a receiver can subscribe to.
var EventTypes = []EventType{OnApprovalNeeded, OnCommitNeeded, OnMerged, OnStalled, OnFailed, OnFinished, OnHalted, OnUnreachable, OnReachable, OnReadiness}

// announced maps each audit action that raises a notice to its event type and the end of its title.
var announced = map[string]struct {
	eventType EventType
	titleEnd  string
}{
	"upgrade.request":         {OnApprovalNeeded, "needs approval"},
	"upgrade.hold":            {OnApprovalNeeded, "needs approval"},
	"rollout.hold":            {OnApprovalNeeded, "needs approval"},
	"upgrade.commit":          {OnCommitNeeded, "is waiting for your change"},
	"upgrade.remind":          {OnCommitNeeded, "is still waiting for your change"},
	"upgrade.pull-open":       {OnCommitNeeded, "has opened a pull request"},
	"upgrade.pull-failing":    {OnCommitNeeded, "has a pull request whose checks fail"},
	"upgrade.pull-merged":     {OnMerged, "has had its pull request merged"},
	"upgrade.stall":           {OnStalled, "has stalled"},
	"upgrade.needs-attention": {OnFailed, "needs attention"},
	"upgrade.fail":            {OnFailed, "has failed"},
	"rollout.fail":            {OnFailed, "has failed"},
	"upgrade.succeed":         {OnFinished, "has finished"},
	"rollout.succeed":         {OnFinished, "has finished"},
	"rollout.halt":            {OnHalted, "has halted"},
	"cluster.unreachable":     {OnUnreachable, "is unreachable"},
	"cluster.missing":         {OnUnreachable, "is missing"},
	"cluster.reachable":       {OnReachable, "is back"},
}

// TypeOf returns the type of an event, or "" if it raises no notice.
func TypeOf(e fleet.Event) EventType { return announced[e.Action].eventType }

// Notice is the content of a notification. Its title and message may contain text from a cluster.
type Notice struct {
	EventType EventType `json:"occasion"`
	At        time.Time `json:"at"`
	Actor     string    `json:"actor"`
	Title     string    `json:"title"` // as in "The upgrade of prod-1 has stalled"
	Message   string    `json:"message"`
	Path      string    `json:"path"` // the path of the page to link to

	ClusterID   string `json:"clusterId,omitempty"`
	ClusterName string `json:"clusterName,omitempty"`
	UpgradeID   string `json:"upgradeId,omitempty"`
	RolloutID   string `json:"rolloutId,omitempty"`

	PullRequestURL string `json:"pullRequestUrl,omitempty"` // safe to link to

	// Only the weekly summary has these. Its lines may contain text from a cluster.
	Details   []string       `json:"details,omitempty"`
	Readiness *VerdictCounts `json:"readiness,omitempty"`
}

// New returns the notice for an event. The rollout is only used for the title of a rollout event.
func New(e fleet.Event, rollout fleet.Rollout) Notice {
	subject, path := "The cluster "+e.ClusterName, "/clusters/"+e.ClusterID
	switch {
	case e.UpgradeID != "":
		subject, path = "The upgrade of "+e.ClusterName, "/upgrades/"+e.UpgradeID
	case e.RolloutID != "":
		subject, path = subjectOf(rollout), "/rollouts/"+e.RolloutID
	}
	return Notice{
		EventType: TypeOf(e), At: e.At, Actor: e.Actor, Title: subject + " " + announced[e.Action].titleEnd, Message: e.Message, Path: path,
		ClusterID: e.ClusterID, ClusterName: e.ClusterName, UpgradeID: e.UpgradeID, RolloutID: e.RolloutID, PullRequestURL: display.Link(e.PullRequest),
	}
}

func subjectOf(r fleet.Rollout) string {
	name := ""
	if r.Name != "" {
		name = " “" + r.Name + "”"
	}
	switch {
	case r.Reverts != "":
		return "The rollout" + name
	case r.Patch:
		return "The patch rollout" + name
	}
	return "The rollout" + name + " of " + r.Version
}

// ReceiverKind is the format that a receiver takes.
type ReceiverKind string

// The kinds of receiver.
const (
	Slack   ReceiverKind = "slack"   // an incoming webhook of Slack, or of a chat that takes the same
	Webhook ReceiverKind = "webhook" // signed JSON
)

// ReceiverKinds lists every kind of receiver.
var ReceiverKinds = []ReceiverKind{Slack, Webhook}

// Receiver is a destination for notices. It holds no URL, since a chat webhook's URL is a credential.
type Receiver struct {
	Name       string
	Kind       ReceiverKind
	EventTypes []EventType
	Selector   selector.Selector
}

// Wants reports whether the receiver subscribes to the event type, and its selector matches any of the clusters' labels.
// Subscribing to OnUnreachable includes OnReachable.
func (r Receiver) Wants(o EventType, clusters []map[string]string) bool {
	asked := slices.Contains(r.EventTypes, o) || o == OnReachable && slices.Contains(r.EventTypes, OnUnreachable)
	return asked && slices.ContainsFunc(clusters, r.Selector.Matches)
}
