package web

import (
	"encoding/csv"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"slipway/db"
	"slipway/handlers"
	"slipway/internal/account"
	"slipway/internal/fleet"
	capisim "slipway/internal/sandbox/capi"
	"slipway/internal/testkit"
)

// reportRow is a row of a CSV report, by column.
type reportRow map[string]string

func reportRows(r reply) map[string]reportRow {
	r.client.t.Helper()
	lines := testkit.Must(csv.NewReader(strings.NewReader(strings.TrimPrefix(r.want(http.StatusOK).body, "\ufeff"))).ReadAll())
	rows := map[string]reportRow{}
	for _, line := range lines[1:] {
		rows[line[0]] = reportRow{}
		for i, column := range lines[0] {
			rows[line[0]][column] = line[i]
		}
	}
	return rows
}

// want checks that each column holds its text. An empty text wants an empty cell.
func (r reportRow) want(t *testing.T, want fields) {
	t.Helper()
	for column, text := range want {
		if got, has := r[column]; !has || !strings.Contains(got, text) || text == "" && got != "" {
			t.Errorf("%s: %s is %q, want %q", r["cluster"], column, got, text)
		}
	}
}

func TestARolloutsReportSaysWhatMovedAndWhatIsLeft(t *testing.T) {
	t.Parallel()
	s := startWith(t, withCatalog(fleet.Rules{}))
	clusters, operator := s.estate(), s.program(account.Operator)
	const hostile = "=1+1 | [a](http://b.example) <img>\n# c"
	draft := operator.call("POST /rollouts", object{"name": hostile, "version": "1.34", "waves": []object{{"name": "1-Canary", "selector": "env=dev"}, {"selector": "env=prod"}}})
	path := "/rollouts/" + draft.want(http.StatusCreated).at("id")
	operator.call("GET "+path+"/report", nil).want(http.StatusOK, "No group has moved", "None of the team's checks ran", "| canary | 1-Canary | waiting |")
	operator.call("POST "+path+"/skip", object{"clusterId": clusters["shop"].id, "reason": hostile}).want(http.StatusOK)
	s.program(account.Approver).call("POST "+path+"/approve", object{"planHash": draft.at("planHash"), "reason": "ticket 7\n" + hostile}).want(http.StatusOK)
	s.awaitRollout(path, fleet.Succeeded)

	const escaped = `=1+1 \| \[a\](http\://b.example) \<img\> \# c`
	for format, contentType := range map[string]string{"": handlers.Markdown, "MD": handlers.Markdown, "Markdown": handlers.Markdown, "CSV": handlers.CSV} {
		testkit.WantEqual(t, operator.call("GET "+path+"/report?format="+format, nil).want(http.StatusOK).headers.Get("Content-Type"), contentType)
	}
	operator.call("GET "+path+"/report", nil).want(http.StatusOK,
		"# "+escaped+"\n", "for the stage plan: ticket 7 "+escaped+"\n", "| canary | 1-Canary | done | v1.33.5 → v1.34.1 |", "| approver | none ran | no |",
		"| canary | MachineDeployment canary-general | v1.33.5 | v1.34.1 | done |", "| shop | Wave 2 | skipped | Skipped by operator: "+escaped+" |",
	).wantNoText("passed", "<img>", "| shop | MachineDeployment")

	rows := reportRows(operator.call("GET "+path+"/report?format=csv", nil))
	testkit.WantEqual(t, len(rows), 3)
	rows["canary"].want(t, fields{"wave": "'1-Canary", "from": "v1.33.5", "to": "v1.34.1", "requestedBy": "operator", "approvals": "ticket 7", "endedAt": "Z", "left": ""})
	rows["shop"].want(t, fields{"state": "skipped", "to": "", "moved": "", "approvedBy": "", "startedAt": ""})
	rows["fresh"].want(t, fields{"state": "already-there", "left": ""})
	operator.call("GET "+path+"/report?format=pdf", nil).problem(http.StatusUnprocessableEntity, "markdown, csv")
	operator.call("GET /rollouts/x/report", nil).problem(http.StatusNotFound, "rollout")
}

func TestTheReportOfAStoppedMinorSaysHowFarEachImageGot(t *testing.T) {
	t.Parallel()
	s := startWith(t, setting{rules: fleet.Rules{Catalog: fleet.Catalog{{Version: fleet.Version{Major: 1, Minor: 34, Patch: 1}, Images: map[string]string{"aws": "ami-new"}}}}})
	prod, operator := s.workload(func(spec *capisim.ClusterSpec) { spec.Image = "ami-old" }), s.program(account.Operator)
	prod.Freeze(true)
	path := s.approveDraft("/rollouts", operator.call("POST /rollouts", object{"version": "1.34", "waves": []object{{"clusterIds": []string{prod.id}}}}))
	s.await("the control plane's write", func() bool { return strings.Contains(operator.call("GET "+path+"/report", nil).body, "| partway |") })
	operator.call("POST "+path+"/cancel", nil).want(http.StatusOK)

	operator.call("GET "+path+"/report", nil).want(http.StatusOK,
		"| v1.33.5, ami-old | v1.34.1, ami-new | partway |", "| v1.33.5, partway to v1.34.1 |", "Not started: MachineDeployment prod-general",
	).wantNoText("| done |", "| prod | MachineDeployment")
}

