package jobs_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"slipway/cmd/slipway/wiring"
	"slipway/db"
	"slipway/internal/aws"
	"slipway/internal/fault"
	"slipway/internal/fleet"
	"slipway/internal/safely"
	"slipway/internal/sandbox"
	awssim "slipway/internal/sandbox/aws"
	"slipway/internal/testkit"
	"slipway/internal/vpc"
	"slipway/jobs"
	"slipway/jobs/vpcs"
)

// callFault is what goes wrong with one call to AWS.
type callFault string

const (
	denied      callFault = "denied"
	failed      callFault = "failed"
	replyLost   callFault = "reply lost"
	crashBefore callFault = "crash before"
	crashAfter  callFault = "crash after"
)

// failingNetwork is a network on which the n-th call from now fails. A crash is a panic, so no later line of the job runs.
type failingNetwork struct {
	vpcs.Network
	calls     int
	callFault callFault
}

func (u *failingNetwork) around(call func() error) error {
	if u.calls--; u.calls != 0 {
		return call()
	}
	if u.callFault == replyLost || u.callFault == crashAfter {
		testkit.Check(call())
	}
	switch u.callFault {
	case denied:
		return fault.Errorf(fault.Refused, "denied")
	case failed, replyLost:
		return fault.Errorf(fault.Unavailable, "timed out")
	}
	panic(u.callFault)
}

func (u *failingNetwork) Survey(ctx context.Context, scope fleet.Scope, id string) (vpcs []vpc.VPC, err error) {
	err = u.around(func() (err error) { vpcs, err = u.Network.Survey(ctx, scope, id); return err })
	if err != nil {
		return nil, err
	}
	return vpcs, nil
}

func (u *failingNetwork) WriteTags(ctx context.Context, scope fleet.Scope, w vpc.TagWrite) error {
	return u.around(func() error { return u.Network.WriteTags(ctx, scope, w) })
}

// pool is some VPCs that Slipway shares with another provisioner. No job runs by itself, so a history is repeatable.
type pool struct {
	*fixture
	luck          *failingNetwork
	all           []*awssim.VPC
	untouched     map[string]map[string]map[string]string // each VPC's tags at the start
	ids           []string                                // of Slipway's clusters
	otherClusters map[string]string                       // the VPC of each of the other provisioner's clusters
	made          int
	unseen        bool // the other provisioner's writes lag too
	unmarked      bool // it tags only the VPC itself
}

func newPool(t *testing.T, cleanup func(func())) *pool {
	w := &fixture{t: t, sandbox: testkit.Must(sandbox.Start(time.Hour))}
	cleanup(w.sandbox.Close)
	w.Env = jobs.Env{
		Rules: func() fleet.Rules { return fleet.Rules{} },
		DB:    testkit.Must(db.Open(t.Context(), filepath.Join(t.TempDir(), "slipway.db"))),
		Log:   slog.New(slog.DiscardHandler),
		Now:   func() time.Time { return time.Now().Add(time.Duration(w.skew.Load())) },
	}
	cleanup(func() { testkit.Check(w.DB.Close()) })
	w.aws = w.sandbox.AWS()
	w.aws.SetLag(time.Hour)
	w.region = w.aws.Region(awssim.DefaultAccountID, "eu-west-1")
	p := &pool{fixture: w, luck: &failingNetwork{Network: aws.NewAt(w.aws.URL, aws.Config{Regions: []string{"eu-west-1"}, EKSRate: 1e6})}}
	w.options.VPCs = vpcs.Options{Owner: "slipway", Interval: time.Hour}
	noRemovalWait(w)
	w.wrap(func(o *wiring.Options) { o.VPCs.Network = p.luck })
	w.build()
	cleanup(p.discard)

	p.all = []*awssim.VPC{
		w.region.AddVPC(awssim.VPCSpec{}),
		w.region.AddVPC(awssim.VPCSpec{Tags: map[string]string{"Available": "true", "CloudClusterID": "none"}}),
	}
	p.all[0].AddKops("lodger")
	p.all[1].AddKops("lodger")
	w.region.SetTags(p.all[1].PublicSubnets[1], tags{"kubernetes.io/cluster/c1": "owned"})
	p.untouched, p.otherClusters = map[string]map[string]map[string]string{}, map[string]string{}
	for _, v := range p.all {
		p.untouched[v.ID] = v.AllTags()
	}
	p.ids = []string{p.addCluster(), p.addCluster(), p.addCluster()}
	return p
}

