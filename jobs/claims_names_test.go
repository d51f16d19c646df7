package jobs_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"slipway/internal/fault"
	awssim "slipway/internal/sandbox/aws"
	"slipway/internal/testkit"
	"slipway/internal/vpc"
)

// usableBy is the rule of the AWS Load Balancer Controller and of the AWS cloud provider.
func usableBy(cluster string, subnet tags) bool {
	if _, own := subnet["kubernetes.io/cluster/"+cluster]; own {
		return true
	}
	for key := range subnet {
		if strings.HasPrefix(key, "kubernetes.io/cluster/") {
			return false
		}
	}
	return true
}

func requireUsable(t *testing.T, v *awssim.VPC, subnet, cluster string, want bool) {
	t.Helper()
	if all := v.AllTags()[subnet]; usableBy(cluster, all) != want {
		t.Errorf("whether %s can use %s is not %t: %v", cluster, subnet, want, all)
	}
}

func TestAnEKSClustersClaimWritesItsRealNameAndHidesNoSubnetAtAnyMoment(t *testing.T) {
	for name, lag := range map[string]time.Duration{"reads are current": 0, "reads lag": time.Hour} {
		t.Run(name, func(t *testing.T) {
			w, m := stoppedFixture(t)
			v := w.region.AddVPC(awssim.VPCSpec{})
			v.AddKops("neighbour")
			v.AddKops(strings.Repeat("too-long-for-a-key", 7))
			w.importEKS(awssim.EKSSpec{VPC: v})
			before, c := v.AllTags(), w.named("prod")
			w.aws.SetLag(lag)
			m.write = func(vpc.TagWrite) error {
				requireUsable(t, v, v.PublicSubnets[0], "prod", true)
				requireUsable(t, v, v.PublicSubnets[0], "neighbour", true)
				return nil
			}

			testkit.Must(w.clusters.ClaimVPC(w.ctx(), admin, c.ID, vpc.ClaimRequest{Slot: vpc.Primary}))
			for _, subnet := range v.PublicSubnets {
				requireTags(t, v, subnet, tags{"kubernetes.io/cluster/prod": "shared", "kubernetes.io/cluster/" + c.ID + "-external-k8s": "shared"})
			}
			requireTags(t, v, v.CallsGroup, tags{"kubernetes.io/cluster/prod": ""}) // a Node may have only one group with that tag
			requireEqual(t, "a private subnet", v.AllTags()[v.Subnets()[0]], before[v.Subnets()[0]])
			w.release(c)
			requireEqual(t, "the tags", v.AllTags(), before)
		})
	}
}

func TestANameThatWasThereBeforeAClaimIsNeitherChangedNorRemoved(t *testing.T) {
	w, _ := stoppedFixture(t)
	v, c := w.region.AddVPC(awssim.VPCSpec{}), w.listedOnEKS("prod")
	w.region.SetTags(v.PublicSubnets[0], tags{"kubernetes.io/cluster/prod": "shared"})
	w.region.SetTags(v.PublicSubnets[1], tags{"kubernetes.io/cluster/prod": "owned"})
	before := v.AllTags()
	w.aws.SetLag(time.Hour)
	testkit.Check(w.claim(c, v, vpc.Primary))
	requireTags(t, v, v.PublicSubnets[1], tags{"kubernetes.io/cluster/prod": "owned"})
	w.release(c)
	requireEqual(t, "the tags", v.AllTags(), before)
}

func TestASubnetThatIsSetAsideIsOpenedToTheClaimsClusterOnly(t *testing.T) {
	w, _ := stoppedFixture(t)
	v, c := w.region.AddVPC(awssim.VPCSpec{}), w.listedOnEKS("prod")
	v.AddKops("neighbour")
	w.region.SetTags(v.PublicSubnets[0], tags{"kubernetes.io/cluster/theirs": "shared"})
	testkit.Check(w.claim(c, v, vpc.Primary))
	requireUsable(t, v, v.PublicSubnets[0], "prod", true)
	requireUsable(t, v, v.PublicSubnets[0], "neighbour", false)
	requireUsable(t, v, v.PublicSubnets[1], "neighbour", true)
}

