package jobs_test

import (
	"context"
	"path/filepath"
	"testing"
	"time"

	"slipway/db"
	"slipway/internal/fault"
	"slipway/internal/fleet"
	"slipway/internal/safely"
	awssim "slipway/internal/sandbox/aws"
	"slipway/internal/testkit"
	"slipway/internal/vpc"
)

// backUp copies the database, and returns a function that restores the copy with no job running.
func (w *fixture) backUp() (restore func()) {
	dir := w.t.TempDir()
	backup := filepath.Join(dir, "backup.db")
	testkit.Must(db.Backup(w.ctx(), w.dbFile, backup))
	return func() {
		testkit.Check(w.DB.Close())
		w.DB = testkit.Must(db.OpenCopy(w.ctx(), backup, filepath.Join(dir, "restored.db")))
		testkit.Check(w.DB.Update(w.ctx(), func(tx db.Tx) error { return tx.RecordRestore(w.ctx(), fleet.Event{Action: "fleet.restore"}) }))
		w.build()
		w.t.Cleanup(w.discard)
	}
}

func TestAClaimThatARestoreLostIsTakenUp(t *testing.T) {
	for name, notice := range map[string]func(*fixture, fleet.Cluster, *awssim.VPC){
		"by a survey":          func(w *fixture, _ fleet.Cluster, v *awssim.VPC) { w.later(0, v) },
		"by claiming it again": func(w *fixture, c fleet.Cluster, v *awssim.VPC) { testkit.Check(w.claim(c, v, vpc.Primary)) },
		"by claiming any": func(w *fixture, c fleet.Cluster, _ *awssim.VPC) {
			w.region.AddVPC(awssim.VPCSpec{})
			testkit.Must(w.clusters.ClaimVPC(w.ctx(), admin, c.ID, vpc.ClaimRequest{Slot: vpc.Primary}))
		},
	} {
		t.Run(name, func(t *testing.T) {
			w, _ := stoppedFixture(t)
			v, first, second := w.region.AddVPC(awssim.VPCSpec{}), w.listedOnEKS("first"), w.listed("second")
			before, restore := v.AllTags(), w.backUp()
			testkit.Check(w.claim(first, v, vpc.Primary))
			testkit.Check(w.claim(second, v, vpc.Secondary))
			restore()

			writes := w.tagWrites()
			notice(w, first, v)
			requireEqual(t, "their VPCs", []string{w.named("first").VPCID, w.named("second").VPCID}, []string{v.ID, v.ID})
			requireEqual(t, "the state", w.later(vpc.TagLag, v).State(), vpc.StateClaimed)
			requireEqual(t, "writes", w.tagWrites(), writes)
			w.release(first)
			w.release(second)
			requireEqual(t, "the tags", v.AllTags(), before)
		})
	}
}

func TestClaimsThatWereSwappedSinceTheBackupFollowTheTags(t *testing.T) {
	w, _ := stoppedFixture(t)
	here, there, a, b := w.region.AddVPC(awssim.VPCSpec{}), w.region.AddVPC(awssim.VPCSpec{}), w.listed("a"), w.listed("b")
	testkit.Check(w.claim(a, here, vpc.Primary))
	testkit.Check(w.claim(b, there, vpc.Primary))
	restore := w.backUp()
	w.release(a)
	w.release(b)
	testkit.Check(w.claim(a, there, vpc.Primary))
	testkit.Check(w.claim(b, here, vpc.Primary))
	restore()
	w.later(0, here)
	w.later(0, there)
	requireEqual(t, "their VPCs", []string{w.named("a").VPCID, w.named("b").VPCID}, []string{there.ID, here.ID})
}

