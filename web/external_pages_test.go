package web

import (
	"net/http"
	"strings"
	"testing"

	"slipway/internal/account"
	"slipway/internal/sandbox/apiserver"
	awssim "slipway/internal/sandbox/aws"
	"slipway/internal/testkit"
)

func TestTheImportFormTestsFirstAndKeepsAllThatWasTyped(t *testing.T) {
	t.Parallel()
	s := start(t)
	lab, vpc := s.inSecret("lab"), s.region().AddVPC(awssim.VPCSpec{})
	typed := fields{
		"name": "lab", "secretName": "absent", "secretContext": "lab", "account": "default", "region": "eu-west-1",
		"pickVpc": "on", "clusterType": "eks", "allowInstallations": "on", "utilities": "bifrost, pgbouncer",
	}
	form := s.browser(account.Admin).get("/clusters/import")
	if node, _ := form.mustForm("/clusters"); attr(elements(node, "button")[0], "formaction") != "/clusters/test" {
		t.Error("Enter does not test the connection")
	}
	failed := form.submit("/test", typed).want(http.StatusUnprocessableEntity, "absent").wantNot("The cluster answered").wantKept("/clusters", typed)
	typed["secretName"] = "kubeconfig-lab"
	tested := failed.submit("/test", typed).want(http.StatusOK, lab.Endpoint(), "v1.33.5", "1 of 1", noBifrostShown).wantInert().wantKept("/clusters", typed)
	s.wantClusters(0)
	s.wantHolder(vpc, "none")
	tested.submit("/clusters", nil).follow().want(http.StatusOK, "The secret kubeconfig-lab", vpc.ID, noBifrostShown, "Installations Allowed", "It releases "+vpc.ID)
}

func TestATestedKubeconfigIsImportedWithoutBeingGivenAgain(t *testing.T) {
	t.Parallel()
	s := start(t)
	s.browser(account.Admin).get("/clusters/import").submit("/test", fields{"kubeconfig": s.kubeconfig(s.inSecret("lab"))}).want(http.StatusOK, "The cluster answered").
		submit("/clusters", fields{"name": "lab"}).follow().want(http.StatusOK, "The stored kubeconfig")
}

func TestCredentialsAndSettingsAreChangedThroughForms(t *testing.T) {
	t.Parallel()
	s := start(t)
	e, admin := s.external(), s.browser(account.Admin)
	form := admin.get("/clusters/"+e.id+"/credentials").want(http.StatusOK, "kubeconfig-prod").wantInert()
	form.submit("/credentials", fields{"kubeconfig": s.kubeconfig(e.Server)}).follow().want(http.StatusOK, "The stored kubeconfig", e.vpc.ID)
	page := form.submit("/credentials", fields{"file": s.kubeconfig(s.inSecret("other"))}).want(http.StatusConflict, "a different cluster").
		submit("/credentials", fields{"secretName": "kubeconfig-prod"}).follow().want(http.StatusOK, "The secret kubeconfig-prod")

	page.wantKept("/settings", fields{"allowInstallations": "on", "utilities": ""}).
		submit("/settings", fields{"utilities": "no_such"}).want(http.StatusUnprocessableEntity, "not the name of a namespace").wantKept("/settings", fields{"utilities": "no_such"})
	page.submit("/settings", fields{"utilities": "bifrost", "noUtilities": "on"}).want(http.StatusUnprocessableEntity, "choose one")
	typed := fields{"allowInstallations": "", "noUtilities": "on"}
	page.submit("/settings", typed).follow().want(http.StatusOK, "Not allowed", "None checked").wantKept("/settings", typed)
}

