package main

import (
	"encoding/json"
	"fmt"
	"html"
	"net/http"
	"net/url"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"slipway/handlers/api"
	"slipway/internal/account"
	"slipway/internal/demo"
	"slipway/internal/testkit"
)

func TestTheDemoSetsItsSceneAndLeavesNoFiles(t *testing.T) {
	dir := t.TempDir()
	t.Setenv("TMPDIR", dir)
	t.Chdir(dir)
	demo := slipway("demo", "--listen", "localhost:0", "--clusters", "8").serves(t)
	token := demo.printed(`API token: (\w+)`)

	var upgrades api.List[api.Upgrade]
	testkit.Check(json.Unmarshal([]byte(demo.call(http.StatusOK, "GET /api/v1/upgrades", token, nil)), &upgrades))
	var states []string
	for _, u := range upgrades.Items {
		states = append(states, u.State)
	}
	if slices.Sort(states); !slices.Equal(states, []string{"awaiting-approval", "running", "running", "succeeded"}) {
		t.Errorf("the upgrades are %v", states)
	}
	for query, total := range map[string]string{"": "8", "?state=unreachable": "1"} {
		await(t, total+" clusters at /clusters"+query, func() bool {
			return strings.Contains(demo.call(http.StatusOK, "GET /api/v1/clusters"+query, token, nil), `"total":`+total+",")
		})
	}
	requireDemoComplete(t, func(path string) []byte { return []byte(demo.call(http.StatusOK, "GET /api/v1"+path, token, nil)) })
	demo.call(http.StatusOK, "GET /clusters/import", token, nil) // the token is an admin's

	signIn := demo.call(http.StatusOK, "GET /login", "", nil)
	for _, role := range account.Roles {
		if !strings.Contains(signIn, "Simulated fleet") || !strings.Contains(signIn, `value="`+string(role)+`"`) {
			t.Errorf("the sign-in page lacks the banner or the %s's button", role)
		}
		demo.call(http.StatusSeeOther, "POST /login/demo", "", url.Values{"role": {string(role)}})
	}

	demo.stop()
	if left := testkit.Must(os.ReadDir(dir)); len(left) > 0 {
		t.Errorf("it left %v", left)
	}
}

func TestALargerDemoShowsEKSAnywhereAndWaitsForAMerge(t *testing.T) {
	t.Parallel()
	demo := slipway("demo", "--listen", "localhost:0", "--clusters", "12").serves(t)
	token := demo.printed(`API token: (\w+)`)
	for _, text := range []string{`"name":"etcd"`, "Waiting for you to merge"} {
		await(t, text+" among the running upgrades", func() bool {
			return strings.Contains(demo.call(http.StatusOK, "GET /api/v1/upgrades?state=running", token, nil), text)
		})
	}
}

func TestAVisitorFinishesTheFluxClustersUpgradeOnThePagesOfItsPullRequests(t *testing.T) {
	t.Parallel()
	demo := slipway("demo", "--listen", "localhost:0", "--clusters", "12", "--tick", "100ms").serves(t)
	token := demo.printed(`API token: (\w+)`)
	id := answer[api.List[api.Cluster]](demo, http.StatusOK, "GET /clusters?selector=gitops%3Dflux", token, nil).Items[0].UpgradeID
	poll := time.Tick(100 * time.Millisecond)
	awaitState := func(state string) {
		t.Helper()
		await(t, "the upgrade to be "+state, func() bool {
			<-poll
			return answer[api.Upgrade](demo, http.StatusOK, "GET /upgrades/"+id, token, nil).State == state
		})
	}
	// click follows the upgrade's link to a pull request, and presses a button there twice.
	click := func(number int, action, diff string) {
		t.Helper()
		link, found := regexp.MustCompile(fmt.Sprintf(`href="(http://127\.0\.0\.1:\d+)(/[\w/]+/pull/%d)"`, number)), []string(nil)
		await(t, "a link that matches "+link.String(), func() bool {
			<-poll
			found = link.FindStringSubmatch(demo.call(http.StatusOK, "GET /upgrades/"+id, token, nil))
			return found != nil
		})
		forge, path := serving{demo.running, found[1]}, found[2]
		page := html.UnescapeString(forge.call(http.StatusOK, "GET "+path, "", nil))
		for _, want := range []string{"Simulated repository", diff, demo.address + "/upgrades/" + id, `value="` + action + `"`} {
			if !strings.Contains(page, want) {
				t.Errorf("pull request %d lacks %q:\n%s", number, want, page)
			}
		}
		for range 2 {
			forge.call(http.StatusSeeOther, "POST "+path, "", url.Values{"action": {action}})
		}
	}

	const controlPlane, workers = "\n+  version: v1.34.1\n", "\n+      version: v1.34.1\n"
	click(1, "close", controlPlane)
	awaitState("needs-attention")
	demo.call(http.StatusOK, "POST /api/v1/upgrades/"+id+"/retry", token, nil)
	click(2, "merge", controlPlane)
	click(3, "merge", workers)
	awaitState("succeeded")
}

