package jobs_test

import (
	"fmt"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"slipway/db"
	"slipway/internal/eks/ekstypes"
	"slipway/internal/fault"
	"slipway/internal/fleet"
	"slipway/internal/sandbox/apiserver"
	awssim "slipway/internal/sandbox/aws"
	"slipway/internal/testkit"
	"slipway/internal/vpc"
)

type tags = map[string]string

// listed adds a cluster that is never probed, for tests that only need a claimant.
func (w *fixture) listed(name string) fleet.Cluster {
	return w.list(fleet.Cluster{Name: name, Kind: fleet.External})
}

func (w *fixture) listedOnEKS(name string) fleet.Cluster {
	return w.list(fleet.Cluster{Name: name, Kind: ekstypes.Kind, Hosted: fleet.HostedCluster{Name: name}})
}

func (w *fixture) list(c fleet.Cluster) fleet.Cluster {
	c.ID, c.Report.Identity, c.CreatedAt = fleet.NewID(), c.Name, w.Now()
	testkit.Check(w.DB.Update(w.ctx(), func(tx db.Tx) error { return tx.AddCluster(w.ctx(), c) }))
	return c
}

func (w *fixture) claim(c fleet.Cluster, v *awssim.VPC, slot vpc.Slot) error {
	_, err := w.clusters.ClaimVPC(w.ctx(), admin, c.ID, vpc.ClaimRequest{VPCID: v.ID, Slot: slot})
	return err
}

func (w *fixture) release(c fleet.Cluster) {
	testkit.Check(w.clusters.ReleaseVPC(w.ctx(), admin, c.ID))
}

func (w *fixture) remove(id string) error {
	_, err := w.clusters.Remove(w.ctx(), admin, id)
	return err
}

// awaitVPC has the inventory taken, and waits for a VPC to be as wanted.
func (w *fixture) awaitVPC(simulated *awssim.VPC, what string, done func(vpc.VPC) bool) (v vpc.VPC) {
	w.t.Helper()
	w.vpcs.Refresh()
	w.await(simulated.ID+" to be "+what, func() bool {
		var err error
		v, err = w.DB.VPC(w.ctx(), simulated.ID)
		return err == nil && done(v)
	})
	return v
}

func (w *fixture) awaitVPCState(simulated *awssim.VPC, state vpc.State) vpc.VPC {
	w.t.Helper()
	return w.awaitVPC(simulated, string(state), func(v vpc.VPC) bool { return v.State() == state })
}

func (w *fixture) calls(actions ...string) int {
	return len(slices.DeleteFunc(w.aws.Calls(), func(c awssim.Call) bool { return !slices.Contains(actions, c.Action) }))
}

func (w *fixture) tagWrites() int { return w.calls("ec2:CreateTags", "ec2:DeleteTags") }

// onWrite decides the outcome of the n-th tag write from now, and passes all other calls through.
func (w *fixture) onWrite(n int, decide func() awssim.Outcome) {
	var mu sync.Mutex
	w.aws.Intercept(func(c awssim.Call) awssim.Outcome {
		mu.Lock()
		defer mu.Unlock()
		if c.Action == "ec2:CreateTags" || c.Action == "ec2:DeleteTags" {
			if n--; n == 0 {
				return decide()
			}
		}
		return awssim.Serve
	})
}

func requireEqual[T any](t testing.TB, what string, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Fatalf("%s (-want +got):\n%s", what, diff)
	}
}

func requireTags(t testing.TB, v *awssim.VPC, resource string, want tags) {
	t.Helper()
	got := tags{}
	for key := range want {
		got[key] = v.AllTags()[resource][key]
	}
	requireEqual(t, "the tags of "+resource, got, want)
}

