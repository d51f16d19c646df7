package jobs_test

import (
	"encoding/base64"
	"fmt"
	"strings"
	"testing"

	"slipway/internal/eksa"
	"slipway/internal/fleet"
	"slipway/internal/sandbox/anywhere"
	capisim "slipway/internal/sandbox/capi"
)

// bundle gives the release's Bundles these minors, all with one end of standard support.
func (v upgradeFixture) bundle(standardEnd string, minors ...string) {
	var entries []string
	for _, minor := range minors {
		entries = append(entries, fmt.Sprintf(`{"kubeVersion":%q,"endOfStandardSupport":%q}`, minor, standardEnd))
	}
	v.management.Put("Bundles", anywhere.SystemNamespace, anywhere.BundlesName, `{"spec":{"versionsBundles":[`+strings.Join(entries, ",")+`]}}`)
}

func TestABundleThatLacksTheMinorHoldsTheWriteThatTheWebhookWouldAccept(t *testing.T) {
	v := newFixture(t, knowsReleases).discover("v1beta2", prod(onVSphere))
	v.bundle("2999-01-01", "1.32", "1.33")
	v = v.submit(newVSphereImage)
	v.decide(fleet.Approve)
	v.requireHeld("bundle lacks 1.34", "Bundles eksa-system/"+anywhere.BundlesName+": has only 1.32, 1.33")

	v.override()
	v.awaitUpgrade("the failure that it would have spared", func(u fleet.Upgrade) bool {
		return strings.Contains(u.Status, "1.34 is not supported by bundles manifest")
	})
}

func TestEKSAnywherePassesWithoutRegardToWhatItWritesItself(t *testing.T) {
	v := newFixture(t, knowsReleases).discover("v1beta2", prod(onVSphere, at132))
	v.management.SetClusterAPI("v1.9.4")
	v.management.Edit(kindControlPlane, anywhere.SystemNamespace, "prod",
		`{"spec":{"kubeadmConfigSpec":{"preKubeadmCommands":["v1.32.9"],"clusterConfiguration":{"apiServer":{"extraArgs":[{"name":"cloud-provider","value":"external"}]}}}}}`)
	v = v.askOnceSettled(fleet.Request{Version: to133.Version, Images: fleet.Images{Default: anywhere.Provider("vsphere").Image("v1.33.5")}})
	v.requireNoBlocker()
	for _, cause := range []fleet.Cause{eksa.CauseBundle, eksa.CauseLicense, fleet.CauseRemovedFlag} {
		v.requireFinding(cause, fleet.Pass)
	}
}

func TestAMinorPastStandardSupportNeedsALicenseThatIsNeverShown(t *testing.T) {
	token := func(end string) string {
		return "e30." + base64.RawURLEncoding.EncodeToString([]byte(`{"endValidity":"`+end+`T00:00:00Z"}`)) + ".hunter2"
	}
	v := newFixture(t, knowsReleases).discover("v1beta2", prod(onVSphere))
	v.bundle("2020-01-31", "1.33", "1.34")
	for _, c := range []struct {
		token   string
		outcome fleet.Outcome
		words   string
	}{
		{"", fleet.Blocker, "spec.licenseToken of the EKS Anywhere Cluster prod: is not set"},
		{token("2021-02-03"), fleet.Blocker, "expired on 2021-02-03"},
		{"hunter2", fleet.Unchecked, "cannot be read"},
		{token("2999-01-01"), fleet.Pass, "the cluster has one"},
	} {
		v.management.Edit(kindAnywhere, "default", "prod", fmt.Sprintf(`{"spec":{"licenseToken":%q}}`, c.token))
		v = v.askOnceSettled(newVSphereImage)
		v.requireFinding(eksa.CauseLicense, c.outcome, "ended on 2020-01-31", c.words)
		if all := fmt.Sprint(v.upgrade()); strings.Contains(all, "hunter2") {
			t.Errorf("the token is shown: %s", all)
		}
		v.decide(fleet.Cancel)
	}
}

func TestABundleThatMayNotBeReadNamesTheRule(t *testing.T) {
	v := newFixture(t).discover("v1beta2", prod(onVSphere))
	v.management.Forbid("eksareleases")
	v = v.submit(newVSphereImage)
	v.requireFinding(eksa.CauseBundle, fleet.Unchecked, "verb get, resource eksareleases")
	v.requireFinding(eksa.CauseLicense, fleet.Unchecked)
}

func TestEKSAnywheresOwnFlagsAreDroppedOrBlock(t *testing.T) {
	v := newFixture(t, knowsReleases).discover("v1beta2", prod(onVSphere, at132))
	const args, gates = "spec.controlPlaneConfiguration.apiServerExtraArgs", "spec.workerNodeGroupConfigurations[name=b].kubeletConfiguration.featureGates"
	v.set(kindAnywhere, "prod", args+".cloud-provider", "external")
	v.set(kindAnywhere, "prod", gates+".CPUManager", "true")
	v.set(kindAnywhere, "prod", gates+".SidecarContainers", "false")
	v = v.askOnceSettled(fleet.Request{Version: to133.Version, Images: fleet.Images{Default: anywhere.Provider("vsphere").Image("v1.33.5")}})
	v.decide(fleet.Approve)
	v.requireHeld("the feature gate SidecarContainers in " + gates)

	v.set(kindAnywhere, "prod", gates+".SidecarContainers", "")
	v.decide(fleet.Retry)
	v.requireAnywhereSuccess("", "")
	requireEqual(t, "what is left", v.field(kindAnywhere, "prod", args)+v.field(kindAnywhere, "prod", gates), "")
}

func TestATinkerbellTemplateThatLacksTheImageBlocks(t *testing.T) {
	const metal = anywhere.Provider("tinkerbell")
	v := newFixture(t, knowsReleases).discover("v1beta2", prod(func(s *capisim.ClusterSpec) { s.EKSAnywhere = string(metal) }))
	streams := func(version string) {
		v.management.Put("TinkerbellTemplateConfig", "default", "own", `{"spec":{"template":{"tasks":[{"actions":[{"environment":{"IMG_URL":"`+metal.Image(version)+`"}}]}]}}}`)
	}
	streams(oldVersion)
	v.management.Edit("TinkerbellMachineConfig", "default", "prod-b", `{"spec":{"templateRef":{"kind":"TinkerbellTemplateConfig","name":"own"}}}`)
	v = v.askOnceSettled(withImage(metal.Image(newVersion)))
	v.requireFinding(eksa.CauseTemplateRef, fleet.Blocker, "TinkerbellMachineConfig prod-b: its templateRef names TinkerbellTemplateConfig own")
	requireEqual(t, "the culprits", len(v.upgrade().Preflight.Blockers()[0].Objects), 1)
	v.decide(fleet.Approve)
	v.requireHeld()

	streams(newVersion)
	v.decide(fleet.Retry)
	v.requireAnywhereSuccess("", "")
}
