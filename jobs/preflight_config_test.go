package jobs_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"slipway/internal/fleet"
	"slipway/internal/kube"
	capisim "slipway/internal/sandbox/capi"
	"slipway/internal/testkit"
)

const apiServerArgs = "spec.kubeadmConfigSpec.clusterConfiguration.apiServer.extraArgs"

// Kubernetes 1.33 took --cloud-provider from the API server.
var to133 = fleet.Request{Version: parsed("v1.33.5")}

func at132(s *capisim.ClusterSpec) { s.Version = "v1.32.9" }

// extraArgs spells names and values as that version of Cluster API does.
func extraArgs(apiVersion string, pairs ...string) string {
	format, brackets := `{"name":%q,"value":%q}`, "[%s]"
	if apiVersion == "v1beta1" {
		format, brackets = "%q:%q", "{%s}"
	}
	var entries []string
	for pair := range slices.Chunk(pairs, 2) {
		entries = append(entries, fmt.Sprintf(format, pair[0], pair[1]))
	}
	return fmt.Sprintf(brackets, strings.Join(entries, ","))
}

func (v upgradeFixture) giveAPIServer(args string) {
	v.management.Edit(kindControlPlane, "default", "prod-cp", `{"spec":{"kubeadmConfigSpec":{"clusterConfiguration":{"apiServer":{"extraArgs":`+args+`}}}}}`)
}

// bootFrom gives a group of workers a bootstrap config of its own name.
func (v upgradeFixture) bootFrom(groupKind, group, kind, spec string) {
	if kind == "KubeadmConfigTemplate" {
		spec = `{"template":{"spec":` + spec + `}}`
	}
	v.management.Put(kind, "default", group, `{"spec":`+spec+`}`)
	v.referTo(groupKind, group, kind)
}

// referTo changes the group's MachineSets too, as if its machines had always booted from that config.
func (v upgradeFixture) referTo(groupKind, group, kind string) {
	patch := fmt.Sprintf(`{"spec":{"template":{"spec":{"bootstrap":{"configRef":{"kind":%q,"name":%q}}}}}}`, kind, group)
	v.management.Edit(groupKind, "default", group, patch)
	api := v.management.Get(groupKind, "default", group).GroupVersionKind().GroupVersion()
	sets := kube.Query{Resource: api.WithResource("machinesets"), Labels: "cluster.x-k8s.io/deployment-name=" + group}
	for _, set := range testkit.Must(kube.List[kube.Document](v.ctx(), testkit.Must(kube.Connect(fleet.Target{Kubeconfig: v.management.Kubeconfig()})), sets)) {
		v.management.Edit("MachineSet", "default", set.Get("metadata.name"), patch)
	}
}

func (v upgradeFixture) requireNoBlocker() {
	v.t.Helper()
	requireEqual(v.t, "the blockers", len(v.upgrade().Preflight.Blockers()), 0)
}

// kubernetes-sigs/cluster-api-provider-vsphere#3365
func TestAFlagThatOnlyNeedsDroppingGoesInTheVersionsPatch(t *testing.T) {
	inBothVersions(t, func(t *testing.T, apiVersion string) {
		v := newFixture(t, knowsReleases).discover(apiVersion, prod(at132))
		v.giveAPIServer(extraArgs(apiVersion, "cloud-provider", "external", "feature-gates", "AppArmor=true,Other=true", "v", "2"))
		v = v.askOnceSettled(to133)
		v.requireFinding(fleet.CauseRemovedFlag, fleet.Pass, "The plan drops 2 settings", "--cloud-provider")
		v.decide(fleet.Approve)
		v.awaitState(fleet.Succeeded)
		requireEqual(t, "the flags", v.field(kindControlPlane, "prod-cp", apiServerArgs), extraArgs(apiVersion, "feature-gates", "Other=true", "v", "2"))
		requireEqual(t, "the writes, one for each group", len(v.writes()), 3)
	})
}