func (p *pool) addCluster() string {
	p.made++
	if p.made%2 == 1 {
		return p.listedOnEKS(fmt.Sprint("c", p.made)).ID
	}
	return p.listed(fmt.Sprint("c", p.made)).ID
}

// attempt runs a job, perhaps with a fault. After a crash, only the database is left.
func (p *pool) attempt(t *rapid.T, job func() error) {
	p.luck.calls = rapid.SampledFrom([]int{0, 0, 0, 0, 1, 2, 2, 3, 3, 4, 4, 5, 6}).Draw(t, "failing call")
	p.luck.callFault = rapid.SampledFrom([]callFault{denied, failed, replyLost, crashBefore, crashAfter}).Draw(t, "fault")
	err := safely.Run(job)
	p.luck.calls = 0
	if t.Log(strings.SplitN(fmt.Sprint(err), "\n", 2)[0]); fault.CodeOf(err) != fault.Internal {
		return
	}
	if !strings.HasPrefix(err.Error(), "panic: crash") {
		t.Fatal(err)
	}
	p.discard()
	p.build()
}

// background does what Run would.
func (p *pool) background() error {
	if err := p.vpcs.TakeInventory(p.ctx()); err != nil {
		return err
	}
	for _, id := range testkit.Must(p.DB.VPCsInTransition(p.ctx())) {
		if _, err := p.vpcs.Reconcile(p.ctx(), id); err != nil {
			return err
		}
	}
	return nil
}

func (p *pool) wait() {
	p.aws.CatchUp()
	p.skew.Add(int64(vpc.TagLag))
}

// otherWrites changes tags as another provisioner does. An empty value deletes its tag.
func (p *pool) otherWrites(resource string, changed tags) {
	if !p.unseen {
		p.region.SetTags(resource, changed)
		return
	}
	for key, value := range changed {
		write := vpc.TagWrite{Resources: []string{resource}, Tags: vpc.Tags{key: value}}
		if value == "" {
			write.Tags[key], write.Delete = "shared", true
		}
		testkit.Check(p.luck.Network.WriteTags(p.ctx(), fleet.Scope{}, write))
	}
}

// otherClaims follows the protocol as another provisioner does, on the tags as they really are.
func (p *pool) otherClaims(v *awssim.VPC) {
	p.made++
	id := fmt.Sprintf("stranger%03d", p.made)
	switch now := v.AllTags()[v.ID]; {
	case now["Available"] == "true" && now["CloudClusterID"] == "none" && now["CloudClusterOwner"] == "none":
		p.otherWrites(v.ID, tags{"Available": "false", "CloudClusterID": id, "CloudClusterOwner": "other"})
	case now["Available"] == "false" && now["CloudSecondaryClusterID"] == "none":
		p.otherWrites(v.ID, tags{"CloudSecondaryClusterID": id})
	default:
		return
	}
	p.otherClusters[id] = v.ID
	if !p.unmarked {
		p.otherWrites(v.CallsGroup, tags{"kubernetes.io/cluster/" + id + "-kops.k8s.local": "shared"})
	}
}

func (p *pool) otherReleases(id string) {
	vpcID := p.otherClusters[id]
	delete(p.otherClusters, id)
	p.otherWrites(p.all[0].CallsGroup, tags{"kubernetes.io/cluster/" + id + "-kops.k8s.local": ""})
	switch now := p.tags(vpcID); {
	case now["CloudSecondaryClusterID"] == id:
		p.otherWrites(vpcID, tags{"CloudSecondaryClusterID": "none"})
	case now["CloudSecondaryClusterID"] != "none":
		p.otherWrites(vpcID, tags{"CloudClusterID": now["CloudSecondaryClusterID"], "CloudSecondaryClusterID": "none"})
	default:
		p.otherWrites(vpcID, tags{"Available": "true", "CloudClusterID": "none", "CloudClusterOwner": "none"})
	}
}