func TestSlotsThatChangedSinceTheBackupFollowTheTags(t *testing.T) {
	for name, history := range map[string]struct{ shared, rejoins bool }{
		"the secondary was promoted":         {true, false},
		"the two changed places":             {true, true},
		"the primary came back as secondary": {false, true},
	} {
		t.Run(name, func(t *testing.T) {
			w, _ := stoppedFixture(t)
			v, blue, green := w.region.AddVPC(awssim.VPCSpec{}), w.listedOnEKS("blue"), w.listedOnEKS("green")
			before := v.AllTags()
			testkit.Check(w.claim(blue, v, vpc.Primary))
			if history.shared {
				testkit.Check(w.claim(green, v, vpc.Secondary))
			}
			restore := w.backUp()
			testkit.Check(w.claim(green, v, vpc.Secondary))
			w.release(blue)
			want := []string{"green primary"}
			if history.rejoins {
				testkit.Check(w.claim(blue, v, vpc.Secondary))
				want = append(want, "blue secondary")
			}
			restore()

			writes := w.tagWrites()
			now := w.later(vpc.TagLag, v)
			var holders []string
			for _, h := range now.Holders() {
				holders = append(holders, h.String()+" "+string(h.Slot))
			}
			requireEqual(t, "the holders", holders, want)
			requireEqual(t, "the drift", now.Drift(), nil)
			requireEqual(t, "writes", w.tagWrites(), writes)
			w.release(blue)
			w.release(green)
			requireEqual(t, "the tags", v.AllTags(), before)
		})
	}
}

func TestAReadThatLagsUndoesNoPromotion(t *testing.T) {
	w, _ := stoppedFixture(t)
	v, blue, green := w.region.AddVPC(awssim.VPCSpec{}), w.listed("blue"), w.listed("green")
	testkit.Check(w.claim(blue, v, vpc.Primary))
	testkit.Check(w.claim(green, v, vpc.Secondary))
	w.aws.SetLag(time.Hour)
	w.release(blue)
	claim, _ := w.later(0, v).ClaimOf(green.ID)
	requireEqual(t, "its slot", claim.Slot, vpc.Primary)
}

func TestATagThatNamesTheSecondaryAsPrimaryDoesNotEndAClaimThatStillHasItsMarks(t *testing.T) {
	w, _ := stoppedFixture(t)
	v, blue, green := w.region.AddVPC(awssim.VPCSpec{}), w.listed("blue"), w.listed("green")
	testkit.Check(w.claim(blue, v, vpc.Primary))
	testkit.Check(w.claim(green, v, vpc.Secondary))
	w.region.SetTags(v.ID, tags{"CloudClusterID": green.ID, "CloudSecondaryClusterID": "none"})
	requireEqual(t, "the state", w.later(vpc.TagLag, v).State(), vpc.StateDrifted)
	requireEqual(t, "its VPC", w.named("blue").VPCID, v.ID)
}

func TestTheLateSweepDoesNotFreeAVPCUnderASuccessorThatItCannotSee(t *testing.T) {
	w, _ := stoppedFixture(t)
	v, c := w.region.AddVPC(awssim.VPCSpec{}), w.listed("prod")
	v.AddKops("theirs-kops.k8s.local") // so the claim adds that name, which does not mark the VPC as theirs
	testkit.Check(w.claim(c, v, vpc.Primary))
	w.region.SetTags(v.ID, tags{"CloudSecondaryClusterID": "theirs"})
	w.release(c)
	w.aws.Deny("ec2:DescribeInstances")
	w.later(vpc.TagLag, v)
	requireTags(t, v, v.ID, tags{"Available": "false", "CloudClusterID": "theirs", "CloudSecondaryClusterID": "none"})
}

func TestTheLateSweepDoesNotFreeAVPCThatASuccessorWithNoMarksLeftStillLivesIn(t *testing.T) {
	w, _ := stoppedFixture(t)
	v, c := w.region.AddVPC(awssim.VPCSpec{}), w.listed("prod")
	testkit.Check(w.claim(c, v, vpc.Primary))
	v.AddKops("theirs-kops.k8s.local")
	w.region.SetTags(v.ID, tags{"CloudSecondaryClusterID": "theirs"})
	mark := vpc.TagWrite{Resources: []string{v.CallsGroup}, Tags: vpc.Tags{"kubernetes.io/cluster/theirs-kops.k8s.local": "shared"}}
	testkit.Check(w.options.Cloud.WriteTags(w.ctx(), fleet.Scope{}, mark))
	w.release(c)
	mark.Delete = true // as Terraform does to a tag that it does not know
	testkit.Check(w.options.Cloud.WriteTags(w.ctx(), fleet.Scope{}, mark))
	w.later(vpc.TagLag, v)
	requireTags(t, v, v.ID, tags{"Available": "false", "CloudClusterID": "theirs"})
}