func TestTheDefaultDemoIsMostlyHealthyAndShowsItsTroubles(t *testing.T) {
	t.Parallel()
	demo := slipway("demo", "--listen", "localhost:0", "--tick", "300ms").serves(t)
	token := demo.printed(`API token: (\w+)`)
	for _, text := range []string{`"blocks":true`, `"cause":"drain-blocked"`, "InsufficientInstanceCapacity", `"cause":"eviction-failed"`} {
		await(t, text+" among the upgrades", func() bool {
			return strings.Contains(demo.call(http.StatusOK, "GET /api/v1/upgrades", token, nil), text)
		})
	}
	requireDemoComplete(t, func(path string) []byte { return []byte(demo.call(http.StatusOK, "GET /api/v1"+path, token, nil)) })
	for kind, want := range map[string]int{"capi": 6, "eks": 3} {
		await(t, "idle clusters with no warning, of kind "+kind, func() bool {
			var clusters api.List[api.Cluster]
			testkit.Check(json.Unmarshal([]byte(demo.call(http.StatusOK, "GET /api/v1/clusters?state=stable&kind="+kind, token, nil)), &clusters))
			return len(slices.DeleteFunc(clusters.Items, func(c api.Cluster) bool { return len(c.Warnings) > 0 || c.UpgradeID != "" })) >= want
		})
	}
	requireImageMix(t, demo, token)
	requireAQuartersWork(t, demo, token)
	revertTheHaltedPatch(t, demo, token)
}

// requireAQuartersWork checks that a few causes block several clusters each, and that most clusters are ready.
func requireAQuartersWork(t *testing.T, demo serving, token string) {
	t.Helper()
	poll := time.Tick(250 * time.Millisecond)
	await(t, "the demo's verdicts", func() bool {
		<-poll
		text := demo.call(http.StatusOK, "GET /api/v1/readiness?limit=500", token, nil)
		return strings.Count(text, `"verdict":"ready"`) > 20 && strings.Count(text, "cert-manager 1.17 does not support") == 4 &&
			strings.Contains(text, "tenant-operator 2.3 does not support") && strings.Contains(text, "guardrails")
	})
}

// requireImageMix checks that most groups are current, and that the others show each way of being behind or unknown.
func requireImageMix(t *testing.T, demo serving, token string) {
	t.Helper()
	await(t, "the images to be mostly current", func() bool {
		states, weeksBehind := map[string]int{}, map[bool]bool{} // by whether it is SSM that has a newer one
		for _, s := range answer[api.List[api.ImageStatus]](demo, http.StatusOK, "GET /images?limit=500", token, nil).Items {
			if states[s.State]++; s.State == "behind" && time.Since(s.BehindSince) > 14*24*time.Hour {
				weeksBehind[s.Recommended] = true
			}
		}
		return states["current"] > states["behind"]+states["unknown"] && states["unknown"] > 0 && len(weeksBehind) == 2
	})
}