func TestAFlagThatIsAddedAfterThePlanHoldsTheFirstWriteUntilItIsGone(t *testing.T) {
	v := newFixture(t, knowsReleases).request("v1beta2", prod(at132), to133)
	v.giveAPIServer(extraArgs("v1beta2", "cloud-provider", "external"))
	v.decide(fleet.Approve)
	v.requireHeld("KubeadmControlPlane prod-cp has the flag --cloud-provider in " + apiServerArgs)
	v.giveAPIServer("null")
	v.decide(fleet.Retry)
	v.awaitState(fleet.Succeeded)
}

func TestAControlPlaneThatIsStuckOnTheFlagIsRepairedByDroppingIt(t *testing.T) {
	v := newFixture(t, knowsReleases).discover("v1beta2", prod(at132))
	v.giveAPIServer(extraArgs("v1beta2", "cloud-provider", "external"))
	v.cluster.StopJoining(true)
	v.management.Edit(kindControlPlane, "default", "prod-cp", `{"spec":{"version":"v1.33.5"}}`)
	v.awaitSource("the roll", func(s fleet.Source) bool { return s.Rolling != "" })
	v.await("the new machine", func() bool { return v.field(kindControlPlane, "prod-cp", "status.replicas") == "2" })
	v = v.submit(to133)
	v.requireNoBlocker()
	v.decide(fleet.Approve)
	v.awaitUpgrade("the drop", func(fleet.Upgrade) bool { return v.field(kindControlPlane, "prod-cp", apiServerArgs) == "" })
	v.cluster.StopJoining(false)
	v.awaitState(fleet.Succeeded)
}

func TestGitIsAskedToDropTheFlagWithTheVersion(t *testing.T) {
	v := newFixture(t, knowsReleases).discover("v1beta2", prod(at132, inGit))
	v.giveAPIServer(extraArgs("v1beta2", "cloud-provider", "external"))
	v = v.askOnceSettled(to133)
	v.requireNoBlocker()
	requireWords(t, v.upgrade().Plan.Steps[0].Commit, "version: v1.33.5", "$patch: delete", "name: cloud-provider")
}

func TestTheConfigOfEachGroupOfWorkersIsChecked(t *testing.T) {
	inBothVersions(t, func(t *testing.T, apiVersion string) {
		v := newFixture(t, knowsReleases).discover(apiVersion, prod(bIsAPool))
		kubelet := func(flag, value string) string {
			return `"joinConfiguration":{"nodeRegistration":{"kubeletExtraArgs":` + extraArgs(apiVersion, flag, value) + `}}`
		}
		v.bootFrom("MachineDeployment", "prod-a", "KubeadmConfigTemplate", `{`+kubelet("cloud-config", "/etc/cloud.conf")+`,
			"preKubeadmCommands":["true","TOKEN=hunter2 install v1.33.5"],"files":[{"path":"/etc/azure.json","contentFrom":{"secret":{"name":"azure"}}}]}`)
		v.bootFrom("MachinePool", "prod-b", "KubeadmConfig", `{`+kubelet("feature-gates", "ElasticIndexedJob=true")+`,
			"ignition":{"containerLinuxConfig":{"additionalConfig":"kubernetes-v1.33.5-x86-64.raw"}},"files":[{"path":"/v","encoding":"base64","content":"djEuMzMuNQ=="}]}`)
		v = v.askOnceSettled(fleet.Request{})
		v.requireFinding(fleet.CauseRemovedFlag, fleet.Blocker,
			"KubeadmConfigTemplate prod-a has the flag --cloud-config in spec.template.spec.joinConfiguration.nodeRegistration.kubeletExtraArgs",
			"KubeadmConfig prod-b has the feature gate ElasticIndexedJob in spec.joinConfiguration")
		v.requireFinding(fleet.CauseOldVersion, fleet.Blocker,
			"prod-a, spec.template.spec.preKubeadmCommands[1]", "prod-b, spec.ignition.containerLinuxConfig.additionalConfig", "prod-b, spec.files[path=/v]")
		v.requireFinding(fleet.CauseOldVersion, fleet.Unchecked, "/etc/azure.json", "Secret azure")
		v.decide(fleet.Approve)
		v.requireHeld()
		if all := fmt.Sprint(v.upgrade(), v.timeline()); strings.Contains(all, "hunter2") {
			t.Errorf("a command is quoted: %s", all)
		}
	})
}

