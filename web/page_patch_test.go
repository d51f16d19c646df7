package web

import (
	"net/http"
	"testing"
	"time"

	"slipway/internal/account"
	"slipway/internal/fleet"
	awssim "slipway/internal/sandbox/aws"
)

// behindOnEKS imports clusters that are one AMI release behind, and returns the release that they run and the next.
func (s *site) behindOnEKS(names ...string) (all []hosted, old, next string) {
	for _, name := range names {
		all = append(all, hosted{EKSCluster: s.region().AddEKSCluster(awssim.EKSSpec{Name: name, Groups: []awssim.EKSGroup{{Name: "general", Nodes: 1}}})})
	}
	old, next = s.sandbox.AWS().RecommendedRelease("AL2023_x86_64_STANDARD", "1.33"), s.sandbox.AWS().PublishRelease("1.33", 72*time.Hour)
	for i, name := range names {
		all[i].id = s.program(account.Admin).call("POST /clusters", object{"name": name, "eksName": name}).want(http.StatusCreated).at("id")
		all[i].path = "/clusters/" + all[i].id
	}
	return all, old, next
}

// location returns the page that a form has led to.
func (r reply) location() string {
	r.client.t.Helper()
	return r.want(http.StatusSeeOther).headers.Get("Location")
}

func TestAPatchIsRequestedTitledByItsImageAndRevertedThroughForms(t *testing.T) {
	t.Parallel()
	s := start(t)
	clusters, old, next := s.behindOnEKS("shop")
	operator, form := s.browser(account.Operator), s.browser(account.Operator).get(clusters[0].path)
	form.part("patch").want(http.StatusOK, "It takes v1.33 with "+next)
	form.submit("/upgrades", nil).want(http.StatusUnprocessableEntity, "give a target version, or ask for a patch")
	typed := fields{"patch": "on", "version": "1.34"}
	form.submit("/upgrades", typed).want(http.StatusUnprocessableEntity, "a patch keeps the minor").wantKept("/upgrades", typed)

	id := form.submit("/upgrades", fields{"patch": "on"}).created()
	path := "/upgrades/" + id
	for _, page := range []string{path, "/", "/upgrades", "/search?q=shop", clusters[0].path} {
		operator.get(page).want(http.StatusOK, "Patch to "+next).wantNot("→ v1.33")
	}
	operator.get(path).wantNoForm("/revert").wantNot("no way back").part("image-changes").wantInOrder("Nodegroup general", next, "was", old)
	s.decide(id, fleet.Approve)
	s.awaitState(id, fleet.Succeeded)
	s.browser(account.Viewer).get(path).wantNoForm("/revert")
	operator.get(path+"/report").want(http.StatusOK, "## Images", old, next)

	done := operator.get(path).want(http.StatusOK, "It needs an approval").wantNot("is cancelled now")
	back := done.submit("/revert", fields{"reason": "it leaks"}).created()
	done.submit("/revert", fields{"reason": "from another tab"}).want(http.StatusConflict, "already has an active upgrade")
	operator.get("/upgrades/"+back).want(http.StatusOK, "Revert to "+old, "Awaiting approval").click("an earlier upgrade").
		want(http.StatusOK, "it leaks").wantNoForm("/revert").click("Its revert").want(http.StatusOK, "Revert to "+old)
	s.decide(back, fleet.Reject)
	operator.get(path).want(http.StatusOK, "Its revert Rejected").mustForm("/revert")
}

func TestTheFormSaysWhyThereIsNoPatch(t *testing.T) {
	t.Parallel()
	s := start(t)
	s.browser(account.Operator).get("/clusters/"+s.workload().id).want(http.StatusOK, "None is on offer: the catalog has no patch of v1.33").
		submit("/upgrades", fields{"patch": "on"}).want(http.StatusConflict, "cannot be patched").wantKept("/upgrades", fields{"patch": "on"})
}

func TestAMinorHasNoWayBackButEKSHasADeadline(t *testing.T) {
	t.Parallel()
	s := start(t)
	c := s.hosted(awssim.EKSSpec{Name: "shop", Groups: []awssim.EKSGroup{{Name: "general", Nodes: 1}}})
	operator := s.browser(account.Operator)
	id := operator.get(c.path).submit("/upgrades", fields{"version": "1.34"}).created()
	operator.get("/upgrades/" + id).wantNot("roll the control plane back")
	s.decide(id, fleet.Approve)
	s.awaitState(id, fleet.Succeeded)
	operator.get("/upgrades/"+id).want(http.StatusOK, "Slipway takes nothing back a minor", "EKS can roll the control plane back until", "never sends a rollback").wantNoForm("/revert")
	operator.get(c.path).want(http.StatusOK, "EKS can roll the control plane back until")

	s.skew.Add(int64(8 * 24 * time.Hour))
	operator = s.browser(account.Operator)
	operator.get("/upgrades/"+id).want(http.StatusOK, "EKS can no longer roll the control plane back")
	operator.get(c.path).wantNot("roll the control plane back")
}

func TestADraftLocksNothingAndAPatchGoesAheadOfAnApprovedRollout(t *testing.T) {
	t.Parallel()
	s := start(t)
	clusters, _, next := s.behindOnEKS("canary", "shop")
	operator, shop := s.browser(account.Operator), clusters[1]
	path := s.previewed([]object{{"clusterIds": []string{clusters[0].id}, "soak": "1h"}, {"clusterIds": []string{shop.id}}})
	operator.get(shop.path).want(http.StatusOK, "a rollout that nobody has approved", "Request the upgrade").wantNot("Supersede")

	s.browser(account.Approver).get(path).submit("/approve", nil).want(http.StatusSeeOther)
	operator.get("/rollouts/new").submit("?do=match", fields{"wave.0.clusters": "shop"}).want(http.StatusOK, "in another rollout").
		submit("?do=match", fields{"patch": "on"}).wantNot("in another rollout")
	operator.get(shop.path).want(http.StatusOK, "Only a patch may go ahead", "Open its queued upgrade").wantNot("Request the upgrade").
		submit("/upgrades", nil).follow().want(http.StatusOK, "Patch to "+next)
	operator.get(shop.path).part("active").want(http.StatusOK, "Patch to "+next)
}
