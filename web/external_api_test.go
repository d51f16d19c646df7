package web

import (
	"encoding/json"
	"fmt"
	"net/http"
	"reflect"
	"strings"
	"testing"
	"time"

	"slipway/internal/account"
	"slipway/internal/fleet"
	awssim "slipway/internal/sandbox/aws"
	"slipway/internal/testkit"
)

func TestTheRecordIsTheSameKeyForKeyInTheAPIAndOnThePage(t *testing.T) {
	t.Parallel()
	s := start(t)
	e, admin := s.external(), s.program(account.Admin)
	wantRecord := func(hasAWS bool, more string) {
		t.Helper()
		var want object
		testkit.Check(json.Unmarshal(fmt.Appendf(nil, `{
			"ID": %q, "State": "stable", "Provider": "external", "ProviderMetadataExternal": {"HasAWSInfrastructure": %t}, "Provisioner": "external",
			"ProvisionerMetadataExternal": {"Name": "%[1]s-external-k8s", "SecretName": "kubeconfig-prod", "Version": "1.33.5-eks-036c24b" %[3]s},
			"AllowInstallations": true}`, e.id, hasAWS, more), &want))
		page := s.browser(account.Viewer).get("/clusters/" + e.id)
		for _, text := range []string{admin.call("GET /clusters/"+e.id+"/metadata", nil).body, textOf(elements(page.document(), "pre")[0])} {
			var got object
			if err := json.Unmarshal([]byte(text), &got); err != nil || !reflect.DeepEqual(got, want) {
				t.Errorf("the record is %s, want %v", text, want)
			}
		}
	}
	wantRecord(true, fmt.Sprintf(`, "VPC": %q, "Warnings": [%q]`, e.vpc.ID, noBifrost))

	e.Deploy("bifrost", "bifrost", 1, 1)
	admin.call("DELETE /clusters/"+e.id+"/vpc", nil).want(http.StatusNoContent)
	s.await("the warning to clear", func() bool { return admin.call("GET /clusters/"+e.id, nil).at("warnings.#") == "0" })
	wantRecord(false, "")
}

func TestABadImportFromAWSNamesTheThingAndLeavesNothingBehind(t *testing.T) {
	t.Parallel()
	s := start(t)
	s.inSecret("lab")
	s.region().PutSecret("password", s.secret("hunter2-is-no-kubeconfig"))
	free, untagged := s.region().AddVPC(awssim.VPCSpec{}), s.region().AddVPC(awssim.VPCSpec{Tags: map[string]string{}})
	admin := s.program(account.Admin)
	importing := func(body object) reply {
		if body["name"] = "lab"; body["secretName"] == nil {
			body["secretName"] = "kubeconfig-lab"
		}
		return admin.call("POST /clusters", body)
	}
	for cause, body := range map[string]object{
		"there is no secretName":       {"secretName": " "},
		"both a kubeconfig and":        {"kubeconfig": "any"},
		"absent":                       {"secretName": "absent"},
		"the secret password":          {"secretName": "password"},
		"is not an AWS region":         {"region": "europe"},
		"nobody":                       {"account": "nobody"},
		"there is no VPC vpc-0":        {"vpcId": "vpc-0"},
		untagged.ID + " is not tagged": {"vpcId": untagged.ID},
		"picking a free VPC":           {"vpcId": free.ID, "pickVpc": true},
		"must name that VPC":           {"secondary": true},
		"matters only to a claim":      {"clusterType": "eks"},
		"the name of a namespace":      {"utilities": []string{"a b"}},
	} {
		importing(body).problem(http.StatusUnprocessableEntity, cause)
	}
	for _, action := range []string{"secretsmanager:GetSecretValue", "ec2:DescribeVpcs", "ec2:CreateTags"} {
		s.sandbox.AWS().Deny(action)
		importing(object{"vpcId": free.ID}).problem(http.StatusFailedDependency, action)
	}
	s.wantClusters(0)
	s.wantHolder(free, "none")

	s.sandbox.AWS().Deny()
	importing(object{"pickVpc": true, "region": "eu-west-1", "utilities": []string{}}).want(http.StatusCreated).
		wantJSON(fields{"vpcId": free.ID, "secretName": "kubeconfig-lab", "region": "eu-west-1", "utilities.#": "0", "warnings.#": "0"})
}

