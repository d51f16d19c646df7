package fleet_test

import (
	"testing"
	"time"

	"slipway/internal/eks/ekstypes"
	"slipway/internal/fault"
	"slipway/internal/fleet"
	"slipway/internal/selector"
	"slipway/internal/testkit"
)

func catalogEntry(version string, clusters selector.Selector, image string, groups ...fleet.CatalogGroup) fleet.CatalogEntry {
	return fleet.CatalogEntry{Version: testkit.Must(fleet.ParseVersion(version)), Selector: clusters, Images: map[string]string{"aws": image}, Groups: groups}
}

func awsGroup(name, arch string) fleet.Group {
	return fleet.Group{Kind: "MachineDeployment", Name: name, Version: "v1.34.1", TemplateKind: "AWSMachineTemplate", Image: "old", Systems: []fleet.NodeInfo{{Arch: arch}}}
}

func patchable(region string, groups ...fleet.Group) fleet.Cluster {
	return fleet.Cluster{
		Name: "prod", Kind: fleet.CAPI, Version: "v1.34.1", Labels: map[string]string{"region": region}, ManagementID: "m", Drivers: drivers,
		Source: fleet.Source{Name: "prod", Groups: groups},
	}
}

// onReleases returns an EKS cluster with one stock group.
func onReleases(id, runs, recommended string) fleet.Cluster {
	group := ekstypes.NodeGroup{Name: "general", Version: "v1.34", AMIType: "AL2023_x86_64_STANDARD", Release: runs, Recommended: recommended}
	hosted := ekstypes.Cluster{HostedCluster: fleet.HostedCluster{Name: id, Version: "v1.34"}, Details: ekstypes.Details{Groups: []ekstypes.NodeGroup{group}}}
	return fleet.Cluster{ID: id, Name: id, Kind: ekstypes.Kind, Version: "v1.34.1-eks-1", Hosted: hosted.Encode(), Drivers: drivers}
}

func TestAPatchIsTheNewestEntryUnderTheFirstSelectorThatMatches(t *testing.T) {
	catalog := fleet.Catalog{
		catalogEntry("v1.34.2", "region=eu", "eu-2"), catalogEntry("v1.34.1", "", "us-1"), catalogEntry("v1.34.10", "", "us-10"),
		catalogEntry("v1.34.3", "region=eu", "eu-3"), catalogEntry("v1.34.4", "", "us-4"), catalogEntry("v1.35.0", "", "next"),
	}
	for region, want := range map[string]string{"eu": "v1.34.3 with eu-3", "us": "v1.34.10 with us-10"} {
		testkit.WantEqual(t, testkit.Must(catalog.Patch(patchable(region, awsGroup("a", "amd64")))).Title(), want)
	}
	_, err := fleet.Catalog{catalogEntry("v1.34.0", "", "older")}.Patch(patchable("eu"))
	testkit.WantEqual(t, fleet.IsAlreadyThere(err), true)
}

func TestTheCatalogGivesAnImageByGroupAndByArchitecture(t *testing.T) {
	c := patchable("eu", awsGroup("prod-general", "amd64"), awsGroup("prod-gpu", "arm64"), awsGroup("prod-arm", "arm64"))
	catalog := fleet.Catalog{catalogEntry("v1.34.2", "", "usual",
		fleet.CatalogGroup{Name: "GPU", Images: map[string]string{"aws": "with-drivers"}},
		fleet.CatalogGroup{Arch: "arm64", Images: map[string]string{"aws": "for-arm"}},
	)}
	want := map[string]fleet.GroupImage{"MachineDeployment prod-gpu": {Image: "with-drivers"}, "MachineDeployment prod-arm": {Image: "for-arm", Arch: "arm64"}}
	testkit.WantEqual(t, testkit.Must(catalog.Patch(c)).Targets, want)
	testkit.WantEqual(t, testkit.Must(catalog.Path(c, "1.34"))[0].Targets, want)

	c.Source.Groups[2].Systems, c.Source.Groups[2].Image = nil, "its-own"
	_, err := catalog.Patch(c)
	testkit.WantError(t, err, fault.Conflict, "no Node tells whether MachineDeployment prod-arm is for arm64")
}