func (p *pool) otherActs(t *rapid.T) {
	if ids := slices.Sorted(maps.Keys(p.otherClusters)); len(ids) > 0 && rapid.Bool().Draw(t, "releases") {
		p.otherReleases(rapid.SampledFrom(ids).Draw(t, "stranger"))
	} else {
		p.otherClaims(p.all[0])
	}
}

// releaseOnStaleRead releases Slipway's primary just after another provisioner's secondary has come or gone, too soon for a read to show that.
func (p *pool) releaseOnStaleRead(t *rapid.T) {
	p.heal(t)
	primary, _ := testkit.Must(p.DB.VPC(p.ctx(), p.all[0].ID)).Holder(vpc.Primary)
	if primary.Foreign || !primary.Holds() {
		return
	}
	p.unseen = true
	p.otherActs(t)
	p.unseen = false
	p.attempt(t, func() error { return p.clusters.ReleaseVPC(p.ctx(), admin, primary.ClusterID) })
	p.wait()
	p.attempt(t, p.background)
	p.heal(t)
	p.requireAgreement(t, p.all[0])
}

// restore takes the database back to before all claims.
func (p *pool) restore(t *rapid.T) {
	p.heal(t)
	for _, v := range p.all {
		p.changeVPC(v.ID, func(v *vpc.VPC) error {
			// A restore cannot know that a claim added the owner tag.
			v.Claims = slices.DeleteFunc(v.Claims, func(c vpc.Claim) bool { return !c.AddedOwner })
			return nil
		})
	}
	testkit.Check(p.background())
}

func (p *pool) tags(vpcID string) map[string]string {
	return p.all[slices.IndexFunc(p.all, func(v *awssim.VPC) bool { return v.ID == vpcID })].AllTags()[vpcID]
}

func (p *pool) actions() map[string]func(*rapid.T) {
	cluster := func(t *rapid.T) *string { return &p.ids[rapid.IntRange(0, len(p.ids)-1).Draw(t, "cluster")] }
	claim := func(slot vpc.Slot, vpcs ...string) func(*rapid.T) {
		return func(t *rapid.T) {
			id, r := *cluster(t), vpc.ClaimRequest{Slot: slot, VPCID: rapid.SampledFrom(vpcs).Draw(t, "vpc")}
			p.attempt(t, func() error { _, err := p.clusters.ClaimVPC(p.ctx(), admin, id, r); return err })
		}
	}
	return map[string]func(*rapid.T){
		"claim":           claim(vpc.Primary, p.all[0].ID, p.all[1].ID, ""),
		"claim secondary": claim(vpc.Secondary, p.all[0].ID),
		"release": func(t *rapid.T) {
			id := *cluster(t)
			p.attempt(t, func() error { return p.clusters.ReleaseVPC(p.ctx(), admin, id) })
		},
		"remove": func(t *rapid.T) {
			id := cluster(t)
			p.attempt(t, func() error { return p.remove(*id) })
			*id = p.addCluster()
		},
		"background": func(t *rapid.T) {
			if rapid.Bool().Draw(t, "later") {
				p.wait()
			}
			p.attempt(t, p.background)
		},
		"stranger":        p.otherActs,
		"release unaware": p.releaseOnStaleRead,
		"restore":         p.restore,
		"":                func(t *rapid.T) { p.requireOtherClaimsKept(t); p.requireOccupantServed(t) },
	}
}

// requireOccupantServed checks, between any two writes, that a cluster that only runs in the VPC never loses a subnet.
func (p *pool) requireOccupantServed(t rapid.TB) {
	for _, v := range p.all {
		if all := v.AllTags()[v.PublicSubnets[0]]; !usableBy("lodger", all) {
			t.Fatalf("a subnet is hidden from a cluster that lives in %s: %v", v.ID, all)
		}
	}
}

func (p *pool) requireOtherClaimsKept(t rapid.TB) {
	for id, vpcID := range p.otherClusters {
		if tags := p.tags(vpcID); tags["CloudClusterID"] != id && tags["CloudSecondaryClusterID"] != id {
			t.Fatalf("%s has lost its slot: %v", id, tags)
		}
	}
}

