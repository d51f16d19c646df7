package web

import (
	"net/http"
	"slices"
	"strings"
	"testing"

	"slipway/internal/account"
	"slipway/internal/fleet"
	capisim "slipway/internal/sandbox/capi"
	"slipway/internal/testkit"
	"slipway/jobs/upgrades"
)

const (
	goodImage  = "ubuntu-kube-v1.34.1"
	badImage   = "ubuntu-kube-v1.34.1-rc1"
	otherImage = "ubuntu-gpu-kube-v1.34.1"
)

// pinned has a pinned image, and the workers general and gpu.
func pinned(c *capisim.ClusterSpec) {
	c.TemplateKind, c.Image = "VSphereMachineTemplate", "ubuntu-kube-v1.33.5"
	c.Workers = append(c.Workers, capisim.Pool{Name: "gpu", Replicas: 1})
}

// click follows the link with that text.
func (r reply) click(text string) reply {
	r.client.t.Helper()
	for _, a := range elements(r.document(), "a") {
		if textOf(a) == text {
			return r.client.get(attr(a, "href"))
		}
	}
	r.client.t.Fatalf("%s: no link %q in: %.3000s", r.request, text, textOf(r.document()))
	return r
}

// awaitPage loads a page until it says something.
func (c client) awaitPage(path, text string) (page reply) {
	c.t.Helper()
	c.await(path+" to say "+text, func() bool { page = c.get(path); return strings.Contains(textOf(page.document()), text) })
	return page
}

// created returns the ID of the upgrade that a form has led to.
func (r reply) created() string {
	r.client.t.Helper()
	return strings.TrimPrefix(r.want(http.StatusSeeOther).headers.Get("Location"), "/upgrades/")
}

// stuck returns an upgrade that has stalled on a machine that never joins.
func (s *site) stuck(w workload, request object) string {
	w.BreakImage(badImage)
	request["version"] = "v1.34.1"
	id := s.program(account.Operator).call("POST /clusters/"+w.id+"/upgrades", request).want(http.StatusCreated).at("id")
	s.decide(id, fleet.Approve)
	s.await("a machine of the bad image", func() bool {
		u := s.upgrade(id)
		step, p := u.Plan.Steps[max(u.Current()-1, 0)], u.Progress[u.Current()]
		return slices.ContainsFunc(step.Changes, func(c fleet.Change) bool { return c.New == badImage }) &&
			slices.ContainsFunc(p.Machines, func(m fleet.Machine) bool { return m.State == fleet.MachineJoining })
	})
	u := s.upgrade(id)
	rolling := u.Plan.Steps[u.Current()].Subject().String() // discovery may still show the roll before it
	s.awaitCluster(w.id, "discovery to see the roll", func(c fleet.Cluster) bool {
		return slices.ContainsFunc(c.Source.Groups, func(g fleet.Group) bool { return g.String() == rolling && g.Unfinished != "" })
	})
	s.stall(id)
	return id
}

// stall moves the clock on until an upgrade that cannot move has stalled.
func (s *site) stall(id string) {
	s.t.Helper()
	s.await("the stall", func() bool {
		u := s.upgrade(id)
		if !u.Stalled() && s.Now().Sub(u.Progress[u.Current()].ProgressedAt) < upgrades.DefaultStallAfter {
			s.skew.Add(int64(upgrades.DefaultStallAfter))
		}
		return u.Stalled()
	})
}

func stuckWorkers() object {
	return object{"controlPlaneImage": goodImage, "workerImages": object{"general": badImage, "gpu": otherImage}}
}

