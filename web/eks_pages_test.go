package web

import (
	"net/http"
	"net/url"
	"path"
	"strconv"
	"strings"
	"testing"
	"time"

	"slipway/db"
	"slipway/internal/account"
	"slipway/internal/auth"
	"slipway/internal/eks/ekstypes"
	"slipway/internal/fleet"
	awssim "slipway/internal/sandbox/aws"
)

const eksHome = "default/eu-west-1/"

// tick sends the list's form with these clusters ticked.
func (c client) tick(page string, keys ...string) reply {
	c.t.Helper()
	values := url.Values{"csrf": {auth.FormToken(c.session)}, "picked": keys}
	return c.send(http.MethodPost, page, "application/x-www-form-urlencoded", strings.NewReader(values.Encode()))
}

func TestTheEKSListSaysWhatToDoWhileItIsEmpty(t *testing.T) {
	t.Parallel()
	s := start(t)
	viewer := s.browser(account.Viewer)
	page := viewer.watch("/eks-clusters")
	page.until("No EKS clusters found")

	s.sandbox.AWS().Deny("eks:ListClusters")
	s.browser(account.Operator).get("/eks-clusters").submit("/eks-clusters/refresh", nil).follow().want(http.StatusOK, "EKS clusters in AWS")
	page.until("cannot list your EKS clusters")
	viewer.get("/eks-clusters").want(http.StatusOK, "default/eu-west-1 failed", "eks:ListClusters").wantNot("Read AWS now")

	s.sandbox.AWS().Deny()
	s.region().AddEKSCluster(awssim.EKSSpec{Name: "shop"})
	s.surveyed()
	page.until("shop")
	if form, _ := viewer.get("/eks-clusters").wantInert().want(http.StatusOK, "Not imported", "It takes the admin role").form("/eks-clusters"); form != nil {
		t.Error("a viewer is offered an import")
	}
	viewer.get("/eks-clusters?state=imported").want(http.StatusOK, "Nothing matches")
	viewer.get("/eks-clusters?limit=x").want(http.StatusUnprocessableEntity)
}

func TestEKSClustersAreImportedFromTheList(t *testing.T) {
	t.Parallel()
	s := start(t)
	admin := s.browser(account.Admin)
	for _, name := range []string{"one", "two", "three"} {
		s.region().AddEKSCluster(awssim.EKSSpec{Name: name})
	}
	locked := s.region().AddEKSCluster(awssim.EKSSpec{Name: "locked"})
	locked.RevokeAccess(true)
	s.surveyed()
	for _, from := range []string{"/clusters", "/clusters/import"} {
		if !strings.Contains(admin.get(from).body, `href="/eks-clusters"`) {
			t.Errorf("%s does not lead to the EKS clusters", from)
		}
	}
	admin.get("/eks-clusters?limit=3").wantInert().want(http.StatusOK, "3 of 4 EKS clusters", "Next page")
	admin.get("/eks-clusters").submit("/eks-clusters", nil).want(http.StatusUnprocessableEntity, "no cluster is ticked")
	for key, cause := range map[string]string{"one": "needs its eksName", eksHome + "<b>": "is not the name", "default/moon!/one": "is not an AWS region"} {
		admin.tick("/eks-clusters", eksHome+"two", key).want(http.StatusUnprocessableEntity, cause)
	}

	// A row's button means that row alone, and the filter stays.
	const rest = "/eks-clusters?state=not-imported"
	admin.get(rest).submit(rest, fields{"only": eksHome + "one", "picked": eksHome + "two"}).follow().want(http.StatusOK, "3 EKS clusters")

	failed := admin.tick(rest, eksHome+"two", eksHome+"locked").wantInert().
		want(http.StatusUnprocessableEntity, "1 of 2 clusters could not be imported", "access entry", "Imported two").wantKept(rest, fields{"picked": "on"})
	if strings.Index(failed.body, `id="outcomes"`) > strings.Index(failed.body, `id="content"`) {
		t.Error("a live update would take the outcomes away")
	}

	locked.RevokeAccess(false)
	admin.tick(rest, eksHome+"three", eksHome+"locked", eksHome+"three").follow().want(http.StatusOK, "Nothing matches")
	admin.get("/clusters?kind=eks").want(http.StatusOK, "4 clusters", "EKS")
}