func TestAClaimSpeaksTheTagProtocolAndItsReleaseUndoesExactlyThat(t *testing.T) {
	for name, spec := range map[string]awssim.VPCSpec{
		"all four tags":                 {},
		"no secondary and no owner tag": {Tags: tags{"Available": "true", "CloudClusterID": "none"}},
	} {
		t.Run(name, func(t *testing.T) {
			w := newFixture(t)
			v, c := w.region.AddVPC(spec), w.listed("prod")
			w.region.SetTags(v.PublicSubnets[1], tags{"SubnetType": "Utility", "kubernetes.io/cluster/theirs": "shared"})
			before := v.AllTags()
			w.aws.SetLag(time.Hour) // so the release never sees what the claim wrote

			testkit.Check(w.claim(c, v, vpc.Primary))
			shared := "kubernetes.io/cluster/" + c.ID + "-external-k8s"
			requireTags(t, v, v.ID, tags{"Available": "false", "CloudClusterID": c.ID, "CloudClusterOwner": "slipway"})
			requireTags(t, v, v.PublicSubnets[1], tags{shared: "shared", "SubnetType": "Utility"})
			requireTags(t, v, v.CallsGroup, tags{shared: "shared", "KubernetesCluster": c.ID + "-external-k8s"})
			requireEqual(t, "the cluster's VPC", w.named("prod").VPCID, v.ID)

			w.release(c)
			requireEqual(t, "the tags", v.AllTags(), before)
			requireEqual(t, "the cluster's VPC", w.named("prod").VPCID, "")
		})
	}
}

func TestFiftyRacingClaimsHaveOneWinner(t *testing.T) {
	w := newFixture(t)
	v := w.region.AddVPC(awssim.VPCSpec{})
	w.aws.SetLag(time.Hour) // every racer reads that it is free
	var racers sync.WaitGroup
	outcomes, start := make([]fault.Code, 50), make(chan struct{})
	ids := make([]string, len(outcomes))
	for i := range outcomes {
		c := w.listed(fmt.Sprint("racer-", i))
		ids[i] = c.ID
		racers.Go(func() { <-start; outcomes[i] = fault.CodeOf(w.claim(c, v, vpc.Primary)) })
	}
	close(start)
	racers.Wait()

	winner := slices.Index(outcomes, "")
	requireEqual(t, "the losers", slices.Delete(outcomes, winner, winner+1), slices.Repeat([]fault.Code{fault.Conflict}, 49))
	requireTags(t, v, v.ID, tags{"CloudClusterID": ids[winner], "CloudSecondaryClusterID": "none"})
	requireEqual(t, "writes, all the winner's", w.tagWrites(), 3)
}

func TestRacersForAnyVPCEachGetTheirOwn(t *testing.T) {
	w := newFixture(t)
	w.aws.SetLag(time.Hour)
	var racers sync.WaitGroup
	got, start := make([]string, 4), make(chan struct{})
	var want []string
	for i := range got {
		want = append(want, w.region.AddVPC(awssim.VPCSpec{}).ID)
		c := w.listed(fmt.Sprint("racer-", i))
		racers.Go(func() {
			<-start
			c, _ := w.clusters.ClaimVPC(w.ctx(), admin, c.ID, vpc.ClaimRequest{Slot: vpc.Primary})
			got[i] = c.VPCID
		})
	}
	close(start)
	racers.Wait()
	requireEqual(t, "the VPCs", slices.Sorted(slices.Values(got)), slices.Sorted(slices.Values(want)))
	_, err := w.clusters.ClaimVPC(w.ctx(), admin, w.listed("late").ID, vpc.ClaimRequest{Slot: vpc.Primary})
	requireError(t, err, fault.Conflict, "no VPC is free")
}

func TestARepeatedClaimChangesNothing(t *testing.T) {
	w := newFixture(t)
	v, other, c := w.region.AddVPC(awssim.VPCSpec{}), w.region.AddVPC(awssim.VPCSpec{}), w.listed("prod")
	testkit.Check(w.claim(c, v, vpc.Primary))
	writes, audited := w.tagWrites(), testkit.Must(w.DB.Audit(w.ctx(), fleet.Query{Kind: "vpc"})).Total

	testkit.Check(w.claim(c, v, vpc.Primary))
	testkit.Check(w.claim(c, v, vpc.Secondary))
	requireEqual(t, "the VPC picked", testkit.Must(w.clusters.ClaimVPC(w.ctx(), admin, c.ID, vpc.ClaimRequest{Slot: vpc.Primary})).VPCID, v.ID)
	requireError(t, w.claim(c, other, vpc.Primary), fault.Conflict, "already holds "+v.ID)
	requireEqual(t, "writes", w.tagWrites(), writes)
	requireEqual(t, "audit rows", testkit.Must(w.DB.Audit(w.ctx(), fleet.Query{Kind: "vpc"})).Total, audited)
}