func TestAVPCIsClaimedRepairedAndReleasedThroughForms(t *testing.T) {
	t.Parallel()
	s := start(t)
	e, admin := s.external(), s.browser(account.Admin)
	lab := s.imported(s.sandbox.AddStandalone("lab", "v1.33.5", 1)).ID
	free := s.region().AddVPC(awssim.VPCSpec{Name: "spare"})
	free.AddEKS("analytics", "https://analytics.eks.invalid")
	live := admin.watch("/vpcs")
	s.drift(e)
	live.until(`data-state="drifted"`)
	admin.get("/vpcs").want(http.StatusOK, "Available=true, not false", "analytics").submit("/repair", nil).follow().wantNot("not false")

	typed := fields{"cluster": lab, "clusterType": "kops"}
	refused := admin.get("/vpcs/"+free.ID).submit("/claim", typed).want(http.StatusConflict, "holds the EKS cluster analytics").wantKept("/claim", typed)
	refused.submit("/claim", fields{"cluster": ""}).want(http.StatusUnprocessableEntity, "choose the cluster")
	stale := refused.submit("/claim", fields{"clusterType": "eks"}).follow()
	s.wantHolder(free, lab)
	unclaimed := admin.get("/clusters/"+lab).submit("/release", nil).follow().want(http.StatusOK, "It holds no VPC", "spare default/eu-west-1")
	s.wantHolder(free, "none")

	typed = fields{"vpcId": e.vpc.ID, "region": "eu-west-1", "clusterType": "eks"}
	unclaimed.submit("/vpc", typed).want(http.StatusConflict, "its primary is prod").wantKept("/vpc", typed).
		submit("/vpc", fields{"secondary": "on"}).follow().want(http.StatusOK, "Slot Secondary", "shared-db", "via pgbouncer")
	stale.submit("/release", nil).want(http.StatusSeeOther)
	if got := testkit.Must(s.DB.Cluster(t.Context(), lab)).VPCID; got != e.vpc.ID {
		t.Errorf("the page of another VPC left the cluster with %q", got)
	}
	admin.get("/audit?kind=vpc").want(http.StatusOK, "vpc.repair", "vpc.release")
}

func TestTheVPCPagesSayWhatCouldNotBeRead(t *testing.T) {
	t.Parallel()
	s := start(t)
	hold := make(chan struct{})
	s.sandbox.AWS().Intercept(func(awssim.Call) awssim.Outcome { <-hold; return awssim.Serve })
	s.sandbox.AWS().Deny("ec2:DescribeVpcs")
	operator := s.browser(account.Operator)
	first := operator.get("/vpcs")
	close(hold)
	first.want(http.StatusOK, "Reading AWS")
	operator.watch("/vpcs").until("ec2:DescribeVpcs")

	s.sandbox.AWS().Deny()
	e := s.external()
	s.sandbox.AWS().Deny("ec2:DescribeVpcs")
	s.surveyed()
	for _, page := range []string{"/vpcs", "/vpcs/" + e.vpc.ID, "/clusters/" + e.id} {
		operator.get(page).want(http.StatusOK, "out of date", "ec2:DescribeVpcs")
	}
	s.sandbox.AWS().Deny()
	first.submit("/refresh", nil).want(http.StatusSeeOther)
	s.await("the problem to clear", func() bool { return !strings.Contains(operator.get("/vpcs").body, "ec2:DescribeVpcs") })
}

func TestASnoozedWarningLeavesOnlyTheFrontPage(t *testing.T) {
	t.Parallel()
	s := start(t)
	e, operator := s.external(), s.browser(account.Operator)
	operator.get("/").want(http.StatusOK, "New warnings", noBifrostShown)
	operator.get("/warnings").want(http.StatusOK, "Utility "+noBifrostShown)
	operator.get("/warnings?check=nodes").want(http.StatusOK, "Nothing matches")

	operator.get("/warnings?sort=cluster").want(http.StatusOK, "prod "+noBifrostShown).
		submit("/snooze", fields{"length": "24h"}).want(http.StatusUnprocessableEntity, "needs a reason").wantInert().wantKept("/snooze", fields{"length": "24h"}).
		submit("/snooze", fields{"reason": "next sprint", "length": "9999999999h"}).want(http.StatusUnprocessableEntity, "within 90 days").
		submit("/snooze", nil).follow().want(http.StatusOK, "prod "+noBifrostShown, "Snoozed by operator", "next sprint")
	operator.get("/").wantNot(noBifrostShown)
	operator.get("/clusters/"+e.id).submit("/wake", nil).follow().want(http.StatusOK, noBifrostShown).wantNot("next sprint")
	operator.get("/audit?kind=warning").want(http.StatusOK, "warning.snooze", "warning.wake")
}

