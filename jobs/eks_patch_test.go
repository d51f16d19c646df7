package jobs_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"slipway/internal/eks/ekstypes"
	"slipway/internal/fault"
	"slipway/internal/fleet"
	awssim "slipway/internal/sandbox/aws"
	"slipway/internal/testkit"
	"slipway/jobs/clusters"
)

const generalGroup = "Nodegroup general"

// outdatedEKS imports a cluster at 1.33 whose groups are a release behind, and returns the release of AL2023 that it runs and the next.
func (w *fixture) outdatedEKS(spec awssim.EKSSpec) (f eksFixture, old, next string) {
	f = w.addEKS(spec)
	old, next = w.aws.RecommendedRelease("AL2023_x86_64_STANDARD", "1.33"), w.aws.PublishRelease("1.33", 72*time.Hour)
	testkit.Must(f.tryImport())
	return f, old, next
}

// patchTo is a patch with targets, given as pairs of a group's name and its release or launch template version.
func patchTo(pairs ...string) fleet.Request {
	request := fleet.Request{Version: parsed("v1.33.0"), AnyPatch: true, Patch: true, Targets: map[string]fleet.GroupImage{}}
	for i := 0; i < len(pairs); i += 2 {
		image := fleet.GroupImage{TemplateVersion: pairs[i+1]}
		if strings.Contains(pairs[i+1], "-") {
			image = fleet.GroupImage{Image: pairs[i+1]}
		}
		request.Targets["Nodegroup "+pairs[i]] = image
	}
	return request
}

func namedRelease(release string) fleet.Options {
	return fleet.Options{Fields: ekstypes.Options{ReleaseVersions: map[string]string{"General": release}}.Fields()}
}

// plan asks the driver alone, so that the test decides the targets.
func (f eksFixture) plan(request fleet.Request) (fleet.Plan, error) {
	return f.drivers[ekstypes.Kind].Plan(f.ctx(), testkit.Must(f.clusters.Target(f.ctx(), f.named(f.eks.Name))), request)
}

func (f eksFixture) submitRequest(request fleet.Request) eksFixture {
	f.id = testkit.Must(f.upgrades.Request(f.ctx(), operator, f.named(f.eks.Name).ID, request)).ID
	return f
}

// patch requests a patch to the recommended releases, and to the catalog's launch template versions.
func (f eksFixture) patch() eksFixture { return f.submitRequest(fleet.Request{Patch: true}) }

// catalogTemplate adds a version with a new AMI to a group's launch template, and makes it all that the catalog has.
func (f eksFixture) catalogTemplate(group, minor string) string {
	version := f.eks.AddTemplateVersion(group, minor)
	f.reload(func(rules *fleet.Rules) {
		rules.Catalog = fleet.Catalog{{Version: parsed(minor + ".1"), Groups: []fleet.CatalogGroup{{Name: group, TemplateVersion: version}}}}
	})
	return version
}

func (f eksFixture) shownGroups() []fleet.NodeGroup { return f.named(f.eks.Name).Inventory(nil).Groups }

// requireImages wants that many different AMIs among the cluster's Nodes, and returns them.
func (f eksFixture) requireImages(n int) []string {
	f.t.Helper()
	images := f.eks.NodeImages()
	requireEqual(f.t, "the number of AMIs", len(images), n)
	return images
}

func requireAlreadyThere(t *testing.T, err error, want bool) {
	t.Helper()
	if got := fmt.Sprintf("%T", err) == fmt.Sprintf("%T", fleet.AlreadyThere(err)); err == nil || got != want {
		t.Fatalf("got %v, and want already there to be %t", err, want)
	}
}

