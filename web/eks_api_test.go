package web

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"slipway/internal/account"
	"slipway/internal/fleet"
	awssim "slipway/internal/sandbox/aws"
	"slipway/internal/testkit"
)

// hosted is a simulated EKS cluster that was imported by its name.
type hosted struct {
	*awssim.EKSCluster
	id, path string
}

func (s *site) hosted(spec awssim.EKSSpec) hosted {
	s.t.Helper()
	c := s.region().AddEKSCluster(spec)
	id := s.program(account.Admin).call("POST /clusters", object{"name": spec.Name, "eksName": spec.Name}).want(http.StatusCreated).at("id")
	return hosted{c, id, "/clusters/" + id}
}

// mixed has a group with a custom AMI beside a plain one.
func mixed(name string) awssim.EKSSpec {
	return awssim.EKSSpec{Name: name, Groups: []awssim.EKSGroup{{Name: "general", Nodes: 2}, {Name: "GPU", Nodes: 1, AMIType: "CUSTOM"}}}
}

func TestAnEKSNameStandsInForCredentials(t *testing.T) {
	t.Parallel()
	s := start(t)
	admin := s.program(account.Admin)
	shop := s.region().AddEKSCluster(mixed("Shop"))
	s.region().AddEKSCluster(awssim.EKSSpec{Name: "other"})

	for cause, body := range map[string]object{
		"no EKS cluster named shop":         {"eksName": "shop"},
		"is not the name of an EKS cluster": {"eksName": "a/b"},
		"choose one":                        {"eksName": "Shop", "secretName": "x"},
		"is not an AWS region":              {"eksName": "Shop", "region": "the moon"},
		"no secretName or eksName":          {"eksName": " "},
	} {
		body["name"] = "shop"
		admin.call("POST /clusters", body).problem(http.StatusUnprocessableEntity, cause)
	}
	admin.call("POST /clusters/test", object{"eksName": "Shop"}).want(http.StatusOK).wantJSON(fields{"nodes": "3", "eks.name": "Shop"})
	admin.call("GET /clusters", nil).wantJSON(fields{"total": "0"})

	c := admin.call("POST /clusters", object{"name": "shop", "eksName": " Shop ", "region": "eu-west-1"}).want(http.StatusCreated).wantJSON(fields{
		"kind": "eks", "eksName": "Shop", "support.state": "supported",
		"eks.account": "default", "eks.region": "eu-west-1", "eks.vpcId": shop.VPC.ID, "eks.version": "v1.33", "eks.status": "ACTIVE", "eks.autoMode": "false",
		"eks.nodeGroups.#": "2",
	}).want(http.StatusCreated, `"amiType":"CUSTOM"`, `"launchTemplateVersion":"1"`, `"extendedSupportEndsAt"`, `"readAt"`)
	c.wantJSON(fields{"support.endsAt": c.at("eks.standardSupportEndsAt")})
	path := "/clusters/" + c.at("id")
	admin.call("GET "+path+"/nodes", nil).wantJSON(fields{"items.0.manager": "node-group"})
	admin.call("GET /clusters?kind=eks", nil).wantJSON(fields{"total": "1"})

	admin.call("PUT "+path+"/credentials", object{"eksName": "other"}).problem(http.StatusConflict, "a different cluster")
	admin.call("PUT "+path+"/credentials", object{"eksName": "Shop"}).want(http.StatusOK).wantJSON(fields{"eksName": "Shop"})

	if plain := admin.call("GET /clusters/"+s.imported(s.sandbox.AddStandalone("plain", "v1.33.5", 1)).ID, nil); strings.Contains(plain.body, `"eks"`) {
		t.Errorf("a cluster that is not on EKS has an eks object: %s", plain.body)
	}
}

