package jobs_test

import (
	"context"
	"strings"
	"sync"
	"testing"
	"time"

	"slipway/cmd/slipway/wiring"
	"slipway/db"
	"slipway/internal/fault"
	"slipway/internal/fleet"
	awssim "slipway/internal/sandbox/aws"
	"slipway/internal/testkit"
	"slipway/internal/vpc"
	"slipway/jobs/vpcs"
)

// hookedNetwork lets a test intercept its calls. A nil hook passes the call through.
type hookedNetwork struct {
	vpcs.Network
	scopes func() error
	survey func() (blind bool)
	write  func(vpc.TagWrite) error
}

// stoppedFixture runs no job, so only the test changes anything.
func stoppedFixture(t *testing.T, adjust ...func(*fixture)) (*fixture, *hookedNetwork) {
	t.Helper()
	m := new(hookedNetwork)
	w := newFixture(t, append(adjust, func(w *fixture) {
		w.wrap(func(o *wiring.Options) { m.Network, o.VPCs.Network = o.VPCs.Network, m })
	})...)
	w.stop()
	return w, m
}

func (m *hookedNetwork) Scopes(ctx context.Context) ([]fleet.Scope, error) {
	if m.scopes != nil {
		return nil, m.scopes()
	}
	return m.Network.Scopes(ctx)
}

func (m *hookedNetwork) Survey(ctx context.Context, scope fleet.Scope, id string) ([]vpc.VPC, error) {
	if m.survey != nil && m.survey() {
		return nil, nil
	}
	return m.Network.Survey(ctx, scope, id)
}

func (m *hookedNetwork) WriteTags(ctx context.Context, scope fleet.Scope, w vpc.TagWrite) error {
	if m.write != nil {
		if err := m.write(w); err != nil {
			return err
		}
	}
	return m.Network.WriteTags(ctx, scope, w)
}

func (w *fixture) changeVPC(id string, change func(*vpc.VPC) error) {
	testkit.Check(w.DB.Update(w.ctx(), func(tx db.Tx) error { _, err := tx.ChangeVPC(w.ctx(), id, change); return err }))
}

// noRemovalWait is for tests in which no job runs that a removal could wait for.
func noRemovalWait(w *fixture) { w.options.VPCs.RemovalWait = time.Nanosecond }

// later advances the clock, and then runs the background work.
func (w *fixture) later(d time.Duration, v *awssim.VPC) vpc.VPC {
	w.skew.Add(int64(d))
	testkit.Check(w.vpcs.TakeInventory(w.ctx()))
	return testkit.Must(w.vpcs.Reconcile(w.ctx(), v.ID))
}

func TestAnImportThatMayTagOnlyTheVPCItselfLeavesNothing(t *testing.T) {
	w, m := stoppedFixture(t)
	m.write = func(write vpc.TagWrite) error {
		if !strings.HasPrefix(write.Resources[0], "vpc-") {
			return fault.Errorf(fault.Refused, "IAM denies it")
		}
		return nil
	}
	v := w.region.AddVPC(awssim.VPCSpec{})
	before := v.AllTags()
	_, err := w.clusters.Import(w.ctx(), admin, w.withVPC(w.sandbox.AddStandalone("prod", oldVersion, 1), v))
	requireError(t, err, fault.Refused)
	w.requireNothingLeft(v, before)
}

func TestAClaimWhoseUndoFailsTooSaysSoAndHealsByItself(t *testing.T) {
	w := newFixture(t)
	v, c := w.region.AddVPC(awssim.VPCSpec{}), w.listed("prod")
	before := v.AllTags()
	w.vpcs.EnableInventory()
	w.awaitVPCState(v, vpc.StateFree)
	w.failWrites(awssim.LoseReply)
	requireError(t, w.claim(c, v, vpc.Primary), fault.Unavailable, "not undone yet")
	w.aws.Intercept(nil)
	w.await("the undo", func() bool { return testkit.Must(w.DB.VPC(w.ctx(), v.ID)).Free() })
	requireEqual(t, "the tags", v.AllTags(), before)
}