func TestEachGroupShowsItsReleaseAndTheRecommendedOneOrWhyNot(t *testing.T) {
	w := newFixture(t)
	f, old, next := w.outdatedEKS(withGroups(
		awssim.EKSGroup{Name: "a", Nodes: 2, AMIType: "AL2023_ARM_64_NVIDIA"}, awssim.EKSGroup{Name: "b", AMIType: "BOTTLEROCKET_x86_64_FIPS"},
		awssim.EKSGroup{Name: "c", AMIType: "CUSTOM"}, awssim.EKSGroup{Name: "d", AMIType: "WINDOWS_CORE_2022_x86_64"},
		awssim.EKSGroup{Name: "e", AMIType: "AL2_ARM_64", Version: "1.32"},
	))
	var got []string
	for _, g := range f.shownGroups() {
		got = append(got, fmt.Sprint(g.Arch, " ", g.OwnImage, " ", g.Release, " → ", g.Recommended, g.ReleaseProblem))
	}
	requireEqual(t, "the groups", got, []string{
		"arm64 false " + old + " → " + next,
		"amd64 false " + f.eks.Group("b").Release + " → " + w.aws.RecommendedRelease("BOTTLEROCKET_x86_64_FIPS", "1.33"),
		"amd64 true amazon-eks-node-al2023-1.33-custom-1 → AWS recommends no release for a custom AMI",
		"amd64 false " + f.eks.Group("d").Release + " → SSM has no recommended release for WINDOWS_CORE_2022_x86_64",
		"arm64 false " + f.eks.Group("e").Release + " → " + f.eks.Group("e").Release,
	})
	requireEqual(t, "the age", time.Since(f.shownGroups()[0].RecommendedAt).Round(time.Hour), 72*time.Hour)
	c := f.named("prod")
	requireEqual(t, "the systems", c.Inventory(testkit.Must(w.DB.Nodes(w.ctx(), c.ID))).Groups[0].Systems,
		[]fleet.NodeInfo{{OS: "Amazon Linux 2023", Kernel: "6.12.40", Runtime: "containerd://2.1.4", Arch: "arm64"}})
}

func TestClustersShareAReadOfSSMAndSeeTheNextRelease(t *testing.T) {
	w := newFixture(t, func(w *fixture) { w.options.Clusters.Interval = 50 * time.Millisecond })
	var all []eksFixture
	for i := range 4 {
		all = append(all, w.importEKS(awssim.EKSSpec{Name: fmt.Sprint("prod-", i), Addons: noAddons}))
	}
	requireEqual(t, "reads of SSM", all[0].calls("ssm:"), 1)

	next := w.aws.PublishRelease("1.33", 48*time.Hour)
	w.skew.Add(int64(clusters.DescribeEvery))
	for _, f := range all {
		w.await("the next release", func() bool { return f.shownGroups()[1].Recommended == next })
	}
	if reads := all[0].calls("ssm:"); reads > 3 {
		t.Errorf("SSM was read %d times", reads)
	}
}

func TestCheckNowReadsSSMAgain(t *testing.T) {
	w := newFixture(t)
	first, second := w.importEKS(awssim.EKSSpec{Name: "first"}), w.importEKS(awssim.EKSSpec{Name: "second"})
	for _, f := range []eksFixture{first, second} {
		next := w.aws.PublishRelease("1.33", 0)
		w.refresh(f.eks.Name)
		w.await("the next release", func() bool { return f.shownGroups()[0].Recommended == next })
	}
}

func TestADeniedReadOfSSMIsNeverUpToDate(t *testing.T) {
	f, _, next := newFixture(t, func(w *fixture) { w.aws.Deny("ssm:GetParameter") }).outdatedEKS(small)
	g := f.shownGroups()[0]
	requireEqual(t, "the problem and the recommendation", f.named("prod").Hosted.Problem+g.Recommended, "")
	requireWords(t, g.ReleaseProblem, "IAM denies ssm:GetParameter")
	_, err := f.plan(patchTo())
	requireError(t, err, fault.Conflict, "IAM denies ssm:GetParameter")
	requireAlreadyThere(t, err, false)

	f = f.submit("1.33", namedRelease(next))
	f.finding(fleet.CauseImage, fleet.Unchecked)
	f.decide(fleet.Approve)
	f.requireSuccess("general " + next)
}