func TestAReleaseKeepsTheNamesThatAnotherTagWouldHideASubnetWithout(t *testing.T) {
	w, _ := stoppedFixture(t)
	v, first, second := w.region.AddVPC(awssim.VPCSpec{}), w.listedOnEKS("first"), w.listedOnEKS("second")
	v.AddSharedEKS("first")
	before := v.AllTags()
	testkit.Check(w.claim(first, v, vpc.Primary))
	testkit.Check(w.claim(second, v, vpc.Secondary))
	w.release(first)
	requireUsable(t, v, v.PublicSubnets[0], "first", true)
	requireUsable(t, v, v.PublicSubnets[0], "second", true)

	w.region.SetTags(v.PublicSubnets[1], tags{"kubernetes.io/cluster/newcomer": "shared"})
	w.release(second)
	requireEqual(t, "claims that are remembered", len(w.later(vpc.TagLag, v).Claims), 0)
	requireEqual(t, "the subnet that nobody else tagged", v.AllTags()[v.PublicSubnets[0]], before[v.PublicSubnets[0]])
	requireUsable(t, v, v.PublicSubnets[1], "first", true)
	requireUsable(t, v, v.PublicSubnets[1], "second", false) // it does not live here
}

func TestAClaimRightAfterAReleaseWritesTheNamesThatItStillSees(t *testing.T) {
	w, _ := stoppedFixture(t)
	v, c := w.region.AddVPC(awssim.VPCSpec{}), w.listedOnEKS("prod")
	testkit.Check(w.claim(c, v, vpc.Primary))
	w.aws.SetLag(time.Hour)
	w.release(c)
	testkit.Check(w.claim(c, v, vpc.Primary))
	requireUsable(t, v, v.PublicSubnets[0], "prod", true)
}

func TestAReleaseThatSeesNoNameYetRemovesThoseOfEveryClaim(t *testing.T) {
	w, _ := stoppedFixture(t, noRemovalWait)
	v, first, second := w.region.AddVPC(awssim.VPCSpec{}), w.listedOnEKS("first"), w.listedOnEKS("second")
	before := v.AllTags()
	w.aws.SetLag(time.Hour)
	testkit.Check(w.claim(first, v, vpc.Primary))
	testkit.Check(w.claim(second, v, vpc.Secondary))
	testkit.Check(w.remove(second.ID))
	w.later(0, v)
	w.release(first)
	requireEqual(t, "the tags", v.AllTags(), before)
}

func TestTheLateSweepRemovesNamesThatLandedLate(t *testing.T) {
	w, _ := stoppedFixture(t)
	v, c := w.region.AddVPC(awssim.VPCSpec{}), w.listedOnEKS("prod")
	before := v.AllTags()
	testkit.Check(w.claim(c, v, vpc.Primary))
	w.release(c)
	w.region.SetTags(v.PublicSubnets[0], tags{"kubernetes.io/cluster/prod": "shared", "slipway/added-cluster/prod": "true"})
	w.later(vpc.TagLag, v)
	requireEqual(t, "the tags", v.AllTags(), before)
}

func TestAClaimFromBeforeRealNamesShowsWhatItHidesAndReleasesUnderItsOldPolicy(t *testing.T) {
	w, m := stoppedFixture(t)
	v, c := w.region.AddVPC(awssim.VPCSpec{}), w.listed("prod")
	before := v.AllTags()
	testkit.Check(w.claim(c, v, vpc.Primary))
	v.AddSharedEKS("prod")
	requireError(t, fault.Errorf(fault.Conflict, "%s", w.later(0, v).Drift()), fault.Conflict, v.PublicSubnets[0]+" lacks kubernetes.io/cluster/prod")

	m.write = func(write vpc.TagWrite) error {
		if write.Tags["kubernetes.io/cluster/prod"] != "" {
			return fault.Errorf(fault.Refused, "IAM denies it")
		}
		return nil
	}
	w.release(c)
	requireEqual(t, "the tags", v.AllTags(), before)
}

