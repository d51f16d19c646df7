package web

import (
	"net/http"
	"testing"

	"slipway/db"
	"slipway/internal/account"
	"slipway/internal/fleet"
	capisim "slipway/internal/sandbox/capi"
	"slipway/internal/testkit"
)

func managedBy(tool fleet.Tool) setting {
	return setting{rules: fleet.Rules{ManagedBy: fleet.ManagedBy{{Tool: tool}}}}
}

func TestUnderAToolThatIsNotGitOpsNobodyIsToldToCommit(t *testing.T) {
	t.Parallel()
	s := startWith(t, managedBy(fleet.Helm))
	w, viewer := s.workload(flux), s.browser(account.Operator)
	s.program(account.Viewer).call("GET /clusters/"+w.id, nil).wantJSON(fields{"gitOps": "Helm", "managedBy": "Helm"})
	viewer.get("/clusters/"+w.id).want(http.StatusOK, "Owner Helm", "managedBy says Helm", "the change to apply", "to apply with Helm").wantNot("GitOps").wantNot("commit")

	id := s.requested(w)
	s.decide(id, fleet.Approve)
	viewer.watch("/upgrades/" + id).until(`id="commit"`)
	viewer.get("/upgrades/"+id).want(http.StatusOK, "Needs a change", "Apply this with Helm now", "apply it now", "do not apply it yet").
		wantNot("from Git").wantNot("Commit ").wantNot("commit ").wantNot("committed").wantInert()
	viewer.get("/").part("needs-you").want(http.StatusOK, "Apply the change")
}

func TestAClusterThatTheConfigFreesShowsNoTool(t *testing.T) {
	t.Parallel()
	s := startWith(t, managedBy(fleet.NoTool))
	w := s.workload(flux)
	s.program(account.Viewer).call("GET /clusters/"+w.id, nil).wantJSON(fields{"managedBy": "none"}).wantNot("gitOps")
	s.browser(account.Viewer).get("/clusters/"+w.id).want(http.StatusOK, "Owner None", "managedBy says none", "Slipway writes to the control plane")
}

func TestTheRequestForATemplateShowsWhatAChartChangesWithIt(t *testing.T) {
	t.Parallel()
	s := start(t)
	w := s.workload(flux, func(c *capisim.ClusterSpec) { c.Image = "ami-old" })
	s.program(account.Operator).call("POST /clusters/"+w.id+"/upgrades", map[string]string{"version": "v1.34.1", "image": "ami-new"}).want(http.StatusCreated)
	id := testkit.Must(s.DB.Cluster(t.Context(), w.id)).UpgradeID
	s.decide(id, fleet.Approve)
	viewer := s.browser(account.Viewer)
	viewer.watch("/upgrades/" + id).until(`id="commit"`)
	viewer.get("/upgrades/"+id).part("commit").want(http.StatusOK, "id: ami-new", "If a chart names your templates", "Roll the control plane", "version: v1.34.1")
}

func TestAPlanUnderAToolOwnsUpToItsMarks(t *testing.T) {
	t.Parallel()
	s := start(t)
	u := s.upgrade(s.requested(s.workload(flux)))
	s.decide(u.ID, fleet.Cancel)
	u.ID, u.Plan.Steps[0].Tool = fleet.NewID(), ""
	s.update(func(tx db.Tx) error { return tx.AddUpgrade(t.Context(), &u) })
	s.browser(account.Viewer).get("/upgrades/"+u.ID).want(http.StatusOK, "Slipway only marks the Machines").wantNot("writes nothing")
}