func TestAPatchMovesEachGroupToExactlyItsTargetAndNothingElse(t *testing.T) {
	f, old, next := newFixture(t).outdatedEKS(awssim.EKSSpec{Nodes: map[awssim.NodeKind]int{awssim.Fargate: 1, awssim.Karpenter: 1}, Alias: "al2023@v20200101"})
	f.eks.SetInsights(deprecatedAPIs)
	f.eks.VPC.SetFreeAddresses(f.eks.VPC.Subnets()[0], 0)
	before := f.requireImages(1)
	f = f.patch()
	u := f.upgrade()
	requireEqual(t, "blockers", len(u.Preflight.Blockers()), 0)
	requireEqual(t, "warnings", u.Plan.Warnings, []string{"Only managed node groups are patched, and not the Fargate Nodes, the Karpenter Nodes"})
	requireEqual(t, "the way back", u.Plan.ImageChanges[0], fleet.ImageChange{Group: generalGroup, From: fleet.GroupImage{Image: old}, To: fleet.GroupImage{Image: next}})
	requireEqual(t, "the value to record", []string{u.ValuesToRecord()[0].Field, u.ValuesToRecord()[0].Value}, []string{"releaseVersion", next})

	hash := testkit.Must(f.plan(patchTo("general", next, "memory", next))).Hash()
	f.aws.PublishRelease("1.33", 0)
	requireEqual(t, "the hash", testkit.Must(f.plan(patchTo("general", next, "memory", next))).Hash(), hash)
	f.decide(fleet.Approve)
	f.requireSuccess("general "+next, "memory "+next)
	requireEqual(t, "the same AMI", f.requireImages(1)[0] == before[0], false)

	for _, target := range []string{next, old} {
		_, err := f.plan(patchTo("general", target, "memory", target))
		requireAlreadyThere(t, err, true)
	}
}

func TestAPatchWaitsForTheLastOldNodeThoughItsKubeletIsTheSame(t *testing.T) {
	for _, amiType := range []string{"AL2023_x86_64_STANDARD", "BOTTLEROCKET_ARM_64", "CUSTOM"} {
		t.Run(amiType, func(t *testing.T) {
			f, _, _ := newFixture(t).outdatedEKS(withGroups(awssim.EKSGroup{Name: "general", Nodes: 2, AMIType: amiType}))
			target := f.aws.RecommendedRelease(amiType, "1.33")
			if amiType == "CUSTOM" {
				target = f.catalogTemplate("general", "1.33")
			}
			f.eks.Hold(true)
			f = f.patch()
			f.finding(fleet.CauseImage, fleet.Pass)
			f.decide(fleet.Approve)
			f.awaitStatus("with 0 of 2 new and ready")
			f.restart()
			f.eks.Step(3)
			requireEqual(t, "the update", f.eks.Updates()[0].Status, "Successful")
			f.awaitStatus("Waiting for 1 Node of Nodegroup general")
			f.eks.Settle()
			f.requireSuccess("general " + target)
		})
	}
}

func TestAPatchThatEKSShouldNeverSeeIsRefused(t *testing.T) {
	w := newFixture(t)
	f, old, _ := w.outdatedEKS(small)
	current := w.importEKS(awssim.EKSSpec{Name: "current", Groups: oneGroup})
	custom := w.importEKS(awssim.EKSSpec{Name: "custom", Groups: customAMI.Groups})
	lagging := w.importEKS(awssim.EKSSpec{Name: "lagging", Groups: []awssim.EKSGroup{{Name: "general", Nodes: 1, Version: "1.32"}}})
	moved := w.importEKS(awssim.EKSSpec{Name: "moved", Version: "1.34"})
	for _, test := range []struct {
		eksFixture
		field, value string
		code         fault.Code
		words        string
	}{
		{f, "releaseVersion.general", "latest", fault.Invalid, "is not one such as"},
		{f, "releaseVersion.general", "1.34.1-20990101", fault.Invalid, "is for v1.34"},
		{f, "releaseVersion.general", "1.50.0-abcdef12", fault.Invalid, "no release of AL2023_x86_64_STANDARD"},
		{f, "releaseVersion.nope", old, fault.Invalid, "no single node group"},
		{f, "addonVersion.coredns", "keep", fault.Invalid, "a patch changes no add-on"},
		{current, "releaseVersion.general", old, fault.Invalid, "would be a downgrade"},
		{custom, "releaseVersion.general", old, fault.Invalid, "has a custom AMI"},
		{custom, "force.general", "true", fault.Conflict, "names a version of its launch template"},
		{lagging, "force.general", "true", fault.Conflict, "first request v1.33 as an ordinary upgrade"},
		{moved, "force.general", "true", fault.Conflict, "a patch keeps the minor"},
	} {
		request := patchTo()
		request.Fields = map[string]string{test.field: test.value}
		_, err := test.plan(request)
		requireError(t, err, test.code, test.words)
	}
	requireWords(t, f.submit("1.33", namedRelease("1.33.5-20990101")).finding(fleet.CauseImage, fleet.Blocker), "SSM has no AMI", "1.33.5-20990101")
}

