package jobs_test

import (
	"fmt"
	"strings"
	"testing"

	"slipway/internal/eks"
	"slipway/internal/eks/ekstypes"
	"slipway/internal/fault"
	"slipway/internal/fleet"
	awssim "slipway/internal/sandbox/aws"
)

const watcher = "amazon-cloudwatch-observability"

func addonVersions(name, version string) fleet.Options {
	return fleet.Options{Fields: ekstypes.Options{AddonVersions: map[string]string{name: version}}.Fields()}
}

func (w *fixture) withAddon(addon awssim.EKSAddon, releases ...awssim.AddonVersion) eksFixture {
	w.aws.SetAddonVersions(addon.Name, releases...)
	return w.importEKS(awssim.EKSSpec{Groups: oneGroup, Addons: []awssim.EKSAddon{addon}})
}

// As reported in ministryofjustice/analytical-platform#9786, where an upgrade took an add-on to its next major.
func TestAnAddonCrossesAMajorOnlyWhenItIsAskedTo(t *testing.T) {
	f := newFixture(t).withAddon(awssim.EKSAddon{Name: watcher}, release("v4.8.0-eksbuild.1", "1.33*", "1.34"), release("v5.0.0-eksbuild.1", "1.33", "1.34*"))
	f = f.submit("1.34", fleet.Options{})
	requireEqual(t, "the finding", f.finding(eks.CauseAddon, fleet.Pass), "Every EKS-managed add-on supports v1.34: ")
	f.decide(fleet.Approve)
	f.requireSuccess(bothUpdates...)

	f = f.submit("1.34", addonVersions(" Amazon-CloudWatch-Observability", " 5.0.0\r\n"))
	requireWords(t, strings.Join(f.upgrade().Plan.Warnings, ""), "to v5.0.0-eksbuild.1, which is another major version")
	f.decide(fleet.Approve)
	f.requireSuccess("1.34", "general 1.34", watcher+" v5.0.0-eksbuild.1")
}

func TestARequestPinsOrKeepsEachAddon(t *testing.T) {
	f := newFixture(t).importEKS(awssim.EKSSpec{Groups: oneGroup})
	f = f.submit("1.34", fleet.Options{Fields: ekstypes.Options{AddonVersions: map[string]string{"vpc-cni": "V1.20.1-eksbuild.3", "coredns": "Keep", "kube-proxy": ""}}.Fields()})
	f.decide(fleet.Approve)
	f.requireSuccess("1.34", "vpc-cni v1.20.1-eksbuild.3", "kube-proxy v1.34.0-eksbuild.2", "general 1.34")
}

func TestAnUnknownAddonOrVersionIsRefusedByName(t *testing.T) {
	f := newFixture(t).importEKS(awssim.EKSSpec{Addons: []awssim.EKSAddon{{Name: "coredns", Version: newDNS}, {Name: "kube-proxy"}}})
	for _, test := range []struct{ addon, version, words string }{
		{"core-dns", "keep", `no EKS-managed add-on named "core-dns": it has coredns and kube-proxy`},
		{"coredns", "latest", `no version "latest" of coredns for v1.34: its newest are v1.12.1-eksbuild.2, `},
		{"coredns", "v1.13.1-eksbuild.1", `no version "v1.13.1-eksbuild.1" of coredns for v1.34`},
		{"coredns", "1.12.3", "several builds"},
		{"coredns", "v1.12.3-eksbuild.9", "would be a downgrade"},
	} {
		_, err := f.try("1.34", addonVersions(test.addon, test.version))
		requireError(t, err, fault.Invalid, test.words)
	}
}

func TestKeepingAnAddonThatDoesNotSupportTheTargetBlocks(t *testing.T) {
	f := newFixture(t).importEKS(withOldDNS()).submit("1.34", addonVersions("coredns", "keep"))
	requireWords(t, f.finding(eks.CauseAddon, fleet.Blocker), "Addon coredns: the plan leaves it at "+oldDNS)
}

func TestAnAddonThatWouldBreakMovesBeforeTheControlPlane(t *testing.T) {
	f := newFixture(t).requestEKS(withOldDNS())
	f.finding(eks.CauseAddon, fleet.Pass)
	f.decide(fleet.Approve)
	f.requireSuccess("coredns "+newDNS, "1.34", "general 1.34")
}