func (p *pool) heal(t rapid.TB) {
	for range 3 {
		p.wait()
		if err := p.background(); err != nil {
			t.Fatal(err)
		}
	}
	if left := testkit.Must(p.DB.VPCsInTransition(p.ctx())); len(left) > 0 {
		t.Fatalf("claims on %v never settle", left)
	}
}

// requireAgreement compares the real tags with the database, without using the code under test.
func (p *pool) requireAgreement(t rapid.TB, simulated *awssim.VPC) {
	p.requireOtherClaimsKept(t)
	all, claims := simulated.AllTags(), testkit.Must(p.DB.VPC(p.ctx(), simulated.ID)).Claims
	tags := all[simulated.ID]
	slots := map[vpc.Slot]string{vpc.Primary: tags["CloudClusterID"], vpc.Secondary: tags["CloudSecondaryClusterID"]}
	if free := slots[vpc.Primary] == "none"; free != (tags["Available"] == "true") || free && !slices.Contains([]string{"", "none"}, slots[vpc.Secondary]) {
		t.Fatalf("%s is neither free nor held: %v", simulated.ID, tags)
	}
	for _, c := range claims {
		if slots[c.Slot] != c.ClusterID || all[simulated.PublicSubnets[0]]["kubernetes.io/cluster/"+c.ClusterID+"-external-k8s"] != "shared" {
			t.Fatalf("the claim %+v is not in the tags %v", c, all)
		}
		for _, subnet := range simulated.PublicSubnets {
			if name := p.named(c.ClusterName).Hosted.Name; name != "" && !usableBy(name, all[subnet]) {
				t.Fatalf("%s is hidden from %s: %v", subnet, name, all[subnet])
			}
		}
		delete(slots, c.Slot)
	}
	for _, id := range slots {
		if id != "" && id != "none" && p.otherClusters[id] == "" {
			t.Fatalf("%s is stranded with %s: %v", simulated.ID, id, tags)
		}
	}
}

func TestTagsAndDatabaseAgreeAfterAnyHistoryOfClaimsFailuresAndCrashes(t *testing.T) {
	testkit.Seed(t, 40)
	rapid.Check(t, func(rt *rapid.T) {
		p := newPool(t, rt.Cleanup)
		rt.Repeat(p.actions())
		p.heal(rt)
		for _, v := range p.all {
			p.requireAgreement(rt, v)
		}

		for _, id := range slices.Sorted(maps.Keys(p.otherClusters)) {
			p.otherReleases(id)
		}
		for _, id := range p.ids {
			testkit.Must(p.clusters.Remove(p.ctx(), admin, id))
		}
		p.heal(rt)
		for _, v := range p.all {
			if diff := cmp.Diff(p.untouched[v.ID], v.AllTags()); diff != "" {
				rt.Fatalf("with every claim released, the tags of %s are not as they were (-want +got):\n%s", v.ID, diff)
			}
		}
	})
}

// These histories are too rare for a quick run of the property to find.
func TestAnotherProvisionerThatActsWhileSlipwayIsDownIsRespected(t *testing.T) {
	for name, history := range map[string]func(p *pool, v *awssim.VPC, claim func(int, vpc.Slot) error){
		"it becomes secondary after a promotion that was not recorded": func(p *pool, v *awssim.VPC, claim func(int, vpc.Slot) error) {
			testkit.Check(errors.Join(claim(0, vpc.Primary), claim(1, vpc.Secondary)))
			p.luck.calls, p.luck.callFault = 3, crashAfter
			_ = safely.Run(func() error { return p.clusters.ReleaseVPC(p.ctx(), admin, p.ids[0]) })
			p.otherClaims(v)
		},
		"it frees the VPC that a secondary claim was about to join": func(p *pool, v *awssim.VPC, claim func(int, vpc.Slot) error) {
			p.otherClaims(v)
			testkit.Check(p.background())
			p.luck.calls, p.luck.callFault = 2, crashBefore
			_ = safely.Run(func() error { return claim(0, vpc.Secondary) })
			p.otherReleases(slices.Collect(maps.Keys(p.otherClusters))[0])
		},
		"it takes the slot that a claim was about to": func(p *pool, v *awssim.VPC, claim func(int, vpc.Slot) error) {
			testkit.Check(p.background())
			p.luck.calls, p.luck.callFault = 2, crashBefore
			_ = safely.Run(func() error { return claim(0, vpc.Primary) })
			p.otherClaims(v)
		},
	} {
		t.Run(name, func(t *testing.T) {
			p := newPool(t, t.Cleanup)
			history(p, p.all[0], func(i int, slot vpc.Slot) error {
				return p.claim(fleet.Cluster{ID: p.ids[i]}, p.all[0], slot)
			})
			requireEqual(t, "VPCs that the crash left unsettled", testkit.Must(p.DB.VPCsInTransition(p.ctx())), []string{p.all[0].ID})
			p.heal(t)
			p.requireAgreement(t, p.all[0])
		})
	}
}

