package web

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"slipway/db"
	"slipway/internal/account"
	"slipway/internal/fleet"
	awssim "slipway/internal/sandbox/aws"
)

func TestAClaimThatIsStuckInReleasingShowsItsProblem(t *testing.T) {
	t.Parallel()
	s := start(t)
	e, admin := s.external(), s.browser(account.Admin)
	s.sandbox.AWS().Deny("ec2:CreateTags", "ec2:DeleteTags")
	admin.get("/vpcs/"+e.vpc.ID).submit("/release", nil).want(http.StatusFailedDependency, "Slipway keeps trying")
	for _, page := range []string{"/vpcs", "/vpcs/" + e.vpc.ID} {
		admin.get(page).want(http.StatusOK, "prod primary Releasing", "ec2:")
	}
	s.wantHolder(e.vpc, e.id)
}

func TestAVPCThatIsGoneFromAWSSaysSoUntilItIsReleased(t *testing.T) {
	t.Parallel()
	s := start(t)
	e, admin := s.external(), s.browser(account.Admin)
	e.vpc.Delete()
	s.surveyed()
	admin.get("/vpcs").want(http.StatusOK, "gone from AWS")
	for _, page := range []string{"/vpcs/" + e.vpc.ID, "/clusters/" + e.id} {
		admin.get(page).want(http.StatusOK, "AWS no longer lists this VPC").wantNot("Repair")
	}
	admin.get("/clusters/"+e.id).submit("/release", nil).follow().want(http.StatusOK, "It holds no VPC")
}

func TestTheClaimFormFindsAClusterPastItsFirstPage(t *testing.T) {
	t.Parallel()
	s := start(t)
	last := s.imported(s.sandbox.AddStandalone("zoo", "v1.33.5", 1))
	s.update(func(tx db.Tx) (err error) {
		for i := 0; i < 50 && err == nil; i++ {
			c := fleet.Cluster{ID: fleet.NewID(), Name: fmt.Sprintf("lab-%02d", i), Kind: fleet.External, Report: fleet.Report{Identity: fleet.NewID()}}
			err = tx.AddCluster(t.Context(), c, c.Event(s.Now(), fleet.System, "cluster.import", "Imported"))
		}
		return err
	})
	admin, vpc := s.browser(account.Admin), s.region().AddVPC(awssim.VPCSpec{})
	admin.watch("/vpcs").until(vpc.ID)
	page := "/vpcs/" + vpc.ID
	admin.get(page).want(http.StatusOK, "lab-49", "the first of 51 clusters", "Find").wantNot("zoo")
	admin.get(page+"?q=nothing").want(http.StatusOK, "Found no cluster", "Find")
	admin.get(page+"?q=zoo").want(http.StatusOK, "zoo").wantNot("lab-49").
		submit("/claim?q=zoo", fields{"cluster": last.ID, "clusterType": "odd"}).want(http.StatusUnprocessableEntity).
		submit("/claim?q=zoo", fields{"clusterType": ""}).want(http.StatusSeeOther)
	s.wantHolder(vpc, last.ID)
}

func TestClaimAsSecondaryDoesThat(t *testing.T) {
	t.Parallel()
	s := start(t)
	e, lab := s.external(), s.imported(s.sandbox.AddStandalone("lab", "v1.33.5", 1))
	s.browser(account.Admin).get("/vpcs/"+e.vpc.ID).want(http.StatusOK, "Claim as secondary").
		submit("/claim", fields{"cluster": lab.ID}).follow().want(http.StatusOK, "lab secondary")
	s.wantHolder(e.vpc, e.id)
}

func TestTheFormOfAnEKSClusterOffersTheVPCThatItLivesIn(t *testing.T) {
	t.Parallel()
	s := start(t)
	spare, home := s.region().AddVPC(awssim.VPCSpec{}), s.region().AddVPC(awssim.VPCSpec{})
	s.region().AddEKSCluster(awssim.EKSSpec{Name: "prod", VPC: home})
	id := s.program(account.Admin).call("POST /clusters", object{"name": "prod", "eksName": "prod"}).want(http.StatusCreated).at("id")
	s.region().SetTags(home.ID, heldBy("theirs", "them"))
	s.surveyed()

	page := s.browser(account.Admin).get("/clusters/"+id).want(http.StatusOK, "its primary is cluster theirs").wantNot("does not know the AWS name")
	if strings.Contains(page.body, spare.ID) {
		t.Error("it offers a VPC that the cluster does not live in")
	}
	page.wantKept("/vpc", fields{"vpcId": home.ID}).submit("/vpc", fields{"secondary": "on"}).follow().want(http.StatusOK, home.ID, "Slot Secondary")
	if got := home.AllTags()[home.PublicSubnets[0]]; got["kubernetes.io/cluster/prod"] != "shared" {
		t.Errorf("the subnet's tags are %v", got)
	}
}