func TestASecondaryIsOnlyMadeWhenAskedAndIsPromotedWhenThePrimaryGoes(t *testing.T) {
	w := newFixture(t)
	v, first, second := w.region.AddVPC(awssim.VPCSpec{}), w.listed("first"), w.listed("second")
	before := v.AllTags()
	requireError(t, w.claim(second, v, vpc.Secondary), fault.Conflict, "no primary")
	testkit.Check(w.claim(first, v, vpc.Primary))
	requireError(t, w.claim(second, v, vpc.Primary), fault.Conflict, "its primary is first")
	testkit.Check(w.claim(second, v, vpc.Secondary))
	requireError(t, w.claim(w.listed("third"), v, vpc.Secondary), fault.Conflict, "its secondary is second")
	requireTags(t, v, v.ID, tags{"CloudClusterID": first.ID, "CloudSecondaryClusterID": second.ID})
	requireTags(t, v, v.CallsGroup, tags{"KubernetesCluster": first.ID + "-external-k8s"})

	w.release(first)
	requireTags(t, v, v.ID, tags{"Available": "false", "CloudClusterID": second.ID, "CloudSecondaryClusterID": "none", "CloudClusterOwner": "slipway"})
	requireTags(t, v, v.CallsGroup, tags{"KubernetesCluster": second.ID + "-external-k8s"})
	primary, _ := testkit.Must(w.DB.VPC(w.ctx(), v.ID)).Holder(vpc.Primary)
	requireEqual(t, "the primary", primary.ClusterName, "second")
	w.release(second)
	requireEqual(t, "the tags", v.AllTags(), before)
}

func TestAnotherProvisionersClaimIsShownAndRespected(t *testing.T) {
	w := newFixture(t)
	v, c := w.region.AddVPC(awssim.VPCSpec{}), w.listed("prod")
	w.region.SetTags(v.ID, tags{"Available": "false", "CloudClusterID": "theirs", "CloudClusterOwner": "them"})
	requireError(t, w.claim(c, v, vpc.Primary), fault.Conflict, "cluster theirs of another provisioner")
	requireEqual(t, "writes", w.tagWrites(), 0)
	requireEqual(t, "the holders", w.awaitVPCState(v, vpc.StateClaimed).Holders(),
		[]vpc.Holder{{Claim: vpc.Claim{ClusterID: "theirs", Slot: vpc.Primary, State: vpc.Claimed, Owner: "them"}, Foreign: true}})

	testkit.Check(w.claim(c, v, vpc.Secondary))
	requireTags(t, v, v.ID, tags{"CloudClusterID": "theirs", "CloudClusterOwner": "them", "CloudSecondaryClusterID": c.ID})
	w.region.SetTags(v.ID, tags{"CloudClusterID": c.ID, "CloudSecondaryClusterID": "none"}) // it releases, and promotes ours
	w.awaitVPC(v, "ours as primary", func(v vpc.VPC) bool { return v.Claims[0].Slot == vpc.Primary })

	w.region.SetTags(v.ID, tags{"CloudSecondaryClusterID": "next"})
	w.release(c)
	requireTags(t, v, v.ID, tags{"Available": "false", "CloudClusterID": "next", "CloudSecondaryClusterID": "none"})
}

func TestAnotherProvisionersNameOnACallsGroupIsNeitherReplacedNorRemoved(t *testing.T) {
	w := newFixture(t)
	v, c := w.region.AddVPC(awssim.VPCSpec{}), w.listed("prod")
	w.region.SetTags(v.CallsGroup, tags{"KubernetesCluster": "theirs"})
	testkit.Check(w.claim(c, v, vpc.Primary))
	w.release(c)
	requireTags(t, v, v.CallsGroup, tags{"KubernetesCluster": "theirs"})
}

func TestAClaimThatAnotherProvisionerOverwritesAtOnceIsGivenUp(t *testing.T) {
	w := newFixture(t)
	v, c := w.region.AddVPC(awssim.VPCSpec{}), w.listed("prod")
	theirs := tags{"Available": "false", "CloudClusterID": "theirs", "CloudClusterOwner": "them"}
	w.region.SetTags(v.ID, theirs)
	want := v.AllTags()
	w.region.SetTags(v.ID, tags{"Available": "true", "CloudClusterID": "none", "CloudClusterOwner": "none"})
	w.onWrite(2, func() awssim.Outcome { w.region.SetTags(v.ID, theirs); return awssim.Serve })

	requireError(t, w.claim(c, v, vpc.Primary), fault.Conflict, "cluster theirs")
	requireEqual(t, "the tags", v.AllTags(), want)
	requireEqual(t, "the cluster's VPC", w.named("prod").VPCID, "")
}