func TestAConfigThatCannotBeReadIsNoPassAndNoBlocker(t *testing.T) {
	v := newFixture(t, knowsReleases).discover("v1beta2", prod())
	v.bootFrom("MachineDeployment", "prod-a", "KubeadmConfigTemplate", `{}`)
	v.referTo("MachineDeployment", "prod-b", "EKSConfigTemplate")
	v.management.Forbid("kubeadmconfigtemplates", "providers") // as under an older manifest
	v = v.askOnceSettled(fleet.Request{})
	for _, cause := range []fleet.Cause{fleet.CauseRemovedFlag, fleet.CauseOldVersion} {
		v.requireFinding(cause, fleet.Unchecked, "verb get, resource kubeadmconfigtemplates", "EKSConfigTemplate prod-b")
	}
	v.requireFinding(fleet.CauseClusterAPI, fleet.Unchecked, "verb list, resource providers")
	v.requireNoBlocker()
}

func TestUnderAClusterClassAFlagBlocksAndAVersionThatItPatchesInDoesNot(t *testing.T) {
	v := newFixture(t, knowsReleases).discover("v1beta2", prod(at132, fromClass))
	v.giveAPIServer(extraArgs("v1beta2", "cloud-provider", "external"))
	v.management.Edit(kindControlPlane, "default", "prod-cp", `{"spec":{"kubeadmConfigSpec":{"preKubeadmCommands":["install v1.32.9"]}}}`)
	v = v.askOnceSettled(to133)
	v.requireFinding(fleet.CauseRemovedFlag, fleet.Blocker, "--cloud-provider", "it comes from ClusterClass")
	v.requireFinding(fleet.CauseOldVersion, fleet.Blocker, "preKubeadmCommands[0]", "it comes from ClusterClass")

	v.management.Put("ClusterClass", "default", v.field("Cluster", "prod", "spec.topology.classRef.name"), `{"spec":{"patches":[{"definitions":[
		{"selector":{"kind":"KubeadmControlPlaneTemplate"},"jsonPatches":[{"valueFrom":{"template":"install {{ .builtin.controlPlane.version }}"}}]}]}]}}`)
	v.giveAPIServer("null")
	v.decide(fleet.Approve)
	v.awaitState(fleet.Succeeded)
	v.requireTold(0, "Preflight blocks")
}

func TestWhatIsPastBlocksNoRequestForTheWorkers(t *testing.T) {
	v := newFixture(t, knowsReleases).discover("v1beta2", prod(at132))
	v.management.Edit(kindControlPlane, "default", "prod-cp", `{"spec":{"version":"v1.33.5","kubeadmConfigSpec":{"preKubeadmCommands":["echo v1.32.9 v1.33.5"]}}}`)
	v.giveAPIServer(extraArgs("v1beta2", "cloud-provider", "aws"))
	v.management.SetClusterAPI("v1.9.4")
	v.await("the control plane", func() bool { return v.field(kindControlPlane, "prod-cp", "status.version") == "v1.33.5" })
	v = v.askOnceSettled(to133)
	v.requireNoBlocker()
	v.requireFinding(fleet.CauseClusterAPI, fleet.Warn, "v1.9.4")
}

