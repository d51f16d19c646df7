package web

import (
	"net/http"
	"slices"
	"strings"
	"testing"

	"slipway/db"
	"slipway/internal/account"
	"slipway/internal/auth"
	"slipway/internal/fleet"
	awssim "slipway/internal/sandbox/aws"
	capisim "slipway/internal/sandbox/capi"
	"slipway/internal/selector"
	"slipway/internal/testkit"
)

var (
	shopApprover = account.Grant{Role: account.Approver, Selector: "team=shop"}
	shopOperator = account.Grant{Role: account.Operator, Selector: "team=shop"}
	fleetViewer  = account.Grant{Role: account.Viewer, Selector: selector.Everything}
)

// member returns a browser and a program of a new account with these grants.
func (s *site) member(name string, grants ...account.Grant) (browser, program client) {
	user := account.User{ID: fleet.NewID(), Name: name}.With(grants)
	s.update(func(tx db.Tx) error { return tx.AddUser(s.t.Context(), user, "none", s.Now()) })
	return s.withSession(testkit.Must(s.Accounts.SignIn(s.t.Context(), user, "127.0.0.1"))),
		s.anonymous().with("Authorization", "Bearer "+s.secret(testkit.Must(s.Accounts.CreateTokenFor(s.t.Context(), name, "test", 0))))
}

// holdings are the IDs of one of each thing that a team has, by collection.
type holdings map[string]string

// teams adds the teams shop and zebra. All that is not shop's has "zebra" in its name, the management cluster too.
// Each has an idle Cluster API cluster, TEAM-idle. A further rollout takes in both teams' TEAM-both.
func (s *site) teams() (shop, zebra holdings, shared string) {
	admin, management := s.program(account.Admin), s.sandbox.AddManagement("zebra-mgmt", "v1beta2")
	for _, name := range []string{"shop-web", "shop-both", "shop-idle", "zebra-web", "zebra-both", "zebra-idle"} {
		team, _, _ := strings.Cut(name, "-")
		management.AddCluster(capisim.ClusterSpec{Name: name, Version: "v1.33.5", Labels: map[string]string{"team": team}, ControlPlane: 1, CNI: "cilium"})
	}
	s.imported(management.Server)
	s.await("the clusters to be checked", func() bool { return admin.call("GET /clusters?state=stable", nil).at("total") == "7" })
	id := func(name string) string { return admin.call("GET /clusters?q="+name, nil).at("items.0.id") }
	rollout := func(ids ...string) string {
		return strings.TrimPrefix(s.previewed([]object{{"clusterIds": ids}}), "/rollouts/")
	}

	of := func(team string) holdings {
		s.inSecret(team + "-aws")
		vpc := s.region().AddVPC(awssim.VPCSpec{Name: team + "-net"})
		onAWS := admin.call("POST /clusters", object{
			"name": team + "-aws", "secretName": "kubeconfig-" + team + "-aws", "vpcId": vpc.ID, "allowInstallations": true, "labels": object{"team": team},
		}).want(http.StatusCreated).at("id")
		web := id(team + "-web")
		return holdings{
			"clusters": web, "rollouts": rollout(web), "vpcs": vpc.ID,
			"upgrades": admin.call("GET /upgrades?clusterId="+web, nil).at("items.0.id"), "warnings": admin.call("GET /warnings?clusterId="+onAWS, nil).at("items.0.id"),
		}
	}
	s.hosted(awssim.EKSSpec{Name: "zebra-eks"})
	s.region().AddEKSCluster(awssim.EKSSpec{Name: "zebra-unclaimed"})
	shop, zebra, shared = of("shop"), of("zebra"), rollout(id("shop-both"), id("zebra-both"))
	shop["both"], shop["idle"], zebra["idle"] = id("shop-both"), id("shop-idle"), id("zebra-idle")
	s.surveyed()
	return shop, zebra, shared
}

func collectionOf(path string) string {
	return strings.Split(strings.TrimPrefix(path, "/api/v1"), "/")[1]
}