func (w *fixture) failWrites(fate awssim.Outcome) {
	w.aws.Intercept(func(c awssim.Call) awssim.Outcome {
		if strings.HasSuffix(c.Action, "Tags") {
			return fate
		}
		return awssim.Serve
	})
}

func TestAReleaseThatFailsIsQueuedAndItsClusterCannotClaimOverIt(t *testing.T) {
	w, _ := stoppedFixture(t)
	v, c := w.region.AddVPC(awssim.VPCSpec{}), w.listed("prod")
	testkit.Check(w.claim(c, v, vpc.Primary))
	w.build()
	t.Cleanup(w.discard)
	w.failWrites(awssim.Fail)
	requireError(t, w.clusters.ReleaseVPC(w.ctx(), admin, c.ID), fault.Unavailable, "keeps trying")
	requireEqual(t, "VPCs in the queue", w.vpcs.Load().Depth, 1)
	requireError(t, w.claim(c, v, vpc.Primary), fault.Conflict, "already has a claim", "releasing")
}

func TestAReleaseWaitsForTheWritesOfItsClaim(t *testing.T) {
	w, m := stoppedFixture(t)
	v, c := w.region.AddVPC(awssim.VPCSpec{}), w.listed("prod")
	before := v.AllTags()
	var releasing sync.WaitGroup
	begun := false
	m.write = func(vpc.TagWrite) error {
		if !begun {
			begun = true
			releasing.Go(func() { w.release(c) })
			// Reading takes longer than storing a release, so one that did not wait would be seen.
			for range 3 {
				testkit.Must(m.Network.Survey(w.ctx(), fleet.Scope{}, v.ID))
			}
			requireEqual(t, "the VPC during the claim's write", w.named("prod").VPCID, v.ID)
		}
		return nil
	}
	testkit.Check(w.claim(c, v, vpc.Primary))
	releasing.Wait()
	requireEqual(t, "the tags", v.AllTags(), before)
}

func TestAClusterThatIsRemovedWhileItsVPCIsReadClaimsNothing(t *testing.T) {
	w, m := stoppedFixture(t)
	v, c := w.region.AddVPC(awssim.VPCSpec{}), w.listed("prod")
	before := v.AllTags()
	m.survey = sync.OnceValue(func() bool { testkit.Must(w.clusters.Remove(w.ctx(), admin, c.ID)); return false })
	requireError(t, w.claim(c, v, vpc.Primary), fault.NotFound)
	w.requireNothingLeft(v, before)
}

func TestACallerWhoHangsUpLeavesAnImportWholeOrUndone(t *testing.T) {
	for name, failure := range map[string]error{"whole": nil, "undone": fault.Errorf(fault.Refused, "IAM denies it")} {
		t.Run(name, func(t *testing.T) {
			w, m := stoppedFixture(t)
			v := w.region.AddVPC(awssim.VPCSpec{})
			before := v.AllTags()
			ctx, hangUp := context.WithCancel(w.ctx())
			defer hangUp()
			m.write = func(vpc.TagWrite) error { hangUp(); return failure }
			_, _ = w.clusters.Import(ctx, admin, w.withVPC(w.sandbox.AddStandalone("prod", oldVersion, 1), v))
			if failure != nil {
				w.requireNothingLeft(v, before)
			} else {
				requireTags(t, v, v.CallsGroup, tags{"KubernetesCluster": w.named("prod").ID + "-external-k8s"})
			}
		})
	}
}

func TestAClusterThatIsImportedWhileItsTwinReadsAVPCIsNamed(t *testing.T) {
	w, m := stoppedFixture(t)
	server := w.sandbox.AddStandalone("prod", oldVersion, 1)
	in := w.withVPC(server, w.region.AddVPC(awssim.VPCSpec{}))
	in.Name = "again"
	m.survey = sync.OnceValue(func() bool { w.imported(server); return false })
	_, err := w.clusters.Import(w.ctx(), admin, in)
	requireError(t, err, fault.Conflict, "already imported, as prod")
	requireEqual(t, "writes", w.tagWrites(), 0)
}

