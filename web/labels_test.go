package web

import (
	"net/http"
	"strings"
	"testing"
	"time"

	"slipway/db"
	"slipway/internal/account"
	"slipway/internal/fleet"
	awssim "slipway/internal/sandbox/aws"
	capisim "slipway/internal/sandbox/capi"
	"slipway/internal/testkit"
)

func TestAnAdminChangesTheLabelsOfAnImportedCluster(t *testing.T) {
	t.Parallel()
	s := start(t)
	discovered := s.workload()
	path := "/clusters/" + s.hosted(awssim.EKSSpec{Name: "shop"}).id
	admin, program := s.browser(account.Admin), s.program(account.Admin)
	_, ada := s.member("ada", shopOperator)
	changes := func() reply { return program.call("GET /audit?action=cluster.label", nil) }

	program.call("PATCH "+path, object{"labels": object{"team": "shpo", "env": "prod"}}).wantJSON(fields{"labels.team": "shpo"})
	ada.call("GET "+path, nil).want(http.StatusNotFound)
	page, otherTab := admin.get(path), admin.get(path)
	page.submit("/labels", fields{"labels": "team"}).want(http.StatusUnprocessableEntity, "key=value").wantKept("/labels", fields{"labels": "team"})
	page.submit("/labels", fields{"labels": " team = shop \r\n\r\nenv=prod,"}).follow().want(http.StatusOK, "team=shop")
	ada.call("GET "+path, nil).wantJSON(fields{"labels.env": "prod"})
	otherTab.submit("/labels", fields{"labels": "env=prod\r\nteam=shpo\r\ntier=1"}).want(http.StatusConflict, "someone changed the labels").
		wantKept("/labels", fields{"labels": "env=prod team=shop tier=1"})
	changes().want(http.StatusOK, "Changed its labels from env=prod, team=shpo to env=prod, team=shop").wantJSON(fields{"total": "2"})

	program.call("PATCH "+path, object{"labels": object{"env": "prod", "team": "shop "}}).want(http.StatusOK)
	program.call("PATCH "+path, object{"labels": object{"a b": "c"}, "allowInstallations": true}).want(http.StatusUnprocessableEntity, "a b")
	program.call("PATCH "+path, object{"labels": object{}, "utilities": []string{"no_such"}}).want(http.StatusUnprocessableEntity)
	program.call("PATCH "+path, object{}).wantJSON(fields{"labels.team": "shop", "allowInstallations": "false"})
	changes().wantJSON(fields{"total": "2"})
	program.call("PATCH "+path, object{"labels": object{}}).want(http.StatusOK, `"labels":{}`)

	program.call("PATCH /clusters/"+discovered.id, object{"labels": object{"team": "shop"}}).want(http.StatusConflict, "Cluster object default/prod")
	admin.get("/clusters/"+discovered.id).want(http.StatusOK, "Change them there").wantNoForm("/labels")
}

func TestAChangeOfLabelsWeakensNoPendingRequest(t *testing.T) {
	t.Parallel()
	for name, forget := range map[string]func(*fleet.Upgrade){
		"a new one":                   func(*fleet.Upgrade) {},
		"one that recorded no labels": func(u *fleet.Upgrade) { u.Scheduling = fleet.Scheduling{} },
	} {
		t.Run(name, func(t *testing.T) {
			s := startWith(t, setting{rules: fleet.Rules{
				Policies: []fleet.PolicyRule{{Selector: "env=prod", Policy: fleet.Policy{Approvals: 2}}},
				Calendar: fleet.Calendar{Freezes: []fleet.Freeze{{Name: "sale", Selector: "env=prod", Until: time.Now().Add(time.Hour)}}},
			}})
			admin, cluster := s.program(account.Admin), "/clusters/"+s.hosted(awssim.EKSSpec{Name: "shop"}).id
			admin.call("PATCH "+cluster, object{"labels": object{"env": "prod"}}).want(http.StatusOK)
			requested := s.program(account.Operator).call("POST "+cluster+"/upgrades", object{"version": "1.34"}).want(http.StatusCreated)
			upgrade, approval := "/upgrades/"+requested.at("id"), object{"planHash": requested.at("planHash")}
			s.update(func(tx db.Tx) error {
				_, err := tx.ChangeUpgrade(t.Context(), requested.at("id"), func(u *fleet.Upgrade) error { forget(u); return nil })
				return err
			})
			admin.call("PATCH "+cluster, object{"labels": object{"env": "dev"}}).want(http.StatusOK)

			page, program := s.member("dev", account.Grant{Role: account.Approver, Selector: "env=dev"})
			page.get(upgrade).want(http.StatusOK, "Your role did not cover shop").wantNoForm("/approve")
			program.call("POST "+upgrade+"/approve", approval).want(http.StatusForbidden, "did not cover shop")
			admin.call("POST "+upgrade+"/approve", approval).wantJSON(fields{"state": "awaiting-approval"})
			s.program(account.Approver).call("POST "+upgrade+"/approve", approval).want(http.StatusOK, "the freeze “sale”").wantJSON(fields{"state": "scheduled"})
		})
	}
}

func TestARolesSelectorShowsHowManyClustersItMatches(t *testing.T) {
	t.Parallel()
	s := start(t)
	s.workload(func(spec *capisim.ClusterSpec) { spec.Labels = map[string]string{"team": "shop"} })
	ada, _ := s.member("ada", shopApprover, account.Grant{Role: account.Viewer, Selector: "team in (shpo,zebra)"})
	admin := s.browser(account.Admin)
	for _, page := range []reply{admin.get("/users"), admin.get("/users/" + testkit.Must(s.DB.UserNamed(t.Context(), "ada")).ID), ada.get("/account")} {
		if text := textOf(page.document()); !strings.Contains(text, "approver for team=shop · 1 cluster viewer for team in (shpo,zebra) · 0 clusters") {
			t.Errorf("%s says: %s", page.request, text)
		}
	}
}