func TestTheFormsTakeAnEKSName(t *testing.T) {
	t.Parallel()
	s := start(t)
	admin := s.browser(account.Admin)
	s.region().AddEKSCluster(awssim.EKSSpec{Name: "shop"})

	form := admin.get("/clusters/import").submit("/clusters", fields{"name": "shop", "eksName": "Shop"}).
		want(http.StatusUnprocessableEntity, "its letter case counts").wantKept("/clusters", fields{"eksName": "Shop"})
	done := form.submit("/clusters/test", fields{"eksName": "shop"}).want(http.StatusOK, "On EKS shop in default/eu-west-1").submit("/clusters", nil)
	done.follow().want(http.StatusOK, "The AWS sign-in to the EKS cluster shop")

	// The name takes the place of a kubeconfig that was tried before it.
	admin.get(done.headers.Get("Location")+"/credentials").
		submit("/credentials", fields{"kubeconfig": s.kubeconfig(s.sandbox.AddStandalone("other", "v1.33.5", 1))}).want(http.StatusConflict).
		submit("/credentials", fields{"eksName": "shop"}).follow().want(http.StatusOK, "The AWS sign-in")
}

func TestAnEKSClustersPageShowsItAndRequestsItsUpgrade(t *testing.T) {
	t.Parallel()
	s := start(t)
	spec := mixed("shop")
	spec.Nodes = map[awssim.NodeKind]int{awssim.Karpenter: 1, awssim.Fargate: 1, awssim.SelfManaged: 1}
	c, operator := s.hosted(spec), s.browser(account.Operator)

	page := operator.get(c.path).wantInert().want(http.StatusOK,
		"Kind EKS", "Account default Region eu-west-1 Lives in "+c.VPC.ID, "GPU Custom AMI", "Node group general", "Karpenter default", "Fargate", "Self-managed",
		"Standard support until", "Give the next minor, 1.34", "Launch template version for GPU", "This can take a service down",
	).wantNot("Machine images").wantNot("etcd").wantNot("Launch template version for general").wantKept("/upgrades", fields{"force.general": "", "force.GPU": ""})

	typed := fields{"version": "1.34", "launchTemplate.GPU": "latest", "force.general": "on", "order.general": "1"}
	refused := page.submit("/upgrades", typed).want(http.StatusUnprocessableEntity, "is not a number").wantKept("/upgrades", typed)
	plan := refused.submit("/upgrades", fields{"launchTemplate.GPU": c.AddTemplateVersion("GPU", "1.34")}).follow().wantInert()
	plan.wantInOrder("Add-ons", "EKS cluster shop", "Addon vpc-cni", "general, by force", "Forced.", "Nodegroup general", "Nodegroup GPU", "No step replaces the")
	if n := strings.Count(plan.body, `class="forced"`); n != 1 {
		t.Errorf("%d steps stand out as forced, want 1", n)
	}

	lagging := s.hosted(awssim.EKSSpec{Name: "lagging", Groups: []awssim.EKSGroup{{Name: "old", Nodes: 1, Version: "1.32"}}})
	operator.get(lagging.path).want(http.StatusOK, "v1.32 behind", "with old behind. Give 1.33").
		submit("/upgrades", fields{"version": "1.33"}).follow().want(http.StatusOK, "Upgrade the node group old").wantNot("Forced")
}

func TestAnEKSUpgradesPageExplainsAFailureAndTheNodesThatRemain(t *testing.T) {
	t.Parallel()
	s := start(t)
	c := s.hosted(awssim.EKSSpec{Name: "shop", Groups: []awssim.EKSGroup{{Name: "general", Nodes: 1}}, Nodes: map[awssim.NodeKind]int{awssim.Fargate: 1}})
	c.FailNext(awssim.EKSResource{}, "EniLimitReached")
	operator := s.browser(account.Operator)
	page := operator.get(c.path).submit("/upgrades", fields{"version": "1.34"}).want(http.StatusSeeOther).headers.Get("Location")
	s.decide(path.Base(page), fleet.Approve)
	s.awaitState(path.Base(page), fleet.NeedsAttention)

	operator.get(page).want(http.StatusOK, "EniLimitReached", "Run in the AWS account of shop", "aws eks describe-update", "EKS update "+c.Updates()[0].ID).
		submit("/retry", nil).follow()
	if frame := operator.watch(page).until("Waiting for Nodes that are not at v1.34: 1 Fargate Node</p>"); !strings.Contains(frame, `data-state="old"`) {
		t.Error("the Node that remains has no tile")
	}
}