func TestTagsOnAnotherVPCDoNotEndAClaimThatStillHasSomeOfItsOwn(t *testing.T) {
	w, _ := stoppedFixture(t)
	v, other, c := w.region.AddVPC(awssim.VPCSpec{}), w.region.AddVPC(awssim.VPCSpec{}), w.listed("prod")
	testkit.Check(w.claim(c, v, vpc.Primary))
	w.region.SetTags(v.ID, tags{"CloudClusterID": "none"})
	w.region.SetTags(other.ID, tags{"Available": "false", "CloudClusterID": c.ID})
	w.later(0, v)
	w.later(0, other)
	requireEqual(t, "its VPC", w.named("prod").VPCID, v.ID)
}

func TestAReleaseInTheBackupDoesNotSweepAwayALaterClaim(t *testing.T) {
	w, _ := stoppedFixture(t)
	v, c := w.region.AddVPC(awssim.VPCSpec{}), w.listed("prod")
	testkit.Check(w.claim(c, v, vpc.Primary))
	w.release(c)
	restore := w.backUp()
	testkit.Check(w.claim(c, v, vpc.Primary))
	restore()
	w.later(vpc.TagLag, v)
	requireTags(t, v, v.ID, tags{"CloudClusterID": c.ID})
	requireEqual(t, "its VPC", w.named("prod").VPCID, v.ID)
}

// crashImport has an import die at its first write of tags.
func (w *fixture) crashImport(m *hookedNetwork, v *awssim.VPC) fleet.Cluster {
	in := w.withVPC(w.sandbox.AddStandalone("prod", oldVersion, 1), v)
	m.write = func(vpc.TagWrite) error { panic("crash") }
	requireError(w.t, safely.Run(func() error { _, err := w.clusters.Import(w.ctx(), admin, in); return err }), fault.Internal)
	m.write = nil
	requireEqual(w.t, "the VPC of what the crash left", w.named("prod").VPCID, v.ID)
	return w.named("prod")
}

func TestAnImportThatACrashCutShortIsUndoneIfItsClaimThenFails(t *testing.T) {
	for name, thwart := range map[string]func(*fixture, *awssim.VPC){
		"AWS denies every write": func(w *fixture, _ *awssim.VPC) { w.aws.Deny("ec2:CreateTags", "ec2:DeleteTags") },
		"the slot has been taken": func(w *fixture, v *awssim.VPC) {
			w.region.SetTags(v.ID, tags{"Available": "false", "CloudClusterID": "theirs"})
		},
	} {
		t.Run(name, func(t *testing.T) {
			w, m := stoppedFixture(t)
			v := w.region.AddVPC(awssim.VPCSpec{})
			c := w.crashImport(m, v)
			thwart(w, v)
			want := v.AllTags()

			_, _ = w.vpcs.Reconcile(w.ctx(), v.ID) // nobody receives its result
			requireEqual(t, "clusters", len(testkit.Must(w.DB.ClusterIDs(w.ctx()))), 0)
			claim, _ := w.later(vpc.TagLag, v).ClaimOf(c.ID)
			requireEqual(t, "it is still being released", claim.State == vpc.Releasing, false)
			requireEqual(t, "the tags", v.AllTags(), want)
		})
	}
}

func TestAClusterThatWasPutToUseAfterSuchACrashLosesOnlyItsClaim(t *testing.T) {
	for name, use := range map[string]func(*fixture, fleet.Cluster){
		"a person has changed it": func(w *fixture, c fleet.Cluster) {
			w.configure(c.ID, func(s *fleet.Settings) { s.Utilities = []string{"shop"} })
		},
		"it manages another": func(w *fixture, c fleet.Cluster) {
			w.list(fleet.Cluster{Name: "shop", Kind: fleet.CAPI, ManagementID: c.ID})
		},
	} {
		t.Run(name, func(t *testing.T) {
			w, m := stoppedFixture(t)
			v := w.region.AddVPC(awssim.VPCSpec{})
			c := w.crashImport(m, v)
			use(w, c)
			w.region.SetTags(v.ID, tags{"Available": "false", "CloudClusterID": "theirs"})
			w.later(0, v)
			requireEqual(t, "its ID and its VPC", []string{w.named("prod").ID, w.named("prod").VPCID}, []string{c.ID, ""})
		})
	}
}

