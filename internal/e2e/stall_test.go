//go:build e2e

package e2e

import (
	"net/http"
	"strings"
	"testing"

	"slipway/handlers/api"
	"slipway/internal/e2e/binary"
	"slipway/internal/e2e/rig"
)

// stallSoon is shorter than the controllers' own pauses can be, so a test must tolerate stalls that it did not cause.
const stallSoon = "--stall-after=10s"

func TestBlockersHoldTheFirstWriteAndALateBudgetIsNamedUntilItIsDeleted(t *testing.T) {
	t.Parallel()
	const name, namespace = "guarded", "tenants"
	kubeconfig := slipwayKubeconfig(t)
	management.Bind(t, slipwayUser, "slipway-observer", namespace)
	cluster := management.NewCluster(t, rig.ClusterSpec{Namespace: namespace, Name: name, Version: oldVersion, ControlPlane: 1, Workers: 1})
	cluster.RunDisruptionController(t)
	o, shop := newOperator(t, kubeconfig, name), openShop(t, cluster)
	budget, webhook, worker := shop.addBudget(), shop.addDeadWebhook(), shop.pod.Spec.NodeName

	t.Log("The request finds the blockers, and an approval does not get past them")
	o.begin(api.UpgradeRequest{Version: newVersion})
	requireFindings(t, o.upgrade.Preflight, map[string]string{
		"blocking-budget": "blocker", "dead-webhook": "blocker", "permission": "blocker", "bare-pod": "warning",
	})
	requireMentions(t, encode(o.upgrade.Preflight),
		"PodDisruptionBudget shop/web", "Service shop/policy", "Pod shop/web-0", "kubeadmcontrolplanes", "machinedeployments", "in namespace "+namespace)
	o.follow("its hold", func(u api.Upgrade) bool { return u.State == "needs-attention" })
	requireWrites(t, name)

	t.Log("With the blockers gone, a retry checks again")
	management.Bind(t, slipwayUser, "slipway-upgrader", namespace)
	shop.remove(budget, webhook)
	cluster.HoldJoins() // so that the PDB is back before the workers
	binary.Call[struct{}](o.Program, http.StatusOK, "POST /upgrades/"+o.upgrade.ID+"/retry", "{}")
	o.follow("the first new machine", func(u api.Upgrade) bool { return len(controlPlaneMachines(u)) > 1 })
	requireFindings(t, o.upgrade.Preflight, map[string]string{"bare-pod": "warning"})

	t.Log("The budget comes back, and holds the workers. Overridden, it blocks the worker's drain")
	budget = shop.addBudget()
	cluster.ReleaseJoins(t)
	o.follow("the preflight before the workers", func(u api.Upgrade) bool { return u.State == "needs-attention" })
	requireWrites(t, name, patchControlPlane)
	binary.Call[struct{}](o.Program, http.StatusOK, "POST /upgrades/"+o.upgrade.ID+"/override", encode(api.Decision{BlockersHash: o.upgrade.Preflight.BlockersHash, Reason: "it may open"}))
	d := o.diagnoses("drain-blocked", cluster, func(e rig.Event) bool { return e.Deleting })
	if d.Machine != worker || !d.Alarm {
		t.Errorf("the diagnosis is %+v, want an alarm on %s", d, worker)
	}
	for _, text := range []string{o.upgrade.WaitingFor, d.Summary} {
		requireMentions(t, text, "PodDisruptionBudget shop/web ", "pod shop/web-0", "Node "+worker)
	}
	await(t, "the refusal of a real eviction", func() bool {
		return strings.Contains(encode(fetch(t, "cluster.x-k8s.io/v1beta2", "Machine", namespace, worker).Object["status"]), "disruption budget web")
	})

	shop.remove(budget)
	o.succeeds("control-plane", "cni", "workers", "verify")
	requireWrites(t, name, patchControlPlane, patchDeployment)
	requireKubelets(t, cluster, newVersion, newVersion)
}

func TestAMachineThatNeverJoinsStallsTheUpgradeUntilItDoes(t *testing.T) {
	t.Parallel()
	const name = "stranded"
	kubeconfig := slipwayKubeconfig(t)
	cluster := management.NewCluster(t, rig.ClusterSpec{Name: name, Version: oldVersion, ControlPlane: 1, Workers: 1})
	o := newOperator(t, kubeconfig, name, stallSoon)

	cluster.HoldJoins()
	o.begin(api.UpgradeRequest{Version: newVersion})
	requireFindings(t, o.upgrade.Preflight, map[string]string{})
	d := o.diagnoses("no-node", cluster, isNewAndProvisioned)
	o.follow("a stall", func(u api.Upgrade) bool { return u.Stalled && u.State == "needs-attention" })
	requireMentions(t, o.upgrade.WaitingFor, d.Machine, "has no Node")

	cluster.ReleaseJoins(t)
	o.succeeds("control-plane", "cni", "workers", "verify")
	requireWrites(t, name, patchControlPlane, patchDeployment)
	requireKubelets(t, cluster, newVersion, newVersion)
}

func TestAnImageThatHidesAnOldKubeletIsNamedAndNeverReachesTheWorkers(t *testing.T) {
	t.Parallel()
	const name = "misbuilt"
	kubeconfig := slipwayKubeconfig(t)
	cluster := management.NewCluster(t, rig.ClusterSpec{Name: name, Version: oldVersion, ControlPlane: 1, Workers: 1, Image: oldImage})
	o := newOperator(t, kubeconfig, name, stallSoon)

	o.begin(api.UpgradeRequest{Version: newVersion, Image: rig.StaleImage})
	requireFindings(t, o.upgrade.Preflight, map[string]string{"wrong-image": "could-not-check"})
	d := o.diagnoses("wrong-kubelet", cluster, isNewAndProvisioned)
	if !d.Alarm {
		t.Errorf("the diagnosis is no alarm: %+v", d)
	}
	requireMentions(t, d.Summary, d.Machine, oldVersion, newVersion)

	// Cluster API goes on to remove the old machine. A stall after that is Slipway's last word on the finished roll.
	o.follow("a stall with only the new machine left", func(u api.Upgrade) bool {
		requireMentions(t, u.WaitingFor, d.Machine, "kubelet "+oldVersion) // that drain must not hide it
		return u.Stalled && len(controlPlaneMachines(u)) == 1
	})
	requireWrites(t, name, createTemplate, patchControlPlane)
}

func isNewAndProvisioned(e rig.Event) bool { return e.Version == newVersion && e.Provisioned }

// controlPlaneMachines returns the tiles of the first phase, whose roll comes after any copy of a template.
func controlPlaneMachines(u api.Upgrade) []api.Machine {
	steps := u.Phases[0].Steps
	return steps[len(steps)-1].Machines
}