func TestAStuckUpgradeIsRepairedFromItsPage(t *testing.T) {
	t.Parallel()
	s := start(t)
	w := s.workload(pinned)
	id, operator := s.stuck(w, stuckWorkers()), s.browser(account.Operator)
	page := operator.awaitPage("/upgrades/"+id, "Repair the roll").want(http.StatusOK, "the roll of MachineDeployment prod-general is stuck").wantNot("runs to its end").wantInert()
	s.browser(account.Viewer).get("/upgrades/"+id).want(http.StatusOK, "prod-general has not finished its roll", "operator role").wantNot("Repair the roll")
	s.program(account.Viewer).call("GET /upgrades/"+id, nil).wantJSON(fields{
		"repair.supersedes": id, "repair.version": "v1.34.1", "repair.groups.0.stuck": "true", "repair.groups.1.stuck": "false", "repair.workerImages.prod-gpu": otherImage,
	})

	filled := fields{"version": "v1.34.1", "supersedes": id, "workerImage.prod-general": "", "workerImage.prod-gpu": otherImage}
	operator.get("/clusters/"+w.id).click("Repair the roll").wantKept("/request", filled)
	form := page.click("Repair the roll").wantInOrder("cancels the active upgrade", "prod-general has not finished", "prod-gpu is at v1.33.5").wantKept("/request", filled).wantInert()

	form.submit("/request", fields{"version": "v1.36.0", "workerImage.prod-general": goodImage}).want(http.StatusUnprocessableEntity).
		wantKept("/request", fields{"version": "v1.36.0", "supersedes": id, "workerImage.prod-general": goodImage})
	s.awaitState(id, fleet.NeedsAttention) // a refusal cancels nothing

	fix := form.submit("/request", fields{"workerImage.prod-general": goodImage}).created()
	s.awaitState(id, fleet.Cancelled)
	// Neither a second click nor the Back button reaches the new upgrade.
	form.submit("/request", fields{"workerImage.prod-general": goodImage}).want(http.StatusConflict, "Open the upgrade").wantNoForm("/request")
	page.click("Repair the roll").want(http.StatusOK, "Open the upgrade").wantNoForm("/request")

	s.decide(fix, fleet.Approve)
	s.awaitState(fix, fleet.Succeeded)
	s.await("discovery to catch up", func() bool { return !strings.Contains(operator.get("/upgrades/"+id).body, `id="repair"`) })
	operator.awaitPage("/", "Nothing right now")
	operator.get("/upgrades/"+id).wantInOrder("joining, not seen to end", "superseded by the upgrade "+fix)
}

func TestThePlanThatRepairsAControlPlaneSaysWhatItMarks(t *testing.T) {
	t.Parallel()
	s := start(t)
	w := s.workload(pinned)
	id, operator := s.stuck(w, object{"image": goodImage, "controlPlaneImage": badImage}), s.browser(account.Operator)
	fix := operator.awaitPage("/upgrades/"+id, "Repair the roll").click("Repair the roll").wantKept("/request", fields{"workerImage.prod-gpu": goodImage}).
		submit("/request", fields{"controlPlaneImage": goodImage}).created()
	operator.get("/upgrades/"+fix).wantInOrder("Mark Machine", "for deletion", "It never joined").wantInert()
	s.decide(fix, fleet.Approve)
	s.awaitState(fix, fleet.Succeeded)
}

func TestACancelledRollNeedsAPersonAndNeverLooksStable(t *testing.T) {
	t.Parallel()
	s := start(t)
	w := s.workload(pinned)
	id, operator := s.stuck(w, stuckWorkers()), s.browser(account.Operator)
	operator.get("/upgrades/"+id).wantInOrder("If you cancel now", "is stuck", "Left behind", "MachineDeployment prod-gpu", "Cancel the upgrade").
		submit("/cancel", nil).follow().want(http.StatusOK, "Repair the roll")

	front := operator.awaitPage("/", "Repair the roll").wantInOrder("Needs a person", "prod", "Unfinished roll", "prod-general", "Repair the roll", "Under way").wantInert()
	front.click("Repair the roll").wantKept("/request", fields{"version": "v1.34.1", "supersedes": "", "workerImage.prod-gpu": otherImage}).
		submit("/request", nil).want(http.StatusConflict, "prod-general is already rolling", "another image")
	s.browser(account.Viewer).get("/").wantInOrder("Needs a person", "prod-general", "Open the cluster")

	for _, warning := range testkit.Must(s.DB.Cluster(t.Context(), w.id)).Warnings {
		operator.post("/warnings/"+warning.ID+"/snooze", fields{"reason": "tomorrow", "length": "24h"}).want(http.StatusSeeOther)
	}
	operator.get("/").wantNot("Repair the roll")
	for _, path := range []string{"/clusters/" + w.id, "/clusters?q=prod", "/search?q=prod"} {
		if page := operator.get(path).want(http.StatusOK, "Unfinished roll"); strings.Contains(page.body, `data-state="stable"`) {
			t.Errorf("%s shows it as stable", path)
		}
	}
}

func TestRejectedWorkersAreNamedBeforehandAndFinishedWithOneButton(t *testing.T) {
	t.Parallel()
	s := start(t)
	w, operator := s.workload(pinned), s.browser(account.Operator)
	id := operator.get("/clusters/"+w.id).submit("/upgrades", fields{"version": "1.34.1", "image": goodImage, "holdWorkers": "on"}).created()
	s.decide(id, fleet.Approve)
	s.browser(account.Approver).awaitPage("/upgrades/"+id, "Approve the workers").wantInOrder("If you reject", "Left behind", "prod-general", "prod-gpu").
		submit("/reject", nil).want(http.StatusSeeOther)

	operator.awaitPage("/", "Finish the upgrade")
	s.program(account.Viewer).call("GET /clusters/"+w.id, nil).wantJSON(fields{"repair.version": "v1.34.1", "repair.groups.#": "2"})
	rest := operator.get("/upgrades/"+id).click("Finish the upgrade").submit("/request", nil).created()
	s.decide(rest, fleet.Approve)
	s.awaitState(rest, fleet.Succeeded)
}