func TestAShutdownUndoesNoImportThatIsBeingFinished(t *testing.T) {
	w, m := stoppedFixture(t)
	v := w.region.AddVPC(awssim.VPCSpec{})
	w.crashImport(m, v)
	ctx, shutDown := context.WithCancel(w.ctx())
	defer shutDown()
	m.write = func(vpc.TagWrite) error { shutDown(); return nil }
	_, err := w.vpcs.Reconcile(ctx, v.ID)
	requireError(t, err, fault.Unavailable)
	requireEqual(t, "its VPC", w.named("prod").VPCID, v.ID)
}

func TestAPromotionThatIsHalfMadeIsFinishedWithoutASurvey(t *testing.T) {
	w := newFixture(t, func(w *fixture) { w.options.VPCs.PromotionPoll = time.Millisecond })
	v, c := w.region.AddVPC(awssim.VPCSpec{}), w.listed("prod")
	testkit.Check(w.claim(c, v, vpc.Primary))
	w.await("the first survey", func() bool { return len(testkit.Must(w.DB.Surveys(w.ctx()))) > 0 })
	w.region.SetTags(v.ID, tags{"CloudSecondaryClusterID": "theirs"})
	w.aws.SetLag(time.Hour)
	w.release(c)
	requireTags(t, v, v.ID, tags{"CloudClusterID": "theirs", "CloudSecondaryClusterID": "theirs"})
	w.aws.CatchUp()
	w.await("the second write", func() bool { return !testkit.Must(w.DB.VPC(w.ctx(), v.ID)).PromotionPending() })
	requireTags(t, v, v.ID, tags{"CloudClusterID": "theirs", "CloudSecondaryClusterID": "none"})
}

func TestARepairThatFailsNeverUndoesAnImport(t *testing.T) {
	w, _ := stoppedFixture(t)
	v := w.region.AddVPC(awssim.VPCSpec{})
	testkit.Must(w.clusters.Import(w.ctx(), admin, w.withVPC(w.sandbox.AddStandalone("prod", oldVersion, 1), v)))
	w.region.SetTags(v.ID, tags{"Available": "true"})
	w.aws.Deny("ec2:CreateTags")
	_, err := w.vpcs.Repair(w.ctx(), admin, v.ID)
	requireError(t, err, fault.Refused)
	requireEqual(t, "its VPC", w.named("prod").VPCID, v.ID)
}

func TestARemovalAnswersWhileAWSHangsAndItsReleaseEndsAfterwards(t *testing.T) {
	w := newFixture(t)
	v, c := w.region.AddVPC(awssim.VPCSpec{}), w.listed("prod")
	before := v.AllTags()
	testkit.Check(w.claim(c, v, vpc.Primary))
	answer := make(chan struct{})
	w.aws.Intercept(func(awssim.Call) awssim.Outcome { <-answer; return awssim.Serve })
	held, err := w.clusters.Remove(w.ctx(), admin, c.ID)
	claim, _ := testkit.Must(w.DB.VPC(w.ctx(), v.ID)).ClaimOf(c.ID)
	close(answer)
	testkit.Check(err)
	requireEqual(t, "what is held, and the failure that it waited for", []string{held, claim.Problem}, []string{v.ID, ""})
	w.await("the release", func() bool { return testkit.Must(w.DB.VPC(w.ctx(), v.ID)).Free() })
	requireEqual(t, "the tags", v.AllTags(), before)
}

func TestTagsThatAreOnlyInTheBackupAreNotTakenUp(t *testing.T) {
	w, _ := stoppedFixture(t)
	v, c := w.region.AddVPC(awssim.VPCSpec{}), w.listed("prod")
	testkit.Check(w.claim(c, v, vpc.Primary))
	w.aws.SetLag(time.Hour)
	w.release(c) // whose last reading still names the cluster
	w.backUp()()
	w.aws.Deny("ec2:DescribeVpcs")
	testkit.Check(w.vpcs.TakeInventory(w.ctx()))
	requireEqual(t, "its VPC", w.named("prod").VPCID, "")
}