func TestATestOfTheConnectionStoresAndClaimsNothing(t *testing.T) {
	t.Parallel()
	s := start(t)
	lab, vpc := s.inSecret("lab"), s.region().AddVPC(awssim.VPCSpec{})
	s.program(account.Admin).call("POST /clusters/test", object{"secretName": "kubeconfig-lab", "vpcId": vpc.ID}).want(http.StatusOK).
		wantJSON(fields{"endpoint": lab.Endpoint(), "nodesReady": "1", "warnings.0.message": noBifrost})
	s.wantClusters(0)
	s.wantHolder(vpc, "none")
}

func TestAClusterWithWarningsAcceptsInstallationsUntilItsSettingsSayOtherwise(t *testing.T) {
	t.Parallel()
	s := start(t)
	e, admin := s.external(), s.program(account.Admin)
	s.imported(s.sandbox.AddStandalone("lab", "v1.33.5", 1))
	const accepting = "GET /clusters?acceptsInstallations="
	admin.call(accepting+"TRUE", nil).wantJSON(fields{"total": "1", "items.0.id": e.id, "items.0.state": "stable", "items.0.warnings.0.message": noBifrost})
	admin.call(accepting+"false", nil).wantJSON(fields{"total": "1", "items.0.name": "lab", "items.0.vpcId": "", "items.0.warnings.#": "0"})
	admin.call(accepting+"maybe", nil).problem(http.StatusUnprocessableEntity, "acceptsInstallations")

	patch := "PATCH /clusters/" + e.id
	admin.call(patch, object{"utilities": []string{"PgBouncer"}}).wantJSON(fields{"allowInstallations": "true", "utilities.0": "pgbouncer"})
	admin.call(patch, object{"allowInstallations": false}).wantJSON(fields{"allowInstallations": "false", "utilities.#": "1"})
	admin.call(accepting+"true", nil).wantJSON(fields{"total": "0"})
	admin.call(patch, object{"utilities": []string{}}).wantJSON(fields{"utilities.#": "0"})
	admin.call(patch, object{"utilities": []string{}, "defaultUtilities": true}).problem(http.StatusUnprocessableEntity, "choose one")
	if body := admin.call(patch, object{"defaultUtilities": true}).want(http.StatusOK).body; strings.Contains(body, `"utilities"`) {
		t.Errorf("the default utilities are listed: %s", body)
	}
}

func TestTheAPIReplacesCredentialsOnlyWithThoseOfTheSameCluster(t *testing.T) {
	t.Parallel()
	s := start(t)
	e, admin := s.external(), s.program(account.Admin)
	s.inSecret("other")
	put := "PUT /clusters/" + e.id + "/credentials"
	admin.call(put, object{}).problem(http.StatusUnprocessableEntity, "secretName")
	admin.call(put, object{"secretName": "kubeconfig-other"}).problem(http.StatusConflict, "a different cluster")
	e.RotateToken()
	admin.call(put, object{"kubeconfig": s.kubeconfig(e.Server)}).want(http.StatusOK).wantJSON(fields{"id": e.id, "vpcId": e.vpc.ID})
}