func TestAStuckRollIsNeverSaidToHaveNothingToChange(t *testing.T) {
	t.Parallel()
	s := start(t)
	w := s.workload(pinned)
	id := s.stuck(w, object{"image": goodImage, "workerImages": object{"gpu": badImage}})
	s.browser(account.Operator).awaitPage("/upgrades/"+id, "Repair the roll").click("Repair the roll").submit("/request", nil).
		want(http.StatusConflict, "prod-gpu is already rolling", "another image")
}

func TestAStuckClusterOfARolloutIsSkippedThereFirst(t *testing.T) {
	t.Parallel()
	s := startWith(t, withCatalog(fleet.Rules{}))
	w, operator := s.workload(), s.browser(account.Operator)
	w.StopJoining(true)
	rollout := s.previewed([]object{{"clusterIds": []string{w.id}}})
	s.browser(account.Approver).awaitPage(rollout, "Approve the rollout").submit("/approve", nil).want(http.StatusSeeOther)
	var id string
	s.await("a machine that does not join", func() bool {
		id = testkit.Must(s.DB.Cluster(t.Context(), w.id)).UpgradeID
		return id != "" && len(s.upgrade(id).Progress[0].Transitions) > 0
	})
	s.stall(id)

	page := operator.awaitPage("/upgrades/"+id, "Skip it there").wantNot("Repair the roll")
	operator.get("/clusters/" + w.id + "/request?supersedes=" + id).wantNoForm("/request")
	page.click("Skip it there").submit("/skip", fields{"clusterId": w.id, "reason": "bad image"}).want(http.StatusSeeOther)
	operator.awaitPage("/upgrades/"+id, "Repair the roll").want(http.StatusOK, "bad image")
}

func TestAnyActiveUpgradeCanBeSupersededFromTheClustersPage(t *testing.T) {
	t.Parallel()
	s := start(t)
	w := s.workload()
	id := s.requested(w)
	next := s.browser(account.Operator).get("/clusters/"+w.id).click("Supersede it with another request…").submit("/request", fields{"version": "v1.34.2"}).created()
	s.awaitState(id, fleet.Cancelled)
	s.program(account.Operator).call("POST /clusters/"+w.id+"/upgrades", object{"version": "v1.34.3", "supersedes": next}).want(http.StatusCreated)
	s.awaitState(next, fleet.Cancelled)
}

func TestAPlanThatKeepsItsVersionShowsNoHop(t *testing.T) {
	t.Parallel()
	s := start(t)
	w, operator := s.workload(pinned), s.browser(account.Operator)
	id := operator.get("/clusters/"+w.id).submit("/upgrades", fields{"version": "v1.33.5", "image": "patched-kube-v1.33.5"}).created()
	operator.get("/upgrades/"+id).want(http.StatusOK, "prod Patch to patched-kube-v1.33.5").wantNot("v1.33.5 → v1.33.5")
	operator.get("/upgrades/"+id+"/report").want(http.StatusOK, "# Upgrade of prod at v1.33.5")
}

func TestAnUnknownProviderIsUpgradedWithTemplatesOfOnesOwn(t *testing.T) {
	t.Parallel()
	s := start(t)
	w := s.workload(func(c *capisim.ClusterSpec) { c.TemplateKind = "FakeMachineTemplate" })
	w.AddTemplate("mine", "")
	operator, typed := s.browser(account.Operator), fields{"version": "v1.34.1", "controlPlaneTemplate": " mine ", "workerTemplate.prod-general": "gone", "holdWorkers": "on"}
	id := operator.get("/clusters/"+w.id).want(http.StatusOK, "Slipway sets no image in a FakeMachineTemplate", "machineTemplates").
		submit("/upgrades", typed).want(http.StatusUnprocessableEntity, "FakeMachineTemplate gone").wantKept("/upgrades", typed).
		submit("/upgrades", fields{"workerTemplate.prod-general": "mine"}).created()
	s.decide(id, fleet.Approve)
	s.browser(account.Approver).awaitPage("/upgrades/"+id, "Approve the workers").submit("/reject", nil).want(http.StatusSeeOther)

	operator.awaitPage("/upgrades/"+id, "Finish the upgrade").click("Finish the upgrade").wantKept("/request", fields{"workerTemplate.prod-general": "mine"})
	s.program(account.Operator).call("POST /clusters/"+w.id+"/upgrades", object{"version": "v1.34.1", "workerTemplates": object{"general": "mine"}}).
		want(http.StatusCreated, `"new":"mine"`)
}