func TestAClockThatIsSetBackHidesNoReading(t *testing.T) {
	w, _ := stoppedFixture(t)
	v := w.region.AddVPC(awssim.VPCSpec{})
	w.later(0, v)
	w.skew.Add(-int64(time.Hour))
	w.region.SetTags(v.ID, tags{"Available": "false", "CloudClusterID": "theirs"})
	requireError(t, w.claim(w.listed("prod"), v, vpc.Primary), fault.Conflict, "theirs")
}

func TestAReleaseUnderTheWrongAccountIsFinishedOnceTheVPCIsBack(t *testing.T) {
	w, m := stoppedFixture(t)
	v, c := w.region.AddVPC(awssim.VPCSpec{}), w.listed("prod")
	before := v.AllTags()
	testkit.Check(w.claim(c, v, vpc.Primary))
	m.survey = func() bool { return true }
	w.later(0, v)
	_, err := w.vpcs.Repair(w.ctx(), admin, v.ID)
	requireError(t, err, fault.Conflict, "no longer exists")
	w.release(c)
	w.later(time.Hour, v)
	m.survey = nil
	w.later(time.Hour, v)
	requireEqual(t, "the tags", v.AllTags(), before)
}

func TestAFailureToListTheScopesIsShownAndForgetsNoVPC(t *testing.T) {
	w, m := stoppedFixture(t)
	v := w.region.AddVPC(awssim.VPCSpec{})
	w.later(0, v)
	m.scopes = func() error { return fault.Errorf(fault.Refused, "no region") }
	w.later(0, v)
	requireEqual(t, "the problem", testkit.Must(w.DB.Surveys(w.ctx()))[0].Problem, "no region")
}

func TestASecondaryWhosePrimaryVanishesHasDriftedAndIsPromotedByARepair(t *testing.T) {
	w, _ := stoppedFixture(t)
	v, c := w.region.AddVPC(awssim.VPCSpec{}), w.listed("prod")
	w.region.SetTags(v.ID, tags{"Available": "false", "CloudClusterID": "theirs"})
	testkit.Check(w.claim(c, v, vpc.Secondary))
	w.region.SetTags(v.ID, tags{"Available": "true", "CloudClusterID": "none"})
	requireEqual(t, "the state", w.later(0, v).State(), vpc.StateDrifted)
	requireEqual(t, "the state", testkit.Must(w.vpcs.Repair(w.ctx(), admin, v.ID)).State(), vpc.StateClaimed)
	requireTags(t, v, v.ID, tags{"Available": "false", "CloudClusterID": c.ID, "CloudSecondaryClusterID": "none"})
}

func TestAReleaseFindsItsMarksWhereverTheyAreAndLeavesOneThatSomeoneChanged(t *testing.T) {
	w, _ := stoppedFixture(t)
	v, c := w.region.AddVPC(awssim.VPCSpec{}), w.listed("prod")
	testkit.Check(w.claim(c, v, vpc.Primary))
	key := "kubernetes.io/cluster/" + c.ID + "-external-k8s"
	w.region.SetTags(v.PublicSubnets[0], tags{"SubnetType": "private"})
	w.region.SetTags(v.PublicSubnets[1], tags{key: "owned"})
	w.release(c)
	requireTags(t, v, v.PublicSubnets[0], tags{key: ""})
	requireTags(t, v, v.PublicSubnets[1], tags{key: "owned"})
	requireEqual(t, "claims that are remembered", len(w.later(vpc.TagLag, v).Claims), 0)
}

func TestAVPCCanBeClaimedAtOnceAfterItsReleaseAndNoSweepTakesItAway(t *testing.T) {
	w, _ := stoppedFixture(t)
	v, first, second := w.region.AddVPC(awssim.VPCSpec{}), w.listed("first"), w.listed("second")
	testkit.Check(w.claim(first, v, vpc.Primary))
	w.aws.SetLag(time.Hour)
	w.release(first)
	testkit.Check(w.claim(second, v, vpc.Primary))
	w.region.SetTags(v.ID, tags{"CloudClusterID": first.ID}) // a write that lands late
	w.later(vpc.TagLag, v)
	requireTags(t, v, v.ID, tags{"Available": "false"})
}