func TestARepairOpensTheSubnetsToAClusterThatHasMovedIn(t *testing.T) {
	w, _ := stoppedFixture(t)
	v := w.region.AddVPC(awssim.VPCSpec{})
	testkit.Check(w.claim(w.listedOnEKS("prod"), v, vpc.Primary))
	v.AddKops("newcomer")
	requireEqual(t, "the state", w.later(0, v).State(), vpc.StateDrifted)
	requireEqual(t, "the state", testkit.Must(w.vpcs.Repair(w.ctx(), admin, v.ID)).State(), vpc.StateClaimed)
	requireUsable(t, v, v.PublicSubnets[0], "newcomer", true)
}

func TestAnAddedNameWhoseValueSomeoneChangesIsTheirs(t *testing.T) {
	w, _ := stoppedFixture(t)
	v, c := w.region.AddVPC(awssim.VPCSpec{}), w.listedOnEKS("prod")
	testkit.Check(w.claim(c, v, vpc.Primary))
	w.region.SetTags(v.PublicSubnets[0], tags{"kubernetes.io/cluster/prod": "owned"})
	w.region.SetTags(v.ID, tags{"Available": "true"})
	testkit.Must(w.vpcs.Repair(w.ctx(), admin, v.ID))
	w.release(c)
	requireEqual(t, "its tags", v.AllTags()[v.PublicSubnets[0]], tags{"SubnetType": "public", "kubernetes.io/cluster/prod": "owned"})
}

func TestAReleaseThatCannotSeeWhoLivesInTheVPCHidesASubnetFromNobody(t *testing.T) {
	w, _ := stoppedFixture(t)
	v, c := w.region.AddVPC(awssim.VPCSpec{}), w.listed("prod")
	v.AddKops("neighbour")
	testkit.Check(w.claim(c, v, vpc.Primary))
	w.region.SetTags(v.PublicSubnets[0], tags{"kubernetes.io/cluster/newcomer": "shared"})
	w.aws.Deny("ec2:DescribeInstances")
	w.release(c)
	requireUsable(t, v, v.PublicSubnets[0], "neighbour", true)
}

func TestAClaimThatDoesNotFitInASubnetsFiftyTagsIsUndone(t *testing.T) {
	for _, room := range []int{1, 2} { // too little for its name, and then for its ID
		t.Run(fmt.Sprint("room for ", room), func(t *testing.T) {
			w, _ := stoppedFixture(t)
			v, c := w.region.AddVPC(awssim.VPCSpec{}), w.listedOnEKS("prod")
			for i := len(v.AllTags()[v.PublicSubnets[1]]); i < 50-room; i++ {
				w.region.SetTags(v.PublicSubnets[1], tags{fmt.Sprint("key", i): "value"})
			}
			before := v.AllTags()
			w.aws.SetLag(time.Hour)
			requireError(t, w.claim(c, v, vpc.Primary), fault.Refused, v.PublicSubnets[1], "maximum number of Tags")
			requireEqual(t, "the tags", v.AllTags(), before)
		})
	}
}

func TestAnEKSClusterIsWarnedOfANeighbourWhoseNameNoTagCanHold(t *testing.T) {
	for name, want := range map[string]int{"neighbour": 0, vpc.Unnamed: 1, strings.Repeat("too-long-for-a-key", 7): 1} {
		t.Run(name[:7], func(t *testing.T) {
			w, _ := stoppedFixture(t)
			v, c := w.region.AddVPC(awssim.VPCSpec{}), w.listedOnEKS("prod")
			v.AddKops(name)
			requireEqual(t, "warnings", len(w.later(0, v).ClaimWarnings(c)), want)
		})
	}
}

// Tagging a subnet for one name sets it aside, so a claim then adds no occupant's name.
func TestTheWarningBeforeAClaimSaysToTagSubnetsForEveryClusterThatUsesThem(t *testing.T) {
	w, _ := stoppedFixture(t)
	v, c := w.region.AddVPC(awssim.VPCSpec{}), w.listed("lab")
	v.AddKops("neighbour")
	if warning := w.later(0, v).ClaimWarnings(c)[0]; !strings.Contains(warning, "for every cluster that uses them") {
		t.Errorf("whoever does as it says hides the subnets from the neighbour: %s", warning)
	}
}