func TestPreflightRunsAgainBetweenAnEarlyAddonAndTheControlPlane(t *testing.T) {
	f := newFixture(t).requestEKS(withOldDNS())
	f.before("Addon", func() { f.eks.SetGroupStatus("general", "DEGRADED") })
	f.decide(fleet.Approve)
	requireWords(t, f.awaitState(fleet.NeedsAttention).Status, "Preflight blocks the control plane", "Nodegroup general: DEGRADED")
	f.requireUpdates("coredns " + newDNS)
	f.override()
	f.requireSuccess("coredns "+newDNS, "1.34", "general 1.34")
}

func TestAConfigurationThatTheNewVersionRefusesBlocksBeforeTheControlPlane(t *testing.T) {
	next := release("v1.1.0", "1.34*")
	next.Settings = []string{"agent"}
	f := newFixture(t).withAddon(awssim.EKSAddon{Name: watcher, Configuration: "agent: {}\napiKey: hunter2"}, release("v1.0.0", "1.33*", "1.34"), next)
	f.aws.Deny("eks:DescribeAddonConfiguration")
	f = f.submit("1.34", fleet.Options{})
	requireWords(t, f.finding(eks.CauseAddonConfig, fleet.Unchecked), "eks:DescribeAddonConfiguration")
	f.aws.Deny()
	f.decide(fleet.Approve)
	u := f.awaitState(fleet.NeedsAttention)
	requireWords(t, f.finding(eks.CauseAddonConfig, fleet.Blocker), watcher+" v1.1.0: $.apiKey is not in the schema")
	requireEqual(t, "the value is stored", strings.Contains(fmt.Sprint(u), "hunter2"), false)
	f.requireUpdates()

	f.override() // to show that preflight was right
	requireWords(t, f.awaitState(fleet.NeedsAttention).Status, "was refused", "$.apiKey is not defined")
	f.decide(fleet.Cancel)
	f = f.submit("1.34", addonVersions(watcher, "keep"))
	f.decide(fleet.Approve)
	f.requireSuccess(bothUpdates...)
}

func TestPreflightSaysWhatANewVersionNewlyRequires(t *testing.T) {
	next := release("v1.1.0", "1.34*")
	next.RequiresConfiguration, next.RequiresIAM = true, true
	f := newFixture(t).withAddon(awssim.EKSAddon{Name: watcher}, release("v1.0.0", "1.33*", "1.34"), next).submit("1.34", fleet.Options{})
	requireWords(t, f.finding(eks.CauseAddonConfig, fleet.Blocker), "v1.1.0: it requires a configuration")
	requireWords(t, f.finding(eks.CauseAddonConfig, fleet.Warn), "newly need IAM permissions", watcher)
}

func TestAnAddonIsJudgedByTheWorkloadsInItsOwnNamespace(t *testing.T) {
	f := newFixture(t).requestEKS(awssim.EKSSpec{Groups: oneGroup, Addons: []awssim.EKSAddon{{Name: "coredns", Namespace: "dns"}}})
	f.eks.Deploy("vcluster", "coredns", 2, 0)
	f.decide(fleet.Approve)
	u := f.requireSuccess("1.34", "coredns "+newDNS, "general 1.34")
	requireWords(t, u.Progress[2].Summary, "with Deployment dns/coredns rolled out")
}

func TestACancelAfterAnEarlyAddonLeavesNoGroupBehind(t *testing.T) {
	f := newFixture(t).requestEKS(withOldDNS())
	f.before("Addon", func() { f.eks.SetGroupStatus("general", "DEGRADED") })
	f.decide(fleet.Approve)
	f.awaitState(fleet.NeedsAttention)
	f.decide(fleet.Cancel)
	u := f.upgrade()
	requireEqual(t, "the groups behind the control plane", len(u.GroupsLeftBehind()), 0)
}

// It shows the version that it failed to reach, so it seems to support the target already.
func TestAnAddonWhoseUpdateFailedIsRepairedBeforeTheControlPlane(t *testing.T) {
	f := newFixture(t).requestEKS(withOldDNS())
	f.eks.FailNext(theDNS, "ConfigurationConflict")
	f.decide(fleet.Approve)
	f.awaitState(fleet.NeedsAttention)
	f.decide(fleet.Cancel)

	f.eks.SetTags(inTerraform)
	f = f.submit("1.34", fleet.Options{})
	requireWords(t, strings.Join(f.upgrade().Plan.Warnings, ""), "The last update of Addon coredns failed")
	f.decide(fleet.Cancel)

	f.eks.SetTags(nil)
	f = f.submit("1.34", fleet.Options{})
	f.decide(fleet.Approve)
	f.requireSuccess("coredns "+newDNS, "coredns "+newDNS, "1.34", "general 1.34")
}