func TestAnOwnerTagThatAClaimAddedGoesWithItsSuccessor(t *testing.T) {
	w, _ := stoppedFixture(t)
	v := w.region.AddVPC(awssim.VPCSpec{Tags: tags{"Available": "true", "CloudClusterID": "none", "CloudSecondaryClusterID": "none"}})
	before, first, second := v.AllTags(), w.listed("first"), w.listed("second")
	testkit.Check(w.claim(first, v, vpc.Primary))
	testkit.Check(w.claim(second, v, vpc.Secondary))
	w.release(first)
	w.release(second)
	requireEqual(t, "the tags", v.AllTags(), before)
}

func TestAPickSaysWhyItFoundNothing(t *testing.T) {
	w, _ := stoppedFixture(t)
	c := w.listed("prod")
	pick := func() error {
		_, err := w.clusters.ClaimVPC(w.ctx(), admin, c.ID, vpc.ClaimRequest{Slot: vpc.Primary, ClusterType: vpc.Kops})
		return err
	}
	w.region.SetTags(w.region.AddVPC(awssim.VPCSpec{}).ID, tags{"CloudClusterType": "eks"})
	requireError(t, pick(), fault.Conflict, "CloudClusterType tag other than kops")
	w.aws.Deny("ec2:DescribeVpcs")
	requireError(t, pick(), fault.Refused, "ec2:DescribeVpcs")
}

func TestTheInventoryIsTakenAgainByItself(t *testing.T) {
	w, _ := stoppedFixture(t)
	w.options.VPCs.Interval = 0
	w.build()
	t.Cleanup(w.discard)
	testkit.Check(w.vpcs.TakeInventory(w.ctx()))
	requireEqual(t, "passes in the queue", w.vpcs.Load().Depth, 1)
}

func TestADiscoveredClusterHasNoCredentialsToReplace(t *testing.T) {
	v := newFixture(t).requestSmall()
	_, err := v.clusters.ReplaceCredentials(v.ctx(), admin, v.named("prod").ID, v.cluster.Kubeconfig(), fleet.Access{})
	requireError(t, err, fault.Conflict, "reached through mgmt-prod")
}

func TestAReleaseWhoseCallerHangsUpSaysWhyItStalled(t *testing.T) {
	w, m := stoppedFixture(t)
	v, c := w.region.AddVPC(awssim.VPCSpec{}), w.listed("prod")
	testkit.Check(w.claim(c, v, vpc.Primary))
	ctx, hangUp := context.WithCancel(w.ctx())
	defer hangUp()
	m.write = func(vpc.TagWrite) error { hangUp(); return nil }
	requireError(t, w.clusters.ReleaseVPC(ctx, admin, c.ID), fault.Unavailable)
	requireEqual(t, "it has a problem", testkit.Must(w.DB.VPC(w.ctx(), v.ID)).Claims[0].Problem != "", true)
}

func TestAPickPassesOverAVPCThatItsAccountOnlySees(t *testing.T) {
	w, _ := stoppedFixture(t)
	v := w.region.AddVPC(awssim.VPCSpec{})
	w.later(0, v)
	w.changeVPC(v.ID, func(v *vpc.VPC) error { v.Scope.Account = "owner"; return nil })
	_, err := w.clusters.ClaimVPC(w.ctx(), admin, w.listed("prod").ID, vpc.ClaimRequest{Slot: vpc.Primary})
	requireError(t, err, fault.Conflict, "no VPC is free")
}

func TestAClaimOutlastsAPassThatDropsItsRegion(t *testing.T) {
	w, _ := stoppedFixture(t)
	v := w.region.AddVPC(awssim.VPCSpec{})
	drop := func(tx db.Tx) error { return tx.KeepScopes(w.ctx(), []fleet.Scope{}) }
	testkit.Check(w.vpcs.Claim(w.ctx(), admin, w.listed("prod"), vpc.ClaimRequest{VPCID: v.ID, Slot: vpc.Primary}, drop))
	requireTags(t, v, v.ID, tags{"Available": "false"})
}