func TestAClusterAPIThatIsTooOldHoldsTheFirstWriteUntilItIsUpgraded(t *testing.T) {
	v := newFixture(t, knowsReleases).discover("v1beta1", smallCluster("prod"))
	v.management.SetClusterAPI("v1.10.4")
	v = v.submit(fleet.Request{})
	v.decide(fleet.Approve)
	v.requireHeld("Cluster API v1.10.4 does not support v1.34")
	v.management.SetClusterAPI("v1.11.1")
	v.decide(fleet.Retry)
	v.requireSuccess(bothPatches)
}

func TestARightThatAGateNeedsHoldsTheFirstWrite(t *testing.T) {
	t.Parallel()
	for _, resource := range []string{"nodes", "daemonsets", "deployments", "secrets"} {
		t.Run(resource, func(t *testing.T) {
			v := newFixture(t).request("v1beta2", prod(), fleet.Request{})
			server := v.cluster.Server
			if resource == "secrets" {
				server = v.management.Server
			}
			server.Forbid(resource)
			v.decide(fleet.Approve)
			v.requireHeld("resource " + resource)
			v.requireFinding(fleet.CausePermission, fleet.Blocker, "resource "+resource)
			server.Forbid()
			v.decide(fleet.Retry)
			v.awaitState(fleet.Succeeded)
		})
	}
}

func TestAVersionThatNothingHasIsWarnedOf(t *testing.T) {
	v := newFixture(t, hasCatalog).discover("v1beta2", smallCluster("prod"))
	v.imported(v.sandbox.AddStandalone("other", "v1.34.7+k3s1", 1))
	for version, want := range map[string]bool{"v1.34.99": true, "v1.34.7": false, "v1.33.9": true} {
		v = v.submit(fleet.Request{Version: parsed(version)})
		warned := slices.ContainsFunc(v.upgrade().Preflight.Results, func(r fleet.Result) bool { return r.Cause == fleet.CauseUnknownVersion })
		requireEqual(t, "a warning of "+version, warned, want)
		v.requireNoBlocker()
		v.decide(fleet.Cancel)
	}
	requireEqual(t, "the warnings of the catalog's", len(v.Rules.Catalog.WarnOfUnknown("v1.32.9", nil)), 0)
}

func TestAPreviewWarnsOfAnUnknownVersionAtAnyHop(t *testing.T) {
	c := newFixture(t, hasCatalog).gather(in("1", "near"), in("1", "far", at132))
	c.preview(fleet.RolloutRequest{Version: "v1.34.99", Waves: waves(1, "1")})
	for _, name := range []string{"near", "far"} {
		c.upgradeOf(name).requireFinding(fleet.CauseUnknownVersion, fleet.Warn, "v1.34.99")
	}
	requireEqual(t, "the first hop", testkit.Must(c.DB.Upgrade(c.ctx(), c.upgradeOf("far").id)).Plan.To, oldVersion)
}

func TestAClassesOldImageBlocksUnlessAPatchMayFollowTheVersion(t *testing.T) {
	t.Parallel()
	for patch, want := range map[string]fleet.Outcome{
		`{"definitions":[{"jsonPatches":[{"valueFrom":{"variable":"region"}}]}]}`:                       fleet.Blocker,
		`{"definitions":[{"jsonPatches":[{"valueFrom":{"variable":"builtin.controlPlane.version"}}]}]}`: fleet.Unchecked,
		`{"enabledIf":"{{ eq .builtin.cluster.topology.version .next }}"}`:                              fleet.Unchecked,
		`{"external":{}}`: fleet.Unchecked,
	} {
		t.Run(string(want), func(t *testing.T) {
			v := newFixture(t).discover("v1beta2", prod(fromClass))
			v.management.Edit("AWSMachineTemplate", "default", "prod-cp", `{"spec":{"template":{"spec":{"ami":{"id":"ami-`+oldVersion+`"}}}}}`)
			v.management.Put("ClusterClass", "default", "standard", `{"spec":{"patches":[`+patch+`]}}`)
			v.askOnceSettled(fleet.Request{}).requireFinding(fleet.CauseImage, want, "ClusterClass standard", "ami-"+oldVersion)
		})
	}
}