func TestALimitedRoleReadsNothingOfOtherTeamsOnAnyRouteOrSocket(t *testing.T) {
	t.Parallel()
	s := startWith(t, withCatalog(fleet.Rules{}))
	shop, zebra, shared := s.teams()
	_, ada := s.member("ada", shopApprover)
	hidden := []string{"zebra"}
	for _, id := range zebra {
		hidden = append(hidden, id)
	}
	leaks := func(text string) bool {
		text = strings.ReplaceAll(text, " in zebra-mgmt", "") // where a cluster was discovered is part of its own history
		return slices.ContainsFunc(hidden, func(mark string) bool { return strings.Contains(text, mark) })
	}

	admin, telling := s.program(account.Admin), 0
	for name, least := range leastRole {
		route, isGet := strings.CutPrefix(name, "GET ")
		if !isGet || least == "anyone" || least == "admin" || route == socketPath || route == metricsPath || route == "/api/v1/config" {
			continue
		}
		path := strings.Replace(route, ":id", shop[collectionOf(route)], 1) + map[bool]string{true: "?q=e"}[collectionOf(route) == "search"]
		if got := ada.get(path); leaks(got.body) || got.status != admin.get(path).status {
			t.Errorf("GET %s: status %d: %.3000s", path, got.status, got.body)
		}
		if s.server.rules[routeOf(name)].live && leaks(testkit.Must(ada.watch(path).next())) {
			t.Errorf("the socket of %s tells of another team", path)
		}
		if leaks(admin.get(path).body) {
			telling++
		}
	}
	if telling < 15 {
		t.Errorf("only %d routes tell an admin of the other team, so this proves little", telling)
	}

	for list, total := range map[string]string{"clusters": "4", "upgrades": "2", "rollouts": "1", "vpcs": "1", "warnings": "1", "eks-clusters": "0"} {
		ada.call("GET /"+list, nil).wantJSON(fields{"total": total})
	}
	ada.call("GET /audit", nil).want(http.StatusOK, "shop-aws", shop["rollouts"])
	ada.get("/clusters/"+shop["both"]).want(http.StatusOK, "A cluster that your role does not reach").wantNot("zebra")
	ada.get("/rollouts/" + shared).want(http.StatusNotFound)
	if socket := testkit.Must(ada.watch("/clusters/" + zebra["clusters"]).next()); strings.Contains(socket, "zebra") {
		t.Errorf("the socket says: %s", socket)
	}
}

func routeOf(name string) route {
	method, path, _ := strings.Cut(name, " ")
	return route{method, path}
}

func TestALimitedRoleIsAdmittedOnlyWhereItHolds(t *testing.T) {
	t.Parallel()
	const admitted = http.StatusTeapot
	with := withCatalog(fleet.Rules{})
	with.adjust = cutShort
	s := startWith(t, with)
	shop, zebra, _ := s.teams()
	_, limited := s.member("ada", shopOperator)
	_, alsoViewer := s.member("ben", shopOperator, fleetViewer)
	wholeFleetOnly := []string{
		"GET /metrics", "GET /config", "POST /fleet/pause", "POST /vpcs/refresh", "POST /eks-clusters/refresh", "PUT /wave-patterns/:name", "DELETE /wave-patterns/:name",
		"PUT /wave-patterns/:name/schedule", "POST /wave-patterns/schedule",
	}

	for name, least := range leastRole {
		r, need := routeOf(name), account.Role(least)
		try := func(c client, of holdings, want int) {
			t.Helper()
			path := strings.Replace(r.path, ":id", of[collectionOf(r.path)], 1) + "?cut=1"
			if got := c.send(r.method, path, "application/x-www-form-urlencoded", strings.NewReader("csrf="+auth.FormToken(""))); got.status != want {
				t.Errorf("%s: status %d, want %d: %.300s", name, got.status, want, got.body)
			}
		}
		unless := func(may bool) int { return map[bool]int{true: admitted, false: http.StatusForbidden}[may] }
		switch _, subject := shop[collectionOf(r.path)]; {
		case least == "anyone" || collectionOf(r.path) == "users" && strings.Contains(r.path, ":id"):
		case subject && strings.Contains(r.path, ":id"):
			try(limited, shop, unless(account.Operator.Includes(need)))
			try(limited, zebra, http.StatusNotFound)
			try(alsoViewer, shop, unless(account.Operator.Includes(need)))
			try(alsoViewer, zebra, unless(need == account.Viewer))
		default:
			try(limited, nil, unless(account.Operator.Includes(need) && !slices.Contains(wholeFleetOnly, strings.Replace(name, "/api/v1", "", 1))))
		}
	}
	limited.call("GET /users/"+s.user("admin", account.Admin).ID, nil).problem(http.StatusForbidden, "admin role")
	if theirs, none := limited.call("GET /clusters/"+zebra["clusters"], nil), limited.call("GET /clusters/x", nil); theirs.body != none.body {
		t.Errorf("another team's cluster can be told from none: %s and %s", theirs.body, none.body)
	}
}

