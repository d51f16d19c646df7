package web

import (
	"net/http"
	"path"
	"testing"

	"slipway/internal/account"
	"slipway/internal/fleet"
	"slipway/internal/testkit"
	"slipway/jobs/upgrades"
)

func TestANewKindOfClusterNeedsOnlyItsDriver(t *testing.T) {
	t.Parallel()
	toy := &toyDriver{minors: map[fleet.Ref]string{}}
	s := startWith(t, setting{drivers: []upgrades.Driver{toy}})
	admin, operator, program := s.browser(account.Admin), s.browser(account.Operator), s.program(account.Operator)
	importToy := func(name string) string {
		kubeconfig := s.kubeconfig(s.sandbox.AddStandalone(name, "v1.33.5+toy", 2))
		return admin.get("/clusters/import").submit("/clusters", fields{"name": name, "kubeconfig": kubeconfig}).want(http.StatusSeeOther).headers.Get("Location")
	}
	robot, train := importToy("robot"), importToy("train")
	plain := s.imported(s.sandbox.AddStandalone("plain", "v1.33.5", 1))
	testkit.WantEqual(t, plain.Kind, fleet.External)

	page := operator.get(robot).wantInert().want(http.StatusOK,
		"Kind Toybox", "In the toybox", "Shelf top", "Add-ons wheels", "bricks plastic-7 v1.33 2", "Its batteries are low", "Support until 2099-03-04",
		"Toybox picks the patch", "Colour of the new bricks",
	).wantNot("Amazon")
	operator.get("/").want(http.StatusOK, "v1.33 Toybox 2 until 2099-03-04")
	for _, list := range []string{"/clusters?kind=toy", "/clusters?calendar=toy", "/warnings?check=toy"} {
		program.call("GET "+list, nil).wantJSON(fields{"total": "2"})
	}
	program.call("GET "+robot, nil).wantJSON(fields{"kind": "toy", "support.state": "supported"}).wantNot(`"eks"`)
	program.call("GET /openapi.json", nil).want(http.StatusOK, "eks-anywhere, toy or external")

	// A request takes the driver's own field, and no other driver's.
	program.call("POST "+robot+"/upgrades", object{"version": "1.34", "force": []string{"bricks"}}).problem(http.StatusUnprocessableEntity, "Toybox, which takes no force")
	program.call("POST "+robot+"/upgrades", object{"version": "1.34", "fields": object{"color": "red"}}).problem(http.StatusUnprocessableEntity, `takes the request field "color"`)
	program.call("POST "+robot+"/upgrades", object{"version": "1.34", "fields": object{"colour": "green"}}).problem(http.StatusUnprocessableEntity, "red or blue")
	upgrade := page.submit("/upgrades", fields{"version": "1.34", "colour": " red "}).want(http.StatusSeeOther).headers.Get("Location")
	s.browser(account.Approver).get(upgrade).want(http.StatusOK, "Crate bricks", "red").submit("/approve", nil).want(http.StatusSeeOther)
	s.awaitState(path.Base(upgrade), fleet.Succeeded)
	testkit.WantEqual(t, toy.written(), "robot v1.34, bricks v1.34, bricks red")

	rollout := s.previewed([]object{{"clusterIds": []string{path.Base(train)}}})
	s.browser(account.Approver).get(rollout).want(http.StatusOK, "train").submit("/approve", nil).want(http.StatusSeeOther)
	s.awaitRollout(rollout, fleet.Succeeded)
	testkit.WantEqual(t, toy.written(), "robot v1.34, bricks v1.34, bricks red, train v1.34, bricks v1.34")
}