func TestTheLateSweepRepairsWhatALaggingViewOfAnotherProvisionersSecondaryLeftWrong(t *testing.T) {
	leaves := func(p *pool) { p.otherReleases(slices.Collect(maps.Keys(p.otherClusters))[0]) }
	comes := func(p *pool) { p.otherClaims(p.all[0]) }
	for name, history := range map[string]struct{ seen, unseen []func(*pool) }{
		"it has come":              {nil, []func(*pool){comes}},
		"it has left":              {[]func(*pool){comes}, []func(*pool){leaves}},
		"it is there, as it seems": {[]func(*pool){comes}, nil},
	} {
		for _, unmarked := range []bool{false, true} {
			t.Run(fmt.Sprint(name, ", unmarked: ", unmarked), func(t *testing.T) {
				p := newPool(t, t.Cleanup)
				v, c := p.all[0], fleet.Cluster{ID: p.ids[0]}
				testkit.Check(p.claim(c, v, vpc.Primary))
				p.unmarked = unmarked
				for _, act := range history.seen {
					act(p)
				}
				p.heal(t)
				p.unseen = true
				for _, act := range history.unseen {
					act(p)
				}
				p.release(c)

				p.heal(t)
				want := tags{"Available": "true", "CloudClusterID": "none", "CloudClusterOwner": "none", "CloudSecondaryClusterID": "none"}
				for id := range p.otherClusters {
					want["Available"], want["CloudClusterID"], want["CloudClusterOwner"] = "false", id, "slipway"
				}
				requireEqual(t, "the tags", p.tags(v.ID), want)
			})
		}
	}
}

func TestAPromotionInTwoWritesSurvivesAMishapAtEachCall(t *testing.T) {
	for _, callFault := range []callFault{failed, replyLost, crashBefore, crashAfter} {
		for call := 1; call <= 7; call++ {
			t.Run(fmt.Sprint(callFault, " at ", call), func(t *testing.T) {
				p := newPool(t, t.Cleanup)
				p.aws.SetLag(0)
				v := p.all[0]
				testkit.Check(p.claim(fleet.Cluster{ID: p.ids[0]}, v, vpc.Primary))
				p.unmarked = true
				p.otherClaims(v)
				p.luck.calls, p.luck.callFault = call, callFault
				_ = safely.Run(func() error { return p.clusters.ReleaseVPC(p.ctx(), admin, p.ids[0]) })
				requireEqual(t, "the fault has happened", p.luck.calls <= 0, true)
				p.heal(t)
				requireTags(t, v, v.ID, tags{"Available": "false", "CloudClusterID": slices.Collect(maps.Keys(p.otherClusters))[0], "CloudSecondaryClusterID": "none"})
			})
		}
	}
}

func TestNobodyJoinsAPrimaryWhosePromotionIsInDoubt(t *testing.T) {
	p := newPool(t, t.Cleanup)
	v, c := p.all[0], fleet.Cluster{ID: p.ids[0]}
	testkit.Check(p.claim(c, v, vpc.Primary))
	p.unmarked = true
	p.otherClaims(v)
	p.unseen = true
	p.otherReleases(slices.Collect(maps.Keys(p.otherClusters))[0])
	p.release(c)
	p.aws.CatchUp()
	requireError(t, p.claim(c, v, vpc.Secondary), fault.Conflict, "may have left")
}