func TestTheReportTellsOfAClusterThatWasRevertedAlone(t *testing.T) {
	t.Parallel()
	s := start(t)
	s.outdatedOnEKS("shop")
	operator := s.program(account.Operator)
	path := s.approveDraft("/rollouts", operator.call("POST /rollouts", object{"patch": true, "waves": []object{{"selector": "*"}}}))
	patch := operator.awaitField(path, "state", "succeeded").at("waves.0.clusters.0.upgradeId")
	back := operator.call("POST /upgrades/"+patch+"/revert", nil)
	operator.awaitField(s.approveDraft("/upgrades", back), "state", "succeeded")
	reportRows(operator.call("GET "+path+"/report?format=csv", nil))["shop"].want(t, fields{"reverted": "yes, by the upgrade " + back.at("id"), "upgradeIds": patch})
}

func TestTheReportOfTheLargestRolloutHasEveryClusterAndDecision(t *testing.T) {
	t.Parallel()
	s := start(t)
	r := fleet.Rollout{ID: fleet.NewID(), Patch: true, State: fleet.Succeeded, Waves: []fleet.Wave{{}}, CreatedAt: s.Now(), EndedAt: s.Now()}
	group := fleet.Ref{Kind: "Nodegroup", Name: "general"}
	plan := fleet.Plan{
		From: "v1.33", To: "v1.33", Steps: []fleet.Step{{Phase: fleet.PhaseWorkers, Object: group, Changes: []fleet.Change{{Old: "a", New: "b"}}}},
		ImageChanges: []fleet.ImageChange{{Group: group.String(), From: fleet.GroupImage{Image: "a"}, To: fleet.GroupImage{Image: "b"}}},
	}
	s.update(func(tx db.Tx) error {
		for i := range fleet.MaxMembers {
			u := fleet.Upgrade{
				ID: fleet.NewID(), ClusterID: fleet.NewID(), RolloutID: r.ID, Plan: plan, State: fleet.Succeeded, StartedAt: s.Now(), EndedAt: s.Now(),
				Progress: []fleet.Progress{{State: fleet.StepDone, Write: fleet.WriteAccepted}},
			}
			preview := fleet.Preview{From: "v1.33", PlanHash: "x", Hops: []fleet.Hop{{Version: "v1.33", Patch: true}}}
			r.Members = append(r.Members, &fleet.Member{ClusterID: u.ClusterID, ClusterName: fmt.Sprint("c", i), UpgradeID: u.ID, Preview: preview})
			testkit.Check(tx.AddUpgrade(t.Context(), &u))
			testkit.Check(tx.AddCheckResults(t.Context(), u.ID, []fleet.CheckResult{{Check: "errors", Outcome: fleet.CheckPassed}}, false))
		}
		for i := range fleet.MaxPageSize + 1 {
			r.Events = append(r.Events, fleet.Event{Actor: "ben", Action: "rollout.pause", Message: fmt.Sprint("pause ", i), RolloutID: r.ID})
		}
		return tx.AddRollout(t.Context(), &r)
	})

	viewer, began := s.program(account.Viewer), time.Now()
	report := viewer.call("GET /rollouts/"+r.ID+"/report", nil).want(http.StatusOK, "| pause 0 |", "| pause 500 |")
	t.Log("the report took", time.Since(began))
	testkit.WantEqual(t, strings.Count(report.body, "| a | b | done |"), fleet.MaxMembers)
	testkit.WantEqual(t, strings.Count(report.body, "| passed | no |"), fleet.MaxMembers)
}

func TestTheReportNamesEachGroupsImagesWhoeverOwnsIt(t *testing.T) {
	t.Parallel()
	catalog := fleet.Catalog{
		{Version: fleet.Version{Major: 1, Minor: 33, Patch: 6}, Images: map[string]string{"aws": "ami-patched"}},
		{Version: fleet.Version{Major: 1, Minor: 34, Patch: 1}, Images: map[string]string{"aws": "ami-next"}},
	}
	for _, class := range []bool{false, true} {
		s := startWith(t, setting{rules: fleet.Rules{Catalog: catalog}})
		prod, operator := s.workload(func(spec *capisim.ClusterSpec) { spec.Image, spec.ClusterClass = "ami-old", class }), s.program(account.Operator)
		roll := func(request object, move string) {
			request["waves"] = []object{{"clusterIds": []string{prod.id}}}
			path := s.approveDraft("/rollouts", operator.call("POST /rollouts", request))
			s.awaitRollout(path, fleet.Succeeded)
			if moved := reportRows(operator.call("GET "+path+"/report?format=csv", nil))["prod"]["moved"]; strings.Count(moved, move) != 2 || strings.Count(moved, "\n") != 1 {
				t.Errorf("with ClusterClass %t, want two groups with %q, got:\n%s", class, move, moved)
			}
		}
		roll(object{"patch": true}, "v1.33.5, ami-old → v1.33.6, ami-patched (done)")
		s.await("the cluster to settle", func() bool {
			c := operator.call("GET /clusters/"+prod.id, nil)
			return c.at("version") == "v1.33.6" && c.at("state") == "stable"
		})
		roll(object{"version": "1.34"}, "v1.33.6, ami-patched → v1.34.1, ami-next (done)")
	}
}