func TestARolloutOfALimitedRolePicksOnlyTheClustersThatItOperates(t *testing.T) {
	t.Parallel()
	s := startWith(t, withCatalog(fleet.Rules{}))
	shop, zebra, shared := s.teams()
	browser, ben := s.member("ben", shopApprover, fleetViewer)
	admin := s.program(account.Admin)

	ben.call("GET /rollouts/"+shared, nil).want(http.StatusOK)
	ben.call("POST /rollouts/"+shared+"/cancel", nil).problem(http.StatusForbidden, "yours here is viewer")
	browser.get("/rollouts/" + shared).want(http.StatusOK).wantNoForm("/approve")
	browser.get("/rollouts/" + shop["rollouts"]).mustForm("/approve")
	browser.get("/upgrades").wantNoForm("/fleet/pause")
	for _, id := range []string{shared, shop["rollouts"], zebra["rollouts"]} {
		admin.call("POST /rollouts/"+id+"/cancel", nil).want(http.StatusOK)
	}

	ben.call("POST /rollouts", object{"version": "1.34", "waves": []object{{"clusterIds": []string{zebra["idle"]}}}}).
		problem(http.StatusUnprocessableEntity, "there is no cluster")
	browser.post("/rollouts/new", fields{"wave.0.name": "", "wave.0.selector": "*"}).want(http.StatusOK, "shop-idle").wantNot("zebra")
	browser.post("/rollouts/new?do=save", fields{"saveAs": "ours", "wave.0.name": "", "wave.0.selector": "*"}).want(http.StatusForbidden, "all teams share")
	browser.post("/rollouts/new?do=delete", fields{"pattern": "any"}).want(http.StatusForbidden, "all teams share")
	if all := ben.call("POST /rollouts", object{"version": "1.34", "waves": []object{{"selector": "*"}}}).want(http.StatusCreated, "shop-idle"); strings.Contains(all.body, "zebra") {
		t.Errorf("it took another team's clusters: %s", all.body)
	}
}

func TestATeamKeepsTheHistoryOfAClusterThatIsRemoved(t *testing.T) {
	t.Parallel()
	s := start(t)
	admin := s.program(account.Admin)
	for _, team := range []string{"shop", "zebra"} {
		body := object{"name": team + "-old", "kubeconfig": s.kubeconfig(s.sandbox.AddStandalone(team, "v1.33.5", 1)), "labels": object{"team": team}}
		admin.call("DELETE /clusters/"+admin.call("POST /clusters", body).want(http.StatusCreated).at("id"), nil).want(http.StatusNoContent)
	}
	_, ada := s.member("ada", shopOperator)
	ada.call("GET /audit?action=cluster.remove", nil).wantJSON(fields{"total": "1", "items.0.clusterName": "shop-old"})
}

func TestAnOpenPageFollowsAChangeOfItsViewersLimit(t *testing.T) {
	t.Parallel()
	s := start(t)
	s.estate()
	browser, program := s.member("ada", account.Grant{Role: account.Viewer, Selector: "env=prod"})
	socket := browser.watch("/clusters")
	socket.until("fresh")
	s.program(account.Admin).call("PUT /users/"+program.call("GET /account", nil).at("id")+"/roles", object{"roles": []object{{"role": "viewer", "selector": "env=dev"}}}).want(http.StatusOK)
	if frame := socket.until("canary"); strings.Contains(frame, "fresh") {
		t.Errorf("it still shows what it may no longer: %s", frame)
	}
}