func TestAClusterThatCannotBeCheckedIsNeverSaidToBeWell(t *testing.T) {
	t.Parallel()
	s := start(t)
	const well = "Every health check passed"
	lab, operator := s.sandbox.AddStandalone("lab", "v1.33.5", 1), s.browser(account.Operator)
	path := "/clusters/" + s.imported(lab).ID
	page, live := operator.get(path).want(http.StatusOK, well), operator.watch(path)

	lab.SetFault(apiserver.Down)
	page.submit("/refresh", nil)
	live.until("its health is unknown")
	operator.get(path).wantNot(well)

	lab.Forbid("nodes")
	lab.SetFault(apiserver.Healthy)
	page.submit("/refresh", nil)
	live.until("could not list the Nodes")
	operator.get(path).wantNot(well)
}

func TestOnlyTheVPCPagesStartTheInventoryAndNoPageCallsAWS(t *testing.T) {
	t.Parallel()
	s := start(t)
	admin, vpc := s.browser(account.Admin), s.region().AddVPC(awssim.VPCSpec{})
	path := "/clusters/" + s.imported(s.sandbox.AddStandalone("lab", "v1.33.5", 1)).ID
	pages := []string{"/", "/clusters", "/clusters/import", path, path + "/credentials", "/warnings"}
	wantNoCall := func(operations ...string) {
		t.Helper()
		before := len(s.sandbox.AWS().Calls())
		for _, page := range pages {
			admin.get(page).want(http.StatusOK)
		}
		for _, operation := range operations {
			s.program(account.Viewer).call(operation, nil).want(http.StatusOK)
		}
		if calls := s.sandbox.AWS().Calls()[before:]; len(calls) > 0 {
			t.Errorf("called %v", calls)
		}
	}
	wantNoCall()

	admin.watch("/vpcs").until(vpc.ID)
	s.program(account.Admin).call("POST "+path+"/vpc", nil).want(http.StatusOK)
	pages = append(pages, "/vpcs", "/vpcs/"+vpc.ID)
	wantNoCall("GET /vpcs", "GET /vpcs/"+vpc.ID, "GET /aws/regions", "GET "+path+"/resources", "GET "+path+"/metadata")
}

func TestMarkupInATagANameOrAReasonStaysText(t *testing.T) {
	t.Parallel()
	const markup = `"'></pre></title></datalist><marquee onstart=x>`
	s := start(t)
	e, admin := s.external(), s.browser(account.Admin)
	s.region().AddVPC(awssim.VPCSpec{Name: markup})
	theirs := s.region().AddVPC(awssim.VPCSpec{Name: markup, Tags: heldBy(markup, markup)})
	theirs.AddKops(markup)
	s.region().SetTags(e.vpc.ID, map[string]string{"Available": markup, markup: markup})
	s.surveyed()

	shown := []reply{
		admin.get("/warnings").submit("/snooze", fields{"reason": markup}).follow(),
		admin.get("/clusters/import").submit("/test", fields{"secretName": markup, "vpcId": markup, "utilities": markup}),
	}
	for _, page := range []string{"/", "/vpcs", "/vpcs/" + theirs.ID, "/vpcs/" + e.vpc.ID, "/clusters/" + e.id, "/clusters/import", "/audit"} {
		shown = append(shown, admin.get(page))
	}
	for _, page := range shown {
		if body := page.wantInert().body; !strings.Contains(body, "&lt;marquee") || strings.Contains(body, "<marquee") {
			t.Errorf("%s does not show the markup as text", page.request)
		}
	}
}
