//go:build e2e

package pages

import (
	"context"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/chromedp/chromedp"

	"slipway/internal/e2e/binary"
	"slipway/internal/e2e/browser"
	"slipway/internal/fleet"
	"slipway/internal/sandbox"
	capisim "slipway/internal/sandbox/capi"
	forgesim "slipway/internal/sandbox/forge"
	"slipway/internal/testkit"
)

// lookAt photographs a page in light, in dark and on a phone, where it must not scroll sideways.
func lookAt(b browser.Browser, name string) {
	b.T.Helper()
	for _, screen := range []struct {
		name, scheme string
		width        int64
	}{{"phone", "light", 360}, {"dark", "dark", 1360}, {"light", "light", 1360}} {
		b.Do(chromedp.EmulateViewport(screen.width, 700), chromedp.Func(func(ctx context.Context, page *chromedp.Target) error {
			return page.Call(ctx, "Emulation.setEmulatedMedia", jsonObject{"features": []jsonObject{{"name": "prefers-color-scheme", "value": screen.scheme}}}, nil)
		}))
		if browser.Evaluate[bool](b, "document.documentElement.scrollWidth > document.documentElement.clientWidth") {
			b.T.Errorf("%s is too wide at %d px", name, screen.width)
		}
		b.Photograph(name + "-" + screen.name)
	}
}

func TestAPersonApprovesDiffsAndFollowsTheirPullRequests(t *testing.T) {
	t.Parallel()
	simulation := testkit.Must(sandbox.Start(100 * time.Millisecond))
	t.Cleanup(simulation.Close)
	forge, management := simulation.AddForge(fleet.GitHub), simulation.AddManagement("mgmt", "v1beta2")
	flux := simulation.AddFlux(forge, management.AddCluster(capisim.ClusterSpec{
		Name: "prod", Version: "v1.33.5", Image: "ami-0a1b2c3d4e5f60718", Flux: true, CNI: "cilium", ControlPlane: 1, Workers: []capisim.Pool{{Name: "general", Replicas: 2}},
	}))

	slipway, config := binary.New(t), filepath.Join(t.TempDir(), "slipway.yaml")
	slipway.Env = append(slipway.Env, "FORGE="+string(forge.Repository().Token))
	testkit.Check(os.WriteFile(config, fmt.Appendf(nil, "repositories: [{name: fleet, type: github, url: %q, tokenFromEnv: FORGE}]", forge.Repository().URL), 0o600))
	server := slipway.Start("serve", "--listen", "127.0.0.1:0", "--config", config)
	admin := slipway.AdminOf(server)
	send(admin, http.StatusCreated, "POST /clusters", jsonObject{"name": "mgmt", "kubeconfig": string(management.Kubeconfig())})
	b, other := browser.New(t), browser.New(t)
	for _, each := range []browser.Browser{b, other} {
		each.SignIn(server.URL, "root", "correct horse battery")
	}
	b.Open(server.URL + "/clusters?kind=capi&state=stable")
	b.Follow("#list a.name")
	cluster := browser.Evaluate[string](b, "location.pathname")
	request := func() (page string) {
		page = server.URL + "/upgrades/" + send(admin, http.StatusCreated, "POST "+cluster+"/upgrades", jsonObject{"version": "v1.34.1", "image": "ami-0f9e8d7c6b5a40321"}).ID
		b.Open(page)
		return page
	}

	spare := flux.Folder + "/spare.yaml"
	forge.Commit("Keep a spare", forgesim.Files{spare: forge.File(flux.Folder + "/prod/workers.yaml")})
	request()
	b.Reads("#warnings", "gets no pull request")
	lookAt(b, "fallback")
	b.Follow("#decision button.danger")
	forge.Remove(spare)

	page := request()
	b.Sees(".file-diff ins")
	lookAt(b, "plan")
	b.Do(chromedp.SendKeys(chromedp.CSS("#decision textarea"), "Nobody else is in"))
	b.Follow("#decision button.primary")
	other.Open(page)
	stage := func(step int, stage fleet.PullStage) {
		t.Helper()
		b.Sees(fmt.Sprintf("#step-%d .pulls > :first-child[data-stage=%s]", step, stage))
	}
	b.Sees(fmt.Sprintf(`#commit a[href^=%q][rel~=noopener]`, forge.Repository().URL))
	lookAt(b, "open")

	forge.SetCheck(1, "validate / kubeconform", fleet.ChecksFailing)
	stage(0, fleet.StageChecksFailing)
	lookAt(b, "checks-failing")

	forge.Close(1)
	b.Sees("#retry")
	other.Sees("#retry")
	lookAt(b, "closed")
	travel(b, `{ const retry = document.querySelector("#retry button"); retry.click(); retry.click(); }`)
	other.Reads("#commit", "Pull request #2")
	for _, move := range []string{"location.reload()", "history.back()"} {
		b.Open(page + "?again")
		travel(b, move)
		b.Reads("#commit", "Pull request #2")
	}
	testkit.WantEqual(t, len(forge.Pulls()), 2)

	other.Follow("#pause button")
	b.Reads("#step-0", "Do not merge it now")
	lookAt(b, "paused")
	other.Follow("#resume button")

	flux.Fail(`KubeadmControlPlane/default/prod-cp dry-run failed: admission webhook "policy.example.com" denied the request: <b>no</b>`)
	testkit.Check(forge.Merge(2))
	stage(0, fleet.StageAwaitsTool)
	b.Reads("#run", "denied the request: <b>no</b>")
	b.Sees("#retry")
	lookAt(b, "flux-failing")
	flux.Fail("")

	stage(2, fleet.StageOpen)
	browser.Evaluate[bool](b, `document.getElementById("cancel").open = true`)
	b.Reads("#cancel", "Slipway closes pull request #3")
	b.Submit("#cancel button")
	stage(0, fleet.StageMerged)
	stage(2, fleet.StageClosed)
	lookAt(b, "cancelled")
}