func TestAVPCThatCannotBeHadIsNamedWithTheCause(t *testing.T) {
	w := newFixture(t)
	c := w.listed("prod")
	untagged := w.region.AddVPC(awssim.VPCSpec{Tags: tags{"Available": "true"}})
	requireError(t, w.claim(c, untagged, vpc.Primary), fault.Invalid, untagged.ID, "CloudClusterID=none")
	reserved := w.region.AddVPC(awssim.VPCSpec{Tags: tags{"Available": "false", "CloudClusterID": "none"}})
	requireError(t, w.claim(c, reserved, vpc.Primary), fault.Conflict, reserved.ID, "Available=false")
	full := w.region.AddVPC(awssim.VPCSpec{Tags: tags{"Available": "false", "CloudClusterID": "theirs"}})
	requireError(t, w.claim(c, full, vpc.Secondary), fault.Invalid, full.ID, "CloudSecondaryClusterID=none")
	requireError(t, w.claim(c, &awssim.VPC{ID: "vpc-0123"}, vpc.Primary), fault.Invalid, "vpc-0123", "default/eu-west-1")
	reserved.Delete()
	requireError(t, w.claim(c, reserved, vpc.Primary), fault.Invalid, reserved.ID)
	w.aws.Deny("ec2:DescribeVpcs")
	requireError(t, w.claim(c, &awssim.VPC{ID: "vpc-0123"}, vpc.Primary), fault.Refused, "ec2:DescribeVpcs")
	requireEqual(t, "writes", w.tagWrites(), 0)

	w.aws.Deny()
	testkit.Check(w.claim(c, w.region.AddVPC(awssim.VPCSpec{Tags: tags{"Available": "True ", "CloudClusterID": "None"}}), vpc.Primary))
}

func TestKopsNeverGetsAVPCWhereEKSLives(t *testing.T) {
	w := newFixture(t)
	c := w.listed("legacy")
	claim := func(id string) (fleet.Cluster, error) {
		return w.clusters.ClaimVPC(w.ctx(), admin, c.ID, vpc.ClaimRequest{VPCID: id, Slot: vpc.Primary, ClusterType: vpc.Kops})
	}
	refused := func(id string, code fault.Code, words ...string) {
		t.Helper()
		_, err := claim(id)
		requireError(t, err, code, words...)
	}
	mislabelled := w.region.AddVPC(awssim.VPCSpec{})
	w.region.SetTags(mislabelled.ID, tags{"CloudClusterType": "kops"})
	w.awaitVPCState(mislabelled, vpc.StateFree)
	mislabelled.AddEKS("analytics", "https://analytics.invalid") // since the inventory
	refused(mislabelled.ID, fault.Conflict, "EKS cluster analytics")
	refused("", fault.Conflict, "EKS cluster analytics")

	shared := w.region.AddVPC(awssim.VPCSpec{})
	shared.AddSharedEKS("elsewhere")
	refused(shared.ID, fault.Conflict, "EKS cluster elsewhere")

	empty := w.region.AddVPC(awssim.VPCSpec{})
	for _, action := range []string{"eks:ListClusters", "eks:DescribeCluster", "ec2:DescribeNetworkInterfaces", "ec2:DescribeInstances"} {
		w.aws.Deny(action)
		refused(empty.ID, fault.Conflict, "cannot tell", action)
		refused("", fault.Conflict)
	}
	requireEqual(t, "writes", w.tagWrites(), 0)

	w.aws.Deny()
	requireEqual(t, "the VPC picked", testkit.Must(claim("")).VPCID, empty.ID)
	testkit.Check(w.claim(w.listed("modern"), mislabelled, vpc.Primary))
}

func TestAClaimThatFailsAtAnyWriteIsUndone(t *testing.T) {
	for _, fate := range []awssim.Outcome{awssim.Fail, awssim.LoseReply} {
		for n := 1; n <= 3; n++ {
			t.Run(fmt.Sprintf("fate %d of write %d", fate, n), func(t *testing.T) {
				w := newFixture(t)
				v := w.region.AddVPC(awssim.VPCSpec{})
				before := v.AllTags()
				w.aws.SetLag(time.Hour)
				w.onWrite(n, func() awssim.Outcome { return fate })
				_, err := w.clusters.Import(w.ctx(), admin, w.withVPC(w.sandbox.AddStandalone("prod", oldVersion, 1), v))
				requireError(t, err, fault.Unavailable)
				w.requireNothingLeft(v, before)
			})
		}
	}
}

