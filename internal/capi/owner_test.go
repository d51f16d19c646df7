package capi

import (
	"testing"

	"slipway/internal/fleet"
	"slipway/internal/kube"
)

// stubOwner only reports its status.
type stubOwner struct {
	Owner
	status OwnerStatus
}

func (s stubOwner) OwnerStatus() OwnerStatus { return s.status }

func TestNoWriteStartsWhileAnOwnerIsPausedOrAtWork(t *testing.T) {
	owned := func(s OwnerStatus) func(*objects) { return func(o *objects) { o.setOwner(stubOwner{status: s}) } }
	step := controlPlaneStep()
	step.Owned = true
	observeEach(t, oldVersion, step, []observeCase{
		{"it is at rest", owned(OwnerStatus{}), fleet.NotStarted, ""},
		{"it is paused", owned(OwnerStatus{Paused: "the owner is paused"}), fleet.Waiting, "the owner is paused"},
		{"it is behind", owned(OwnerStatus{Behind: "the owner is busy"}), fleet.Waiting, "the owner is busy"},
		{"it has paused the control plane for etcd", func(o *objects) {
			o.addEtcd()
			o.controlPlane.Meta.Annotations[pausedAnnotation] = "true"
			o.setOwner(stubOwner{status: OwnerStatus{Behind: "the owner is busy"}})
		}, fleet.Waiting, "the owner is busy"},
		{"the control plane has a pause that no patch of the owner would lift", func(o *objects) {
			o.controlPlane.Meta.Annotations[pausedAnnotation] = ownAnnotationValue
			o.setOwner(stubOwner{})
		}, fleet.Waiting, "cp is paused"},
	})
}

func TestAStepFindsItsPlaceAmongChangesThatAreNotItsOwn(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		name   string
		git    fleet.Tool
		object kube.Document
		want   writeState
	}{
		{"half of a commit has arrived", "Flux", kube.Document{"version": "2", "image": "a", "hold": "x", "groups": "g"}, writeState{pending: true, missing: "image"}},
		{"someone has lifted the hold", "", kube.Document{"version": "1", "image": "a", "groups": "g"}, writeState{pending: true}},
		{"a group was added after the write", "", kube.Document{"version": "2", "image": "b", "groups": "g, h"}, writeState{}},
	} {
		step := fleet.Step{
			Tool: c.git, Requires: []fleet.Field{{Path: "groups", Value: "g"}},
			Changes: []fleet.Change{{Field: "version", Old: "1", New: "2"}, {Field: "image", Old: "a", New: "b"}, {Field: "hold", Old: "x"}},
		}
		if got := writeStateOf(c.object, step); got != c.want {
			t.Errorf("%s: got %+v, want %+v", c.name, got, c.want)
		}
	}
}

func TestAStepThatAnOwnerPassesToANewEtcdHasDrifted(t *testing.T) {
	t.Parallel()
	o, step := withEtcd(newVersion), etcdStep()
	step.Awaits, step.Object = step.Object, refTo("", "Cluster", metaOf("prod"))
	o.etcd.Meta.UID = "other"
	expect(t, o.observeRoll(step, noon), fleet.Drifted, "EtcdadmCluster etcd was deleted and created again")
}

func TestUnderATopologyOnlyWhatSlipwayWouldWriteCountsAsInGit(t *testing.T) {
	t.Parallel()
	const flux = "kustomize.toolkit.fluxcd.io/name"
	p := classPlanner(t)
	p.controlPlane.Meta.Labels[flux], p.deployments[0].Meta.Labels[flux] = "x", "x"
	p.addWorkers("stray", oldVersion)
	before := p.tool()
	p.deployments[1].Meta.Labels[flux] = "x"
	if after := p.tool(); before != "" || after != "Flux" {
		t.Errorf("got %q and then %q, want Flux only once it has the stray workers", before, after)
	}
}