func TestWhatARequestForAPatchNamesWinsOverTheCatalog(t *testing.T) {
	c, catalog := patchable("eu", awsGroup("a", "amd64")), fleet.Catalog{catalogEntry("v1.34.3", "", "three"), catalogEntry("v1.34.2", "", "two")}
	ask := func(catalog fleet.Catalog, version, image string) (string, error) {
		r := fleet.Request{Patch: true, Images: fleet.Images{Default: image}}
		r.Version, r.AnyPatch, _ = fleet.ParseTarget(version)
		r, err := catalog.CompletePatch(c, r)
		return r.Version.String() + " " + r.Images.ByProvider["aws"], err
	}
	testkit.WantEqual(t, testkit.Must(ask(catalog, "", "")), "v1.34.3 three")
	testkit.WantEqual(t, testkit.Must(ask(catalog, "1.34", "")), "v1.34.3 three")
	testkit.WantEqual(t, testkit.Must(ask(catalog, "1.34.2", "")), "v1.34.2 two")
	testkit.WantEqual(t, testkit.Must(ask(nil, "", "own")), "v1.34.1 ")
	_, err := ask(catalog, "1.35", "")
	testkit.WantError(t, err, fault.Invalid, "a patch keeps the minor")
	_, err = ask(nil, "", "")
	testkit.WantError(t, err, fault.Conflict, "the catalog has no patch of v1.34")
}

func patchRollout(catalog fleet.Catalog, clusters ...fleet.Cluster) fleet.Rollout {
	request, byID := fleet.RolloutRequest{Patch: true}, map[string]fleet.Cluster{}
	var candidates []fleet.Candidate
	for _, c := range clusters {
		request.Waves, byID[c.ID] = append(request.Waves, fleet.WaveSpec{ClusterIDs: []string{c.ID}}), c
		candidates = append(candidates, fleet.Candidate{ID: c.ID, Name: c.ID})
	}
	r := testkit.Must(fleet.NewRollout(request, candidates, fleet.Rules{}, operator, noon))
	r.SetPatches(catalog, byID)
	return r
}

func TestAPatchRolloutGivesEveryRegionOneRelease(t *testing.T) {
	stale := onReleases("unreachable", "1.34.1-20260101", "1.34.1-20260201")
	stale.Problem = "it does not answer"
	r := patchRollout(nil, onReleases("early", "1.34.1-20261001", "1.34.2-20261210"), onReleases("late", "1.34.1-20261001", "1.34.2-20261203"), stale)
	for _, m := range r.Members {
		testkit.WantEqual(t, m.Hops[0].Title(), "v1.34 with 1.34.2-20261203")
	}
}

func TestAPatchRolloutWarnsOfAnImageThatNoEarlierWaveSoaks(t *testing.T) {
	var clusters []fleet.Cluster
	for _, id := range []string{"us-1", "us-2", "eu-1", "eu-2"} {
		c := patchable(id[:2], awsGroup("a", "amd64"))
		c.ID = id
		clusters = append(clusters, c)
	}
	r := patchRollout(fleet.Catalog{catalogEntry("v1.34.2", "region=eu", "eu"), catalogEntry("v1.34.2", "", "us")}, clusters...)
	r.State = fleet.AwaitingApproval
	testkit.WantEqual(t, r.Warnings(fleet.Forecast{}), []string{"No earlier wave soaks the patch or image of eu-1"})
}

