package jobs_test

import (
	"strings"
	"testing"
	"time"

	"slipway/internal/aws"
	"slipway/internal/fault"
	"slipway/internal/fleet"
	awssim "slipway/internal/sandbox/aws"
	"slipway/internal/testkit"
	"slipway/internal/vpc"
)

func TestAWSIsNotCalledUntilItIsUsed(t *testing.T) {
	v := newFixture(t).requestSmall()
	v.restart()
	v.decide(fleet.Approve)
	v.awaitState(fleet.Succeeded)
	requireEqual(t, "calls", len(v.aws.Calls()), 0)
}

func TestThePassesCallsDoNotGrowWithVPCsOrClaims(t *testing.T) {
	w := newFixture(t)
	w.stop()
	w.aws.SetPageSize(1000)
	pass := func(more int) int {
		for range more {
			testkit.Check(w.claim(w.listed(fleet.NewID()), w.region.AddVPC(awssim.VPCSpec{}), vpc.Primary))
		}
		before := len(w.aws.Calls())
		testkit.Check(w.vpcs.TakeInventory(w.ctx()))
		requireEqual(t, "VPCs left to work on", len(testkit.Must(w.DB.VPCsInTransition(w.ctx()))), 0)
		return len(w.aws.Calls()) - before
	}
	few := pass(1)
	requireEqual(t, "calls for 20 VPCs", pass(19), few)
}

func TestDriftIsReportedAndRepaired(t *testing.T) {
	w := newFixture(t)
	v := w.region.AddVPC(awssim.VPCSpec{})
	c := testkit.Must(w.clusters.Import(w.ctx(), admin, w.withVPC(w.sandbox.AddStandalone("prod", oldVersion, 1), v)))
	claimed := v.AllTags()
	w.region.SetTags(v.ID, tags{"Available": "true", "CloudClusterID": "none"})
	w.region.SetTags(v.PublicSubnets[0], tags{"kubernetes.io/cluster/" + c.ID + "-external-k8s": ""})

	testkit.Must(w.clusters.Refresh(w.ctx(), c.ID))
	w.awaitWarning("prod", v.ID+" has Available=true, not false")
	requireEqual(t, "differences", len(w.awaitVPCState(v, vpc.StateDrifted).Drift()), 3)
	requireError(t, w.claim(w.listed("other"), v, vpc.Primary), fault.Conflict, "its primary is prod")
	requireTags(t, v, v.ID, tags{"Available": "true"}) // only a person repairs

	requireEqual(t, "the state", testkit.Must(w.vpcs.Repair(w.ctx(), admin, v.ID)).State(), vpc.StateClaimed)
	requireEqual(t, "the tags", v.AllTags(), claimed)
	w.awaitNoWarning("prod", "drifted")
}

func TestLagIsNotDriftUntilItHasLastedTooLong(t *testing.T) {
	w := newFixture(t)
	v := w.region.AddVPC(awssim.VPCSpec{})
	w.aws.SetLag(time.Hour)
	testkit.Check(w.claim(w.listed("prod"), v, vpc.Primary))
	asked := w.Now()
	requireEqual(t, "the state", w.awaitVPC(v, "read again", func(v vpc.VPC) bool { return v.ReadAt.After(asked) }).State(), vpc.StateClaimed)
	w.skew.Add(int64(vpc.TagLag))
	w.awaitVPCState(v, vpc.StateDrifted)
}

func TestNeitherRepairNorReleaseTakesASlotFromAnotherProvisioner(t *testing.T) {
	w := newFixture(t)
	v, c := w.region.AddVPC(awssim.VPCSpec{}), w.listed("prod")
	testkit.Check(w.claim(c, v, vpc.Primary))
	theirs := tags{"Available": "false", "CloudClusterID": "theirs", "CloudClusterOwner": "them"}
	w.region.SetTags(v.ID, theirs)
	_, err := w.vpcs.Repair(w.ctx(), admin, v.ID)
	requireError(t, err, fault.Conflict, "cluster theirs")
	w.release(c)
	requireTags(t, v, v.ID, theirs)
}

func TestADeletedVPCIsKeptOnlyWhileItIsClaimed(t *testing.T) {
	w := newFixture(t)
	held, free, c := w.region.AddVPC(awssim.VPCSpec{}), w.region.AddVPC(awssim.VPCSpec{}), w.listed("prod")
	testkit.Check(w.claim(c, held, vpc.Primary))
	w.awaitVPCState(free, vpc.StateFree)
	held.Delete()
	free.Delete()
	w.awaitVPCState(held, vpc.StateDrifted)
	w.awaitWarning("prod", "AWS no longer lists "+held.ID)
	w.release(c)
	w.vpcs.Refresh()
	w.await("no VPC to be listed", func() bool { return testkit.Must(w.DB.VPCs(w.ctx(), fleet.Query{})).Total == 0 })
}

func TestAFailedPassKeepsWhatWasReadAndNeverPassesTheCheckOfTheTags(t *testing.T) {
	w := newFixture(t)
	v := w.region.AddVPC(awssim.VPCSpec{})
	v.AddDatabase("pooled", "multitenant-rds-dbproxy")
	testkit.Check(w.claim(w.listed("prod"), v, vpc.Primary))
	w.await("the first pass", func() bool { return len(testkit.Must(w.DB.Surveys(w.ctx()))) > 0 })

	w.aws.Deny("ec2:DescribeSubnets")
	stored := w.awaitVPC(v, "unreadable", func(v vpc.VPC) bool { return v.Problem != "" })
	survey := testkit.Must(w.DB.Surveys(w.ctx()))[0]
	if !strings.Contains(survey.Problem, "ec2:DescribeSubnets") || survey.ReadAt.IsZero() || stored.Gone || len(stored.Databases) != 1 {
		t.Errorf("got %+v and %+v", survey, stored)
	}
	w.awaitWarning("prod", "could not check the tags of "+v.ID)
	w.aws.Deny()
	w.vpcs.Refresh()
	w.awaitNoWarning("prod", "could not check")
}

func TestVPCsAreFoundInNamedAccountsAndInTheRegionThatARequestNames(t *testing.T) {
	w := newFixture(t, func(w *fixture) {
		partner := aws.Account{Name: "partner", RoleARN: "arn:aws:iam::222222222222:role/slipway"}
		w.options.Cloud = aws.NewAt(w.aws.URL, aws.Config{Regions: []string{"eu-west-1"}, Accounts: []aws.Account{partner}, EKSRate: 1e6})
	})
	theirs := w.aws.Region("222222222222", "eu-west-1").AddVPC(awssim.VPCSpec{})
	far := w.aws.Region(awssim.DefaultAccountID, "ap-south-1").AddVPC(awssim.VPCSpec{})
	testkit.Check(w.claim(w.listed("one"), theirs, vpc.Primary))
	r := vpc.ClaimRequest{VPCID: far.ID, Slot: vpc.Primary, Scope: fleet.Scope{Region: "ap-south-1"}}
	testkit.Must(w.clusters.ClaimVPC(w.ctx(), admin, w.listed("two").ID, r))

	w.region = w.aws.Region(awssim.DefaultAccountID, "ap-south-1")
	w.region.SetTags(far.ID, tags{"Available": "true"})
	w.awaitVPCState(far, vpc.StateDrifted) // the pass takes in every region with a claim
	requireEqual(t, "the scope", testkit.Must(w.DB.VPC(w.ctx(), theirs.ID)).Scope, fleet.Scope{Account: "partner", Region: "eu-west-1"})
}