// revertTheHaltedPatch checks that the canary's checks passed before they failed, and pass again as it goes back.
func revertTheHaltedPatch(t *testing.T, demo serving, token string) {
	t.Helper()
	rollout := func(id string) api.Rollout {
		return answer[api.Rollout](demo, http.StatusOK, "GET /rollouts/"+id, token, nil)
	}
	outcomes := func(r api.Rollout, check string) (newestFirst []string) {
		path := "GET /upgrades/" + r.Waves[0].Clusters[0].UpgradeID + "/checks?check=" + check
		for _, result := range answer[api.List[api.CheckResult]](demo, http.StatusOK, path, token, nil).Items {
			newestFirst = append(newestFirst, result.Outcome)
		}
		return slices.Compact(newestFirst)
	}
	patch := rollout(haltedPatchID(demo, token))
	if patch.State != "needs-attention" || !strings.Contains(patch.WaitingFor, "HighErrorRate") || !patch.Waves[1].Upgrades[0].StartedAt.IsZero() {
		t.Fatalf("the patch is %+v", patch)
	}
	testkit.WantEqual(t, outcomes(patch, "critical-alerts"), []string{"fail", "pass"})

	back := answer[api.Rollout](demo, http.StatusCreated, "POST /rollouts/"+patch.ID+"/revert", token, nil)
	poll := time.Tick(250 * time.Millisecond)
	await(t, "the preview of the revert", func() bool { <-poll; back = rollout(back.ID); return back.State != "previewing" })
	answer[api.Rollout](demo, http.StatusOK, "POST /rollouts/"+back.ID+"/approve", token, api.RolloutDecision{PlanHash: back.PlanHash, Reason: "nobody else is here"})
	await(t, "the revert to end", func() bool { <-poll; back = rollout(back.ID); return back.State != "running" })
	if back.State != "succeeded" {
		t.Fatalf("the revert is %+v", back)
	}
	testkit.WantEqual(t, outcomes(back, "critical-alerts"), []string{"pass", "fail"})
}

func haltedPatchID(demo serving, token string) string {
	demo.t.Helper()
	found := answer[api.List[api.Rollout]](demo, http.StatusOK, "GET /rollouts?q=Kernel", token, nil).Items
	if len(found) != 1 {
		demo.t.Fatalf("the demo's patch rollouts are %+v", found)
	}
	return found[0].ID
}

// answer decodes the answer to a request of the API, such as "GET /clusters".
func answer[T any](s serving, status int, request, token string, body any) (value T) {
	s.t.Helper()
	testkit.Check(json.Unmarshal([]byte(s.call(status, strings.Replace(request, " ", " "+api.Prefix, 1), token, body)), &value))
	return value
}

func TestTheDemoListensOnLoopbackOnly(t *testing.T) {
	t.Parallel()
	for listen, want := range map[string]string{
		":80": "127.0.0.1:80", "localhost:80": "127.0.0.1:80", "127.0.0.2:80": "127.0.0.2:80", "[::1]:80": "[::1]:80",
		"0.0.0.0:80": "", "[::]:80": "", "192.0.2.1:80": "", "localhost.example:80": "", "80": "",
	} {
		s := server{listen: listen}
		if err := s.requireLoopback(); (err != nil) != (want == "") || err == nil && s.listen != want {
			t.Errorf("%s becomes %s, %v; want %q", listen, s.listen, err, want)
		}
	}
	// No such port exists, so nothing could listen even if the check were gone.
	slipway("demo", "--listen", "0.0.0.0:99999").fails(t, "loopback only")
}

func TestTheDemoRefusesAFleetOfNoUsableSize(t *testing.T) {
	t.Parallel()
	for _, n := range []string{"0", "10001"} {
		slipway("demo", "--listen", "127.0.0.1:99999", "--clusters", n).fails(t, "--clusters must be between")
	}
}

// requireDemoComplete checks that every cluster has labels, that no scene is under the calendar, and that notices arrive.
func requireDemoComplete(t *testing.T, get func(path string) []byte) {
	t.Helper()
	var clusters api.List[api.Cluster]
	testkit.Check(json.Unmarshal(get("/clusters"), &clusters))
	bound := 0
	for _, c := range clusters.Items {
		calendar := testkit.Must(demo.Config(time.Now())).Rules.Calendar.For(c.Labels)
		entries := len(calendar.Windows) + len(calendar.Freezes)
		if bound += entries; c.Labels["env"] == "" || c.Labels["region"] == "" || entries > 0 && c.UpgradeID+c.RolloutID != "" {
			t.Errorf("%s has the labels %v, the upgrade %q and the rollout %q", c.Name, c.Labels, c.UpgradeID, c.RolloutID)
		}
	}
	if bound == 0 {
		t.Error("the calendar selects no cluster")
	}
	await(t, "a notice to be delivered", func() bool {
		return strings.Contains(string(get("/notifications/deliveries?state=delivered")), `"event":"approval-needed"`)
	})
}