func TestAPlanIsTitledByWhatItChanges(t *testing.T) {
	to := func(images ...string) (changes []fleet.ImageChange) {
		for _, image := range images {
			changes = append(changes, fleet.ImageChange{To: fleet.GroupImage{Image: image}})
		}
		return changes
	}
	for want, plan := range map[string]fleet.Plan{
		"v1.33.5 → v1.34.1":        {From: "v1.33.5", To: "v1.34.1"},
		"v1.34.1 → v1.34.2":        {From: "v1.34.1", To: "v1.34.2", ImageChanges: to("a")},
		"Patch to 1.34.2-20261210": {From: "v1.34", To: "v1.34", ImageChanges: to("1.34.2-20261210", "1.34.2-20261210")},
		"New images for 2 groups":  {From: "v1.34.1-eks-1-34-7", To: "v1.34", ImageChanges: to("a", "b")},
		"Roll at v1.34":            {From: "v1.34", To: "v1.34"},
		"Revert to a":              {From: "v1.34.1", To: "v1.34.1", ImageChanges: to("a"), Reverts: "id"},
		"Revert to v1.34.1":        {From: "v1.34.2", To: "v1.34.1", ImageChanges: to("a"), Reverts: "id"},
	} {
		testkit.WantEqual(t, plan.Title(), want)
	}
}

func TestOnlyAGroupThatWasComparedIsCurrent(t *testing.T) {
	with := func(change func(*fleet.Group)) fleet.Cluster {
		g := awsGroup("a", "amd64")
		g.Version, g.Image = "v1.34.2", "new"
		change(&g)
		return patchable("eu", g)
	}
	unreachable := with(func(*fleet.Group) {})
	unreachable.Problem = "it does not answer"
	for name, each := range map[string]struct {
		cluster fleet.Cluster
		want    fleet.ImageState
	}{
		"the catalog's":       {with(func(*fleet.Group) {}), fleet.ImageCurrent},
		"its full path":       {with(func(g *fleet.Group) { g.Image = "projects/p/global/images/new" }), fleet.ImageCurrent},
		"another image":       {with(func(g *fleet.Group) { g.Image = "old" }), fleet.ImageBehind},
		"an older patch":      {with(func(g *fleet.Group) { g.Version, g.Image = "v1.34.1", "" }), fleet.ImageBehind},
		"still rolling":       {with(func(g *fleet.Group) { g.Rolling = true }), fleet.ImageBehind},
		"an unread image":     {with(func(g *fleet.Group) { g.Image = "" }), fleet.ImageUnknown},
		"another minor":       {with(func(g *fleet.Group) { g.Version = "v1.33.5" }), fleet.ImageUnknown},
		"another provider":    {with(func(g *fleet.Group) { g.TemplateKind = "VSphereMachineTemplate" }), fleet.ImageUnknown},
		"unreachable":         {unreachable, fleet.ImageUnknown},
		"the recommended":     {onReleases("a", "1.34.2-20261210", "1.34.2-20261210"), fleet.ImageCurrent},
		"an older release":    {onReleases("a", "1.9.0-ffff0001", "1.10.0-0a1b2c3d"), fleet.ImageBehind},
		"no release from SSM": {onReleases("a", "1.34.2-20261210", ""), fleet.ImageUnknown},
	} {
		s := fleet.Catalog{catalogEntry("v1.34.2", "", "new sha256:0123")}.ImageStatuses(each.cluster, nil, nil, noon)[0]
		if s.State != each.want || s.State == fleet.ImageUnknown && s.Why == "" {
			t.Errorf("%s is %s (%q), want %s", name, s.State, s.Why, each.want)
		}
	}
}