func TestANamedReleaseWinsAndIsAPatchByItself(t *testing.T) {
	f, _, next := newFixture(t).outdatedEKS(awssim.EKSSpec{Addons: []awssim.EKSAddon{{Name: "coredns", Version: oldDNS}}})
	latest := f.aws.PublishRelease("1.33", 0)
	request := patchTo("general", latest)
	request.Options = namedRelease(next)
	plan := testkit.Must(f.plan(request))
	requireEqual(t, "the release", plan.ImageChanges[0].To.Image, next)
	requireWords(t, plan.Warnings[0], "Nodegroup memory is not patched")

	f = f.submit("1.33", namedRelease(" V"+next+" "))
	f.decide(fleet.Approve)
	f.requireSuccess("general " + next)
}

func TestANewMinorTakesANamedReleaseAndTheTargetTemplateAndHasNoWayBack(t *testing.T) {
	f := newFixture(t).importEKS(withGroups(awssim.EKSGroup{Name: "general", Nodes: 1}, awssim.EKSGroup{Name: "gpu", Nodes: 1, AMIType: "CUSTOM"}))
	first := f.aws.RecommendedRelease("AL2023_x86_64_STANDARD", "1.34")
	f.aws.PublishRelease("1.34", 0)
	request := patchTo("gpu", f.eks.AddTemplateVersion("gpu", "1.34"))
	request.Version, request.Patch, request.Options = parsed("v1.34.0"), false, namedRelease(first)
	f = f.submitRequest(request)
	f.decide(fleet.Approve)
	requireEqual(t, "image changes", len(f.requireSuccess("1.34", "general "+first, "gpu 2").Plan.ImageChanges), 0)
}

func TestACatchUpBesideAPatchHasNoWayBack(t *testing.T) {
	f, _, next := newFixture(t).outdatedEKS(withGroups(awssim.EKSGroup{Name: "general", Nodes: 1}, awssim.EKSGroup{Name: "old", Nodes: 1, Version: "1.32"}))
	f = f.submit("1.33", namedRelease(next))
	f.decide(fleet.Approve)
	requireEqual(t, "image changes", len(f.requireSuccess("general "+next, "old 1.33").Plan.ImageChanges), 0)
}

func TestAStalePatchIsNeverSentAsADowngrade(t *testing.T) {
	f, _, next := newFixture(t).outdatedEKS(small)
	f = f.submit("1.33", namedRelease(next))
	latest := f.aws.PublishRelease("1.33", 0)
	f.before(ekstypes.NodeGroupKind, func() { f.eks.ConsoleUpdate(theGroup, latest); f.eks.Settle() })
	f.decide(fleet.Approve)
	requireWords(t, f.awaitState(fleet.NeedsAttention).Status, "has releaseVersion "+latest, "someone else changed it")
	f.requireUpdates("general " + latest + " (console)")
}

