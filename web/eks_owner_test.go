package web

import (
	"net/http"
	"path"
	"testing"

	"slipway/internal/account"
	"slipway/internal/fleet"
	awssim "slipway/internal/sandbox/aws"
)

func TestAnEKSClusterInAStackIsShownItsValues(t *testing.T) {
	t.Parallel()
	s := start(t)
	c := s.hosted(awssim.EKSSpec{Name: "shop", Tags: map[string]string{"aws:cloudformation:stack-name": "<b>shop</b>"}})
	operator, program := s.browser(account.Operator), s.program(account.Viewer)
	program.call("GET "+c.path, nil).wantJSON(fields{"gitOps": "CloudFormation"})
	page := operator.get(c.path).wantInert().want(http.StatusOK, "Managed by CloudFormation", "stack-name=<b>shop</b>", "to apply with CloudFormation").
		submit("/upgrades", fields{"version": "1.34"}).want(http.StatusSeeOther).headers.Get("Location")
	s.decide(path.Base(page), fleet.Approve)
	operator.watch(page).until(`id="commit"`)

	shown := operator.get(page).wantInert().want(http.StatusOK, "Needs a change", "Slipway writes nothing", "One apply may make those of several steps").
		wantNot("Values to record").wantNot("do not apply it yet").wantNot("manifest")
	shown.part("commit").want(http.StatusOK, "Make this change with CloudFormation now", "AWS::EKS::Cluster named shop", `Version: "1.34"`)
	program.call("GET "+page, nil).wantJSON(fields{"phases.0.steps.0.awaitsCommit": "true", "valuesToRecord.#": "0"}).want(http.StatusOK, "AWS::EKS::Cluster")
}

func TestAPlanThatWritesToEKSListsTheValuesToRecordAndSoDoesItsReport(t *testing.T) {
	t.Parallel()
	s := start(t)
	group := awssim.EKSGroup{Name: "general", Nodes: 1, Tags: map[string]string{"alpha.eksctl.io/nodegroup-name": "general"}}
	c := s.hosted(awssim.EKSSpec{Name: "shop", Tags: map[string]string{"alpha.eksctl.io/cluster-name": "shop"}, Groups: []awssim.EKSGroup{group}})
	operator := s.browser(account.Operator)
	typed := fields{"version": "1.34", "addonVersion.coredns": "v9", "addonVersion.vpc-cni": "keep"}
	refused := operator.get(c.path).want(http.StatusOK, "as eksctl does", "Versions of add-ons").submit("/upgrades", typed).
		want(http.StatusUnprocessableEntity, `no version "v9" of coredns`).wantKept("/upgrades", typed)
	page := refused.submit("/upgrades", fields{"addonVersion.coredns": "1.12.3-eksbuild.9"}).want(http.StatusSeeOther).headers.Get("Location")

	operator.get(page).want(http.StatusOK, "Slipway does not write to what eksctl owns", "eksctl upgrade nodegroup").
		part("values").want(http.StatusOK, "Cluster shop: version = 1.34", "Addon coredns: addonVersion = v1.12.3-eksbuild.9").wantNot("vpc-cni").wantNot("general")
	program := s.program(account.Viewer)
	program.call("GET "+page, nil).wantJSON(fields{"valuesToRecord.0.value": "1.34", "valuesToRecord.#": "3"})
	program.call("GET "+page+"/report", nil).want(http.StatusOK, "## Values to record in code", "| version | 1.34 |", "Every EKS-managed add-on")
}

func TestTheAPITakesAddonVersions(t *testing.T) {
	t.Parallel()
	s := start(t)
	c, operator := s.hosted(awssim.EKSSpec{Name: "shop"}), s.program(account.Operator)
	request := func(versions object) reply {
		return operator.call("POST "+c.path+"/upgrades", object{"version": "1.34", "addonVersions": versions})
	}
	request(object{"istio": "keep"}).want(http.StatusUnprocessableEntity, "istio")
	request(object{"coredns": "keep", "CoreDNS": "v1.12.3-eksbuild.9"}).want(http.StatusUnprocessableEntity, "two versions")
	request(object{"coredns": "keep"}).want(http.StatusCreated, "Addon coredns stays at").wantNot("Update coredns")
}

func TestAnImportAsksWhoManagesTheVersion(t *testing.T) {
	t.Parallel()
	s := start(t)
	admin, program := s.browser(account.Admin), s.program(account.Admin)
	for _, name := range []string{"one", "two", "three"} {
		s.region().AddEKSCluster(awssim.EKSSpec{Name: name})
	}
	one := admin.get("/clusters/import").want(http.StatusOK, "who manages the version?").
		submit("/clusters", fields{"name": "one", "eksName": "one", "versionTool": "Terraform"}).want(http.StatusSeeOther).headers.Get("Location")
	admin.get(one).want(http.StatusOK, "Managed by Terraform", "Its settings say Terraform").submit("/settings", fields{"allowInstallations": "on"})
	program.call("PATCH "+one, object{"allowInstallations": false}).wantJSON(fields{"versionTool": "Terraform", "gitOps": "Terraform"})
	program.call("POST "+one+"/upgrades", object{"version": "1.34"}).wantJSON(fields{"phases.0.steps.0.gitOps": "Terraform"})
	program.call("PATCH "+one, object{"versionTool": "terrafrom"}).want(http.StatusUnprocessableEntity, "terrafrom")
	program.call("PATCH "+one, object{"versionTool": ""}).want(http.StatusOK).wantNot("Terraform")
	admin.get(one).want(http.StatusOK, "Managed by Slipway", "No tag names a tool")

	s.surveyed()
	admin.get("/eks-clusters").submit("/eks-clusters", fields{"only": eksHome + "two", "versionTool": "OpenTofu"}).want(http.StatusSeeOther)
	program.call("GET /clusters?q=two", nil).wantJSON(fields{"items.0.gitOps": "OpenTofu"})
	program.call("POST /clusters", object{"name": "three", "eksName": "three", "versionTool": "puppet"}).want(http.StatusUnprocessableEntity, "puppet")
	program.call("POST /clusters", object{"name": "three", "eksName": "three", "versionTool": " cdk "}).wantJSON(fields{"gitOps": "CloudFormation"})
}
