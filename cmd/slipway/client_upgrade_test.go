package main

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"slipway/handlers/api"
	"slipway/internal/testkit"
)

func TestAPipelineRequestsApprovesAndWatchesAnUpgradeAcrossARestart(t *testing.T) {
	t.Parallel()
	m := newTeam(t, "shop")
	m.admin.do("upgrade show shop").start(t).exits(4, "has had no upgrade")
	m.admin.do("upgrade request shop 1.32.9").start(t).exits(1, "")
	u := decoded[api.Upgrade](t, m.admin.do("upgrade request shop 1.34.1 --hold-workers"))
	wantTexts(t, m.approver.do("upgrade show shop").succeeds(t), "Plan hash: "+u.PlanHash, "spec.version: v1.33.5 → v1.34.1")
	wantTexts(t, m.approver.do("upgrade list --cluster shop").succeeds(t), u.ID+" shop v1.33.5 v1.34.1 awaiting-approval root")

	m.approver.do("upgrade approve shop").reading("yes\n").start(t).exits(1, "--plan-hash")
	m.approver.do("upgrade approve shop --plan-hash 0000").start(t).exits(5, "stale or wrong")
	m.approver.do("upgrade watch shop --timeout 1ms").start(t).exits(9, "still awaiting-approval")

	watch := m.approver.do("upgrade watch --interval 20ms", u.ID).start(t)
	impatient := m.approver.do("upgrade watch shop --interval 20ms --retry-for 0").start(t)
	watch.printed(`\S+ shop .*: (awaiting-approval)`)
	impatient.printed(`\S+ shop .*: (awaiting-approval)`)
	m.server.stop()
	impatient.exits(6, "cannot reach")
	watch.printed(`\S+ (The server does not answer).*`)
	serveIn(m.dir, "--listen", strings.TrimPrefix(m.server.address, "http://")).serves(t)

	approve := m.approver.do("upgrade approve shop --plan-hash", u.PlanHash)
	wantTexts(t, approve.succeeds(t), "running")
	await(t, "the workers to await approval", func() bool {
		return decoded[api.Upgrade](t, m.admin.do("upgrade show shop")).State == "awaiting-approval"
	})
	approve.start(t).exits(5, "meant for the plan stage")
	m.approver.do("upgrade approve shop --stage workers --plan-hash", u.PlanHash).start(t).exits(0, "")

	output := watch.exits(0, "")
	wantTexts(t, output, "control-plane: done", "workers: done", "v1.34.1: succeeded")
	if strings.ContainsAny(output, "\x1b█░") || strings.Count(output, "verify: pending") != 1 {
		t.Errorf("a pipe must get plain lines, each once:\n%s", output)
	}
	wantTexts(t, m.admin.do("upgrade report shop").succeeds(t), "ben")
}

func TestAWatchSaysByItsExitCodeWhyAnUpgradeDidNotSucceed(t *testing.T) {
	t.Parallel()
	m := newTeam(t, "shop")
	m.clusters["shop"].Freeze(true)
	request := m.admin.do("upgrade request shop 1.34.1 --watch -o json").start(t)
	await(t, "the watch to begin", func() bool { return strings.Contains(request.stderr.String(), "awaiting-approval") })
	request.interrupt()
	request.exits(130, "interrupted")
	var u api.Upgrade
	testkit.Check(json.Unmarshal([]byte(request.stdout.String()), &u))

	m.approver.do("upgrade approve shop --plan-hash", u.PlanHash).succeeds(t)
	for _, step := range [][2]string{{"pause", "paused"}, {"resume", "running"}, {"cancel", "cancelled"}} {
		wantTexts(t, m.admin.do("upgrade "+step[0]+" shop --reason test").succeeds(t), "v1.34.1: "+step[1])
	}
	m.admin.do("upgrade watch shop").start(t).exits(7, "Cancelled by root")
	m.admin.do("upgrade retry shop").start(t).exits(5, "its state is cancelled")
}

func TestBlockersEndAWatchUntilTheyAreOverriddenByTheirHash(t *testing.T) {
	t.Parallel()
	m := newTeam(t, "shop")
	u := decoded[api.Upgrade](t, m.admin.do("upgrade request shop 1.34.1"))
	m.clusters["shop"].AddBudget("default", "strict", 1, 1)
	m.approver.do("upgrade approve shop --plan-hash", u.PlanHash).succeeds(t)
	m.admin.do("upgrade watch shop --interval 20ms").start(t).exits(8, "needs attention")

	hash := decoded[api.Upgrade](t, m.admin.do("upgrade show shop")).Preflight.BlockersHash
	wantTexts(t, m.admin.do("upgrade show shop").succeeds(t), "Blockers hash: "+hash, "Preflight blocker", "strict")
	m.approver.do("upgrade override shop --reason closed").start(t).exits(1, "--blockers-hash")
	m.approver.do("upgrade override shop --reason closed --blockers-hash", hash).start(t).exits(0, "")
}

func TestAWatchOutlastsAStallAndAGatewayButNotARevokedToken(t *testing.T) {
	t.Parallel()
	var reads atomic.Int32
	server := standIn(t, func(w http.ResponseWriter, _ *http.Request) {
		switch reads.Add(1) {
		case 1:
			fmt.Fprint(w, `{"state": "needs-attention", "stalled": true}`)
		case 2:
			w.WriteHeader(http.StatusBadGateway)
		case 3:
			w.WriteHeader(http.StatusUnauthorized)
		default:
			fmt.Fprint(w, `{"state": "succeeded"}`)
		}
	})
	remoteAt(server, "dummy").do("upgrade watch --interval 10ms", strings.Repeat("a", 26)).start(t).exits(3, "revoked")
}