func TestTheAPIClaimsListsRepairsAndReleasesAVPC(t *testing.T) {
	t.Parallel()
	s := start(t)
	e, admin := s.external(), s.program(account.Admin)
	lab := "/clusters/" + s.imported(s.sandbox.AddStandalone("lab", "v1.33.5", 1)).ID
	free, theirs := s.region().AddVPC(awssim.VPCSpec{Name: "free"}), s.region().AddVPC(awssim.VPCSpec{Name: "theirs", Tags: heldBy("abc", "cloud")})
	free.AddEKS("analytics", "https://analytics.eks.invalid")
	s.drift(e)

	admin.call("GET /aws/regions", nil).want(http.StatusOK, `"readAt"`).wantJSON(fields{"items.0.account": "default", "items.0.region": "eu-west-1"})
	admin.call("GET /vpcs?sort=name", nil).wantJSON(fields{
		"items.0.state": "free", "items.0.claims.#": "0", "items.0.occupants.0.name": "analytics", "items.0.cidrs.0": "10.0.0.0/16",
		"items.1.state": "drifted", "items.1.claims.0.clusterId": e.id, "items.1.claims.0.slot": "primary", "items.1.drift.#": "1",
		"items.2.claims.0.clusterId": "abc", "items.2.claims.0.foreign": "true", "items.2.claims.0.owner": "cloud",
	})
	admin.call("GET /vpcs?state=drifted", nil).wantJSON(fields{"total": "1"})
	admin.call("POST /vpcs/"+e.vpc.ID+"/repair", nil).want(http.StatusOK).wantJSON(fields{"state": "claimed", "drift.#": "0"})
	admin.call("POST /vpcs/refresh", nil).want(http.StatusAccepted)
	admin.call("GET /clusters/"+e.id+"/resources", nil).want(http.StatusOK, `"freeAddresses"`, `"type":"public"`, `"readAt"`).
		wantJSON(fields{"vpcId": e.vpc.ID, "subnets.#": "4", "securityGroups.#": "3", "databases.0.pgbouncer": "true", "buckets.#": "1"})

	claim := "POST " + lab + "/vpc"
	admin.call("GET "+lab+"/resources", nil).problem(http.StatusConflict, "lab has no claim")
	admin.call(claim, object{"vpcId": e.vpc.ID}).problem(http.StatusConflict, "its primary is prod")
	admin.call(claim, object{"vpcId": free.ID, "clusterType": "kops"}).problem(http.StatusConflict, "analytics")
	admin.call(claim, nil).want(http.StatusOK).wantJSON(fields{"vpcId": free.ID})
	admin.call("DELETE "+lab+"/vpc", nil).want(http.StatusNoContent)
	s.wantHolder(free, "none")
	admin.call(claim, object{"vpcId": theirs.ID, "secondary": true}).want(http.StatusOK)
	admin.call("GET /vpcs/"+theirs.ID, nil).wantJSON(fields{"claims.1.clusterName": "lab", "claims.1.slot": "secondary"})
}

func TestTheAPIShowsASnoozeOnlyWhileItLasts(t *testing.T) {
	t.Parallel()
	s := startWith(t, setting{frozen: true})
	e, operator := s.external(), s.program(account.Operator)
	snooze := "/warnings/" + operator.call("GET /warnings?check=utility&clusterId="+e.id, nil).wantJSON(fields{"items.0.message": noBifrost}).at("items.0.id") + "/snooze"
	wantSnoozed := func(want bool) {
		t.Helper()
		listed := operator.call("GET /warnings?state=snoozed", nil).at("total") == "1"
		if shown := strings.Contains(operator.call("GET /clusters/"+e.id, nil).body, `"snooze"`); listed != want || shown != want {
			t.Errorf("listed as snoozed: %t; shown as snoozed: %t; want %t", listed, shown, want)
		}
	}
	operator.call("POST "+snooze, object{"reason": " "}).problem(http.StatusUnprocessableEntity, "needs a reason")
	for _, hours := range []int64{0, -1, 2161, 1<<51 + 1} { // as a duration, the last would wrap round to one hour
		operator.call("POST "+snooze, object{"reason": "soon", "hours": hours}).problem(http.StatusUnprocessableEntity, "hours")
	}
	operator.call("POST "+snooze, object{"reason": "soon", "hours": fleet.MaxSnooze.Hours()}).wantJSON(fields{"snooze.by": "operator", "snooze.reason": "soon"})
	operator.call("DELETE "+snooze, nil).want(http.StatusNoContent)
	wantSnoozed(false)

	operator.call("POST "+snooze, object{"reason": "soon"}).want(http.StatusOK)
	s.skew.Add(int64(7*24*time.Hour - time.Minute))
	wantSnoozed(true)
	s.skew.Add(int64(2 * time.Minute))
	wantSnoozed(false)
}
