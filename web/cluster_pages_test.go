package web

import (
	"net/http"
	"testing"

	"slipway/internal/account"
	"slipway/internal/fleet"
	awssim "slipway/internal/sandbox/aws"
	capisim "slipway/internal/sandbox/capi"
)

// noBifrostShown is noBifrost as a page has it.
const noBifrostShown = "Failed to find any deployments in namespace bifrost"

func TestTheClusterListNamesTheOwnerAndLeavesOutItsLabels(t *testing.T) {
	t.Parallel()
	for owner, with := range map[string]setting{"Flux": {}, "Terraform": managedBy(fleet.Terraform), "None": managedBy(fleet.NoTool)} {
		s := startWith(t, with)
		w := s.workload(flux, func(spec *capisim.ClusterSpec) { spec.Labels = map[string]string{"env": "prod"} })
		viewer := s.browser(account.Viewer)
		viewer.get("/clusters").part("cluster-"+w.id).want(http.StatusOK, owner+" 2 of 2", "env=prod").wantNot("fluxcd.io")
		viewer.get("/clusters/"+w.id).part("labels").want(http.StatusOK, "env=prod", "kustomize.toolkit.fluxcd.io/name=")
	}
}

func TestAClusterIsOfferedAVPCOnlyWhereAWSApplies(t *testing.T) {
	t.Parallel()
	onAWS := start(t)
	onAWS.browser(account.Admin).get("/clusters/"+onAWS.workload().id).want(http.StatusOK, "Claim a VPC")

	s := start(t)
	admin := s.browser(account.Admin)
	onVSphere := "/clusters/" + s.workload(func(spec *capisim.ClusterSpec) { spec.TemplateKind = "VSphereMachineTemplate" }).id
	unknown := "/clusters/" + s.imported(s.sandbox.AddStandalone("lab", "v1.33.5", 1)).ID
	admin.get(unknown).wantNoForm("/vpc")

	s.region().AddVPC(awssim.VPCSpec{Name: "spare"})
	s.surveyed()
	admin.get(unknown).want(http.StatusOK, "Claim a VPC")
	admin.get(onVSphere).want(http.StatusOK).wantNoForm("/vpc").wantNot("It holds no VPC")
}

func TestPagesDropThePrefixOfAWarningAndTheRecordKeepsIt(t *testing.T) {
	t.Parallel()
	s := start(t)
	e, operator := s.external(), s.browser(account.Operator)
	operator.get("/clusters/"+e.id).part("record").want(http.StatusOK, noBifrost)
	operator.get("/clusters/"+e.id).part("warnings").want(http.StatusOK, noBifrostShown).wantNot("Health Check")
	operator.get("/").want(http.StatusOK, noBifrostShown).wantNot("Health Check")
	operator.get("/warnings?check=utility").submit("/snooze", fields{"reason": "known"}).follow().want(http.StatusOK, noBifrostShown).wantNot("Health Check")
	operator.get("/audit").want(http.StatusOK, noBifrostShown).wantNot("Health Check")
}