func TestTheIntentToClaimOrReleaseIsStoredBeforeAnyTagIsWritten(t *testing.T) {
	w := newFixture(t)
	v, c := w.region.AddVPC(awssim.VPCSpec{}), w.listed("prod")
	seen := make(chan vpc.ClaimState, 2)
	peek := func() awssim.Outcome {
		stored, _ := w.DB.VPC(w.ctx(), v.ID)
		claim, _ := stored.ClaimOf(c.ID)
		seen <- claim.State
		return awssim.Serve
	}
	w.onWrite(1, peek)
	testkit.Check(w.claim(c, v, vpc.Primary))
	w.onWrite(1, peek)
	w.release(c)
	requireEqual(t, "the states at the first writes", []vpc.ClaimState{<-seen, <-seen}, []vpc.ClaimState{vpc.Claiming, vpc.Releasing})
}

func TestAReleaseThatAWSRefusesIsFinishedAfterARestart(t *testing.T) {
	w := newFixture(t)
	v, server := w.region.AddVPC(awssim.VPCSpec{}), w.sandbox.AddStandalone("prod", oldVersion, 1)
	before := v.AllTags()
	c := testkit.Must(w.clusters.Import(w.ctx(), admin, w.withVPC(server, v)))
	server.SetFault(apiserver.Down)
	testkit.Must(w.clusters.Refresh(w.ctx(), c.ID))
	w.awaitCluster("prod", fleet.Unreachable)

	w.aws.Deny("ec2:DeleteTags")
	requireEqual(t, "the VPC that is still held", testkit.Must(w.clusters.Remove(w.ctx(), admin, c.ID)), v.ID)
	w.await("the refusal", func() bool { return testkit.Must(w.DB.VPC(w.ctx(), v.ID)).Claims[0].Problem != "" })
	holder, _ := testkit.Must(w.DB.VPC(w.ctx(), v.ID)).Holder(vpc.Primary)
	requireError(t, fault.Errorf(fault.Refused, "%s", holder.Problem), fault.Refused, "ec2:DeleteTags")
	requireError(t, w.claim(w.listed("next"), v, vpc.Primary), fault.Conflict, "its primary is prod")
	requireError(t, w.claim(w.named("next"), v, vpc.Secondary), fault.Conflict, "prod is still releasing")

	w.stop()
	w.aws.Deny()
	w.start()
	w.await("the release", func() bool { return testkit.Must(w.DB.VPC(w.ctx(), v.ID)).Free() })
	requireEqual(t, "the tags", v.AllTags(), before)
}

func TestAWriteThatLandsAfterItsReleaseIsSweptAway(t *testing.T) {
	w := newFixture(t)
	v, c := w.region.AddVPC(awssim.VPCSpec{}), w.listed("prod")
	before := v.AllTags()
	testkit.Check(w.claim(c, v, vpc.Primary))
	w.release(c)
	w.region.SetTags(v.ID, tags{"Available": "false", "CloudClusterID": c.ID, "CloudClusterOwner": "slipway"})

	w.skew.Add(int64(vpc.TagLag))
	w.awaitVPC(v, "tagged as free", func(v vpc.VPC) bool { return v.Tags["Available"] == "true" && len(v.Claims) == 0 })
	requireEqual(t, "the tags", v.AllTags(), before)
}

func TestADiscoveredClusterReleasesItsVPCOnlyWithItsOwnRemoval(t *testing.T) {
	w := newFixture(t).requestSmall()
	v := w.region.AddVPC(awssim.VPCSpec{})
	testkit.Check(w.claim(w.named("prod"), v, vpc.Primary))
	requireError(t, w.remove(w.named("mgmt-prod").ID), fault.Conflict, "active upgrade")
	requireTags(t, v, v.ID, tags{"Available": "false"})

	w.await("the first inventory", func() bool { return len(testkit.Must(w.DB.Surveys(w.ctx()))) > 0 })
	w.decide(fleet.Cancel)
	testkit.Must(w.clusters.Remove(w.ctx(), admin, w.named("mgmt-prod").ID))
	requireEqual(t, "its VPC", w.named("prod").VPCID, v.ID)
	testkit.Must(w.clusters.Remove(w.ctx(), admin, w.named("prod").ID))
	w.await("the release", func() bool { return testkit.Must(w.DB.VPC(w.ctx(), v.ID)).Free() })
	requireTags(t, v, v.ID, tags{"Available": "true", "CloudClusterID": "none"})
}