func TestTextFromEKSStaysText(t *testing.T) {
	t.Parallel()
	const markup = `<img src=x onerror="alert(1)">`
	s := start(t)
	e := ekstypes.Cluster{
		HostedCluster: fleet.HostedCluster{Scope: fleet.Scope{Account: "default", Region: "eu-west-1"}, Name: markup, Version: markup, VPCID: markup, Problem: markup, Endpoint: "https://x"},
		Details: ekstypes.Details{
			Status: markup, Groups: []ekstypes.NodeGroup{{Name: markup, AMIType: "CUSTOM", LaunchTemplate: markup}}, EndpointAccess: ekstypes.EndpointAccess{PublicCIDRs: []string{markup}},
		},
	}.Encode()
	c := fleet.Cluster{ID: fleet.NewID(), Name: "odd", Kind: ekstypes.Kind, Hosted: e, CreatedAt: s.Now()}
	admin := s.browser(account.Admin)
	s.VPCs.EnableInventory()
	s.surveyed()
	s.sandbox.AWS().Deny("eks:ListClusters") // so that a late survey keeps the listing
	s.surveyed()
	read := e
	read.Problem = "" // a problem is only added to what was read before
	s.update(func(tx db.Tx) error {
		return tx.SetHostedClusters(t.Context(), e.Scope, []fleet.HostedCluster{read, e})
	})
	admin.get("/eks-clusters").wantInert().want(http.StatusOK, markup)
	s.update(func(tx db.Tx) error {
		return tx.AddCluster(t.Context(), c, c.Event(s.Now(), "admin", "cluster.import", "Imported"))
	})
	admin.get("/clusters/"+c.ID).wantInert().want(http.StatusOK, "Force "+markup, "This may be out of date: "+markup)
}

func TestExtendedSupportIsSummed(t *testing.T) {
	t.Parallel()
	in := func(days int) time.Time { return time.Now().UTC().Truncate(24*time.Hour).AddDate(0, 0, days) }
	day := func(days int) string { return in(days).Format(time.DateOnly) }
	s := startWith(t, setting{lifecycle: fleet.Lifecycle{ExtendedRate: 0.5}})
	s.sandbox.AWS().SetEKSVersions(
		awssim.EKSVersion{Version: "1.31", EndOfStandard: in(-80), EndOfExtended: in(285)},
		awssim.EKSVersion{Version: "1.32", EndOfStandard: in(45), EndOfExtended: in(410)},
		awssim.EKSVersion{Version: "1.33", EndOfStandard: in(300), EndOfExtended: in(665)},
	)
	viewer, program := s.browser(account.Viewer), s.program(account.Viewer)
	s.hosted(awssim.EKSSpec{Name: "current"})
	s.hosted(awssim.EKSSpec{Name: "declined", Version: "1.32", SupportType: "STANDARD"})
	viewer.get("/").want(http.StatusOK, "v1.33 EKS 1 until "+day(300)).wantNot("Extended support")
	program.call("GET /extended-support", nil).wantJSON(fields{"monthly": "0", "paying.#": "0", "soon.#": "0"})

	var old hosted
	for i := range 5 {
		old = s.hosted(awssim.EKSSpec{Name: "old-" + strconv.Itoa(i), Version: "1.31"})
	}
	s.hosted(awssim.EKSSpec{Name: "aging", Version: "1.32"})
	s.imported(s.sandbox.AddStandalone("distro", "v1.31.2-eks-1-31-9", 1))
	viewer.get("/").wantInert().wantInOrder(
		"$0.50 a cluster an hour", "Now, for 5 clusters $1,825 a month", "Soon, for 1 more cluster +$365 a month",
		"old-0 v1.31 paying since "+day(-80)+", until "+day(285), "All 5 clusters paying now", "aging v1.32 will pay from "+day(45),
		"v1.32 EKS 2 ends "+day(45), "v1.31 EKS 5 extended to "+day(285), "v1.31 EKS-D 1 unknown")
	viewer.get(old.path).want(http.StatusOK, "Support extended to "+day(285))
	program.call("GET "+old.path, nil).wantJSON(fields{"support.state": "extended"})
	program.call("GET /extended-support", nil).wantJSON(fields{
		"hourlyRate": "0.5", "monthly": "1825", "monthlyMore": "365", "paying.#": "5", "soon.0.clusterName": "aging", "soon.0.standardSupportEndsAt": in(45).Format(time.RFC3339),
	})
}