func TestOnlyARevertMayWriteAnOlderRelease(t *testing.T) {
	w := newFixture(t)
	old := w.aws.RecommendedRelease("AL2023_x86_64_STANDARD", "1.33")
	next := w.aws.PublishRelease("1.33", 0)
	f := w.importEKS(small)
	step := testkit.Must(f.plan(revertOf(fleet.ImageChange{Group: generalGroup, From: fleet.GroupImage{Image: old}, To: fleet.GroupImage{Image: next}}))).Steps[1]
	step.Reverts, step.Attempt.Token = false, fleet.NewID()
	_, err := f.drivers[ekstypes.Kind].Apply(f.ctx(), testkit.Must(f.clusters.Target(f.ctx(), f.named("prod"))), step)
	requireError(t, err, fault.Refused, "only a revert")
	f.requireUpdates()
}

func TestAPatchFollowsTheSameUpdateFromTheConsoleAndRetriesItsFailure(t *testing.T) {
	f, _, next := newFixture(t).outdatedEKS(small)
	f = f.submitRequest(fleet.Request{Patch: true, Options: fleet.Options{Fields: ekstypes.Options{Force: []string{"general"}}.Fields()}})
	f.eks.Hold(true)
	f.eks.FailNext(theGroup, "NodeCreationFailure")
	f.eks.ConsoleUpdate(theGroup, next)
	f.decide(fleet.Approve)
	f.awaitStatus("to replace the Nodes")
	f.eks.Hold(false)
	requireWords(t, f.awaitState(fleet.NeedsAttention).Status, "NodeCreationFailure")
	f.decide(fleet.Retry)
	f.requireSuccess("general "+next+" (console)", "general "+next)
	requireEqual(t, "force", f.eks.Updates()[1].Force, true)
}

func TestEmptyGroupsArePatched(t *testing.T) {
	f, _, next := newFixture(t).outdatedEKS(withGroups(
		awssim.EKSGroup{Name: "general", Nodes: 1}, awssim.EKSGroup{Name: "gpu", AMIType: "CUSTOM"}, awssim.EKSGroup{Name: "idle"},
	))
	f.catalogTemplate("gpu", "1.33")
	f = f.patch()
	f.decide(fleet.Approve)
	f.requireSuccess("general "+next, "gpu 2", "idle "+next)
}

func TestATemplateVersionWithTheSameAMIIsNoPatch(t *testing.T) {
	f := newFixture(t).importEKS(customAMI)
	same := f.eks.CopyTemplateVersion("general")
	_, err := f.plan(patchTo("general", same))
	requireAlreadyThere(t, err, true)
	_, err = f.try("1.33", templateVersion(same))
	requireError(t, err, fault.Invalid, "already runs")
}

func TestAToolIsAskedForTheRelease(t *testing.T) {
	for want, tags := range map[string]map[string]string{`release_version = "%s"`: inTerraform, `ReleaseVersion: "%s"`: inStack, "--name general --release-version %s": byEksctl} {
		t.Run(want, func(t *testing.T) {
			spec := tagged(withGroups(awssim.EKSGroup{Name: "general", Nodes: 1, Tags: tags}), tags)
			f, _, next := newFixture(t).outdatedEKS(spec)
			f = f.patch()
			requireWords(t, f.asks()[0], fmt.Sprintf(want, next))
			f.decide(fleet.Approve)
			f.applyWhenAsked(0)
			f.requireQuietSuccess()
		})
	}
}

func TestAToolsTemplateVersionMustHaveTheAMIOfThePatch(t *testing.T) {
	f := newFixture(t).importEKS(tagged(customAMI, inTerraform))
	planned := f.eks.AddTemplateVersion("general", "1.33")
	f = f.submit("1.33", templateVersion(planned))
	f.decide(fleet.Approve)
	f.awaitAsk(1)
	f.eks.SetTemplateVersion("general", f.eks.CopyTemplateVersion("general"))
	f.awaitStatus("the AMI of the plan: version 3")
	f.eks.SetTemplateVersion("general", f.eks.AddTemplateVersion("general", "1.33"))
	f.awaitStatus("the AMI of the plan: version 4")
	f.eks.SetTemplateVersion("general", planned)
	f.requireQuietSuccess()
}