func TestEKSClustersAreListedAndImportedTogether(t *testing.T) {
	t.Parallel()
	s := start(t)
	admin, viewer := s.program(account.Admin), s.program(account.Viewer)
	s.region().AddEKSCluster(awssim.EKSSpec{Name: "a", Tags: map[string]string{"env": "prod"}})
	s.region().AddEKSCluster(awssim.EKSSpec{Name: "b"})
	s.region().AddEKSCluster(awssim.EKSSpec{Name: "locked"}).RevokeAccess(true)

	s.await("the list to start the inventory", func() bool { return viewer.call("GET /eks-clusters", nil).at("total") == "3" })
	first := viewer.call("GET /eks-clusters?limit=2", nil).wantJSON(fields{"items.#": "2", "items.0.name": "a", "items.0.tags.env": "prod", "items.0.region": "eu-west-1"})
	viewer.call("GET /eks-clusters?cursor="+first.at("next"), nil).wantJSON(fields{"items.0.name": "locked"})
	viewer.call("GET /eks-clusters?q=LOCK", nil).wantJSON(fields{"total": "1"})
	viewer.call("GET /eks-clusters?state=odd", nil).problem(http.StatusUnprocessableEntity, "odd")

	pick := func(names ...string) object {
		clusters := []object{}
		for _, name := range names {
			clusters = append(clusters, object{"eksName": name})
		}
		return object{"clusters": clusters}
	}
	admin.call("POST /eks-clusters/import", pick()).problem(http.StatusUnprocessableEntity, "between 1 and 100")
	admin.call("POST /eks-clusters/import", pick(strings.Fields(strings.Repeat("a ", 101))...)).problem(http.StatusUnprocessableEntity, "not 101")
	admin.call("POST /eks-clusters/import", pick("a", "")).problem(http.StatusUnprocessableEntity, "needs its eksName")
	viewer.call("GET /clusters", nil).wantJSON(fields{"total": "0"})

	done := admin.call("POST /eks-clusters/import", pick("a", "locked", "gone", "b")).want(http.StatusOK, "access entry", "no EKS cluster named gone").wantJSON(fields{
		"items.0.status": "201", "items.0.cluster.labels.env": "prod", "items.1.eksName": "locked", "items.1.status": "422", "items.2.status": "422", "items.3.status": "201",
	})
	viewer.call("GET /eks-clusters?state=imported", nil).wantJSON(fields{"total": "2", "items.0.clusterId": done.at("items.0.cluster.id")})
	viewer.call("GET /eks-clusters?state=not-imported", nil).wantJSON(fields{"total": "1"})
	admin.call("POST /eks-clusters/import", pick("a")).want(http.StatusOK, "already imported").wantJSON(fields{"items.0.status": "409"})

	s.sandbox.AWS().Deny("eks:ListClusters")
	s.program(account.Operator).call("POST /eks-clusters/refresh", nil).want(http.StatusAccepted)
	s.await("the denial to show", func() bool { return strings.Contains(viewer.call("GET /aws/regions", nil).body, "eksProblem") })
	viewer.call("GET /aws/regions", nil).want(http.StatusOK, "eks:ListClusters")
}

func TestAnEKSClusterGoesUpOneMinorThroughTheAPI(t *testing.T) {
	t.Parallel()
	s := start(t)
	c, operator := s.hosted(mixed("shop")), s.program(account.Operator)
	templates := object{"GPU": c.AddTemplateVersion("GPU", "1.34")}

	for cause, body := range map[string]object{
		"downgrade":            {"version": "1.32"},
		"skip a minor":         {"version": "1.35"},
		"has a custom AMI":     {"version": "1.34"},
		"is not a number":      {"version": "1.34", "launchTemplateVersions": object{"GPU": "$Latest"}},
		"no single node group": {"version": "1.34", "launchTemplateVersions": templates, "force": []string{"nope"}},
		"EKS picks the images": {"version": "1.34", "image": "ami-1"},
	} {
		operator.call("POST "+c.path+"/upgrades", body).problem(http.StatusUnprocessableEntity, cause)
	}
	planned := operator.call("POST "+c.path+"/upgrades", object{
		"version": "1.34", "launchTemplateVersions": templates, "force": []string{"general"}, "order": []string{"general"},
	}).want(http.StatusCreated).wantJSON(fields{
		"phases.0.name": "control-plane", "phases.1.name": "cni", "phases.2.name": "addons", "phases.3.name": "workers", "phases.4.name": "verify",
		"phases.3.steps.0.changes.1.field": "force", "phases.3.steps.1.changes.#": "1", "phases.3.steps.1.changes.0.new": "2",
	})
	id := planned.at("id")
	s.program(account.Approver).call("POST /upgrades/"+id+"/approve", object{"planHash": planned.at("planHash")}).want(http.StatusOK)
	s.awaitState(id, fleet.Succeeded)

	updates := c.Updates()
	operator.call("GET /upgrades/"+id, nil).wantJSON(fields{"phases.0.steps.0.updateId": updates[0].ID, "phases.3.steps.1.updateId": updates[len(updates)-1].ID})
	operator.call("GET /upgrades/"+id+"/report", nil).want(http.StatusOK,
		"| Add-ons | Done |", "| Addon coredns | addonVersion |", "| Nodegroup general | force | false | true |",
		fmt.Sprintf("| Upgrade the control plane | EKS cluster shop | %s |", updates[0].ID))
	s.browser(account.Viewer).get("/upgrades/"+id).wantInert().want(http.StatusOK, "Add-ons", "EKS update "+updates[0].ID)
	operator.call("GET /upgrades/"+id+"/timeline", nil).want(http.StatusOK)

	for _, p := range testkit.Must(s.DB.Upgrade(t.Context(), id)).Progress {
		if p.Attempt.Token != "" && strings.Contains(s.sent.String(), p.Attempt.Token) {
			t.Errorf("the request token %s was shown", p.Attempt.Token)
		}
	}
}
