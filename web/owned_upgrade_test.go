package web

import (
	"net/http"
	"strings"
	"testing"

	"slipway/internal/account"
	"slipway/internal/fleet"
)

func TestAnEKSAnywhereUpgradeShowsEtcdAndWhatItLeavesInPlace(t *testing.T) {
	t.Parallel()
	s := start(t)
	w, operator := s.workload(anywhere), s.browser(account.Operator)
	w.StickEtcdMember(true)
	id := operator.get("/clusters/"+w.id).submit("/upgrades", fields{"version": "1.34", "image": "ubuntu-2204-kube-1-34"}).follow().
		want(http.StatusOK, "EKS Anywhere Cluster default/prod", "Waits for EtcdadmCluster prod-etcd").wantNot("writes nothing").upgradeID()
	s.decide(id, fleet.Approve)
	page := "/upgrades/" + id
	operator.watch(page).until(`data-state="joining"`)
	operator.get(page).wantInert().wantNot("Left in place").
		wantInOrder("If you cancel now", "Left behind", "prod-general", "Stays in place", "kubernetesVersion", "Cancel the upgrade").part("steps").want(http.StatusOK, "Joining prod-etcd-")
	s.awaitSource(w, "the roll to be seen", func(s fleet.Source) bool { return s.Rolling != "" })
	operator.get("/clusters/" + w.id).wantNot("A roll is unfinished")

	const pin = "workerNodeGroupConfigurations [name=general]. kubernetesVersion: 1.33 EKS Anywhere Cluster default/prod"
	w.FailEKSAnywhere("no <marquee> hardware")
	s.awaitState(id, fleet.NeedsAttention)
	operator.get(page).want(http.StatusOK, "no <marquee> hardware").part("leftovers").want(http.StatusOK, "unless this upgrade goes on", pin)
	s.decide(id, fleet.Cancel)
	operator.get(page).part("leftovers").want(http.StatusOK, pin).wantNot("unless")
	s.program(account.Viewer).call("GET "+page, nil).wantJSON(fields{
		"version": "v1.34", "phases.0.name": "etcd", "phases.0.steps.2.awaits.kind": "EtcdadmCluster",
		"leftInPlace.0.object.name": "prod", "leftInPlace.0.field": "spec.workerNodeGroupConfigurations[name=general].kubernetesVersion", "leftInPlace.0.value": "1.33",
	})
}

func TestAClusterClassUpgradeThatSucceedsLeavesNothingInPlace(t *testing.T) {
	t.Parallel()
	s := start(t)
	id := s.requested(s.workload(classy))
	s.decide(id, fleet.Approve)
	s.awaitState(id, fleet.Succeeded)
	s.browser(account.Viewer).get("/upgrades/"+id).want(http.StatusOK, "Cluster default/prod", "defer-upgrade").wantNot("EKS Anywhere").wantNot("Left in place")
}

func TestAGitOpsUpgradeAsksForOneCommitAtATimeAndFlagsAnEarlyOne(t *testing.T) {
	t.Parallel()
	s := start(t)
	w, viewer := s.workload(flux), s.browser(account.Viewer)
	id := s.requested(w)
	page := "/upgrades/" + id
	viewer.get(page).want(http.StatusOK, "Slipway writes nothing", "do not commit it yet").wantNot("commit it now")

	w.Freeze(true)
	s.decide(id, fleet.Approve)
	live := viewer.watch(page)
	live.until(`id="commit"`)
	asking := viewer.get(page).want(http.StatusOK, "Needs a commit", "commit it now", "do not commit it yet").wantInert()
	asking.part("commit").want(http.StatusOK, "nothing from a later step", "Copy", "kind: KubeadmControlPlane", "version: v1.34.1").wantNot("MachineDeployment")
	viewer.get("/").part("needs-you").want(http.StatusOK, "prod", "Needs a commit")
	viewer.get("/").part("under-way").wantNot("prod")

	w.management.Edit("KubeadmControlPlane", "default", "prod-cp", `{"spec": {"version": "v1.34.1"}}`)
	s.await("the commit to arrive", func() bool { return !strings.Contains(viewer.get(page).body, `id="commit"`) })
	viewer.get(page).want(http.StatusOK, "0 of 1 ready", "do not commit it yet").wantNot("commit it now").wantNot("before its turn")
	viewer.get("/").part("under-way").want(http.StatusOK, "prod")
	viewer.get("/").part("needs-you").wantNot("prod")

	w.management.Edit("MachineDeployment", "default", "prod-general", `{"spec": {"template": {"spec": {"version": "v1.34.1"}}}}`)
	live.until("Moved before its turn")
	s.program(account.Viewer).call("GET "+page, nil).wantJSON(fields{
		"phases.2.steps.0.early": "true", "phases.2.steps.0.gitOps": "Flux", "phases.0.steps.0.commit": s.upgrade(id).Plan.Steps[0].Commit,
	})
	w.Freeze(false)
	s.awaitState(id, fleet.Succeeded)
	viewer.get(page).want(http.StatusOK, "moved early").wantNot("commit it")
}
