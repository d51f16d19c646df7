package main

import (
	"encoding/json"
	"net/http"
	"strings"
	"testing"

	"slipway/handlers/api"
	"slipway/internal/testkit"
)

func TestARemovalSaysIfItsVPCIsStillHeld(t *testing.T) {
	t.Parallel()
	prod := api.Cluster{ID: "abc", Name: "prod", VPCID: "vpc-1"}
	for said, claims := range map[string][]api.Claim{
		"vpc-1 is still held: AWS has not answered": {{ClusterID: "abc", State: "releasing"}},
		"vpc-1 is still held: IAM denies it":        {{ClusterID: "abc", State: "releasing", Problem: "IAM denies it"}},
		"":                                          {{ClusterID: "other", State: "releasing"}},
	} {
		server := standIn(t, func(w http.ResponseWriter, r *http.Request) {
			switch r.Method + " " + strings.TrimPrefix(r.URL.Path, api.Prefix) {
			case "DELETE /clusters/abc":
				w.WriteHeader(http.StatusNoContent)
			case "GET /vpcs/vpc-1":
				testkit.Check(json.NewEncoder(w).Encode(api.VPC{Claims: claims}))
			case "GET /clusters":
				testkit.Check(json.NewEncoder(w).Encode(api.List[api.Cluster]{Items: []api.Cluster{prod}}))
			default:
				testkit.Check(json.NewEncoder(w).Encode(prod))
			}
		})
		output := remoteAt(server, "dummy").do("cluster remove prod --yes").start(t).exits(0, "")
		if wantTexts(t, output, "Removed prod", said); said == "" && strings.Contains(output, "still held") {
			t.Errorf("it took another cluster's release for this one's:\n%s", output)
		}
	}
}

func TestAnImportThatClaimsWarnsFirst(t *testing.T) {
	t.Parallel()
	server := standIn(t, func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path != api.Prefix+"/clusters/test" {
			http.Error(w, `{"detail": "it came to the import"}`, http.StatusConflict)
			return
		}
		testkit.Check(json.NewEncoder(w).Encode(api.Connection{Warnings: []api.Finding{{Check: "vpc", Message: "mind the subnets"}}}))
	})
	wantTexts(t, remoteAt(server, "dummy").do("cluster import prod --secret-name prod --vpc vpc-1").start(t).exits(5, "came to the import"), "Warning: mind the subnets")
}

func TestAClaimSaysEachWarningOnceAlsoIfOnlyItsAnswerHasIt(t *testing.T) {
	t.Parallel()
	prod := api.Cluster{ID: "abc", Name: "prod", ClaimWarnings: []string{"known before", "found since"}}
	server := standIn(t, func(w http.ResponseWriter, r *http.Request) {
		var answer any = prod
		switch r.Method + " " + strings.TrimPrefix(r.URL.Path, api.Prefix) {
		case "GET /clusters":
			answer = api.List[api.Cluster]{Items: []api.Cluster{prod}}
		case "GET /clusters/abc/vpc/preview":
			answer = api.ClaimPreview{Warnings: []string{"known before"}}
		case "POST /clusters/test":
			answer = api.Connection{Warnings: []api.Finding{{Check: "vpc", Message: "known before"}}}
		}
		testkit.Check(json.NewEncoder(w).Encode(answer))
	})
	for _, command := range []string{"vpc claim prod", "cluster import prod --secret-name prod --pick-vpc"} {
		output := remoteAt(server, "dummy").do(command).start(t).exits(0, "")
		if strings.Count(output, "known before") != 1 || !strings.Contains(output, "found since") {
			t.Errorf("%s said:\n%s", command, output)
		}
	}
}