func TestAStuckRollOfEtcdIsRepairedFromItsPage(t *testing.T) {
	t.Parallel()
	for others, kept := range map[string]string{goodImage: goodImage, badImage: ""} {
		s := start(t)
		w, operator := s.workload(pinned, func(c *capisim.ClusterSpec) { c.ManagedEtcd = true }), s.browser(account.Operator)
		w.StickEtcdMember(true)
		id := operator.get("/clusters/"+w.id).submit("/upgrades", fields{"version": "v1.34.1", "image": others, "etcdImage": badImage}).created()
		s.decide(id, fleet.Approve)
		operator.awaitPage("/upgrades/"+id, "prod-etcd-4 is not a healthy member")
		s.stall(id)
		w.management.Edit("Machine", "default", "prod-etcd-4", `{"metadata": {"creationTimestamp": "2020-01-01T00:00:00Z"}}`)

		form := operator.awaitPage("/upgrades/"+id, "Repair the roll").click("Repair the roll").want(http.StatusOK, "another image for etcd").wantInert().
			wantKept("/request", fields{"version": "v1.34.1", "supersedes": id, "etcdImage": "", "controlPlaneImage": kept, "workerImage.prod-gpu": kept})
		fix := form.submit("/request", fields{"image": goodImage, "etcdImage": goodImage}).created()
		s.decide(fix, fleet.Approve)
		operator.awaitPage("/upgrades/"+fix, "kubectl delete machine.cluster.x-k8s.io prod-etcd-4")
	}
}

func TestTheFormThatRepairsEtcdKeepsTheControlPlanesOwnTemplate(t *testing.T) {
	t.Parallel()
	s := start(t)
	w, operator := s.workload(pinned, func(c *capisim.ClusterSpec) { c.ManagedEtcd = true }), s.browser(account.Operator)
	w.StickEtcdMember(true)
	w.AddTemplate("mine", goodImage)
	id := operator.get("/clusters/"+w.id).
		submit("/upgrades", fields{"version": "v1.34.1", "image": goodImage, "etcdImage": badImage, "controlPlaneTemplate": "mine"}).created()
	s.decide(id, fleet.Approve)
	operator.awaitPage("/upgrades/"+id, "prod-etcd-4 is not a healthy member")
	s.stall(id)

	operator.awaitPage("/upgrades/"+id, "Repair the roll").click("Repair the roll").wantKept("/request", fields{"controlPlaneTemplate": "mine", "controlPlaneImage": ""})
	s.program(account.Viewer).call("GET /upgrades/"+id, nil).wantJSON(fields{"repair.controlPlaneTemplate": "mine"})
}

func TestUnderAClassTheFormThatRepairsAsksForTheSharedImageFirst(t *testing.T) {
	t.Parallel()
	s := start(t)
	w, operator := s.workload(pinned, func(c *capisim.ClusterSpec) { c.ClusterClass = true }), s.browser(account.Operator)
	id := operator.get("/clusters/"+w.id).submit("/upgrades", fields{"version": "v1.34.1", "image": badImage, "holdWorkers": "on"}).created()
	s.decide(id, fleet.Approve)
	s.awaitState(id, fleet.AwaitingApproval)
	w.BreakImage(badImage)
	s.decide(id, fleet.Approve)
	s.awaitCluster(w.id, "the workers' roll", func(c fleet.Cluster) bool { return c.Source.Groups[1].Unfinished != "" && c.Source.Rolling != "" })
	operator.awaitPage("/upgrades/"+id, "has no Node")
	s.stall(id)

	form := operator.awaitPage("/upgrades/"+id, "Repair the roll").click("Repair the roll").want(http.StatusOK, "Image of every group").wantNot("For each that is given none")
	form.submit("/request", fields{"workerImage.prod-general": goodImage, "workerImage.prod-gpu": goodImage}).want(http.StatusUnprocessableEntity, "name one for every group")
	form.submit("/request", fields{"image": goodImage}).created()
}

func TestThePageOffersNoButtonWhereNoRequestWouldBeTaken(t *testing.T) {
	t.Parallel()
	s := start(t)
	w := s.workload(func(c *capisim.ClusterSpec) { c.Workers[0].Version = "v1.31.9" })
	s.browser(account.Operator).awaitPage("/clusters/"+w.id, "upgrade that group yourself").wantNot("Finish the upgrade").wantNot("to bring them level")
}
