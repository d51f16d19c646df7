package aws

import (
	"net/http"
	"testing"
	"time"

	awssim "slipway/internal/sandbox/aws"
	"slipway/internal/vpc"
)

func TestWhenAClusterIsDescribedAgain(t *testing.T) {
	w := newWorld(t)
	vpc, other := w.addBusyVPCs(1), w.home.AddVPC(awssim.VPCSpec{})
	describes := func(when, vpcID string, want int) {
		t.Helper()
		w.survey(vpcID)
		equal(t, when, w.newCalls()["eks:DescribeCluster"], want)
	}
	describes("at first", "", 1)
	w.now = w.now.Add(59 * time.Minute)
	describes("within the hour", "", 0)
	w.now = w.now.Add(time.Minute)
	describes("after an hour", "", 1)
	describes("for one VPC", other.ID, 1)

	w.Deny("eks:ListClusters")
	describes("without a list", "", 0)
	w.Deny()
	describes("once the list is back", "", 0)

	vpc.Delete()
	describes("once it is gone", "", 0)
	other.AddEKS("eks-0", "https://new")
	describes("when another takes its name", "", 1)
}

func TestOddAnswersOfDescribeCluster(t *testing.T) {
	for name, c := range map[string]struct {
		status  int
		body    string
		problem string
	}{
		"a cluster that has just been deleted is no problem": {http.StatusNotFound, `{"__type": "ResourceNotFoundException"}`, ""},
		"an answer without a network is one":                 {http.StatusOK, `{}`, "cannot describe the EKS cluster a in default/eu-west-1: the answer names no network"},
		"a denial of one cluster leaves the others listed": {
			http.StatusForbidden, `{"__type": "AccessDeniedException"}`, "cannot describe the EKS cluster a in default/eu-west-1: IAM denies eks:DescribeCluster",
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			network := w.home.AddVPC(awssim.VPCSpec{})
			network.AddEKS("a", "https://a")
			network.AddEKS("b", "https://b")
			w.answer("/clusters/a", c.status, c.body)
			got := w.survey("")[0]
			equal(t, "problem", got.OccupantsProblem, c.problem)
			equal(t, "occupants", got.Occupants, []vpc.Occupant{{Type: vpc.EKS, Name: "a"}, {Type: vpc.EKS, Name: "b", Endpoint: "https://b"}})

			listed, _ := w.cloud.HostedClusters(t.Context(), home)
			problems := map[string]string{}
			for _, e := range listed {
				problems[e.Name] = e.Problem
			}
			equal(t, "its problem in the listing", problems["a"], c.problem)
		})
	}
}

func TestAClusterWithoutAVPCIDIsPlacedByItsSubnets(t *testing.T) {
	w := newWorld(t)
	vpc := w.addBusyVPCs(1)
	w.answer("/clusters/", http.StatusOK, `{"cluster": {"endpoint": "https://placed", "resourcesVpcConfig": {"subnetIds": ["`+vpc.PublicSubnets[0]+`"]}}}`)
	equal(t, "endpoint", w.survey("")[0].Occupants[0].Endpoint, "https://placed")
}

func TestAClusterThatIsBeingCreatedIsNotRemembered(t *testing.T) {
	w := newWorld(t)
	w.answer("/clusters/", http.StatusOK, `{"cluster": {"status": "CREATING", "resourcesVpcConfig": {"vpcId": "`+w.addBusyVPCs(1).ID+`"}}}`)
	w.survey("")
	cached, _ := w.cloud.sessions[home].clusters.Load("eks-0")
	if until := cached.(eksCluster).until; until.After(w.now) {
		t.Errorf("it would lack its endpoint until %s", until)
	}
}