func TestAGroupIsBehindSinceTheFirstImageThatItMissed(t *testing.T) {
	const day = 24 * time.Hour
	c, catalog := patchable("eu", awsGroup("a", "amd64")), fleet.Catalog{catalogEntry("v1.34.1", "", "november")}
	undated := catalog.ImageStatuses(c, nil, nil, noon)
	testkit.WantEqual(t, undated[0].BehindSince, noon)
	catalog[0].Released = noon.Add(-10 * day)
	dated := catalog.ImageStatuses(c, nil, undated, noon)
	testkit.WantEqual(t, dated[0].BehindSince, noon.Add(-10*day))
	catalog[0].Images["aws"], catalog[0].Released = "december", noon.Add(20*day)
	testkit.WantEqual(t, catalog.ImageStatuses(c, nil, fleet.Catalog{}.ImageStatuses(c, nil, dated, noon), noon.Add(30*day))[0].BehindSince, noon.Add(-10*day))
	c.Source.Groups[0].Image = "december"
	testkit.WantEqual(t, catalog.ImageStatuses(c, nil, dated, noon)[0].BehindSince, time.Time{})
}

func TestTheWayBackFromARetriedPatchGoesToBeforeItsFirstAttempt(t *testing.T) {
	attempt := func(id string, changes ...fleet.ImageChange) fleet.Upgrade {
		return fleet.Upgrade{ID: id, Plan: fleet.Plan{From: "v1.34.1", To: "v1.34.1", ImageChanges: changes}, Progress: []fleet.Progress{{Write: fleet.WriteAccepted}}}
	}
	change := func(group, from, to string) fleet.ImageChange {
		return fleet.ImageChange{Group: group, From: fleet.GroupImage{Image: from}, To: fleet.GroupImage{Image: to}}
	}
	hop := testkit.Must(fleet.WayBack(attempt("1", change("a", "old", "new"), change("b", "old", "new")), attempt("2", change("b", "new", "newer"))))
	testkit.WantEqual(t, hop.Revert, []fleet.ImageChange{change("a", "old", "new"), change("b", "old", "newer")})

	refused := attempt("3", change("a", "old", "new"))
	refused.Plan.NoWayBack = "its class takes no lower version"
	_, err := fleet.WayBack(refused)
	testkit.WantError(t, err, fault.Conflict, "its class takes no lower version")
	_, err = fleet.WayBack(attempt("4"))
	testkit.WantError(t, err, fault.Conflict, "records no image")
}

func TestTheRollbackDeadlineFollowsOnlyANewMinorOfAHostedControlPlane(t *testing.T) {
	minor := fleet.Upgrade{
		Plan:     fleet.Plan{From: "v1.33", To: "v1.34", Steps: []fleet.Step{{Phase: fleet.PhaseControlPlane, Changes: []fleet.Change{{Old: "v1.33", New: "v1.34"}}}}},
		Progress: []fleet.Progress{{State: fleet.StepDone, StartedAt: noon}},
	}
	hosted := onReleases("a", "", "")
	testkit.WantEqual(t, minor.RollbackDeadline(hosted), noon.AddDate(0, 0, 7))
	testkit.WantEqual(t, minor.RollbackDeadline(patchable("eu")), time.Time{})
	minor.Plan.Steps[0].Changes = nil
	testkit.WantEqual(t, minor.RollbackDeadline(hosted), time.Time{})
}

func TestNoRevertIsPlannedBesideAWrite(t *testing.T) {
	at := func(state fleet.UpgradeState, second fleet.WriteState) fleet.Upgrade {
		return fleet.Upgrade{State: state, Progress: []fleet.Progress{{State: fleet.StepDone, Write: fleet.WriteAccepted}, {Write: second}}}
	}
	idle, writing, paused, wrote := at(fleet.Running, ""), at(fleet.Running, fleet.WriteIntended), at(fleet.Paused, fleet.WriteIntended), at(fleet.Running, fleet.WriteAccepted)
	testkit.Check(wrote.CheckNoWriteSince(wrote))
	testkit.Check(paused.CheckNoWriteSince(paused))
	testkit.WantError(t, wrote.CheckNoWriteSince(idle), fault.Conflict, "just now")
	testkit.WantError(t, writing.CheckNoWriteSince(writing), fault.Conflict, "just now")
}
