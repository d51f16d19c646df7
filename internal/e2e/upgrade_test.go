//go:build e2e

package e2e

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/google/go-cmp/cmp"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apimachinery/pkg/watch"
	corev1 "k8s.io/client-go/kubernetes/typed/core/v1"

	"slipway/internal/e2e/binary"
	"slipway/internal/e2e/browser"
	"slipway/internal/e2e/rig"
)

// recordPhases notes each state of the stepper in a variable, which a reload would wipe.
const recordPhases = `
	window.phases = [];
	new MutationObserver(() => {
		const now = [...document.querySelectorAll("#stepper > li")].map((li) => li.dataset.state).join(" ");
		if (now !== phases.at(-1)) phases.push(now);
	}).observe(document.body, {subtree: true, attributes: true, childList: true});
	true`

func TestTwoPeopleUpgradeARealClusterInTheBrowserAcrossACrash(t *testing.T) {
	const name, password = "voyage", "correct horse battery"
	kubeconfig := filepath.Join(t.TempDir(), "kubeconfig")
	must(t, os.WriteFile(kubeconfig, slipwayKubeconfig(t), 0o600))
	cluster := management.NewCluster(t, rig.ClusterSpec{Name: name, Version: oldVersion, ControlPlane: 3, Workers: 3, Image: "node:" + oldVersion})
	slipway := binary.New(t)
	server := slipway.Start("serve", "--listen", "127.0.0.1:0")
	began := time.Now()

	t.Log("Ada creates the first admin, imports the management cluster, and requests an upgrade")
	ada := browser.New(t)
	ada.SignIn(server.Prints(`admin at (\S+)`), "ada", password)
	ada.Follow(`#welcome a[href="/clusters/import"]`)
	ada.Fill("name", "management")
	ada.Do(chromedp.SetUploadFiles(chromedp.CSS("[name=file]"), []string{kubeconfig}))
	ada.Follow("#import button.primary")
	ada.Reads("#managed", name)
	ada.Open(server.URL + "/clusters?q=" + name)
	ada.Follow("#list a.name")
	ada.Fill("version", strings.TrimPrefix(newVersion, "v"))
	ada.Follow("#request button")
	ada.Reads("#problem", "name the machine image")
	ada.Fill("image", "node:"+newVersion)
	ada.Follow("#request button")
	ada.Sees(`h1 [data-state="awaiting-approval"]`)
	browser.Evaluate[bool](ada, recordPhases)

	t.Log("Ben finds it on the front page, and approves it")
	slipway.Run(password, "user", "add", "ben", "--role", "approver", "--password-stdin")
	ben := browser.New(t)
	ben.SignIn(server.URL, "ben", password)
	ben.Follow("#needs-you a.name")
	ben.Reads("#plan", "spec.version: "+newVersion)
	approved, beforeApproval := time.Now(), cluster.Log()
	ben.Follow("#approve-plan button.primary")

	t.Log("Slipway is killed in the middle of the control plane's roll, and started again")
	ada.Await(`document.querySelector("#phase-control-plane[aria-current]") && document.querySelector('.tiles [data-state="ready"]')`)
	server.Kill()
	ada.Sees(".if-lost")
	slipway.Start("serve", "--listen", server.Address())
	ada.Sees(".if-live")

	for _, person := range []browser.Browser{ada, ben} {
		person.Sees(`h1 [data-state="succeeded"]`)
		person.Reads("#status", "Verified 6 Nodes ready at "+newVersion)
	}
	// The two checks can pass between two renderings, so only their results are sure to be shown.
	phases := browser.Evaluate[[]string](ada, "window.phases")
	rest := phases
	for _, want := range []string{"running pending pending pending", "done done running pending", "done done done done"} {
		i := slices.Index(rest, want)
		if i < 0 {
			t.Fatalf("the page did not show %q in its turn, only %q", want, phases)
		}
		rest = rest[i:]
	}

	requireKubelets(t, cluster, slices.Repeat([]string{newVersion}, 6)...)
	if slices.ContainsFunc(beforeApproval, func(e rig.Event) bool { return e.Version == newVersion }) {
		t.Errorf("an object was at %s before the approval", newVersion)
	}
	requireWorkersFollowed(t, cluster.Log(), 3)
	var writes []string
	for _, w := range management.Writes(t, slipwayUser) {
		if w.At.After(began) && !lostRace(w) {
			writes = append(writes, w.Verb+" "+w.Resource)
			if w.At.Before(approved) {
				t.Errorf("Slipway asked to %s %s before the approval", w.Verb, w.Name)
			}
		}
	}
	want := []string{"create dockermachinetemplates", "patch kubeadmcontrolplanes", "create dockermachinetemplates", "patch machinedeployments"}
	if diff := cmp.Diff(want, writes); diff != "" {
		t.Errorf("Slipway's writes (-want +got):\n%s", diff)
	}
}

// requireWorkersFollowed reads from the watch log that nothing of the workers
// changed until the last old control plane machine was gone.
func requireWorkersFollowed(t *testing.T, log []rig.Event, controlPlane int) {
	t.Helper()
	start := slices.IndexFunc(log, func(e rig.Event) bool { return e.Group == rig.ControlPlane && e.Version == newVersion })
	if start < 0 {
		t.Fatal("the watch log has no change to the control plane")
	}
	left := controlPlane
	for _, e := range log[start:] {
		workersTemplate := e.Kind == "DockerMachineTemplate" && e.Type == watch.Added && strings.Contains(e.Name, "-md-")
		switch {
		case e.Kind == "Machine" && e.Group == rig.ControlPlane && e.Version == oldVersion && e.Type == watch.Deleted:
			left--
		case left > 0 && (workersTemplate || e.Group != rig.ControlPlane && e.Version == newVersion):
			t.Fatalf("%s %s was written with %d old control plane machines left", e.Kind, e.Name, left)
		}
	}
	if left != 0 {
		t.Errorf("the watch log leaves %d old control plane machines", left)
	}
}

// requireKubelets takes the version of each Node, oldest first.
func requireKubelets(t *testing.T, cluster *rig.Cluster, want ...string) {
	t.Helper()
	var got []string
	err := wait.PollUntilContextTimeout(t.Context(), 100*time.Millisecond, time.Minute, true, func(ctx context.Context) (bool, error) {
		nodes, err := corev1.NewForConfigOrDie(cluster.Workload).Nodes().List(ctx, metav1.ListOptions{})
		if err != nil {
			return false, err
		}
		got = nil
		for _, n := range nodes.Items {
			got = append(got, n.Status.NodeInfo.KubeletVersion)
		}
		slices.Sort(got)
		return slices.Equal(got, want), nil
	})
	if err != nil {
		t.Errorf("the Nodes run %q, want %q: %v", got, want, err)
	}
}