func TestEachWayToClaimSaysFirstThatANameIsUnknown(t *testing.T) {
	t.Parallel()
	s := start(t)
	vpc, bare := s.region().AddVPC(awssim.VPCSpec{}), s.region().AddVPC(awssim.VPCSpec{Bare: true})
	vpc.AddKops("old.k8s.local")
	vpc.AddKops("no name, <b>but text")
	lab := s.imported(s.sandbox.AddStandalone("lab", "v1.33.5", 1))
	s.inSecret("next")
	s.sandbox.AWS().Deny("ec2:DescribeNetworkInterfaces")
	s.surveyed()

	const unknown, unseen = "does not know the AWS name", "cannot see all the clusters"
	admin, program := s.browser(account.Admin), s.program(account.Admin)
	admin.get("/clusters/import").want(http.StatusOK, unknown)
	admin.get("/clusters/"+lab.ID).want(http.StatusOK, unknown+" of lab")
	admin.get("/vpcs/"+vpc.ID).want(http.StatusOK, unknown, "(old.k8s.local)", unseen)
	program.call("POST /clusters/test", object{"secretName": "kubeconfig-next", "vpcId": vpc.ID}).want(http.StatusOK, unknown, unseen)

	preview := "GET /clusters/" + lab.ID + "/vpc/preview"
	program.call(preview, nil).want(http.StatusOK, unknown)
	program.call(preview+"?vpcId=+"+strings.ToUpper(vpc.ID), nil).want(http.StatusOK, unknown, unseen)
	program.call(preview+"?vpcId="+bare.ID, nil).want(http.StatusOK, `"warnings":[]`)
	program.call(preview+"?vpcId=subnet-1", nil).problem(http.StatusUnprocessableEntity, "not a VPC's ID")
	s.wantHolder(vpc, "none")
}

func TestTheAnswerToAClaimWarnsWhoeverSkippedThePreview(t *testing.T) {
	t.Parallel()
	s := start(t)
	first, second := s.region().AddVPC(awssim.VPCSpec{}), s.region().AddVPC(awssim.VPCSpec{})
	lab := s.imported(s.sandbox.AddStandalone("lab", "v1.33.5", 1))
	s.inSecret("next")

	program := s.program(account.Admin)
	program.call("POST /clusters/"+lab.ID+"/vpc", object{"vpcId": first.ID}).want(http.StatusOK, "claimWarnings", "does not know the AWS name of lab")
	program.call("POST /clusters", object{"name": "next", "secretName": "kubeconfig-next", "vpcId": second.ID}).want(http.StatusCreated, "does not know the AWS name of next")
	s.inSecret("last")
	program.call("POST /clusters", object{"name": "last", "secretName": "kubeconfig-last"}).want(http.StatusCreated).wantNot("claimWarnings")
}

func TestARemovalWhileAWSHangsSaysThatTheVPCIsStillHeld(t *testing.T) {
	t.Parallel()
	for name, remove := range map[string]func(*site, external){
		"on the page": func(s *site, e external) {
			s.browser(account.Admin).get("/clusters/"+e.id).submit("/remove", nil).follow().want(http.StatusOK, e.vpc.ID+" is still held for prod", "AWS has not answered")
		},
		"in the API": func(s *site, e external) {
			if got := s.program(account.Admin).call("DELETE /clusters/"+e.id, nil).want(http.StatusNoContent).headers.Get("Slipway-Held-VPC"); got != e.vpc.ID {
				s.t.Errorf("the header names %q", got)
			}
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := start(t)
			e := s.external()
			hanging, answer := context.WithCancel(t.Context())
			defer answer()
			s.sandbox.AWS().Intercept(func(awssim.Call) awssim.Outcome { <-hanging.Done(); return awssim.Serve })
			remove(s, e)
			live := s.browser(account.Viewer).watch("/vpcs/" + e.vpc.ID)
			answer()
			live.until(`data-state="free"`)
			s.wantHolder(e.vpc, "none")
		})
	}
}
