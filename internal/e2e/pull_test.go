//go:build e2e

package e2e

import (
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"testing"

	"code.gitea.io/sdk/gitea"
	"github.com/google/go-cmp/cmp"

	"slipway/handlers/api"
	"slipway/internal/e2e/binary"
	"slipway/internal/e2e/rig"
)

func TestAClusterInGitGoesUpByThreePullRequestsThoughSlipwayIsKilledAtEachCall(t *testing.T) {
	t.Parallel()
	const name = "merged"
	groups := []string{rig.ControlPlane, "md-0", "md-1"}
	kubeconfig := slipwayKubeconfig(t)
	c := newGitCluster(t, rig.ClusterSpec{Name: name, Version: oldVersion, ControlPlane: 1, Workers: 1, Groups: groups[1:], Image: oldImage})
	proxy := newKillingProxy(t, c.machines)
	o := c.operator(kubeconfig, "apiUrl: "+proxy.URL+"/api/v1")
	created := len(c.Log())

	o.request(api.UpgradeRequest{Version: newVersion, Image: newImage})
	if slices.ContainsFunc(stepsOf(o.upgrade), func(s api.Step) bool { return s.Commit != "" }) {
		t.Fatalf("a step has no pull request: %q", o.upgrade.Warnings)
	}
	if branches := c.repository.Branches(t); len(branches) > 1 {
		t.Errorf("before the approval, the repository has the branches %q", branches)
	}
	proxy.startRound()
	o.approve()
	follow := func(what string, done func(api.Upgrade) bool) {
		t.Helper()
		o.follow(what, func(u api.Upgrade) bool { proxy.killIfDue(o); return done(u) })
	}
	for i, group := range groups {
		follow("the pull request for "+group, func(u api.Upgrade) bool { return latestPull(u).Number > int64(i) })
		pulls := c.repository.Pulls(t)
		if len(pulls) != i+1 {
			t.Fatalf("at the turn of %s, there are %d pull requests", group, len(pulls))
		}
		c.repository.SetStatus(t, pulls[i].Head.Sha, "ci", gitea.StatusSuccess)
		follow("its checks", func(u api.Upgrade) bool { return latestPull(u).Checks == "passed" })

		round := proxy.startRound()
		t.Logf("for %s, Slipway was killed %q", group, round.kills)
		for _, call := range []string{"POST /contents", "POST /pulls", fmt.Sprint("GET /pulls/", i+1)} {
			if !slices.Contains(round.kills, "before "+call) || !slices.Contains(round.kills, "after "+call) {
				t.Errorf("for %s, Slipway was not killed on both sides of %s", group, call)
			}
		}
		for _, machines := range round.atWrites {
			requireRolled(t, machines, groups[:i], groups[i:])
		}
		c.repository.Merge(t, pulls[i].Index)
	}
	follow("its success", func(u api.Upgrade) bool { return u.State == "succeeded" })
	o.succeeds("control-plane", "cni", "workers", "verify")

	if pulls := c.repository.Pulls(t); len(pulls) != len(groups) {
		t.Errorf("Slipway opened %d pull requests", len(pulls))
	}
	requireRollOrder(t, c.Cluster, created, groups...)
	requireWrites(t, name)
	requireKubelets(t, c.Cluster, newVersion, newVersion, newVersion)
	if diff := cmp.Diff(c.upgradedFiles(o.upgrade), c.readFiles()); diff != "" {
		t.Errorf("the repository (-want +got):\n%s", diff)
	}
}

// requireRolled checks that each group has one healthy machine, which is new only in the groups that are done.
func requireRolled(t *testing.T, machines, done, untouched []string) {
	t.Helper()
	var want []string
	for _, group := range done {
		want = append(want, group+" "+newVersion)
	}
	for _, group := range untouched {
		want = append(want, group+" "+oldVersion)
	}
	if !slices.Equal(machines, want) {
		t.Errorf("Slipway wrote to the forge while the machines were %q, want %q", machines, want)
	}
}