func TestAPipelineRequestsApprovesAndWatchesARollout(t *testing.T) {
	t.Parallel()
	m := newTeam(t, "dev", "prod", "spare")
	dir := t.TempDir()
	m.admin.do("rollout request 1.34.1").start(t).exits(1, "one of --wave")
	m.admin.do("rollout request 1.34.1 --pattern usual --soak 1h").start(t).exits(1, "go with --wave")
	for text, cause := range map[string]string{"- gated: true": `"gated"`, "waves: []": "unexpected object", "- concurrency: many": "string in concurrency"} {
		m.admin.do("rollout request 1.34.1 --waves-file", fileWith(dir, "waves", text)).start(t).exits(1, cause)
	}
	first := decoded[api.Rollout](t, m.admin.do("rollout request 1.34.1 --wave env=dev,!canary --wave env=prod --soak 1h --concurrency 2"))
	wantTexts(t, m.admin.do("rollout show", first.ID).succeeds(t), "2 at once, soak 1h", "Plan of prod v1.33.5 → v1.34.1", first.PlanHash)
	m.approver.do("rollout reject", first.ID).succeeds(t)
	m.admin.do("rollout watch", first.ID).start(t).exits(7, "Rejected by ben")

	file := fileWith(dir, "waves", "\ufeff- name: Canary\r\n  selector: {env: dev}\r\n- clusters: [prod, spare]\r\n")
	r := decoded[api.Rollout](t, m.admin.do("rollout request 1.34.1 --name Spring --waves-file", file))
	m.admin.do("rollout skip spring", "spare", "--reason", "unused").succeeds(t)
	m.approver.do("rollout approve", r.ID).start(t).exits(1, "--plan-hash")
	m.approver.do("rollout approve", r.ID, "--plan-hash", r.PlanHash).succeeds(t)
	wantTexts(t, m.admin.do("rollout watch --interval 20ms", r.ID).succeeds(t), "Canary: 1/1 done", "Wave 2: 1/1 done", "succeeded")
	wantTexts(t, m.admin.do("rollout list --state succeeded --cluster spare").succeeds(t), r.ID, "Spring", "2/2")
}

func TestShowGivesTheRequestThatRepairsARoll(t *testing.T) {
	t.Parallel()
	m := newTeam(t, "shop")
	m.clusters["shop"].AddTemplate("bad", "ami-bad")
	m.clusters["shop"].AddTemplate("good", "ami-good")
	m.clusters["shop"].BreakImage("ami-bad")
	u := decoded[api.Upgrade](t, m.admin.do("upgrade request shop 1.34.1 --control-plane-template good --worker-template general=bad"))
	m.approver.do("upgrade approve shop --plan-hash", u.PlanHash).succeeds(t)
	await(t, "a worker that never joins", func() bool {
		return strings.Contains(decoded[api.Upgrade](t, m.admin.do("upgrade show shop")).WaitingFor, "shop-general-")
	})
	m.admin.do("upgrade pause shop").succeeds(t)
	await(t, "the request that repairs only the workers", func() bool {
		return strings.Contains(m.admin.do("upgrade show shop").succeeds(t), "v1.34.1 --supersedes "+u.ID+" --worker-image 'shop-general=IMAGE'")
	})

	repair := decoded[api.Upgrade](t, m.admin.do("upgrade request shop v1.34.1 --worker-template general=good --supersedes", u.ID))
	wantTexts(t, m.admin.do("upgrade show", u.ID).succeeds(t), "[stopped] workers", "[not started] verify")
	m.approver.do("upgrade reject", repair.ID).succeeds(t)
	await(t, "the warning", func() bool {
		return strings.Contains(m.admin.do("cluster list --kind capi").succeeds(t), "unfinished-roll")
	})
	wantTexts(t, m.admin.do("cluster show shop").succeeds(t), "State: unfinished-roll", "Continue with: slipway upgrade request")
}

func TestHealthIssuesAreShownAndWaived(t *testing.T) {
	t.Parallel()
	m := newTeam(t, "shop")
	shop := m.clusters["shop"]
	node := shop.Nodes("general")[0]
	u := decoded[api.Upgrade](t, m.admin.do("upgrade request shop 1.34.1"))
	shop.Freeze(true)
	m.approver.do("upgrade approve shop --plan-hash", u.PlanHash).succeeds(t)
	await(t, "the first write", func() bool { return len(decoded[api.Upgrade](t, m.admin.do("upgrade show shop")).LeftBehind) > 0 })
	shop.StopKubelet(node, true)
	shop.Freeze(false)
	await(t, "the issue", func() bool { u = decoded[api.Upgrade](t, m.admin.do("upgrade show shop")); return u.IssuesHash != "" })

	wantTexts(t, m.admin.do("upgrade show shop").succeeds(t), "Health issues that block the step", node, "Issues hash:")
	m.approver.do("upgrade waive shop").start(t).exits(1, "--reason")
	m.approver.do("upgrade waive shop --reason dead --issues-hash 0123").start(t).exits(5, "have changed")
	m.approver.do("upgrade waive shop --reason dead").succeeds(t)
	wantTexts(t, m.admin.do("upgrade show shop").succeeds(t), "Waived: by ben (Node "+node, "): dead")
}
