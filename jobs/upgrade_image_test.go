package jobs_test

import (
	"testing"

	"slipway/internal/fleet"
	capisim "slipway/internal/sandbox/capi"
)

func TestAnUnknownProviderIsBlockedUntilTheRequestNamesItsTemplates(t *testing.T) {
	const kind = "FakeMachineTemplate"
	v := newFixture(t).request("v1beta2", prod(func(s *capisim.ClusterSpec) { s.TemplateKind, s.Image = kind, "os-"+oldVersion }), fleet.Request{})
	v.requireFinding(fleet.CauseImage, fleet.Blocker, kind+" prod-a", "workerTemplates", "machineTemplates")
	v.decide(fleet.Cancel)

	v.management.Put(kind, "default", "mine", `{"spec":{"template":{"spec":{"image":"os-`+newVersion+`"}}}}`)
	v = v.submit(fleet.Request{Options: fleet.Options{ControlPlaneTemplate: "mine", WorkerTemplates: map[string]string{"a": "mine", "b": "mine"}}})
	v.requireFinding(fleet.CauseImage, fleet.Unchecked, kind+" mine")
	v.decide(fleet.Approve)
	v.awaitState(fleet.Succeeded)
	v.requireRolls("control-plane", "a", "b")
}

func TestEKSAnywhereSwitchesToAMachineConfigThatTheUserMade(t *testing.T) {
	t.Parallel()
	for version, image := range map[string]string{newVersion: "rhel-kube-1-34", oldVersion: "rhel-kube-1-33"} {
		t.Run(version, func(t *testing.T) {
			v := newFixture(t).discover("v1beta2", prod(onVSphere))
			v.management.Put("VSphereMachineConfig", "default", "mine", `{"spec":{"template":"`+image+`","osFamily":"redhat"}}`)
			v = v.submit(fleet.Request{Version: parsed(version), Options: fleet.Options{
				ControlPlaneTemplate: "mine", WorkerTemplates: map[string]string{"a": "mine", "b": "mine"},
			}})
			v.requireFinding(fleet.CauseImage, fleet.Pass, "agrees")
			v.decide(fleet.Approve)
			v.requireAnywhereSuccess("", "")
			v.requireRolls("control-plane", "a", "b")
			requireEqual(t, "the writes", len(v.management.Writes()), map[string]int{newVersion: 4, oldVersion: 3}[version])
		})
	}
}

func TestARolloutLeavesOutAClusterWhoseGroupsHaveDifferentImages(t *testing.T) {
	c := newFixture(t, hasCatalog).gather(in("1", "x", pinsImage))
	c.management.Edit("AWSMachineTemplate", "default", "x-a", `{"spec":{"template":{"spec":{"ami":{"id":"ami-other"}}}}}`)
	c.preview(fleet.RolloutRequest{Waves: waves(1, "1")}).awaitRollout(fleet.Failed, "every cluster is left out")
	requireWords(t, c.member("x").LeftOut, "the catalog's image", "ami-other of x-a", "of x-cp")
}