// upgradedFiles returns the repository as it was, with nothing but the new versions, and the templates that the plan copies.
func (c *gitCluster) upgradedFiles(u api.Upgrade) map[string]string {
	files := maps.Clone(c.files)
	replace := func(file, old, next string) {
		files[c.folder+file] = strings.Replace(files[c.folder+file], old, next, 1)
	}
	for _, step := range stepsOf(u) {
		if step.PlannedPullRequest == nil {
			continue
		}
		made := step.PlannedPullRequest.Copies[0]
		original, added := fileOf(made.CopyOf.Kind, made.CopyOf.Name), fileOf(made.Object.Kind, made.Object.Name)
		files[c.folder+added] = files[c.folder+original]
		replace(added, " name: "+made.CopyOf.Name+"\n", " name: "+made.Object.Name+"\n")
		replace(added, oldImage, newImage)
		replace("kustomization.yaml", "- "+original+"\n", "- "+original+"\n- "+added+"\n")

		const reference = "kind: DockerMachineTemplate\n        name: "
		replace(fileOf(step.Object.Kind, step.Object.Name), reference+made.CopyOf.Name, reference+made.Object.Name)
		replace(fileOf(step.Object.Kind, step.Object.Name), "version: "+oldVersion, "version: "+newVersion)
	}
	return files
}

func TestSlipwayMergesOnlyAsGiteaAllowsAndFollowsWhatGoesWrong(t *testing.T) {
	t.Parallel()
	const name = "merging"
	kubeconfig := slipwayKubeconfig(t)
	c := newGitCluster(t, rig.ClusterSpec{Name: name, Version: oldVersion, ControlPlane: 1, Workers: 1})
	c.repository.Protect(t, gitea.CreateBranchProtectionOption{RuleName: rig.GiteaBranch, EnablePush: true, RequiredApprovals: 1})
	o := c.operator(kubeconfig, "merge: true")
	awaitPull := func(number int64) {
		t.Helper()
		o.follow("a pull request", func(u api.Upgrade) bool { return latestPull(u).Number == number })
	}
	o.begin(api.UpgradeRequest{Version: newVersion})

	t.Log("Someone closes the first pull request, and a retry opens another")
	awaitPull(1)
	c.repository.Close(t, 1)
	o.needsAttention("closed without a merge")
	binary.Call[struct{}](o.Program, http.StatusOK, "POST /upgrades/"+o.upgrade.ID+"/retry", "{}")
	awaitPull(2)

	t.Log("The branch's protection holds the merge")
	o.waitsFor("approving review")
	if c.repository.Pulls(t)[1].HasMerged {
		t.Fatal("Slipway merged without a review")
	}

	t.Log("Someone breaks a manifest, and approves: Slipway merges, and Flux fails")
	broken := c.folder + fileOf("Cluster", name)
	c.repository.Commit(t, "Break the Cluster", map[string]string{broken: c.files[broken] + "  paused: sometimes\n"})
	c.repository.Review(t, 2, gitea.ReviewStateApproved)
	o.needsAttention("Flux's Kustomization flux-system/" + name + " is not ready: Cluster/" + gitNamespace + "/" + name + " dry-run failed")
	if pull := latestPull(o.upgrade); pull.Stage != "waiting-for-tool" || pull.MergedBy != rig.GiteaBot {
		t.Errorf("the pull request is %+v", pull)
	}

	t.Log("With the manifest mended the upgrade goes on, and a cancel closes the workers' pull request")
	c.repository.Commit(t, "Mend the Cluster", map[string]string{broken: c.files[broken]})
	await(t, "the end of Flux's failure", func() bool { return o.read().State == "running" })
	awaitPull(3)
	binary.Call[struct{}](o.Program, http.StatusOK, "POST /upgrades/"+o.upgrade.ID+"/cancel", encode(api.Decision{Reason: "not today"}))
	await(t, "the closing of the pull request", func() bool { return latestPull(o.read()).Stage == "closed" })

	pulls := c.repository.Pulls(t)
	if last := pulls[len(pulls)-1]; len(pulls) != 3 || last.State != gitea.StateClosed || last.HasMerged {
		t.Errorf("the last of %d pull requests is %+v", len(pulls), last)
	}
	if branch := latestPull(o.upgrade).Branch; slices.Contains(c.repository.Branches(t), branch) {
		t.Errorf("the branch %s is left", branch)
	}
	requireWrites(t, name)
	requireKubelets(t, c.Cluster, oldVersion, newVersion)
}

// latestPull is zero until a step has a pull request.
func latestPull(u api.Upgrade) (latest api.PullRequest) {
	for _, step := range stepsOf(u) {
		if n := len(step.PullRequests); n > 0 {
			latest = step.PullRequests[n-1]
		}
	}
	return latest
}
