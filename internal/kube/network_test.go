package kube

import (
	"testing"

	"slipway/internal/fleet"
)

func TestANodeThatHadNoAgentDoesNotExcuseACNIThatRunsNowhere(t *testing.T) {
	keyWith := func(pods int) string {
		var ds daemonSet
		ds.Status.Desired, ds.Status.Updated, ds.Status.Ready, ds.Status.Available = pods, pods, pods, pods
		issues := Network{nodes: []fleet.Node{{Name: "a", Ready: true}, {Name: "b", Ready: true}}, agents: []daemonSet{ds}}.Issues(fleet.Step{})
		wantEqual(t, len(issues), 1)
		return issues[0].Key
	}
	if keyWith(1) == keyWith(0) {
		t.Error("both have one key")
	}
}
