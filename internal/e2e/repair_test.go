//go:build e2e

package e2e

import (
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"

	"slipway/handlers/api"
	"slipway/internal/e2e/binary"
	"slipway/internal/e2e/browser"
	"slipway/internal/e2e/rig"
	"slipway/internal/fleet"
)

const brokenImage = rig.BrokenImage + ":" + newVersion

// rollWarning waits until the cluster has the warning of an unfinished roll, or has none, and returns its message.
func (o *operator) rollWarning(want bool) (message string) {
	o.T.Helper()
	await(o.T, "the warning of an unfinished roll to come or go", func() bool {
		warnings := binary.Call[api.Cluster](o.Program, http.StatusOK, "GET /clusters/"+o.cluster.ID, "").Warnings
		i := slices.IndexFunc(warnings, func(w api.Warning) bool { return w.Check == string(fleet.CheckRoll) })
		if i >= 0 {
			message = warnings[i].Message
		}
		return i >= 0 == want
	})
	return message
}

func TestWorkersThatACancelLeftStuckAreAWarningAndANewRequestMendsThem(t *testing.T) {
	t.Parallel()
	const name = "abandoned"
	kubeconfig := slipwayKubeconfig(t)
	cluster := management.NewCluster(t, rig.ClusterSpec{Name: name, Version: oldVersion, ControlPlane: 1, Workers: 1, Image: oldImage})
	o := newOperator(t, kubeconfig, name)

	o.begin(api.UpgradeRequest{Version: newVersion, Image: brokenImage, ControlPlaneImage: newImage})
	stuck := awaitMachine(t, cluster, "a worker that never joins", func(e rig.Event) bool { return e.Group == "md-0" && isNewAndProvisioned(e) })
	o.waitsFor(stuck.Name)
	binary.Call[struct{}](o.Program, http.StatusOK, "POST /upgrades/"+o.upgrade.ID+"/cancel", encode(api.Decision{Reason: "the image is bad"}))
	requireMentions(t, o.rollWarning(true), name+"-md-0")

	o.discovered(name)
	o.request(api.UpgradeRequest{Version: newVersion, Image: newImage})
	o.approve()
	o.follow("its success", func(u api.Upgrade) bool { return u.State == "succeeded" })
	requireWrites(t, name, createTemplate, patchControlPlane, createTemplate, patchDeployment, createTemplate, patchDeployment)
	requireKubelets(t, cluster, newVersion, newVersion)
	o.rollWarning(false)
}

func TestAControlPlaneStuckOnAMachineThatNeverJoinedIsMendedByARequestThatSupersedes(t *testing.T) {
	t.Parallel()
	const name = "wedged"
	kubeconfig := slipwayKubeconfig(t)
	cluster := management.NewCluster(t, rig.ClusterSpec{Name: name, Version: oldVersion, ControlPlane: 3, Workers: 1, Image: oldImage})
	o := newOperator(t, kubeconfig, name)

	o.begin(api.UpgradeRequest{Version: newVersion, Image: brokenImage})
	first := o.upgrade.ID
	stuck := awaitMachine(t, cluster, "a machine that never joins", isNewAndProvisioned)
	o.waitsFor(stuck.Name)

	o.request(api.UpgradeRequest{Version: newVersion, Image: newImage, Supersedes: first})
	if plan := encode(o.upgrade.Phases); !strings.Contains(plan, stuck.Name) {
		t.Errorf("the plan does not show the approver that it marks %s: %s", stuck.Name, plan)
	}
	if state := binary.Call[api.Upgrade](o.Program, http.StatusOK, "GET /upgrades/"+first, "").State; state != "cancelled" {
		t.Errorf("the upgrade that was superseded is %s", state)
	}
	o.approve()
	o.succeeds("control-plane", "cni", "workers", "verify")
	requireWrites(t, name, createTemplate, patchControlPlane, createTemplate, patchControlPlane, patchMachine, createTemplate, patchDeployment)
	requireKubelets(t, cluster, slices.Repeat([]string{newVersion}, 4)...)
	requireWorkersFollowed(t, cluster.Log(), 3)
}

func TestARollThatABadImageHasStuckIsMendedFromItsPage(t *testing.T) {
	t.Parallel()
	const name, password = "patched", "correct horse battery"
	kubeconfig := filepath.Join(t.TempDir(), "kubeconfig")
	must(t, os.WriteFile(kubeconfig, slipwayKubeconfig(t), 0o600))
	cluster := management.NewCluster(t, rig.ClusterSpec{Name: name, Version: oldVersion, ControlPlane: 1, Workers: 2, Image: oldImage})
	dead := cluster.StopWorker(t)
	server := binary.New(t).Start("serve", "--listen", "127.0.0.1:0", stallSoon)
	ada := browser.New(t)
	approve := func() {
		ada.Sees(`h1 [data-state="awaiting-approval"]`)
		ada.Reads("#preflight", dead)
		ada.Do(chromedp.SendKeys(chromedp.CSS("#approve-plan [name=reason]"), "nobody else is here"))
		ada.Follow("#approve-plan button.primary")
	}

	t.Log("Ada requests an image whose machines never join, and is told of the dead worker")
	ada.SignIn(server.Prints(`admin at (\S+)`), "ada", password)
	ada.Follow(`#welcome a[href="/clusters/import"]`)
	ada.Fill("name", "management")
	ada.Do(chromedp.SetUploadFiles(chromedp.CSS("[name=file]"), []string{kubeconfig}))
	ada.Follow("#import button.primary")
	ada.Reads("#managed", name)
	ada.Open(server.URL + "/clusters?q=" + name)
	ada.Follow("#list a.name")
	ada.Fill("version", newVersion)
	ada.Do(chromedp.Click(chromedp.CSS("#images summary")))
	ada.Fill("image", brokenImage)
	ada.Follow("#request button")
	approve()

	t.Log("The page names the machine, and offers the way out")
	stuck := awaitMachine(t, cluster, "a machine that never joins", isNewAndProvisioned)
	ada.Sees(`h1 [data-state="needs-attention"]`)
	ada.Reads("#status", stuck.Name)
	ada.Reads("#mend", "Repair the roll")
	ada.Photograph("stuck")
	ada.Follow("#mend")
	ada.Fill("controlPlaneImage", newImage)
	ada.Fill("workerImage."+name+"-md-0", newImage)
	ada.Photograph("form")
	ada.Follow("#request button")
	ada.Reads("#plan", stuck.Name)
	ada.Photograph("plan")
	approve()

	ada.Sees(`h1 [data-state="succeeded"]`)
	ada.Reads("#status", "3 Nodes ready at "+newVersion)
	ada.Photograph("mended")
	requireKubelets(t, cluster, newVersion, newVersion, newVersion)
	requireWrites(t, name, createTemplate, patchControlPlane, createTemplate, patchControlPlane, patchMachine, createTemplate, patchDeployment)
	requireWorkersFollowed(t, cluster.Log(), 1)
}
